"""An evolution that is smooth between the moments at which some guard changes its sign."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np
from torch import Tensor, nn

from symde.compiler.evolution import Clock, Evolution
from symde.compiler.program import Kernel
from symde.compiler.recall import Recall

# From the side of zero on which each guard is, and the guards that are crossing it just now.
Test = Callable[[np.ndarray, Sequence[int]], bool]
# From a network and points (point, axis), to values (point,).
Reading = Callable[[nn.Module, Tensor], Tensor]

# The field of a sliding switch holds its mode plus this, so that it always has a size.
OFFSET = 3.0


class Rule(NamedTuple):
    """What happens when a `test` becomes true. The `label` of a refusal or note is its text.

    The `changes` are by field and order. They put the guards in `resets` back on their false side.
    One that `is_setting` only puts states that stand still to values that do not depend on them.
    """

    test: Test
    action: Literal["change", "stop", "refuse", "note"]
    label: str
    changes: Mapping[tuple[int, int], Kernel | Reading] = {}
    resets: tuple[int, ...] = ()
    is_setting: bool = False


class Switch(NamedTuple):
    """The equations read the side of a `guard` from `mode`. At zero, they slide along it, while
    the two guards in `limits` are positive. One that has none cannot slide.
    """

    guard: int
    mode: Clock
    is_jump: bool
    limits: tuple[int, ...]


class Restart:
    """The kernel of an initial value, in whose place a march may put the value after an event."""

    def __init__(self, kernel: Kernel) -> None:
        self.kernel = self.first = kernel

    def __call__(self, coords: Sequence[Tensor], probes: Sequence[Tensor]) -> tuple[Tensor, ...]:
        return self.kernel(coords, probes)


@dataclass(frozen=True)
class Switched(Evolution):
    """`guards` has an output for each. It takes the time, and then the `readings` as its probes.

    An ODE's readings are entries, as in a batch, and its changes are kernels like the guards. Only
    the first `shown` fields are unknowns. Each of the `sizes` is to be the error that a guard
    may have, and each of the `held` the present value of a reading. If it `is_optional`, its rival
    does better as long as no switch changes its mode. The `steep` guards are no conditions, but
    the arguments of exponentials in them. The `timed` ones read the time alone.
    """

    guards: Kernel
    readings: tuple[int, ...] | tuple[Reading, ...]
    rules: tuple[Rule, ...]
    shown: int
    steep: tuple[int, ...] = ()
    timed: tuple[int, ...] = ()
    switches: tuple[Switch, ...] = ()
    sizes: tuple[tuple[int, Clock], ...] = ()
    held: tuple[tuple[int, Clock], ...] = ()
    recalls: tuple[Recall, ...] = ()
    is_optional: bool = False
