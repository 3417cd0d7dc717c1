"""The slopes of all stages of a slab as one band matrix."""

from collections.abc import Callable

import numpy as np
from scipy.linalg.lapack import get_lapack_funcs

from symde.networks.features import Array
from symde.training.line.equations import Linearised
from symde.training.line.mesh import Mesh


class Band:
    """Its rows run through the stages, then the fields, then the nodes. Those of a ring go up both
    of its halves in turn. `given` (field, node) marks the weights that stay as they are.
    """

    def __init__(self, mesh: Mesh, given: np.ndarray, stages: int) -> None:
        self.given, self.nodes, fields = given, mesh.nodes, len(given)
        ranks = np.arange(mesh.count)
        if mesh.is_ring:
            ranks = np.minimum(2 * ranks, 2 * (mesh.count - ranks) - 1)
        # Shape: (stage, field, node).
        self.rows = (ranks * fields + np.arange(fields)[:, None]) * stages
        self.rows = self.rows + np.arange(stages)[:, None, None]
        self.width = (mesh.degree * (1 + mesh.is_ring) * fields + fields - 1) * stages
        self.height = 3 * self.width + 1

    def _spots(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """Where LAPACK keeps these entries."""
        return (columns * (self.height - 1) + 2 * self.width + rows).ravel()

    def factorised(self, found: Linearised, rates: np.ndarray) -> Callable[[Array], Array]:
        """`rates` (stage, stage) differentiates in time. It solves for (stage, field, node)."""
        rows, is_free = self.rows, ~self.given
        fixed = rows[:, self.given]
        spots, values = [self._spots(fixed, fixed)], [np.ones(fixed.size)]
        for (row, field), block in found.blocks.items():
            own, other = rows[:, row, self.nodes], rows[:, field, self.nodes]
            spots.append(self._spots(own[..., None], other[..., None, :]))
            values.append((block * is_free[row, self.nodes, None]).ravel())
        for (row, field, order), factor in found.points.items():
            spots.append(self._spots(rows[:, None, row], rows[None, :, field]))
            shares = np.linalg.matrix_power(rates, order)[..., None]
            values.append((shares * (factor * is_free[row])[:, None]).ravel())
        band = np.zeros(rows.size * self.height, rates.dtype)
        np.add.at(band, np.concatenate(spots), np.concatenate(values))
        factorise, substitute = get_lapack_funcs(("gbtrf", "gbtrs"), (band,))
        widths = self.width, self.width
        factors, pivots, fault = factorise(
            band.reshape(rows.size, -1).T, *widths, overwrite_ab=True
        )

        def solve(residual: Array) -> Array:
            right = np.empty(rows.size, rates.dtype)
            right[rows] = residual * is_free
            return substitute(factors, *widths, right, pivots)[0][rows] * (
                np.nan if fault else is_free
            )

        return solve
