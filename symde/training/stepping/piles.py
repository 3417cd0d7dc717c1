"""The times at which a march turns, and the end of one in which they pile up."""

from collections import deque

import numpy as np

from symde.training.stepping import endings
from symde.training.stepping.course import Course

# So many turns at one moment have no end, beside those many for each switch to try its modes.
MOST_TURNS, TRIALS = 30, 6
# Turns have piled up once so many in a row take only this part of the time so far.
PILE, BRIEF = 8, 1e-5
# So many whose gaps shrink by one ratio tell where they will, long before they do.
STEADY = 1501


class Piles:
    def __init__(self, course: Course) -> None:
        self.course, self.times, self.repeats = course, deque[float](maxlen=STEADY), 0

    def count(self, switches: int) -> None:
        """One more turn, where the march stands."""
        course, times = self.course, self.times
        if times and times[-1] == course.time:
            self.repeats += 1
            if self.repeats > MOST_TURNS + TRIALS * switches:
                raise endings.piled_up(course, course.time)
            return
        times.append(course.time)
        self.repeats = 0
        if len(times) < 2 * PILE:
            return
        brief = BRIEF * abs(course.time - course.start)
        if abs(times[-1] - times[-PILE]) < min(brief, abs(times[-PILE] - times[-2 * PILE])):
            raise endings.piled_up(course, course.time)
        if len(times) == STEADY:
            a, b, c = np.diff([times[own * (STEADY - 1) // 3] for own in range(4)])
            limit = course.time + c * c / (b - c) if 0 < c / b < 0.9 else np.inf
            if abs(b * b - a * c) < 1e-4 * b * b and abs(limit - course.start) < course.duration:
                raise endings.piled_up(course, limit)
