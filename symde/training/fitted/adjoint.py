"""The gradient of a solution on one fitted space, by the transposed slopes.

Autograd gives exact products with the slopes, and the last factor is a rough inverse.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from symde.compiler.binding import Binding
from symde.compiler.form import Feature, Form
from symde.errors import ConvergenceError
from symde.networks.fitted import FittedNetwork
from symde.networks.probing import argument
from symde.training.algebra.krylov import Map, corrected
from symde.training.fitted.modes import Pin, numbers_of
from symde.training.fitted.slips import slips
from symde.training.fitted.solver import Solved
from symde.training.fitted.space import State
from symde.training.implicit import UNIQUE, implicit, pushed

# The part of itself to which the transposed solve is corrected, against the solution's error.
SETTLED, TIGHTEST = 0.1, 1e-11
# Eigenvalues are one if they are nearer than this part of their size, or so many of their errors.
REPEATED, ERRORS = 1e-5, 30.0
# The part of an eigenvalue over which the slope by it is taken, for a rough inverse.
DIFFERENCE = 1e-4


def with_changing_features(form: Form, binding: Binding) -> Form:
    """A narrow source that is still zero must be seen too."""

    def changing(feature: Feature) -> Feature:
        def kernel(coordinates: Sequence[Tensor], probes: Sequence[Tensor]) -> tuple[Tensor, ...]:
            with binding.recording():
                values = feature.kernel(coordinates, probes)
            return (*(own.detach() for own in values), *pushed(values, binding))

        return replace(feature, kernel=kernel)

    return replace(form, features=tuple(map(changing, form.features)))


class Linearised:
    """The equations at a solution, with a graph to its free weights and to the user's tensors."""

    def __init__(self, solved: Solved, binding: Binding, error: float) -> None:
        self.equations, self.space = solved.system.equations, solved.state.space
        self.binding, self.inverse = binding, solved.inverse
        self.tolerance = max(SETTLED * error, TIGHTEST)
        self.mask = self.space.tensor(self.equations.free.copy())
        self.mask[[*map(self.space.entry, self.equations.held)]] = True
        with binding.recording():
            self.weights = argument(solved.state.vector.detach())
            self.given = self.equations.given.tensor().to(self.space.device)
            self.residual = self._residual(self._placed(self.weights, self.given))

    def change(self) -> State:
        """That of the solution, as all tensors move in one general direction."""
        load, given = pushed([self.residual, self.given], self.binding)
        found = self._solved(self._product, self._roughly(is_transposed=False), -load)
        return State(self.space, self._placed(found, given))

    def network(self, change: State) -> FittedNetwork:
        shown = self.space.form.shown
        with self.binding.recording():
            weights = implicit(self.weights.detach(), [self.residual], self._pulled)
            state = State(self.space, self._placed(weights, self.given))
            network = state.network(shown, slips(self.equations, state))
        network.nearby = (State(self.space, state.vector.detach() + change.vector).network(shown),)
        return network

    def _placed(self, weights: Tensor, given: Tensor) -> Tensor:
        return weights.index_copy(0, self.space.tensor(self.equations.fixed), given)

    def _residual(self, vector: Tensor) -> Tensor:
        return self.equations.residual(vector).where(self.mask, 0.0)

    def _roughly(self, is_transposed: bool) -> Map:
        inverse = self.inverse.transposed() if is_transposed else self.inverse
        free = self.space.tensor(self.equations.free)
        return lambda right: inverse.solve(right.where(free, 0.0)).where(free, 0.0)

    def _transposed(self, dual: Tensor, is_recorded: bool = False) -> Tensor:
        (found,) = torch.autograd.grad(self.residual, self.weights, dual, True, is_recorded)
        return found.where(self.mask, 0.0)

    def _product(self, change: Tensor) -> Tensor:
        return torch.autograd.grad(*self._dual, change, retain_graph=True)[0]

    @cached_property
    def _dual(self) -> tuple[Tensor, Tensor]:
        """The transposed product is linear, so its own transpose is the product."""
        with torch.enable_grad():
            dual = self.space.blank().requires_grad_()
            return self._transposed(dual, is_recorded=True), dual

    def _solved(self, product: Map, roughly: Map, right: Tensor) -> Tensor:
        right = right.where(self.mask, 0.0)
        if not (size := right.abs().max()) > 0 or size.isinf():
            return right * size
        found = corrected(product, roughly, right / size, self.tolerance)
        if not found.isfinite().all():
            raise ConvergenceError(UNIQUE)
        return found * size

    def _pulled(self, gradient: Tensor) -> list[Tensor]:
        return [self._solved(self._transposed, self._roughly(is_transposed=True), -gradient)]


class LinearisedMode(Linearised):
    """The eigenvalue is free, and its row holds the mode's size: as stated, or at the `pin`.

    The factor is that of a nearby shift, with the eigenvalue held. It is bordered by the mode.
    """

    def __init__(self, solved: Solved, binding: Binding, error: float, pin: Pin | None) -> None:
        self.numbers, self.pin = numbers_of(solved.state.space), pin
        super().__init__(solved, binding, error)
        numbers, self.vector = self.numbers, solved.state.vector
        self.size = float(solved.response[numbers.fields[0]])
        mode = self.vector.where(self.space.tensor(self.equations.free), 0.0)
        modes = [mode, numbers.parted(1j * numbers.joined(mode))] if numbers.is_complex else [mode]
        self.borders = torch.stack([*map(self._slope, modes)]), torch.stack(modes) / (mode @ mode)

    def require_simple(self, error: float) -> None:
        """Inverse iteration beside the mode finds how near the next eigenvalue is."""
        roughly = self._roughly(is_transposed=False)
        change = torch.arange(len(self.mask)).to(self.vector).square().mul(1.3).sin() * self.mask
        for _ in range(3):
            change[self.numbers.entries] = 0
            change = roughly(self._slope(change / change.norm()))
        change[self.numbers.entries] = 0
        if not change.norm() * self.size * max(REPEATED, min(ERRORS * error, 1e-3)) < 1:
            raise ConvergenceError(UNIQUE)

    def _slope(self, mode: Tensor) -> Tensor:
        """That of its residual by the eigenvalue."""
        value, step = self.numbers.value(self.vector), DIFFERENCE * self.size
        low, high = (
            self.equations.residual(self.numbers.at(mode, value + n * step)) for n in (0, 1)
        )
        return ((high - low) / step).where(self.space.tensor(self.equations.free), 0.0)

    def _residual(self, vector: Tensor) -> Tensor:
        residual, entries = super()._residual(vector), self.numbers.entries
        program = self.space.parts.program
        if any(program.eigenvalue in load.tests for load in self.space.form.loads):
            return residual
        assert self.pin
        field, point = self.pin
        network = State(self.space, vector).network(field + len(entries))
        height = network(self.space.tensor(point[None]))[0, field:]
        return residual.index_copy(0, self.space.tensor(np.array(entries)), height)

    def _roughly(self, is_transposed: bool) -> Map:
        inner, entries = super()._roughly(is_transposed), self.numbers.entries
        columns, rows = self.borders[:: -1 if is_transposed else 1]
        answers = torch.stack([*map(inner, columns)])

        def roughly(right: Tensor) -> Tensor:
            found = inner(right)
            amounts = torch.linalg.solve(rows @ answers.T, rows @ found - right[entries])
            found = found - amounts @ answers
            found[entries] = amounts
            return found

        return roughly
