"""Where a solution on a line meets its obstacles, and the edges of patches that follow that."""

from functools import cached_property

import numpy as np
import torch

from symde.compiler.form import Springs
from symde.networks.features import Array
from symde.training.spaces.pieces import Piece, assemble
from symde.training.spaces.transfer import State

# A gap is read at so many points of a patch, and again so often between the two around a zero.
SAMPLES, ZOOMS = 33, 4
# A gap under this part of the solution is rounding. A true free boundary is so many times steeper.
ROUNDING, STEEP = 1e-13, 100.0
# Away from a layer, each patch is so many times longer. None is under a sliver of the layer.
GRADING, SLIVER = 5.0, 1e-2
# With more edges than this, the text holds a table, whose knots are too smooth to make layers.
MOST_KINKS = 50


class Gaps:
    """Those of one state. A spring is in use where its gap is under the `slack`."""

    def __init__(self, springs: Springs, state: State) -> None:
        self._springs, self._space = springs, (space := state.space)
        self._network = assemble([Piece(space.mesh, space.centred(state.coefficients))], 0)
        edges = space.mesh.edges[0]
        self._samples = np.unique(np.linspace(edges[:-1], edges[1:], SAMPLES))
        self.size = float(self._network(space.tensor(self._samples[:, None])).abs().max())
        self.slack = ROUNDING * self.size

    def __call__(self, x: Array) -> Array:
        """Shape: (gap, *points)."""
        points = self._space.tensor(x.reshape(-1, 1))
        found = torch.stack(self._springs.gaps(points.unbind(1), self._network(points).unbind(1)))
        return found.numpy(force=True).reshape(len(found), *x.shape)

    @cached_property
    def boundaries(self) -> Array:
        """Where a spring comes into use."""
        x, found = np.union1d(self._samples, self._dips()), []
        for index, own in enumerate(self(x)):
            turns = np.flatnonzero(np.diff(own < self.slack))
            low, high, rows = x[turns], x[turns + 1], np.arange(len(turns))
            for _ in range(ZOOMS * bool(len(turns))):
                between = np.linspace(low, high, SAMPLES).T
                first = np.diff(self(between)[index] < self.slack).argmax(axis=1)
                low, high = between[rows, first], between[rows, first + 1]
            found.append((low + high) / 2)
        return np.sort(np.concatenate(found))

    def stands(self, before: "Gaps", width: float) -> bool:
        """Whether no free boundary has moved. One that creeps moves the solution only faintly."""
        if not len(x := self.boundaries):
            return True
        low, high = self._samples[[0, -1]]
        rises = self((x + width).clip(max=high)) - self((x - width).clip(min=low))
        is_near = np.abs(self(x)) <= np.abs(rises)
        is_steep = (is_near & (np.abs(rises) > STEEP * self.slack)).any(axis=0)
        distances = np.abs(x[:, None] - before.boundaries).min(axis=1, initial=np.inf)
        return not (is_steep & (distances > width / 2)).any()

    def edges(self, stated: Array, width: float, kept: Array) -> Array:
        """The `stated` ones, each free boundary, and those around layers of a width.

        Of the `kept` ones, all are added that make no sliver.
        """
        # Where an end or a kink touches, a force at that point makes a layer too.
        kinks = stated if len(stated) <= MOST_KINKS else stated[[0, -1]]
        layers = np.union1d(self.boundaries, kinks[(self(kinks) < -self.slack).any(axis=0)])
        edges, wanted, distance = stated, [(self.boundaries, SLIVER * width)], GRADING * width
        while distance < self._springs.length:
            wanted.append((np.add.outer(layers, [-distance, distance]).ravel(), distance / 2))
            distance *= GRADING
        for points, room in (*wanted, (kept, SLIVER * width)):
            for x in points[(edges[0] < points) & (points < edges[-1])]:
                if np.abs(edges - x).min() > room:
                    edges = np.insert(edges, np.searchsorted(edges, x), x)
        return edges

    def _dips(self) -> Array:
        """Where a gap is least between samples, for an obstacle may be barely touched."""
        x, found = self._samples, []
        for index, own in enumerate(self(x)):
            middle = own[1:-1]
            dips = np.flatnonzero((middle > self.slack) & (middle < own[:-2]) & (middle <= own[2:]))
            low, high, rows = x[dips], x[dips + 2], np.arange(len(dips))
            for _ in range(ZOOMS * bool(len(dips))):
                between = np.linspace(low, high, SAMPLES).T
                least = self(between)[index].argmin(axis=1).clip(1, SAMPLES - 2)
                low, high = between[rows, least - 1], between[rows, least + 1]
            found.append((low + high) / 2)
        return np.concatenate(found)
