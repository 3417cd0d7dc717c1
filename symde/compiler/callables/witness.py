"""What given functions were during a solve. One that has changed since no longer fits it."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, TypeVar

import torch
from torch import Tensor

from symde.errors import ProblemError

T = TypeVar("T")


@dataclass
class Calls:
    """Some of the arguments (argument, point) that a function's `values` were asked for."""

    values: Callable[..., Tensor]
    count: int = 0
    arguments: list[Tensor] = field(default_factory=list)

    def note(self, flat: Sequence[Tensor], spots: Callable[[Tensor], Tensor]) -> None:
        self.count += 1
        if self.count.bit_count() == 1:
            self.arguments.append(torch.stack([*flat])[:, spots(flat[0])].cpu())

    @cached_property
    def kept(self) -> tuple[Tensor, Tensor | None]:
        """The arguments, and the values that they had when this was first asked."""
        arguments = torch.cat(self.arguments, 1)
        return arguments, _tried(self.values, arguments)


class Witness:
    def __init__(self, calls: Mapping[tuple[str, int], Calls]) -> None:
        self.calls = dict(calls)
        self._kept = [
            (name, own.values, arguments, values)
            for (name, _), own in calls.items()
            for arguments, values in [own.kept]
            if values is not None
        ]

    def guarded(self, names: Collection[str], function: Callable[..., T]) -> Callable[..., T]:
        """The same function, which first makes sure of the given ones that it reads."""
        kept = [own for own in self._kept if own[0] in names]

        def guarded(*passed: Any, **named: Any) -> T:
            for name, values, arguments, old in kept:
                new = _tried(values, arguments)
                if new is None or not torch.allclose(new, old, 1e-12, 0, equal_nan=True):
                    raise ProblemError(
                        f"The function given as {name} has changed since this solve, as after a "
                        "step of training. Read it before the change, or solve again."
                    )
            return function(*passed, **named)

        return guarded if kept else function


def _tried(values: Callable[..., Tensor], arguments: Tensor) -> Tensor | None:
    try:
        return values(*arguments.clone())
    except ProblemError:
        return None
