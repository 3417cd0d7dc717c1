"""Readings as terms."""

from collections.abc import Sequence

from torch import Tensor

from symde.compiler.layout import Layout
from symde.compiler.program import Place, Term
from symde.errors import ProblemError
from symde.problem.model import Measurements


def data_term(readings: Measurements, layout: Layout, inner: Sequence[float]) -> Term:
    """`inner` is a point of the region, for the axes that the unknown lacks."""
    if readings.expression is not None:
        raise ProblemError(f"To fit {readings.name} here, declare it:  unknown {readings.name}")
    field, *imaginary = layout.fields_of[readings.name]
    if imaginary:
        raise ProblemError(f"{readings.name} is complex, and data can only be real.")
    own = dict(zip(layout.axes_of[readings.name], zip(*readings.points, strict=True), strict=True))
    columns = (own.get(axis) or [x] * len(readings.values) for axis, x in enumerate(inner))
    rows = zip(*columns, readings.values, strict=True)
    place, probe = Place(layout.here, points=tuple(rows)), layout.plain_probes[field]
    return Term(_misfit, (probe,), place, ("data",), linear=True, is_condition=True)


def _misfit(coordinates: Sequence[Tensor], probes: Sequence[Tensor]) -> tuple[Tensor, ...]:
    return (probes[0] - coordinates[-1],)
