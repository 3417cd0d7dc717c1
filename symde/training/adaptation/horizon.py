"""Infinite ranges: patches that grow geometrically, out to where nothing changes any more."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from math import isfinite

import numpy as np
import torch
from torch import Tensor

from symde.compiler.program import Axis, Kernel, Place, Probe, Program, Term

# How many times the patches grow eightfold: in one variable, with time beside it, and in more.
# The checking solve stops one patch short, so the cut-off shows in the error.
GROWTHS = {1: 12, 2: 8, 3: 6}
# Nearer cut-offs, as distances. The text's own marks must lie within a part `CLEAR` of one.
NEARER, CLEAR = (4096.0, 512.0, 64.0), 1 / 8
# Data that grow like a lower power than this count as bounded. A logarithm is well above it.
SLOWEST_GROWTH = 0.01


def cut_off(program: Program) -> Program:
    """The program with each infinite end replaced by a far one."""
    if all(isfinite(axis.high - axis.low) for axis in program.axes):
        return program
    dimension = len(program.axes)
    growths = GROWTHS[
        1 if dimension == 1 else 2 if dimension == 2 and program.time is not None else 3
    ]
    return program.within(tuple(_cut_axis(axis, growths) for axis in program.axes))


def horizons(program: Program, farthest: Program) -> Iterator[Program]:
    """The program as it is cut off, and then ever nearer.

    Far out, the terms that hold a slow mode sink under the rounding of the others, as `u_xx` does
    beside `u_yy` for the mean across a strip. A solution that has levelled off needs no far end.
    """
    yield farthest
    spots = [term.place.fixed for term in program.terms]
    for distance in NEARER if farthest is not program else ():
        axes = list(farthest.axes)
        for index, (own, axis) in enumerate(zip(program.axes, farthest.axes, strict=True)):
            if axis.focus is None:
                continue
            marks = np.array([*own.edges, *(spot[index] for spot in spots)], dtype=float)
            if (np.abs(marks[np.isfinite(marks)] - axis.focus) > CLEAR * distance).any():
                return
            low, high = max(axis.low, axis.focus - distance), min(axis.high, axis.focus + distance)
            edges = tuple(edge for edge in axis.edges if low < edge < high)
            axes[index] = replace(axis, low=low, high=high, edges=edges)
        yield farthest.within(tuple(axes))


def _cut_axis(axis: Axis, growths: int) -> Axis:
    if isfinite(axis.high - axis.low):
        return axis
    focus = next((end for end in (axis.low, axis.high) if isfinite(end)), 0.0)
    steps = np.concatenate([[0, 2, 8], [16, 32] * (growths > 10), 8.0 ** np.arange(2, growths + 2)])
    marks = np.unique(np.concatenate([focus - steps, focus + steps]))
    low, *inner, high = marks[(marks >= axis.low) & (marks <= axis.high)].tolist()
    # An edge of ours close to one of the text's would only make a sliver.
    inner = [
        x for x in inner if all(abs(x - edge) > 0.1 * (1 + abs(x - focus)) for edge in axis.edges)
    ]
    edges = sorted([*inner, *(edge for edge in axis.edges if low < edge < high)])
    return replace(axis, low=low, high=high, edges=tuple(edges), focus=focus)


def levelled(_: Sequence[Tensor], probes: Sequence[Tensor]) -> tuple[Tensor, ...]:
    """The kernel of a term that asks its probes to vanish."""
    return tuple(probes)


def settled(program: Program, marching: int | None) -> Program:
    """Where a far end has no condition, the solution that is meant grows no faster than its data.

    In a march with data that grow, it goes on like their power. Otherwise it has levelled off.
    """
    terms, dimension = list(program.terms), len(program.axes)
    for axis, about in enumerate(program.axes):
        for end in (about.low, about.high):
            if axis == marching or not about.is_far(end):
                continue
            held = {
                probe.field
                for term in program.terms
                for probe in term.probes
                if isinstance(probe, Probe) and end in (term.place.fixed[axis], probe.at[axis])
            }
            slopes = [
                (index, order)
                for index, field in enumerate(program.fields)
                for order in range(1, field.orders[axis])
                if index not in held
            ]
            if not slopes:
                continue
            kernel: Kernel = levelled
            labels = (f"bounded as {about.name} goes to infinity",) * len(slopes)
            if marching is not None and (power := _growth(program, axis, end)):
                kernel = _like_power(about, axis, [power - order for _, order in slopes])
                labels = (f"no faster than its data as {about.name} goes to infinity",) * len(
                    slopes
                )
                slopes += [(index, order + 1) for index, order in slopes]
            probes = tuple(
                Probe(
                    index, tuple(order * (a == axis) for a in range(dimension)), (None,) * dimension
                )
                for index, order in slopes
            )
            place = Place(tuple(end if a == axis else None for a in range(dimension)))
            terms.append(Term(kernel, probes, place, labels, True, True))
    return replace(program, terms=tuple(terms)) if len(terms) > len(program.terms) else program


def _growth(program: Program, axis: int, end: float) -> float:
    """The highest power like which initial values and sources grow toward a far end, or zero."""
    focus = program.axes[axis].focus or 0.0
    inner = [
        about.low + 0.37 * (about.high - about.low)
        if about.focus is None
        else about.focus + (0.37 if about.is_far(about.high) else -0.37)
        for about in program.axes
    ]
    powers = [0.0]
    for term in program.terms:
        if term.place.fixed[axis] is not None:
            continue
        point = [own if x is None else x for own, x in zip(inner, term.place.fixed, strict=True)]
        points = np.tile(np.array(point)[:, None], 3)
        points[axis] = focus + (end - focus) * np.array([1, 1 / 8, 1 / 64])
        coordinates = torch.from_numpy(points).unbind()
        zero = torch.zeros_like(coordinates[0])
        for load in term.kernel(coordinates, [zero] * len(term.probes)):
            far, near = -np.diff(np.log((load + zero).abs().numpy())) / np.log(8)
            # Data that swing, or that grow like an exponential, have no one power.
            if far > SLOWEST_GROWTH and abs(far - near) < 0.2 * far:
                powers.append(round(float(far), 3))
    return max(powers)


def _like_power(about: Axis, axis: int, powers: Sequence[float]) -> Kernel:
    """Asks each of some probes to go like a power of the distance. Their slopes follow them."""

    def kernel(coordinates: Sequence[Tensor], probes: Sequence[Tensor]) -> tuple[Tensor, ...]:
        distance = coordinates[axis] - (about.focus or 0.0)
        triples = zip(powers, probes, probes[len(powers) :], strict=False)
        return tuple(distance * slope - power * value for power, value, slope in triples)

    return kernel
