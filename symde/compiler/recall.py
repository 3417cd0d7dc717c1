"""What kernels call to read the part of a solution that a march has already made."""

from collections.abc import Callable

import numpy as np
from torch import Tensor


class Recall:
    """One `entry` of an ODE's derivatives, at some times. The march says what to `read` it by."""

    # From the entry and the times, to the values and their slopes.
    read: Callable[[int, np.ndarray], tuple[np.ndarray, np.ndarray]]

    def __init__(self, name: str, order: int) -> None:
        self.name, self.order, self.entry = name, order, 0

    def __call__(self, times: Tensor) -> Tensor:
        found = self.read(self.entry, times.numpy(force=True).ravel())
        values, slopes = (times.new_tensor(own).view(times.shape) for own in found)
        return values + slopes * (times - times.detach()) if times.requires_grad else values
