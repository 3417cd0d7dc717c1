"""A steady problem in tested form: each equation is a rest less the divergence of a flux.

Kernels read values and first derivatives at their own point only. An integral, or a value at a
point, is one more unknown constant, whose equation is a `Load`. A shifted value, or an integral
along an axis, is one more field: a `Remote`.
"""

from collections.abc import Callable
from dataclasses import dataclass

from symde.compiler.program import Integral, Kernel, Probe
from symde.errors import ProblemError
from symde.meshing.coarse import Coarse
from symde.networks.far import Stretch

# No name of the user's is like these.
STIFFNESS, SLACK = "the stiffness", "the slack"
BEYOND = "A condition puts the solution beyond its obstacle, so the problem has no solution."
UNSETTLED = (
    "Training did not converge: it did not settle where the solution touches its obstacle. "
    "The problem may have no solution. If it has one, give a guess of its shape."
)


class UnfitError(ProblemError):
    """Fitted patches cannot take this problem. Users see it if the grid cannot either."""


@dataclass(frozen=True)
class Rows:
    """A kernel, and the user's statement for each of its rows.

    It holds where `mask` is true: on the domain, or on `Coarse.on[surface]`. There its coordinates
    end with the normal, which points to where the `level` is positive. Unless it is `inner`, it
    leaves out the facets that its fields go on across.
    """

    kernel: Kernel
    probes: tuple[Probe, ...]
    labels: tuple[str, ...]
    linear: bool
    mask: Kernel | None = None
    surface: int | None = None
    inner: bool = False
    level: Kernel | None = None


@dataclass(frozen=True)
class Law:
    """Equations on a part. The outputs are, for each of the `tests`, the rest and the flux."""

    rows: Rows
    tests: tuple[int, ...]


@dataclass(frozen=True)
class Condition:
    """If its rows give the values of fields outright, `fixes` lists those."""

    rows: Rows
    fixes: tuple[int, ...]
    reads_slopes: bool


@dataclass(frozen=True)
class Load:
    """What is added to the equations of the `tests`: over its place, or at a `point`.

    With an empty point it reads constants alone. One that `is_force` makes the solution singular.
    """

    rows: Rows
    tests: tuple[int, ...]
    point: tuple[float, ...] | None = None
    is_force: bool = False


@dataclass(frozen=True)
class Feature:
    """Known functions that may be narrow, on the domain or on a surface."""

    kernel: Kernel
    surface: int | None
    mask: Kernel | None


@dataclass(frozen=True)
class Ridge:
    """A thin Gaussian along a surface. The kernel gives its exponent."""

    surface: int
    kernel: Kernel


@dataclass(frozen=True)
class Remote:
    """What some `fields` are: a kernel whose probes read the program's fields anywhere."""

    fields: tuple[int, ...]
    kernel: Kernel
    probes: tuple[Probe | Integral, ...]
    linear: bool


@dataclass(frozen=True)
class Slope:
    """A field that stands for the slope of another along an axis, times that axis's length."""

    field: int
    parent: int
    axis: int


@dataclass(frozen=True)
class Springs:
    """They stand for obstacles, and push where one of the `gaps` is negative.

    That kernel reads the values of all fields. At a stiffness of one, a spring is as strong as
    the derivative of this `order` over this `length`. Kernels read the parameters `STIFFNESS` and
    `SLACK`: on a line, a spring stays in use until its gap is over the slack.
    """

    gaps: Kernel
    length: float
    order: int
    # Whether the equations are linear but for the springs.
    linear: bool

    def width(self, stiffness: float) -> float:
        """Of the layer in which a solution meets its obstacle."""
        return self.length * stiffness ** (-1 / self.order)


@dataclass(frozen=True)
class Form:
    """The fields are the program's, the `remotes`, `slopes`, multipliers, and `stand_ins`.

    `diffusing` are those with second derivatives, and `pressures` those one degree lower.
    `multipliers` pairs each constant that must come out as zero with the field whose equation it
    is added to. `mesh` takes the largest patch, as a part of the domain's length, and the
    solution may break along the surfaces `splits`.
    """

    laws: tuple[Law, ...]
    conditions: tuple[Condition, ...]
    loads: tuple[Load, ...]
    constants: tuple[int, ...]
    stand_ins: tuple[int, ...]
    count: int
    diffusing: frozenset[int]
    pressures: frozenset[int]
    multipliers: tuple[tuple[int, int], ...]
    features: tuple[Feature, ...]
    splits: tuple[int, ...]
    mesh: Callable[[float], Coarse]
    # How many fields are the user's. The program's others are the Laplacians of fourth orders.
    shown: int
    # Whether the laws give plain residuals, whose squares are to be least. The loads are then
    # constraints, and `multipliers` pairs that of each stand-in with it.
    is_squared: bool
    remotes: tuple[Remote, ...] = ()
    slopes: tuple[Slope, ...] = ()
    # In a march: the fields that stand for derivatives in time.
    rates: tuple[int, ...] = ()
    # For least squares: the unit of length along each axis.
    lengths: tuple[float, ...] = ()
    # The functions that have no equation, and are left to the data.
    fitted: tuple[int, ...] = ()
    ridges: tuple[Ridge, ...] = ()
    # On infinite ranges: how the coordinates are drawn in, and what is assumed at infinity.
    stretch: Stretch | None = None
    notes: tuple[str, ...] = ()

    @property
    def linear(self) -> bool:
        pieces: list[Law | Condition | Load] = [*self.laws, *self.conditions, *self.loads]
        return all(own.rows.linear for own in pieces) and all(own.linear for own in self.remotes)

    @property
    def lawless(self) -> list[int]:
        """The fields that live everywhere, and that no law tests."""
        remote = (field for own in self.remotes for field in own.fields)
        return [*self.constants, *self.fitted, *self.rates, *remote]
