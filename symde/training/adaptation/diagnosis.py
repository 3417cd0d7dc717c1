"""Why a solve failed, in the user's own names."""

from collections.abc import Sequence

import numpy as np
import torch

from symde.compiler.program import Program
from symde.training import findings
from symde.training.adaptation.advection import is_strong
from symde.training.adaptation.conditioning import WeakestMode
from symde.training.adaptation.reading import Reading

# A misfit above this is more than the rounding of numbers that were typed in.
CONTRADICTION = 1e-4

RESONANCE = (
    "The solution is not unique: the problem is at a resonance, so a free vibration of any size "
    "can be added to it."
)


def at(program: Program, point: Sequence[float]) -> str:
    return ", ".join(f"{a.name} = {x:.6g}" for a, x in zip(program.axes, point, strict=True))


def worst_row(reading: Reading) -> tuple[str, tuple[float, ...], bool]:
    """The statement and the point of the largest residual, and whether it is finite."""
    pairs = zip(reading.solved.system.stencils, reading.solved.residuals, strict=True)
    sized = [(stencil, part.abs().nan_to_num(torch.inf, torch.inf)) for stencil, part in pairs]
    stencil, part = max(sized, key=lambda pair: float(pair[1].max()))
    row, cell, point = np.unravel_index(int(part.argmax()), part.shape)
    where = tuple(float(coordinate[cell, point]) for coordinate in stencil.coordinates)[
        : len(reading.space.orders)
    ]
    return stencil.term.labels[row], where, bool(part.max().isfinite())


def unconverged(reading: Reading) -> str:
    """For a Gauss-Newton iteration that gave up."""
    if reading.solved.refusal:
        return str(reading.solved.refusal)
    label, point, finite = worst_row(reading)
    where = at(reading.space.program, point)
    if not finite:
        return findings.no_value(label, where)
    name = reading.space.program.fields[0].unknown
    return findings.unconverged(f"`{label}` fails most, near {where}", name)


def contradiction(reading: Reading) -> str:
    label, point, _ = worst_row(reading)
    cause = (
        "The problem has no solution, or its strong advection makes one too large for float64."
        if is_strong(reading)
        else findings.CONTRADICTORY
    )
    where = at(reading.space.program, point)
    return f"{cause} The nearest function misses `{label}` most, near {where}."


def ill_posed(reading: Reading) -> str | None:
    """For a converged solve: whether the problem has no solution, or many."""
    space, freedom = reading.space, reading.solved.freedom
    if reason := idle_constant(reading):
        return reason
    if reading.conflict > CONTRADICTION:
        return contradiction(reading) if reading.solved.system.linear else unconverged(reading)
    if freedom is None:
        return None
    if reason := undetermined(reading):
        return reason
    mode = space.coefficients(freedom)
    field = int((reading.magnitudes(mode) / reading.solved.model.scales).argmax())
    name, weights = space.program.fields[field].unknown, mode[:, field].flatten(1)
    weights = weights if space.inside is None else weights[space.inside]
    constant = (
        weights[:, 1:].norm() + (weights[:, 0] - weights[0, 0]).norm()
    ) < 1e-3 * weights.norm()
    if constant:
        corner = ", ".join(
            f"{space.program.axes[a].low:g}" for a in space.program.fields[field].axes
        )
        return findings.free_level(name, f"{name}({corner})")
    return findings.free_mode(name)


def sensitive(reading: Reading, mode: WeakestMode) -> str:
    """For a solution that the terms hold too weakly for its error to be known."""
    name = reading.space.program.fields[mode.field].unknown
    return (
        f"The solution is too sensitive to be found: {name} can change by its own size while the "
        f"equations and conditions miss by less than {max(mode.stiffness, 1e-15):.0e} of theirs. "
        "That happens at a resonance, and where exponentially small terms place a front or set a "
        "level. More diffusion, or a shorter range, makes those larger."
    )


def undetermined(reading: Reading) -> str | None:
    """Whether a free mode moves constants."""
    if reading.solved.freedom is None:
        return None
    moved = reading.moves(reading.solved.freedom) / reading.solved.model.scales
    names = [
        field.unknown
        for field, size in zip(reading.space.program.fields, moved, strict=True)
        if not field.axes and size > 1e-3 * moved.max()
    ]
    return findings.cannot_determine(names) if names else None


def idle_constant(reading: Reading) -> str | None:
    """Whether no residual has a slope along some constant, which then stays at its guess."""
    space, lengths = reading.space, reading.solved.model.factor.diagonal
    for index, field in enumerate(space.program.fields):
        if not field.axes and not lengths[space.index[0, index].flatten()[0]] > 0:
            name, variable = field.unknown, space.program.axes[0].name
            return (
                f"Training cannot determine {name}: a small change of it changes nothing. If it "
                f"places a jump, smooth the step, as in `(1 + tanh(({variable} - {name})/0.01))/2`."
            )
    return None


def _near(program: Program, axis: int, position: float) -> str:
    return f"{program.axes[axis].name} = {position:.6g}"


def stalled(reading: Reading, axis: int, position: float) -> str:
    """For a march in which no slab is short enough."""
    label, _, finite = worst_row(reading)
    if not finite or reading.solved.refusal:
        return unconverged(reading)
    return (
        f"The solution cannot be continued past {_near(reading.space.program, axis, position)}: "
        f"there `{label}` becomes singular, or contradicts the conditions."
    )


def blown_up(program: Program, field: int, axis: int, position: float) -> str:
    return findings.blown_up(program.fields[field].unknown, _near(program, axis, position))
