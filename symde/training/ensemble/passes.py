"""March the members in groups, and again those that miss their target."""

from collections import defaultdict
from dataclasses import dataclass, field, replace
from functools import cache, partial
from math import log10

import torch
from torch import Tensor

from symde.compiler.binding import Binding
from symde.compiler.ensemble import Ensemble
from symde.networks.ensemble import EnsembleNetwork
from symde.training.descent.crew import Crew
from symde.training.ensemble.adjoint import Adjoint
from symde.training.ensemble.march import Kept, March, Order, Outcome
from symde.training.ensemble.stages import Columns
from symde.training.ensemble.system import System
from symde.training.implicit import LOOSER
from symde.training.loop import Ledger
from symde.training.stepping.passes import LEAST_TOLERANCE, LOOSEST
from symde.training.targets import AIM, GOOD, NEAR_AIM

# The features of a field along a line, from the fewest on. A follower has the next number.
COUNTS = (13, 17, 21, 27, 33, 41, 51, 63, 79, 99, 125, 157)
# With more entries than this, dense slopes are no quicker than a solve of each member.
MOST_ENTRIES = 260
# So many members go ahead, to find the features that most will need.
SCOUTS = 8
# A group's stages hold about so many numbers: few enough for the cache, or to fill a GPU.
CPU_NUMBERS, GPU_NUMBERS = 200_000, 40_000_000
# Its inverses hold at most so many times that.
INVERSES = 60
# The first tolerance, as a part of the target. A third costs a seventh more slabs, and a miss
# costs a whole march.
FIRST_AIM = 1 / 3
# A member is marched at most so often, and never again after so large an error.
MOST_PASSES, HOPELESS = 4, 0.1


@dataclass
class Result:
    """`errors` is infinite for a member that is not in the network. `blown` is as in `Outcome`."""

    network: EnsembleNetwork | None
    errors: Tensor
    blown: Tensor


@dataclass
class Batch:
    """The `binding` holds the members' parameters. If it `is_tracked`, they have a graph."""

    ensemble: Ensemble
    binding: Binding
    members: int
    tol: float | None
    is_tracked: bool
    crew: Crew
    ledger: Ledger
    kept: list[Kept] = field(default_factory=list)

    def __post_init__(self) -> None:
        device = self.crew.device
        self.system = cache(partial(System, self.ensemble, device=device))
        self.target = self.tol or NEAR_AIM
        self.errors = torch.full((self.members,), torch.inf, dtype=torch.float64, device=device)
        self.blown, self.passes = self.errors * torch.nan, torch.zeros_like(self.errors)
        self.tolerances = torch.full_like(self.errors, FIRST_AIM * min(self.target, LOOSEST))
        self.boldness = torch.ones_like(self.errors)
        digits = -log10(self.tol or AIM)
        self.stages = 5 if digits < 4.5 else 7 if digits < 10.5 else 9
        self.counts = [own for own in COUNTS if own * len(self.ensemble.fields) <= MOST_ENTRIES]
        self.counts = self.counts if self.ensemble.line else [1, 1]

    def train(self) -> Result:
        """What is done is kept if it is stopped."""
        everyone = torch.arange(self.members, device=self.crew.device)
        with self.ledger.stoppable(), torch.inference_mode(False), torch.no_grad():
            rung: int | None = 0
            if self.ensemble.line and self.members > 2 * SCOUTS:
                is_scout = everyone % (self.members // SCOUTS) == 0
                rungs = sorted(self._climb(everyone[is_scout], 0))
                everyone, rung = everyone[~is_scout], rungs[-2:][0] if rungs else None
                self.tolerances[everyone] = self.tolerances[is_scout].median()
            if rung is not None and len(self.ensemble.fields) <= MOST_ENTRIES:
                self._climb(everyone, rung)
        return Result(self._network(), self.errors, self.blown)

    def _climb(self, members: Tensor, rung: int) -> list[int]:
        """March until each member is done or given up. Gives the rungs on which they were done."""
        waiting, rungs = defaultdict(list, {rung: [members]}), []
        while waiting and (rung := min(waiting)) + 1 < len(self.counts):
            size = self.system(self.counts[rung + 1]).size
            numbers = GPU_NUMBERS if self.crew.device.type == "cuda" else CPU_NUMBERS
            most = numbers * self.crew.size // (self.stages * max(size, size**2 // INVERSES)) + 1
            members = torch.cat(waiting.pop(rung))
            for group in members.tensor_split(len(members) // most + 1):
                again, finer = self._pass(group, rung)
                rungs += [rung] * int(self.errors[group].isfinite().sum())
                for own, later in ((again, rung), (finer, rung + 1)):
                    waiting[later] += [own] * bool(len(own))
                done = int(self.errors.isfinite().sum())
                self.ledger.progress.report(f"{done:,} of {self.members:,}", done / self.members)
            waiting = defaultdict(list, {key: own for key, own in waiting.items() if own})
        return rungs

    def _pass(self, group: Tensor, rung: int) -> tuple[Tensor, Tensor]:
        """Keep the members that are done. Gives those to march again, and those to make finer."""
        errors, spatial, self.blown[group], kept = self._marched(group, rung)
        is_last = self.passes[group] + 1 >= MOST_PASSES
        excess = errors / torch.where(is_last, self.tol or GOOD, self.target)
        kept = _among(kept, excess <= 1)
        is_coarse = (spatial > 0.2) & ~(excess <= 1)
        if self.is_tracked and len(kept.owners):
            kept = kept.of(kept.owners.argsort(stable=True))
            adjoint, places = self._adjoint(kept, group, rung)
            in_time, in_space = (own / (self.tol or LOOSER * AIM) for own in adjoint.errors())
            is_coarse[places] = in_space > 1
            excess[places] = torch.stack([excess[places], in_time, in_space]).amax(0)
            if not (excess[places] <= 1).all() and len((kept := _among(kept, excess <= 1)).owners):
                adjoint, _ = self._adjoint(kept, group, rung)
            kept = kept._replace(series=adjoint.weights()) if len(kept.owners) else kept
        is_done = excess <= 1
        self.errors[group[is_done]] = errors[is_done]
        self.kept.append(kept._replace(owners=group[kept.owners]))
        is_again = ~(is_done | is_coarse | is_last) & excess.isfinite() & (errors < HOPELESS)
        tighter = self.tolerances[group] * (0.2 / excess).clamp(1e-4, 0.1)
        self.tolerances[group[is_again]] = tighter[is_again].clamp(min=LEAST_TOLERANCE)
        # Slabs may be long because nothing moves, and still too long for a change.
        shorter = (0.2 / excess).pow(1 / self.stages).clamp(0.1, 0.7)
        self.boldness[group[is_again]] = (self.boldness[group] * shorter)[is_again].clamp(min=0.01)
        self.passes[group[is_again]] += 1
        return group[is_again], group[is_coarse & self.blown[group].isnan()]

    def _marched(self, group: Tensor, rung: int) -> Outcome:
        """Under `torchrun`, each process marches a share of the group, and all get the whole."""
        rough, fine = (self.system(own) for own in self.counts[rung : rung + 2])
        is_shared = len(group) >= self.crew.size > 1
        places = torch.arange(len(group), device=group.device)
        places = places.tensor_split(self.crew.size)[self.crew.rank] if is_shared else places
        numbers = {name: own.detach() for name, own in self.binding.numbers.items()}
        order = Order(numbers, self.tolerances, self.boldness).of(group[places])

        def share() -> list[Tensor]:
            *own, kept = March((rough, fine), self.stages, self.ledger).run(order, self.target)
            return [*own, places[kept.owners], *kept[1:]]

        if is_shared:
            shares = zip(*self.crew.done(lambda: [own.cpu() for own in share()]), strict=True)
            found = [torch.cat(own, -1).to(group.device) for own in shares]
        else:
            found = share()
        return Outcome(found[0], found[1], found[2], Kept(*found[3:]))

    def _adjoint(self, kept: Kept, group: Tensor, rung: int) -> tuple[Adjoint, Tensor]:
        """Of the members that have slabs, and their places. Others could make a gradient NaN."""
        places, owners = kept.owners.unique(return_inverse=True)
        with self.binding.recording():
            numbers = Columns(self.binding.numbers).of(group[places]).numbers
        system, own = self.system(self.counts[rung + 1]), replace(self.binding, numbers=numbers)
        return Adjoint(
            system, kept._replace(owners=owners), len(places), own, self.tol or AIM
        ), places

    def _network(self) -> EnsembleNetwork | None:
        if not self.errors.isfinite().any():
            return None
        fields, kept = len(self.ensemble.fields), self.kept
        weights = [own.series.permute(2, 0, 1).unflatten(2, (fields, -1)) for own in kept]
        count = max(own.shape[3] for own in weights if len(own))
        owners, order = torch.cat([own.owners for own in kept]).sort(stable=True)
        packed = weights[0].new_zeros(len(order), *weights[0].shape[1:3], count)
        places = torch.empty_like(order).scatter_(0, order, torch.arange(len(order)).to(order))
        for own, slabs in zip(weights, places.split([*map(len, weights)]), strict=True):
            if len(own):
                packed[..., : own.shape[3]].index_copy_(0, slabs, own)
        shares = torch.cat([own.shares.T for own in kept]).index_select(0, order)
        time, span, line = self.ensemble.time, self.ensemble.span, self.system(self.counts[0]).line
        return EnsembleNetwork(time, span, line, owners, shares, packed)


def _among(kept: Kept, is_chosen: Tensor) -> Kept:
    """The slabs of some members."""
    is_kept = is_chosen[kept.owners]
    return kept if is_kept.all() else kept.of(is_kept.nonzero()[:, 0])
