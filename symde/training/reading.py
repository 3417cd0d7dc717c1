"""What a solve says about its own resolution: the tails of its weights, and its residuals."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from symde.networks.features import Array
from symde.training.newton import SMALLEST_SCALE
from symde.training.solver import Solved
from symde.training.space import Space

# Tails under this part of a field's size are rounding; so are flat ones under the second.
ROUNDING = 3e-15
FLAT_ROUNDING = 1e-11
# Poor resolution leaves residuals of about the size of the tails, never this many times more.
CONFLICT = 3e3


def magnitudes(space: Space, coefficients: Tensor) -> Array:
    """The root mean square of each field's unknown over the mesh."""
    by_patch = torch.linalg.vector_norm(coefficients.flatten(2), dim=2).cpu().numpy()
    return np.sqrt(space.pooled(space.mesh.shares.ravel() @ by_patch**2))


def spectrum(coefficients: Tensor, axis: int) -> Array:
    """The size of each pair of successive features along an axis. Shape: (patch, field, pair)."""
    moved = coefficients.movedim(2 + axis, 2)
    pairs = moved.reshape(*moved.shape[:2], moved.shape[2] // 2, -1)
    return torch.linalg.vector_norm(pairs, dim=3).cpu().numpy()


def next_pair(spectrum: Array) -> Array:
    """The size of the first pair that is left out, by the slower of the last two decays."""
    a, b, c = (spectrum[..., k] + 1e-300 for k in (-3, -2, -1))
    return c * np.minimum(1.0, 3 * np.maximum(b / np.maximum(a, b), c / np.maximum(b, c)))


@dataclass(frozen=True)
class Reading:
    solved: Solved

    @property
    def space(self) -> Space:
        return self.solved.state.space

    @cached_property
    def sizes(self) -> Array:
        return magnitudes(self.space, self.solved.state.coefficients)

    @cached_property
    def reach(self) -> Array:
        """The size that each field would have if the terms that fix it did not cancel.

        A field far below its reach is a small difference of large things, or zero.
        """
        if len(self.sizes) == 1 or not self.sizes.any():
            return self.sizes
        response = magnitudes(self.space, self.space.coefficients(self.solved.model.response))
        alive = response > 0
        return np.maximum(
            self.sizes, response * (self.sizes[alive] / response[alive]).max(initial=0)
        )

    @cached_property
    def spectra(self) -> list[Array]:
        coefficients = self.solved.state.coefficients
        return [spectrum(coefficients, axis) for axis in range(coefficients.ndim - 2)]

    def tails(self, tolerance: float, floors: Array) -> list[Array]:
        """Per axis, each patch's worst tail over what the tolerance allows. Shapes: `counts`.

        A field counts as being at least as large as its floor.
        """
        sizes, reach = np.maximum(self.sizes, np.maximum(floors, SMALLEST_SCALE)), self.reach
        allowed = (
            tolerance * np.where(sizes < 10 * tolerance * reach, reach, sizes) + ROUNDING * reach
        )
        tails = []
        for pairs in self.spectra:
            flat = pairs[..., -1] > 0.2 * pairs[..., -3]
            excess = next_pair(pairs) / np.where(
                flat, np.maximum(allowed, FLAT_ROUNDING * reach), allowed
            )
            tails.append(excess.max(axis=1).reshape(self.space.mesh.counts))
        return tails

    @cached_property
    def misfits(self) -> Array:
        """The size of the residuals in each patch. Shape: `counts`."""
        total = np.zeros(len(self.space.index))
        for stencil, part in zip(self.solved.system.stencils, self.solved.residuals, strict=True):
            total[stencil.patches[0]] += part.square().sum(dim=(0, 2)).cpu().numpy()
        return np.sqrt(total).reshape(self.space.mesh.counts)

    @cached_property
    def misfit(self) -> float:
        return float(np.sqrt((self.misfits**2 * self.space.mesh.shares).sum()))

    @cached_property
    def conflict(self) -> float:
        """The misfit, if it is too large for poor resolution to explain; else zero."""
        if self.misfit < FLAT_ROUNDING:
            return 0.0
        reach = np.maximum(self.reach, SMALLEST_SCALE)
        tail = max(float((pairs[..., -1] / reach).max()) for pairs in self.spectra)
        return self.misfit if self.misfit > CONFLICT * tail else 0.0

    def worst_row(self) -> tuple[str, tuple[float, ...], bool]:
        """The statement and the point of the largest residual, and whether it is finite."""
        pairs = zip(self.solved.system.stencils, self.solved.residuals, strict=True)
        sized = [(stencil, part.abs().nan_to_num(torch.inf, torch.inf)) for stencil, part in pairs]
        stencil, part = max(sized, key=lambda pair: float(pair[1].max()))
        row, cell, point = np.unravel_index(int(part.argmax()), part.shape)
        where = tuple(float(coordinate[cell, point]) for coordinate in stencil.coordinates)
        return stencil.term.labels[row], where, bool(part.max().isfinite())
