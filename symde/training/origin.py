"""Whether a problem evolves along an axis, so that it can be solved one slab at a time."""

from typing import NamedTuple

from symde.compiler.program import Program


class Origin(NamedTuple):
    axis: int
    position: float


def origin(program: Program) -> Origin | None:
    """The axis, time if possible, along which all conditions stand at one point."""
    for axis in sorted(range(len(program.axes)), key=lambda axis: axis != program.time):
        conditions = [term for term in program.terms if term.is_condition]
        spots = {x for term in conditions if (x := term.place.fixed[axis]) is not None}
        if len(spots) == 1 and _causal(program, axis) and _started(program, axis):
            return Origin(axis, *spots)
    return None


def _causal(program: Program, axis: int) -> bool:
    """Whether nothing ties one stretch of the axis to another but continuity."""
    about = program.axes[axis]
    return (
        not about.periodic
        and all(axis in field.axes for field in program.fields)
        and all(
            probe.at[axis] is None
            or (
                (here := term.place.fixed[axis]) is not None
                and about.beside(here, -1) <= probe.at[axis] <= about.beside(here, 1)
            )
            for term in program.terms
            for probe in term.probes
        )
    )


def _started(program: Program, axis: int) -> bool:
    """Whether the conditions give a whole start, not half of one beside a singular end."""
    if axis == program.time and len(program.axes) > 1:
        return True
    given = sum(
        len(term.labels)
        for term in program.terms
        if term.is_condition
        and [a for a, x in enumerate(term.place.fixed) if x is not None] == [axis]
    )
    return given >= sum(field.orders[axis] for field in program.fields)
