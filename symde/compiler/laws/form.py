"""Balance laws as the cells take them: densities whose rates are sources less flux differences.

Kernels take the densities as their probes, and have an output for each, unless they say otherwise.
"""

from dataclasses import dataclass

from symde.compiler.program import Kernel, Program


@dataclass(frozen=True)
class Side:
    """`beyond` gives the densities outside from those inside; with none, they are the same.

    The one output of `stated` counts the conditions at a point. The side `is_wall` if all that
    it does is to mirror.
    """

    beyond: Kernel | None
    stated: Kernel
    is_wall: bool


@dataclass(frozen=True)
class Direction:
    """The part of the laws along one axis. A periodic axis has no `sides`.

    `waves` gives the flux, the mean of the wave speeds, and the square of a bound on their
    distance from it. `slopes` gives the matrix whose eigenvalues they are, row by row. The
    `source` takes a cell's two edges as further coordinates, and if the laws `are_open`, the
    densities' slopes as further probes.
    """

    axis: int
    flux: Kernel
    waves: Kernel
    slopes: Kernel
    source: Kernel | None
    sides: tuple[Side, ...]
    # Whether a state that is constant along the axis stays as it is.
    rests: bool
    # Those of the axis's edges that the equations or the sides make, and not the initial values.
    edges: tuple[float, ...]


@dataclass(frozen=True)
class Laws:
    """From `start` to `end`. If that is backward, fluxes and sources have the other sign."""

    start: float
    end: float
    # How many densities there are.
    count: int
    initial: Kernel
    # The unknowns from the densities, if they differ.
    unknowns: Kernel | None
    directions: tuple[Direction, ...]
    # One output, which bounds how quickly the sources change the densities.
    stiffness: Kernel | None
    # Known functions whose slopes are in the sources, if they may jump.
    sloped: Kernel | None
    # Whether all speeds are known beforehand, so that only the data can make a jump.
    are_linear: bool
    # Whether one equation's flux may bend both ways.
    may_inflect: bool
    # Whether the equations read the place.
    are_placed: bool
    # A statement of a system that is not in conservation form.
    are_open: str | None
    notes: tuple[str, ...]


@dataclass(frozen=True)
class Likeness:
    """Laws that jump if a problem does that the cells cannot take, for the `reason` given.

    If they are a slice of a system, whose waves need all directions, `only_data` tell.
    """

    program: Program
    reason: str
    only_data: bool
