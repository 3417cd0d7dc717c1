"""What the known functions of a box ask of its first space."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations
from math import inf

import numpy as np
import torch
from scipy.fft import dct
from torch import Tensor

from symde.compiler.evolution import Box
from symde.compiler.form import UnfitError
from symde.compiler.program import Kernel, Program
from symde.networks.features import Array
from symde.training.stepping.sources import Sources

# Known functions are sampled on so many lines along each axis, at so many points.
LINES, SAMPLES = 6, 2048
# A mode is a surprise if it is this much larger than all in the third below it, and above rounding.
SURPRISE, ROUNDING = 3.0, 1e-12
# Modes above this part of the largest make up a function's shape, and so a narrow spot.
BULK = 0.03
FEWEST = 8


def least_counts(program: Program) -> tuple[list[int], list[int]]:
    """Along each space axis, the nodes that hold every mode which the lower ones do not foretell:
    those of the equations and the conditions, and with them those of the initial values.
    """
    evolution = program.evolution
    assert evolution
    box = evolution.equations
    assert isinstance(box, Box)
    kernels = [(box.kernel, len(box.probes)), *((wall.given, 0) for wall in box.walls)]
    lasting = [(*own, _through_peaks(program, *own, None)) for own in kernels]
    starts = evolution.initial.values()
    initial = [(own, 0, _through_peaks(program, own, 0, evolution.start)) for own in starts]
    least, first = [], []
    for axis in range(len(program.axes)):
        if axis != program.time:
            least.append(max(FEWEST, *(_needed(program, axis, *own) for own in lasting)))
            first.append(max(least[-1], *(_needed(program, axis, *own) for own in initial)))
    return least, first


def changes_of(program: Program) -> Program:
    """The twin, with kernels that give how their outputs change along one direction."""
    assert program.twin
    assert program.evolution
    twin, sources = program.twin.program, Sources(program.twin.binding)
    assert twin.evolution
    plain, box = program.evolution.equations, twin.evolution.equations
    assert isinstance(plain, Box)
    assert isinstance(box, Box)
    kinds = ({(*wall[:3], wall.ratio == inf) for wall in own.walls} for own in (plain, box))
    if next(kinds) != next(kinds):
        raise UnfitError("Any change of the tensors changes the kind of a condition.")

    def changed(kernel: Kernel) -> Kernel:
        def change(coordinates: Sequence[Tensor], probes: Sequence[Tensor]) -> tuple[Tensor, ...]:
            with sources.binding.recording():
                return tuple(sources.pushed(own).change for own in kernel(coordinates, probes))

        return change

    walls = tuple(own._replace(given=changed(own.given)) for own in box.walls)
    initial = {key: changed(own) for key, own in twin.evolution.initial.items()}
    box = replace(box, kernel=changed(box.kernel), walls=walls)
    return replace(twin, evolution=replace(twin.evolution, initial=initial, equations=box))


def _scattered(program: Program, count: int = LINES) -> list[Array]:
    random = np.random.default_rng(0)
    return [random.uniform(own.low, own.high, (count, 1)) for own in program.axes]


def _through_peaks(
    program: Program, kernel: Kernel, probes: int, time: float | None
) -> list[Array]:
    """Some points at random, and those at which each output is least like the rest."""
    points = _scattered(program, 10 * SAMPLES)
    if time is not None:
        points[program.time or 0][:] = time
    rows = [*range(LINES)]
    for values in (np.nan_to_num(own.ravel()) for own in _values(kernel, points, probes)):
        rows += [values.argmin(), values.argmax()] * (len(values) > 1)
    return [own[rows] for own in points]


def _values(kernel: Kernel, points: list[Array], probes: int = 0) -> list[Array]:
    coordinates = [torch.as_tensor(own, device="cpu") for own in points]
    stand_ins = [coordinates[0].new_tensor(0.6 + np.sin(k) / 4) for k in range(probes)]
    return [own.numpy() for own in kernel(coordinates, stand_ins)]


def _needed(program: Program, axis: int, kernel: Kernel, probes: int, points: list[Array]) -> int:
    about, points = program.axes[axis], [*points]
    shares = (np.arange(SAMPLES) + 0.5) / SAMPLES
    shares = shares if about.periodic else np.sin(np.pi / 2 * shares) ** 2
    points[axis], needed = about.low + (about.high - about.low) * shares[None], 0
    for values in _values(kernel, points, probes):
        if values.shape[-1:] == (SAMPLES,):
            values = np.nan_to_num(values, posinf=0.0, neginf=0.0)
            modes = np.abs(np.fft.rfft(values) if about.periodic else dct(values)).max(axis=0)
            modes = modes[: len(modes) // 4]
            degrees = np.arange(3, len(modes))
            bounds = np.column_stack([np.minimum(2 * degrees // 3, degrees - 2), degrees]).ravel()
            below = np.maximum.reduceat(modes, bounds)[::2]
            is_new = modes[3:] > np.maximum(SURPRISE * below, ROUNDING * modes.max())
            is_new |= modes[3:] > max(BULK * modes[3:].max(), ROUNDING * modes.max())
            needed = max(needed, degrees[is_new].max(initial=0))
    return int(needed * (2.5 if about.periodic else 1.3))


def require_agreeing_corners(program: Program) -> None:
    """Two values that disagree where their walls meet need patches that shrink toward there."""
    assert program.evolution
    box = program.evolution.equations
    assert isinstance(box, Box)
    for first, second in combinations((own for own in box.walls if own.ratio == inf), 2):
        if first.field == second.field and first.axis != second.axis:
            points = _scattered(program)
            size = max(np.abs(_values(own.given, points)[0]).max() for own in (first, second))
            for wall in (first, second):
                about = program.axes[wall.axis]
                points[wall.axis] = np.full((1, 1), (about.low, about.high)[wall.end])
            (a,), (b,) = (_values(own.given, points) for own in (first, second))
            if np.abs(a - b).max() > 1e-6 * size:
                raise UnfitError("Two conditions disagree in a corner.")
