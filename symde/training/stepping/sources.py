"""The tensors that a twin reads, behind stand-ins, so that each slab's graph is its own."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

from symde.compiler.binding import Binding
from symde.errors import ProblemError
from symde.training.implicit import direction_of, sources_of

# A function is read again at so many points, to see that it is still the same.
SPOTS = 16


class Sources:
    """Under the `binding`, graphs end at the `stand_ins`, which are copies of the `tensors`.

    Those of a function show as it runs. The `directions` make up one fixed change of them all.
    """

    def __init__(self, live: Binding) -> None:
        self.tensors, self.stand_ins, self.directions = (
            list[Tensor](),
            list[Tensor](),
            list[Tensor](),
        )
        self._known: dict[int, Tensor] = {}
        self._random = np.random.default_rng(0)
        self._samples: dict[str, tuple[Callable[[], Tensor], Tensor]] = {}
        # Once it is closed, no further tensor is taken in.
        self.is_closed = False
        numbers = {
            name: self.stand_in(own, True) if own.requires_grad else own
            for name, own in live.numbers.items()
        }
        rules = {name: partial(self._run, name, rule) for name, rule in live.rules.items()}
        self.binding = Binding(numbers, rules)

    def stand_in(self, tensor: Tensor, is_foreign: bool) -> Tensor:
        if is_foreign and not self.is_closed and id(tensor) not in self._known:
            self._add(tensor, tensor.detach().clone().requires_grad_())
        return self._known.get(id(tensor), tensor)

    def _add(self, tensor: Tensor, stand_in: Tensor) -> None:
        self._known[id(tensor)] = self._known[id(stand_in)] = stand_in
        self.tensors.append(tensor)
        self.stand_ins.append(stand_in)
        self.directions.append(direction_of(stand_in, self._random))

    def _run(
        self, name: str, rule: Callable[..., Tensor], orders: tuple[int, ...], *arguments: Tensor
    ) -> Tensor:
        if name not in self._samples and arguments[0].numel():
            spots = [
                own.detach().flatten()[:: own.numel() // SPOTS + 1].clone()
                for own in torch.broadcast_tensors(*arguments)
            ]
            sample = partial(self._replaced, rule, orders, *spots)
            # Compiled code and custom autograd functions take their tensors unseen.
            for leaf in sources_of([sample()], ()):
                if self._known.get(id(leaf)) is not leaf:
                    self._add(leaf, leaf)
            self._samples[name] = sample, sample()
        return self._replaced(rule, orders, *arguments)

    def _replaced(
        self, rule: Callable[..., Tensor], orders: tuple[int, ...], *arguments: Tensor
    ) -> Tensor:
        mode = _Replacing(self)
        copies = [own.clone() for own in arguments]
        with mode:
            return rule(orders, *copies)

    def require_unchanged(self) -> None:
        """The backward pass calls the functions again."""
        for name, (sample, before) in self._samples.items():
            with self.binding.recording():
                now = sample()
            read = ({*map(id, sources_of([own], ()))} for own in (now, before))
            is_same = torch.allclose(now, before, rtol=1e-12, atol=0, equal_nan=True)
            if not is_same or next(read) != next(read):
                raise ProblemError(
                    f"The function given as {name} is no longer what it was in the solve, so its "
                    "gradient is lost. Take the gradient before anything that it reads is changed."
                )

    def pushed(self, outputs: Tensor, inputs: Sequence[Tensor] = ()) -> "Pushed":
        return Pushed(self, outputs, inputs)


class Pushed:
    """The `change` of some outputs along the directions, and their slopes by other inputs."""

    def __init__(self, sources: Sources, outputs: Tensor, inputs: Sequence[Tensor]) -> None:
        self._probe = torch.zeros_like(outputs, requires_grad=True)
        leaves = [*inputs, *sources.stand_ins]
        self._slopes: Sequence[Tensor | None] = [None] * len(leaves)
        if outputs.requires_grad:
            self._slopes = torch.autograd.grad(
                outputs, leaves, self._probe, create_graph=True, allow_unused=True
            )
        self.change = self._along(self._slopes[len(inputs) :], sources.directions)

    def image(self, changes: Sequence[Tensor]) -> Tensor:
        """What changes of the inputs do to the outputs."""
        return self._along(self._slopes, changes)

    def _along(self, slopes: Sequence[Tensor | None], changes: Sequence[Tensor]) -> Tensor:
        pairs = zip(slopes, changes, strict=False)
        live = [(a, b) for a, b in pairs if a is not None and a.requires_grad]
        if not live:
            return torch.zeros_like(self._probe)
        outputs, weights = zip(*live, strict=True)
        (found,) = torch.autograd.grad(
            outputs, self._probe, weights, retain_graph=True, materialize_grads=True
        )
        return found.nan_to_num(0.0, 0.0, 0.0).contiguous()


class _Replacing(TorchFunctionMode):
    """Puts in a stand-in for each tensor with a graph that is older than the call."""

    def __init__(self, sources: Sources) -> None:
        super().__init__()
        self.sources, self.begun = sources, _age(torch.zeros((), requires_grad=True).clone())

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        named = {key: self._swapped(own) for key, own in (kwargs or {}).items()}
        return func(*self._swapped(args), **named)

    def _swapped(self, value: Any) -> Any:
        if type(value) in (tuple, list):
            return type(value)(map(self._swapped, value))
        if not (isinstance(value, Tensor) and value.requires_grad):
            return value
        is_foreign = _age(value) < self.begun and not hasattr(value, "is_argument")
        return self.sources.stand_in(value, is_foreign)


def _age(tensor: Tensor) -> int:
    """Autograd numbers its nodes as it makes them."""
    node: Any = tensor.grad_fn
    return node._sequence_nr() if node else -1
