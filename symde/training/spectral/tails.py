"""What the last modes along each axis say about the resolution, and the sizes that would suit."""

from math import log
from typing import TYPE_CHECKING

import numpy as np
import torch
from torch import Tensor

from symde.compiler.form import UnfitError
from symde.networks.features import Array
from symde.training.spectral.axes import size_for
from symde.training.stepping.space import beyond

if TYPE_CHECKING:
    from symde.training.spectral.space import Spectral

# The modes are judged in bands of this part of them. A narrower one could miss every harmonic.
BAND = 1 / 8
# What is cut off also comes back as an alias.
ALIASED = 1.5
# The part of the tolerance at which an axis aims when it grows, and when it shrinks.
AIM, SPARE = 0.15, 0.02
# Past these, patches that refine in one place are better: on a line, and between walls.
MOST_ON_A_LINE, MOST_BETWEEN_WALLS = 2048, 640


class SpectralTails:
    def __init__(self, space: "Spectral", series: Tensor, allowed: Array) -> None:
        self.space = space
        squares = series.real.square() + series.imag.square() if space.waves else series.square()
        squares = squares.flatten(0, 1)
        allowed, count = np.tile(allowed, len(series)), len(allowed)
        dims = range(1, squares.ndim)
        sums = [
            squares.sum([d for d in dims if d != own]) if len(dims) > 1 else squares for own in dims
        ]
        tables = np.split(torch.cat(sums, 1).numpy(force=True), np.cumsum(space.shape[1:-1]), 1)
        # Along each line, the squares of the modes. Shape: (function, field, degree).
        self.tables, excesses, self.falls = [], [], []
        for line, table in zip(space.lines, tables, strict=True):
            table = table * (1 + bool(space.waves)) / allowed[:, None] / allowed[:, None]
            top = line.count // (1 + line.about.periodic)
            table = np.array([np.bincount(line.degrees, own)[:top] for own in table])
            self.tables.append(table := table.reshape(len(series), count, -1))
            excess, fall = _beyond(table[0])
            excesses.append(excess)
            self.falls.append(fall)
        self.excesses, self.excess = excesses, float(np.linalg.norm(excesses))

    def finer(self, chases: int = 0) -> "Spectral":
        space, counts = self.space, [*self.space.counts]
        rows = zip(space.basis.axes, space.lines, self.excesses, self.falls, strict=True)
        for axis, line, excess, fall in rows:
            if excess > 2 * AIM:
                bands = log(excess / AIM) / -log(fall)
                counts[axis] = size_for(line.count * np.clip(1 + BAND * bands, 1.1, 2))
                most = MOST_ON_A_LINE if line.about.periodic else MOST_BETWEEN_WALLS
                if counts[axis] > most and (len(counts) == 1 or not line.about.periodic):
                    raise UnfitError("The solution is too steep for one patch.")
        return space.on(counts)

    def coarser(self) -> "Spectral | None":
        space, counts = self.space, [*self.space.counts]
        for axis, line, table in zip(space.basis.axes, space.lines, self.tables, strict=True):
            rests = table[..., ::-1].cumsum(axis=2).max(axis=(0, 1))
            each = 1 + line.about.periodic
            count = size_for(
                max(np.count_nonzero(rests > SPARE**2) * each / (1 - BAND), space.least[axis])
            )
            # A series that ends abruptly must end well before the last bands, or it looks cut off.
            while count < 0.8 * line.count:
                if max(_beyond(own[:, : count // each])[0] for own in table) < AIM:
                    counts[axis] = count
                    break
                count = size_for(count + 1)
        return None if counts == space.counts else space.on(counts)


def _beyond(squares: Array) -> tuple[float, float]:
    """From (field, degree): the size of what is cut off, and the fall from band to band."""
    width = max(round(BAND * (top := squares.shape[1])), 2)
    bands = np.pad(squares, ((0, 0), (3 * width, 0)))[:, -3 * width :]
    errors, falls = beyond(np.sqrt(bands.reshape(-1, 3, width).sum(axis=2)).T)
    return ALIASED * errors.max(), falls[errors.argmax()] ** (BAND * top / width)
