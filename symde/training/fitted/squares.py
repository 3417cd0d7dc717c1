"""Least squares on a system of first order: the weight of each row, and what it is tested by."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from functools import lru_cache

import numpy as np
import torch
from scipy.spatial import KDTree
from torch import Tensor

from symde.compiler.form import Form, Load, Rows
from symde.meshing.bisection import Mask
from symde.meshing.simplex import Array
from symde.training.findings import StalledError, unconverged
from symde.training.fitted.corners import Corners, find_corners
from symde.training.fitted.integrands import Added, beside, keys_of, run, slopes_of
from symde.training.fitted.parts import Parts
from symde.training.fitted.site import Jets, Key, Site
from symde.training.fitted.space import Space
from symde.training.fitted.tails import Tails

# Within this part of the domain's length from a singular corner, lengths shrink with the distance.
# Farther out it would weaken the equations for nothing.
NEAR = 0.15
# The error that a residual stands for while it still falls. Most of it moves the solution little.
RIPPLE = 0.02
# A large one also bends the solution, by its square times this for each order past the first.
# Less would miss that on coarse meshes, and more would refine them for nothing.
BENDING = 25.0
# The power of the distance by which a residual near a corner counts less. It is half the least at
# a crack: more would stop the grading early, and less would go on with it for nothing.
FADING = 0.25
# What is left of a residual's effect after one more degree, as forecast. More splits too early.
FALL = 0.1


class Gauge:
    """The size that each jet is measured against, so that no unit matters.

    Toward a singular corner the unit of length is `near` times its own. The squares then add up to
    an energy, which the true solution keeps finite although its derivatives are not.
    """

    def __init__(self, space: Space, held: Collection[int]) -> None:
        self.form, self.held = space.form, held
        self.depths = _lineage(space.form)[1]
        self.units, self.near = _units(space.parts), _nearness(space)
        self.energy_order = max((self.depths.max() + 1) / 2, 1)
        # A stand-in's row says what it stands for, so its multiplier's row takes its gradient.
        self.partners = {own: partner for partner, own in self.form.multipliers}
        # Constants at which the rows' slopes are taken, whatever values they have.
        self.frozen: dict[int, float] = {}

    def size(self, key: Key, near: Tensor) -> Tensor:
        own, axis = key
        length = self.form.lengths[axis - 1] if axis else 1.0
        return self.units[own] / length / near ** int(self.depths[own] + bool(axis))

    def row(self, key: Key) -> Key:
        return self.partners.get(key[0], key[0]), key[1]


class Squared:
    """Residuals are tested against their own slopes, which are held constant."""

    floor, is_exact = 0.0, False

    def __init__(self, site: Site, rows: Rows, gauge: Gauge, sign: int = 0) -> None:
        """On facets, `sign` takes their outward normal to that of the rows."""
        self.site, self.rows, self.gauge, self.keys = site, rows, gauge, keys_of(rows)
        near, form = site.space.tensor(gauge.near[site.frame.cells, None]), site.space.form
        self.sizes = {key: gauge.size(key, near) for key in self.keys if key[0] not in form.lawless}
        self.coordinates, self.weight = site.coordinates, near ** (-2 * gauge.energy_order)
        if site.rule.on_facet:
            normal = site.frame.normal
            self.coordinates = [*beside(site, 1), *(sign * own for own in normal)]
            across = sum((near * a * n) ** 2 for a, n in zip(form.lengths, normal, strict=True))
            self.weight = self.weight * across * site.space.degree**2 / site.frame.height
        self._linear: tuple[dict[tuple[int, Key], Tensor], dict[int, Tensor]] | None = None

    def misses(self, jets: Jets) -> dict[int, Tensor]:
        found = run(self.rows, self.coordinates, jets)
        return dict(enumerate(own.expand(self.site.shape) for own in found))

    def _slopes(self, jets: Jets) -> tuple[dict[tuple[int, Key], Tensor], dict[int, Tensor]]:
        """The slopes, and each row's weight, which gives it the same size at every point."""
        if self._linear and not self.is_exact:
            return self._linear
        frozen = ((key, self.gauge.frozen.get(key[0])) for key in jets)
        jets = jets | {key: torch.full_like(jets[key], at) for key, at in frozen if at is not None}
        slopes, squares = slopes_of(self.misses, jets, self.is_exact), dict[int, Tensor]()
        for (row, key), slope in slopes.items():
            squares[row] = squares.get(row, 0) + (slope.detach() * self.sizes.get(key, 0)).square()
        weights = {row: (self.weight / own).where(own > 0, 0.0) for row, own in squares.items()}
        self._linear = (slopes, weights) if self.rows.linear else None
        return slopes, weights

    def __call__(self, jets: Jets) -> Jets:
        misses, (slopes, weights) = self.misses(jets), self._slopes(jets)
        weighed = {row: weight * misses[row] for row, weight in weights.items()}
        outputs: Jets = {}
        for (row, key), slope in slopes.items():
            if key[0] not in self.gauge.held:
                own = self.gauge.row(key)
                outputs[own] = outputs.get(own, 0) + slope * weighed[row]
        return outputs

    def squares(self, vector: Tensor) -> Array:
        """The integrals of the squares of the residuals, and of their terms. Shape: (2, patch)."""
        jets, found = self.site.read(vector, self.keys), vector.new_zeros(2, *self.site.shape)
        misses, (slopes, weights) = self.misses(jets), self._slopes(jets)
        for row, weight in weights.items():
            found[0] += weight * misses[row].square()
        for row, miss in misses.items() if not self.rows.linear else ():
            # No step mends a row that has no slope, and it has no weight to show that.
            if ((miss != 0) & (weights.get(row, 0 * miss) == 0)).double().mean() > 0.5:
                raise StalledError(
                    unconverged(
                        f"`{self.rows.labels[0]}` is not met",
                        self.site.space.parts.program.fields[0].unknown,
                    )
                )
        for (row, key), slope in slopes.items():
            found[1] += weights[row] * (slope * jets[key]).square()
        return (found * self.site.measure).sum(2).numpy(force=True)


class Constraint(Added):
    """A part of some equations on numbers, and the pull of their multipliers."""

    def __init__(self, site: Site, load: Load, facing: Tensor | None, gauge: Gauge) -> None:
        super().__init__(site, load, facing)
        self.gauge = gauge
        self.keys = [*dict.fromkeys([*self.keys, *(gauge.row((own, 0)) for own in load.tests)])]

    def __call__(self, jets: Jets) -> Jets:
        outputs, gauge = super().__call__(jets), self.gauge
        for (test, key), slope in slopes_of(super().__call__, jets, self.is_exact).items():
            if test[0] not in gauge.held and key[0] not in gauge.held:
                own = gauge.row(key)
                outputs[own] = outputs.get(own, 0) + slope * jets[gauge.row(test)]
        return outputs


def misfits(squares: Sequence[Squared], vector: Tensor) -> Array:
    """Each patch's residual, against the whole solution."""
    space, gauge = squares[0].site.space, squares[0].gauge
    misses, whole = np.zeros(len(space.mesh.cells)), 0.0
    for own in squares:
        found, terms = own.squares(vector)
        np.add.at(misses, own.site.frame.cells, found)
        whole += terms.sum() * (not own.site.rule.on_facet)
    sizes = (space.sizes(vector) / gauge.units)[sorted(space.form.diffusing)]
    whole += sizes @ sizes * space.volumes.sum()
    return np.sqrt(misses / max(whole, 1e-300))


def effects(gauge: Gauge, misses: Array) -> Array:
    """The relative error that each patch's residual stands for. Less is felt from a corner."""
    felt = misses * gauge.near**FADING
    return felt * max(RIPPLE, BENDING ** gauge.depths.max() * np.linalg.norm(felt))


@dataclass(frozen=True, eq=False)
class Residues(Tails):
    """The derivatives may be unresolved where the unknowns look smooth. Residuals show it."""

    effects: Array = field(kw_only=True)

    def errors(self, scales: Array, degree: int) -> tuple[Array, Array]:
        space, (by_patch, by_corner) = self.state.space, super().errors(scales, degree)
        cells, _, which = self.corners.touching(space.mesh)
        rows = (_singular(space.form, self.corners) | (by_corner > 0))[which]
        own = self.effects.copy()
        at_corners = np.sqrt(np.bincount(which[rows], own[cells[rows]] ** 2, len(by_corner)))
        own[cells[rows]] = 0
        return (
            np.maximum(by_patch, own * FALL ** (degree - space.degree)),
            np.maximum(by_corner, at_corners),
        )


def _lineage(form: Form) -> tuple[np.ndarray, np.ndarray]:
    """For each field, the one that it is a derivative of, and the order."""
    roots, depths = np.arange(form.count), np.zeros(form.count, dtype=np.int64)
    for own in form.slopes:
        roots[own.field], depths[own.field] = roots[own.parent], depths[own.parent] + 1
    return roots, depths


def _singular(form: Form, corners: Corners) -> Mask:
    """Where a derivative that has a field may be infinite. Past the first, any corner can do it."""
    depth = _lineage(form)[1].max()
    return (corners.is_sharp & (depth > 0)) | (depth > 1)


_corners = lru_cache(maxsize=1)(find_corners)


def _nearness(space: Space) -> Array:
    mesh, corners = space.mesh, _corners(space.parts)
    cells, ends, which = corners.touching(mesh)
    if not (rows := _singular(space.form, corners)[which]).any():
        return np.ones(len(mesh.cells))
    tips = mesh.vertices[np.unique(mesh.cells[cells[rows, None], ends[rows]])]
    distances = KDTree(tips).query(mesh.vertices)[0][mesh.cells].max(axis=1)
    return (np.maximum(distances, mesh.edge_lengths.min(axis=1)) / (NEAR * mesh.length)).clip(max=1)


@lru_cache(maxsize=1)
def _units(parts: Parts) -> Array:
    """For each field, a size at which the unknowns count alike in the rows that they share."""
    form, fields = parts.form, parts.program.fields
    unknowns = parts.kin.argmax(axis=1)[_lineage(form)[0]]
    if len({*unknowns[sorted(form.diffusing)]}) < 2:
        return np.ones(form.count)
    guesses = {(index, 0): own.guess for index, own in enumerate(fields) if own.guess}
    pairs, sides = np.zeros((0, form.count)), np.zeros(0)
    for law, cells in zip(form.laws, parts.cells, strict=True):
        x = torch.as_tensor(parts.centres[cells, None], device="cpu").unbind(2)
        jets = {key: torch.ones_like(x[0]) for key in keys_of(law.rows)}
        jets |= {key: jets[key] * own(x, ())[0] for key, own in guesses.items() if key in jets}
        sizes = np.zeros((len(law.rows.labels), form.count))
        slopes = slopes_of(lambda own: dict(enumerate(run(law.rows, x, own))), jets)  # noqa: B023
        for (row, (read, axis)), slope in slopes.items():
            if read not in form.lawless:
                length = form.lengths[axis - 1] if axis else 1.0
                sizes[row, unknowns[read]] += float(slope.abs().mean()) / length
        for own in sizes:
            pairs = np.vstack([pairs, np.diff(np.eye(form.count)[own > 0], axis=0)])
            sides = np.append(sides, -np.diff(np.log(own[own > 0])))
    return np.exp(np.linalg.lstsq(pairs, sides, rcond=None)[0])[unknowns]
