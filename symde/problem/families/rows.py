"""The indices of all members of a family at once."""

from collections.abc import Sequence
from math import prod
from typing import NamedTuple

import numpy as np

from symde.errors import ProblemError
from symde.language.indices import NOT_WHOLE, Expansion, too_many_members
from symde.language.limits import MAX_MEMBERS, MAX_TERMS
from symde.language.members import check_index
from symde.language.tree import Node, names_in

# Up to here, arithmetic on indices is exact in floats.
LARGEST_INDEX = 2.0**50


class Irregular(ProblemError):
    """The family cannot be read for all its members together."""


class TooLarge(ProblemError):
    """It is past a limit, however it is read."""


class Rows(NamedTuple):
    """The values of each index, for `size` members."""

    size: int
    indices: dict[str, np.ndarray]

    def take(self, chosen: np.ndarray) -> "Rows":
        return Rows(len(chosen), {name: own[chosen] for name, own in self.indices.items()})


def rows_of(statement: Node, expansion: Expansion) -> Rows:
    rows, runs = Rows(1, {}), statement.children[1:] if statement.kind == "family" else ()
    for start in range(0, len(runs), 3):
        rows = extended(rows, runs[start : start + 3], expansion, statement, MAX_MEMBERS)[0]
    return rows


def extended(
    rows: Rows, run: Sequence[Node], expansion: Expansion, around: Node, limit: int
) -> tuple[Rows, np.ndarray]:
    """With one more index, from its name and its ends; and the row that each new one is from."""
    first, last = (wholes(end, rows, expansion) for end in run[1:])
    if (counts := last - first + 1).min(initial=0) < 0:
        raise Irregular("The index runs backwards.", around.span)
    if (total := counts.sum(dtype=float)) > limit:
        long = f"This sum is too large: the limit is {MAX_TERMS} terms, for all members together."
        raise TooLarge(long if limit == MAX_TERMS else too_many_members(int(total)), around.span)
    parents = np.repeat(np.arange(rows.size), counts)
    index = np.arange(len(parents)) + (first - counts.cumsum() + counts)[parents]
    return Rows(len(parents), {**rows.take(parents).indices, run[0].text: index}), parents


def wholes(node: Node, rows: Rows, expansion: Expansion) -> np.ndarray:
    with np.errstate(all="ignore"):
        values = _values(node, rows, expansion)
    if not ((values == values.round()) & (abs(values) < LARGEST_INDEX)).all():
        raise Irregular(NOT_WHOLE, node.span)
    return values.astype(np.int64)


def entries(node: Node, rows: Rows, expansion: Expansion) -> np.ndarray:
    """Those of an array from `given`."""
    array = np.asarray(expansion.arrays[node.children[0].text])
    indices = [wholes(own, rows, expansion) for own in node.children[1:]]
    for extreme in (np.min, np.max):
        check_index(array, [int(extreme(own)) for own in indices], node)
    if len(indices) < array.ndim or np.iscomplexobj(array):
        raise Irregular("This is no real number.", node.span)
    return array[tuple(own - 1 for own in indices)]


def _values(node: Node, rows: Rows, expansion: Expansion) -> np.ndarray:
    if rows.indices.keys().isdisjoint(names_in([node])):
        return np.full(rows.size, float(expansion.fraction(node, {})))
    if node.kind == "name":
        return rows.indices[node.text].astype(float)
    if node.kind == "index" and node.children[0].text in expansion.arrays:
        return entries(node, rows, expansion)
    is_mod = node.kind == "call" and node.children[0].text == "mod"
    parts = [_values(child, rows, expansion) for child in node.children[is_mod:]]
    if not all((abs(own) < LARGEST_INDEX).all() for own in parts):
        raise Irregular(NOT_WHOLE, node.span)
    match node.kind:
        case "group" | "sum":
            return np.sum(parts, axis=0)
        case "negative":
            return -parts[0]
        case "product":
            pairs = [*zip(node.marks, parts, strict=True)]
            below = prod(part for mark, part in pairs if mark == "/")
            return np.divide(prod(part for mark, part in pairs if mark != "/"), below)
        case "call" if is_mod and len(parts) == 2:
            return parts[0] % parts[1]
        case "power":
            return parts[0] ** parts[1]
    raise Irregular(NOT_WHOLE, node.span)
