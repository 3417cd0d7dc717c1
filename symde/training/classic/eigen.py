"""The start of an eigenproblem, whose residuals alone would be content with zero."""

from collections.abc import Callable
from dataclasses import replace
from math import floor, log10

import torch
from torch import nn

from symde.compiler.program import Place, Probe, Program, Term
from symde.training.classic.scales import SCOUTS, interior, values_of
from symde.training.findings import open_size, pinned


def find_mode(
    program: Program, model: nn.Module, train: Callable[[Program], None]
) -> tuple[Program, tuple[str, ...]]:
    """Bring the model to the mode nearest the guess. Gives a program with a size, and notes.

    With the eigenvalue held and one value pinned, least squares is a step of inverse iteration.
    """
    free = (*(term for term in program.terms if not term.normalises), _held(program))
    field = next(index for index, own in enumerate(program.fields) if own.axes)
    points = interior(program, SCOUTS, next(model.parameters())).double()
    guess = program.fields[field].guess
    shape = guess(points.unbind(1), ())[0] if guess else _middling(program, points)
    for _ in range(2):
        pin = _pin(program, field, points, shape.expand(len(points)))
        train(replace(program, terms=(*free, pin)))
        shape = values_of(model, points)[:, field].detach()
    if any(term.normalises for term in program.terms):
        return program, ()
    pin, name = _pin(program, field, points, shape), program.fields[field].unknown
    note = open_size(name, [x for x in pin.place.fixed if x is not None])
    return replace(program, terms=(*program.terms, pin)), (note,)


def _middling(program: Program, points: torch.Tensor) -> torch.Tensor:
    """A shape whose peak is far from the sides, and off the lines of symmetry."""
    low, high = points.new_tensor([(axis.low, axis.high) for axis in program.axes]).T
    spot = 0.382 + 0.053 * torch.arange(len(low), device=low.device)
    return 1 / (1 + ((points - low) / (high - low) - spot).norm(dim=1))


def _held(program: Program) -> Term:
    assert program.eigenvalue is not None
    guess, here = program.fields[program.eigenvalue].guess, (None,) * len(program.axes)
    return Term(
        lambda x, values: (values[0] - (guess(x, ())[0] if guess else 0.0),),
        (Probe(program.eigenvalue, (0,) * len(here), here),),
        Place(here),
        ("the guess",),
        linear=True,
        is_condition=True,
    )


def _pin(program: Program, field: int, points: torch.Tensor, shape: torch.Tensor) -> Term:
    """The field is one at the shape's peak, whose coordinates are cut short."""
    peak = tuple(
        round(x, 2 - floor(log10(axis.high - axis.low)))
        for x, axis in zip(points[shape.abs().argmax()].tolist(), program.axes, strict=True)
    )
    name = program.fields[field].unknown
    probes = tuple(
        Probe(part, (0,) * len(peak), (None,) * len(peak))
        for part, own in enumerate(program.fields)
        if own.unknown == name
    )
    labels = (pinned(name, peak),) * len(probes)
    return Term(lambda _, p: (p[0] - 1, *p[1:]), probes, Place(peak), labels, True, True, True)
