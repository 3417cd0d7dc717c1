"""Collocation at Radau's nodes, of which the last is the end of the slab."""

from dataclasses import dataclass, replace
from functools import cache

import numpy as np
import torch
from numpy.polynomial import legendre
from torch import Tensor

from symde.networks.features import Array
from symde.networks.marched import legendre_table


@dataclass(frozen=True, eq=False)
class Radau:
    """On a slab from 0 to 1, for the stages' increments over the start.

    `slopes` gives their derivatives, and `series` the weights of the orthonormal polynomials from
    the start and the stages. `opening` is the start of the polynomial through the stages alone.
    Between `into` and `back`, the slopes are the diagonal of the `shifts`.
    """

    nodes: Array
    slopes: Tensor
    series: Tensor
    opening: Tensor
    shifts: np.ndarray
    into: Tensor
    back: Tensor

    def halved(self) -> "Radau":
        """For real stages, where a shift stands for its conjugate too."""
        kept = np.flatnonzero(self.shifts.imag >= 0)
        twice = torch.as_tensor(1.0 + (self.shifts[kept].imag > 0), device=self.back.device)
        own = self.shifts[kept], self.into[kept], self.back[:, kept] * twice
        return Radau(self.nodes, self.slopes, self.series, self.opening, *own)

    def transposed(self) -> "Radau":
        """With the transposed slopes."""
        return replace(self, slopes=self.slopes.T, into=self.back.T, back=self.into.T)

    def apart(self, stages: Tensor) -> Tensor:
        """From (stage, ...) to (shift, ...)."""
        flat = stages.flatten(1)
        if flat.is_complex():
            return (self.into @ flat).view(-1, *stages.shape[1:])
        parts = self.into.real @ flat, self.into.imag @ flat
        return torch.complex(*parts).view(-1, *stages.shape[1:])

    def together(self, parts: Tensor, is_real: bool) -> Tensor:
        stages = (self.back @ parts.flatten(1)).view(-1, *parts.shape[1:])
        return stages.real.contiguous() if is_real else stages


@cache
def radau(count: int, device: torch.device) -> Radau:
    roots = legendre.legroots([*[0] * (count - 1), -1, 1])
    nodes = np.append((np.sort(roots.real)[:-1] + 1) / 2, 1.0)
    series = np.linalg.inv(legendre_table(np.append(0.0, nodes), count + 1))
    slopes = legendre_table(nodes, count + 1, 1) @ series[:, 1:]
    opening = legendre_table(np.zeros(1), count) @ np.linalg.inv(legendre_table(nodes, count))
    shifts, back = (own.astype(complex) for own in np.linalg.eig(slopes))
    with torch.inference_mode(False):
        a, b, c, into, out = (
            torch.as_tensor(own, device=device)
            for own in (slopes, series, opening[0], np.linalg.inv(back), back)
        )
    return Radau(nodes, a, b, c, shifts, into, out)
