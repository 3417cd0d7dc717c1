"""What a solve says about its own resolution: the tails of its weights, and its residuals."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from symde.networks.features import Array
from symde.training.adaptation.corners import Pole, find_poles
from symde.training.collocation.system import Residuals
from symde.training.newton.iteration import SMALLEST_SCALE
from symde.training.newton.solver import Solved
from symde.training.spaces.space import Space

# Tails under this part of a field's size are rounding; so are flat ones under the second.
ROUNDING = 3e-15
FLAT_ROUNDING = 1e-11
# So is a patch's mean residual under this.
MEAN_ROUNDING = 1e-14
# Poor resolution leaves residuals of about the size of the tails, never this many times more.
CONFLICT = 3e3
# Errors across a slab ring quickly in time. Slabs short enough to follow them would keep them
# alive, so a tail in time that hardly falls may be this many times the tolerance.
RIPPLE = 30.0
# A singularity is about this many times as large as the tail that it leaves.
SINGULAR_SIZE = 300.0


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
    def poles(self) -> list[Pole]:
        return find_poles(self.space, self.space.by_patch(self.solved.state.coefficients))

    @cached_property
    def counted(self) -> np.ndarray:
        """How much each field's error counts. Shape: (patch, field)."""
        counted = np.ones(self.space.index.shape[:2])
        if self.space.mesh.is_infinite:
            heights = self.space.by_patch(self.solved.state.coefficients) + 1e-300
            counted = self.space.tamed(heights) / heights
        for pole in self.poles:
            counted[pole.patches, pole.field] = 0
        return counted

    def magnitudes(self, coefficients: Tensor) -> Array:
        """The root mean square of each field's unknown over the mesh."""
        squares = (
            self.space.mesh.shares.ravel() @ (self.counted * self.space.by_patch(coefficients)) ** 2
        )
        return np.sqrt(self.space.pooled(squares))

    def moves(self, step: Tensor) -> Array:
        """The same for a change of the weights."""
        return self.magnitudes(self.space.coefficients(step))

    @cached_property
    def raw_residuals(self) -> Residuals:
        """At the final weights, in the units of their terms."""
        return self.solved.system.residuals(self.solved.state.vector)

    @cached_property
    def sizes(self) -> Array:
        return self.magnitudes(self.solved.state.coefficients)

    @cached_property
    def reach(self) -> Array:
        return self.solved.model.reach(self.sizes)

    @cached_property
    def spectra(self) -> list[Array]:
        coefficients = self.space.within(self.solved.state.coefficients)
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
        for axis, pairs in enumerate(self.spectra):
            flat = pairs[..., -1] > 0.2 * pairs[..., -3]
            excess = next_pair(pairs) / np.where(
                flat, np.maximum(allowed, FLAT_ROUNDING * reach), allowed
            )
            if len(self.spectra) > 1 and self.space.heading and axis == self.space.heading[0]:
                excess /= np.where(pairs[..., -1] > 0.02 * pairs[..., -3], RIPPLE, 1.0)
            tails.append((excess * self.counted).max(axis=1).reshape(self.space.mesh.counts))
        return tails

    def excesses(self, tolerance: float, floors: Array) -> list[Array]:
        """As `tails`, but by how much each patch's error counts in the whole."""
        weight = np.sqrt(self.space.mesh.shares)
        if len(weight.shape) == 1 and self.space.program.has_data:
            # However small the patch, its residual competes with the faint rows of the data.
            weight = np.ones_like(weight)
        tails = self.tails(tolerance, floors)
        if not self.space.tip_patches.any():
            return [tail * weight for tail in tails]
        # A singularity of local size s moves the far field by s^2, and a jump by its patch's size.
        far = [
            np.minimum((SINGULAR_SIZE * tail * tolerance) ** 2, weight) / tolerance
            for tail in tails
        ]
        return [
            np.maximum(t * weight, f * self.space.tip_patches)
            for t, f in zip(tails, far, strict=True)
        ]

    @cached_property
    def misfits(self) -> Array:
        """The size of the residuals in each patch. Shape: `counts`."""
        total = np.zeros(len(self.space.index))
        for stencil, part in zip(self.solved.system.stencils, self.solved.residuals, strict=True):
            if not stencil.term.place.points:
                total[stencil.patches[0]] += part.square().sum(dim=(0, 2)).cpu().numpy()
        return np.sqrt(total).reshape(self.space.mesh.counts)

    @cached_property
    def misfit(self) -> float:
        return float(np.sqrt((self.misfits**2 * self.space.mesh.shares).sum()))

    def means(self, residuals: Residuals) -> Array:
        """The largest mean of an equation's residual, in each patch of an ODE."""
        misses = np.zeros(len(self.space.index))
        for stencil, part in zip(self.solved.system.stencils, residuals, strict=True):
            if stencil.term.place.is_interior and stencil.lines:
                means = (part * stencil.measure).sum(-1).abs().amax(0).cpu().numpy()
                np.maximum.at(misses, stencil.patches[0], means)
        return misses * self.counted.min(axis=1)

    @cached_property
    def mean_misses(self) -> Array:
        return (self.means(self.solved.residuals) - MEAN_ROUNDING).clip(0)

    @property
    def drift(self) -> float:
        """The relative error that they add up to: each moves all that lies beyond its patch."""
        return float(self.mean_misses.sum()) * self.space.mesh.widths[0] / 2

    @cached_property
    def conflict(self) -> float:
        """The misfit, if it is too large for poor resolution to explain; else zero."""
        if self.misfit < FLAT_ROUNDING:
            return 0.0
        reach = np.maximum(self.reach, SMALLEST_SCALE)
        tail = max(float((pairs[..., -1] / reach).max()) for pairs in self.spectra)
        return self.misfit if self.misfit > CONFLICT * tail else 0.0
