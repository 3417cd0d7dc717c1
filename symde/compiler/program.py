"""The one intermediate form: terms, each a pointwise kernel of probes that holds on a place."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from math import ulp

from torch import Tensor

# kernel(coordinates, probes) -> outputs. There is one coordinate per axis and one value per
# probe; all are real, and broadcast against each other. Each output is a tensor on their device
# that broadcasts against them too.
Kernel = Callable[[Sequence[Tensor], Sequence[Tensor]], tuple[Tensor, ...]]


@dataclass(frozen=True)
class Axis:
    """A variable's range. `edges` are inner points where the text breaks or changes quickly."""

    name: str
    low: float
    high: float
    periodic: bool = False
    edges: tuple[float, ...] = ()

    def beside(self, edge: float, side: int) -> float:
        """The number that stands for the limit at an edge from below (-1) or above (1)."""
        return edge + side * 32 * ulp(max(abs(self.low), abs(self.high)))


@dataclass(frozen=True)
class Cut:
    """An edge across which only a field's first `shared` derivatives, from the 0th, are continuous.

    Terms on the edge say how the others jump. Their probes stand `Axis.beside` it.
    """

    axis: int
    position: float
    shared: int


@dataclass(frozen=True)
class Field:
    """One real output of the network: an unknown, or the real or imaginary part of one.

    `orders` holds, per axis, the highest derivative that the equations take of it; all lower ones
    are continuous, except at its `cuts`. If `mean_axes` lists any, the terms fix the field only
    up to a constant along those, and the one whose mean over them is zero is meant.
    """

    unknown: str
    axes: tuple[int, ...]
    orders: tuple[int, ...]
    guess: Kernel | None = None
    cuts: tuple[Cut, ...] = ()
    mean_axes: tuple[int, ...] = ()


@dataclass(frozen=True)
class Probe:
    """A derivative of a field, with one order per axis.

    It is read at the term's own point, except along the axes for which `at` gives a number.
    """

    field: int
    orders: tuple[int, ...]
    at: tuple[float | None, ...]


@dataclass(frozen=True)
class Place:
    """The interior, a face or a point: each axis is free (None) or fixed at a number.

    `mask` is a kernel without probes whose one output is true on the part that is meant.
    """

    fixed: tuple[float | None, ...]
    mask: Kernel | None = None

    @property
    def is_interior(self) -> bool:
        return all(number is None for number in self.fixed)


@dataclass(frozen=True)
class Term:
    """Real residuals that must vanish at every point of a place.

    `labels` quotes the user's statement for each residual. The term is `linear` if all its
    residuals are affine in the probes.
    """

    kernel: Kernel
    probes: tuple[Probe, ...]
    place: Place
    labels: tuple[str, ...]
    linear: bool
    is_condition: bool


@dataclass(frozen=True)
class Program:
    """All that the trainer knows of a problem. `time` is the index of the time axis."""

    axes: tuple[Axis, ...]
    time: int | None
    fields: tuple[Field, ...]
    terms: tuple[Term, ...]
    source: str
