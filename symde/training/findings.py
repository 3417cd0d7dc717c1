"""What a solve has found out, in the user's own names, whichever space it was on."""

from collections.abc import Iterable, Sequence
from itertools import combinations

import numpy as np

from symde.compiler.program import Probe, Program, Term
from symde.errors import ConvergenceError
from symde.networks.features import Array

THIN_LAYERS = "The data jump, disagree or are steep, which makes very thin layers at first."
DEFECTIVE = (
    "An eigenvalue is repeated, and seems to lack a mode for each time, as at critical damping. "
    "Change a coefficient a little to part them."
)
CONTINUUM = (
    "The modes nearest the guess do not settle, as in a continuous spectrum. Move the guess to "
    "where modes die away at infinity, or end the range at a number."
)
# Two constants whose errors are correlated beyond this are reported as hard to tell apart.
CORRELATED = 0.999
# A fit that misses its readings by more than this part of their spread gets a note.
POOR = 0.5

ZERO = "The guess led to the solution zero. If there is another, a larger guess may find it."
CONTRADICTORY = "The problem has no solution: its equations and conditions contradict each other."


class StalledError(ConvergenceError):
    """Newton's method found no solution on one kind of patches. It may on the other."""


def free_level(name: str, example: str) -> str:
    return (
        f"The solution is not unique: any constant can be added to {name}. "
        f"Fix it with one more condition, such as `{example} = 0`."
    )


def free_mode(name: str) -> str:
    return (
        f"The solution is not unique: the equations and conditions do not determine {name}, or "
        "do so only below rounding. A condition is missing, or the problem is at a resonance."
    )


def cannot_determine(names: Sequence[str]) -> str:
    if not names[1:]:
        return f"The solution is not unique: the data and conditions cannot determine {names[0]}."
    return (
        f"The solution is not unique: the data and conditions cannot tell {', '.join(names[:-1])} "
        f"and {names[-1]} apart. Give one of them a value."
    )


def correlations(names: Sequence[str], gains: Array) -> list[str]:
    """`gains` holds each constant's slope by each reading."""
    units = gains / np.linalg.norm(gains, axis=1, keepdims=True)
    return [
        f"The data can hardly tell {first} and {second} apart: their errors go together."
        for (first, a), (second, b) in combinations(zip(names, units, strict=True), 2)
        if abs(a @ b) > CORRELATED
    ]


def poor_fit(program: Program, term: Term, miss: float) -> list[str]:
    """A note if an unknown stays far from its readings, as at a false minimum."""
    readings, (probe,) = [point[-1] for point in term.place.points], term.probes
    assert isinstance(probe, Probe)
    # Readings that are all alike have only rounding for a spread.
    spread = max(np.std(readings), 1e-4 * np.abs(readings).max()) * len(readings) ** 0.5
    if not miss > POOR * spread > 0:
        return []
    return [
        f"The fit misses the readings of {program.fields[probe.field].unknown} by "
        f"{miss / spread:.0%} of their spread. Unless that is noise, try other guesses or another "
        "model."
    ]


def no_value(label: str, place: str) -> str:
    return (
        f"`{label}` has no real value near {place}: a root, a logarithm, a power or a "
        "quotient in it leaves its domain."
    )


def unconverged(fault: str, name: str) -> str:
    return (
        f"Training did not converge: {fault}. The problem may have "
        f"no solution. If it has one, give a guess of its shape, as in `{name} ~ 1`."
    )


def blown_up(name: str, place: str) -> str:
    return f"{name} blows up near {place}: it grows without bound. End the range before that."


def chaotic(place: str) -> str:
    return (
        f"Near {place} the errors have been amplified to the size of the solution: it is "
        "chaotic, or too sensitive to its data to be followed in float64. End the range sooner."
    )


def ill_posed(label: str, time: str, axis: str) -> str:
    return (
        f"`{label}` is ill posed from these conditions, as the backward heat equation is: "
        f"along {time}, ever finer ripples in {axis} grow ever faster. Check the sign of "
        f"its highest derivative, and at which end of {time} the conditions stand."
    )


def pinned(name: str, point: Iterable[float]) -> str:
    return f"{name}({', '.join(f'{x:g}' for x in point)}) = 1"


def open_size(name: str, point: Iterable[float]) -> str:
    return f"The text leaves the size of {name} open: it is normalised by {pinned(name, point)}."


def unbound(found: int, wanted: int) -> str:
    only = f"Only {found} of the {wanted} modes" if found else "None of the modes"
    advice = f"Ask for {found}, or move" if found else "Move"
    return (
        f"{only} nearest the guess {'die' if found > 1 else 'dies'} away at infinity: then a "
        f"continuous spectrum begins. {advice} the guess away from it."
    )
