"""The same modes in two solves, so that each has its own estimate."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from scipy.linalg import eigh
from scipy.optimize import linear_sum_assignment
from scipy.sparse.csgraph import connected_components
from torch import Tensor

from symde.errors import ConvergenceError
from symde.training.adaptation.spectrum import Pairs, Pencil
from symde.training.algebra.numbers import Numbers

# Eigenvalues that differ by less than the first part are one, and by more than the second never.
SAME, DISTINCT = 1e-10, 1e-2
# A mode is resolved if two solves differ by less than this part of it.
RESOLVED = 1e-3
# Both solves share some rounding: against each eigenvalue, and against the largest.
FLOOR, ROUNDING = 3e-13, 2e-16

# The factor that gives a mode its size, or None if there is none.
Sizing = Callable[[Tensor], complex | None]


@dataclass(frozen=True)
class Match:
    """A mode, and the nearest that the coarser solve has among its `kin`.

    `scale` is what the eigenvalue is measured against. `left` is the error that their difference
    cannot show, and `apart` that difference.
    """

    value: complex
    fine: Tensor
    coarse: Tensor
    kin: np.ndarray
    scale: float
    left: float
    apart: float

    def normalised(self, numbers: Numbers, sizing: Sizing, name: str) -> "Match":
        fine, coarse = sizing(self.fine), sizing(self.coarse)
        if fine and coarse and not abs(coarse / fine - 1) > max(RESOLVED, 1e4 * self.apart):
            return replace(
                self, fine=numbers.times(self.fine, fine), coarse=numbers.times(self.coarse, coarse)
            )
        if self.apart > RESOLVED:
            return replace(self, left=np.inf)
        value = self.value if numbers.is_complex else self.value.real
        raise ConvergenceError(
            f"No multiple of the mode with {name} = {value:.6g} meets the condition that sets its "
            "size. Leave that condition out, or use an integral of the mode's square."
        )


def matched(
    pencil: Pencil, fine: Pairs, coarse: Pairs, count: int, blur: float = 0.0
) -> list[Match]:
    """The `count` nearest. All vectors are in the pencil's space, and `blur` is its sides' error.

    Eigenvalues that the solves cannot tell apart count as one, and get orthogonal modes.
    """
    distances = np.abs(fine.values[:, None] - coarse.values)
    rows, columns = linear_sum_assignment(distances**2)
    partners = distances.argmin(axis=1)
    partners[rows] = columns
    moves = distances[range(len(partners)), partners] / fine.scales
    # A neighbour that the coarser solve lacks has not moved that far.
    moves[fine.wanted :] = 0
    reach = (moves.clip(max=DISTINCT) + max(SAME, blur)) * fine.scales
    gaps = np.abs(fine.values[:, None] - fine.values)
    labels = connected_components(gaps <= reach[:, None] + reach)[1]
    found: list[Match] = []
    for label in dict.fromkeys(labels[:count].tolist()):
        group = np.flatnonzero(labels == label)
        is_near = distances[group].min(axis=0) <= reach[group].max()
        kin = np.union1d(partners[group], np.flatnonzero(is_near))
        found += _of_group(pencil, fine, coarse, group, kin, coarse.values[partners[group]])
    return found[:count]


def _of_group(
    pencil: Pencil, fine: Pairs, coarse: Pairs, group: np.ndarray, kin: np.ndarray, old: np.ndarray
) -> Iterator[Match]:
    numbers, value = pencil.numbers, complex(fine.values[group].mean())
    vectors, values = _sampled(pencil, [fine.vectors[i] for i in group])
    others, earlier = _sampled(pencil, [coarse.vectors[i] for i in kin])
    scale = float(fine.scales[group].max())
    left = max(np.abs(fine.values[group] - value).max() / scale, fine.misses[group].max())
    left = max(left, FLOOR, ROUNDING * np.abs(fine.values).max() / scale)
    before = complex(old[np.abs(old - value).argmax()])
    for weights in _orthogonal(values, pencil.points):
        own = weights @ values
        nearest = np.linalg.lstsq(earlier.T, own, rcond=1e-9)[0]
        yield Match(
            value,
            numbers.at(numbers.combined(weights, vectors), value),
            numbers.at(numbers.combined(nearest, others), before),
            kin,
            scale,
            float(left),
            float(np.linalg.norm(own - nearest @ earlier) / np.linalg.norm(own)),
        )


def _sampled(pencil: Pencil, vectors: Sequence[Tensor]) -> tuple[Tensor, np.ndarray]:
    """The vectors in the problem's numbers, and their samples, as rows."""
    samples = np.array([pencil.samples(own) for own in vectors])
    if pencil.numbers.is_complex:
        samples = samples[:, ::2] + 1j * samples[:, 1::2]
    return pencil.numbers.joined(torch.stack([*vectors])), samples.reshape(len(vectors), -1)


def _orthogonal(samples: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Rows of weights. Of all orthonormal sets, this one lines up with the axes, as in a book."""
    lengths, turn = np.linalg.eigh(samples.conj() @ samples.T)
    white = (turn / np.sqrt(lengths.clip(1e-14 * lengths.max()))).T
    if len(samples) == 1:
        return white
    unit = (white @ samples).reshape(len(samples), -1, points.shape[1])
    density = np.square(np.abs(unit)).sum(axis=(0, 1))
    offsets = points - (points @ density / density.sum())[:, None]
    tilt = 2.3 ** np.arange(len(points)) @ offsets**2
    moments = unit.conj().reshape(len(unit), -1) @ (unit * tilt).reshape(len(unit), -1).T
    return eigh(moments)[1].T @ white


def require_real(fine: Pairs, coarse: Pairs, count: int, name: str) -> None:
    """A real problem's modes may come in complex pairs, which its unknowns cannot hold."""
    for value, scale in zip(fine.values[:count], fine.scales, strict=False):
        move = np.abs(coarse.values - value).min()
        if abs(value.imag) > max(move / RESOLVED, 1e-6 * scale):
            raise ConvergenceError(
                f"The eigenvalue {value:.6g} is among the nearest, and is not real. To allow that, "
                f"give a complex guess, as in:  {name} ~ {value.real:.3g} + {abs(value.imag):.3g}*I"
            )
