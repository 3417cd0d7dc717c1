"""What the features are tested against, point by point: from the fields' jets to their duals."""

from collections.abc import Callable, Mapping, Sequence
from copy import copy
from typing import Protocol, TypeVar

import numpy as np
import torch
from torch import Tensor

from symde.compiler.form import Form, Law, Load, Rows, UnfitError
from symde.networks.probing import argument
from symde.training.fitted.parts import Rim
from symde.training.fitted.site import Jets, Key, Site

# A value that is held weakly is weighed by this times the degree squared over the patch's height.
# Less would not be stable; far more would stiffen a curved side.
PENALTY = 100.0
# What is left of a flux's slopes below this part of them is the mismatch of two normals.
CANCELLED = 1e-6

Name = TypeVar("Name")


class Integrand(Protocol):
    site: Site
    keys: list[Key]
    # A slope under this is taken for zero.
    floor: float
    # Whether the slopes that it takes of its own kernels keep their graphs.
    is_exact: bool

    def __call__(self, jets: Jets) -> Jets: ...


Some = TypeVar("Some", bound=Integrand)


def exact(integrand: Some) -> Some:
    """A twin for autograd. Newton's method may hold some factors still, but a gradient may not."""
    twin = copy(integrand)
    twin.is_exact = True
    return twin


def keys_of(rows: Rows) -> list[Key]:
    return [(p.field, p.orders.index(1) + 1 if any(p.orders) else 0) for p in rows.probes]


def run(rows: Rows, coordinates: Sequence[Tensor], jets: Jets) -> tuple[Tensor, ...]:
    return rows.kernel(coordinates, [jets[key] for key in keys_of(rows)])


def slopes_of(
    function: Callable[[Jets], Mapping[Name, Tensor]], jets: Jets, is_exact: bool = False
) -> dict[tuple[Name, Key], Tensor]:
    """Each output's slope by each jet that it reads.

    An even one has a single point, unless it `is_exact`, and so keeps its graph.
    """
    found: dict[tuple[Name, Key], Tensor] = {}
    with torch.enable_grad():
        inputs = {key: argument(jet if is_exact else jet.detach()) for key, jet in jets.items()}
        for name, output in function(inputs).items():
            if output.requires_grad:
                slopes = torch.autograd.grad(
                    output.sum(), [*inputs.values()], None, True, is_exact, allow_unused=True
                )
                found |= {
                    (name, k): s for k, s in zip(inputs, slopes, strict=True) if s is not None
                }
    return {
        key: own[:, :1]
        if not is_exact and own[:, 1:].equal(own[:, :-1])
        else own.nan_to_num(0.0, 0.0, 0.0)
        for key, own in found.items()
    }


class Interior:
    """A law in its patches."""

    floor, is_exact = 0.0, False

    def __init__(self, site: Site, law: Law) -> None:
        self.site, self.law, self.keys = site, law, keys_of(law.rows)
        self.duals = [(f, jet) for f in law.tests for jet in range(len(site.coordinates) + 1)]

    def __call__(self, jets: Jets) -> Jets:
        outputs = zip(self.duals, run(self.law.rows, self.site.coordinates, jets), strict=True)
        return {key: own for key, own in outputs if own.ndim or own.requires_grad or own.item()}


class Inertia:
    """One step of backward Euler, in the time in which a law's fields diffuse."""

    floor, is_exact = 0.0, False

    def __init__(self, interior: Interior, before: Tensor, step: float) -> None:
        site = self.site = interior.site
        slopes = slopes_of(interior, site.read(before, interior.keys))
        self.rates = {
            (read, 0): (tested, slope / step)
            for ((tested, a), (read, b)), slope in sorted(
                slopes.items(), key=lambda kv: kv[0][0][0] == kv[0][1][0]
            )
            if a == b == 1
        }
        self.keys = [*self.rates]
        self.before = site.read(before, self.keys)

    def __call__(self, jets: Jets) -> Jets:
        outputs: Jets = {}
        for key, (tested, rate) in self.rates.items():
            outputs[tested, 0] = outputs.get((tested, 0), 0) + rate * (jets[key] - self.before[key])
        return outputs


class Added:
    """A load, in patches, on facets or at a point."""

    floor, is_exact = 0.0, False

    def __init__(self, site: Site, load: Load, facing: Tensor | None = None) -> None:
        self.site, self.load, self.keys = site, load, keys_of(load.rows)
        self.coordinates = site.coordinates
        if facing is not None:
            self.coordinates = [*beside(site, 1), *(facing * own for own in site.frame.normal)]

    def __call__(self, jets: Jets) -> Jets:
        outputs = run(self.load.rows, self.coordinates, jets)
        return {(field, 0): own for field, own in zip(self.load.tests, outputs, strict=True)}


def beside(site: Site, side: int) -> list[Tensor]:
    """The points of facets, just inside (1) or outside (-1) if a coefficient may jump there."""
    return site.frame.beside(side) if site.space.form.splits else site.coordinates


class Outflow:
    """The fluxes through a rim, less the conditions' residuals in the share that cancels them.

    A flux reads the normal slopes of the fields, and so does a condition on a flux. Subtracting
    the right multiple leaves the given flux. A condition on values stands for a steep slope, which
    is Nitsche's method. Either way the residuals vanish on the solution, so nothing is changed.
    """

    is_exact = False

    def __init__(self, site: Site, rim: Rim, form: Form) -> None:
        self.site, self.rim, self.form = site, rim, form
        rows = [law.rows for law, _ in rim.laws] + [own.rows for own, _ in rim.weak]
        self.keys = list(dict.fromkeys(key for own in rows for key in keys_of(own)))
        self.is_linear = all(own.linear for own in rows)
        self.points = {side: beside(site, side) for side in (1, -1)}
        self.shares: dict[tuple[int, int], Tensor] | None = None
        self.floor, self.has_surplus = 0.0, False

    def __call__(self, jets: Jets) -> Jets:
        if self.shares is None or self.is_exact or not self.is_linear:
            self.shares = self._shares(jets)
        outputs, misses = {(f, 0): -own for f, own in self._fluxes(jets).items()}, self.misses(jets)
        for (field, row), share in self.shares.items():
            outputs[field, 0] = outputs[field, 0].addcmul(share, misses[row])
        return outputs

    def _fluxes(self, jets: Jets) -> dict[int, Tensor]:
        """The outward flux of each equation that is tested here."""
        fluxes, width = {}, len(self.site.frame.normal) + 1
        for law, side in self.rim.laws:
            outputs = run(law.rows, self.points[side], jets)
            for row, field in enumerate(law.tests):
                if self.rim.ending.get(field) == side and field not in self.rim.fixed:
                    pairs = zip(outputs[row * width + 1 :], self.site.frame.normal, strict=False)
                    fluxes[field] = side * torch.stack(
                        [(f * n).expand(self.site.shape) for f, n in pairs]
                    ).sum(0)
        return fluxes

    def misses(self, jets: Jets) -> dict[int, Tensor]:
        found: list[Tensor] = []
        for condition, sign in self.rim.weak:
            normal = [sign * own for own in self.site.frame.normal]
            found += run(condition.rows, [*self.points[1], *normal], jets)
        return dict(enumerate(own.expand(self.site.shape) for own in found))

    def _shares(self, jets: Jets) -> dict[tuple[int, int], Tensor]:
        site, count = self.site, sum(len(own.rows.labels) for own, _ in self.rim.weak)
        if not count:
            return {}
        tested = [field for field in self.rim.ending if field not in self.rim.fixed]
        pressures = site.space.tensor(np.isin([*self.rim.ending], [*self.form.pressures]))
        values, slopes = self._normal_parts(slopes_of(self._fluxes, jets, self.is_exact), tested)
        fluxes = torch.where(pressures, values, slopes)
        read = slopes_of(self.misses, jets, self.is_exact)
        values, slopes = self._normal_parts(read, range(count))
        # A slope along the side says nothing of the flux, whatever rounding leaves of it.
        for (row, (field, jet)), slope in read.items():
            if jet and field in self.rim.ending:
                own = slopes[:, :, row, [*self.rim.ending].index(field)]
                own.masked_fill_(own.detach().abs() <= CANCELLED * slope.detach().abs(), 0.0)
        softness = site.frame.height[..., None, None] / (PENALTY * site.space.degree**2)
        values, slopes = torch.where(pressures, values, values * softness), slopes * ~pressures
        # A slope that is in none of these fluxes is only data, as that of u is in v = u_n.
        is_flux = (slopes.abs() @ fluxes.abs().mT).any(dim=-1, keepdim=True)
        conditions = torch.where(is_flux | ~values.any(dim=-1, keepdim=True), slopes, values)
        lengths = conditions.square().sum(dim=-1, keepdim=True).sqrt()
        units = conditions / lengths
        if count > 1:
            gram = units @ units.mT
            if not (torch.linalg.det(gram) > 1e-20).all():
                raise UnfitError(f"{self._quoted} do not settle the flux through their side.")
            units = torch.linalg.solve(gram, units)
        shares = fluxes @ (units / lengths).mT
        is_spare = [bool(own.fixes) for own, _ in self.rim.weak for _ in own.rows.labels]
        is_lost = not all(own or shares[..., row].any() for row, own in enumerate(is_spare))
        if not lengths.all() or (is_lost and self.is_linear):
            raise UnfitError(f"{self._quoted} does not settle the flux through its side.")
        heights = fluxes.detach()[..., ~pressures].abs().amax(dim=(-1, -2))
        self.floor = CANCELLED * float(heights.min())
        return {
            (field, row): shares[..., i, row]
            for i, field in enumerate(tested)
            for row in range(count)
            if shares[..., i, row].any()
        }

    def conductances(self, jets: Jets) -> Tensor:
        """Each ending field's flux by each one's outward slope. Shape: (patch, point, ., .)."""
        slopes = slopes_of(self._fluxes, jets, self.is_exact)
        return self._normal_parts(slopes, [*self.rim.ending])[1]

    def _normal_parts(
        self, slopes: Mapping[tuple[int, Key], Tensor], names: Sequence[int]
    ) -> tuple[Tensor, Tensor]:
        """By each ending field's value and outward slope. Shapes: (patch, point, name, field)."""
        ending, site = self.rim.ending, self.site
        parts = site.space.zeros(2, *site.shape, len(names), len(ending))
        for (name, (field, jet)), slope in slopes.items():
            if field in ending and name in names:
                own = slope * ending[field] * site.frame.normal[jet - 1] if jet else slope
                parts[min(jet, 1), :, :, names.index(name), [*ending].index(field)] += own
        return parts[0], parts[1]

    @property
    def _quoted(self) -> str:
        return " and ".join(dict.fromkeys(f"`{own.rows.labels[0]}`" for own, _ in self.rim.weak))
