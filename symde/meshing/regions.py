"""A region as a tree of intersections and unions. The worker reads it too."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np


@dataclass(frozen=True)
class Side:
    """Where a leaf is negative or, if not `inside`, positive."""

    leaf: Any
    inside: bool = True

    def __invert__(self) -> "Side":
        return Side(self.leaf, not self.inside)


@dataclass(frozen=True)
class Join:
    """What lies in every one of the parts or, if not `every`, in some."""

    every: bool
    parts: tuple["Region", ...]

    def __invert__(self) -> "Join":
        return Join(not self.every, tuple(~part for part in self.parts))


@dataclass(frozen=True, eq=False)
class Recipe:
    """A leaf whose inside the worker builds with a function that is named `"module:function"`.

    One that is `boxed` lies within the box, and need not be cut by walls that it may touch.
    """

    function: str
    arguments: tuple[Any, ...]
    boxed: bool = False


Region = Side | Join
EVERYWHERE, NOWHERE = Join(True, ()), Join(False, ())


def join(every: bool, parts: Iterable[Region]) -> Region:
    """As `Join`, flattened and without parts that hold everywhere or nowhere."""
    flat: dict[Region, None] = {}
    for part in parts:
        if part == Join(not every, ()):
            return part
        alike = isinstance(part, Join) and part.every == every
        flat |= dict.fromkeys(part.parts if isinstance(part, Join) and alike else [part])
    return next(iter(flat)) if len(flat) == 1 else Join(every, tuple(flat))


def sides(*regions: Region) -> Iterator[Side]:
    for own in regions:
        yield from [own] if isinstance(own, Side) else sides(*own.parts)


def leaves(*regions: Region) -> list[Any]:
    return list(dict.fromkeys(side.leaf for side in sides(*regions)))


def replace(region: Region, by: Callable[[Side], Region]) -> Region:
    if isinstance(region, Side):
        return by(region)
    return join(region.every, (replace(part, by) for part in region.parts))


def holds(region: Region, negative: Callable[[Any], Any]) -> Any:
    """The truth of a region, from the truths of its leaves."""
    if isinstance(region, Side):
        return negative(region.leaf) == region.inside
    both: Any = np.logical_and if region.every else np.logical_or
    return reduce(both, (holds(part, negative) for part in region.parts), np.bool_(region.every))
