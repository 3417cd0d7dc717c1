"""The gradient of a solution on one grid, by the transposed least squares."""

from dataclasses import replace

import numpy as np
import torch
from torch import Tensor, nn

from symde.compiler.form import UnfitError
from symde.compiler.program import Program
from symde.errors import ConvergenceError
from symde.networks.patches import PatchNetwork
from symde.training.adaptation.growth import is_magnifying
from symde.training.adaptation.reading import Reading
from symde.training.adaptation.refinement import refined
from symde.training.collocation.system import Residuals, System
from symde.training.implicit import FAINT, UNIQUE, UNRESOLVED, implicit, pushed, with_weights
from symde.training.loop import Ledger
from symde.training.newton.iteration import GaussNewton, Scales
from symde.training.newton.linearisation import Linearisation
from symde.training.newton.loop import Effort
from symde.training.newton.solver import Solved, Solver
from symde.training.spaces.mesh import Mesh
from symde.training.spaces.pieces import Piece, assemble
from symde.training.spaces.space import Space
from symde.training.spaces.transfer import State, from_features, transfer

MOST_ITERATIONS = 300
# The transposed solve goes on to the first, and is refused over the second.
SETTLED, UNSETTLED = 1e-11, 1e-7


def tracked(
    program: Program,
    pieces: list[Piece],
    heading: tuple[int, int] | None,
    tolerance: float,
    device: torch.device,
    ledger: Ledger,
) -> tuple[Space, Tensor]:
    """A space, and the solution's weights on it with their graph.

    The program's terms read the binding of its twin. The pieces follow each other on a line, or
    are one. An evolution has a `heading`: its axis, and its direction.
    """
    assert program.twin
    network = assemble(pieces, 0)
    edges = [np.unique(np.concatenate(own)) for own in zip(*network.grids, strict=True)]
    space = Space(program, replace(pieces[0].mesh, edges=tuple(edges)), device)
    state, binding = from_features(space, network.weights.detach().clone()), program.twin.binding
    arithmetic, scales = Solver(ledger, program).arithmetic, Scales.unit(len(program.fields))
    effort = Effort(1e-9, factorisations=1, shortest_step=1.0)
    while True:
        system = System(state.space, program.terms)
        ledger.limits.require(system.space.numbering.size, 16 * system.plan.memory)
        model = GaussNewton(system, state.vector, scales, effort, arithmetic, 0.0, ledger).model
        with binding.recording():
            residuals = system.residuals(state.vector)
        if not (mesh := _finer(model, state, model.weigh(pushed(residuals, binding)), tolerance)):
            break
        if ledger.work > ledger.limits.work * 2:
            raise ConvergenceError(UNRESOLVED)
        state = transfer(state, state.space.on(mesh))
    if heading and is_magnifying(model, state, *heading):
        raise UnfitError(
            "There is no gradient here: a change of the solution grows too much over this range. "
            "Shorten it."
        )
    if program.eigenvalue is not None and model.lost_mode is not None:
        raise ConvergenceError(UNIQUE)
    with binding.recording():
        vector = implicit(state.vector, residuals, lambda own: _pulled(model, own))
        return state.space, state.space.centred(state.space.coefficients(vector))


def tracked_network(space: Space, weights: Tensor, like: PatchNetwork) -> nn.Module:
    """On the ranges of the plain network, whose unknown ends have been put in."""
    lows, highs = like.corners()
    grid = tuple(
        low + (high - low) * edges if about.ends else edges
        for edges, about, low, high in zip(
            space.mesh.edges, space.program.axes, lows.min(axis=0), highs.max(axis=0), strict=True
        )
    )
    return with_weights(PatchNetwork([grid], 0, weights.detach()), weights=weights)


def _finer(model: Linearisation, at: State, load: Residuals, tolerance: float) -> Mesh | None:
    """A mesh that resolves the answer to a load better, if it needs one."""
    change = State(at.space, model.solve(load)[0])
    if not change.vector.any():
        return None
    floors = FAINT * at.space.sizes(at.vector)
    unit = max(float((at.space.sizes(change.vector) / model.scales).max()), FAINT)
    misses = [(a - b) / unit for a, b in zip(load, model.image(change.vector), strict=True)]
    reading = Reading(Solved(change, True, model.system, model, misses, None, None, False))
    excess = dict(enumerate(reading.excesses(tolerance, floors)))
    if (
        not (mesh := refined(reading, excess, may_widen=True))
        and reading.conflict > 100 * tolerance
    ):
        raise ConvergenceError(UNRESOLVED)
    return mesh


def _pulled(model: Linearisation, gradient: Tensor) -> Residuals:
    """The least rows whose transposed image is the gradient, by conjugate gradients."""
    rest, rows = gradient.clone(), [torch.zeros_like(own) for own in model.weights]
    direction, first = model.factor.solve(rest.clone())
    length = first
    for _ in range(MOST_ITERATIONS):
        if not length > SETTLED * first:
            break
        image = model.image(direction)
        stride = length**2 / sum(own.square().sum() for own in image)
        rows = [own - stride * part for own, part in zip(rows, image, strict=True)]
        rest -= stride * model.transposed(image)
        onward, shorter = model.factor.solve(rest.clone())
        direction, length = onward + (shorter / length) ** 2 * direction, shorter
    if first.isfinite() and not length <= UNSETTLED * first:
        raise ConvergenceError(UNIQUE)
    return model.weigh(rows if first.isfinite() else [own + torch.nan for own in rows])
