"""The linear least-squares problem of one Gauss-Newton step, and what it says of its modes."""

from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np
import torch
from torch import Tensor

from symde.networks.features import Array
from symde.training.algebra.factor import Factor
from symde.training.collocation.system import Residuals, System
from symde.training.loop import Ledger

CONJUGATE_TOLERANCE = 1e-4


@lru_cache(maxsize=64)
def jitter(shape: tuple[int, ...], device: torch.device) -> Tensor:
    """Fixed numbers without a pattern, of about unit size."""
    return torch.as_tensor(np.random.default_rng(0).standard_normal(shape), device=device)


def norm(residuals: Residuals) -> Tensor:
    return torch.linalg.vector_norm(torch.cat([part.reshape(-1) for part in residuals]))


@dataclass(frozen=True)
class Linearisation:
    """A system's weighted Jacobian at one vector, factorised.

    The weights take the fields to be of size `scales`. With `iterations`, the factor serves as
    a preconditioner.
    """

    system: System
    scales: Array
    weights: list[Tensor]
    slopes: list[Tensor]
    factor: Factor
    iterations: int
    ledger: Ledger

    def weigh(self, residuals: Residuals) -> Residuals:
        return [residual * w for residual, w in zip(residuals, self.weights, strict=True)]

    def solve(self, weighted: Residuals) -> tuple[Tensor, Tensor]:
        """The vector whose image is closest to the residuals, and the length of that image."""
        direction, length = self._precondition(weighted)
        if not self.iterations or not length > 0:
            return direction, length
        # Conjugate gradients find the few modes that the factor has lost to rounding.
        total, square, energy = torch.zeros_like(direction), length**2, 0 * length
        # A split factor shows all that is left; one that has lost modes hides most of it.
        idle = 2e-3 if self.system.modal else 1e-14
        for _ in range(self.iterations):
            self.ledger.work += self.system.evaluation_work
            image = self.image(direction)
            stride = square / sum(part.square().sum() for part in image)
            total, energy = total + stride * direction, energy + stride * square
            weighted = [r - stride * part for r, part in zip(weighted, image, strict=True)]
            onward, rest = self._precondition(weighted)
            if not rest > CONJUGATE_TOLERANCE * length + idle * norm(weighted):
                break
            direction, square = onward + rest**2 / square * direction, rest**2
        return total, energy.sqrt()

    def _precondition(self, weighted: Residuals) -> tuple[Tensor, Tensor]:
        return self.factor.solve(self.transposed(weighted))

    def transposed(self, weighted: Residuals) -> Tensor:
        gradient = self.system.space.blank()
        for stencil, slope, part in zip(self.system.stencils, self.slopes, weighted, strict=True):
            if stencil.local:
                stencil.add_adjoint((slope * part[:, None]).sum(0), gradient)
            else:
                gradient += part.reshape(-1) @ slope
        return gradient

    def image(self, vector: Tensor) -> Residuals:
        pairs = zip(self.system.stencils, self.slopes, strict=True)
        return [
            (own * stencil.apply(vector)).sum(1)
            if stencil.local
            else (own @ vector).view(-1, *stencil.shape[1:])
            for stencil, own in pairs
        ]

    @cached_property
    def _response(self) -> Array:
        """How much each field answers to noise in the rows."""
        noise = [jitter(tuple(w.shape), w.device) for w in self.weights]
        return self.system.space.sizes(self.solve(noise)[0])

    def reach(self, sizes: Array) -> Array:
        """The size that each field would have if the terms that fix it did not cancel.

        A field far below its reach is a small difference of large things, or zero.
        """
        if len(sizes) == 1 or not sizes.any():
            return sizes
        alive = self._response > 0
        ratio = (sizes[alive] / self._response[alive]).max(initial=0)
        return np.maximum(sizes, self._response * ratio)

    @cached_property
    def lost_mode(self) -> Tensor | None:
        """A change of the weights that the factor cannot tell from none, if there is one."""
        space, lengths = self.system.space, self.factor.diagonal.sqrt()
        mode = jitter(tuple(lengths.shape), lengths.device) / lengths.where(lengths > 0, torch.inf)
        mode[space.pinned] = 0
        size = float((mode * lengths).norm())
        for round_ in range(3):
            mode = mode - self.solve(self.image(mode))[0]
            before, size = size, float((mode * lengths).norm())
            if size <= before * (0.2 if round_ else 1e-5):
                return None
        return mode
