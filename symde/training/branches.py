"""The first solution of a nonlinear steady problem, on any space: the one that people mean.

Where Newton's method contracts from a start, that start has chosen the solution. Where it wanders,
chance would choose, so the start relaxes by implicit steps in a pseudo-time instead.
"""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Generic, Protocol, TypeVar

from symde.training.loop import Ledger

State = TypeVar("State")
Solved = TypeVar("Solved")

# The first step and the shortest, as parts of the time that diffusion takes to cross the domain.
FIRST_STEP, SHORTEST_STEP = 1e-3, 1e-12
# How far a solution on a path may lie from its start, against the start's size, and the most steps.
LONGEST_STEP, MOST_STEPS = 0.4, 120
# Steps that fail as often as not must still move the state by this part of its size between them.
HEADWAY = 0.05
# The latest tries, by which the pace on a path is judged.
RECENT = 12


@dataclass(frozen=True)
class Step(Generic[State, Solved]):
    """A solve. If it is `sound`, it has converged to a `state` that has `moved` so far."""

    solved: Solved
    state: State
    sound: bool
    strayed: bool
    moved: float


class Scheme(Protocol[State, Solved]):
    """A problem on one kind of patches. `crossing` is its length squared, if anything diffuses."""

    ledger: Ledger
    crossing: float
    is_guessed: bool

    def starts(self) -> Iterator[State]: ...

    def solve(self, start: State, is_near: bool = False) -> Step[State, Solved]:
        """From a start that `is_near`, a solve is given up soon."""
        ...

    def relax(self, start: State, step: float) -> Step[State, Solved]:
        """One step of backward Euler, each highest derivative acting as a diffusion."""
        ...

    def lasting(self) -> Solved | None:
        """The solution that lasts as the domain grows, if there is such a thing."""
        ...

    def vetted(self, start: State, step: Step[State, Solved]) -> Solved | None:
        """What a solve from a start comes to, if anything: itself, or the end of a safer path."""
        ...


class Pace:
    """What the latest tries on a path have gained. A try whose solve failed gains None."""

    def __init__(self, least: float) -> None:
        self.least = least
        self.gains: deque[float | None] = deque(maxlen=RECENT)

    @property
    def is_stalled(self) -> bool:
        """Whether half of them failed, and together the others gained less than the least."""
        gained = sum(gain or 0.0 for gain in self.gains)
        return 2 * self.gains.count(None) >= RECENT and gained < self.least


def first_solution(scheme: Scheme[State, Solved]) -> Solved:
    """A solve that has converged, or else the first that failed."""
    failures: list[tuple[State, Solved]] = []
    for start in scheme.starts():
        step = scheme.solve(start)
        is_open = not failures and not scheme.is_guessed and (step.strayed or not step.sound)
        if is_open and (found := scheme.lasting() or _relaxed(scheme, start)):
            return found
        if found := scheme.vetted(start, step):
            return found
        failures.append((start, step.solved))
    start, solved = failures[0]
    return (scheme.is_guessed and _relaxed(scheme, start)) or solved


def _relaxed(scheme: Scheme[State, Solved], state: State) -> Solved | None:
    """The solution that a state settles into, if it settles."""
    length, pace, ledger = FIRST_STEP * scheme.crossing, Pace(HEADWAY), scheme.ledger
    for _ in range(MOST_STEPS):
        if length <= SHORTEST_STEP * scheme.crossing or ledger.work > ledger.limits.work / 2:
            break
        step = scheme.relax(state, length)
        if not step.sound or (step.strayed and step.moved > LONGEST_STEP):
            pace.gains.append(None)
            if pace.is_stalled:
                break
            length /= 4
            continue
        pace.gains.append(step.moved)
        state, length = step.state, length * (2 if step.moved > LONGEST_STEP / 4 else 4)
        if length > scheme.crossing:
            step = scheme.solve(state, is_near=True)
            if step.sound and not step.strayed:
                return step.solved
    return None
