"""Why a march ended early: what was seen to happen, and what would help."""

from collections.abc import Sequence

import numpy as np

from symde.errors import Message, mention
from symde.training.adaptation.checking import Slab
from symde.training.adaptation.diagnosis import at, stalled, worst_row
from symde.training.adaptation.reading import Reading
from symde.training.findings import chaotic
from symde.training.marching.stride import Stride

# Slabs or patches that have shrunk to this part of their earlier length are closing in on a point.
SHRUNK = 1 / 50
# Two solves that were this close one slab ago have not drifted apart: they have been torn apart.
CLOSE = 1e-4


def overworked(stride: Stride, reading: Reading, slabs: Sequence[Slab], is_spent: bool) -> str:
    """For a march that has reached its limit of work, or would at its pace."""
    program, mesh = stride.program, reading.space.mesh
    name = program.axes[stride.axis].name
    share = (stride.position - stride.origin.position) / (stride.end - stride.origin.position)
    stop = (
        f"Training did not converge within its limit of work: it came to {name} = "
        f"{stride.position:.6g}, {share:.0%} of the way, in {_many(len(slabs), 'step')}"
        f"{'' if is_spent else ', and the rest would take too long at that pace'}."
    )
    longest = max((slab.mesh.radii[stride.axis][0] for slab in slabs), default=0.0)
    narrowed = slabs and any(
        mesh.radii[axis].min() < SHRUNK * slabs[0].mesh.radii[axis].min() for axis in stride.across
    )
    if narrowed or mesh.radii[stride.axis][0] < SHRUNK * longest:
        cause = _switch(stride) or (
            "The solution steepens there, as at a shock or a singularity. End the range before "
            "that, or smooth the front, as some diffusion does."
        )
        return (
            f"{stop} Its {'patches' if narrowed else 'steps'} had shrunk more than "
            f"{1 / SHRUNK:.0f}-fold near {at(program, worst_row(reading)[1])}. {cause}"
        )
    size = _many(len(program.fields), "unknown function")
    if stride.across:
        size += f" on {' by '.join(str(mesh.counts[a]) for a in stride.across)} patches"
    advice = f"Pass a larger {mention('tol')}, or shorten the range of {name}."
    return Message(f"{stop} Each step solves for {size}. {advice}")


def stuck(stride: Stride, reading: Reading) -> str:
    """For a march in which no slab is short enough."""
    return f"{stalled(reading, stride.axis, stride.position)} {_switch(stride)}".strip()


def _switch(stride: Stride) -> str:
    if not (label := stride.program.switching):
        return ""
    return (
        f"A term of `{label}` jumps with an unknown, and a solution can stick on such a jump. "
        "Smooth it, as tanh(v/0.001) does for sign(v)."
    )


def _many(count: int, noun: str) -> str:
    return f"{count} {noun}{'s' * (count != 1)}"


def parted(stride: Stride, reading: Reading, slabs: Sequence[Slab]) -> str:
    """For a slab on which the solve that checks the march fails, or finds something else."""
    where = f"{stride.program.axes[stride.axis].name} = {stride.position:.6g}"
    peaks = np.maximum(stride.peaks, 1e-300)
    if slabs and (slabs[-1].differences > CLOSE * np.maximum(peaks, slabs[-1].reach)).any():
        return chaotic(where)
    return (
        f"The solution cannot be continued past {where}: two solves that agreed up to there do "
        f"not agree on the next step of `{worst_row(reading)[0]}`. "
        f"{_switch(stride) or 'End the range before that.'}"
    )
