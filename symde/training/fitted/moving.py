"""Fitted patches for the march. A function holds the entries of all fields but the rates."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import zip_longest
from weakref import proxy

import numpy as np
import torch
from torch import Tensor

from symde.compiler.evolution import Frozen
from symde.compiler.program import Program
from symde.meshing.bisection import Mesh
from symde.meshing.simplex import Array
from symde.networks.fitted import FittedBasis
from symde.training.algebra.square import Pattern
from symde.training.fitted.adjoint import with_changing_features
from symde.training.fitted.corners import Corners, find_corners, refuse_hinged_corners
from symde.training.fitted.equations import Equations
from symde.training.fitted.method import FIRST_SIZE, GLOOM
from symde.training.fitted.parts import Parts
from symde.training.fitted.projection import projected
from symde.training.fitted.shifted import Linearised, Stages
from symde.training.fitted.space import Space, State, elevation, node_points
from symde.training.fitted.starts import guessed, seeing
from symde.training.fitted.tails import Tails
from symde.training.stepping import space as stepping
from symde.training.stepping.space import Cost, Slopes

# By dimension: the degree for each digit, and how far it may rise from there if the factors
# last. Where they are made again and again, more patches are cheaper than degrees.
DEGREES = {2: (0.9, 6), 3: (0.5, 4)}
LEAST_DEGREE, FLOW_DEGREE = 4, 6
# In a flow, a patch under this part of the domain counts for more, up to so many times. An
# instability grows from the small ones at a body, and magnifies their errors.
SMALL, MOST_WEIGHT = 0.07, 30.0
# The degree rises, in place of the patches being split, if this part of them miss the tolerance.
WIDE = 0.25
# The part of the tolerance that a new mesh aims at. Each costs new factors.
AIM = 0.25
# A mesh is refined at most so many layers of patches ahead of what moves.
MOST_LAYERS = 30
# A coarser mesh is taken if it has under this part of the weights.
SMALLER = 0.4
# A narrow source is looked for at so many times.
GLANCES = 9


def fitted_spaces(program: Program, device: torch.device) -> stepping.Spaces:
    if program.twin:
        program = _with_twins_form(program)
    evolution = program.evolution
    assert evolution
    frozen = evolution.equations
    assert isinstance(frozen, Frozen)
    assert frozen.program.form
    frozen.clock.now, dimension = evolution.start, len(frozen.program.axes)
    parts = Parts(frozen.program, frozen.program.form.mesh(FIRST_SIZE[dimension]))
    refuse_hinged_corners(parts, corners := find_corners(parts))
    each, rise = DEGREES[dimension]
    is_flow = bool(parts.form.pressures) and not parts.form.linear and dimension == 2
    rise = rise if frozen.is_invariant else int(not is_flow)

    def first(tolerance: float) -> stepping.Space:
        degree = int(
            np.clip(
                round(-each * np.log10(tolerance)), FLOW_DEGREE if is_flow else LEAST_DEGREE, 10
            )
        )
        space = Space(parts, parts.mesh, degree, device)
        for time in np.linspace(evolution.end, evolution.start, 1 if frozen.is_still else GLANCES):
            frozen.clock.now = float(time)
            space = space.on(seeing(space), degree)
        return Moving(
            Setting(
                program,
                frozen,
                corners,
                space,
                degree + rise,
            ),
            space,
        )

    return stepping.Spaces(first, dimension == 3 or not frozen.is_invariant)


def _with_twins_form(program: Program) -> Program:
    """A value may drop a term from a form, and with it a surface that a gradient needs."""
    assert program.twin
    evolution = program.twin.program.evolution
    assert evolution
    frozen = evolution.equations
    assert isinstance(frozen, Frozen)
    assert frozen.program.form
    form = with_changing_features(frozen.program.form, program.twin.binding)
    frozen = replace(frozen, program=replace(frozen.program, form=form))
    return replace(program, evolution=replace(evolution, equations=frozen))


@dataclass(frozen=True)
class Setting:
    """What all spaces of one march share."""

    program: Program
    frozen: Frozen
    corners: Corners
    first: Space
    top: int


class Moving:
    """`kept` lists the entries of the steady space that a function has, with the spare one last."""

    def __init__(self, setting: Setting, space: Space) -> None:
        self.setting, self.space, self.device = setting, space, space.device
        self.frozen, form = setting.frozen, space.form
        self.is_invariant = self.frozen.is_invariant
        # Factors cost far more than the further corrections that single precision needs.
        self.is_rounded = True
        self.is_probed, self.is_constrained = False, bool(form.pressures)
        self.is_touchy = self.is_constrained and not form.linear
        self.count = len(setting.program.fields)
        self.fields = [field for field in range(form.count) if field not in form.rates]
        self.kept = np.union1d(np.hstack([space.index[f] for f in self.fields]), space.size)
        self.size, self.numbers = len(self.kept), np.full(space.size + 1, len(self.kept) - 1)
        self.numbers[self.kept] = np.arange(self.size)
        self.index = {field: self.numbers[space.index[field]] for field in self.fields}

    def on(self, mesh: Mesh, degree: int) -> "Moving":
        other = Moving(self.setting, self.space.on(mesh, degree))
        other.is_rounded = self.is_rounded or len(mesh.cells) < len(self.space.mesh.cells)
        return other

    def like(self, program: Program) -> "Moving":
        """It has the twin's form already."""
        other = Moving(self.setting, self.space)
        other.is_rounded = self.is_rounded
        return other

    def finer(self) -> "Moving":
        return self.on(self.space.mesh, self.space.degree + 1)

    def stages(self, digits: float) -> float:
        """Each costs factors, above all in a solid. More than seven amplify their rounding."""
        is_solid = self.space.mesh.dimension == 3
        return min(digits * (0.55 if is_solid else 0.9 if self.is_invariant else 0.65), 7)

    @cached_property
    def basis(self) -> FittedBasis:
        return FittedBasis(self.space.mesh, self.space.parts.present[:, : self.count])

    @cached_property
    def equations(self) -> Equations:
        equations = Equations(self.space)
        for outflow in equations.outflows:
            outflow.is_linear &= self.is_invariant
        return equations

    @property
    def given(self) -> Tensor:
        return ~self.pattern.mask

    @cached_property
    def columns(self) -> dict[int, slice]:
        """Each field's in the patches' matrices."""
        ends = np.cumsum([own.shape[1] for own in self.index.values()]).tolist()
        return {
            f: slice(end - self.index[f].shape[1], end)
            for f, end in zip(self.fields, ends, strict=True)
        }

    @cached_property
    def pattern(self) -> Pattern:
        space, (entries, cells), mesh = self.space, self.equations.patches, self.space.mesh
        columns = np.concatenate([np.arange(*space.offsets[f : f + 2]) for f in self.fields])
        last = [self.numbers[space.entry(f)] for f in space.form.constants if f in self.fields]
        own = self.numbers[entries[:, columns]], self.equations.free[self.kept], last
        return Pattern(*own, mesh.neighbours // (mesh.dimension + 1), cells, self.device)

    @property
    def cost(self) -> Cost:
        plan, width, mesh = self.pattern.plan, 4 if self.is_rounded else 8, self.space.mesh
        numbers = self.pattern.entries.size * self.pattern.entries.shape[1]
        points = len(mesh.cells) * self.equations.count**mesh.dimension
        residual = (
            2e-10 * numbers if self.is_invariant else 3e-4 + 1.2e-8 * points * len(self.fields)
        )
        correction = 2e-4 + residual + 6e-11 * width * plan.memory
        dense = (3 * plan.flops / 7e10 + 6e-9 * (plan.entries + numbers)) * width / 8
        memory = width * 2.0 * plan.memory + 4 * numbers + 150 * self.size
        return Cost(correction, 1e-3 + dense + 2 * residual, memory)

    @cached_property
    def _sources(self) -> Tensor:
        """For each entry of the steady space, that of the derivatives in time laid end to end."""
        sources = self.numbers.copy()
        for (field, order), rate in self.frozen.rates.items():
            lives = self.space.present[:, field]
            sources[self.space.index[rate][lives]] = order * self.size + self.index[field][lives]
        return self.space.tensor(sources)

    def whole(self, jets: Sequence[Tensor]) -> Tensor:
        """The steady space's vectors, from some derivatives in time. The others are zero."""
        laid = torch.cat([*jets], dim=-1)
        return laid[..., self._sources.clamp_max(laid.shape[-1] - 1)]

    def narrowed(self, vector: Tensor) -> Tensor:
        return vector[self._kept]

    @cached_property
    def _kept(self) -> Tensor:
        return self.space.tensor(self.kept)

    def initial(self, orders: int, tolerance: float) -> Tensor:
        evolution = self.setting.program.evolution
        assert evolution
        self.frozen.clock.now = evolution.start
        state = self.space.zeros(orders, self.space.size + 1)
        with torch.no_grad():
            state[0] = guessed(State(self.space, state[0])).vector
        for field in {field for field, _ in evolution.initial}:
            kernels = [own for (f, _), own in sorted(evolution.initial.items()) if f == field]
            entries, values = projected(self.equations, field, kernels, tolerance)
            state[: len(kernels), entries] = values
        integrals = [*map(self.space.entry, self.space.form.stand_ins)]
        with torch.no_grad():
            totals = self.equations.placed(state[0])[integrals]
        state[0, integrals] = totals
        return state[:, self._kept]

    def at(self, times: Array) -> Stages:
        return Stages(self, times)

    @cached_property
    def invariant(self) -> Linearised:
        # A cycle would keep the matrices until Python collects it.
        return Linearised(proxy(self), self.space.blank())

    @cached_property
    def loads(self) -> Tensor:
        """The residual of zero, if that is the same at all times."""
        return self.narrowed(self.equations.residual(self.space.blank()))

    def slopes(self, time: float, jets: Sequence[Tensor]) -> Slopes:
        self.frozen.clock.now = float(time)
        own = self.invariant if self.is_invariant else Linearised(self, self.whole(jets))
        return Slopes(own.factorise, own.transposed, own.symbol)

    @cached_property
    def _weights(self) -> Tensor:
        """Each entry's share of each field's unknown."""
        space, table = self.space, np.zeros((self.size, self.count))
        for field in range(self.count):
            index = self.index[field]
            shares = (space.shares[:, field] / index.shape[1]).repeat(index.shape[1])
            table[:, field] = np.bincount(index.ravel(), shares, self.size)
        return space.tensor(table @ space.parts.kin[: self.count, : self.count])

    def sizes(self, functions: Tensor) -> Array:
        return np.sqrt((functions.square() @ self._weights).numpy(force=True))

    def spread(self, values: Array) -> Tensor:
        spread = np.zeros(self.size)
        for field, value in enumerate(values):
            spread[self.index[field]] = value
        return self.space.tensor(spread)

    def imbalance(self, residual: Tensor) -> Tensor:
        return residual[:0]

    def unmet(self, imbalance: Tensor, function: Tensor) -> Array:
        """A multiplier takes it up."""
        unmet = np.zeros(self.count)
        for own, field in self.space.form.multipliers:
            if field < self.count:
                unmet[field] = abs(float(function[self.index[own][0, 0]]))
        return unmet

    def tails(self, functions: Tensor, scales: Array, tolerance: float) -> "MovingTails":
        return MovingTails(self, functions, scales, tolerance)

    def carried(self, functions: Tensor, other: "Moving") -> Tensor:
        old, new = self.space, other.space
        found = functions.new_zeros(len(functions), other.size)
        is_nested = all(
            a is b for a, b in zip_longest(old.mesh.splits, new.mesh.splits[: len(old.mesh.splits)])
        )
        if is_nested and new.mesh is not old.mesh and not functions.requires_grad:
            states = (State(old, self.whole([own])) for own in functions)
            return torch.stack([other.narrowed(own.on(new).vector) for own in states])
        for field in self.fields:
            degree, lives = new.degrees[field], new.present[:, field]
            if new.mesh is old.mesh:
                entries, rows = np.unique(other.index[field], return_index=True)
                found[:, entries] = self._nodal(functions, field, degree).flatten(1)[:, rows]
            elif not degree:
                found[:, other.index[field][0]] = functions[:, self.index[field][0]]
            else:
                entries, rows = np.unique(other.index[field][lives], return_index=True)
                points = node_points(new.mesh, degree)[lives].reshape(-1, new.mesh.dimension)[rows]
                basis = FittedBasis(old.mesh, old.parts.present[:, [field]])
                basis.locator, request = self.basis.locator, (0, (0,) * new.mesh.dimension)
                weights = self._nodal(functions, field, old.degrees[field])[:, None]
                found[:, entries] = basis.read(weights, new.tensor(points), [request])[0].T
        found[:, -1] = 0
        return found

    def _nodal(self, functions: Tensor, field: int, degree: int) -> Tensor:
        """At the nodes of a degree. Shape: (function, patch, node)."""
        space, values = self.space, functions[:, self.index[field]]
        if degree == space.degrees[field]:
            return values
        return values @ space.tensor(
            elevation(space.mesh.dimension, space.degrees[field], degree).T
        )

    def weights(self, functions: Tensor) -> Tensor:
        degree = self.space.degree
        return torch.stack([self._nodal(functions, own, degree) for own in range(self.count)], 1)


class MovingTails:
    def __init__(self, moving: Moving, functions: Tensor, scales: Array, tolerance: float) -> None:
        space, self.moving, self.functions = moving.space, moving, functions
        self.scales, self.tolerance = scales, tolerance
        self.tails = Tails(State(space, moving.whole([functions[0]])), moving.setting.corners)
        self.errors = self._errors(space.degree)
        self.excess = float(np.linalg.norm(np.concatenate(self.errors))) / tolerance

    def _errors(self, degree: int) -> tuple[Array, Array]:
        """By patch and by corner. Rates and Laplacians are only means to the user's fields."""
        others = len(self.moving.space.parts.program.fields) - len(self.scales)
        by_patch, by_corner = self.tails.errors(np.append(self.scales, [np.inf] * others), degree)
        if self.moving.is_touchy:
            mesh = self.moving.space.mesh
            by_patch *= (SMALL * mesh.length / mesh.edge_lengths.max(axis=1)).clip(1, MOST_WEIGHT)
        return by_patch, by_corner

    def finer(self, chases: int = 0) -> Moving | None:
        moving, (by_patch, by_corner), aim = self.moving, self.errors, AIM * self.tolerance
        mesh, degree, top = moving.space.mesh, moving.space.degree, moving.setting.top
        by_patch = _carried_on(moving.space, by_patch, 2**chases - 1)
        if degree < top and np.mean(by_patch * np.sqrt(len(by_patch)) > aim) > WIDE:
            by_patch, by_corner = self._errors(top)
            by_patch = _carried_on(moving.space, by_patch, 2**chases - 1) / GLOOM ** (top - degree)
            degree = min(degree + 1 + int(self.excess > 10 ** (mesh.dimension - 1)), top)
        finer = self.tails.refined(by_patch, by_corner, aim, deepen=False)
        return None if finer is mesh and degree == moving.space.degree else moving.on(finer, degree)

    def coarser(self) -> Moving | None:
        """Refined anew from the first mesh."""
        moving, first = self.moving, self.moving.setting.first
        space: Moving | None = moving.on(first.mesh, max(first.degree, moving.space.degree - 1))
        while space and space.size < SMALLER * moving.size and self.excess < AIM * 2:
            each = moving.carried(self.functions, space).split(1)
            found = (space.tails(own, self.scales, self.tolerance) for own in each)
            tails = max(found, key=lambda own: own.excess)
            if tails.excess < 2 * AIM:
                return space
            space = tails.finer()
        return None


def _carried_on(space: Space, errors: Array, layers: int) -> Array:
    """What each patch would miss if the worst within so many layers of patches moved there."""
    mesh, sizes = space.mesh, space.mesh.edge_lengths.max(axis=1)
    own = np.arange(len(sizes))[:, None]
    across = np.where(mesh.neighbours < 0, own, mesh.neighbours // (mesh.dimension + 1))
    factors = np.minimum(sizes[:, None] / sizes[across], 1.3) ** space.degree
    for _ in range(min(layers, MOST_LAYERS)):
        errors = np.maximum(errors, (errors[across] * factors).max(axis=1).clip(max=errors.max()))
    return errors
