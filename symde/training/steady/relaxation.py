"""The solution that a steady problem settles into, by implicit steps in a pseudo-time.

Each highest derivative becomes a diffusion: `u_xx` is read as `u_xx - u_t`, and `f'''` as
`f''' - (f')_t`. The equation's own coefficient then gives the time derivative its sign and size.
"""

from collections.abc import Sequence
from dataclasses import replace
from math import inf

from torch import Tensor

from symde.compiler.program import Probe, Program, Term
from symde.training.adaptation.reading import Reading
from symde.training.newton.solver import Solver
from symde.training.spaces.transfer import State
from symde.training.steady.blends import Anchor
from symde.training.steady.paths import LONGEST_STEP, MOST_STEPS, PATH_EFFORT, Pace, leap, resolve

# The first step and the shortest, as parts of the time that diffusion takes to cross the domain.
FIRST_STEP, SHORTEST_STEP = 1e-3, 1e-12
# How well the states on the way are resolved: in one variable, and in more.
TOLERANCES = (1e-6, 1e-3)
# Steps that fail as often as not must still move the state by this part of its size between them.
HEADWAY = 0.05


def relaxed(state: State, solver: Solver) -> Reading | None:
    """The solution that a state settles into, if it settles."""
    program, mesh = state.space.program, state.space.mesh
    if not any(_diffusions(program, term) for term in program.terms):
        return None
    crossing = max(map(mesh.span, range(len(mesh.edges)))) ** 2
    step, tolerance = FIRST_STEP * crossing, TOLERANCES[len(mesh.edges) > 1]
    pace = Pace(HEADWAY)
    solver.forget()
    for _ in range(MOST_STEPS):
        if step < SHORTEST_STEP * crossing or solver.ledger.work > solver.ledger.limits.work / 2:
            break
        anchor = Anchor(state)
        terms = [_stepped(program, term, anchor, step) for term in program.terms]
        reading, sound = resolve(terms, state, solver, PATH_EFFORT, tolerance)
        moved = leap(state, reading.solved.state) if sound else inf
        if not sound or (reading.solved.strayed and moved > LONGEST_STEP):
            pace.gains.append(None)
            if pace.is_stalled:
                break
            step /= 4
            continue
        pace.gains.append(moved)
        state, step = reading.solved.state, step * (2 if moved > LONGEST_STEP / 4 else 4)
        if step > crossing:
            reading, sound = resolve(program.terms, state, solver, PATH_EFFORT)
            if sound and not reading.solved.strayed:
                return reading
    solver.forget()
    return None


def _diffusions(program: Program, term: Term) -> dict[int, Probe]:
    """For each of an equation's probes that diffuses, the probe that it moves."""
    found = {}
    for index, probe in enumerate(term.probes):
        if term.is_condition or not isinstance(probe, Probe) or probe.moved:
            continue
        for axis, order in enumerate(probe.orders):
            if 2 <= order == sum(probe.orders) == program.fields[probe.field].orders[axis]:
                lower = tuple(max(own - 2, 0) for own in probe.orders)
                found[index] = replace(probe, orders=lower)
    return found


def _stepped(program: Program, term: Term, anchor: Anchor, step: float) -> Term:
    """The term in one step of backward Euler from the anchor. A step is a length squared."""
    if not (moved := _diffusions(program, term)):
        return term
    count, rates = len(term.probes), tuple(moved.values())

    def kernel(coordinates: Sequence[Tensor], probes: Sequence[Tensor]) -> tuple[Tensor, ...]:
        own = list(probes[:count])
        for index, now, then in zip(moved, probes[count:], anchor(rates, coordinates), strict=True):
            own[index] = own[index] - (now - then) / step
        return term.kernel(coordinates, own)

    return replace(term, kernel=kernel, probes=term.probes + rates)
