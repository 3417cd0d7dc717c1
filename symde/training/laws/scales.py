"""How many cells it takes to see all that the laws say.

Two marches that both miss something agree, so their distance tells nothing until they see it.
"""

import numpy as np

from symde.errors import ConvergenceError
from symde.training.laws.data import LINES, samples_of
from symde.training.laws.frame import Frame
from symde.training.laws.sides import Border

# A wave may cross a cell in this many of a source's own times. With more, a source that has two
# stable states pins a front to the cells, or drives it at their pace.
STIFF = 1.0


def least_ticks(frame: Frame, most: int) -> float:
    """Raises if that is far past the `most` that a trial has."""
    laws, least = frame.laws, 0.0
    for about, direction in zip(frame.space, laws.directions, strict=True):
        gaps = np.diff(direction.edges)
        if len(gaps) and (least := max(least, (about.high - about.low) / gaps.min())) > 2 * most:
            raise ConvergenceError(
                f"The solution jumps, and near {about.name} = {direction.edges[gaps.argmin()]:.4g} "
                f"the equations or the sides change within {gaps.min():.1g}, which is narrower "
                "than its cells can be. Make that wider, or the range shorter."
            )
    if laws.stiffness:
        places, start = samples_of(frame), frame.tensor(laws.start)
        state = frame.initial(places).unbind()
        rates = [frame.call(laws.stiffness, places, start, state)]
        about = frame.program.axes[frame.time]
        times = frame.tensor(np.linspace(about.low, about.high, LINES))[:, None]
        for border in Border.all_of(frame):
            entering = border.beyond(frame.initial(border.places), times).unbind()
            rates.append(frame.call(laws.stiffness, border.places, times, entering))
        rate = max(float(own.nan_to_num(0.0, 0.0).max()) for own in rates)
        crossing = abs(laws.end - laws.start)
        for about, direction in zip(frame.space, laws.directions, strict=True):
            *_, mean, square = frame.call(direction.waves, places, start, state).nan_to_num(
                0.0, 0.0
            )
            speed = float((mean.abs() + square.abs().sqrt()).max())
            crossing = min(crossing, (about.high - about.low) / (speed + 1e-300))
        if (least := max(least, rate * crossing / STIFF)) > 2 * most:
            raise ConvergenceError(
                f"The solution jumps, and a source is stiff: it acts within {1 / rate:.1g}, "
                "before a wave can cross a cell, so a front could move at a wrong speed. Slow the "
                "source, or state the equilibrium that it keeps."
            )
    return least
