"""A steady problem's terms, in an implicit step of pseudo-time.

Each highest derivative becomes a diffusion: `u_xx` is read as `u_xx - u_t`, and `f'''` as
`f''' - (f')_t`. The equation's own coefficient then gives the time derivative its sign and size.
"""

from collections.abc import Sequence
from dataclasses import replace

from torch import Tensor

from symde.compiler.program import Probe, Program, Term
from symde.training.steady.blends import Anchor


def diffusions(program: Program, term: Term) -> dict[int, Probe]:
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


def stepped(program: Program, term: Term, anchor: Anchor, step: float) -> Term:
    """The term in one step of backward Euler from the anchor. A step is a length squared."""
    if not (moved := diffusions(program, term)):
        return term
    count, rates = len(term.probes), tuple(moved.values())

    def kernel(coordinates: Sequence[Tensor], probes: Sequence[Tensor]) -> tuple[Tensor, ...]:
        own = list(probes[:count])
        for index, now, then in zip(moved, probes[count:], anchor(rates, coordinates), strict=True):
            own[index] = own[index] - (now - then) / step
        return term.kernel(coordinates, own)

    return replace(term, kernel=kernel, probes=term.probes + rates)
