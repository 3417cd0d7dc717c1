"""The order in which weights are eliminated: patch by patch, then seam by seam, up a tree."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np
import torch
from torch import Tensor

from symde.training.spaces.numbering import Numbering

# Once this few weights are left, one dense front is quicker than more levels.
SMALL_FRONT = 200
# Numbers in one batch of fronts. Fewer cost calls; more fall out of the cache, and pad more.
BATCH_ENTRIES = 1_200_000

# From the outer weights of a level's fronts: each one's parent, its rank among that parent's
# children, and whether the parents are the last fronts.
Tree = Callable[[np.ndarray], tuple[np.ndarray, np.ndarray, bool]]


@dataclass(frozen=True)
class Feed:
    """The fronts `rows` of the batch `source`, one level down, on their way to their parents.

    Each is the `rank`-th child of the front `parent`, in which its outer weights are `columns`.
    """

    source: int
    rows: Tensor | slice
    parent: Tensor
    rank: Tensor
    columns: Tensor


@dataclass(frozen=True)
class Batch:
    """Fronts that each eliminate their `inner` weights and pass the `outer` ones up.

    Both have shape (front, weight), and are padded with the vector's spare entry.
    """

    inner: Tensor
    outer: Tensor
    feeds: tuple[Feed, ...] = ()
    children: int = 0

    @property
    def size(self) -> int:
        return self.inner.shape[1] + self.outer.shape[1]


@dataclass(frozen=True)
class Dissection:
    """The lowest level's fronts are the patches, in order; `columns` picks the shapes of each."""

    columns: Tensor
    levels: tuple[tuple[Batch, ...], ...]

    @cached_property
    def _shapes(self) -> np.ndarray:
        batches = [batch for level in self.levels for batch in level]
        return np.array([(*b.inner.shape, b.outer.shape[1]) for b in batches], dtype=float)

    @cached_property
    def flops(self) -> float:
        fronts, inner, outer = self._shapes.T
        return float(fronts @ (inner * (inner**2 / 3 + inner * outer + 2 * outer**2)))

    @cached_property
    def entries(self) -> float:
        """The numbers in all fronts."""
        fronts, inner, outer = self._shapes.T
        return float(fronts @ (inner + outer) ** 2)

    @cached_property
    def memory(self) -> float:
        """The numbers held at once: the factor, and a few copies of the largest batch."""
        fronts, inner, outer = self._shapes.T
        return float(fronts @ (inner * (inner + outer)) + 4 * (fronts * (inner + outer) ** 2).max())

    @property
    def batches(self) -> int:
        return len(self._shapes)


@lru_cache(maxsize=16)
def dissect(
    numbering: Numbering, counts: tuple[int, ...], held: bytes, device: torch.device
) -> Dissection:
    """Plan the elimination. `held` lists the weights that must wait for the last front.

    The last of `counts` is that of problems that share no weights, and are never merged.
    """
    spare = numbering.size
    weights = numbering.index.reshape(len(numbering.index), -1)
    waiting = np.zeros(spare + 1, dtype=bool)
    waiting[np.frombuffer(held, dtype=np.int64)] = True
    free = (weights[0] != spare) & ~numbering.pinned.ravel()
    return plan(weights, free, waiting, _Boxes(counts, waiting), device)


def plan(
    weights: np.ndarray, free: np.ndarray, waiting: np.ndarray, tree: Tree, device: torch.device
) -> Dissection:
    """For the `weights` (patch, column) in the `free` columns. The vector's last entry is spare."""
    shared = (np.bincount(weights.ravel(), minlength=len(waiting)) > 1) | waiting
    shared[-1] = False
    private = free & ~shared[weights].any(axis=0)
    others = np.flatnonzero(free & ~private)
    first, groups = leaves(weights, np.flatnonzero(private), others, device)
    levels, outer = [*first.levels], weights[:, others]
    while outer.shape[1]:
        parent, rank, is_last = tree(outer)
        below = [(group, own.outer.shape[1]) for group, own in zip(groups, levels[-1], strict=True)]
        level, groups, outer = _level(outer, below, parent, rank, waiting & (not is_last), device)
        levels.append(level)
    return Dissection(first.columns, tuple(levels))


def leaves(
    weights: np.ndarray, inner: np.ndarray, outer: np.ndarray, device: torch.device
) -> tuple[Dissection, list[np.ndarray]]:
    """The level that eliminates each patch's `inner` columns, and the patches in its batches."""
    columns = np.concatenate([inner, outer])
    groups = list(_groups(np.arange(len(weights)), np.full(len(weights), len(columns))))
    parts = (weights[group] for group in groups)
    batches = (Batch(_tensor(w[:, inner], device), _tensor(w[:, outer], device)) for w in parts)
    return Dissection(_tensor(columns, device), (tuple(batches),)), groups


class _Boxes:
    """Merges a grid's boxes along the axis on which they are shortest."""

    def __init__(self, counts: tuple[int, ...], waiting: np.ndarray) -> None:
        self.boxes, self.lengths, self.waiting = np.array(counts), np.ones(len(counts)), waiting

    def __call__(self, outer: np.ndarray) -> tuple[np.ndarray, np.ndarray, bool]:
        boxes = self.boxes
        joined = np.arange(len(boxes)) < len(boxes) - 1
        merged = np.where(joined, boxes, 1)
        if np.count_nonzero(~self.waiting[np.unique(outer)]) > SMALL_FRONT * boxes[-1] ** 0.5:
            axis = np.where(joined & (boxes > 1), self.lengths, np.inf).argmin()
            arity = 8 if outer.shape[1] <= 16 else 3 if boxes[axis] == 3 else 2
            merged = np.where(np.arange(len(boxes)) == axis, arity, 1)
        position = np.array(np.unravel_index(np.arange(len(outer)), boxes))
        self.boxes, self.lengths = -(-boxes // merged), self.lengths * merged
        parent = np.ravel_multi_index(tuple(position // merged[:, None]), self.boxes)
        rank = np.ravel_multi_index(tuple(position % merged[:, None]), merged)
        return parent, rank, bool(self.boxes[joined].prod() == 1)


class Halves:
    """Merges patches back along the recursive halving of the graph of their `neighbours`.

    Those are (patch, facet), and -1 where there is none. The first fronts belong to the `cells`,
    and about `leaf` of them make one of the next.
    """

    def __init__(self, neighbours: np.ndarray, cells: np.ndarray, leaf: int) -> None:
        import pymetis

        depth = max(int(np.log2(len(neighbours) / leaf)), 0)
        starts = np.concatenate([[0], (neighbours >= 0).sum(axis=1).cumsum()])
        graph = pymetis.CSRAdjacency(starts, neighbours[neighbours >= 0])
        self.parts = np.asarray(pymetis.part_graph(1 << depth, graph, recursive=True)[1])[cells]

    def __call__(self, outer: np.ndarray) -> tuple[np.ndarray, np.ndarray, bool]:
        is_small = len(outer) < SMALL_FRONT and len(np.unique(outer)) <= SMALL_FRONT
        parts, parent = np.unique(self.parts * (not is_small), return_inverse=True)
        self.parts = parts // (4 if outer.shape[1] < SMALL_FRONT / 4 else 2)
        return parent, np.zeros_like(parent), len(parts) == 1


def _tensor(array: np.ndarray, device: torch.device) -> Tensor:
    return torch.as_tensor(np.ascontiguousarray(array), device=device)


def _groups(fronts: np.ndarray, sizes: np.ndarray) -> Iterator[np.ndarray]:
    """Cut fronts, listed from the largest down, into batches."""
    start = 0
    while start < len(fronts):
        count = max(1, BATCH_ENTRIES // max(1, sizes[fronts[start]]) ** 2)
        yield np.sort(fronts[start : start + count])
        start += count


def _level(
    weights: np.ndarray,
    below: list[tuple[np.ndarray, int]],
    parent: np.ndarray,
    rank: np.ndarray,
    waiting: np.ndarray,
    device: torch.device,
) -> tuple[tuple[Batch, ...], list[np.ndarray], np.ndarray]:
    """Merge fronts, with outer `weights` and in batches `below` of some width, into their parents.

    Returns the parents' batches, the parents in each, and their outer weights.
    """
    spare, fronts = len(waiting) - 1, parent.max() + 1
    pairs, pair = np.unique(parent[:, None] * len(waiting) + weights, return_inverse=True)
    front, weight = np.divmod(pairs, len(waiting))
    real = weight != spare
    stays = real & ((np.bincount(weight)[weight] > 1) | waiting[weight])
    place, lists, lengths = np.zeros_like(pairs), [], []
    for chosen in (real & ~stays, stays):
        length = np.bincount(front[chosen], minlength=fronts)
        place[chosen] = np.arange(chosen.sum()) - (length.cumsum() - length)[front[chosen]]
        padded = np.full((fronts, length.max()), spare)
        padded[front[chosen], place[chosen]] = weight[chosen]
        lists.append(padded)
        lengths.append(length)
    pair, sizes = pair.reshape(weights.shape), lengths[0] + lengths[1]
    groups, batches = list(_groups(np.argsort(-sizes, kind="stable"), sizes)), []
    for group in groups:
        inner, outer = (w[group, : n[group].max()] for w, n in zip(lists, lengths, strict=True))
        slot = np.full(fronts, -1)
        slot[group] = np.arange(len(group))
        feeds = []
        for source, (children, width) in enumerate(below):
            rows = np.flatnonzero(slot[parent[children]] >= 0)
            if len(rows):
                child = children[rows]
                own = pair[child, :width]
                columns = place[own] + inner.shape[1] * stays[own]
                run = rows[-1] - rows[0] + 1 == len(rows)
                picked = slice(rows[0], rows[-1] + 1) if run else _tensor(rows, device)
                targets = [_tensor(a, device) for a in (slot[parent[child]], rank[child], columns)]
                feeds.append(Feed(source, picked, *targets))
        inner_, outer_ = _tensor(inner, device), _tensor(outer, device)
        batches.append(Batch(inner_, outer_, tuple(feeds), int(rank.max()) + 1))
    return tuple(batches), groups, lists[1]
