"""A form whose kernels hold in true coordinates, rewritten for those that a stretch draws in."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import torch
from torch import Tensor

from symde.compiler.form import Form, Load, Rows, UnfitError
from symde.compiler.program import Kernel
from symde.networks.far import Stretch

# Within this part of the shell from infinity, a law has no value. So infinity, like the axis of a
# cylinder, is a side that needs no condition.
AT_INFINITY = 1e-10

Turn = Callable[[Sequence[Tensor]], list[Tensor]]
# From the outputs in true coordinates, the coordinates, the map of vectors, and the volume.
Finish = Callable[[Sequence[Tensor], Sequence[Tensor], Turn, Tensor], Sequence[Tensor]]


def stretched(form: Form, stretch: Stretch, is_walled: bool) -> Form:
    """Between walls, a flux across may balance a source at infinity, where no rule integrates the
    volume. So the features are faded as fast as that grows. Without walls that hold the values,
    faded features would not tell the bounded solution from one that grows.
    """
    power = (len(stretch.axes) + 1) * is_walled
    if form.remotes or form.is_squared:
        raise UnfitError("On infinite ranges, fitted patches take local equations of second order.")

    def tested(
        outputs: Sequence[Tensor], drawn: Sequence[Tensor], turn: Turn, volume: Tensor
    ) -> list[Tensor]:
        gaps, width, found = stretch.gaps(drawn), len(drawn) + 1, []
        volume = (volume * gaps**power).where(gaps > AT_INFINITY, torch.nan)
        for start in range(0, len(outputs), width):
            rest, flux = outputs[start], turn(outputs[start + 1 : start + width])
            if power:
                along = _dot(stretch.outward(drawn), [flux[axis] for axis in stretch.axes])
                rest = rest - power / stretch.radius * (along / gaps).where(gaps < 1, 0.0)
            found += [volume * own for own in (rest, *flux)]
        return found

    def faded(
        outputs: Sequence[Tensor], drawn: Sequence[Tensor], turn: Turn, volume: Tensor
    ) -> list[Tensor]:
        return _weighed(outputs, drawn, turn, volume * stretch.gaps(drawn) ** power)

    def load(own: Load) -> Load:
        """Points lie in the core, and an integral is not tested against a feature."""
        if own.point is not None:
            return own
        finish = _weighed if own.tests[0] in form.constants else faded
        return replace(own, rows=_rows(own.rows, stretch, finish))

    known = partial(in_true_coordinates, stretch=stretch)
    return replace(
        form,
        laws=tuple(replace(own, rows=_rows(own.rows, stretch, tested)) for own in form.laws),
        conditions=tuple(replace(own, rows=_rows(own.rows, stretch)) for own in form.conditions),
        loads=tuple(map(load, form.loads)),
        features=tuple(replace(own, kernel=known(own.kernel)) for own in form.features),
        stretch=stretch,
    )


def in_true_coordinates(kernel: Kernel, stretch: Stretch) -> Kernel:
    """For a kernel that reads no slopes."""
    return lambda drawn, probes: kernel(stretch.true(drawn), probes)


def _weighed(
    outputs: Sequence[Tensor], coordinates: Sequence[Tensor], turn: Turn, volume: Tensor
) -> list[Tensor]:
    """On a surface, whose normal ends the coordinates, an area is stretched less than a volume."""
    if len(coordinates) > 3:
        normal = turn(coordinates[len(coordinates) // 2 :])
        volume = volume * torch.stack(torch.broadcast_tensors(*normal)).square().sum(0).sqrt()
    return [volume * own for own in outputs]


def _rows(rows: Rows, stretch: Stretch, finish: Finish | None = None) -> Rows:
    """The stretch mixes the slopes along its axes, so a kernel that reads one is given all."""
    steps = {
        own: [
            replace(own, orders=tuple(int(i == axis) for i in range(len(own.orders))))
            for axis in stretch.axes
        ]
        for own in rows.probes
        if any(own.orders[axis] for axis in stretch.axes)
    }
    probes = tuple(dict.fromkeys([*rows.probes, *(own for each in steps.values() for own in each)]))

    def kernel(drawn: Sequence[Tensor], values: Sequence[Tensor]) -> tuple[Tensor, ...]:
        matrix, volume = stretch.slopes(drawn)

        def turn(vector: Sequence[Tensor]) -> list[Tensor]:
            found = [*vector]
            for axis, row in zip(stretch.axes, matrix, strict=True):
                found[axis] = _dot(row, [vector[own] for own in stretch.axes])
            return found

        jets = dict(zip(probes, values, strict=True))
        true = [
            _dot(matrix[steps[own].index(own)], [jets[step] for step in steps[own]])
            if own in steps
            else jets[own]
            for own in rows.probes
        ]
        outputs = rows.kernel(stretch.true(drawn), true)
        return tuple(finish(outputs, drawn, turn, volume)) if finish else outputs

    return replace(rows, kernel=kernel, probes=probes)


def _dot(first: Sequence[Tensor], second: Sequence[Tensor]) -> Tensor:
    head, *others = (a * b for a, b in zip(first, second, strict=True))
    return sum(others, head)
