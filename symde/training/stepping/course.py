"""Where a march stands, what it asks of each slab, and what it can afford."""

import copy
from collections.abc import Iterator
from math import hypot, inf
from typing import TYPE_CHECKING

import numpy as np

from symde.compiler.program import Program
from symde.compiler.switched import Rule, Switched
from symde.errors import ConvergenceError
from symde.networks.features import Array
from symde.training.loop import Ledger
from symde.training.stepping import endings
from symde.training.stepping.pace import FORESIGHT, PATIENCE, Pace, affordable
from symde.training.stepping.record import Record
from symde.training.stepping.scales import Scales
from symde.training.stepping.sources import Sources
from symde.training.stepping.space import Space, Tails
from symde.training.stepping.stages import Aim
from symde.training.targets import PASSABLE

if TYPE_CHECKING:
    from symde.training.stepping.tape import Leg

# No slab counts for less than this, unless all that is quick fades.
LEAST_WEIGHT = 1e-4
# Where faint modes may grow, time is followed up to so many times more closely, toward this error.
WARY, TOUCHY = 50.0, 1e-6
# Where nothing fades, corrections go so many times further. What they leave would pile up in the
# finest modes, and pass for a need of more.
UNDAMPED = 10.0
# A space is refined once its tails reach this part of the tolerance.
FULL = 0.8
# A space is taken to serve for so many slabs of so many corrections, and so many factorisations.
SLABS, CORRECTIONS, FACTORISATIONS = 20, 6, 5
# A march starts anew if its tolerance has become so much looser while most of its work lies ahead.
RESTART = 30.0


class Course:
    """The local `tolerance` may loosen up to the `loosest`. The `opening` is the part of the time
    after each break in which data that disagree make layers too thin for any space.
    """

    def __init__(
        self, program: Program, ledger: Ledger, tolerance: float, loosest: float, opening: float
    ) -> None:
        assert program.evolution
        assert program.time is not None
        self.program, self.ledger, self.axis = program, ledger, program.axes[program.time]
        self.start, self.end = program.evolution.start, program.evolution.end
        self.duration, self.direction = abs(self.end - self.start), np.sign(self.end - self.start)
        # A term whose factor is zero has its breaks only in the twin.
        twins = program.twin.program.axes[program.time].edges if program.twin else ()
        self.stops = [*sorted({*self.axis.edges, *twins}, reverse=self.end < self.start), self.end]
        self.since, self.stop = self.start, self.stops[0]
        self.tolerance = self.first_tolerance = tolerance
        self.loosest, self.opening, self.begun = loosest, opening, ledger.work
        # The size of each field in an earlier pass.
        self.earlier: Array | None = None
        self.orders = np.array([field.orders[program.time] for field in program.fields])
        # The fields after so many are no unknowns, but the shares of switches.
        evolution = program.evolution
        self.shown = evolution.shown if isinstance(evolution, Switched) else len(self.orders)
        self.scales = Scales([field.unknown for field in program.fields], self.orders)
        self.pace, self.record = Pace(), Record([self.start], self.scales.least)
        # If all that is quicker than the opening fades within it, a layer need not be followed.
        self.stages, self.is_fading, self.has_layer, self._is_touchy = 3, False, False, False
        # The rate at which the squares of the fields have lately fallen.
        self._chases, self.decay = 0, 0.0
        self.notes: list[str] = []
        # The times of the events, and whether one has made an unknown jump.
        self.events, self.has_jumps = list[float](), False
        # How far off those times may be.
        self.lateness = 0.0
        # Why the space cannot be made as fine as it should be, if it cannot.
        self.obstacle: str | None = None
        # For a gradient: what the twin reads, the scales of a change, and the follower's moves.
        self.sources = program.twin and Sources(program.twin.binding)
        self.changes = copy.deepcopy(self.scales) if program.twin else self.scales
        self.tape: list[Leg] = []
        # No second solve checks a change. This is what the tails say of its error, in units of
        # LOOSER: after the openings, and in them.
        self.missed = self.missed_early = 0.0

    @property
    def time(self) -> float:
        return self.record.edges[-1]

    @property
    def has_loose_fields(self) -> bool:
        """Whether ODEs have unknowns with no rate, which an event may move far."""
        is_switched = isinstance(self.program.evolution, Switched) and len(self.program.axes) == 1
        return is_switched and not self.orders[: self.shown].all()

    @property
    def share(self) -> float:
        return (self.time - self.start) / (self.end - self.start)

    @property
    def opening_time(self) -> float:
        return self.opening * abs(self.stop - self.since)

    def again(self, tolerance: float, loosest: float, opening: float) -> "Course":
        course = Course(self.program, self.ledger, tolerance, loosest, opening)
        course.earlier = self.record.sizes() if self.share == 1 else self.earlier
        return course

    def stretches(self) -> Iterator[None]:
        """From each break in the text to the next."""
        for stop in self.stops:
            self.since, self.stop = self.time, stop
            yield

    def finish(self) -> None:
        """Let the range end here."""
        if self.time == self.start:
            raise ConvergenceError(
                f"An event stops the solution at its start, {endings.place(self)}."
            )
        self.stops[self.stops.index(self.stop) :] = [self.time]
        self.end = self.stop = self.time

    def is_opening(self, end: float) -> bool:
        return self.has_layer and abs(end - self.since) < 1.02 * self.opening_time

    def local(self, end: float) -> float:
        """The tolerance on the tails of a slab that ends there. Early ones count for little."""
        share = abs((end - self.since) / (self.stop - self.since))
        least = self.opening**0.5 if self.has_layer else LEAST_WEIGHT
        # What fades quickly has most of its size early on.
        weight = min(max(share**0.5, least) * (1 + self.decay * self.duration) ** 0.5, 1.0)
        return min(self.tolerance / weight, max(self.tolerance, PASSABLE))

    def note_decay(self, sizes: Array, length: float) -> None:
        """From the sizes (start and end, field) of a slab."""
        before, after = sizes[:, self.orders > 0].clip(1e-300)
        self.decay = float(max(2 * np.log(before / after).max() / abs(length), 0))

    def note_rules(self, rules: list[Rule], late: float) -> None:
        """They apply now, or so much sooner or later."""
        notes = [own.label for own in rules if own.action == "note"]
        self.notes += [own for own in notes if own not in self.notes]
        if len(notes) < len(rules):
            self.events.append(self.time)
            self.lateness = max(self.lateness, late)

    def note_miss(self, miss: float, length: float, is_opening: bool) -> None:
        miss *= (abs(length) / self.duration) ** 0.5
        if is_opening:
            self.missed_early = hypot(self.missed_early, miss)
        else:
            self.missed = hypot(self.missed, miss)

    def aim(self, length: float) -> Aim:
        """For the corrections of the next slab, whose errors add up."""
        share = np.clip((abs(length) / self.duration) ** 0.5, 0.01, 0.3)
        share /= 1 if self.is_fading else UNDAMPED
        floors = self.scales.of(self.scales.last, self.tolerance)
        return Aim(
            floors, self.tolerance * share / self.wariness**0.5, self.local(self.time + length)
        )

    def plan_stages(self, space: Space) -> None:
        """An odd number, since the follower has one more and shifts come in pairs."""
        self._is_touchy = space.is_touchy
        stages = space.stages(-np.log10(self.tolerance / self.wariness))
        self.stages = max(2 * round(stages / 2 - 0.45 + self._is_touchy / 2) + 1, 3)

    @property
    def wariness(self) -> float:
        """By how much time is followed more closely than space."""
        return float(np.clip(self.tolerance / TOUCHY, 1, WARY)) if self._is_touchy else 1.0

    def memory(self, space: Space) -> float:
        """That of the lead on a space, of the follower, and of what is kept."""
        return 2.7 * self.stages * space.cost.memory + self.record.bytes

    def better(self, old: Space, tails: Tails, may_shrink: bool = False) -> Space | None:
        """A space that suits the tails; or the old one, if the tolerance has been loosened."""
        is_full, limits = tails.excess > FULL, self.ledger.limits
        space = None
        if not is_full and may_shrink:
            space = tails.coarser()
        elif is_full and not self.obstacle:
            # Waves go everywhere, and what diffuses may never.
            space = tails.finer(
                min(self._chases + bool(self.record.rows), 1 if self.is_fading else 9)
            )
        if not space:
            return None
        self.obstacle = None
        if not is_full:
            self._chases = 0
            return space
        if not self.record.rows:
            self.plan_stages(space)
        slabs = min(self.pace.slabs_left(), FORESIGHT * len(self.pace.marks))
        corrections = max(SLABS * (1 - self.share), slabs) * (
            2 if space.is_invariant else CORRECTIONS
        )
        each = corrections * space.cost.correction + FACTORISATIONS * space.cost.factorisation
        work, memory = self.ledger.work + 2.2 * self.stages * each, self.memory(space)
        if self._loosened(inf if memory > limits.memory else work):
            return old
        if memory > limits.memory:
            self.obstacle = limits.too_large(space.size, memory)
        elif work > self.most_work:
            self.obstacle = endings.too_fine(self, space)
        self._chases += bool(self.record.rows)
        return None if self.obstacle else space

    @property
    def is_much_looser(self) -> bool:
        return self.tolerance > RESTART * self.first_tolerance

    @property
    def most_work(self) -> float:
        return self.ledger.limits.work * (PATIENCE if self.ledger.limits.is_modest else 2)

    def _loosened(self, work: float) -> bool:
        """Take the tolerance that this much work is worth, but little by little."""
        worth = min(affordable(work), 4 * self.tolerance, self.loosest)
        if worth < 1.5 * self.tolerance:
            return False
        self.tolerance = worth
        return True

    def starts_anew(self, space: Space) -> bool:
        """After a slab: keep to the limits, and say whether a looser march would be quicker."""
        ledger, marks = self.ledger, self.pace.marks
        if marks or not self.record.is_opening[-1]:
            marks.append((self.share, ledger.work, self.record.bytes))
        work, kept = self.pace.left()
        ledger.progress.report_march(endings.place(self, 4), self.share, work / ledger.work)
        believed = ledger.work + min(work, FORESIGHT * (ledger.work - marks[0][1]) if marks else 0)
        memory = self.memory(space) + min(kept, FORESIGHT * self.record.bytes)
        if self.time == self.end:
            return False
        if not self._loosened(inf if memory > ledger.limits.memory else believed):
            if believed > self.most_work:
                raise endings.overworked(self, space)
            if self.memory(space) > ledger.limits.memory:
                raise ConvergenceError(ledger.limits.too_large(int(memory) // 8, memory))
        return self.is_much_looser and work > 3 * (ledger.work - self.begun)
