"""A problem as text that parses back, and as LaTeX."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import groupby
from typing import TYPE_CHECKING, TypeVar

import sympy

from symde.language.nodes import Value
from symde.language.printing import MathPrinter, TextPrinter
from symde.language.tree import vector_of

if TYPE_CHECKING:
    from symde.problem.model import Problem, Relation, Unknown, Variable

Printer = TypeVar("Printer", TextPrinter, MathPrinter)


def printer(kind: type[Printer], problem: Problem) -> Printer:
    signatures = {unknown.name: unknown.variables for unknown in problem.unknowns}
    return kind(signatures, [variable.symbol for variable in problem.variables])


def as_text(problem: Problem) -> str:
    show = printer(TextPrinter, problem).doprint
    lines = ["unknown " + ", ".join(u.name for u in problem.unknowns if u.variables)]
    for left, right, where in _statements(problem):
        place = "" if where == sympy.true else f" on {show(where)}"
        lines.append(f"{show(left)} = {show(right)}{place}")
    lines += [f"mean({u.name}) = 0" for u in problem.unknowns if u.mean_is_stated]
    for u in problem.unknowns:
        if u.guess is not None:
            # Without its arguments, a function that is never differentiated reads as a constant.
            called = u.variables and not _is_differentiated(u, problem)
            name = f"{u.name}({', '.join(map(str, u.variables))})" if called else show(_value(u))
            lines.append(f"{name} ~ {show(u.guess)}")
    for name, v, length in _ranges(problem):
        opening, closing = _brackets(v)
        power = f"^{length}" if length else ""
        lines.append(f"{name} in {opening}{show(v.low)}, {show(v.high)}{closing}{power}")
    if problem.region != sympy.true:
        lines.append(show(problem.region))
    lines += [f"periodic {name}" for name, v, _ in _ranges(problem) if v.periodic]
    if problem.time is not None and problem.time.name != "t":
        lines.append(f"time {problem.time}")
    return "\n".join([*lines, *(f"# {note}" for note in (*_remarks(problem), *problem.notes))])


def as_latex(problem: Problem) -> str:
    show = printer(MathPrinter, problem).doprint
    lines = []
    for left, right, where in _statements(problem):
        place = "" if where == sympy.true else rf" \quad ({show(where)})"
        lines.append(f"{show(left)} &= {show(right)}{place}")
    unknowns = [(show(_value(u)), u) for u in problem.unknowns]
    lines += [rf"\operatorname{{mean}}({name}) &= 0" for name, u in unknowns if u.mean_over]
    lines += [rf"{name} &\sim {show(u.guess)}" for name, u in unknowns if u.guess is not None]
    for name, v, length in _ranges(problem):
        opening, closing = _brackets(v)
        ends = rf"\left{opening}{show(v.low)}, {show(v.high)}\right{closing}"
        ends += f"^{{{length}}}" if length else ""
        note = r" \quad \text{(periodic)}" if v.periodic else ""
        lines.append(rf"{show(sympy.Symbol(name))} &\in {ends}{note}")
    if problem.region != sympy.true:
        lines.append(f"&{show(problem.region)}")
    lines += [r"&\text{" + remark.replace("_", r"\_") + "}" for remark in _remarks(problem)]
    return "\\begin{aligned}\n" + " \\\\\n".join(lines) + "\n\\end{aligned}"


def _ranges(problem: Problem) -> Iterator[tuple[str, Variable, int]]:
    """The name of each variable or vector, its range, and its number of components if any."""
    for name, group in groupby(problem.variables, lambda v: vector_of(v.name) or v.name):
        first, *others = group
        yield name, first, 0 if name == first.name else 1 + len(others)


def _statements(problem: Problem) -> list[tuple[sympy.Basic, ...]]:
    """The two sides and the place of each equation, condition and exterior."""
    values = {unknown.name: _value(unknown) for unknown in problem.unknowns}
    inside = [(r.left, r.right, _place(r)) for r in problem.equations + problem.conditions]
    return [*inside, *((values[e.name], e.value, e.where) for e in problem.exteriors)]


def _place(relation: Relation) -> sympy.Basic:
    if relation.sides:
        return sympy.Symbol("boundary")
    if relation.level is None:
        return relation.where
    offset, curve = relation.level.as_coeff_Add()
    sign = -1 if curve.could_extract_minus_sign() else 1
    return sympy.Eq(sign * curve, -sign * offset, evaluate=False) & relation.where


def _remarks(problem: Problem) -> list[str]:
    remarks = [f"{m.name} is fitted to {len(m.values)} readings." for m in problem.measurements]
    return remarks + [f"{problem.eigenvalue} is an eigenvalue."] * bool(problem.eigenvalue)


def _value(unknown: Unknown) -> Value:
    return Value.of(unknown.name, unknown.variables)


def _brackets(variable: Variable) -> tuple[str, str]:
    return "(" if variable.low.is_infinite else "[", ")" if variable.high.is_infinite else "]"


def _is_differentiated(unknown: Unknown, problem: Problem) -> bool:
    values = (value for each in problem.equations for value in each.residual.atoms(Value))
    return any(value.name == unknown.name and any(value.orders) for value in values)
