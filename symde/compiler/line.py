"""An evolution on a line in three pointwise layers, with a derivative between each and the next."""

from dataclasses import dataclass
from typing import NamedTuple

from symde.compiler.program import Kernel


class Layer(NamedTuple):
    """A kernel of the variables and some inputs, all as coordinates. It gives `size` values, and
    then the slopes that are not zero, for the `pairs` of a value and an input.
    """

    kernel: Kernel
    size: int
    pairs: tuple[tuple[int, int], ...]


@dataclass(frozen=True)
class Line:
    """`potentials` read the fields. `fluxes` read the fields and then the potentials' slopes, and
    so do `walls`, which are the fluxes at the ends if conditions change those. `rows` read the
    fields' derivatives in time, by order, the fluxes' slopes, and a large rate by which to weigh
    obstacles. Each settles its own field.

    `given` has the values at the low (0) and the high (-1) end, by end and field. The equations
    were continued to where a field that is `unsigned` is negative, and mean nothing there.
    """

    potentials: Layer
    fluxes: Layer
    walls: Layer | None
    rows: Layer
    given: dict[tuple[int, int], Kernel]
    unsigned: tuple[int, ...]
    # Whether the slopes are the same for every function, at every time.
    is_invariant: bool
    has_obstacle: bool
