"""Where Gauss-Newton starts on a nonlinear problem."""

from collections.abc import Iterator, Sequence

import torch
from torch import Tensor

from symde.compiler.program import Place, Probe, Program, Term
from symde.training.adaptation.horizon import levelled
from symde.training.algebra.factor import QR, Cholesky
from symde.training.collocation.stencil import near_probes
from symde.training.collocation.system import System
from symde.training.loop import Ledger, minimise
from symde.training.newton.iteration import GaussNewton, Scales
from symde.training.newton.loop import Effort
from symde.training.newton.solver import is_small
from symde.training.spaces.space import Space
from symde.training.spaces.transfer import State, interpolate

# Against the conditions: the weight of being smooth, of being level, and of staying at zero.
SMOOTH, LEVEL, INERTIA = 1e-3, 1e-5, 1e-14


def starts(
    space: Space, terms: Sequence[Term], axis: int | None, ledger: Ledger
) -> Iterator[State]:
    """States to try in turn. `axis` is the one along which the problem evolves, if any."""
    if all(term.linear for term in terms):
        yield State(space, space.blank())
        return
    plain = _smoothest(space, terms, axis, ledger)
    if any(field.guess for field in space.program.fields):
        plain = with_guesses(plain)
    yield plain
    # Zero, and a zero slope, are where roots, quotients and squares break down.
    ramp = interpolate(lambda points: [_ramp(space, points)] * len(space.program.fields), space)
    yield State(space, plain.vector + ramp.vector)


def _ramp(space: Space, points: Sequence[Tensor]) -> Tensor:
    axes = zip(points, space.program.axes, strict=True)
    rises = [(x - axis.low) / (axis.high - axis.low) * (not axis.periodic) for x, axis in axes]
    return sum(rises[1:], rises[0]) + 1


def with_guesses(state: State) -> State:
    space, guesses = state.space, [field.guess for field in state.space.program.fields]

    def guessed(points: Sequence[Tensor]) -> list[Tensor]:
        return [guess(points, ())[0] if guess else torch.zeros_like(points[0]) for guess in guesses]

    entries = space.index[:, [i for i, guess in enumerate(guesses) if guess]]
    return State(space, state.vector.put(entries, interpolate(guessed, space).vector.take(entries)))


def _smoothest(space: Space, terms: Sequence[Term], axis: int | None, ledger: Ledger) -> State:
    """The smoothest function that meets the conditions."""
    conditions = [term for term in terms if term.is_condition and term.linear]
    constants = {index for index, field in enumerate(space.program.fields) if not field.axes}
    conditions = [
        term
        for term in conditions
        if not any(isinstance(p, Probe) and p.field in constants for p in term.probes)
    ]
    if not conditions:
        return State(space, space.blank())
    wishes = [_roughness(space.program, axis, highest) for highest in (True, False)]
    if any(_is_far_slope(term, space.program) for term in conditions):
        # Far away, being level would outweigh a slope that is asked for.
        wishes[1] = wishes[0]
    system = System(space, wishes + conditions, None, [SMOOTH, LEVEL] + [1.0] * len(conditions))
    scales = Scales.unit(len(space.program.fields))
    arithmetic = QR() if is_small(space.program) else Cholesky()
    newton = GaussNewton(
        system, space.blank(), scales, Effort(1e-6, 2, 1), arithmetic, INERTIA, ledger
    )
    minimise(newton, Ledger())
    return State(space, newton.vector if newton.converged else newton.trial.vector)


def _is_far_slope(term: Term, program: Program) -> bool:
    """Whether a condition asks for a slope, other than zero, at infinity."""
    spots = zip(program.axes, term.place.fixed, strict=True)
    if not any(x is not None and about.is_far(x) for about, x in spots):
        return False
    return term.kernel is not levelled and any(any(p.orders) for p in near_probes(term))


def _roughness(program: Program, axis: int | None, highest: bool) -> Term:
    """The term that asks each field's highest derivatives, or its first, to vanish."""
    dimension = len(program.axes)
    nowhere = (None,) * dimension
    # Over an infinite range, a bend too slight to count could meet any condition.
    most = [99 if about.focus is None else 2 for about in program.axes]
    probes = tuple(
        Probe(
            index,
            tuple(
                max(min(field.orders[a], most[a]) * highest, 1) * (b == a) for b in range(dimension)
            ),
            nowhere,
        )
        for index, field in enumerate(program.fields)
        for a in (range(dimension) if axis is None else [axis])
    )
    foci = [(a, about.focus) for a, about in enumerate(program.axes) if about.focus is not None]

    def distance(points: Sequence[Tensor], _: Sequence[Tensor]) -> tuple[Tensor]:
        """Roughness counts for more far out, so that whatever happens, happens nearby."""
        return (sum(((points[a] - x).abs() for a, x in foci), 1 + 0 * points[0]).clamp(max=100),)

    place = Place(nowhere, distance if foci else None)
    labels = ("smoothness",) * len(probes)
    return Term(levelled, probes, place, labels, True, False)
