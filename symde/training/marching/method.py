"""Evolution problems, solved slab by slab from the point where their conditions stand."""

from collections import deque
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import torch

from symde.compiler.program import Program, Term
from symde.training.adaptation import diagnosis
from symde.training.adaptation.attempt import Attempt, Order
from symde.training.adaptation.checking import Slab, check
from symde.training.adaptation.reading import Reading
from symde.training.adaptation.refinement import first_mesh
from symde.training.adaptation.starts import starts
from symde.training.loop import Ledger
from symde.training.marching import endings, rest, steep
from symde.training.marching.bridge import bridge
from symde.training.marching.memory import self_feeding
from symde.training.marching.origin import Origin
from symde.training.marching.stride import Stride
from symde.training.marching.wellposed import fault
from symde.training.newton.solver import Solver, is_small
from symde.training.spaces.mesh import Mesh
from symde.training.spaces.pieces import Past
from symde.training.spaces.space import Space
from symde.training.spaces.transfer import State
from symde.training.targets import LOOSEST, SHORT_WORK
from symde.training.warm import Start

# Slabs of the least length are taken as they come, but only this many in a row.
BLIND_SLABS = 6
# The march gives up if, at the pace of this many slabs, it would overrun the limit of work tenfold.
PACE_SLABS = 200
# A PDE's first slab may miss its data by this much where they jump; by more, they are wrong.
FALSE_START = 2e-3
# The others may miss them by this part of what the patches at a corner do.
SPILT = 0.05
# How many slabs back a bridge may start.
BRIDGE_SLABS = 60


class Course(NamedTuple):
    """What is asked of the march to one end of the range."""

    mesh: Mesh
    end: float
    order: Order
    may_widen: bool


class March:
    """Covers the range on both sides of the origin."""

    # The most by which a later pass tightens it, and that pass's least work over the last's.
    boldest, repeat = 1e-4, 1.5

    def __init__(
        self,
        program: Program,
        device: torch.device,
        ledger: Ledger,
        origin: Origin,
        start: Start | None,
    ) -> None:
        self.program, self.device, self.ledger = program, device, ledger
        self.start = start if start and start.is_whole else None
        self.origin, self.axis, self.vetted = origin, origin.axis, False
        # The first tolerance, as a part of the target. Errors add up, and in one or two variables
        # a second pass costs far more than a tighter first one.
        self.caution = 0.05 if len(program.axes) == 2 or is_small(program) else 1.0
        self.flow = rest.Flow(program, origin, device) if rest.may_rest(program, origin) else None

    def attempt(self, order: Order) -> Attempt:
        about = self.program.axes[self.axis]
        slabs: list[Slab] = []
        # A front that forms later is cheaper on narrow patches, so the start must not widen them.
        steady = len(self.program.axes) > 2 or self.program.is_linear
        mesh = first_mesh(self.program, self.axis, order.tolerance)
        if len(mesh.edges) > 1 and self.axis == self.program.time and not self.vetted:
            space = Space(self.program, mesh, self.device)
            if failure := fault(
                next(starts(space, self.program.terms, self.axis, self.ledger)), self.origin
            ):
                return Attempt([], failure)
            self.vetted = True
        for end in (about.high, about.low):
            if end != self.origin.position:
                course = Course(mesh, end, order, may_widen=not slabs and steady)
                attempt = self._one_of_many(course) if self.flow else self._cover(course)
                slabs += attempt.slabs
                if attempt.failure:
                    return replace(attempt, slabs=slabs)
                if reason := self_feeding(self.program, self.origin, attempt.slabs[0], self.device):
                    return Attempt([], reason)
                mesh = replace(mesh, widths=attempt.slabs[-1].narrow.mesh.widths)
        return Attempt(slabs)

    def _one_of_many(self, course: Course) -> Attempt:
        """March where fields may rest, and refuse if they could as well leave and have no guess."""
        flow, program = self.flow, self.program
        assert flow
        if len(program.axes) > 1:
            attempt = self._cover(course)
            still = np.all([slab.sizes == 0 for slab in attempt.slabs], axis=0)
            values = {int(field): 0.0 for field in np.flatnonzero(still & bool(attempt.slabs))}
        elif values := flow.resting(course.end):
            attempt = self._cover(course, rest.held(program, values))
        else:
            return self._cover(course)
        if not values or not attempt.slabs or self.ledger.stop:
            return attempt
        points, states = flow.along(attempt.slabs, values)
        sides = {field: flow.guessed_side(field, x, points) for field, x in values.items()}
        departures = flow.departures(points, states, values)
        for departure in departures:
            if all(sides[field] is None for field in departure.signs):
                return Attempt([], rest.not_unique(program, self.origin, departure, values))
        chosen = [d for d in departures if any(sides[f] == sign for f, sign in d.signs.items())]
        if len(program.axes) > 1 or not (chosen or flow.is_forced(states, values)):
            return attempt
        signs = {field: sign for departure in chosen for field, sign in departure.signs.items()}
        heads = [departure.head_start for departure in chosen]
        if chosen and not any(values[field] for field in signs) and max(heads) < rest.HEAD_START:
            attempt = self._finely(course, rest.lifted(program, signs), min(heads))
            if not attempt.failure or self.ledger.stop:
                return attempt
        return self._cover(course)

    def _cover(self, course: Course, program: Program | None = None) -> Attempt:
        """One leg, and once more with finer slabs if an ODE's start is too steep for it."""
        program, start = program or self.program, self.origin.position
        space, solver = Space(program, course.mesh, self.device), Solver(self.ledger, program)
        stride = Stride(
            space, self.origin, course.end, course.order, solver, course.may_widen, self.start
        )
        leg = Leg(stride)
        attempt = leg.run()
        if not attempt.failure or self.ledger.stop or not steep.is_plain(program, start):
            return attempt
        finer = self._finely(course, program) if leg.fails_at_start else attempt
        return attempt if finer.failure else finer

    def _finely(self, course: Course, program: Program, first: float = 1.0) -> Attempt:
        """March ODEs in the time since their start, in which slabs can be far shorter.

        The first slab that is tried is the part `first` of the range.
        """
        start, program = self.origin.position, steep.since(program, self.origin.position)
        space = Space(program, first_mesh(program, 0, course.order.tolerance), self.device)
        solver, end = Solver(self.ledger, program), course.end - start
        stride = Stride(space, Origin(0, 0.0), end, course.order, solver, False, None, steep.FINEST)
        stride.length *= first
        attempt = Leg(stride).run()
        if attempt.failure:
            return replace(attempt, slabs=[])
        return Attempt(steep.moved_back(attempt.slabs, start, course.end))


class Leg:
    """The march from the origin to one end of the range, with the wider network in its wake."""

    def __init__(self, stride: Stride) -> None:
        self.stride, self.ledger = stride, stride.solver.ledger
        self.wide = Solver(self.ledger, stride.program)
        self.begun = self.ledger.work
        self.slabs: list[Slab] = []
        self.first: Reading | None = None
        self.states: deque[tuple[State, State]] = deque(maxlen=1 if stride.across else BRIDGE_SLABS)
        self.marks: deque[tuple[float, float]] = deque(maxlen=PACE_SLABS)
        self.longest, self.blind, self.may_bridge = 0.0, 0, not stride.across

    def run(self) -> Attempt:
        with self.ledger.stoppable():
            while self.stride.position != self.stride.end:
                self._look_back()
                failure = self._take(*self.stride.settle(), self.stride.terms)
                if (failure or self._closing_in()) and self.may_bridge and self._cross():
                    continue
                if failure:
                    return failure
            return Attempt(self.slabs, self._false_start())
        return Attempt(self.slabs, self.ledger.reason)

    @property
    def fails_at_start(self) -> bool:
        """Whether a march that has failed did so within its shortest slabs, or jumped in them."""
        return len(self.slabs) <= BLIND_SLABS or bool(self._false_start())

    def _look_back(self) -> None:
        slabs, axis = self.slabs, self.stride.axis
        self.stride.solver.past = Past(lambda: [slab.narrow for slab in slabs], axis)
        self.wide.past = Past(lambda: [slab.wide for slab in slabs], axis)

    def _false_start(self) -> str | None:
        """A jump away from the initial values hides in a slab too short to count as an error."""
        assert self.first
        height = (
            self.first.reach / np.maximum(self.stride.peaks, self.first.reach).clip(1e-300)
        ).max()
        limit = FALSE_START if self.stride.across else diagnosis.CONTRADICTION
        # Initial values may jump, or disagree with a side's. The patches there then miss them.
        misfits, mesh = self.first.misfits.copy(), self.first.space.mesh
        for axis in self.stride.across:
            edges = mesh.edges[axis]
            is_end = np.isin(edges, [*edges[[0, -1]], *self.stride.program.axes[axis].edges])
            if not (is_beside := is_end[:-1] | is_end[1:]).all():
                limit = max(limit, SPILT * misfits.swapaxes(0, axis)[is_beside].max())
                misfits.swapaxes(0, axis)[is_beside] = 0
        misfit = np.sqrt((misfits**2 * mesh.shares).sum())
        return diagnosis.contradiction(self.first) if misfit * height > limit else None

    def _take(self, reading: Reading, resolved: bool, terms: Sequence[Term]) -> Attempt | None:
        """Check a slab with the wider network and move past it, or say why the march ends."""
        stride = self.stride
        self.blind = 0 if resolved else self.blind + 1
        if not reading.solved.converged or self.blind > BLIND_SLABS:
            return self._ended(endings.stuck(stride, reading))
        needed, order = self._needed(), stride.order
        if (
            stride.across
            and needed > self.ledger.limits.work / 3
            and not order.tol
            and order.tolerance < LOOSEST
        ):
            return Attempt(self.slabs, self._overworked(reading), costly=True)
        if (
            self.ledger.work > self.ledger.limits.work
            or needed > (2 if stride.across else 10) * self.ledger.limits.work
        ):
            return self._ended(self._overworked(reading))
        self.wide.scales = replace(self.wide.scales, least=stride.solver.scales.least)
        self.wide.determined |= stride.solver.determined
        before = self.states[-1][1] if self.states else None
        slab, wide = check(reading, terms, self.wide, stride.effort, stride.axis, before)
        apart = slab.differences > 0.3 * np.max(
            [stride.peaks, reading.reach, stride.floors()], axis=0
        )
        if not wide.solved.converged or (resolved and apart.any()):
            return self._ended(endings.parted(stride, reading, self.slabs), False)
        if resolved and (failure := diagnosis.ill_posed(wide)):
            return Attempt(self.slabs, failure)
        self.slabs.append(slab)
        self.first = self.first or reading
        self.states.append((reading.solved.state, wide.solved.state))
        stride.advance(reading, len(self.slabs) % 2)
        self._report()
        self.longest = max(self.longest, stride.length)
        self.may_bridge |= not stride.across and stride.length > 0.1 * self.longest
        return None

    def _overworked(self, reading: Reading) -> str:
        return endings.overworked(
            self.stride, reading, self.slabs, self.ledger.work > self.ledger.limits.work
        )

    def _report(self) -> None:
        stride, start = self.stride, self.stride.origin.position
        name = stride.program.axes[stride.axis].name
        share = (stride.position - start) / (stride.end - start)
        self.ledger.progress.report(f"{name} = {stride.position:.4g}", share)

    def _ended(self, reason: str, final: bool = True) -> Attempt:
        stride = self.stride
        margin = 0.02 * abs(stride.position - stride.origin.position)
        early = [
            s.sizes for s in self.slabs if abs(stride.ends(s.mesh)[1] - stride.position) > margin
        ]
        growth = self.slabs[-1].sizes / np.max(early, axis=0).clip(1e-300) if early else np.ones(1)
        if growth.max() > 1e3 and stride.length < 1e-3 * self.longest:
            field = int(growth.argmax())
            return Attempt(
                self.slabs, diagnosis.blown_up(stride.program, field, stride.axis, stride.position)
            )
        return Attempt(self.slabs, reason, final)

    def _needed(self) -> float:
        """The work that the rest of the way would take, at the pace of the last slabs."""
        stride, work = self.stride, self.ledger.work
        self.marks.append((stride.position, work))
        if len(self.marks) < PACE_SLABS and work - self.begun < 1.5 * SHORT_WORK:
            return 0.0
        # Slabs that still grow in step with the time gone by will soon be long.
        if (
            stride.length > 0.1 * abs(stride.position - stride.origin.position)
            and len(self.marks) > 3
        ):
            return 0.0
        position, earlier = self.marks[len(self.marks) // 2 - 1] if stride.across else self.marks[0]
        rest = abs(stride.end - stride.position)
        return (work - earlier) * rest / (abs(stride.position - position) or stride.length)

    def _closing_in(self) -> bool:
        """Whether ever shorter slabs are following a field down to zero."""
        stride = self.stride
        vanishing = (self.slabs[-1].sizes < 1e-7 * stride.peaks).any()
        return bool(
            vanishing and stride.length < 1e-2 * self.longest and stride.position != stride.end
        )

    def _cross(self) -> bool:
        """Go back some slabs and bridge the point at which the march stands."""
        stride, slabs, states = self.stride, self.slabs, self.states
        point, length, reach = stride.position, stride.length, np.inf
        self.may_bridge = False
        for count in range(1, len(states)):
            stride.stand_after(states[count - 1][0])
            span, kept = abs(point - stride.position), len(slabs) - len(states) + count
            if not 3 * length < span < min(reach, 2 * stride.length):
                continue
            reach = span / 3
            self.slabs, self.states = slabs[:kept], deque(list(states)[:count], states.maxlen)
            self._look_back()
            found = bridge(stride, point, slabs[kept:])
            if found and not self._take(found[0], True, found[1]):
                return True
        self.slabs, self.states = slabs, states
        if states:
            stride.stand_after(states[-1][0])
            stride.length = length
        return False
