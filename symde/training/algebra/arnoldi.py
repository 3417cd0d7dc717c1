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
