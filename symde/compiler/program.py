"""The one intermediate form: terms, each a pointwise kernel of probes that holds on a place."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from math import isfinite, ulp
from typing import TYPE_CHECKING, NamedTuple

from torch import Tensor

from symde.compiler.binding import Binding

if TYPE_CHECKING:
    from symde.compiler.evolution import Evolution
    from symde.compiler.form import Form, Springs
    from symde.compiler.laws.form import Laws, Likeness

# kernel(coordinates, probes) -> outputs. There is one coordinate per axis and one value per
# probe; all are real, and broadcast against each other. Each output is a tensor on their device
# that broadcasts against them too.
Kernel = Callable[[Sequence[Tensor], Sequence[Tensor]], tuple[Tensor, ...]]


@dataclass(frozen=True)
class Axis:
    """A variable's range. `edges` are inner points where the text breaks or changes quickly.

    An end may be infinite. If an end is unknown, the axis runs from 0 to 1, and `ends` gives the
    true ones from the values of all fields, in order, as its probes.
    """

    name: str
    low: float
    high: float
    periodic: bool = False
    edges: tuple[float, ...] = ()
    ends: Kernel | None = None
    # Set once an infinite range is cut off: the point from which lengths count logarithmically.
    focus: float | None = None

    def is_far(self, spot: float) -> bool:
        """Whether a number stands for infinity."""
        return self.focus is not None and abs(spot - self.focus) > (self.high - self.low) / 32

    def beside(self, edge: float, side: int) -> float:
        """The number that stands for the limit at an edge from below (-1) or above (1)."""
        size = max(abs(x) for x in (0.0, self.low, *self.edges, self.high) if isfinite(x))
        return edge + side * 32 * ulp(size or 1.0)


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
    With `moved`, a kernel of the coordinates that gives one number per axis, it is read there:
    wrapped along periodic axes, and at the nearest point of the box if that lies outside.
    """

    field: int
    orders: tuple[int, ...]
    at: tuple[float | None, ...]
    moved: Kernel | None = None


@dataclass(frozen=True)
class Integral:
    """A probe that integrates a kernel with one output, which has probes of its own.

    The kernel takes the coordinates of whatever holds the integral, and then the variable of
    integration; its probes are all `moved`, or integrals. `limits` gives the two limits from
    the holder's coordinates, and `breaks` the points at which the kernel is not smooth. At the
    i-th of those it goes like the distance to the power `powers[i]`: 0 for a kink or a jump, and
    None for a logarithm or a mixture.
    """

    kernel: Kernel
    probes: tuple["Probe | Integral", ...]
    limits: Kernel
    breaks: Kernel | None = None
    powers: tuple[float | None, ...] = ()


@dataclass(frozen=True)
class Place:
    """The interior, a face or a point: each axis is free (None) or fixed at a number.

    `mask` is a kernel without probes whose one output is true on the part that is meant.
    With a `level`, the place is the side of the region on which that one of `Region.levels` is
    zero. With `points`, it is those points; each lists the axes and then a measured value, which
    the kernel takes as one more coordinate. With `sides`, it is both faces of each of those axes.
    """

    fixed: tuple[float | None, ...]
    mask: Kernel | None = None
    level: int | None = None
    points: tuple[tuple[float, ...], ...] = ()
    sides: tuple[int, ...] = ()

    @property
    def is_interior(self) -> bool:
        return self.level is None and not (self.points or self.sides) and set(self.fixed) == {None}


@dataclass(frozen=True)
class Term:
    """Real residuals that must vanish at every point of a place.

    `labels` quotes the user's statement for each residual. The term is `linear` if all its
    residuals are affine in the fields. One that `normalises` fixes the size of an eigenfunction.
    """

    kernel: Kernel
    probes: tuple[Probe | Integral, ...]
    place: Place
    labels: tuple[str, ...]
    linear: bool
    is_condition: bool
    normalises: bool = False


@dataclass(frozen=True)
class Region:
    """The part of the box that is the domain. No term holds outside it, whatever its place.

    `inside` is a mask. Each of `levels` is zero on a curved or oblique side, and negative just
    inside it. Sides along the axes are faces, on `Axis.edges`. All depend on `axes` alone.
    """

    inside: Kernel
    levels: tuple[Kernel, ...]
    axes: tuple[int, ...]


class Sweep(NamedTuple):
    """For fitted patches: swept axes, the least degree along each, and a program at some values."""

    axes: list[int]
    degrees: list[int]
    member: Callable[[Sequence[float]], "Program"]


@dataclass(frozen=True)
class Spectrum:
    """How many modes are wanted. The terms are of a `degree` in a `power` of the eigenvalue."""

    count: int
    power: int
    degree: int


class Twin(NamedTuple):
    """For a gradient: the same program with parameters, made by the same compiler on the same
    ranges. Under the `binding`, its kernels give values with a graph to the user's tensors.
    """

    program: "Program"
    binding: Binding


@dataclass(frozen=True)
class Program:
    """All that the trainer knows of a problem. `time` is the index of the time axis."""

    axes: tuple[Axis, ...]
    time: int | None
    fields: tuple[Field, ...]
    terms: tuple[Term, ...]
    source: str
    region: Region | None = None
    # The field of the constant that is an eigenvalue.
    eigenvalue: int | None = None
    # A statement in which a term jumps with an unknown, as dry friction does with the speed.
    switching: str | None = None
    # Whether an equation takes a root of an unknown, or the like, and so may not be Lipschitz.
    has_roots: bool = False
    # For fitted patches, which have only the readings among the terms.
    form: "Form | None" = None
    sweep: Sweep | None = None
    # For the march, which has no terms.
    evolution: "Evolution | None" = None
    # For cells, which take the problem from its rival only if the solution jumps.
    laws: "Laws | None" = None
    # For a problem that the cells cannot take: laws that foretell whether it jumps.
    likeness: "Likeness | None" = None
    # The same problem for the next kind of space. It raises if none is left that can take it.
    rival: Callable[[], "Program"] | None = None
    twin: Twin | None = None
    spectrum: Spectrum | None = None
    # For steady obstacles: what stands for them in the equations.
    springs: "Springs | None" = None

    @property
    def has_data(self) -> bool:
        return any(term.place.points for term in self.terms)

    @property
    def is_linear(self) -> bool:
        return all(term.linear for term in self.terms)

    def within(self, axes: tuple[Axis, ...]) -> "Program":
        """The program on shorter ranges: what stood beyond their ends stands on them."""

        def near(spots: tuple[float | None, ...]) -> tuple[float | None, ...]:
            pairs = zip(spots, axes, strict=True)
            return tuple(x if x is None else min(max(x, own.low), own.high) for x, own in pairs)

        terms = tuple(
            replace(
                term,
                place=replace(term.place, fixed=near(term.place.fixed)),
                probes=tuple(
                    replace(p, at=near(p.at)) if isinstance(p, Probe) else p for p in term.probes
                ),
            )
            for term in self.terms
        )
        return replace(self, axes=axes, terms=terms)
