"""The stages of a slab on fitted patches: their residuals, and a factor for each shift."""

import copy
from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import torch
from torch import Tensor

from symde.errors import ConvergenceError
from symde.meshing.simplex import Array
from symde.training import findings
from symde.training.algebra.factor import Factor
from symde.training.algebra.square import Direct, solved_by
from symde.training.fitted.integrands import Interior
from symde.training.fitted.solver import ROUGH, SINGULAR
from symde.training.stepping.radau import Radau
from symde.training.stepping.space import Solve
from symde.training.stepping.symbol import Entry, Symbol

if TYPE_CHECKING:
    from symde.training.fitted.moving import Moving


class Stages:
    """The equations at some times."""

    def __init__(self, moving: "Moving", times: Array) -> None:
        self.moving, self.times, self.clock = moving, times.tolist(), moving.frozen.clock

    def placed(self, start: Tensor, increments: Tensor) -> Tensor:
        moving, given = self.moving, self.moving.equations.given
        values = moving.space.tensor(moving.equations.values)
        if len(given.entries) and (torch.is_grad_enabled() or not moving.frozen.is_still):
            times = self.times[: 1 if moving.frozen.is_still else None]
            values = torch.stack([given.tensor() for self.clock.now in times]).to(start.device)
        entries = moving.space.tensor(moving.numbers[given.entries])
        increments[:, entries] = values - start[entries]
        return increments

    def residual(self, jets: Sequence[Tensor]) -> Tensor:
        if self.moving.is_invariant and not jets[0].requires_grad:
            return self.moving.invariant.image(jets) + self._loads
        return self._at(self.moving.whole(jets))

    def _at(self, vectors: Tensor) -> Tensor:
        moving, pairs = self.moving, zip(self.times, vectors, strict=True)
        return torch.stack(
            [moving.narrowed(moving.equations.residual(own)) for self.clock.now, own in pairs]
        )

    @cached_property
    def _loads(self) -> Tensor:
        moving = self.moving
        if moving.frozen.is_still:
            return moving.loads
        return self._at(moving.space.blank().expand(len(self.times), -1))


class Linearised:
    """The patches' matrices by each derivative in time: (order, patch, row, column)."""

    def __init__(self, moving: "Moving", vector: Tensor) -> None:
        self.moving, self.pattern, space = moving, moving.pattern, moving.space
        parents = {rate: pair for pair, rate in moving.frozen.rates.items()}
        shape, top = self.pattern.entries.shape, max(order for _, order in parents.values())
        dtype = torch.float64 if moving.is_invariant else self._precision
        self.matrices = vector.new_zeros(top + 1, *shape, shape[1], dtype=dtype)
        # The user's fields come first, and then those that stand for Laplacians.
        self._rows = [field for field in moving.fields if field < len(space.parts.program.fields)]
        self._factors: dict[Entry, Array] = {}
        for integrand, cells, tested, read, slopes in moving.equations.blocks(vector):
            field, order = parents.get(read, (read, 0))
            block = self.matrices[order, :, moving.columns[tested], moving.columns[field]]
            integrand.site.add_matrices(tested, read, slopes, block, cells)
            if isinstance(integrand, Interior) and field in self._rows:
                for (a, b), slope in slopes.items():
                    self._note(
                        tested, field, order, a, b, slope[:, 0] * integrand.site.stretch[:, 0]
                    )

    @property
    def _precision(self) -> torch.dtype:
        return torch.float32 if self.moving.is_rounded else torch.float64

    def _note(self, tested: int, field: int, order: int, a: int, b: int, amounts: Tensor) -> None:
        """A flux is the negative of a derivative."""
        space = self.moving.space
        orders = tuple((a == axis) + (b == axis) for axis in range(1, space.mesh.dimension + 1))
        entry = Entry(self._rows.index(tested), self._rows.index(field), order, orders)
        sums = torch.stack([amounts.sum() * (-1 if a else 1), amounts.abs().sum()]).numpy(
            force=True
        )
        self._factors[entry] = self._factors.get(entry, 0.0) + sums / space.volumes.sum()

    @property
    def symbol(self) -> Symbol:
        space = self.moving.space
        factors = {entry: (own[0], own[1]) for entry, own in self._factors.items()}
        for row, field in enumerate(self._rows):
            if field in space.form.constants:
                factors[Entry(row, row, 0, (0,) * space.mesh.dimension)] = 1.0, 1.0
        return Symbol(factors, len(self._rows), [space.mesh.length] * space.mesh.dimension)

    def image(self, jets: Sequence[Tensor]) -> Tensor:
        """The product with the stages' derivatives in time (stage, entry)."""
        index = self.pattern.index
        pairs = zip(self.matrices, jets, strict=False)
        first, *others = (own @ jet.T.contiguous()[index] for own, jet in pairs)
        total = jets[0].new_zeros(jets[0].shape[::-1])
        return total.index_add_(0, index.view(-1), sum(others, first).flatten(0, 1)).T

    def factorise(self, rule: Radau, length: float) -> Solve:
        rule, mask = rule.halved(), self.pattern.mask
        factors = [self._factor(shift / length, not i) for i, shift in enumerate(rule.shifts)]

        def solve(residual: Tensor) -> Tensor:
            pairs = zip(factors, rule.apart(residual.where(mask, 0.0)), strict=True)
            return rule.together(torch.stack([solved_by(*pair) for pair in pairs]), True)

        return solve

    def transposed(self, rule: Radau, length: float) -> Solve:
        other = copy.copy(self)
        other.matrices = self.matrices.mT
        return other.factorise(rule, length)

    def _factor(self, shift: complex, is_probed: bool) -> Factor:
        matrices, pattern = self.matrices.to(self._precision), self.pattern
        powers = shift ** np.arange(len(matrices))
        parts = [
            torch.tensordot(matrices.new_tensor(own), matrices, 1)
            for own in (powers.real, powers.imag)[: 1 + bool(shift.imag)]
        ]
        shifted = torch.complex(*parts) if shift.imag else parts[0]
        factor = pattern.factor(shifted, pattern.plan, False)
        if not is_probed or self.moving.is_probed:
            return factor
        return (
            factor
            if self._is_sound(Direct(pattern, shifted, factor))
            else self._factor(shift, True)
        )

    def _is_sound(self, inverse: Direct) -> bool:
        """Whether a general load is answered. If not, single precision is given up."""
        moving = self.moving
        ramp = torch.arange(moving.size, device=moving.device).double()
        load = self.pattern.image(
            inverse.matrices, (ramp.square().sin() * self.pattern.mask).to(inverse.matrices.dtype)
        )
        answer, missed = moving.sizes(torch.stack(inverse.probe(load)).abs().double())
        misses = np.nan_to_num(missed / answer.clip(1e-300), nan=np.inf)
        if moving.is_rounded and not misses.max() < ROUGH:
            moving.is_rounded = False
            return False
        if misses.max() > SINGULAR and moving.space.form.linear:
            raise ConvergenceError(
                findings.free_mode(moving.setting.program.fields[int(misses.argmax())].unknown)
            )
        moving.is_probed = True
        return True
