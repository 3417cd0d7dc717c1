"""The first mesh, fine enough to see the data, and the first solution on it."""

from collections.abc import Callable, Iterator
from math import inf

import numpy as np
import torch
from torch import Tensor

from symde.compiler.form import Feature, Rows
from symde.meshing import simplex
from symde.meshing.bisection import Mask, Mesh
from symde.training.fitted import site as sites
from symde.training.fitted.equations import Equations
from symde.training.fitted.integrands import Inertia
from symde.training.fitted.solver import Solved, System, solve
from symde.training.fitted.space import Space, State, node_points
from symde.training.loop import Ledger
from symde.training.newton.loop import Effort

# The data are sampled at about so many points, and the mesh is halved at most so often for them.
SAMPLES, HALVINGS = 30_000, 24
# A patch hides a peak if its own points miss more than this part of the data's range.
HIDDEN = 0.5
FIRST_EFFORT = Effort(1e-7, factorisations=14, shortest_step=0.03, rounding=1e-7)
STEP_EFFORT = Effort(1e-3, factorisations=4, shortest_step=0.4)
# Steps in pseudo-time: the first as a part of the time that diffusion takes, and the most.
FIRST_STEP, MOST_STEPS = 1e-3, 60


def seeing(space: Space) -> Mesh:
    """The mesh, refined until its points see every narrow peak of the data."""
    for _ in range(HALVINGS if space.form.features else 0):
        marked = np.any([_hiding(space, own) for own in space.form.features], axis=0)
        if not marked.any():
            break
        space = space.on(
            space.mesh.halved(marked[:, None].repeat(space.mesh.edges.shape[1], 1)), space.degree
        )
    return space.mesh


def _hiding(space: Space, feature: Feature) -> Mask:
    mesh, parts = space.mesh, space.parts
    rows = Rows(feature.kernel, (), (), True, feature.mask, feature.surface, True)
    is_inside = feature.surface is None
    marks = parts.within(rows)[mesh.roots] if is_inside else mesh.inherited(parts.facets(rows))
    hiding = np.zeros(len(mesh.cells), dtype=bool)
    if not marks.any():
        return hiding
    dense = int((SAMPLES / marks.sum()) ** (1 / (mesh.dimension - 1 + is_inside)))
    extremes = []
    for count in (space.degree + 1, int(np.clip(dense, 2 * space.degree, 64))):
        found = (sites.in_cells if is_inside else sites.on_facets)(space, marks, count)
        own = [
            _extremes(
                torch.stack(
                    torch.broadcast_tensors(*feature.kernel(s.coordinates, ()), s.coordinates[0])[
                        :-1
                    ]
                )
            )
            for s in found
        ]
        cells = np.concatenate([site.frame.cells for site in found])
        extremes.append(
            torch.cat(own, dim=2).numpy(force=True)[..., np.argsort(cells, kind="stable")]
        )
    (low, high), (least, most) = extremes
    spread = most.max(axis=1, keepdims=True) - least.min(axis=1, keepdims=True)
    missed = np.maximum(most - high, low - least) > HIDDEN * spread
    # A pole is never seen whole, and is left to the grading.
    missed &= np.maximum(most - high, low - least) > 3 * (high - low)
    hiding[np.sort(cells)[missed.any(axis=0)]] = True
    return hiding


def _extremes(values: Tensor) -> Tensor:
    return torch.stack(values.nan_to_num(0.0, 0.0, 0.0).aminmax(dim=2))


def guessed(state: State) -> State:
    """With each field that has a guess at that guess."""
    space, nodal = state.space, state.space.nodal(state.vector)
    for field, about in enumerate(space.parts.program.fields):
        if about.guess:
            points = space.tensor(node_points(space.mesh, space.degrees[field]))
            values = about.guess(points.unbind(2), ())[0].expand(points.shape[:2])
            nodal[field] = values.nan_to_num(0.0, 0.0, 0.0).numpy(force=True)
    return State(space, space.packed(nodal))


def _starts(space: Space, ledger: Ledger) -> Iterator[State]:
    """The smoothest function that takes the given values; that lifted off zero; and with a dome.

    The dome gives slopes to an equation that has no stiffness without them.
    """
    smooth = Space(space.parts.smoothed(), space.mesh, space.degree, space.device)
    system = System(Equations(smooth, space.form.constants))
    plain = solve(system, State(smooth, smooth.blank()), Effort(inf, 1, 1.0), Ledger())
    start = guessed(State(space, plain.state.vector))
    yield start
    lift = [
        np.ones(own.shape) * (field in space.form.diffusing)
        for field, own in enumerate(space.index)
    ]
    yield State(space, start.vector + space.packed(lift))
    load = np.zeros(space.size + 1)
    for field in space.form.diffusing:
        means = simplex.analysis(space.mesh.dimension, space.degrees[field])[0]
        np.add.at(load, space.index[field], np.outer(space.volumes, means))
    dome = plain.inverse.solve(space.tensor(load * system.pattern.free))
    yield State(space, start.vector + dome / dome.abs().max())


def first_solution(system: System, ledger: Ledger, pays: Callable[[], bool]) -> Solved:
    """One that has converged, or else the first that failed."""
    space = system.space
    if system.equations.linear:
        return solve(
            system, State(space, space.blank()), Effort(1e-3, 3, 1.0, rounding=1e-2), ledger
        )
    has_guess = any(field.guess and field.axes for field in space.parts.program.fields)
    failures = []
    for start in _starts(space, ledger):
        solved = solve(system, start, FIRST_EFFORT, ledger)
        if solved.converged and (has_guess or not solved.strayed):
            return solved
        if found := _relaxed(system, start, ledger, pays) or (solved.converged and solved):
            return found
        failures.append(solved)
    return failures[0]


def _relaxed(
    system: System, state: State, ledger: Ledger, pays: Callable[[], bool]
) -> Solved | None:
    """The solution that a state settles into in pseudo-time, if it settles."""
    if system.space.form.is_squared:
        return None
    crossing, interiors = system.space.mesh.length**2, system.equations.interiors
    step, failures = FIRST_STEP * crossing, 0
    for _ in range(MOST_STEPS):
        if failures > 8 or not pays():
            break
        inertia = [Inertia(own, state.vector, step) for own in interiors]
        solved = solve(system, state, STEP_EFFORT, ledger, inertia)
        if not solved.converged:
            step, failures = step / 5, failures + 1
            continue
        state, step = solved.state, step * (1.5 if solved.strayed else 5)
        if step > crossing:
            solved = solve(system, state, FIRST_EFFORT, ledger)
            if solved.converged and not solved.strayed:
                return solved
    return None
