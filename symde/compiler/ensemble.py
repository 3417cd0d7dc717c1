"""The program of a batch: one evolution, whose kernels read a parameter for each member."""

from collections.abc import Mapping
from dataclasses import dataclass

from symde.compiler.program import Axis, Kernel, Probe


@dataclass(frozen=True)
class Rows:
    """The equations, or the conditions on the low (0) or the high (1) `end` of the line.

    Between walls, each equation gives up as many tests as its `losses`, to make room for those.
    """

    kernel: Kernel
    probes: tuple[Probe, ...]
    losses: tuple[int, ...]
    end: int | None


@dataclass(frozen=True)
class Ensemble:
    """`time` is the index of an axis, which is marched over the `span`, from start to end.

    `fields` holds each field's unknown and its order in time, and `initial` a kernel for each field
    and lower order. `stops` gives the times of the breaks that differ from member to member.
    """

    axes: tuple[Axis, ...]
    time: int
    span: tuple[float, float]
    fields: tuple[tuple[str, int], ...]
    parts: tuple[Rows, ...]
    initial: Mapping[tuple[int, int], Kernel]
    stops: Kernel | None
    # A member at whose start one of these is zero may have many solutions.
    roots: Rows | None

    @property
    def line(self) -> Axis | None:
        return self.axes[1 - self.time] if len(self.axes) == 2 else None
