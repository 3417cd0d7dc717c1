"""A system of ODEs as a space for the march. Each field is one entry, and the slopes are sparse."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from math import inf

import numpy as np
import torch
from scipy import sparse
from scipy.sparse.linalg import splu
from torch import Tensor

from symde.compiler.evolution import Coupled
from symde.compiler.program import Program
from symde.compiler.timed.sums import Sums
from symde.networks.ensemble import patch_weights
from symde.networks.features import Array
from symde.networks.marched import MarchedNetwork
from symde.networks.patches import PatchNetwork
from symde.networks.spectral import SpectralBasis
from symde.training.algebra.motions import exponents
from symde.training.fit import Fit
from symde.training.implicit import with_weights
from symde.training.stepping.radau import Radau
from symde.training.stepping.space import Cost, Slopes, Solve, Spaces

# Up to so many fields, all eigenvalues of the slopes cost less than a slab.
DENSE = 40
# Up to so many entries in all stages, one dense inverse costs less than a correction.
TINY = 48


def coupled_spaces(program: Program, device: torch.device) -> Spaces:
    space = Entries(program, device)
    return Spaces(lambda _: space, is_dear=False)


def as_patches(fit: Fit) -> Fit:
    """With the network that every other ODE has."""
    network, tracked = fit.network, fit.tracked
    assert isinstance(network, MarchedNetwork)
    plain = PatchNetwork([(np.sort(network.edges),)], 0, _patch_weights(network).detach())
    if isinstance(tracked, MarchedNetwork):
        with torch.enable_grad():
            tracked = with_weights(plain, weights=_patch_weights(tracked))
    return replace(fit, network=plain, tracked=tracked)


def _patch_weights(marched: MarchedNetwork) -> Tensor:
    weights = torch.stack([marched.weights(slab).T for slab in range(len(marched.bases))])
    return patch_weights(marched.edges, weights)


class Entries:
    """It is its own finer space, and has no tails."""

    is_constrained, is_touchy, excess, basis = False, False, 0.0, SpectralBasis((), ())

    def __init__(self, program: Program, device: torch.device) -> None:
        assert program.evolution
        coupled = program.evolution.equations
        assert isinstance(coupled, Coupled)
        self.coupled, self.device, self.size = coupled, device, len(program.fields)
        self.evolution, self.tensor = program.evolution, partial(torch.as_tensor, device=device)
        self.given = torch.zeros(self.size, dtype=torch.bool, device=device)
        self.is_invariant = not any(len(own.entries) for own in coupled.batches)
        self._sums = sums = Sums(coupled, device)
        work = 1e-5 + 2e-6 * len(sums.batches) + 2e-8 * len(sums.rows)
        self.cost = Cost(work, 4 * work + 2e-7 * len(sums.rows), 200.0 * len(sums.rows))

    def stages(self, digits: float) -> float:
        """Most of the work is in the calls, which more stages share."""
        return min(1.2 * digits, 9)

    def initial(self, orders: int, tolerance: float) -> Tensor:
        start = self.tensor(self.coupled.start).clone()
        for (field, order), kernel in self.evolution.initial.items():
            start[order, field] = kernel([start.new_tensor(self.evolution.start)], ())[0]
        return start

    def at(self, times: Array) -> "_Stages":
        return _Stages(self, self.tensor(times[:, None]))

    def residual(self, times: Tensor, jets: Sequence[Tensor]) -> Tensor:
        return self._sums(times, torch.cat([*jets], dim=1))

    def slopes(self, time: float, jets: Sequence[Tensor]) -> Slopes:
        coupled, laid = self.coupled, torch.cat([*jets, 0 * jets[0]])
        found = [(coupled.rows, coupled.entries, coupled.factors)]
        for own, (kernel, entries, numbers) in zip(
            coupled.batches, self._sums.batches, strict=True
        ):
            if len(entries):
                with torch.enable_grad():
                    inputs = laid[entries].requires_grad_()
                    total = kernel([laid.new_tensor([time]), *numbers], inputs.unbind())[0].sum()
                    slopes = torch.autograd.grad(total, inputs)[0].nan_to_num(0.0, 0.0, 0.0)
                values = slopes.numpy(force=True) * own.factors
                found.append((np.tile(own.rows, len(entries)), own.entries.ravel(), values.ravel()))
        rows, columns, values = map(np.concatenate, zip(*found, strict=True))
        matrix = _Matrix(self.size, rows, *np.divmod(columns, self.size), values)
        return Slopes(matrix.factorise, matrix.transposed, matrix)

    def sizes(self, functions: Tensor) -> Array:
        return np.abs(functions.numpy(force=True))

    def spread(self, values: Array) -> Tensor:
        return self.tensor(values.astype(float))

    def imbalance(self, residual: Tensor) -> Tensor:
        return residual

    def unmet(self, imbalance: Tensor, function: Tensor) -> Array:
        return np.zeros(self.size)

    def tails(self, functions: Tensor, scales: Array, tolerance: float) -> "Entries":
        return self

    def finer(self, chases: int = 0) -> "Entries":
        return self

    def coarser(self) -> None:
        return None

    def like(self, program: Program) -> "Entries":
        return Entries(program, self.device)

    def carried(self, functions: Tensor, other: "Entries") -> Tensor:
        return functions.clone()

    def weights(self, functions: Tensor) -> Tensor:
        return functions


@dataclass(frozen=True)
class _Stages:
    space: Entries
    times: Tensor

    def placed(self, start: Tensor, increments: Tensor) -> Tensor:
        return increments

    def residual(self, jets: Sequence[Tensor]) -> Tensor:
        return self.space.residual(self.times, jets)


@dataclass(frozen=True)
class _Matrix:
    """The slopes of some `rows` by a derivative of some order of some `fields`."""

    size: int
    rows: np.ndarray
    orders: np.ndarray
    fields: np.ndarray
    values: Array

    def factorise(self, rule: Radau, length: float) -> Solve:
        """All shifts as the blocks of one matrix."""
        if self.size * len(rule.nodes) <= TINY:
            return self._inverted(rule, length)
        rule = rule.halved()
        starts = self.size * np.arange(len(rule.shifts))[:, None]
        values = self.values * (rule.shifts[:, None] / length) ** self.orders
        places = (starts + self.rows).ravel(), (starts + self.fields).ravel()
        try:
            factor = splu(
                sparse.csc_array((values.ravel(), places), (starts.size * self.size,) * 2)
            )
        except RuntimeError:
            return lambda residual: residual * torch.nan
        into, back = rule.into.numpy(force=True), rule.back.numpy(force=True)

        def solve(residual: Tensor) -> Tensor:
            parts = factor.solve((into @ residual.numpy(force=True)).ravel())
            return residual.new_tensor((back @ parts.reshape(len(into), -1)).real)

        return solve

    @cached_property
    def _dense(self) -> Array:
        """Shape: (order, row, field)."""
        matrices = np.zeros((self.orders.max(initial=0) + 1, self.size, self.size))
        np.add.at(matrices, (self.orders, self.rows, self.fields), self.values)
        return matrices

    def _inverted(self, rule: Radau, length: float) -> Solve:
        slopes, powers = rule.slopes.numpy(force=True) / length, [np.eye(len(rule.nodes))]
        for _ in self._dense[1:]:
            powers.append(powers[-1] @ slopes)
        whole = np.einsum("oij,orf->irjf", powers, self._dense).reshape(len(slopes) * self.size, -1)
        heights = np.abs(whole).max(axis=1).clip(1e-300)
        try:
            inverse = np.linalg.inv(whole / heights[:, None]) / heights
        except np.linalg.LinAlgError:
            return lambda residual: residual * torch.nan
        matrix = torch.as_tensor(inverse, device=rule.slopes.device)
        return lambda residual: matrix.mv(residual.flatten()).view(residual.shape)

    def transposed(self, rule: Radau, length: float) -> Solve:
        return replace(self, rows=self.fields, fields=self.rows).factorise(rule, length)

    def usual(self, duration: float) -> sparse.coo_array:
        sizes = np.abs(self.values) / duration**self.orders
        return sparse.coo_array((sizes, (self.rows, self.fields)), (self.size,) * 2)

    def rates(self, length: float) -> np.ndarray:
        """Of a large system, those that each field would have by itself."""
        top, rows, fields = self.orders.max() + 1, self.rows, self.fields
        if self.size <= DENSE:
            matrices = self._dense
        else:
            matrices = np.zeros((top, self.size, 1, 1))
            np.add.at(matrices[..., 0, 0], (self.orders, rows), self.values * (rows == fields))
        return exponents(matrices, length)

    def swiftness(self, span: float) -> float:
        return inf

    def unstable_axis(self, duration: float) -> None:
        return None
