"""The free motions of linear equations in time, with constant factors."""

import numpy as np


def exponents(matrices: np.ndarray, length: float) -> np.ndarray:
    """Those of the free motions over a length of time, for matrices (order, ..., row, field)."""
    top, count, shift = len(matrices) - 1, matrices.shape[-1], -1.1 - 0.4j
    scaled = [own / length**order for order, own in enumerate(matrices)]
    # As a first order: the motions are where `fixed + exponent*moving` is singular.
    fixed = np.zeros((*matrices.shape[1:-2], top * count, top * count), complex)
    moving = fixed + np.eye(top * count)
    fixed[..., :-count, count:] = -np.eye((top - 1) * count)
    fixed[..., -count:, :], moving[..., -count:, -count:] = (
        np.concatenate(scaled[:-1], -1),
        scaled[-1],
    )
    shifted = (fixed + shift * moving).reshape(-1, *fixed.shape[-2:])
    is_regular = np.linalg.slogdet(shifted)[0] != 0
    ratios = np.linalg.solve(shifted[is_regular], moving.reshape(shifted.shape)[is_regular])
    inverses = np.linalg.eigvals(np.nan_to_num(ratios))
    # A constraint has infinite ones, which rounding makes merely huge.
    return shift - 1 / inverses[np.abs(inverses) > 1e-6]
