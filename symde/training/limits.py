"""The most work and memory that a solve may take. They follow the machine and what is asked."""

import os
from contextlib import suppress
from dataclasses import dataclass
from math import inf, sqrt
from pathlib import Path
from typing import Self

import torch

from symde.errors import ConvergenceError, Message, mention
from symde.training.targets import LONG_WORK

# The parts of the memory that a solve may take: by itself, and once the user has asked for more.
MODEST, GENEROUS = 1 / 8, 1 / 2
# A tolerance buys this many times the work. A time limit replaces the limit of work.
INSISTENT = 4.0
# A GPU counts as this many cores.
GPU_CORES = 128


class TooLargeError(ConvergenceError):
    """A solve would take more memory than it may."""


@dataclass(frozen=True)
class Limits:
    """`work` is in about the seconds of two cores, and `memory` in bytes."""

    work: float = LONG_WORK
    memory: float = 3e9
    is_modest: bool = False

    @classmethod
    def of(cls, device: torch.device, tol: float | None, max_time: float | None) -> Self:
        cores = GPU_CORES if device.type == "cuda" else os.cpu_count() or 2
        # Small tensors gain nothing from more cores, so work grows only with their root.
        work = inf if max_time else LONG_WORK * sqrt(max(cores / 2, 1)) * (INSISTENT if tol else 1)
        memory = _memory(device)
        if tol or max_time:
            return cls(work, GENEROUS * memory)
        return cls(work, min(max(MODEST * memory, cls.memory), GENEROUS * memory), True)

    def require(self, weights: int, needed: float) -> None:
        if needed > self.memory:
            raise TooLargeError(self.too_large(weights, needed))

    def too_large(self, weights: int, needed: float) -> str:
        advice = f"Pass a larger {mention('tol')}, or simplify the problem."
        if self.is_modest:
            advice = f"With a {mention('tol')} or a {mention('max_time')}, it may take more."
        return Message(
            f"This needs a solve for {weights:,} weights, which takes {needed / 1e9:.1f} GB of "
            f"memory, past the limit of {self.memory / 1e9:.1f} GB. {advice}"
        )


def _memory(device: torch.device) -> float:
    """The device's, or less if a container sets a limit."""
    if device.type == "cuda":
        return torch.cuda.get_device_properties(device).total_memory
    memory = 16e9
    with suppress(AttributeError, OSError, ValueError):
        memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
        memory = min(memory, int(Path("/sys/fs/cgroup/memory.max").read_text()))
    return memory
