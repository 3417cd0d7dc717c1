"""The error estimate: solve again with a wider network, and measure the difference."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from symde.compiler.program import Term
from symde.networks.features import Array
from symde.training.adaptation.blindness import shared_errors
from symde.training.adaptation.reading import Reading
from symde.training.adaptation.refinement import widened
from symde.training.newton.loop import Effort
from symde.training.newton.solver import Solver
from symde.training.spaces.mesh import Mesh
from symde.training.spaces.pieces import Piece
from symde.training.spaces.transfer import State, transfer

# A field under this part of its reach, on which the two solves do not agree, is zero.
NEGLIGIBLE = 1e-7
# The error that a residual stands for. Most of it is ripple, which moves the solution little.
MISFIT_ERROR = 0.02
# No estimate is smaller: the two solves share some of their rounding.
FLOOR = 1e-14


@dataclass(frozen=True)
class Slab:
    """Both solves on one mesh. The arrays hold a root mean square for each field."""

    narrow: Piece
    wide: Piece
    sizes: Array
    reach: Array
    differences: Array
    misfit: float
    conflict: float
    notes: tuple[str, ...]

    @property
    def mesh(self) -> Mesh:
        return self.wide.mesh


def check(
    narrow: Reading,
    terms: Sequence[Term],
    solver: Solver,
    effort: Effort,
    marching: int | None = None,
    before: State | None = None,
) -> tuple[Slab, Reading]:
    """Solve on the same patches with more features.

    The wider network continues its own slab `before`, so that errors add up as they really do.
    """
    space = narrow.space.on(widened(narrow.space, marching))
    start = first = transfer(narrow.solved.state, space)
    if before:
        start = first.handed(transfer(before, space, onward=True))
    wide = Reading(solver.solve(terms, start, effort, check=True))
    return compared(narrow, first, wide, marching), wide


def compared(narrow: Reading, first: State, wide: Reading, marching: int | None = None) -> Slab:
    """`first` is the narrow solve in the wide one's space."""
    space = wide.space
    answer = space.centred(wide.solved.state.coefficients)
    change = space.centred(space.coefficients(wide.solved.state.vector - first.vector))
    sizes, differences = wide.magnitudes(answer), wide.magnitudes(change)
    if marching is None:
        differences = shared_errors(wide, differences)
    pieces = Piece(narrow.space.mesh, narrow.solved.state.coefficients), Piece(space.mesh, answer)
    reach = np.maximum(narrow.reach, wide.sizes)
    # Whatever an ODE's slab misses is carried on, however short the slab.
    conflict = wide.misfit if marching is not None and len(space.orders) == 1 else wide.conflict
    notes = tuple(pole.note(space) for pole in wide.poles)
    return Slab(*pieces, sizes, reach, differences, wide.misfit, conflict, notes)


def unchecked(piece: Piece) -> Slab:
    """A solve that there was no time to check: its error is unknown."""
    ones = np.ones(piece.coefficients.shape[1])
    return Slab(piece, piece, ones, ones, ones, 0.0, np.inf, ())


def estimate(slabs: Sequence[Slab]) -> float:
    """The relative L2 error of the worst unknown."""
    shares = np.array([slab.mesh.volume for slab in slabs])
    shares /= shares.sum()
    table = np.array([(slab.sizes, slab.reach, slab.differences) for slab in slabs])
    top = np.maximum(table.max(axis=(0, 1)), 1e-300)
    sizes, reach, differences = np.sqrt(np.tensordot(shares, (table / top) ** 2, 1))
    zero = (sizes < NEGLIGIBLE * reach) & (differences > 0.1 * sizes) | (sizes < FLOOR * reach)
    errors = differences / np.maximum(np.where(zero, reach, sizes), 1e-300)
    # Residuals are relative to their own slab, which may be far smaller than the whole.
    heights = (table[:, 1] / top).max(axis=1)
    misfit = MISFIT_ERROR * np.sqrt(shares @ (heights * [slab.misfit for slab in slabs]) ** 2)
    conflict = (heights * [slab.conflict for slab in slabs]).max()
    worst = float(np.max([*errors, misfit, conflict, FLOOR]))
    return worst if worst < 1e12 else np.inf
