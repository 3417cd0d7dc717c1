"""A problem as text that parses back, and as LaTeX."""

from __future__ import annotations

from typing import TYPE_CHECKING, TypeVar

import sympy

from symde.language.nodes import Value
from symde.language.printing import MathPrinter, TextPrinter

if TYPE_CHECKING:
    from symde.problem.model import Problem

Printer = TypeVar("Printer", TextPrinter, MathPrinter)


def printer(kind: type[Printer], problem: Problem) -> Printer:
    signatures = {unknown.name: unknown.variables for unknown in problem.unknowns}
    return kind(signatures, [variable.symbol for variable in problem.variables])


def as_text(problem: Problem) -> str:
    show = printer(TextPrinter, problem).doprint
    lines = ["unknown " + ", ".join(unknown.name for unknown in problem.unknowns)]
    for relation in problem.equations + problem.conditions:
        place = "" if relation.where == sympy.true else f" on {show(relation.where)}"
        lines.append(f"{show(relation.left)} = {show(relation.right)}{place}")
    lines += [f"mean({u.name}) = 0" for u in problem.unknowns if u.mean_is_stated]
    lines += [f"{show(value)} ~ {show(guess)}" for value, guess in _guesses(problem)]
    lines += [f"{v.name} in [{show(v.low)}, {show(v.high)}]" for v in problem.variables]
    lines += [f"periodic {variable.name}" for variable in problem.variables if variable.periodic]
    if problem.time is not None and problem.time.name != "t":
        lines.append(f"time {problem.time}")
    return "\n".join([*lines, *(f"# {note}" for note in problem.notes)])


def as_latex(problem: Problem) -> str:
    show = printer(MathPrinter, problem).doprint
    lines = []
    for relation in problem.equations + problem.conditions:
        place = "" if relation.where == sympy.true else rf" \quad ({show(relation.where)})"
        lines.append(f"{show(relation.left)} &= {show(relation.right)}{place}")
    means = (Value.of(u.name, u.variables) for u in problem.unknowns if u.mean_over)
    lines += [rf"\operatorname{{mean}}({show(value)}) &= 0" for value in means]
    lines += [rf"{show(value)} &\sim {show(guess)}" for value, guess in _guesses(problem)]
    for v in problem.variables:
        note = r" \quad \text{(periodic)}" if v.periodic else ""
        lines.append(rf"{show(v.symbol)} &\in \left[{show(v.low)}, {show(v.high)}\right]{note}")
    return "\\begin{aligned}\n" + " \\\\\n".join(lines) + "\n\\end{aligned}"


def _guesses(problem: Problem) -> list[tuple[Value, sympy.Expr]]:
    return [
        (Value.of(u.name, u.variables), u.guess) for u in problem.unknowns if u.guess is not None
    ]
