"""Integrals over the domain, its parts and its sides, on a trained network."""

from collections.abc import Iterator, Sequence
from copy import copy
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import sympy
import torch
from torch import Tensor, nn

from symde.compiler.evaluation import read_probes
from symde.compiler.program import Kernel, Probe
from symde.compiler.tested.integrals import Integrand
from symde.errors import ProblemError
from symde.language.nodes import Over, find
from symde.meshing import simplex
from symde.meshing.bisection import Mask, Mesh
from symde.meshing.simplex import Array
from symde.networks.fitted import FittedBasis, FittedNetwork
from symde.networks.marched import MarchedNetwork
from symde.networks.probing import argument
from symde.problem.model import Problem
from symde.results.around import around
from symde.training.fit import Fit
from symde.training.fitted import frames
from symde.training.fitted.frames import Frame, Rule
from symde.training.threads import quiet_blas

# A facet lies on a level if that is this much smaller there than in the middle of its patch.
ON_LEVEL = 1e-4
# On a mesh of its own, by dimension: the largest patch, and the points per axis of the two rules.
SIZE, COUNTS = 0.3, {2: (10, 14), 3: (5, 7)}
# That mesh is halved until the rules agree to the solution's error, within so many points.
MOST_POINTS, FINEST = 1_500_000, 1e-11
# A peak is seen once the rules agree on it to this part. The mesh is halved so often at most.
SEEN, HALVINGS = 0.01, 16


@dataclass(frozen=True)
class Hidden:
    """An expression with `symbols` for the real and imaginary parts of its outermost integrals."""

    expression: sympy.Expr
    symbols: list[sympy.Symbol]
    integrals: list["Integral"]

    def appended(self, points: Tensor) -> Tensor:
        """Points (point, variable), with the values of the symbols as further columns."""
        return torch.cat([points, *(own(points) for own in self.integrals)], dim=1)


def hidden(expression: sympy.Expr, problem: Problem, fit: Fit) -> Hidden:
    names = {node: sympy.Dummy() for node in sympy.ordered(find(expression, Over))}
    plain, symbols, integrals = expression.xreplace(names), [], []
    for node, name in names.items():
        if plain.has(name):
            integrals.append(Integral(node, problem, fit))
            parts = [sympy.Dummy(real=True) for _ in range(1 + integrals[-1].integrand.is_complex)]
            plain = plain.xreplace({name: sum(sympy.I**k * own for k, own in enumerate(parts))})
            symbols += parts
    return Hidden(plain, symbols, integrals)


def _is_local(probe: object, axes: Sequence[int], time: int | None) -> bool:
    """Whether it reads a value or a slope at the point itself, if at another time."""
    return (
        isinstance(probe, Probe)
        and not probe.moved
        and all(at is None or axis == time for axis, at in enumerate(probe.at))
        and sum(probe.orders[axis] for axis in axes) < 2
    )


class Integral:
    """On the network's own patches if they resolve it, and else on a mesh that does."""

    def __init__(self, node: Over, problem: Problem, fit: Fit) -> None:
        self.inner = hidden(node.integrand, problem, fit)
        plain = Over(node.variables, self.inner.expression, node.level, node.where)
        self.integrand = integrand = Integrand(around(problem, plain), plain, self.inner.symbols)
        self.network, self.tolerance = fit.network, max(fit.error, FINEST)
        self.others = [i for i, v in enumerate(problem.variables) if v.symbol in node.free_symbols]
        time = fit.network.time if isinstance(fit.network, MarchedNetwork) else None
        self.is_local = (
            integrand.is_aligned
            and integrand.is_smooth
            and (len(integrand.parts) < 2 or not integrand.level)
            and all(_is_local(own, integrand.axes, time) for own in integrand.probes)
        )
        # The fitted network that the integral is being taken on, and the field of each probe in it.
        self.fitted: FittedNetwork | None = None
        self.fields = [own.field for own in integrand.probes if isinstance(own, Probe)]

    @quiet_blas()
    def __call__(self, points: Tensor) -> Tensor:
        """Its parts (point, real and imaginary) for the other variables of some points."""
        rows, inverse = torch.arange(len(points), device="cpu"), slice(None)
        if not (points.requires_grad and self.others):
            keys = np.pad(points.numpy(force=True)[:, self.others], ((0, 0), (0, 1)))
            _, rows, inverse = np.unique(keys, True, True, axis=0)  # type: ignore[assignment]
        found = [self._total(self.inner.appended(points[row][None])[0].double()) for row in rows]
        totals = torch.stack(found) if found else points.new_zeros(0, 1 + self.integrand.is_complex)
        return totals[inverse.ravel() if isinstance(inverse, np.ndarray) else inverse].to(points)

    def _total(self, point: Tensor) -> Tensor:
        """A rule that suits a solution may not suit its changes, as when the solution is zero."""
        mesh = None
        for network in getattr(self.network, "nearby", ()) if torch.is_grad_enabled() else ():
            with torch.no_grad():
                (other := copy(self)).network = network
                mesh = other._settled(point, None)[1]
        return self._settled(point, mesh)[0]

    def _settled(self, point: Tensor, least: Mesh | None) -> tuple[Tensor, Mesh | None]:
        """The total, and the mesh of its own if it needs one, refined from the `least`."""
        self.fitted = self._fitted(point) if self.is_local else None
        if not self.fitted or self.fitted.mesh.dimension != len(self.integrand.axes):
            self.fitted = None
            return self._refined(point, least)
        mesh, degree = self.fitted.mesh, self.fitted.degree
        marks = self._marks(mesh)
        rough, fine = (self._by_patch(mesh, marks, degree + more, point) for more in (1, 3))
        gap = (fine - rough).norm()
        is_settled = gap <= self.tolerance * fine.abs().sum() or gap <= self._noise(mesh, point)
        is_seen = is_settled and not least and not self._hiding(mesh, point).any()
        total, own = (fine.sum(0), None) if is_seen else self._refined(point, least)
        return total + self._slipped(marks, point), own

    def _fitted(self, point: Tensor) -> FittedNetwork | None:
        """Of a march, the one at the time that all probes read."""
        network, probes = self.network, [p for p in self.integrand.probes if isinstance(p, Probe)]
        if not isinstance(network, MarchedNetwork):
            return network if isinstance(network, FittedNetwork) else None
        times = {own.at[network.time] for own in probes}
        if len(times) != 1 or point.requires_grad:
            return None
        time = float(point[network.time]) if None in times else times.pop()
        assert time is not None
        orders = [own.orders[network.time] for own in probes]
        bases, weights = zip(
            *(network.at(time, own) for own in range(max(orders) + 1)), strict=True
        )
        self.fields = [
            k * len(weights[0]) + own.field for k, own in zip(orders, probes, strict=True)
        ]
        return bases[0].network(torch.stack(weights)) if isinstance(bases[0], FittedBasis) else None

    @torch.no_grad()
    def _noise(self, mesh: Mesh, point: Tensor) -> float:
        """What the solution's own error may do to the integral. One that is zero gets no closer."""
        rule, everywhere = Rule(mesh.dimension, 3), np.ones(len(mesh.cells), dtype=bool)
        sizes, noise = np.zeros(len(self.integrand.probes)), 0.0
        for frame in self._frames(mesh, everywhere, rule, point.device):
            probes = self._probes(frame, self._coordinates(frame, point))
            sizes = np.fmax(sizes, [float(own.detach().abs().nanmedian()) for own in probes])
        errors = self.tolerance * sizes * np.linspace(1, 2, len(sizes))
        for frame in self._frames(mesh, self._marks(mesh), rule, point.device):
            probes = self._probes(frame, coordinates := self._coordinates(frame, point))
            moved = [own + float(error) for own, error in zip(probes, errors, strict=True)]
            change = self._values(coordinates, moved) - self._values(coordinates, probes)
            noise += float((change.detach().abs() * frame.measure).nansum())
        return noise

    @torch.no_grad()
    def _hiding(self, mesh: Mesh, point: Tensor) -> Mask:
        """The patches with a narrow peak of the integrand, which its other terms could drown."""
        if not (peaks := self.integrand.peaks):
            return np.zeros(len(mesh.cells), dtype=bool)
        marks, counts = self._marks(mesh), COUNTS[mesh.dimension]
        rough, fine = (self._by_patch(mesh, marks, own, point, peaks) for own in counts)
        return ((fine - rough).abs() > SEEN * fine.abs().sum(0)).any(dim=1).numpy(force=True)

    def _refined(self, point: Tensor, least: Mesh | None) -> tuple[Tensor, Mesh]:
        mesh, (rough, fine) = least or self._mesh, COUNTS[len(self.integrand.axes)]
        for _ in range(HALVINGS):
            if not (marked := self._hiding(mesh, point)).any():
                break
            mesh = mesh.halved(marked)
        sums = point.new_zeros(2, 0, 1 + self.integrand.is_complex)
        changed, spent, noise = np.ones(len(mesh.cells), dtype=bool), 0, self._noise(mesh, point)
        while True:
            marks = (self._marks(mesh).T & changed).T
            spent += 2 * marks.sum() * fine ** (mesh.dimension + 1 - marks.ndim)
            sums = nn.functional.pad(sums, (0, 0, 0, len(changed) - sums.shape[1]))
            new = torch.stack([self._by_patch(mesh, marks, own, point) for own in (rough, fine)])
            sums = new.where(torch.as_tensor(changed, device=point.device)[:, None], sums)
            gaps = (sums[1] - sums[0]).norm(dim=1).numpy(force=True)
            allowed = max(self.tolerance * float(sums[1].detach().abs().sum()), noise)
            if not np.linalg.norm(gaps) > allowed:
                return sums[1].sum(0), mesh
            if spent > MOST_POINTS:
                if np.linalg.norm(gaps) < allowed * max(30, 1e-5 / self.tolerance):
                    return sums[1].sum(0), mesh
                raise ProblemError(
                    "This integral does not settle: its integrand is too rough, or infinite."
                )
            marked = gaps > max(allowed / len(gaps) ** 0.5, gaps.max() / 30)
            finer = mesh.halved(marked)
            changed = np.ones(len(finer.cells), dtype=bool)
            changed[: len(mesh.cells)] = (finer.cells[: len(mesh.cells)] != mesh.cells).any(axis=1)
            mesh = finer

    @cached_property
    def _mesh(self) -> Mesh:
        return Mesh.of(self.integrand.places.mesh(SIZE))

    def _known(self, kernel: Kernel, mesh: Mesh, places: Array) -> Array:
        """A function of the space variables, at some places in each coarse patch."""
        points, axes = mesh.coarse.images(places), self.integrand.axes
        columns = dict(zip(axes, torch.as_tensor(points, device="cpu").unbind(2), strict=True))
        coordinates = [
            columns.get(i, columns[axes[0]]) for i in range(len(self.integrand.places.layout.axis))
        ]
        return kernel(coordinates, ())[0].expand(points.shape[:2]).double().numpy()

    def _facing(self, mesh: Mesh) -> Array:
        """The level in the middle of each coarse patch."""
        assert self.integrand.level
        return self._known(self.integrand.level, mesh, simplex.inside(mesh.dimension)[-1:])

    def _marks(self, mesh: Mesh) -> Mask:
        """The patches, or the facets once: where the fields live, or the level is negative."""
        integrand, corners = self.integrand, np.eye(mesh.dimension + 1)
        middles, centre = np.split(simplex.inside(mesh.dimension), [-1])
        present = np.ones((len(mesh.coarse.cells), len(integrand.parts)), dtype=bool)
        for index, part in enumerate(integrand.parts):
            present[:, index] = self._known(part, mesh, centre)[:, 0] > 0
        lives = np.asarray(present.all(axis=1))
        if not integrand.level:
            return (lives & (self._known(integrand.mask, mesh, centre)[:, 0] > 0))[mesh.roots]
        inside = self._facing(mesh)
        limit = ON_LEVEL * np.abs(inside) + integrand.slack
        on = np.abs(self._known(integrand.level, mesh, middles)) <= limit
        on &= (np.abs(self._known(integrand.level, mesh, corners)) <= limit) @ (
            1 - corners
        ) == mesh.dimension
        on &= self._known(integrand.mask, mesh, middles) > 0
        across = Mesh.of(mesh.coarse).twins // len(corners)
        on &= (present[:, None] | present[across] & (across >= 0)[..., None]).all(axis=2)
        is_first = np.where(
            lives[:, None] == lives[across], inside < inside[across, 0], lives[:, None]
        )
        return mesh.inherited(on & ((across < 0) | (is_first & (not integrand.is_side))))

    def _frames(self, mesh: Mesh, marks: Mask, rule: Rule, device: torch.device) -> Iterator[Frame]:
        if marks.ndim == 1:
            return frames.in_cells(mesh, marks, rule.count, device)
        return (
            own for (own,) in frames.on_facets(mesh, marks, replace(rule, on_facet=True), device)
        )

    def _by_patch(
        self, mesh: Mesh, marks: Mask, count: int, point: Tensor, known: Sequence[Kernel] = ()
    ) -> Tensor:
        """The integrals (patch, part) of the integrand, or of some `known` functions."""
        sums = point.new_zeros(len(mesh.cells), len(known) or 1 + self.integrand.is_complex)
        for frame in self._frames(mesh, marks, Rule(mesh.dimension, count), point.device):
            coordinates = self._coordinates(frame, point)
            if known:
                values = torch.stack([own(coordinates, ())[0].expand(frame.shape) for own in known])
            else:
                values = self._values(coordinates, self._probes(frame, coordinates))
            cells = torch.as_tensor(frame.cells, device=point.device)
            sums = sums.index_add(0, cells, (values * frame.measure).sum(2).T)
        return sums

    def _coordinates(self, frame: Frame, point: Tensor) -> list[Tensor]:
        is_near = frame.rule.on_facet and bool(self.integrand.places.splits)
        columns = dict(
            zip(self.integrand.axes, frame.beside(1) if is_near else frame.coordinates, strict=True)
        )
        coordinates = [columns.get(axis, own).expand(frame.shape) for axis, own in enumerate(point)]
        if frame.rule.on_facet:
            signs = point.new_tensor(
                -np.sign(self._facing(frame.mesh))[frame.mesh.roots[frame.cells]]
            )
            coordinates += [(signs * own).expand(frame.shape) for own in frame.normal]
        return coordinates

    def _probes(self, frame: Frame, coordinates: Sequence[Tensor]) -> list[Tensor]:
        network, probes = self.network, self.integrand.probes
        if not (self.fitted and frame.mesh is self.fitted.mesh):
            points = torch.stack([own.reshape(-1) for own in coordinates], dim=1)
            points = points.to(next(network.parameters(), points))
            return [own.view(frame.shape).double() for own in read_probes(probes, network, points)]
        weights, degree, found = self.fitted.weights, self.fitted.degree, []
        for probe, field in zip(probes, self.fields, strict=True):
            assert isinstance(probe, Probe)
            axis = sum(jet * probe.orders[a] for jet, a in enumerate(self.integrand.axes, 1))
            own = frame.gathered(weights[:, field], degree).to(coordinates[0])
            found.append(frame.jets(own, degree, [axis])[axis])
        return found

    def _values(self, coordinates: Sequence[Tensor], probes: Sequence[Tensor]) -> Tensor:
        outputs = self.integrand.kernel(coordinates, probes)
        return torch.stack([own.expand(coordinates[0].shape) for own in outputs])

    def _slipped(self, marks: Mask, point: Tensor) -> Tensor:
        """What the integrand gains if the outward slopes are taken from the tested residual."""
        network, total = self.fitted, point.new_zeros(1 + self.integrand.is_complex)
        assert network
        if marks.ndim == 1:
            return total
        rows, is_recorded = np.full(marks.size, -1), torch.is_grad_enabled()
        rows[network.slips.facets] = np.arange(len(network.slips.facets))
        rule = Rule(network.mesh.dimension, network.degree, at_nodes=True)
        for frame in self._frames(
            network.mesh, marks & (rows >= 0).reshape(marks.shape), rule, point.device
        ):
            coordinates = self._coordinates(frame, point)
            slips, probes = (
                torch.as_tensor(network.slips.values[rows[frame.facets]], device=point.device),
                self._probes(frame, coordinates),
            )
            changes = [
                slips[:, probe.field]
                * sum(n * own for n, own in zip(probe.orders, frame.normal, strict=True))
                for probe in self.integrand.probes
                if isinstance(probe, Probe)
            ]
            with torch.enable_grad():
                inputs = [*map(argument, probes)]
                for part, values in enumerate(self._values(coordinates, inputs)):
                    if values.requires_grad:
                        slopes = torch.autograd.grad(
                            values.sum(), inputs, None, True, is_recorded, materialize_grads=True
                        )
                        total[part] += sum(
                            (a * b).nan_to_num(0.0, 0.0, 0.0).sum()
                            for a, b in zip(slopes, changes, strict=True)
                        )
        return total
