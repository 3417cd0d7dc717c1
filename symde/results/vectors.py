"""The components x[1], x[2], ... of a vector, a matrix or a family, taken together as x."""

import math
import re
from collections.abc import Iterable, Mapping, Sequence
from itertools import groupby
from typing import Any

import numpy as np

COMPONENT = re.compile(r"(\w+)\[(-?\d+(?:, ?-?\d+)*)\]")


def stem(name: str) -> str:
    """The vector that a component belongs to, or else the name itself."""
    return name.partition("[")[0]


def vectors(names: Sequence[str]) -> dict[str, list[int]]:
    """The axes of each vector variable."""
    found: dict[str, list[int]] = {}
    for axis, name in enumerate(names):
        if stem(name) != name:
            found.setdefault(stem(name), []).append(axis)
    return found


def stems(names: Sequence[str]) -> list[str]:
    """The names in their order, with each vector once."""
    return list(dict.fromkeys(map(stem, names)))


def runs(texts: Mapping[str, str]) -> list[tuple[list[str], str]]:
    """Texts by variable, with neighbouring components that have the same text gathered."""
    groups = groupby(texts, lambda name: (stem(name), texts[name]))
    return [(list(names), text) for (_, text), names in groups]


def span(names: Sequence[str]) -> str:
    """One name, or several neighbouring components as x[3..10]."""
    first, last = names[0], names[-1]
    return first if first == last else f"{first[:-1]}..{last.partition('[')[2]}"


def show_ranges(ranges: Mapping[str, tuple[float, float]]) -> str:
    """As in `x in [0, 1]^10, t in [0, 2]`."""
    sizes = {name: len(axes) for name, axes in vectors(list(ranges)).items()}
    return ", ".join(
        f"{stem(names[0])} in {text}^{len(names)}"
        if len(names) == sizes.get(stem(names[0]))
        else f"{span(names)} in {text}"
        for names, text in runs({n: f"[{low:g}, {high:g}]" for n, (low, high) in ranges.items()})
    )


def show_point(point: Mapping[str, float], digits: int) -> str:
    """As in `x[3..10] = 0.5, t = 1`."""
    texts = {name: f"{value:.{digits}g}" for name, value in point.items()}
    return ", ".join(f"{span(names)} = {text}" for names, text in runs(texts))


def wholes(names: Iterable[str]) -> dict[str, list[str]]:
    """The components under each stem. Any other name stands under itself."""
    found: dict[str, list[str]] = {}
    for name in names:
        found.setdefault(stem(name) if COMPONENT.fullmatch(name) else name, []).append(name)
    return found


def indices(names: Sequence[str]) -> list[list[Any]]:
    """Those along each axis of the components of one stem.

    A family that is no full table has one axis, with the indices as text.
    """
    if not COMPONENT.fullmatch(names[0]):
        return []
    texts = [name.partition("[")[2][:-1] for name in names]
    each = zip(*(map(int, text.split(",")) for text in texts), strict=True)
    axes: list[list[Any]] = [list(dict.fromkeys(own)) for own in each]
    return axes if math.prod(map(len, axes)) == len(names) else [texts]


def shape_of(names: Sequence[str]) -> tuple[int, ...]:
    return tuple(map(len, indices(names)))


def joined(parts: Sequence[Any], shape: tuple[int, ...]) -> Any:
    """Numbers, arrays or tensors, along new last axes of a shape."""
    if not shape:
        return parts[0]
    if hasattr(parts[0], "requires_grad"):
        import torch

        return torch.stack([*parts], dim=-1).unflatten(-1, shape)
    return np.moveaxis(np.array(parts), 0, -1).reshape(*np.shape(parts[0]), *shape)


def gathered(values: Mapping[str, Any]) -> dict[str, Any]:
    """Values by name, with the components of each stem joined."""
    return {
        whole: joined([values[name] for name in names], shape_of(names))
        for whole, names in wholes(values).items()
    }


def component_labels(label: str, shape: tuple[int, ...]) -> list[str]:
    """As in `grad(u)[1]` and `(2*u)[1]`, which are the language's own words for them."""
    if not shape:
        return [label]
    whole = label if re.fullmatch(r"\w+(\([^()]*\))?", label) else f"({label})"
    return [f"{whole}[{','.join(str(i + 1) for i in index)}]" for index in np.ndindex(shape)]


def whole_label(names: Sequence[str]) -> str:
    """One name, or the components of a stem as in `q[1..200]` and `P[1..2, 1..2]`."""
    if not (axes := indices(names)) or len(names) == 1:
        return names[0]
    return f"{stem(names[0])}[{', '.join(f'{own[0]}..{own[-1]}' for own in axes)}]"


class Gathering(dict[str, Any]):
    """Columns by name, which also gives the components of a vector together, under its name."""

    def __init__(self, columns: Mapping[str, Any], groups: Mapping[str, Any] = {}) -> None:
        super().__init__(columns)
        self._groups = groups

    def __missing__(self, key: str) -> Any:
        names, shape = self._groups[key]
        return joined([self[name] for name in names], shape)


def flattened(quantity: Any) -> tuple[list[Any], tuple[int, ...]]:
    """The entries of nested tuples, row by row, and their shape."""
    parts, shape = [quantity], []
    while isinstance(parts[0], tuple):
        shape.append(len(parts[0]))
        parts = [entry for own in parts for entry in own]
    return parts, tuple(shape)
