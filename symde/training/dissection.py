"""The order in which weights are eliminated: patch by patch, then seam by seam, up a tree."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import torch
from torch import Tensor

from symde.training.space import Numbering

# Once this few weights are left, one dense front is quicker than more levels.
SMALL_FRONT = 320


@dataclass(frozen=True)
class Level:
    """A batch of fronts. Each eliminates its `inner` weights and passes the `outer` ones up.

    Both have shape (front, weight) and are padded with the vector's spare entry. Child c of the
    level below is the `rank[c]`-th of front `parent[c]`, where its outer weights are `columns[c]`.
    The lowest level's fronts are the patches, and `columns` picks the same shapes from each.
    """

    inner: Tensor
    outer: Tensor
    parent: Tensor
    rank: Tensor
    columns: Tensor
    children: int


@dataclass(frozen=True)
class Dissection:
    levels: tuple[Level, ...]
    flops: float
    entries: float


@lru_cache(maxsize=16)
def dissect(
    numbering: Numbering, counts: tuple[int, ...], held: bytes, device: torch.device
) -> Dissection:
    """Plan the elimination. `held` lists the weights that must wait for the last front."""
    spare = numbering.size
    weights = numbering.index.reshape(len(numbering.index), -1)
    waiting = np.zeros(spare + 1, dtype=bool)
    waiting[np.frombuffer(held, dtype=np.int64)] = True
    free = (weights[0] != spare) & ~numbering.pinned.ravel()
    shared = (np.bincount(weights.ravel(), minlength=spare + 1) > 1) | waiting
    private = free & ~shared[weights].any(axis=0)
    columns = np.concatenate([np.flatnonzero(private), np.flatnonzero(free & ~private)])
    outer, nothing = weights[:, free & ~private], np.zeros(0, dtype=np.int64)
    steps = [(weights[:, private], outer, nothing, nothing, columns)]
    boxes, lengths = np.array(counts), np.ones(len(counts))
    while outer.shape[1]:
        merged = np.ones_like(boxes)
        if len(np.unique(outer)) <= SMALL_FRONT:
            merged = boxes
        else:
            axis = np.where(boxes > 1, lengths, np.inf).argmin()
            merged[axis] = 2 if outer.shape[1] > 16 else 8
        position = np.unravel_index(np.arange(len(outer)), boxes)
        boxes, lengths = -(-boxes // merged), lengths * merged
        parent = np.ravel_multi_index(
            [p // m for p, m in zip(position, merged, strict=True)], boxes
        )
        rank = np.ravel_multi_index([p % m for p, m in zip(position, merged, strict=True)], merged)
        inner, outer, columns = _merge(outer, parent, waiting & (boxes.prod() > 1))
        steps.append((inner, outer, parent, rank, columns))
    sizes = np.array([(len(i), i.shape[1], o.shape[1]) for i, o, *_ in steps], dtype=float)
    fronts, inners, outers = sizes.T
    flops = fronts * inners * (inners**2 / 3 + inners * outers + 2 * outers**2)
    levels = tuple(_level(step, device) for step in steps)
    return Dissection(levels, float(flops.sum()), float((fronts * (inners + outers) ** 2).sum()))


def _level(step: tuple[np.ndarray, ...], device: torch.device) -> Level:
    inner, outer, parent, rank, columns = (torch.as_tensor(a.copy(), device=device) for a in step)
    return Level(inner, outer, parent, rank, columns, int(step[3].max(initial=0)) + 1)


def _merge(
    weights: np.ndarray, parent: np.ndarray, waiting: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The parents' inner and outer weights, and the column of each child's weights among them."""
    spare, fronts = len(waiting) - 1, parent.max() + 1
    pairs, pair = np.unique(parent[:, None] * len(waiting) + weights, return_inverse=True)
    front, weight = np.divmod(pairs, len(waiting))
    real = weight != spare
    stays = (np.bincount(weight)[weight] > 1) | waiting[weight]
    column, lists, offset = np.zeros_like(pairs), [], 0
    for chosen in (real & ~stays, real & stays):
        count = np.bincount(front[chosen], minlength=fronts)
        place = np.arange(chosen.sum()) - (count.cumsum() - count)[front[chosen]]
        padded = np.full((fronts, count.max()), spare)
        padded[front[chosen], place] = weight[chosen]
        column[chosen] = offset + place
        lists.append(padded)
        offset = padded.shape[1]
    return lists[0], lists[1], column[pair].reshape(weights.shape)
