"""The components x[1], x[2], ... of a vector variable, taken together as x."""

from collections.abc import Mapping, Sequence
from itertools import groupby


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
