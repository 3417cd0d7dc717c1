"""An initial value problem as a march takes it: in a box, on fitted patches, or as ODEs."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

import numpy as np

from symde.compiler.line import Line
from symde.compiler.program import Kernel, Probe, Program


class Clock(Protocol):
    now: float


class Wall(NamedTuple):
    """On the low (0) or the high (-1) `end` of an axis, the outward slope plus `ratio` times the
    field is `given`. With an infinite ratio, the field itself is. A ratio that holds a
    parameter is zero here, and is the `open_ratio`.
    """

    axis: int
    end: int
    field: int
    ratio: float
    given: Kernel
    open_ratio: Kernel | None = None


@dataclass(frozen=True)
class Box:
    """Equations in a box. The row of each is numbered as the field that it settles.

    A row is the sum of its `linear` terms, whose factors are constant, and of some `outputs` of the
    kernel, each differentiated by its orders. Rows are eliminated in the order of the `pivots`.
    A factor that holds a parameter is a kernel.
    """

    linear: Mapping[tuple[int, Probe], float | Kernel]
    kernel: Kernel
    probes: tuple[Probe, ...]
    outputs: tuple[tuple[int, tuple[int, ...]], ...]
    walls: tuple[Wall, ...]
    pivots: tuple[int, ...]
    # Whether the initial values jump along a curve, which no quadrature of the axes follows.
    is_ragged: bool = False


@dataclass(frozen=True)
class Frozen:
    """A steady `program` in tested form, at the time of the `clock`.

    `rates` gives the field that stands for each field's derivative of each order in time. It is
    `invariant` if only its loads and its given values read the clock, and `still` if nothing does.
    """

    program: Program
    clock: Clock
    rates: Mapping[tuple[int, int], int]
    is_invariant: bool
    is_still: bool


class Batch(NamedTuple):
    """Terms of one shape. Each is its factor times the kernel, and is added to its row.

    The kernel takes the time and the `numbers` (coordinate, term), and reads the `entries` (probe,
    term) of the fields' derivatives, which are laid end to end by order.
    """

    kernel: Kernel
    rows: np.ndarray
    factors: np.ndarray
    entries: np.ndarray
    numbers: np.ndarray


@dataclass(frozen=True)
class Coupled:
    """ODEs from a `start` (order, field): linear terms, listed as in a batch, and the others."""

    start: np.ndarray
    rows: np.ndarray
    entries: np.ndarray
    factors: np.ndarray
    batches: tuple[Batch, ...]


@dataclass(frozen=True)
class Evolution:
    """From `start` to `end`. `initial` has each field's lower derivatives in time, by their order.

    Its kernels take all the variables in a box, and only those of space on fitted patches. ODEs
    list only the values that are not plain numbers.
    """

    start: float
    end: float
    initial: Mapping[tuple[int, int], Kernel]
    labels: tuple[str, ...]
    equations: Box | Frozen | Line | Coupled
    # Whether a diffusivity vanishes at a sharp front, in more than one space variable.
    has_wide_front: bool = field(default=False, kw_only=True)
    has_obstacle: bool = field(default=False, kw_only=True)
