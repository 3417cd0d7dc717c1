"""Why a march ends early: what was seen to happen, and what would help."""

from typing import TYPE_CHECKING

import numpy as np

from symde.compiler.program import Program
from symde.errors import ConvergenceError, Message, mention
from symde.networks.features import Array
from symde.training import findings
from symde.training.stepping.space import Space

if TYPE_CHECKING:
    from symde.training.stepping.march import March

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


class PartedError(ConvergenceError):
    """The errors have grown to the size of the solution. Smaller ones may not."""


def _place(march: "March") -> str:
    assert march.program.time is not None
    return f"{march.program.axes[march.program.time].name} = {march.time:.6g}"


def _label(program: Program, field: int = 0) -> str:
    assert program.evolution
    return program.evolution.labels[field]


def no_start() -> ConvergenceError:
    return ConvergenceError("An initial value has no real value in some of the domain.")


def ill_posed(program: Program, axis: int) -> ConvergenceError:
    names = [own.name for own in program.axes]
    time = names.pop(program.time or 0)
    return ConvergenceError(findings.ill_posed(_label(program), time, names[axis]))


def require_sound(march: "March", unmet: Array, apart: Array, scales: Array) -> None:
    heights = march.scales.usual @ scales
    if (is_unmet := unmet > max(CONTRADICTION, 30 * march.tolerance) * heights).any():
        label = _label(march.program, int(is_unmet.argmax()))
        raise ConvergenceError(
            f"{findings.CONTRADICTORY} At {_place(march)}, the sources and the fluxes of `{label}` "
            "do not balance."
        )
    if (apart > PARTED * march.scales.reach(scales))[march.orders > 0].any():
        raise _blown_up(march) or PartedError(march.obstacle or findings.chaotic(_place(march)))


def _blown_up(march: "March") -> ConvergenceError | None:
    record = march.record
    if not record.rows:
        return None
    sizes, shares = np.array(record.rows)[:, 0], np.abs(np.subtract(record.edges[1:], march.start))
    growth = sizes[-1] / sizes[shares < 0.98 * shares[-1]].max(axis=0, initial=0).clip(1e-300)
    if not (growth > BLOWN).any() or shares[0] > 0.9 * shares[-1]:
        return None
    name = march.program.fields[int(growth.argmax())].unknown
    return ConvergenceError(findings.blown_up(name, _place(march)))


def stuck(march: "March") -> ConvergenceError:
    return _blown_up(march) or ConvergenceError(
        f"The solution cannot be continued past {_place(march)}: there "
        f"`{_label(march.program)}` becomes singular, has no real value, or contradicts the "
        "conditions."
    )


def too_fine(march: "March", space: Space) -> str:
    return Message(
        f"From {_place(march)} on, the solution needs more than {space.size:,} weights at each "
        "time, which is past the limit of work. It may steepen to a shock or a singularity: end "
        "the range before that, or smooth the front, as some diffusion does. Or else pass a larger "
        f"{mention('tol')}, or a {mention('max_time')}."
    )


def overworked(march: "March") -> ConvergenceError:
    return _blown_up(march) or ConvergenceError(
        march.obstacle
        or Message(
            f"Training did not converge within its limit of work: it came to {_place(march)}, "
            f"{march.share:.0%} of the way, in {len(march.record.rows)} steps on "
            f"{march.lead.space.size:,} weights, and the rest would take too long at that pace. "
            f"Pass a larger {mention('tol')} or a {mention('max_time')}, or shorten the range."
        )
    )
