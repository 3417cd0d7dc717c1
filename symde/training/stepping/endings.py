"""Why a march ends early: what was seen to happen, and what would help."""

from typing import TYPE_CHECKING

import numpy as np

from symde.compiler.form import UnfitError
from symde.compiler.program import Program
from symde.errors import ConvergenceError, Message, mention
from symde.networks.features import Array
from symde.training import findings
from symde.training.stepping.space import Space

if TYPE_CHECKING:
    from symde.training.stepping.course import Course

# What no function can remove from an equation is a contradiction above this part of its terms.
CONTRADICTION = 1e-4
# Two solves that differ by this part of the solution have parted for good.
PARTED = 0.3
# A field has blown up if it is this many times larger than it was a fiftieth of the way back.
BLOWN = 100.0

JUMPED = (
    "The initial values do not meet the constraint, or the conditions on the sides. The solution "
    "jumps at once to the nearest values that do."
)
JUMPS = (
    "The solution jumps at events. The error of their times counts by the area that it makes, as "
    "in the relative L1 error."
)


class PartedError(ConvergenceError):
    """The errors have grown to the size of the solution. Smaller ones may not."""


def place(course: "Course", digits: int = 6) -> str:
    return f"{course.axis.name} = {course.time:.{digits}g}"


def _label(program: Program, field: int = 0) -> str:
    assert program.evolution
    return program.evolution.labels[field]


def no_start() -> ConvergenceError:
    return ConvergenceError("An initial value has no real value in some of the domain.")


def ill_posed(program: Program, axis: int) -> ConvergenceError:
    names = [own.name for own in program.axes]
    time = names.pop(program.time or 0)
    return ConvergenceError(findings.ill_posed(_label(program), time, names[axis]))


def require_sound(course: "Course", unmet: Array, apart: Array, scales: Array) -> None:
    scales = np.maximum(scales, course.scales.peaks)
    heights = course.scales.heights(scales)
    if (is_unmet := unmet > max(CONTRADICTION, 30 * course.tolerance) * heights).any():
        label = _label(course.program, int(is_unmet.argmax()))
        raise ConvergenceError(
            f"{findings.CONTRADICTORY} At {place(course)}, the sources and the fluxes of `{label}` "
            "do not balance."
        )
    if (apart > PARTED * course.scales.reach(scales))[course.orders > 0].any():
        raise _blown_up(course) or PartedError(course.obstacle or findings.chaotic(place(course)))


def _blown_up(course: "Course") -> ConvergenceError | None:
    record = course.record
    if not record.rows:
        return None
    sizes, shares = np.array(record.rows)[:, 0], np.abs(np.subtract(record.edges[1:], course.start))
    growth = sizes[-1] / sizes[shares < 0.98 * shares[-1]].max(axis=0, initial=0).clip(1e-300)
    if not (growth > BLOWN).any() or shares[0] > 0.9 * shares[-1]:
        return None
    name = course.program.fields[int(growth.argmax())].unknown
    return ConvergenceError(findings.blown_up(name, place(course)))


def stuck(course: "Course", field: int) -> ConvergenceError:
    return _blown_up(course) or ConvergenceError(
        f"The solution cannot be continued past {place(course)}: there "
        f"`{_label(course.program, field)}` becomes singular, has no real value, or "
        "contradicts the conditions."
    )


def piled_up(course: "Course", time: float) -> ConvergenceError:
    return ConvergenceError(
        f"Events pile up at {course.axis.name} = {time:.5g}: each brings on the next ever sooner, "
        "as when a ball comes to rest, and the text does not say what follows. End the range "
        "before that, add an event that ends in stop, or switch the force off. This one rests:\n"
        "    y'' = -9.81*m;  m' = 0;  m(0) = 1;  when y < 0: y' = 0 and m = 0\n"
        "To bounce first, write for its event:\n"
        "    when y < 0: y' = -0.9*y';  when y < 0 and abs(y') < 0.01: y' = 0 and m = 0"
    )


def clash(course: "Course") -> ConvergenceError:
    return ConvergenceError(
        f"At {place(course)} two events change the same unknown at once. Join them into one."
    )


def two_ways(course: "Course") -> UnfitError:
    return UnfitError(
        f"The solution is not unique: at {place(course)} it stands on a jump of its equations, and "
        "may leave to either side. Start a little off the jump."
    )


def too_fine(course: "Course", space: Space) -> str:
    return Message(
        f"From {place(course)} on, the solution needs more than {space.size:,} weights at each "
        "time, which is past the limit of work. It may steepen to a shock or a singularity: end "
        "the range before that, or smooth the front, as some diffusion does. Or else pass a larger "
        f"{mention('tol')}, or a {mention('max_time')}."
    )


def overworked(course: "Course", space: Space) -> ConvergenceError:
    return _blown_up(course) or ConvergenceError(
        course.obstacle
        or Message(
            f"Training did not converge within its limit of work: it came to {place(course)}, "
            f"{course.share:.0%} of the way, in {len(course.record.rows)} steps on "
            f"{space.size:,} weights, and the rest would take too long at that pace. "
            f"Pass a larger {mention('tol')} or a {mention('max_time')}, or shorten the range."
        )
    )
