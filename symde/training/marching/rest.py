"""Unknowns that start at rest where their equation is not Lipschitz, as y' = sqrt(y) at y = 0.

Rest is then a solution, and there are more if a deviation feeds itself faster than in proportion
to its size: it can grow from nothing in a finite time (Osgood's criterion). In a system, that is a
cycle of unknowns and derivatives, each pushing the next, whose powers multiply to less than one.
"""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from symde.compiler.program import Probe, Program, Term
from symde.networks.features import Array, gauss
from symde.networks.patches import lattice
from symde.training.adaptation.checking import Slab
from symde.training.collocation.system import kernel_slopes
from symde.training.marching.origin import Origin
from symde.training.marching.steep import is_plain
from symde.training.spaces.pieces import assemble

# The two deviations between which a power is measured: from zero, and as parts of another value.
FROM_ZERO, FROM_VALUE = (1e-40, 1e-60), (1e-8, 1e-12)
# Powers above this count as one. It leaves room for rounding, and for the logarithm of y*log(y).
SUBLINEAR = 0.96
# The most points at which a solution is examined.
SAMPLES = 400
# The start from which a march leaves zero, and the longest head start that it may give.
LIFT, HEAD_START = 1e-100, 1e-12
# Pairs of Newton's steps toward a multiple root, near which each gains only a constant factor.
ROOT_STEPS = 90

# A field and its orders of derivative; and an index into a list of those, with a sign.
Slot = tuple[int, tuple[int, ...]]
Push = tuple[int, int]


@dataclass(frozen=True)
class Departure:
    """From `position` on, these fields can leave their rest, each to the side of its sign.

    On the way out, they grow like the time to the power `growth`, at most.
    """

    signs: Mapping[int, int]
    position: float
    growth: float

    @property
    def head_start(self) -> float:
        """The part of the time that growing from zero to `LIFT` would take."""
        return float(LIFT ** (1 / self.growth))


def may_rest(program: Program, origin: Origin) -> bool:
    """Whether an evolution is nonlinear, and its equations read their own point only."""
    if len(program.axes) == 1 and not is_plain(program, origin.position):
        return False
    equations = [term for term in program.terms if term.place.is_interior]
    return (
        not all(term.linear for term in equations)
        and any(field.orders[origin.axis] for field in program.fields)
        and all(
            isinstance(probe, Probe) and not probe.moved and set(probe.at) == {None}
            for term in equations
            for probe in term.probes
        )
    )


class Flow:
    """An evolution, solved for its highest derivatives. States have shape (slot, point)."""

    def __init__(self, program: Program, origin: Origin, device: torch.device) -> None:
        self.program, self.origin, self.device = program, origin, device
        self.equations = [term for term in program.terms if term.place.is_interior]
        axis, axes = origin.axis, range(len(program.axes))
        self.slots: list[Slot] = [
            (index, tuple(order * (a == axis) for a in axes))
            for index, field in enumerate(program.fields)
            for order in range(field.orders[axis] + 1)
        ]
        self.highest = [
            i
            for i, (f, own) in enumerate(self.slots)
            if own[axis] == program.fields[f].orders[axis]
        ]
        self.lower = sorted(set(range(len(self.slots))) - set(self.highest))
        self.values = {f: i for i, (f, own) in enumerate(self.slots) if not any(own)}
        read = [p for term in program.terms for p in term.probes if isinstance(p, Probe)]
        self.slots = list(dict.fromkeys(self.slots + [(p.field, p.orders) for p in read]))
        self._rows = {slot: i for i, slot in enumerate(self.slots)}

    def start(self) -> Array:
        """The state that an ODE's conditions give. Shape: (slot, 1)."""
        conditions = [term for term in self.program.terms if term.is_condition]
        point = np.array([[self.origin.position]])
        return self._solved(conditions, point, np.zeros((len(self.slots), 1)), self.lower)

    def resting(self, end: float) -> dict[int, float]:
        """The values of an ODE's fields that start at rest, if the start is not Lipschitz."""
        about, start = self.program.axes[0], self.start()
        span = end - self.origin.position
        step = 1e-3 * (span if about.focus is None else np.sign(span))
        point, state = np.array([[self.origin.position + step]]), start
        still = set(self.lower)
        # Euler's steps keep rest exactly, and pass any motion on to all that it will reach.
        while True:
            state = self._solved(self.equations, point, state, self.highest)
            moving = {i for i in still if state[i + 1, 0] != 0}
            state[self.lower] += step * state[np.add(self.lower, 1)]
            if not moving or not (still := still - moving):
                break
        fields = {self.slots[i][0] for i in still} - {
            self.slots[i][0] for i in set(self.lower) - still
        }
        if not fields or not (self._pushes(point, state, fields)[1] < SUBLINEAR).any():
            return {}
        return {field: float(start[self.values[field], 0]) for field in sorted(fields)}

    def along(self, slabs: Sequence[Slab], rest: Mapping[int, float]) -> tuple[Array, Array]:
        """Points (axis, point) of a solution, nearest the start first, and its states there."""
        axis, dimension = self.origin.axis, len(self.program.axes)
        nodes = gauss(8 if dimension == 1 else 4)[0]
        grids = [[s.mesh.points(a, nodes).ravel() for a in range(dimension)] for s in slabs]
        points = np.concatenate([lattice(lines).reshape(-1, dimension) for lines in grids])
        points = points[np.argsort(np.abs(points[:, axis] - self.origin.position))]
        points = points[:: len(points) // SAMPLES + 1]
        network = assemble([slab.wide for slab in slabs], axis)
        states = torch.stack(network.derivatives(self._tensor(points), self.slots)).numpy(
            force=True
        )
        for row, (field, orders) in enumerate(self.slots):
            if field in rest:
                states[row] = 0.0 if any(orders) else rest[field]
        return points.T, self._solved(self.equations, points.T, states, self.highest)

    def is_still(self, states: Array, field: int) -> np.ndarray:
        """At each point, whether a field that was put at rest has felt no force up to there."""
        return np.logical_and.accumulate(states[self.highest[field]] == 0)

    def is_forced(self, states: Array, fields: Collection[int]) -> bool:
        return not all(self.is_still(states, field)[-1] for field in fields)

    def departures(self, points: Array, states: Array, fields: Collection[int]) -> list[Departure]:
        """The ways in which resting fields can leave a solution, earliest first."""
        pushes, powers, signs = self._pushes(points, states, fields)
        if not (powers < SUBLINEAR).any():
            return []
        still = np.array([self.is_still(states, self.slots[i][0]) for i, _ in pushes])
        signs = signs * np.sign(points[self.origin.axis] - self.origin.position) * still[:, None]
        found: dict[frozenset[tuple[int, int]], Departure] = {}
        patterns = np.concatenate([signs, powers.round(1)]).reshape(-1, points.shape[1])
        for point in np.sort(np.unique(patterns, axis=1, return_index=True)[1]):
            links = {
                push: {
                    (i, int(signs[k, row, point])): float(powers[k, row, point])
                    for row, i in enumerate(self.lower)
                    if signs[k, row, point]
                }
                for k, push in enumerate(pushes)
            }
            for push in pushes:
                if cycle := _cycle(links, push):
                    power, path = cycle
                    sides = {self.slots[i][0]: sign for i, sign in path}
                    position = points[self.origin.axis, point] if point else self.origin.position
                    departure = Departure(sides, float(position), len(path) / (1 - power))
                    found.setdefault(frozenset(sides.items()), departure)
        return list(found.values())

    def guessed_side(self, field: int, value: float, points: Array) -> int | None:
        """To which side of its rest a field's guess mostly lies, if it has one."""
        if not (guess := self.program.fields[field].guess):
            return None
        return int((guess(self._tensor(points).unbind(), ())[0] - value).nansum().sign())

    def _pushes(
        self, points: Array, states: Array, fields: Collection[int]
    ) -> tuple[list[Push], Array, Array]:
        """Each deviation of these fields, and the power and sign of the rates that answer it.

        Shapes: (push, lower slot, point). Where nothing answers, they are one and zero.
        """
        pushes = [(i, sign) for i in self.lower if self.slots[i][0] in fields for sign in (1, -1)]
        # The last copy stays as it is, and goes through the same rounding as the others.
        moved = np.tile(states[:, None, None], (1, len(pushes) + 1, 2, 1))
        sizes = np.empty(moved[0, :-1].shape)
        for k, (i, sign) in enumerate(pushes):
            sizes[k] = np.where(
                states[i] == 0, np.array(FROM_ZERO)[:, None], np.outer(FROM_VALUE, abs(states[i]))
            )
            moved[i, k] += sign * sizes[k]
        everywhere = np.tile(points, 2 * len(pushes) + 2)
        # Of several rates, the one that matters carries the deviation further.
        outward = np.repeat([*(sign for _, sign in pushes), 0], 2 * points.shape[1]) * np.sign(
            everywhere[self.origin.axis] - self.origin.position
        )
        solved = self._solved(
            self.equations, everywhere, moved.reshape(len(moved), -1), self.highest
        )
        solved = self._rooted(everywhere, solved, outward)
        rates = solved.reshape(moved.shape)[np.add(self.lower, 1)]
        far, near = (rates[:, :-1] - rates[:, -1:]).transpose(2, 1, 0, 3)
        powers = np.log(far / near) / np.log(sizes[:, :1] / sizes[:, 1:])
        answered = np.isfinite(powers) & (powers > -0.01)
        return pushes, np.where(answered, powers, 1.0), np.where(answered, np.sign(near), 0.0)

    def _rooted(self, points: Array, states: Array, sides: Array) -> Array:
        """The states, with those highest derivatives that are multiple roots found from one side.

        At rest, y'^2 = y has no slope in y', so Newton's method cannot leave y' = 0.
        """
        if not (stuck := np.flatnonzero(self._is_stuck(points, states))).size:
            return states
        states, found, free = states.copy(), states[:, stuck], self.highest
        found[free] = sides[stuck]
        for _ in range(ROOT_STEPS):
            before = found[free]
            found = self._solved(self.equations, points[:, stuck], found, free, before)
            if not (moving := np.abs(found[free] - before) > 1e-6 * np.abs(before)).any():
                break
        found[free] = np.where(moving, np.nan, found[free])
        states[:, stuck] = found
        return states

    def _is_stuck(self, points: Array, states: Array) -> np.ndarray:
        """At each point, whether an equation fails that has no slope in the highest derivatives."""
        matrix, right = self._linearised(self.equations, points, states, self.highest)
        return np.any(~matrix.any(axis=2) & (np.abs(right[..., 0]) > 0), axis=1)

    def _solved(
        self,
        terms: Sequence[Term],
        points: Array,
        states: Array,
        free: list[int],
        first: Array | float = 0.0,
    ) -> Array:
        """The states with their `free` slots set by Newton's method; NaN where it finds none."""
        states = states.copy()
        states[free] = first
        for _ in range(2 if terms else 0):
            matrix, right = self._linearised(terms, points, states, free)
            invalid = ~np.isfinite(right).all(axis=(1, 2))
            try:
                step = np.linalg.solve(matrix, np.nan_to_num(right))
            except np.linalg.LinAlgError:
                step = np.linalg.pinv(matrix) @ np.nan_to_num(right)
            states[free] -= np.where(invalid, np.nan, step[..., 0].T)
        return states

    def _linearised(
        self, terms: Sequence[Term], points: Array, states: Array, free: list[int]
    ) -> tuple[Array, Array]:
        """Slopes in the `free` slots, (point, row, slot), and residuals, (point, row, 1)."""
        coordinates, residuals, slopes = self._tensor(points).unbind(), [], []
        for term in terms:
            rows = [self._rows[p.field, p.orders] for p in term.probes if isinstance(p, Probe)]
            residual, slope = kernel_slopes(term, coordinates, self._tensor(states[rows]))
            if term.place.mask:
                taken = term.place.mask(coordinates, ())[0]
                residual, slope = residual.where(taken, 0.0), slope.where(taken, 0.0)
            residuals.append(residual.numpy(force=True).T)
            slopes.append(slope.numpy(force=True).transpose(2, 0, 1) @ np.equal.outer(rows, free))
        return np.concatenate(slopes, 1), np.concatenate(residuals, 1)[..., None]

    def _tensor(self, values: Array) -> Tensor:
        return torch.as_tensor(np.ascontiguousarray(values), device=self.device)


def _cycle(
    links: Mapping[Push, Mapping[Push, float]], first: Push
) -> tuple[float, tuple[Push, ...]] | None:
    """A sublinear way from a push back to itself, on which no slot comes twice, and its power."""
    best: dict[Push, float] = {}
    paths: list[tuple[float, tuple[Push, ...]]] = [(1.0, (first,))]
    while paths:
        power, path = paths.pop(0)
        for push, own in links.get(path[-1], {}).items():
            if push == first and power * own < SUBLINEAR:
                return power * own, path
            if power * own < 0.99 * best.get(push, np.inf) and push[0] not in dict(path):
                best[push] = power * own
                paths.append((power * own, (*path, push)))
    return None


def held(program: Program, rest: Mapping[int, float]) -> Program:
    """The ODEs, reading resting fields at their exact values: a root would magnify rounding."""

    def exact(probe: Probe, value: Tensor) -> Tensor:
        if probe.field not in rest or probe.orders == program.fields[probe.field].orders:
            return value
        return torch.full_like(value, 0.0 if any(probe.orders) else rest[probe.field])

    terms = [_reading(term, exact) if term.place.is_interior else term for term in program.terms]
    return _unguessed(replace(program, terms=tuple(terms)), rest)


def lifted(program: Program, signs: Mapping[int, int]) -> Program:
    """The ODEs, with some fields that start from zero started just beside it."""

    def lowered(probe: Probe, value: Tensor) -> Tensor:
        return value if any(probe.orders) else value - LIFT * signs.get(probe.field, 0)

    terms = [_reading(term, lowered) if term.is_condition else term for term in program.terms]
    return _unguessed(replace(program, terms=tuple(terms)), signs)


def _unguessed(program: Program, fields: Collection[int]) -> Program:
    own = (replace(f, guess=None) if i in fields else f for i, f in enumerate(program.fields))
    return replace(program, fields=tuple(own))


def _reading(term: Term, read: Callable[[Probe, Tensor], Tensor]) -> Term:
    probes = [probe for probe in term.probes if isinstance(probe, Probe)]

    def kernel(coordinates: Sequence[Tensor], values: Sequence[Tensor]) -> tuple[Tensor, ...]:
        outputs = term.kernel(coordinates, list(map(read, probes, values)))
        # The sum keeps a row that reads only held fields in autograd's graph.
        return tuple(output + 0 * values[0] for output in outputs)

    return replace(term, kernel=kernel)


def not_unique(
    program: Program, origin: Origin, departure: Departure, rest: Mapping[int, float]
) -> str:
    field = next(iter(departure.signs))
    value = rest[field]
    name, time = program.fields[field].unknown, program.axes[origin.axis].name
    sign = "+" if departure.signs[field] > 0 else "-"
    start = origin.position
    since = f"({time} {'-' if start > 0 else '+'} {abs(start):.15g})" if start else time
    moving = f"{value:.15g} {sign} {since}^2" if value else f"{sign.strip('+')}{since}^2"
    leaving = (
        f"`{name} ~ {moving}` the one that leaves at once"
        if departure.position == start
        else "for another, put the conditions where it is to leave, and guess its shape"
    )
    return (
        f"The solution is not unique: {name} can rest at {value:.15g}, or leave it at {time} = "
        f"{departure.position:.6g} or after any wait, because the equations are not Lipschitz "
        f"there. A guess picks one of this family: `{name} ~ {value:.15g}` the one that rests; "
        f"{leaving}."
    )
