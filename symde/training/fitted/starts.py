"""The first mesh, fine enough to see the data, and the first solution on it."""

from collections.abc import Iterator, Sequence
from math import inf

import numpy as np
import torch
from torch import Tensor

from symde.compiler.form import Feature, Rows
from symde.meshing import simplex
from symde.meshing.bisection import Mask, Mesh
from symde.training.branches import Step, first_solution
from symde.training.fitted import site as sites
from symde.training.fitted.equations import Equations
from symde.training.fitted.integrands import Inertia
from symde.training.fitted.layers import along_ridges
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
LINEAR_EFFORT = Effort(1e-3, factorisations=3, shortest_step=1.0, rounding=1e-2)


def seeing(space: Space) -> Mesh:
    """The mesh, refined until its points see every narrow peak of the data."""
    space = space.on(along_ridges(space.parts), space.degree) if space.form.ridges else space
    for _ in range(HALVINGS if space.form.features else 0):
        marked = np.any([_hiding(space, own) for own in space.form.features], axis=0)
        if not marked.any():
            break
        space = space.on(space.mesh.halved(marked), space.degree)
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
    return derived(State(space, space.packed(nodal)))


def derived(state: State) -> State:
    """With the fields that stand for slopes at those slopes, near enough for a start."""
    space, form, dimension = state.space, state.space.form, state.space.mesh.dimension
    if not form.slopes:
        return state
    table = simplex.jets(space.degree, simplex.nodes(dimension, space.degree))[1:]
    maps = np.einsum("rqn,cna->cqra", table, node_points(space.mesh, space.degree), optimize=True)
    nodal, inverses = space.nodal(state.vector), np.linalg.inv(maps) * np.c_[[*form.lengths]]
    for own in form.slopes:
        slopes = nodal[own.parent] @ table.swapaxes(1, 2)
        nodal[own.field] = np.einsum("cqr,rcq->cq", inverses[:, :, own.axis], slopes)
    return State(space, space.packed(nodal))


def _starts(space: Space) -> Iterator[State]:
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
    load = np.sum([space.tested(field, 1.0) for field in space.form.diffusing], axis=0)
    dome = plain.inverse.solve(space.tensor(load * system.pattern.free))
    yield derived(State(space, start.vector + dome / dome.abs().max()))


def _creeping(system: System) -> Iterator[State]:
    """The flow that the equations give when they are linearised at rest, if they have one there."""
    equations, space = system.equations, system.space
    rest, faint = space.blank(), 1e-6
    inverse = system.pattern.invert(equations.matrices(rest, (), system.dtype)[0], False)
    given, loads = equations.placed(rest), equations.residual(rest)
    residual = loads + (equations.residual(faint * given) - loads) / faint
    vector = given - inverse.solve(residual.where(system.pattern.mask, 0.0))
    if vector.isfinite().all():
        yield State(space, vector)


class OnPatches:
    """The ways to a first solution on fitted patches."""

    def __init__(self, system: System, ledger: Ledger) -> None:
        self.system, self.ledger, space = system, ledger, system.space
        self.is_guessed = any(field.guess and field.axes for field in space.parts.program.fields)
        self.crossing = (not space.form.is_squared) * space.mesh.length**2

    def first(self) -> Solved:
        space = self.system.space
        if self.system.equations.linear:
            return solve(self.system, State(space, space.blank()), LINEAR_EFFORT, self.ledger)
        return first_solution(self)

    def starts(self) -> Iterator[State]:
        if self.system.space.form.pressures and not self.is_guessed:
            self.ledger.work += self.system.factorisation_work
            yield from _creeping(self.system)
        yield from _starts(self.system.space)

    def solve(self, start: State, is_near: bool = False) -> Step[State, Solved]:
        return self._step(start, FIRST_EFFORT, ())

    def relax(self, start: State, step: float) -> Step[State, Solved]:
        inertia = [Inertia(own, start.vector, step) for own in self.system.equations.interiors]
        return self._step(start, STEP_EFFORT, inertia)

    def _step(self, start: State, effort: Effort, more: Sequence[Inertia]) -> Step[State, Solved]:
        solved, space = solve(self.system, start, effort, self.ledger, more), start.space
        vectors = start.vector, solved.state.vector, solved.state.vector - start.vector
        before, after, moves = (space.sizes(own)[sorted(space.form.diffusing)] for own in vectors)
        moved = float((moves / np.maximum(before, after).clip(1e-300)).max())
        return Step(solved, solved.state, solved.converged, solved.strayed, moved)

    def lasting(self) -> None:
        return None

    def vetted(self, start: State, step: Step[State, Solved]) -> Solved | None:
        return step.solved if step.sound else None
