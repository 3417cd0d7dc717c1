"""One march over the range of time. A lead solve finds the way, and a finer one follows it."""

from math import ceil, ulp

import numpy as np
import torch
from torch import Tensor

from symde.compiler.form import UnfitError
from symde.compiler.switched import Switched
from symde.errors import ConvergenceError
from symde.networks.features import Array
from symde.networks.marched import legendre_table
from symde.training.progress import log
from symde.training.stepping import endings
from symde.training.stepping.course import Course
from symde.training.stepping.gauges import Gauge, moved
from symde.training.stepping.lengths import REJECTED, Lengths
from symde.training.stepping.opening import SHORTEST, probed, stepper_at_start, vet
from symde.training.stepping.space import Spaces, Tails, beyond
from symde.training.stepping.stages import Aim, Step, Stepper, reliable
from symde.training.stepping.watch import Watch

# A slab is solved again if its space misses the tolerance so many times. Under that, the next is.
REDO = 4.0
# The part of the error that the tails stand for which both solves are taken to share.
SHARED = 0.3
# For each stage, a slab follows a growth by this exponent.
GROWTH = 0.8
# A wave that a slab damps is about so many times the tail that it leaves.
LOST = 4.0
# The lead makes up for a lag of up to this part of a slab.
TAKEN_UP = 0.05
# The most that is missed before a first stage, as a part of that time times the jump of the rate.
UNSEEN = 0.5


class March:
    """`failure` says why it ended early. Without one, it did so to start anew."""

    lead: Stepper

    def __init__(self, course: Course) -> None:
        self.course, self.lengths = course, Lengths()
        self.follower: Stepper | None = None
        self.watch: Watch | None = None
        # What foretells the next slab: polynomials, and the length of their own.
        self.before: tuple[Tensor, float] | None = None
        self.failure: ConvergenceError | None = None
        self.is_jolted, self.lost = False, np.zeros(len(course.orders))
        self._known: tuple[object, float, np.ndarray] = None, 1.0, np.zeros(0)

    def run(self, spaces: Spaces) -> None:
        course = self.course
        try:
            with course.ledger.stoppable():
                space, evolution = spaces.first(course.tolerance), course.program.evolution
                if isinstance(evolution, Switched):
                    self.watch = Watch(course, evolution, space)
                if not (found := probed(course, space)):
                    return
                self.lead, self.lengths.length = found
                for _ in course.stretches():
                    self.before = None
                    if course.time != course.start:
                        vet(course, self.lead)
                    while course.time != course.stop:
                        if self._slab() and course.starts_anew(self.lead.space):
                            return
        except ConvergenceError as failure:
            if not (self.watch and self.watch.stops_short()):
                self.failure = failure.with_traceback(None)  # That would hold on to the factors.
        if self.watch and self.watch.is_needless and not course.ledger.stop:
            raise UnfitError("The solution meets no jump, and no root runs dry.")

    def _slab(self) -> bool:
        """Try the next slab, and say whether it was kept."""
        course, lead, lengths = self.course, self.lead, self.lengths
        left, is_first = course.stop - course.time, course.time == course.since
        if lengths.length < max(256 * ulp(course.time), 1e-15 * course.duration):
            raise endings.stuck(course, lead.worst)
        count = max(ceil(abs(left) / lengths.length - 0.01), 1)
        length = left / count
        end = course.stop if count == 1 else course.time + length
        aim, is_opening = course.aim(length), course.is_opening(end)
        guess = lead.guess(self.before, length)
        lag = self.watch.lag if self.watch else 0.0
        own = length - lag * (abs(lag) < TAKEN_UP * abs(length))
        if not (step := lead.solve(course.time + lag, own, guess, aim, count == 1)):
            lengths.failed(abs(length), is_first)
            return False
        course.scales.learn(lead.slopes, course.duration)
        # A slab that is long against a growth damps it, and both solves would agree on that.
        exponents = self._exponents(length)
        if (growth := exponents.real.max(initial=0) / (GROWTH * len(lead.rule.nodes))) > 1:
            lengths.length = lengths.longest = 0.8 * abs(length) / growth
            return False
        lengths.longest = 0.8 * abs(length) / growth if growth > 0.1 else np.inf
        sizes = lead.space.sizes(step.series)
        scales = course.scales.of(whole := np.linalg.norm(sizes, axis=0), course.tolerance)
        sizes, tolerance = lead.relative(step, sizes, scales, is_first), course.local(end)
        misses, falls = beyond(np.where(course.orders > 0, sizes[-3:], sizes[-4:-1]))
        error = course.wariness * max(float(misses.max()), self._unseen(step, length, scales))
        if error > REJECTED * tolerance and not (is_opening and course.has_layer):
            if self._settled(length):
                return False
            course.scales.foresee(whole)
            lengths.rejected(abs(length), error / tolerance, len(sizes), is_first)
            if course.has_layer and is_first and lengths.length < abs(length) / 10:
                lengths.length = SHORTEST * course.opening_time
            return False
        tails = None if is_opening else lead.tails(length, scales, tolerance, step)
        if tails and tails.excess > REDO and self._adapted(tails):
            return False
        # Both also damp a turn that is too quick, and miss it from then on.
        is_lasting = -exponents.real * abs(course.end - end) < 3 * abs(length)
        if (is_lasting & (np.abs(exponents.imag) > 2 * len(sizes))).any():
            self.lost = np.maximum(self.lost, LOST * misses * scales * (falls > 0.7))
        shared = np.maximum(self.lost, SHARED * tails.excess * tolerance * scales if tails else 0)
        # The time itself has only so many digits.
        blur = (ulp(end) + min(abs(lag), abs(length)) * (own == length)) / abs(length)
        shared = np.maximum(shared, blur * sizes[1] * scales) * (scales > 1e-290)
        aim = Aim(scales, aim.error / 3, aim.rounding)
        if not (found := self._followed(step, length, end, aim)):
            lengths.failed(abs(length), is_first=False)
            return False
        fine, apart = found[0], np.maximum(found[1], shared)
        if self.watch and (is_kept := self._cut(step, fine, end, aim, apart)) is not None:
            return is_kept
        assert self.follower
        self._keep(fine.series, end, aim, apart)
        self.follower.advance(fine)
        if course.share < 0.2:
            course.note_decay(lead.space.sizes(torch.stack([lead.state[0], step.state[0]])), length)
        course.scales.pass_by(whole)
        self.is_jolted = False
        lead.advance(step)
        self.before = reliable(step.series, sizes), length
        if step.change:
            miss = max(tails.excess * tolerance if tails else 0, SHARED * float(misses.max()))
            course.note_miss(SHARED * miss, length, is_opening)
        lengths.kept(abs(length), error / tolerance, sizes.max(axis=1), tolerance, is_opening)
        lengths.plan(
            lead,
            max(lead.rate, 0.7 * self.follower.rate * (not lead.space.is_invariant)),
            step.corrections,
            abs(course.stop - end),
        )
        if tails and tails.excess <= REDO and end != course.end:
            # New factors are then due anyway.
            self._adapted(tails, lead.is_cheap or lengths.length != abs(length))
        return True

    def _unseen(self, step: Step, length: float, scales: Array) -> float:
        """Both solves miss a contact that ends before their first stages. The rate then jumps."""
        evolution = self.course.program.evolution
        if not (self.before and evolution and evolution.has_obstacle):
            return 0.0
        rates = [
            series.new_tensor(legendre_table(np.array([at]), len(series), 1)) @ series / span
            for (series, span), at in ((self.before, 1.0), ((step.series, length), 0.0))
        ]
        # No more than the old rate is lost. A new mesh may add a leap that no slab would resolve.
        jumps = self.lead.space.sizes(torch.cat([rates[0], rates[1] - rates[0]])).min(axis=0)
        jumps /= scales.clip(1e-300)
        return UNSEEN * abs(length) * float(self.lead.rule.nodes[0]) * float(jumps.max())

    def _exponents(self, length: float) -> np.ndarray:
        """Those of the free motions over a slab, by the lead's slopes."""
        assert self.lead.slopes
        symbol, (known, its_length, exponents) = self.lead.slopes.symbol, self._known
        if known is not symbol or not 0.01 < length / its_length < 100:
            _, its_length, exponents = self._known = symbol, length, symbol.rates(length)
        return exponents * (length / its_length)

    def _followed(
        self, step: Step, length: float, end: float, aim: Aim
    ) -> tuple[Step, Array] | None:
        """The slab on the finer space, from that solve's own state; and how far apart they are."""
        course = self.course
        if not self.follower:
            stages = len(self.lead.rule.nodes) + 1
            self.follower = stepper_at_start(course, self.lead.space.finer(), stages, is_lead=False)
        follower, space = self.follower, self.follower.space
        rough = self.lead.space.carried(step.series, space)
        if step.length != length:
            rough = moved(self.lead.rule, rough, 1 - length / step.length, length / step.length)
        guess = follower.along(rough)
        if not (fine := follower.solve(course.time, length, guess, aim, end == course.stop)):
            return None
        gaps = torch.cat([rough.sub_(fine.series[:-1]), fine.series[-1:]])
        apart = np.linalg.norm(space.sizes(gaps), axis=0)
        if not course.is_opening(end):
            endings.require_sound(course, fine.unmet, apart, aim.floors)
        log.debug(
            "To %.6g on %d weights in %d and %d corrections; apart %.0e, work %.2f",
            *(end, space.size, step.corrections, fine.corrections),
            *((apart / aim.floors).max(), course.ledger.work),
        )
        return fine, apart

    def _keep(self, series: Tensor, end: float, aim: Aim, apart: Array) -> Array:
        """Record the follower's slab, and give the size of each field on it."""
        assert self.follower
        course, space = self.course, self.follower.space
        sizes = space.sizes(series)
        whole = np.linalg.norm(sizes, axis=0)
        row = np.array([whole, course.scales.reach(whole), apart])
        error = min(max(10 * (apart / aim.floors).max(), 1e-300), course.tolerance)
        digits = (sizes / aim.floors).max(axis=1) / error
        is_opening = course.is_opening(end)
        course.record.keep(end, space.basis, space.weights(series), digits, row, is_opening)
        return whole

    def _cut(self, step: Step, fine: Step, end: float, aim: Aim, apart: Array) -> bool | None:
        """End the slab where the march turns. Says whether any was kept, or None if all is."""
        course, watch, lead, follower = self.course, self.watch, self.lead, self.follower
        assert watch
        assert follower
        rough = Gauge(watch.switched, lead, step, course.time + watch.lag)
        gauge = Gauge(watch.switched, follower, fine, course.time)
        sight, length = watch.look(gauge), abs(fine.length)
        if sight.shorter:
            self.lengths.length = sight.shorter * length
            return False
        watch.passed(sight)
        share = sight.turn.share
        if share and not sight.turn.guards:
            watch.lag *= step.length == fine.length
            return None
        time = end if share > 1 - 1e-12 else course.time + share * fine.length
        if 0 < share <= 1 - 1e-12 and {*sight.turn.guards} & {*watch.switched.timed}:
            time = _as_typed(time, length)
        if is_kept := time != course.time:
            series = moved(follower.rule, fine.series, 0.0, share)
            course.scales.pass_by(self._keep(series, time, aim, apart))
            # Factors last while the length does.
            self.lengths.length = length * min(max(3 * share, 0.5), 1.0)
        modes = watch.sides.differ(sight.turn.sides)
        areas = watch.turn(sight, rough, gauge)
        for stepper, own, lag in ((lead, step, watch.lag), (follower, fine, 0.0)):
            stepper.length *= not modes
            if stepper.past and is_kept:
                stepper.recall(own.stages)
                stepper.past.keep(time + lag, stepper.state)
            if course.has_loose_fields and time != course.end:
                stepper.balance(time + lag, fine.length)
        if areas is not None:
            course.record.add_areas(areas, abs(course.end - course.start))
        if areas is not None and len(course.program.axes) > 1 and time != course.stop:
            course.since = time  # A change may leave layers, as initial values do.
            vet(course, lead)
        self.before = None
        return is_kept

    def _adapted(self, tails: Tails, may_shrink: bool = False) -> bool:
        """Move to a better space. True if there was one, or the tolerance has been loosened."""
        course, old = self.course, self.lead.space
        if (space := course.better(old, tails, may_shrink)) in (None, old):
            return space is old
        assert space
        if self.before:
            self.before = old.carried(self.before[0], space), self.before[1]
        if not course.record.rows:
            self.lead, self.follower = stepper_at_start(course, space, course.stages), None
            return True
        assert self.follower
        self.lead, self.follower = self.lead.on(space), self.follower.on(space.finer())
        self.is_jolted = bool(course.orders.min() == 0)
        return True

    def _settled(self, length: float) -> bool:
        """A new space may break the constraints, which a short slab mends with a large pressure."""
        is_jolted, self.is_jolted = self.is_jolted, False
        for stepper in filter(None, (self.lead, self.follower) * is_jolted):
            stepper.settle(self.course.time, length, self.course.aim(length))
        return is_jolted


def _as_typed(time: float, length: float) -> float:
    """Without the rounding of its search, which would decide the side of the value at t = 8."""
    short = float(f"{time:.9g}")
    return short if abs(short - time) < 3e-14 * max(abs(time), length) else time
