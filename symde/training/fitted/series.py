"""Functions and missing conditions that data decide: polynomials whose weights are fitted.

A function with as many weights as the mesh has would be more than any data can tell. The degree
rises while the fits draw together, and how far the nearest two stay apart counts as their error.
"""

from dataclasses import replace
from math import inf

import numpy as np
import torch

from symde.errors import ConvergenceError
from symde.meshing.simplex import Array, Indices
from symde.networks.narrow import HIGHEST, chebyshev_products
from symde.training.findings import cannot_determine
from symde.training.fitted.fits import Fits, UndeterminedError
from symde.training.fitted.solver import Solved, System
from symde.training.fitted.space import Space, State, node_points

# The degree rises by two, since a symmetric function has nothing of every other.
RISE = 2
# So many degrees in a row may bring the fits no nearer before noise is taken to have won.
PATIENCE = 2
# On a side, polynomials repeat each other. They are told apart down to this part of their size.
RANK = 1e-8


class Series(Fits):
    """With nothing open but constants, it is their fit alone."""

    bases: tuple[tuple[int, Indices, Array], ...] = ()
    lowest = 0

    def solve(self, system: System, start: State) -> Solved:
        if not system.equations.open:
            return super().solve(system, start)
        readings = sum(len(term.place.points) for term in self.program.terms)
        best, last, since, reported = None, None, 0, (self.notes, self.standard_errors)
        for degree in range(self.lowest, HIGHEST + 1, RISE):
            pairs = system.equations.open.items()
            self.bases = tuple(
                (f, own, self._basis(start.space, f, own, degree)) for f, own in pairs
            )
            if len(self._names) > readings or since == PATIENCE:
                break
            try:
                solved = super().solve(system, self._projected(last or start))
            except ConvergenceError:
                if not best:
                    raise
                break
            if not solved.converged:
                return best or solved
            apart = max(solved.left, self._apart(solved.state, last))
            last, since = solved.state, since + 1
            if not best or apart < best.left:
                best, since = replace(solved, left=apart), 0
                self.lowest, reported = max(degree - RISE, 0), (self.notes, self.standard_errors)
            if apart < self.target:
                break
        if not best:
            raise UndeterminedError(cannot_determine([*dict.fromkeys(self._names)]))
        self.notes, self.standard_errors = reported
        return replace(best, left=min(best.left, 1.0))

    def _basis(self, space: Space, field: int, entries: Indices, degree: int) -> Array:
        """Orthogonal on the entries, and of mean square one. Shape: (polynomial, entry)."""
        points = np.zeros((space.size + 1, space.mesh.dimension))
        points[space.index[field]] = node_points(space.mesh, space.degrees[field])
        points = points[entries][:, [*self.program.fields[field].axes]]
        low, high = points.min(axis=0), points.max(axis=0)
        points = (2 * points - low - high) / (high - low + RANK * space.mesh.length)
        rows = chebyshev_products(torch.from_numpy(points), degree).numpy().T
        _, sizes, basis = np.linalg.svd(rows, full_matrices=False)
        return basis[sizes > RANK * sizes[0]] * len(entries) ** 0.5

    def _projected(self, state: State) -> State:
        vector = state.vector.numpy(force=True).copy()
        for _, entries, basis in self.bases:
            vector[entries] = basis @ vector[entries] @ basis / len(entries)
        return State(state.space, state.space.tensor(vector))

    def _apart(self, state: State, last: State | None) -> float:
        if not last:
            return inf
        fields = [field for field, _, _ in self.bases]
        moves, sizes = (
            state.space.sizes(own)[fields] for own in (state.vector - last.vector, state.vector)
        )
        return float((moves / sizes.clip(1e-300)).max())

    def _directions(self, space: Space) -> Array:
        found = [super()._directions(space)]
        for _, entries, basis in self.bases:
            found.append(np.zeros((len(basis), space.size + 1)))
            found[-1][:, entries] = basis
        return np.concatenate(found)

    @property
    def _names(self) -> list[str]:
        fields = self.program.fields
        return super()._names + [fields[f].unknown for f, _, basis in self.bases for _ in basis]
