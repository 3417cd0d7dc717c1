"""The terms along a path from a problem that a start solves, at 0, to the real one at 1."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import torch
from torch import Tensor

from symde.compiler.evaluation import read_probes
from symde.compiler.program import Integral, Probe, Program, Term
from symde.training.collocation.stencil import near_probes
from symde.training.spaces.pieces import Piece, assemble
from symde.training.spaces.transfer import State
from symde.training.warm import Start

Probes = tuple[Probe | Integral, ...]


class Anchor:
    """The start of a path, as the values that it gives to probes."""

    def __init__(self, start: State) -> None:
        self.axes = start.space.program.axes
        self.network = assemble([Piece(start.space.mesh, start.coefficients)], 0)
        self.network.requires_grad_(False)
        self.known: dict[Probes, tuple[Tensor, list[Tensor]]] = {}

    def __call__(self, probes: Probes, coordinates: Sequence[Tensor]) -> list[Tensor]:
        known = self.known.get(probes)
        points = torch.stack(torch.broadcast_tensors(*coordinates), dim=-1)
        if not known or not known[0].equal(points):
            values = read_probes(probes, self.network, points.flatten(0, -2), self.axes)
            known = self.known[probes] = points, [v.view(points.shape[:-1]) for v in values]
        # Autograd cannot record what was made in inference mode, but it can record a copy.
        return [value.clone() for value in known[1]] if torch.is_grad_enabled() else known[1]


Blend = Callable[[Term, Anchor, float], Term]


def from_earlier(warm: Start, program: Program) -> Blend | None:
    """From the problem that the start solves, if only the numbers in its terms have changed."""
    earlier = warm.solved() if warm.solved else None
    if not earlier or _form(earlier) != _form(program):
        return None
    olds = {id(new): old for new, old in zip(program.terms, earlier.terms, strict=True)}

    def blend(term: Term, _: Anchor, part: float) -> Term:
        old = olds[id(term)]
        order = [term.probes.index(probe) for probe in old.probes]

        def kernel(coordinates: Sequence[Tensor], probes: Sequence[Tensor]) -> tuple[Tensor, ...]:
            now = term.kernel(coordinates, probes)
            then = old.kernel(coordinates, [probes[index] for index in order])
            return tuple(part * a + (1 - part) * b for a, b in zip(now, then, strict=True))

        return replace(term, kernel=kernel, linear=False)

    return blend


def _form(program: Program) -> list[object]:
    """What two programs must share for each one's kernels to run in the other's terms."""
    return [
        [axis.name for axis in program.axes],
        [field.unknown for field in program.fields],
        [({*term.probes}, len(term.labels), term.is_condition) for term in program.terms],
    ]


def eased(term: Term, anchor: Anchor, part: float) -> Term:
    """The term, less a share of what the start leaves of it: the loads come on gradually."""

    def kernel(coordinates: Sequence[Tensor], probes: Sequence[Tensor]) -> tuple[Tensor, ...]:
        now, then = (
            term.kernel(coordinates, p) for p in (probes, anchor(term.probes, coordinates))
        )
        return tuple(a - (1 - part) * b for a, b in zip(now, then, strict=True))

    return replace(term, kernel=kernel)


def straightened(term: Term, anchor: Anchor, part: float) -> Term:
    """The term, with each probe's effect but the highest derivatives' brought on gradually."""
    if term.is_condition:
        return term if term.linear else eased(term, anchor, part)
    top = {
        field: max(sum(p.orders) for p in near_probes(term) if p.field == field)
        for field in {p.field for p in near_probes(term)}
    }
    leading = [sum(probe.orders) == top[probe.field] for probe in near_probes(term)]

    def kernel(coordinates: Sequence[Tensor], probes: Sequence[Tensor]) -> tuple[Tensor, ...]:
        start = anchor(term.probes, coordinates)
        mixed = [p if lead else s for p, s, lead in zip(probes, start, leading, strict=True)]
        now, plain, then = (term.kernel(coordinates, p) for p in (probes, mixed, start))
        return tuple(
            part * a + (1 - part) * (b - c) for a, b, c in zip(now, plain, then, strict=True)
        )

    return replace(term, kernel=kernel)
