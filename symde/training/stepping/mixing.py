"""Corrections that shrink slowly, mixed with earlier ones."""

import numpy as np
import torch
from torch import Tensor

# So many earlier ones are kept.
MIXED = 6


class Mixer:
    """Anderson's method: the combination of the last iterates whose correction is least."""

    def __init__(self, weights: Tensor) -> None:
        self.weights = weights
        self.iterates: list[Tensor] = []
        self.corrections: list[Tensor] = []
        self.gram = np.zeros((0, 0))

    def __call__(self, increments: Tensor, correction: Tensor) -> Tensor:
        self.iterates = [*self.iterates[-MIXED:], increments - correction]
        self.corrections = [*self.corrections[-MIXED:], (correction * self.weights).view(-1)]
        row = torch.stack([own @ self.corrections[-1] for own in self.corrections])
        self.gram = np.pad(self.gram[-MIXED:, -MIXED:], (0, 1))
        self.gram[-1] = self.gram[:, -1] = row.numpy(force=True)
        lengths = np.sqrt(self.gram.diagonal()).clip(1e-300)
        unit = self.gram / np.outer(lengths, lengths) + 1e-12 * np.eye(len(lengths))
        shares = np.linalg.solve(unit, 1 / lengths) / lengths
        # As differences, so that what conditions give stays exact.
        mixed = self.iterates[-1].clone()
        for share, iterate in zip(shares[:-1] / shares.sum(), self.iterates, strict=False):
            mixed.add_(torch.sub(iterate, self.iterates[-1], out=correction), alpha=share)
        return mixed
