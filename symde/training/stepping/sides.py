"""On which side of each guard a march stands, and what follows from crossing one."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import takewhile

import numpy as np

from symde.compiler.switched import Rule, Switched
from symde.networks.features import Array
from symde.training.stepping.crossings import Crossing
from symde.training.stepping.gauges import Changes

# Crossings that are this part of a slab apart are one.
TOGETHER = 1e-11


@dataclass
class Turn:
    """At a `share` of a slab, the `guards` are crossed. After that come the `sides`, and `rules`.

    With no `guards`, nothing that matters to the march happens in the slab. If modes are on
    trial, the rules have been applied only as far as the sides `since`.
    """

    share: float
    sides: np.ndarray
    guards: list[int] = field(default_factory=list)
    rules: list[Rule] = field(default_factory=list)
    since: np.ndarray | None = None

    def changes(self) -> Changes:
        found = defaultdict(list)
        for rule in self.rules:
            for key, own in rule.changes.items():
                found[key].append(own)
        return found


class Sides:
    """A switch finds its mode by trial: a slab in the wrong one crosses a guard at once.

    Where both sides are wrong it slides, with a side of zero.
    """

    def __init__(self, switched: Switched, values: Array) -> None:
        self.switched, self.now = switched, np.sign(np.nan_to_num(values)).astype(int)
        self.switches = {own.guard: own for own in switched.switches}
        # For each limit of a slide: its switch, and the side to which that then leaves.
        self.limits = {
            limit: (own.guard, side)
            for own in switched.switches
            for limit, side in zip(own.limits, (1, -1), strict=False)
        }
        # The modes that have failed at the present moment.
        self.failed: dict[int, set[int]] = defaultdict(set)
        self.since: np.ndarray | None = None
        for guard in self.switches:
            self.now[guard] = self.now[guard] or 1
        self.take(self.now)

    def take(self, sides: np.ndarray) -> None:
        self.now = sides
        for guard, own in self.switches.items():
            own.mode.now = float(sides[guard])
        for limit, (_, side) in self.limits.items():
            sides[limit] = -side

    def idle(self) -> list[int]:
        """The guards that mean nothing in the present modes."""
        sliding = [guard for guard in self.switches if not self.now[guard]]
        return sliding + [limit for limit, (guard, _) in self.limits.items() if self.now[guard]]

    def differ(self, sides: np.ndarray) -> list[int]:
        """The switches that would be in another mode."""
        return [guard for guard in self.switches if sides[guard] != self.now[guard]]

    def put_on_zero(self, is_put: np.ndarray) -> list[Crossing]:
        """For a switch, that side would be a slide."""
        guards = {*np.flatnonzero(is_put).tolist()} - {*self.switches, *self.limits}
        return [Crossing(0.0, own, 0) for own in sorted(guards)]

    def just_after(self, sides: np.ndarray, found: list[Crossing]) -> np.ndarray:
        """With each guard that leaves zero at the start of a slab on its side."""
        after = sides.copy()
        for share, guard, side in found:
            if share <= TOGETHER and guard not in self.limits:
                after[guard] = side
        return after

    def before_trials(self, sides: np.ndarray) -> np.ndarray:
        return sides.copy() if self.since is None else self.since

    def rules(self, before: np.ndarray, after: np.ndarray, met: Sequence[int]) -> list[Rule]:
        rules = self.switched.rules
        return [own for own in rules if own.test(after, met) and not own.test(before, ())]

    def first_turn(
        self, sides: np.ndarray, found: list[Crossing], jumped: set[int], is_start: bool
    ) -> Turn:
        """The guards that have `jumped` meet no equality at the start of the slab."""
        moving = {own.guard for own in found if own.share <= TOGETHER}
        is_settled = moving.isdisjoint({*self.switches, *self.limits})
        if self.since is not None and is_settled and (rules := self.rules(self.since, sides, ())):
            return Turn(0.0, sides, [], rules)
        for group in _groups(found):
            share = group[0].share * (group[0].share > TOGETHER)
            before, sides = sides.copy(), sides.copy()
            for _, guard, side in group:
                switch, mode = self.limits.get(guard, (guard, side))
                is_trial = not share and switch in self.switches
                sides[switch] = self._next(switch, mode) if is_trial else mode
                if is_start and not share and not before[guard] and not is_trial:
                    before[guard] = -side  # From its edge, `<=` becomes true as `<` does.
            guards = [own.guard for own in group]
            met = [own for own in guards if share or own not in jumped]
            # One that may slide counts as on its surface, until its trials are over.
            sure, tried = sides.copy(), [k for k in self.differ(sides) if self.switches[k].limits]
            sure[tried] = 0
            if tried and not share and self.since is not None:
                before[tried] = self.since[tried]
            elif tried and is_start and not share:
                before[tried] = 0
            if (rules := self.rules(before, sure, met)) or self.differ(sides):
                since = sure if tried else None
                if not tried and not share and self.since is not None:
                    held = [k for k, own in self.switches.items() if own.limits]
                    since = sure
                    since[held] = self.since[held]
                return Turn(share, sides, guards, rules, since)
        return Turn(1.0, sides)

    def _next(self, guard: int, wanted: int) -> int:
        failed = self.failed[guard]
        is_held = self.now[guard] and wanted in failed and 0 not in failed
        return 0 if is_held and self.switches[guard].limits else wanted

    def turn(self, turn: Turn, is_on: Sequence[int]) -> None:
        """Only a switch that `is_on` its surface can fail there."""
        if turn.share or any(own.changes for own in turn.rules):
            self.failed.clear()
        for guard in self.differ(turn.sides):
            if len(self.failed[guard]) == 3:  # Other switches have changed since.
                self.failed[guard].clear()
            if guard in is_on and not any(own.changes for own in turn.rules):
                self.failed[guard].add(int(self.now[guard]))
        self.since = turn.since
        self.take(turn.sides)


def _groups(found: list[Crossing]) -> Iterator[list[Crossing]]:
    while found:
        last = found[0].share + TOGETHER
        group = [*takewhile(lambda own, last=last: own.share <= last, found)]  # type: ignore[misc]
        yield group
        found = found[len(group) :]
