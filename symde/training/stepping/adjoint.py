"""The gradient of a march: its tape, transposed and run backward, with one graph at a time."""

import copy
from collections.abc import Sequence
from contextvars import copy_context
from typing import Any

import numpy as np
import torch
from torch import Tensor

from symde.compiler.form import UnfitError
from symde.compiler.program import Program
from symde.networks.features import Array
from symde.networks.marched import MarchedNetwork
from symde.training.implicit import refuse_second_derivatives
from symde.training.stepping.collocated import Collocated, algebraic_of, taken_back
from symde.training.stepping.course import Course
from symde.training.stepping.space import Space
from symde.training.stepping.tape import Settling, Slab
from symde.training.stepping.transposed import Transposed
from symde.training.threads import quiet_blas

# Rounding allows a transposed solve no tighter tolerance.
LEAST = 1e-11
Gradients = Sequence[Tensor | None]


def require_alike(program: Program) -> None:
    """A factor that is zero may take a term with it, and so change the kind of the problem."""
    assert program.twin
    kinds = (
        (
            own.evolution and own.evolution.labels,
            [(f.orders[own.time or 0], f.mean_axes) for f in own.fields],
        )
        for own in (program, program.twin.program)
    )
    if next(kinds) != next(kinds):
        raise UnfitError(
            "There is no gradient here: any change of the tensors in given changes the order or "
            "the kind of the equations."
        )


def tracked(course: Course, network: MarchedNetwork) -> MarchedNetwork:
    """The network of a whole march, with a graph to the user's tensors."""
    assert course.sources
    course.sources.is_closed = True
    twin, context, adjoint = copy.copy(network), copy_context(), _Adjoint(course)
    with torch.inference_mode(False), torch.enable_grad():
        twin.graphs = _Zeros.apply(
            lambda own: context.copy().run(adjoint, own), network, *course.sources.tensors
        )
    return twin


class _Zeros(torch.autograd.Function):
    """For each slab, zeros in the shape of its weights, which take no memory."""

    @staticmethod
    def forward(ctx: Any, pull: Any, network: MarchedNetwork, *_: Tensor) -> tuple[Tensor, ...]:
        ctx.pull = pull
        ctx.set_materialize_grads(False)
        return tuple(
            head.new_zeros(()).expand(len(head) + len(tail), *head.shape[1:])
            for head, tail in zip(network.heads, network.tails, strict=True)
        )

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor | None) -> tuple[Tensor | None, ...]:
        refuse_second_derivatives()
        return None, None, *ctx.pull(gradients)


class _Adjoint:
    def __init__(self, course: Course) -> None:
        assert course.sources
        self.program, self.tape, self.sources = course.program, course.tape, course.sources
        self.orders, self.tolerance = course.orders, max(course.tolerance, LEAST)

    @quiet_blas()
    def __call__(self, gradients: Gradients) -> list[Tensor]:
        """From the gradients by each slab's weights to those by the sources."""
        self.sources.require_unchanged()
        totals, pending = [torch.zeros_like(own) for own in self.sources.stand_ins], [*gradients]
        by_state, later = None, None
        with torch.inference_mode(False), torch.no_grad(), np.errstate(all="ignore"):
            for space, moves in reversed(self.tape):
                back = _Backward(self, space, totals)
                if later and by_state is not None:
                    by_state = back.carried(by_state, later.space)
                later = back
                for move in reversed(moves):
                    if isinstance(move, Settling):
                        by_state = None if by_state is None else back.settled(move, by_state)
                    elif (by_weights := pending.pop()) is not None or by_state is not None:
                        by_state = back.slab(move, by_weights, by_state)
            if later and by_state is not None:
                later.started(by_state)
        return totals


class _Backward:
    """On one space, each move takes the gradient by the state after it to that by the one before.

    What it finds for the sources is added to the `totals`.
    """

    def __init__(self, adjoint: _Adjoint, space: Space, totals: list[Tensor]) -> None:
        program, self.sources, self.tolerance = adjoint.program, adjoint.sources, adjoint.tolerance
        assert program.twin
        self.space, self.twin = space.like(program), space.like(program.twin.program)
        self.totals, self.algebraic = totals, algebraic_of(space, adjoint.orders)
        self.transposed = Transposed(self.space, self.tolerance)

    def started(self, by_state: Tensor) -> None:
        with self.sources.binding.recording():
            start = self.twin.initial(len(by_state), self.tolerance)
        self._collect([(start, by_state)], [])

    def carried(self, by_state: Tensor, later: Space) -> Tensor:
        with torch.enable_grad():
            state = by_state.new_zeros(len(by_state), self.space.size, requires_grad=True)
            return _pulled([(self.space.carried(state, later), by_state)], [state])[0]

    def settled(self, move: Settling, by_state: Tensor) -> Tensor:
        with torch.enable_grad():
            states = [torch.zeros_like(by_state, requires_grad=True) for _ in move.instants]
            ends = _pulled([(taken_back(states[0], states[1], self.algebraic), by_state)], states)
        by_state = torch.zeros_like(by_state)
        for stages, by_end in zip(move.instants[::-1], ends[::-1], strict=True):
            with torch.enable_grad():
                leaves, live, residual = self._recorded(stages)
                outputs = [(live.instant(), by_state + by_end)]
            by_state = self._through(leaves, residual, outputs, move.heights)
        return by_state

    def slab(self, move: Slab, by_weights: Tensor | None, by_state: Tensor | None) -> Tensor:
        with torch.enable_grad():
            leaves, live, residual = self._recorded(move.whole())
            outputs = [] if by_state is None else [(live.end(), by_state)]
            if by_weights is not None:
                outputs.append((self.space.weights(live.series(self.algebraic)), by_weights))
        return self._through(leaves, residual, outputs, move.heights)

    def _recorded(self, stages: Collocated) -> tuple[Collocated, Collocated, Tensor]:
        """The stages as leaves, those with what conditions give, and their residual."""
        state, free = (own.detach().requires_grad_() for own in (stages.state, stages.increments))
        leaves = stages._replace(state=state, increments=free)
        with self.sources.binding.recording():
            slab = self.twin.at(stages.times)
            live = leaves._replace(increments=slab.placed(state[0], free.clone()))
            return leaves, live, slab.residual(live.jets())

    def _through(
        self,
        leaves: Collocated,
        residual: Tensor,
        outputs: list[tuple[Tensor, Tensor]],
        heights: Array,
    ) -> Tensor:
        (load,) = _pulled(outputs, [leaves.increments])

        def product(rows: Tensor) -> Tensor:
            return _pulled([(residual, rows)], [leaves.increments])[0].nan_to_num(0.0, 0.0, 0.0)

        rows = self.transposed.solve(leaves, product, load, heights)
        return self._collect([*outputs, (residual, -rows)], [leaves.state])[0]

    def _collect(self, outputs: list[tuple[Tensor, Tensor]], inputs: list[Tensor]) -> list[Tensor]:
        found = _pulled(outputs, [*inputs, *self.sources.stand_ins])
        for total, own in zip(self.totals, found[len(inputs) :], strict=True):
            total += own
        return found[: len(inputs)]


def _pulled(outputs: Sequence[tuple[Tensor, Tensor]], inputs: Sequence[Tensor]) -> list[Tensor]:
    """From some tensors, each with the gradient by it, to the gradients by the inputs."""
    if not (live := [own for own in outputs if own[0].requires_grad]):
        return [torch.zeros_like(own) for own in inputs]
    tensors, gradients = zip(*live, strict=True)
    found = torch.autograd.grad(tensors, inputs, gradients, retain_graph=True, allow_unused=True)
    return [torch.zeros_like(a) if b is None else b for a, b in zip(inputs, found, strict=True)]
