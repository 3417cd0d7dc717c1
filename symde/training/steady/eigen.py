"""The start of an eigenproblem: the mode nearest the guess, and a size for it."""

from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from symde.compiler.program import Place, Probe, Program, Term
from symde.networks.features import gauss
from symde.networks.patches import lattice
from symde.training import findings
from symde.training.adaptation.reading import Reading
from symde.training.adaptation.refinement import refined
from symde.training.adaptation.starts import with_guesses
from symde.training.algebra.arnoldi import ritz_pairs
from symde.training.collocation.system import System
from symde.training.newton.iteration import GaussNewton, Scales
from symde.training.newton.linearisation import norm
from symde.training.newton.loop import Effort
from symde.training.newton.solver import Solver
from symde.training.spaces.pieces import Piece, assemble
from symde.training.spaces.space import Space
from symde.training.spaces.transfer import State

KRYLOV_STEPS = 24
# The mode is resolved this well before it is trusted to be the nearest.
TOLERANCE, REFINEMENTS = 1e-5, 12
EFFORT = Effort(1e-9, factorisations=6, shortest_step=0.2)


def prepare(space: Space, solver: Solver) -> tuple[Program, State, list[str]]:
    """The program with a normalisation, a start for it, and what to tell the user."""
    program = space.program
    shaped = any(field.guess and field.axes for field in program.fields)
    for _ in range(REFINEMENTS):
        start = with_guesses(State(space, space.blank()))
        start = start if shaped else _nearest_mode(start, solver)
        sized, start, notes = _normalised(start, keep_size=shaped)
        reading = Reading(solver.solve(sized.terms, start, EFFORT, check=False))
        excess = dict(enumerate(reading.excesses(TOLERANCE, np.zeros(1))))
        if not (mesh := refined(reading, excess, may_widen=True)):
            break
        space = space.on(mesh)
    return sized, reading.solved.state if reading.solved.converged else start, notes


def _constants(space: Space) -> Tensor:
    """A mask of the vector's entries that hold constants."""
    constants = [index for index, field in enumerate(space.program.fields) if not field.axes]
    return space.blank().bool().index_fill_(0, space.index[0, constants].flatten(), True)


def _nearest_mode(start: State, solver: Solver) -> State:
    """Arnoldi's iteration on the inverse of the operator, shifted by the guess."""
    space, program = start.space, start.space.program
    entry, constants = space.index[0, program.eigenvalue].flatten()[0], _constants(space)
    system = System(space, [term for term in program.terms if not term.normalises])
    # A guess that is exact would make the operator singular.
    base, nudge = start.vector.clone(), 1e-3 * (abs(float(start.vector[entry])) or 1.0)
    base[entry] += nudge / 7
    nudged = base.index_add(0, entry[None], base.new_tensor([nudge]))
    scales = Scales.unit(len(program.fields))
    model = GaussNewton(system, base, scales, EFFORT, solver.arithmetic, 0.0, solver.ledger).model
    noise = [
        torch.cos(3.0 * torch.arange(w.numel(), device=w.device).double() ** 1.5).view_as(w) + 0.3
        for w in model.weights
    ]

    def response(weighted: list[Tensor]) -> Tensor:
        return model.solve(weighted)[0].masked_fill(constants, 0)

    def apply(mode: Tensor) -> Tensor:
        pairs = zip(system.residuals(nudged + mode), system.residuals(base + mode), strict=True)
        return response(model.weigh([(a - b) / nudge for a, b in pairs]))

    first = response([part * (w > 0) for part, w in zip(noise, model.weights, strict=True)])
    values, vectors, known = ritz_pairs(apply, first, KRYLOV_STEPS)
    best = np.abs(values).argmax()
    base[entry] -= (1 / values[best]).real if values[best] else 0.0
    return State(space, base + space.tensor(vectors[:, best].real.copy()) @ known)


def _normalised(start: State, keep_size: bool) -> tuple[Program, State, list[str]]:
    """Scale a mode to its normalisation. Where the text gives none, its peak is set to one."""
    space, program = start.space, start.space.program
    field = next(index for index, own in enumerate(program.fields) if own.axes)
    peak, height = find_peak(start, field)

    def scaled(factor: float) -> Tensor:
        return torch.where(_constants(space), start.vector, factor * start.vector)

    if stated := [term for term in program.terms if term.normalises]:
        system, sign = System(space, stated), 1.0 if keep_size else np.sign(height)
        factors = [s * sign * 2.0**k / abs(height) for s in (1, -1) for k in range(-60, 60)]
        misses = [float(norm(system.residuals(scaled(factor)))) for factor in factors]
        return program, State(space, scaled(factors[int(np.nanargmin(misses))])), []
    name, zeros = program.fields[field].unknown, (0,) * len(peak)
    parts = [index for index, own in enumerate(program.fields) if own.unknown == name]
    probes = tuple(Probe(part, zeros, (None,) * len(peak)) for part in parts)
    label = findings.pinned(name, peak)
    pin = Term(
        lambda _, p: (p[0] - 1, *p[1:]), probes, Place(peak), (label,) * len(parts), True, True
    )
    note = findings.open_size(name, peak)
    return replace(program, terms=(*program.terms, pin)), State(space, scaled(1 / height)), [note]


def find_peak(state: State, field: int) -> tuple[tuple[float, ...], float]:
    """A point with short coordinates near which the field is largest, and its value there."""
    space, mesh = state.space, state.space.mesh
    lines = []
    for axis, radii in enumerate(mesh.radii):
        unit = 10 ** np.floor(np.log10(radii[:, None] / 30))
        lines.append(np.unique((mesh.points(axis, gauss(11)[0]) / unit).round() * unit))
    points = space.tensor(lattice(lines).reshape(-1, len(lines)))
    if region := space.program.region:
        points = points[region.inside(points.unbind(1), ())[0]]
    values = assemble([Piece(mesh, state.coefficients)], 0)(points)[:, field]
    best = int(values.abs().argmax())
    return tuple(float(f"{x:.12g}") for x in points[best].tolist()), float(values[best])
