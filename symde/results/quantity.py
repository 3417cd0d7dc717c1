"""Expressions that the user asks of a solution."""

from collections.abc import Iterable
from typing import Any

from symde.errors import ProblemError
from symde.language.labels import split_label
from symde.results.evaluation import Evaluator
from symde.results.solved import Reading, Solved
from symde.results.vectors import component_labels, flattened, stems
from symde.results.wholes import plain_names, whole_reading


class Quantity:
    """An expression as a function. It accepts variables that it does not depend on."""

    def __init__(self, text: str, reading: Reading, evaluate: Evaluator) -> None:
        self._text, self._reading, self._evaluate = text, reading, evaluate

    def __call__(self, /, *positional: Any, **named: Any) -> Any:
        reading, evaluate = self._reading, self._evaluate
        if reading.pointwise and (point := evaluate.lone_point(reading.axes, positional, named)):
            return evaluate.at(reading.pointwise, point).item()
        arguments = evaluate.arguments.bind(reading.axes, positional, named)
        return evaluate(reading, arguments, reading.axes, reading.places)[0]

    def __repr__(self) -> str:
        return (
            f"<{self._text}, a function of {self._evaluate.arguments.listed(self._reading.axes)}>"
        )


def quantities(solved: Solved, texts: Iterable[str]) -> dict[str, Any]:
    """Each expression under its text, or under its name if it is written `flux = -k*u_x`."""
    found: dict[str, Any] = {}
    for text in texts:
        label, own = split_label(text) if isinstance(text, str) else (text, text)
        taken = (*stems([*solved.names, *solved.functions, *solved.constants]), *found)
        if label != own and label in taken:
            raise ProblemError(f"The name {label} is taken. Give {own.strip()} another.")
        found[label] = solved.problem.quantity(own)
    return found


def labelled(solved: Solved, texts: Iterable[str]) -> dict[str, Reading]:
    """As `quantities`, compiled."""
    return {label: whole_reading(solved, own) for label, own in quantities(solved, texts).items()}


def labels_of(solved: Solved, label: str, quantity: Any) -> list[str]:
    """Those of its components. A family keeps its own indices."""
    parts, shape = flattened(quantity)
    is_unknown = shape and label in solved.wholes
    return (is_unknown and plain_names(solved, parts)) or component_labels(label, shape)
