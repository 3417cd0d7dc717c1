"""The solution of a boundary-value problem that lasts as its range grows.

A long range often stands for an infinite one, as in the similarity equations of boundary layers.
It then has solutions, with reversed flow, that depend on its length and that nobody means. On a
short range the highest derivatives rule, and there is one solution.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from torch import Tensor

from symde.compiler.program import Probe, Program
from symde.training.adaptation.reading import Reading
from symde.training.adaptation.refinement import first_mesh
from symde.training.adaptation.starts import starts
from symde.training.branches import LONGEST_STEP, MOST_STEPS, Pace
from symde.training.newton.solver import Solver
from symde.training.spaces.pieces import Piece, assemble
from symde.training.spaces.space import Space
from symde.training.spaces.transfer import State, interpolate
from symde.training.steady.paths import PATH_EFFORT, leap, resolve

# A solution lasts if a longer range moves it by less than this part of its size.
LASTING = 0.1
# Once it moves by less than this, an infinite range is reached in one step.
SETTLED = 1e-6
# The first length is one on which the solution is this near its start.
NEAR = 0.05
# Lengths grow by at most the first factor, and by at least the second.
FASTEST, SLOWEST = 2.0, 1.02
# Tries that fail as often as not must still lengthen the range by this factor between them.
HEADWAY = 1.5


def lengthened(space: Space, solver: Solver) -> Reading | None:
    """Lengthen an ODE's range away from the end that is nearer zero."""
    program, whole = space.program, space.program.axes[0].high - space.program.axes[0].low
    if not _has_two_ends(program) or not (first := _shortest(space, solver)):
        return None
    (length, state), growth, moved = first, FASTEST, np.inf
    pace = Pace(np.log(HEADWAY))
    for _ in range(MOST_STEPS):
        is_settled = moved < SETTLED and space.mesh.is_infinite
        trial = whole if is_settled else min(length * growth, whole)
        start = _extended(state, _shortened(space, trial))
        reading, sound = resolve(start.space.program.terms, start, solver, PATH_EFFORT)
        moved = leap(start, reading.solved.state) if sound else np.inf
        if moved > LONGEST_STEP or reading.solved.strayed:
            if is_settled:  # The solution is known, and only the far cut-off can be at fault.
                return Reading(replace(reading.solved, converged=False))
            pace.gains.append(0.0 if sound and not reading.solved.strayed else None)
            moved = np.inf
            if (growth := growth**0.5) < SLOWEST or pace.is_stalled:
                break
        elif trial < whole:
            pace.gains.append(np.log(trial / length))
            length, state, growth = trial, reading.solved.state, min(growth**2, FASTEST)
        elif moved < LASTING * (1 - length / whole) * 2:
            return reading
        else:
            break
    solver.forget()
    return None


def _has_two_ends(program: Program) -> bool:
    axis, *others = program.axes
    if others or axis.periodic or axis.ends or any(f.cuts or not f.axes for f in program.fields):
        return False
    if axis.is_far(axis.low) and axis.is_far(axis.high):
        return False
    return all(
        isinstance(probe, Probe)
        and not probe.moved
        and {term.place.fixed[0], probe.at[0]} <= {None, axis.low, axis.high}
        for term in program.terms
        for probe in term.probes
    )


def _shortened(space: Space, length: float) -> Space:
    (axis,) = space.program.axes
    if length >= axis.high - axis.low:
        return space
    is_upward = abs(axis.low) <= abs(axis.high)
    low, high = (axis.low, axis.low + length) if is_upward else (axis.high - length, axis.high)
    edges = tuple(edge for edge in axis.edges if low + 1e-3 * length < edge < high - 1e-3 * length)
    program = space.program.within((replace(axis, low=low, high=high, edges=edges, focus=None),))
    return Space(program, first_mesh(program), space.device)


def _shortest(space: Space, solver: Solver) -> tuple[float, State] | None:
    """A length on which the lower-order terms hardly count, and the solution there."""
    for length in space.mesh.span(0) / 8.0 ** np.arange(1, 6):
        solver.forget()
        short = _shortened(space, length)
        start = next(starts(short, short.program.terms, None, solver.ledger))
        reading, sound = resolve(short.program.terms, start, solver, PATH_EFFORT)
        if sound and not reading.solved.strayed and leap(start, reading.solved.state) < NEAR:
            return float(length), reading.solved.state
    return None


def _extended(state: State, space: Space) -> State:
    """On the old patches and the new: level beyond the old end, or straight if of third order."""
    old, new = state.space.mesh.edges[0], space.mesh.edges[0]
    network = assemble([Piece(state.space.mesh, state.coefficients)], 0)

    def values(coordinates: Sequence[Tensor]) -> list[Tensor]:
        (x,) = coordinates
        near = x.clamp(old[0], old[-1])
        requests = [(field, (order,)) for field in range(len(space.orders[0])) for order in (0, 1)]
        found = [own.view_as(x) for own in network.derivatives(near.reshape(-1, 1), requests)]
        triples = zip(found[::2], found[1::2], space.orders[0], strict=True)
        return [value + (order > 2) * slope * (x - near) for value, slope, order in triples]

    reach = 1e-3 * (old[-1] - old[0])
    apart = np.abs(old[:, None] - new).min(axis=1) > np.minimum(reach, np.diff(old).min() / 4)
    return interpolate(values, space.on(space.mesh.with_edges(0, np.union1d(old[apart], new))))
