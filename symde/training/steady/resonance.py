"""Free vibrations that are too fine for the mesh, so that the rank test cannot see them.

If nothing excites them, the mesh is never refined to hold them. A second problem, with the same
operator and a load that excites everything, has a solution only away from a resonance.
"""

from collections.abc import Sequence
from dataclasses import replace

import torch
from torch import Tensor

from symde.compiler.program import Integral, Program, Term
from symde.training.adaptation.reading import Reading
from symde.training.collocation.stencil import near_probes
from symde.training.collocation.system import kernel_slopes
from symde.training.spaces.transfer import State
from symde.training.steady.blends import Anchor

# A patch holds a wave if half its length spans less than this many radians per feature.
RESOLVED = 0.8


def may_hide_a_mode(reading: Reading) -> bool:
    """Whether a linear problem's solution is zero, or its mesh too coarse for its own waves."""
    system, mesh = reading.solved.system, reading.space.mesh
    if not system.linear or mesh.is_infinite:
        return False
    if not reading.sizes.any():
        return True
    for stencil, slopes in zip(system.stencils, reading.solved.model.slopes, strict=True):
        if not (stencil.local and stencil.term.place.is_interior):
            continue
        probes = near_probes(stencil.term)
        plain = {probe.field: i for i, probe in enumerate(probes) if not any(probe.orders)}
        for index, probe in enumerate(probes):
            order = max(probe.orders)
            if order in (2, 4) and order == sum(probe.orders) and probe.field in plain:
                axis, bend = probe.orders.index(order), slopes[:, index]
                powers = (slopes[:, plain[probe.field]] / bend).where(bend != 0, 0.0) * (3 - order)
                finest = RESOLVED * mesh.widths[axis] / mesh.radii[axis].max()
                if powers.flatten(1).median(dim=1).values.max() > finest**order:
                    return True
    return False


def shaken(program: Program, state: State) -> Program:
    """The program linearised at a state, with no data but a load that has no symmetry."""
    anchor = Anchor(state)

    def shake(term: Term) -> Term:
        linear = _linearised(term, anchor)

        def kernel(coordinates: Sequence[Tensor], probes: Sequence[Tensor]) -> tuple[Tensor, ...]:
            pairs = enumerate(zip(coordinates, program.axes, strict=False))
            parts = [
                (1 + 0.4 * i) * (x - axis.low) / (axis.high - axis.low) for i, (x, axis) in pairs
            ]
            load = torch.exp(sum(parts[1:], parts[0])) * term.place.is_interior
            return tuple(row + load for row in linear.kernel(coordinates, probes))

        return replace(linear, kernel=kernel)

    return replace(program, terms=tuple(map(shake, program.terms)), rival=None)


def _linearised(term: Term, anchor: Anchor) -> Term:
    """The term's slopes at the anchor times its probes, and the same under each integral."""

    def kernel(coordinates: Sequence[Tensor], probes: Sequence[Tensor]) -> tuple[Tensor, ...]:
        if term.linear:
            rest = term.kernel(coordinates, [torch.zeros_like(probe) for probe in probes])
            return tuple(a - b for a, b in zip(term.kernel(coordinates, probes), rest, strict=True))
        _, slopes = kernel_slopes(term, coordinates, torch.stack(anchor(term.probes, coordinates)))
        return tuple(
            torch.stack([s.clone() * p for s, p in zip(row, probes, strict=True)]).sum(0)
            for row in slopes
        )

    def inner(integral: Integral) -> Integral:
        if not integral.probes:
            return replace(integral, kernel=lambda points, _: (0 * points[-1],))
        own = replace(term, kernel=integral.kernel, probes=integral.probes, labels=("",))
        own = _linearised(own, anchor)
        return replace(integral, kernel=own.kernel, probes=own.probes)

    probes = tuple(inner(p) if isinstance(p, Integral) else p for p in term.probes)
    return replace(term, kernel=kernel, probes=probes, linear=True)
