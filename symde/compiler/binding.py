"""The values that kernels read as they run: parameters, and functions that keep their graphs."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field, replace

import torch
from torch import Tensor

from symde.compiler.callables.witness import Calls


@dataclass(frozen=True)
class Binding:
    """`numbers` holds a float64 tensor for each parameter, which broadcasts against the points.

    `rules` stands in for given functions, as rule(orders, *arguments). If it `is_watching`, any
    other function whose values need a gradient raises `Noticed`.
    """

    numbers: Mapping[str, Tensor] = field(default_factory=dict)
    rules: Mapping[str, Callable[..., Tensor]] = field(default_factory=dict)
    is_watching: bool = False
    # The functions that are known to need a gradient, and the tensors that tables are made of.
    noticed: frozenset[str] = frozenset()
    tables: tuple[Tensor, ...] = ()
    # Within one solve: the functions that have been tried. An earlier solve vouches for none.
    met: set[object] | None = None
    # Its calls, by the name and the number of arguments.
    calls: dict[tuple[str, int], Calls] = field(default_factory=dict)
    # Each function with a gradient, after a small change of its tensors.
    searched: Mapping[str, Callable[..., Tensor]] = field(default_factory=dict)
    is_searching: bool = False

    @contextmanager
    def bound(self) -> Iterator[None]:
        token = _BOUND.set(self)
        try:
            yield
        finally:
            _BOUND.reset(token)

    def shaken(self) -> AbstractContextManager[None]:
        """For a compiler's searches, which must also find what a function is about to have."""
        return replace(current(), searched=self.searched, is_searching=True).bound()

    @contextmanager
    def recording(self) -> Iterator[None]:
        """As `bound`, with autograd on whatever the mode."""
        with torch.inference_mode(False), torch.enable_grad(), self.bound():
            yield


class Noticed(BaseException):
    """A function has turned out to need a gradient. No handler of errors may swallow this."""


_BOUND: ContextVar[Binding | None] = ContextVar("binding", default=None)


def current() -> Binding:
    return _BOUND.get() or Binding()


def parameter(name: str, like: Tensor) -> Tensor:
    return current().numbers[name].to(like)
