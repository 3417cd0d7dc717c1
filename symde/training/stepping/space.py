"""What the march asks of a space. A function in one is a real vector: (..., entry)."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol, Self

import numpy as np
import torch
from scipy.sparse import coo_array
from torch import Tensor

from symde.compiler.program import Program
from symde.networks.features import Array
from symde.networks.marched import Basis
from symde.training.stepping.radau import Radau

# The slowest fall from one band of weights to the next that is believed.
SLOWEST = 0.9

# From the stages' residuals to their corrections (stage, entry), which may take their place.
Solve = Callable[[Tensor], Tensor]


class Cost(NamedTuple):
    """For each stage: the work of a correction and of a factorisation, and the bytes held."""

    correction: float
    factorisation: float
    memory: float


class Stages(Protocol):
    """The equations at the times of some stages."""

    def placed(self, start: Tensor, increments: Tensor) -> Tensor:
        """The increments, with those that conditions give outright."""
        ...

    def residual(self, jets: Sequence[Tensor]) -> Tensor:
        """From the stages' derivatives in time, by order. It lasts until the next call."""
        ...


class Gist(Protocol):
    """What linearised equations say of themselves. A `Symbol` explains each."""

    def usual(self, duration: float) -> coo_array: ...
    def rates(self, length: float) -> np.ndarray: ...
    def swiftness(self, span: float) -> float: ...
    def unstable_axis(self, duration: float) -> int | None: ...


@dataclass(frozen=True)
class Slopes:
    """The equations, linearised once: what `factorise`s a slab of a length, and their gist.

    `transposed` does the same for the slopes that are transposed in space.
    """

    factorise: Callable[[Radau, float], Solve]
    transposed: Callable[[Radau, float], Solve]
    symbol: Gist


class Tails(Protocol):
    """What functions say of their resolution. `excess` is the first's error, in tolerances."""

    excess: float

    def finer(self, chases: int = 0) -> "Space | None":
        """A space on which it would be resolved. After more `chases`, it looks further ahead."""
        ...

    def coarser(self) -> "Space | None":
        """A smaller one on which all of them still are, if that is worth the change."""
        ...


class Space(Protocol):
    device: torch.device
    size: int
    # Whether the slopes are the same for every function, at every time.
    is_invariant: bool
    # Whether some fields are tied by a constraint.
    is_constrained: bool
    # Whether faint unstable modes are likely. A space distorts those, but a long slab damps them.
    is_touchy: bool

    @property
    def cost(self) -> Cost: ...

    @property
    def basis(self) -> Basis: ...

    @property
    def given(self) -> Tensor:
        """Which entries conditions give outright."""
        ...

    def stages(self, digits: float) -> float:
        """About how many give so many digits for the least work."""
        ...

    def initial(self, orders: int, tolerance: float) -> Tensor:
        """The nearest to the initial values, and to their derivatives. Shape: (order, entry)."""
        ...

    def at(self, times: Array) -> Stages: ...

    def slopes(self, time: float, jets: Sequence[Tensor]) -> Slopes: ...

    def sizes(self, functions: Tensor) -> Array:
        """The root mean square of each field's unknown. Shape: (function, field)."""
        ...

    def spread(self, values: Array) -> Tensor:
        """Each field's value at all its entries, and zero at those of no field."""
        ...

    def imbalance(self, residual: Tensor) -> Tensor:
        """The part of one stage's residual that `unmet` reads."""
        ...

    def unmet(self, imbalance: Tensor, function: Tensor) -> Array:
        """What no function could remove from each equation, for one stage."""
        ...

    def tails(self, functions: Tensor, scales: Array, tolerance: float) -> Tails: ...

    def finer(self) -> Self:
        """The space of the solve that checks one on this."""
        ...

    def like(self, program: Program) -> Self:
        """The same functions, for its program or the twin. For the twin, autograd can go through
        `initial` and the stages. It can always go through `carried` and `weights`.
        """
        ...

    def carried(self, functions: Tensor, other: Self) -> Tensor: ...

    def weights(self, functions: Tensor) -> Tensor:
        """As the `basis` reads them. Shape: (function, field, ...)."""
        ...


class Spaces(NamedTuple):
    """The `first` one for a tolerance. On those that are dear, a march may well take minutes."""

    first: Callable[[float], Space]
    is_dear: bool


def beyond(bands: Array) -> tuple[Array, Array]:
    """From the sizes of the last three bands of a series: that of all the rest, and their fall."""
    first, second, last = bands + 1e-300
    fall = (np.hypot(second, last) / np.hypot(first, second)).clip(max=SLOWEST)
    # By a symmetry, the last band may be empty.
    return np.maximum(last, second * fall) * fall / np.sqrt(1 - fall**2), fall
