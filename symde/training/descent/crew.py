"""The processes that `torchrun` has started, among which points or members are shared out."""

import os
from collections.abc import Callable
from copy import copy
from functools import cache
from typing import Any, TypeVar, cast

import torch
import torch.distributed as distributed
from torch import Tensor

Part = TypeVar("Part")


def _by_cpu() -> Any:
    """A group that gathers without a GPU, whichever backend the first one has."""
    return None if distributed.get_backend() == "gloo" else _gloo(distributed.group.WORLD)


@cache
def _gloo(_world: object) -> Any:
    return distributed.new_group(backend="gloo")


class Crew:
    """A process that runs alone is a crew of one. So is each, if their `tasks` differ."""

    def __init__(self, device: torch.device, task: Callable[[], bytes] | None = None) -> None:
        launched = int(os.environ.get("WORLD_SIZE", "1")) > 1 and "MASTER_ADDR" in os.environ
        if launched and not distributed.is_initialized():
            distributed.init_process_group("nccl" if device.type == "cuda" else "gloo")
        joined = distributed.is_available() and distributed.is_initialized()
        self.rank = distributed.get_rank() if joined else 0
        self.size = distributed.get_world_size() if joined else 1
        own_gpu = launched and device.type == "cuda" and "LOCAL_RANK" in os.environ
        self.device = torch.device("cuda", int(os.environ["LOCAL_RANK"])) if own_gpu else device
        if task and self.size > 1 and len({*self.gathered(task())}) > 1:
            self.rank, self.size = 0, 1

    def alone(self) -> "Crew":
        own = copy(self)
        own.rank, own.size = 0, 1
        return own

    def gathered(self, part: Part) -> list[Part]:
        """Those of all processes, in their order."""
        parts = [part] * self.size
        distributed.all_gather_object(parts, part, _by_cpu())
        return parts

    def done(self, work: Callable[[], Part]) -> list[Part]:
        """What each process gives. If one raises, all do, and so none is left waiting."""
        try:
            own: Part | BaseException = work()
        except (Exception, KeyboardInterrupt) as error:
            own = error
        parts = self.gathered(own)
        for part in (own, *parts):
            if isinstance(part, BaseException):
                raise part
        return cast("list[Part]", parts)

    def share(self, points: Tensor) -> Tensor:
        return points[self.rank :: self.size]

    def total(self, part: Tensor) -> Tensor:
        if self.size > 1:
            distributed.all_reduce(part)
        return part
