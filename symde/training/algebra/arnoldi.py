"""Arnoldi's iteration."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor


def ritz_pairs(
    apply: Callable[[Tensor], Tensor], start: Tensor, steps: int
) -> tuple[np.ndarray, np.ndarray, Tensor]:
    """An operator's Ritz values; their vectors, as columns, in a basis; and that basis, as rows.

    The first of the basis is the start.
    """
    basis, hessenberg = (
        [start / start.norm()],
        np.zeros((steps + 1, steps), complex if start.is_complex() else float),
    )
    for step in range(steps):
        image, known = apply(basis[-1]), torch.stack(basis)
        for _ in range(2):
            overlap = known.conj() @ image
            image = image - overlap @ known
            hessenberg[: step + 1, step] += overlap.cpu().numpy()
        hessenberg[step + 1, step] = float(image.norm())
        if not abs(hessenberg[step + 1, step]) > 1e-12 * np.abs(hessenberg).max():
            break
        basis.append(image / image.norm())
    values, vectors = np.linalg.eig(hessenberg[: step + 1, : step + 1])
    return values, vectors, known


class BlockArnoldi:
    """The same from several seeds, so that it finds a repeated value as often as it has seeds.

    `apply` maps rows to rows. The basis grows to `most` vectors, or just beyond.
    """

    def __init__(self, apply: Callable[[Tensor], Tensor], seeds: Tensor, most: int) -> None:
        self.apply, self.width, self.size = apply, len(seeds), 0
        self.most = min(most, seeds.shape[1] - 2 * self.width)
        self.basis = seeds.new_empty(self.most + 2 * self.width, seeds.shape[1])
        self.hessenberg = seeds.new_zeros(len(self.basis), len(self.basis))
        self.basis[: self.width] = torch.linalg.qr(seeds.T)[0].T

    @property
    def is_full(self) -> bool:
        return self.size >= self.most

    def step(self) -> None:
        start, end = self.size, self.size + self.width
        known, columns = self.basis[:end], self.hessenberg[:, start:end]
        rest = self.apply(self.basis[start:end])
        factor = torch.eye(self.width, dtype=rest.dtype, device=rest.device)
        # The second round also mends the directions that a spent block has taken from rounding.
        for _ in range(2):
            overlap = rest @ known.mH
            columns[:end] += overlap.T @ factor
            unit, upper = torch.linalg.qr((rest - overlap @ known).T)
            rest, factor = unit.T, upper @ factor
        self.basis[end : end + self.width], columns[end : end + self.width] = rest, factor
        self.size = end

    def pairs(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Ritz values, their relative residuals, and their vectors' images as rows of weights."""
        matrix = self.hessenberg[: self.size + self.width, : self.size].numpy(force=True)
        values, vectors = np.linalg.eig(matrix[: self.size])
        images = (matrix @ vectors / values).T
        return values, np.linalg.norm(images[:, self.size :], axis=1), images

    def vectors(self, weights: np.ndarray) -> Tensor:
        return torch.as_tensor(weights).to(self.basis) @ self.basis[: self.size + self.width]
