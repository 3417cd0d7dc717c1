"""The guards of a march: its follower looks for a crossing in each slab, and the slab ends there.

The lead then finds the same crossing in its own solution. So the two solves differ by what a shift
of the event does, and the lead's clock is off by a `lag` until a later slab takes that up.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from symde.compiler.evolution import Coupled
from symde.compiler.switched import Switched
from symde.errors import ConvergenceError
from symde.networks.features import Array
from symde.training.stepping import endings
from symde.training.stepping.arrivals import Arrivals
from symde.training.stepping.course import Course
from symde.training.stepping.crossings import Piece, crossings, pieces_of
from symde.training.stepping.gauges import Gauge, outputs
from symde.training.stepping.past import Past
from symde.training.stepping.piles import Piles
from symde.training.stepping.sides import Sides, Turn
from symde.training.stepping.space import Space
from symde.training.stepping.starts import at_start

# Under this part of its largest value, the sign of a guard is rounding.
NOISE = 1e-13
# No root is followed toward zero more closely than this tolerance would, for that noise.
FINEST = 2e-9
# A guard is on zero within so many times its noise.
ON = 100.0
# A guard that keeps less than this part of its speed through an event has not passed.
HALTED = 1e-6
# A slab is solved again, shorter, if it would be cut before this part: its sizes mean little.
EARLY = 0.05
# The time of running dry errs by a root of the error. So where an event may ask for it, a base
# keeps this part of itself over each slab.
KEPT = 0.03
# The lead's own crossing is taken up to this part of a slab from the follower's.
FARTHEST = 0.01


class Sight(NamedTuple):
    """What was seen on a slab. With `shorter`, it says only that the slab should be so much so."""

    turn: Turn
    pieces: list[Piece]
    noise: Array
    shorter: float = 0.0
    notes: tuple[str, ...] = ()


class Watch:
    sides: Sides

    def __init__(self, course: Course, switched: Switched, space: Space) -> None:
        self.course, self.switched, self.lag, self.has_crossed = course, switched, 0.0, False
        self._is_first, self._is_ordinary = True, isinstance(switched.equations, Coupled)
        for _, clock in switched.sizes:
            clock.now = course.tolerance
        self.peaks: Array = np.zeros(1)
        self._marks: Array = np.full(1, np.inf)
        if self._is_ordinary:
            start = space.initial(int(course.orders.max()), 0.0)
            for own in switched.recalls:
                own.read = Past(course.start, start).read
            state = start.numpy(force=True)
            readings = np.append(state, 0 * state[0])[None, switched.readings]  # type: ignore[index]
            values = outputs(switched.guards, np.array([course.start]), readings)[0]
            self.sides, self.peaks = Sides(switched, values), np.nan_to_num(np.abs(values))
            # A threshold that the text spells out is no noise, however small.
            marks = np.abs(outputs(switched.guards, np.array([course.start]), 0 * readings)[0])
            marks[[own.guard for own in switched.switches]] = 0
            self._marks = np.where((marks > 0) & (not switched.sizes), marks / ON**2, np.inf)
            self._set_sizes()
        # At the present moment: the guards that were crossed, their speeds if an event changed
        # the state there, and the switches that may have two ways to go on.
        self._met, self._speeds, self._doubted = set[int](), dict[int, float](), dict[int, int]()
        self._is_changed, self._slack = True, np.zeros(1)
        # The sizes of the guards before the changes at the present moment.
        self._before: Array | None = None
        self._piles, self._arrivals = Piles(course), Arrivals(course.start)
        for _, clock in switched.held:
            clock.now = 0.0

    @property
    def is_needless(self) -> bool:
        return self.switched.is_optional and not self.has_crossed

    def _set_sizes(self) -> None:
        for guard, clock in self.switched.sizes:
            clock.now = max(self.course.tolerance, FINEST) * (float(self.peaks[guard]) or 1.0)

    def look(self, gauge: Gauge) -> Sight:
        """Nothing is changed, so that the slab may still be dropped."""
        floor = np.maximum(np.minimum(NOISE * self.peaks, self._marks), self._slack)
        floor = floor + gauge.rounding()
        idle = np.zeros(len(floor))
        idle[self.sides.idle() if self._is_ordinary else []] = np.inf
        if (pieces := pieces_of(gauge.guards, floor + idle, self.switched.steep)) is None:
            return Sight(Turn(1.0, floor), [], floor, 0.1)
        first, spans = pieces[0], np.max([np.abs(own.values).max(0) for own in pieces], axis=0)
        opening, noise = first.values[0], np.maximum(floor, NOISE * spans)
        if self._is_first and not self._is_ordinary:
            self.sides = Sides(self.switched, opening)
        is_on = np.abs(opening) <= ON * noise
        fresh = {*np.flatnonzero(is_on).tolist()} if self._is_changed else set()
        fresh |= {own for own in self._met if is_on[own]}
        for guard in fresh:
            noise[guard] = max(noise[guard], self.course.tolerance * spans[guard] / 10)
        sides, halted = self._opening_sides(first, noise, is_on, gauge.length)
        if self._is_first and (turn := self._refusal(sides)):
            return Sight(turn, pieces, noise)
        if (differing := self.sides.differ(sides)) or self._is_stale(gauge):
            since = None if self._is_first else self.sides.before_trials(self.sides.now)
            return Sight(Turn(0.0, sides, differing, since=since), pieces, noise)
        found = crossings(pieces, sides, noise + idle, fresh)
        if self._before is not None:  # A change may have put a count right on its mark.
            is_put = (spans <= noise) & (self._before > ON * noise)
            found = self.sides.put_on_zero(is_put & (sides != 0)) + found
        for _, guard, side in (own for own in found if not own.share and own.guard in fresh):
            if sides[guard] and -side * first.opening_slope(guard) > 1e3 * noise[guard]:
                return Sight(Turn(1.0, sides), pieces, noise, 0.02)  # It turns back unseen.
            if guard in halted:
                raise endings.piled_up(self.course, self.course.time)
        jumped = self._met | fresh | {*np.flatnonzero(~is_on).tolist() * self._is_changed}
        turn = self.sides.first_turn(sides, found, jumped, self._is_first)
        notes: list[str] = []
        if self._is_first and (turn.share or turn.rules):  # Else modes are still on trial.
            after = self.sides.just_after(sides, found)
            rules, notes = at_start(gauge, sides, after, [] if turn.share else turn.rules)
            if rules:
                turn = replace(Turn(0.0, after) if turn.share else turn, rules=rules)
        if turn.share and (doubt := self._doubt(fresh)):
            return Sight(doubt, pieces, noise)
        if shorter := self._approach(first, turn.share):
            return Sight(turn, pieces, noise, shorter)
        is_early = 0 < turn.share < EARLY and abs(gauge.length) > 1e-9 * self.course.duration
        return Sight(turn, pieces, noise, 2 * turn.share * is_early, (*notes,))

    def _approach(self, first: Piece, until: float) -> float:
        """The part of the slab to take, if the base of a root falls too far in it."""
        for guard, size in () if self.switched.is_optional else self.switched.sizes:
            base = first.values[:, guard]
            is_low = base * base[0] < KEPT * base[0] ** 2
            if abs(base[0]) > KEPT * size.now and is_low.any():
                share = first.share(np.pi * is_low.argmax() / (len(base) - 1))
                if share <= until:
                    return 0.8 * share
        return 0.0

    def _opening_sides(
        self, first: Piece, noise: Array, is_on: np.ndarray, length: float
    ) -> tuple[np.ndarray, set[int]]:
        """And the guards that an event has kept from passing."""
        sides, halted, signs = self.sides.now.copy(), set(), np.sign(first.values[0]).astype(int)
        if self._is_first:
            sides = np.where(is_on, 0, signs)
            kept = [*self.sides.switches, *self.sides.limits]
            sides[kept] = self.sides.now[kept]
        for guard in self.sides.switches if self._is_changed else ():
            if not is_on[guard] and abs(first.values[0, guard]) > self._drift(guard):
                sides[guard] = signs[guard]
        for guard, speed in self._speeds.items():
            slope = sides[guard] * first.opening_slope(guard)
            if is_on[guard] and slope <= HALTED * speed * abs(length) + 1e3 * noise[guard]:
                sides[guard] *= -1
                halted.add(guard)
        return sides, halted

    def _drift(self, guard: int) -> float:
        return float(self.course.tolerance * self.peaks[guard] * (not self.sides.now[guard]))

    def _refusal(self, sides: np.ndarray) -> Turn | None:
        """Unlike an event, it counts even if it holds from the start."""
        rules = [
            own for own in self.switched.rules if own.action == "refuse" and own.test(sides, ())
        ]
        return Turn(0.0, sides, [], rules) if rules else None

    def _is_stale(self, gauge: Gauge) -> bool:
        """Whether the walls have read other values than the state holds. They are given those."""
        stale = [
            (clock, value)
            for reading, clock in self.switched.held
            if abs((value := float(gauge.table[0, reading])) - clock.now)
            > 1e-11 * abs(value) + 1e-14
        ]
        for clock, value in stale:
            clock.now = value
        return bool(stale)

    def _doubt(self, fresh: set[int]) -> Turn | None:
        """A switch that was put on its surface, and holds in one mode, must fail in the other."""
        now, failed = self.sides.now, self.sides.failed
        for guard, own in self.sides.switches.items():
            is_open = (
                own.is_jump and guard in fresh and now[guard] and -now[guard] not in failed[guard]
            )
            if is_open and (guard in self._doubted or guard not in self._met):
                if self._doubted.setdefault(guard, now[guard]) != now[guard]:
                    raise endings.two_ways(self.course)
                sides = now.copy()
                sides[guard] *= -1
                return Turn(0.0, sides)
        return None

    def passed(self, sight: Sight) -> None:
        """Take note of the part of a slab that is kept."""
        self.course.notes += sight.notes
        if share := sight.turn.share:
            self._arrivals.note(self.course.time, sight.pieces[0].values[0].copy())
            for piece in sight.pieces:
                self.peaks = np.maximum(self.peaks, piece.largest(share))
            self._set_sizes()
            self._met, self._doubted = set(), {}
            self._is_changed, self._before = False, None
            self.sides.failed.clear()
            self.sides.since = None
        self._speeds, self._is_first = {}, self._is_first and not (share or sight.turn.rules)
        if share and not sight.turn.guards:
            self.sides.take(sight.turn.sides)

    def stops_short(self) -> bool:
        """Where the march cannot go on: end the range, if a stop has arrived at just that point."""
        course = self.course
        if not (met := self._arrivals.at(course.time)):
            return False
        after = self.sides.now.copy()
        after[met] *= -1
        rules = [
            own for own in self.sides.rules(self.sides.now, after, met) if own.action == "stop"
        ]
        if rules:
            course.note_rules(rules, abs(self.lag))
            course.finish()
        return bool(rules)

    def turn(self, sight: Sight, lead: Gauge, follower: Gauge) -> Array | None:
        """Put both solves after it. If an event changes the state: what its shift is worth."""
        course, turn = self.course, sight.turn
        for rule in turn.rules:
            if rule.action == "refuse":
                raise ConvergenceError(f"At {endings.place(course)}: {rule.label}")
        self._piles.count(len(self.sides.switches))
        shift, speeds = self._shift(turn, lead)
        changes = turn.changes()
        share = turn.share + min(max(shift, -FARTHEST), FARTHEST)
        lead.stepper.state = lead.state(share, changes)
        follower.stepper.state = after = follower.state(turn.share, changes)
        if not after.isfinite().all():
            label = turn.rules[0].label
            raise ConvergenceError(f"At {endings.place(course)}, `{label}` gives no real value.")
        self.lag = lead.time + share * lead.length - course.time
        opening = sight.pieces[0].values[0]
        is_on = (np.abs(opening) <= ON * sight.noise) | (turn.share > 0) | (self.sides.now == 0)
        on = np.flatnonzero(is_on).tolist()
        self._slack = np.resize(self._slack, len(opening))
        for guard in self.sides.differ(turn.sides):
            if not self.sides.now[guard]:  # A slide drifts.
                self._slack[guard] = 2 * abs(follower.guards(np.array([turn.share]))[0, guard])
        self._met |= {*turn.guards, *(self.sides.differ(turn.sides) if turn.guards else ())}
        self.has_crossed |= bool(turn.share) or not turn.sides[[*self.sides.switches]].all()
        self.sides.turn(turn, on if turn.guards else ())
        if changes:
            resets = {guard for rule in turn.rules for guard in rule.resets}
            self._speeds = {k: np.inf if k in resets else own for k, own in speeds.items()}
            before = np.abs(follower.guards(np.array([turn.share]))[0])
            self._before = np.fmax(before, before if self._before is None else self._before)
            self._is_changed = True
        late = min(abs(shift), 1.0) * abs(lead.length) if turn.share else abs(self.lag)
        course.note_rules(turn.rules, late)
        if any(rule.action == "stop" for rule in turn.rules):
            course.finish()
            return late * follower.stepper.space.sizes(after[:1])[0]
        if not changes:
            return None
        if all(order for _, order in changes):
            return np.zeros(len(course.orders))
        jump = after[:1] - follower.state(turn.share, {})[:1]
        sizes = follower.stepper.space.sizes(jump)[0]
        course.has_jumps |= bool((sizes > course.tolerance * course.scales.peaks).any())
        return late * sizes

    def _shift(self, turn: Turn, lead: Gauge) -> tuple[float, dict[int, float]]:
        """How much later in its slab the lead crosses, and the speed of each guard there."""
        if not turn.guards:
            return 0.0, {}
        for step in (1e-5, 1e-8, 1e-11):  # A guard that jumps is closed in on.
            below, at, above = lead.guards(turn.share + np.array([-step, 0, step]))[:, turn.guards]
            is_bent = np.abs(above + below - 2 * at) > np.abs(above - below) / 2
            if not (is_bent & (above * below < 0)).any():
                break
        slopes = (above - below) / (2 * step)
        shifts = np.nan_to_num(-at / slopes) if turn.share else [0.0]
        speeds = dict(zip(turn.guards, np.abs(slopes / lead.length).tolist(), strict=True))
        return float(max(shifts, key=abs)), speeds
