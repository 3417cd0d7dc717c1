"""Choosing the next slab of a march: its length, and its patches across."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from math import ceil, inf, ulp

import numpy as np

from symde.compiler.program import Term
from symde.networks.features import Array
from symde.training.adaptation.attempt import Order
from symde.training.adaptation.growth import growth
from symde.training.adaptation.reading import Reading
from symde.training.adaptation.refinement import coarsened, refined
from symde.training.adaptation.starts import starts
from symde.training.marching.origin import Origin
from symde.training.newton.iteration import SMALLEST_SCALE, Effort
from symde.training.newton.solver import Solver
from symde.training.spaces.mesh import Mesh
from symde.training.spaces.space import Space
from symde.training.spaces.transfer import State, interpolate, transfer
from symde.training.warm import Start

# The part of the tolerance that the next slab aims at. Higher, and more slabs are rejected.
AIM = 0.05
# Slabs that count for less than this leave ripples behind that keep the next ones short.
LEAST_WEIGHT = 1e-4
# A growing field is measured against this part of the size that a longer slab gave it. Without
# that, no slab would be short enough for one that starts like a high power.
OUTLOOK = 1e-4
# Further from the march than this part of its size, an earlier solution is a poor guess.
# After this many such slabs in a row, it is asked no more.
PARTED, MOST_PARTINGS = 1e-2, 4
# The shortest slab of an ODE, as a part of its range. A singularity costs slabs down to it.
FINEST = 1e-30


class Stride:
    """Stands at `position`, at the end of the slab `before`, and heads for `end`."""

    def __init__(
        self,
        space: Space,
        origin: Origin,
        end: float,
        order: Order,
        solver: Solver,
        may_widen: bool,
        start: Start | None,
        finest: float = FINEST,
    ) -> None:
        self.program, self.device, self.mesh = space.program, space.device, space.mesh
        self.origin, self.end, self.order, self.solver = origin, end, order, solver
        self.axis, self.position = origin
        self.across = [axis for axis in range(len(self.mesh.edges)) if axis != self.axis]
        self.direction = 1 if end > self.position else -1
        self.length, self.may_widen = abs(end - self.position), may_widen
        self.effort = Effort(order.residual, factorisations=8, shortest_step=0.25)
        self.before: State | None = None
        self.start, self._partings, self.finest = start, 0, finest
        self.peaks, self._longest = np.zeros(len(self.program.fields)), inf
        self._outlooks: list[tuple[float, Array]] = []

    @property
    def terms(self) -> list[Term]:
        """Those that hold on the next slab."""
        return [t for t in self.program.terms if t.place.fixed[self.axis] in (None, self.position)]

    def ends(self, mesh: Mesh) -> tuple[float, float]:
        """Where a slab starts and stops, in the direction of the march."""
        near, far = mesh.edges[self.axis][:: self.direction]
        return float(near), float(far)

    def space_to(self, far: float) -> Space:
        edges = np.array([self.position, far][:: self.direction])
        heading = (self.axis, self.direction) if self.before else None
        return Space(self.program, self.mesh.with_edges(self.axis, edges), self.device, heading)

    def next_stop(self) -> float:
        """The first edge ahead that the text asks for, or the end."""
        edges = self.program.axes[self.axis].edges[:: self.direction]
        return next((edge for edge in edges if self._ahead(edge)), self.end)

    def settle(self) -> tuple[Reading, bool]:
        """Find the next slab, and say whether it is resolved or just cannot be shorter."""
        guess, cuts, conflicts = None, 0, 0
        while True:
            reading = self._solve(guess)
            near, far = self.ends(reading.space.mesh)
            self.length = abs(far - near)
            shortest = self.length <= 1.5 * self._least_length()
            factor, guess = 0.5, None
            if reading.solved.converged:
                along, across = self.excess(reading)
                if along <= 1 and not shortest and self._is_too_long(reading):
                    continue
                worst = max((float(values.max()) for values in across.values()), default=0.0)
                finer = None
                if worst > 1 and (worst > 0.01 * along or shortest):
                    finer = refined(reading, across, self.may_widen and not self.before)
                # A conflict that outlives a few cuts of the first slab lies in the conditions.
                conflict = reading.conflict > 1e3 * self.order.tolerance
                conflicts += conflict
                doubtful = conflict and (self.before is not None or conflicts < 4)
                long = doubtful or (
                    along > 1 and (along > worst / 100 ** (len(self.across) < 2) or not finer)
                )
                spent = self.solver.ledger.work > self.solver.ledger.limits.work
                if spent or (not finer and (shortest or not long)):
                    return reading, not long
                self.mesh = finer or self.mesh
                factor = (
                    min(max(self._stretch(along), 0.2), 0.5 if doubtful else 0.8) if long else 1
                )
                self._outlooks.append((far, reading.sizes))
                if along * self.order.tolerance < 1e-3 and not doubtful:
                    guess = reading.solved.state
            elif shortest or (self.across and not reading.solved.system.linear and cuts > 40):
                return reading, False
            # A slab that has been cut again and again lies at a singularity: close in faster.
            cuts += factor < 1
            self.length *= factor if cuts < 4 or factor == 1 else 1 / 4 if self.across else 1 / 16

    def _is_too_long(self, reading: Reading) -> bool:
        """Whether a slab would damp a faint growth. If so, the length is cut to follow it."""
        excess = growth(reading.solved.system, reading.solved.state, self.axis, self.direction)
        self._longest = 0.9 * self.length / excess if excess else inf
        if excess > 1:
            self.length = self._longest
        return excess > 1

    def advance(self, reading: Reading, parity: int) -> None:
        """Move to the end of a slab, and plan the next."""
        along, across = self.excess(reading)
        self.stand_after(reading.solved.state)
        self.peaks = np.maximum(self.peaks, reading.sizes)
        if self.position == self.end:
            return
        stretch = 4.0 if along * self.order.tolerance < 1e-15 else min(self._stretch(along), 4.0)
        # An unchanged length lets the next slab use this one's factor.
        if not 0.9 < stretch < self.solver.worthwhile_stretch():
            self.length *= max(stretch, 0.5)
        self.length = min(self.length, self._longest)
        if self.across:
            sizes = np.maximum(reading.sizes, SMALLEST_SCALE)
            allowed = self.order.tolerance * sizes + 1e-13 * reading.reach
            ahead = {axis: values / 0.3 for axis, values in across.items()}
            self.mesh = refined(reading, ahead, may_widen=False) or coarsened(
                reading.solved.state, allowed, self.across, parity
            )

    def stand_after(self, state: State) -> None:
        near, self.position = self.ends(state.space.mesh)
        self.before, self.length = state, abs(self.position - near)

    def floors(self) -> Array:
        """The least size against which each field is measured while it grows."""
        self._outlooks = [(far, sizes) for far, sizes in self._outlooks if self._ahead(far)]
        outlook = np.max([0 * self.peaks] + [sizes for _, sizes in self._outlooks], axis=0)
        return np.maximum(OUTLOOK * outlook, SMALLEST_SCALE)

    def excess(self, reading: Reading) -> tuple[float, dict[int, Array]]:
        """A slab's tails over the tolerance: the worst along the march, and each across it."""
        floors, weight = self.floors() * (reading.sizes >= self.peaks), self._weight(reading)
        excess = [weight * own for own in reading.excesses(self.order.tolerance, floors)]
        return float(excess[self.axis].max()), {axis: excess[axis] for axis in self.across}

    def _solve(self, guess: State | None) -> Reading:
        """Solve a slab of about the present length; equal ones would reach the next stop."""
        stop, terms = self.next_stop(), self.terms
        steps = ceil(abs(stop - self.position) / max(self.length, self._least_length()) - 0.05)
        space = self.space_to(
            stop if steps <= 1 else self.position + (stop - self.position) / steps
        )
        # A field that has yet to grow is weighed by what it will be, not by its first stirring.
        floors = self.floors()
        if len(floors) > 1:
            self.solver.scales = replace(self.solver.scales, least=floors * (self.peaks < floors))
        for start in self._starts(space, terms, guess):
            solved = self.solver.solve(terms, start, self.effort, check=not self.before)
            if solved.converged:
                break
        return Reading(solved)

    def _starts(self, space: Space, terms: Sequence[Term], guess: State | None) -> Iterator[State]:
        if self.before:
            onward = transfer(self.before, space, onward=True)
            if not guess and (earlier := self._earlier(onward)):
                yield earlier
            yield transfer(guess, space).handed(onward) if guess else onward
        elif guess:
            yield transfer(guess, space)
        else:
            yield from starts(space, terms, self.axis, self.solver.ledger)

    def _earlier(self, onward: State) -> State | None:
        """The solution that the solve was started from, until the march parts from it."""
        if not self.start or self._partings >= MOST_PARTINGS:
            return None
        space = onward.space
        earlier = interpolate(self.start.values, space)
        joined = earlier.handed(onward)
        is_apart = (space.sizes(joined.vector - earlier.vector) > PARTED * self.peaks).any()
        self._partings = self._partings + 1 if is_apart else 0
        return None if is_apart else joined

    def _ahead(self, position: float) -> bool:
        return (position - self.position) * self.direction > 0

    def _least_length(self) -> float:
        part = 1e-12 if self.across else self.finest
        return max(
            1024 * ulp(self.position),
            part
            * (abs(self.end - self.origin.position) if self.mesh.foci[self.axis] is None else 1.0),
        )

    def _weight(self, reading: Reading) -> float:
        """How much a slab counts. A PDE's first ones count little, while kinks smooth out."""
        start, far = self.origin.position, self.ends(reading.space.mesh)[1]
        weight = (
            ((far - start) / (self.end - start)) ** 0.5
            if self.across and self.mesh.foci[self.axis] is None
            else 1.0
        )
        first = self.ends(reading.space.mesh)[0] == start
        return weight if first else max(weight, LEAST_WEIGHT)

    def _stretch(self, excess: float) -> float:
        """The factor on a slab's length that brings its tail to the aim."""
        return float((AIM / max(excess, 1e-30)) ** (1 / self.mesh.widths[self.axis]))
