"""A lead solve and its follower, in which each member has its own time and length of slab."""

from dataclasses import dataclass
from itertools import accumulate
from math import factorial
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from symde.networks.marched import legendre_table
from symde.training.ensemble.growth import growth
from symde.training.ensemble.stages import (
    TINY,
    Columns,
    Corrections,
    inverses,
    mixed,
    stage_times,
)
from symde.training.ensemble.system import System
from symde.training.loop import Ledger
from symde.training.stepping.lengths import AIM, REJECTED
from symde.training.stepping.march import GROWTH
from symde.training.stepping.radau import Radau, radau
from symde.training.stepping.record import FLOOR
from symde.training.stepping.scales import FADED, OUTLOOK

# As parts of the time: the first slab, the longest, and the shortest before a member is given up.
FIRST, LONGEST, FINEST = 1 / 32, 1 / 4, 1e-24
# It is also given up at this part of the time gone by.
SHORTEST = 1e-13
MOST_STRETCH, MOST_TRIES = 4.0, 4000
# A shrinking length is expected to shrink again, at most to this part. Less wastes short slabs.
TREND = 0.75
# What a slab's polynomials leave out is about this part of the last, and that of the one before.
FALL = 0.15
# Corrections go on to these parts of the tolerance: the lead's, and the follower's.
CORRECTED, ROUNDING = (0.05, 0.01), 1e-14
# The derivatives at the end of a slab that foretell the next.
FORETOLD = 4
# A member that is given up at so many times its usual size has blown up.
BLOWN = 1e4


class Kept(NamedTuple):
    """Slabs, along the last dimension. `shares` (2, slab) are those of the time at their ends."""

    owners: Tensor
    shares: Tensor
    series: Tensor
    state: Tensor

    def of(self, slabs: Tensor) -> "Kept":
        """Each slab lies whole in memory, as in the network, so that it is quick to move."""
        return Kept(*(own.movedim(-1, 0).index_select(0, slabs).movedim(0, -1) for own in self))


class Outcome(NamedTuple):
    """By member: the estimate, its part that is due to the line, and the share of the time at which
    the member has blown up, or NaN.
    """

    errors: Tensor
    spatial: Tensor
    blown: Tensor
    kept: Kept


@dataclass
class Order(Columns):
    """`boldness` scales the longest slab that each member may take."""

    tolerances: Tensor
    boldness: Tensor


@dataclass
class Front(Order):
    """Where the members stand. Times are shares of the span, and sizes are squared.

    `sums` holds the integrals so far of the size, of the error, and of its spatial part.
    `fitting` is the length that the last good slab should have had.
    """

    members: Tensor
    stops: Tensor
    time: Tensor
    length: Tensor
    fitting: Tensor
    lead: Tensor
    follower: Tensor
    rates: Tensor
    floors: Tensor
    outlook: Tensor
    sums: Tensor


class March:
    def __init__(self, systems: tuple[System, System], stages: int, ledger: Ledger) -> None:
        self.system, self.finer = systems
        self.rule, self.fine_rule = (radau(stages + k, self.system.device) for k in (0, 1))
        self.ledger, (self.start, end) = ledger, self.system.ensemble.span
        self.duration = end - self.start
        tensor, nodes, powers = self.system.tensor, self.rule.nodes, range(1, FORETOLD + 1)
        self._taylor = tensor([nodes**k / factorial(k) for k in powers]).T
        self._ends = tensor([legendre_table(np.ones(1), stages + 1, k)[0] for k in powers])
        table = legendre_table(np.append(0.0, self.fine_rule.nodes), stages + 1)
        self._onward = tensor(table[1:] - table[0])

    def run(self, order: Order, target: float) -> Outcome:
        """A member is left as soon as it cannot meet its target. Its estimate is then infinite."""
        front, kept = self._first(order), []
        errors, spatial, blown = torch.full_like(front.time, torch.nan).repeat(3, 1)
        errors.fill_(torch.inf)
        for _ in range(MOST_TRIES):
            kept.append(self._slab(front))
            sizes, misses, beyond = front.sums
            own = (misses / sizes.clamp(min=TINY)).amax(0).sqrt()
            is_whole, is_stuck = front.time == 1, ~(front.length >= SHORTEST * front.time + FINEST)
            is_over = is_whole | is_stuck
            if self.system.line:
                most = (front.floors / FADED**2).clamp(min=TINY)
                is_over |= (front.time > 0.1) & ((beyond / most).amax(0) > target**2)
            if not is_over.any():
                continue
            errors[front.members[is_whole]] = own[is_whole].clamp(min=FLOOR)
            spatial[front.members] = (beyond.sum(0) / misses.sum(0).clamp(min=TINY)).sqrt()
            now = self.finer.squares(front.follower[0]) * front.time / sizes.clamp(min=TINY)
            has_blown = is_stuck & (now.amax(0) > BLOWN**2) & (front.time > 1e-6)
            blown[front.members[has_blown]] = front.time[has_blown]
            if is_over.all():
                break
            front = front.of((~is_over).nonzero()[:, 0])
        joined = (torch.cat([a.movedim(-1, 0) for a in own]) for own in zip(*kept, strict=True))
        return Outcome(errors, spatial, blown, Kept(*(own.movedim(0, -1) for own in joined)))

    def _first(self, order: Order) -> Front:
        ensemble, zeros = self.system.ensemble, torch.zeros_like(order.tolerances)
        edges = [*map(zeros.new_tensor, ensemble.axes[ensemble.time].edges)]
        with order.bound():
            (lead, _), (follower, rests) = (
                own.initial(len(zeros)) for own in (self.system, self.finer)
            )
            is_on_root = self.system.is_on_root(lead)
            edges += ensemble.stops([zeros] * len(ensemble.axes), ()) if ensemble.stops else ()
        stops = [*((own + zeros - self.start) / self.duration for own in edges), zeros + 1]
        sizes = self.system.squares(lead[0])
        left = rests.square().sum(1)
        return Front(
            order.numbers,
            order.tolerances,
            order.boldness,
            torch.arange(len(zeros), device=zeros.device),
            torch.stack(stops).where(torch.stack(stops) < 1 - SHORTEST, 1.0),
            zeros,
            FIRST * order.boldness * ~is_on_root,
            zeros,
            lead * (1 + 2**-52),  # So the estimate shows what the rounding of the start does.
            follower,
            zeros.new_zeros(FORETOLD, *lead.shape[1:]),
            FADED**2 * sizes,
            0 * sizes,
            torch.stack([0 * left, left, left]),
        )

    def _slab(self, front: Front) -> Kept:
        """Try the next slab of each member, and move on those for which it is good."""
        system, rule, stages = self.system, self.rule, len(self.rule.nodes)
        stop = front.stops.where(front.stops > front.time * (1 + SHORTEST) + FINEST, 1.0).amin(0)
        counts = ((stop - front.time) / front.length - 0.01).ceil().clamp(min=1)
        share = (stop - front.time) / counts
        end = torch.where(counts == 1, stop, front.time + share)
        tolerances = front.tolerances
        if system.line:  # Data that disagree make a layer at the start, which counts for little.
            tolerances = tolerances / (10 * end).clamp(1e-8, 1).sqrt()
        least = torch.maximum(front.floors, front.outlook).clamp(min=TINY)
        floors = torch.maximum(least, system.squares(front.lead[0]))
        powers = torch.stack([*accumulate([share] * FORETOLD, torch.mul)])[:, None]
        increments = mixed(self._taylor, front.rates * powers)
        lead, matrices, rates = self._begun(front, share, increments, floors)
        lead.aims = (CORRECTED[0] * tolerances).clamp(min=ROUNDING)
        is_good = lead.run(system, rule, increments, self.ledger.tick)
        series = lead.series(rule, increments)
        squares = system.squares(series)
        scales = torch.maximum(whole := squares.sum(0), least)
        tails = (FALL**2 * (squares[-1] + FALL**2 * squares[-2]) / scales).amax(0).sqrt()
        excess = torch.where(is_good, tails / tolerances, torch.nan)
        stretch = (AIM / excess).log_().div_(stages + 1).exp_()
        stretch = stretch.clamp(0.05, MOST_STRETCH).nan_to_num(0.3)
        fitting, is_fit = share * stretch, excess <= REJECTED
        stretch = torch.where(is_fit, stretch * (fitting / front.fitting).clamp(TREND, 1), stretch)
        front.fitting = torch.where(is_fit, fitting, front.fitting)
        stretch = torch.minimum(stretch, (0.4 / lead.rates.nan_to_num(1.0)).clamp(min=0.8))
        longest = (GROWTH * stages / abs(self.duration) / rates).clamp(
            max=LONGEST / 0.8
        ) * front.boldness
        is_good &= is_fit & (share <= longest)
        # Without a size to come, no slab is short enough for a field that starts like a power.
        is_rising = (excess > REJECTED) & (whole > 4 * floors)
        front.outlook = torch.where(
            is_rising, torch.maximum(front.outlook, OUTLOOK**2 * whole), front.outlook
        )

        follower, increments_, is_followed = self._followed(
            front, lead, series, matrices, scales, is_good
        )
        front.length = share * torch.where(is_good & ~is_followed, 0.3, stretch)
        front.length = torch.minimum(front.length, 0.8 * longest)
        is_good &= is_followed
        fine = follower.series(self.fine_rule, increments_)
        kept = Kept(front.members, torch.stack([front.time, end]), fine, front.follower)
        sums = self._sums(series, fine)
        if system.line:
            sums[1:] += self._unseen(follower, increments_, scales) * scales
        front.sums = torch.where(is_good, front.sums + share * sums, front.sums)
        front.lead = torch.where(is_good, lead.end(rule, increments), front.lead)
        front.follower = torch.where(
            is_good, follower.end(self.fine_rule, increments_), front.follower
        )
        rates = torch.where(is_good, mixed(self._ends, series) / powers, front.rates)
        front.rates = rates * (excess.isfinite() & ~(is_good & (counts == 1)))
        front.floors = torch.where(
            is_good, torch.maximum(front.floors, FADED**2 * whole), front.floors
        )
        front.outlook = front.outlook * (front.floors < FADED**2 * front.outlook)
        front.time = torch.where(is_good, end, front.time)
        return kept.of(is_good.nonzero()[:, 0])

    def _begun(
        self, front: Front, share: Tensor, increments: Tensor, floors: Tensor
    ) -> tuple[Corrections, Tensor, Tensor]:
        """The lead's slabs, the matrices of their slopes, and each member's fastest growth."""
        starts, lengths = self.start + self.duration * front.time, self.duration * share
        times, ones = stage_times(self.rule, starts, lengths), torch.ones_like(share)
        slabs = Corrections(front.numbers, front.lead, lengths, times, (), floors, ones, ones)
        slopes = self._slopes(self.system, self.rule, slabs, increments)
        matrices = self.system.matrices(slopes, 0, len(share))
        slabs.inverse = inverses(self.rule, matrices, lengths)
        limits = GROWTH * len(self.rule.nodes) * front.boldness / lengths.abs()
        return slabs, matrices, growth(self.system, slopes, floors.sqrt(), limits)

    def _slopes(self, system: System, rule: Radau, slabs: Corrections, increments: Tensor) -> list:
        middle = slice(len(rule.nodes) // 2, len(rule.nodes) // 2 + 1)
        with slabs.bound():
            return system.slopes(
                slabs.times[middle], [own[middle] for own in slabs.jets(rule, increments)]
            )

    def _followed(
        self,
        front: Front,
        lead: Corrections,
        series: Tensor,
        matrices: Tensor,
        scales: Tensor,
        is_wanted: Tensor,
    ) -> tuple[Corrections, Tensor, Tensor]:
        """The same slabs with one more stage, and more features, from the follower's own state."""
        rule, increments = self.fine_rule, self._widened(mixed(self._onward, series))
        times = stage_times(rule, self.start + self.duration * front.time, lead.lengths)
        aims = torch.where(is_wanted, lead.aims * CORRECTED[1] / CORRECTED[0], torch.inf)
        rates = lead.rates.nan_to_num(1.0).clamp(0.05, 1)
        slabs = Corrections(
            front.numbers, front.follower, lead.lengths, times, (), scales, aims, rates
        )
        if self.system.line:
            matrices = self.finer.matrices(
                self._slopes(self.finer, rule, slabs, increments), 0, len(aims)
            )
        slabs.inverse = inverses(rule, matrices, lead.lengths)
        return slabs, increments, slabs.run(self.finer, rule, increments, self.ledger.tick)

    def _unseen(self, slabs: Corrections, increments: Tensor, sizes: Tensor) -> Tensor:
        slopes = self._slopes(self.finer, self.fine_rule, slabs, increments)
        with slabs.bound():
            outputs = self.finer.outputs(slabs.times, slabs.jets(self.fine_rule, increments))
        return self.finer.unseen(outputs, slopes, sizes)

    def _widened(self, functions: Tensor) -> Tensor:
        if not self.system.line:
            return functions
        own, more = (
            functions.unflatten(1, (self.system.fields, -1)),
            self.finer.count - self.system.count,
        )
        return torch.nn.functional.pad(own, (0, 0, 0, more)).flatten(1, 2)

    def _sums(self, rough: Tensor, fine: Tensor) -> Tensor:
        squares = self.finer.squares(fine)
        apart = self.finer.squares(fine[:-1] - self._widened(rough)).sum(0) + squares[-1]
        beyond = fine.unflatten(1, (self.system.fields, -1))[:, :, self.system.count :]
        return torch.stack([squares.sum(0), apart, beyond.square().sum((0, 2))])
