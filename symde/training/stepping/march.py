"""One march over the range of time. A lead solve finds the way, and a finer one follows it."""

from dataclasses import dataclass
from math import ceil, inf, ulp

import numpy as np
from torch import Tensor

from symde.compiler.program import Program
from symde.errors import ConvergenceError
from symde.networks.features import Array
from symde.networks.marched import legendre_table
from symde.training.loop import Ledger
from symde.training.progress import log
from symde.training.stepping import endings
from symde.training.stepping.lengths import Lengths
from symde.training.stepping.pace import FORESIGHT, PATIENCE, Pace, affordable
from symde.training.stepping.record import Record
from symde.training.stepping.scales import Scales
from symde.training.stepping.space import Space, Tails, beyond
from symde.training.stepping.stages import Aim, Step, Stepper

# No slab misses more than this, however little it counts. It could damp what ought to grow.
LOOSEST = 1e-3
# A slab is solved again if its space misses the tolerance so many times. Under that, the next is.
REDO, AHEAD = 3.0, 0.7
# The part of the error that the tails stand for which both solves are taken to share.
SHARED = 0.3
# A space is taken to serve for so many slabs of so many corrections, and so many factorisations.
SLABS, CORRECTIONS, FACTORISATIONS = 20, 6, 5
# A march starts anew if its tolerance has become so much looser while most of its work lies ahead.
RESTART = 30.0
# A constraint that moves the initial values by more than this part of them is reported.
JUMP = 1e-3


@dataclass(frozen=True)
class Course:
    """The local `tolerance`, which `is_fixed` or may loosen; and the part of the time after each
    start in which the space is not judged, since data that disagree make ever thinner layers.
    """

    tolerance: float
    is_fixed: bool
    opening: float


class March:
    """`failure` says why it ended early. Without one, it did so to start anew."""

    def __init__(self, program: Program, space: Space, course: Course, ledger: Ledger) -> None:
        assert program.evolution
        assert program.time is not None
        self.program, self.course, self.ledger = program, course, ledger
        self.start, self.end = program.evolution.start, program.evolution.end
        self.time = self.since = self.start
        self.tolerance, self.stop = course.tolerance, self.end
        self.orders = np.array([field.orders[program.time] for field in program.fields])
        self.scales, self.pace, self.record = Scales(self.orders), Pace(), Record([self.start])
        self.lengths, self.begun = Lengths(), ledger.work
        self.failure: ConvergenceError | None = None
        self.notes: list[str] = []
        digits = -np.log10(course.tolerance)
        # A linear slab takes one correction however long it is. Odd, since shifts come in pairs.
        self.stages = max(2 * round((0.9 if space.is_linear else 0.65) * digits / 2 - 0.3) + 1, 3)
        self.lead = self._first(space, self.stages)
        self.follower: Stepper | None = None
        self.before: tuple[Tensor, float] | None = None
        # Why the space cannot be made as fine as it should be, if it cannot.
        self.obstacle: str | None = None

    @property
    def share(self) -> float:
        return (self.time - self.start) / (self.end - self.start)

    def run(self) -> None:
        assert self.program.time is not None
        edges = self.program.axes[self.program.time].edges[:: 1 if self.end > self.start else -1]
        try:
            with self.ledger.stoppable():
                for self.stop in (*edges, self.end):
                    self.since, self.before = self.time, None
                    self.lengths.length = self.lengths.length or self._opening
                    while self.time != self.stop:
                        if self._slab() and self._starts_anew():
                            return
        except ConvergenceError as failure:
            self.failure = failure

    @property
    def _opening(self) -> float:
        return self.course.opening * abs(self.stop - self.since)

    def _first(self, space: Space, stages: int) -> Stepper:
        state = space.initial(int(self.orders.max()))
        if not state.isfinite().all():
            raise endings.no_start()
        return Stepper(space, stages, self.orders, state, self.ledger)

    def _slab(self) -> bool:
        """Try the next slab, and say whether it was kept."""
        lead, left = self.lead, self.stop - self.time
        if self.lengths.length < max(256 * ulp(self.time), 1e-15 * abs(self.end - self.start)):
            raise endings.stuck(self)
        length = left / max(ceil(abs(left) / self.lengths.length - 0.01), 1)
        elapsed = abs(self.time + length - self.since)
        tolerance, aim = self._aims(length, elapsed)
        if not (step := self._solved(lead, length, self._guess(length), aim)):
            self.lengths.failed(abs(length), is_first=self.time == self.since)
            return False
        sizes = lead.space.sizes(step.series)
        scales = self.scales.of(whole := np.linalg.norm(sizes, axis=0), self.tolerance)
        excess = self._time_error(sizes / scales) / tolerance
        is_open, is_probe = elapsed < 0.98 * self._opening, self.time == self.start
        tails = None
        if not is_open and (excess <= 1 or is_probe):
            tails = lead.space.tails(step.state[0], scales, tolerance)
            if tails.excess > (1 if is_probe else REDO) and self._adapted(tails, length):
                self.scales.foresee(whole)
                return False
        if excess > 1:
            self.scales.foresee(whole)
        if not self.lengths.judged(abs(length), excess, sizes / scales, tolerance, is_probe):
            return False
        if not self._followed(step, aim, scales, tails, tolerance, elapsed):
            self.lengths.failed(abs(length), is_first=False)
            return False
        self.scales.pass_by(whole)
        lead.state, self.before = step.state, (_reliable(step.series, sizes / scales), length)
        self.lengths.plan(lead, step.corrections, abs(self.stop - self.time))
        if tails and self.time != self.end:
            self._adapted(tails, length)
        return True

    def _aims(self, length: float, elapsed: float) -> tuple[float, Aim]:
        """The tolerance on a slab's tails, and that on its corrections, which add up."""
        weight = (elapsed / abs(self.stop - self.since)) ** 0.5 * min(elapsed / self._opening, 1)
        tolerance = min(self.tolerance / weight, max(LOOSEST, self.tolerance))
        if self.time == self.start:
            self.scales.last = self.lead.space.sizes(self.lead.state[:1])[0]
        share = np.clip((length / (self.end - self.start)) ** 0.5, 0.01, 0.3)
        floors = self.scales.of(self.scales.last, self.tolerance)
        return tolerance, Aim(floors, self.tolerance * share, tolerance)

    def _guess(self, length: float) -> Tensor:
        if not self.before:
            return self.lead.state.new_zeros(self.stages, self.lead.space.size)
        series, last = self.before
        return self.lead.along(series[: 2 if length > 2.5 * last > 0 else None], 1, length / last)

    def _solved(self, stepper: Stepper, length: float, guess: Tensor, aim: Aim) -> Step | None:
        if not stepper.slopes:
            self._begin(stepper, length, aim)
            aim = Aim(self.scales.of(self.scales.last, self.tolerance), aim.error, aim.rounding)
        step = stepper.solve(self.time, length, guess, aim)
        if stepper is self.lead and step and stepper.slopes:
            self.scales.usual = stepper.slopes.symbol.usual(abs(self.end - self.start))
        return step

    def _begin(self, stepper: Stepper, length: float, aim: Aim) -> None:
        """On a new space: refuse what is ill posed, and meet the constraints."""
        space, before, duration = stepper.space, stepper.state[0], self.end - self.start
        self.ledger.limits.require(space.size, self._memory(space, stepper is not self.lead))
        if stepper is self.lead and self.time == self.start:
            stepper.slopes = space.slopes(self.time + length / 2, [*stepper.state])
            self.scales.usual = stepper.slopes.symbol.usual(abs(duration))
            if (axis := stepper.slopes.symbol.unstable_axis(duration)) is not None:
                raise endings.ill_posed(self.program, axis)
        if self.orders.min() == 0:
            floors = self.scales.of(self.scales.last, self.tolerance)
            stepper.settle(self.time, length, Aim(floors, aim.error, aim.rounding))
            moves = space.sizes((stepper.state[0] - before)[None])[0] * (self.orders > 0)
            is_constrained = any(field.mean_axes for field in self.program.fields)
            if self.time == self.start and is_constrained and stepper is not self.lead:
                is_jump = (moves > JUMP * np.maximum(floors, self.scales.last.max())).any()
                self.notes = [endings.JUMPED] * bool(is_jump)

    def _time_error(self, sizes: Array) -> float:
        """From the relative sizes (polynomial, field). A field with no rate has one less."""
        return float(beyond(np.where(self.orders > 0, sizes[-3:], sizes[-4:-1]))[0].max())

    def _followed(
        self,
        step: Step,
        aim: Aim,
        scales: Array,
        tails: Tails | None,
        tolerance: float,
        elapsed: float,
    ) -> bool:
        """Solve the slab on the finer space, from that solve's own state, and keep it."""
        if not self.follower:
            self.follower = self._first(self.lead.space.finer(), self.stages + 1)
        follower, space = self.follower, self.follower.space
        rough = self.lead.space.carried(step.series, space)
        aim = Aim(scales, aim.error / 3, aim.rounding)
        if not (fine := self._solved(follower, step.length, follower.along(rough), aim)):
            return False
        sizes = space.sizes(fine.series)
        whole = np.linalg.norm(sizes, axis=0)
        apart = space.sizes(rough.sub_(fine.series[:-1]))
        apart = np.hypot(np.linalg.norm(apart, axis=0), sizes[-1])
        errors = np.maximum(apart, SHARED * tails.excess * tolerance * scales if tails else 0)
        is_opening = elapsed < 1.02 * self._opening
        if not is_opening:
            endings.require_sound(self, fine.unmet, apart, np.maximum(scales, self.scales.peaks))
        is_last = abs(self.stop - self.time) < 1.5 * abs(step.length)
        end = self.stop if is_last else self.time + step.length
        relative = (sizes / scales).max(axis=1)
        self.record.keep(end, space.basis, space.weights(fine.series), relative, self.tolerance)
        self.record.is_opening.append(is_opening)
        self.record.rows.append(np.array([whole, self.scales.reach(whole), errors]))
        follower.state, self.time = fine.state, end
        log.debug(
            "To %.6g on %d weights in %d and %d corrections; apart %.1e, work %.2f",
            *(end, space.size, step.corrections, fine.corrections),
            *((apart / scales).max(), self.ledger.work),
        )
        return True

    def _memory(self, space: Space, is_finer: bool = False) -> float:
        """With that of the other solve, and of what is kept."""
        return (1.7 if is_finer else 2.7) * self.stages * space.cost.memory + self.record.bytes

    def _adapted(self, tails: Tails, length: float) -> bool:
        """Move to a better space if there is one. True if the slab would now be judged otherwise."""
        if (self.obstacle and tails.excess > AHEAD) or not (
            space := tails.better(tails.excess < AHEAD)
        ):
            return False
        if space.size > self.lead.space.size:
            slabs = max(SLABS * (1 - self.share), self.pace.slabs_left())
            each = slabs * CORRECTIONS / (1 + 2 * space.is_linear) * space.cost.correction
            work = 2 * self.stages * (each + FACTORISATIONS * space.cost.factorisation)
            if self._loosened(self.ledger.work + work):
                return True
            limits = self.ledger.limits
            if self._memory(space) > limits.memory:
                self.obstacle = limits.too_large(space.size, self._memory(space))
            elif self.ledger.work + work > self._most_work:
                self.obstacle = endings.too_fine(self, space)
            if self.obstacle:
                return False
        self.obstacle = None
        if self.time == self.start:
            self.lead, self.follower = self._first(space, self.stages), None
            return True
        if self.before:
            self.before = self.lead.space.carried(self.before[0], space), self.before[1]
        self.lead = self.lead.on(space)
        self.follower = self.follower and self.follower.on(space.finer())
        return True

    @property
    def _most_work(self) -> float:
        return self.ledger.limits.work * (2 if self.course.is_fixed else PATIENCE)

    def _loosened(self, work: float) -> bool:
        """Take the tolerance that this much work is worth, but little by little."""
        worth = min(affordable(work), 4 * self.tolerance)
        if self.course.is_fixed or worth < 1.5 * self.tolerance:
            return False
        self.tolerance = worth
        return True

    def _starts_anew(self) -> bool:
        """After a slab: keep to the limits, and say whether a looser march would be quicker."""
        ledger, spent = self.ledger, self.ledger.work - self.begun
        self.pace.marks.append((self.share, ledger.work, self.record.bytes))
        work, kept = self.pace.left()
        assert self.program.time is not None
        name = self.program.axes[self.program.time].name
        ledger.progress.report_march(f"{name} = {self.time:.4g}", self.share, work / ledger.work)
        believed = min(work, FORESIGHT * spent)
        memory = self._memory(self.lead.space) + min(kept, FORESIGHT * self.record.bytes)
        is_full = memory > ledger.limits.memory
        if not self._loosened(inf if is_full else ledger.work + believed) and self.time != self.end:
            if ledger.work + believed > self._most_work:
                raise endings.overworked(self)
            if self._memory(self.lead.space) > ledger.limits.memory:
                raise ConvergenceError(ledger.limits.too_large(self.record.bytes // 8, memory))
        return self.tolerance > RESTART * self.course.tolerance and work > 3 * spent


def _reliable(series: Tensor, sizes: Array) -> Tensor:
    """The polynomials that help to foresee the next slab. Higher ones grow too fast beyond."""
    terms = sizes.max(axis=1) * legendre_table(np.array([2.0]), len(sizes))[0]
    return series[: 2 + int(np.argmin(terms[1:]))]
