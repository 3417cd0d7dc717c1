"""A problem as text that parses back, as LaTeX, and in short for a prompt or a notebook."""

from __future__ import annotations

import re
import textwrap
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import count, groupby
from typing import TYPE_CHECKING, TypeVar

import sympy

from symde.language.nodes import Value
from symde.language.printing import MathPrinter, Signatures, TextPrinter, Variables, place_of
from symde.language.tree import vector_of

if TYPE_CHECKING:
    from symde.problem.model import Event, Problem, Relation, Unknown, Variable

Printer = TypeVar("Printer", TextPrinter, MathPrinter)
T = TypeVar("T")

# A longer list, sum or product is shown by its first few items and its last.
MOST_ITEMS = 10
FIRST_ITEMS = 3
# The most characters of one statement in a repr, and of the LaTeX of one side in a notebook.
LONGEST_TEXT = 200
LONGEST_LATEX = 1500


def printer(kind: type[Printer], problem: Problem) -> Printer:
    return kind(*_names(problem))


def as_text(problem: Problem) -> str:
    if not problem.is_long:
        return _written_out(problem)
    show = printer(TextPrinter, problem).doprint
    values = (f"{name} = {show(own)}" for name, own in problem.numbers.items())
    read = (f"#   {line}" for group in _groups(problem)[:2] for line in group)
    heading = f"# {len(problem.unknowns)} unknowns, read as:"
    notes = (f"# {note}" for note in abridged([*_remarks(problem), *problem.notes], "…"))
    return "\n".join([textwrap.dedent(problem.text).strip(), *values, heading, *read, *notes])


def _sampled(problem: Problem) -> Problem:
    """With only those relations that `abridged` keeps, and more than it shows whole."""

    def few(relations: Sequence[Relation]) -> tuple[Relation, ...]:
        is_long = len(relations) > MOST_ITEMS
        return (*relations[:MOST_ITEMS], relations[-1]) if is_long else (*relations,)

    return replace(problem, equations=few(problem.equations), conditions=few(problem.conditions))


def _written_out(problem: Problem) -> str:
    show = printer(TextPrinter, problem).doprint
    stems = (vector_of(u.name) or u.name for u in problem.unknowns if u.variables)
    lines = ["unknown " + ", ".join(dict.fromkeys(stems))]
    for left, right, where in _statements(problem):
        place = "" if where == sympy.true else f" on {show(where)}"
        lines.append(f"{show(left)} = {show(right)}{place}")
    for event in problem.events:
        lines.append(f"when {show(event.condition)}: {' and '.join(_changes(event, show, 'stop'))}")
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
    notes = (f"# {note}" for note in (*_remarks(problem), *problem.notes))
    return "\n".join([_with_named_polygons("\n".join(lines), problem), *notes])


def _with_named_polygons(text: str, problem: Problem) -> str:
    """Each polygon that stands in it more than once, written once under a new name."""
    words = {*re.findall(r"[A-Za-z]\w*", text), *problem.mentioned}
    names = (name for number in count(1) if (name := f"shape{number}") not in words)
    for polygon in problem.solids:
        if not polygon.isidentifier() and text.count(polygon) > 1:
            name = next(names)
            text = f"{text.replace(polygon, name)}\n{name} = {polygon}"
    return text


def as_line(problem: Problem) -> str:
    """The statements of `as_text`, as far as they are few and short."""
    return f"<Problem {'; '.join(line for group in _groups(problem) for line in group)}>"


def _groups(problem: Problem) -> list[list[str]]:
    """The equations, the conditions and the rest, abridged."""
    few = _sampled(problem)
    _, *lines = (line for line in _written_out(few).splitlines() if not line.startswith("#"))
    equations = len(few.equations)
    relations = equations + len(few.conditions)
    groups = lines[:equations], lines[equations:relations], lines[relations:]
    totals = len(problem.equations), len(problem.conditions), len(groups[2])
    return [
        [
            textwrap.shorten(line, LONGEST_TEXT, placeholder=" …")
            for line in abridged(group, f"… ({total} in all)")
        ]
        for group, total in zip(groups, totals, strict=True)
    ]


def as_latex(problem: Problem) -> str:
    if problem.is_long:
        return _short_latex(problem)
    groups = _latex_lines(problem, printer(MathPrinter, problem).doprint)
    remarks = [r"&\text{" + remark.replace("_", r"\_") + "}" for remark in _remarks(problem)]
    return _aligned([*groups, remarks])


def as_formulas(problem: Problem) -> str:
    """Display mathematics for Markdown, abridged."""
    return f"$$\n{_short_latex(problem)}\n$$"


def _short_latex(problem: Problem) -> str:
    few = _sampled(problem)
    groups = _latex_lines(few, _Abridging(*_names(problem)).doprint)
    hidden = [
        len(problem.equations) - len(few.equations),
        len(problem.conditions) - len(few.conditions),
        0,
        0,
    ]
    short = [
        abridged(group, rf"&\;\;\vdots \quad \text{{({len(group) + more} in all)}}")
        for group, more in zip(groups, hidden, strict=True)
    ]
    return _aligned(short)


def bullets(problem: Problem, *more: str) -> str:
    """What the formulas leave unsaid, as a Markdown list."""
    notes = abridged([*_remarks(problem), *problem.notes], "…")
    return "\n".join(f"- {escaped(note)}" for note in (*notes, *more))


def escaped(text: str) -> str:
    """Plain text as one line of Markdown, in which nothing is markup, a link or mathematics."""
    text = re.sub(r"[][\\`*_<>&|~#$!@:]", lambda mark: f"&#{ord(mark[0])};", " ".join(text.split()))
    # MathJax reads the rendered page, but finds no delimiter that is alone in its element.
    return re.sub("&#(36|92);", r"<span>\g<0></span>", text)


def abridged(items: Sequence[T], gap: T) -> list[T]:
    return [*items] if len(items) <= MOST_ITEMS else [*items[:FIRST_ITEMS], gap, items[-1]]


class _Abridging(MathPrinter):
    def doprint(self, expression: sympy.Basic) -> str:
        text = super().doprint(expression)
        return text if len(text) <= LONGEST_LATEX else r"\cdots"

    def _print_Add(self, total: sympy.Add, order: str | None = None) -> str:
        if len(total.args) <= MOST_ITEMS:
            return super()._print_Add(total, order)
        first = sympy.Add(*total.as_ordered_terms()[:FIRST_ITEMS])
        return rf"{self._print(first)} + \cdots"

    def _print_Mul(self, product: sympy.Mul) -> str:
        if len(product.args) <= MOST_ITEMS:
            return super()._print_Mul(product)
        return rf"{self._print(sympy.Mul(*product.as_ordered_factors()[:FIRST_ITEMS]))} \cdots"


def _aligned(groups: Sequence[Sequence[str]]) -> str:
    lines = " \\\\\n".join(line for group in groups for line in group)
    return f"\\begin{{aligned}}\n{lines}\n\\end{{aligned}}"


def _latex_lines(problem: Problem, show: Callable[[sympy.Basic], str]) -> list[list[str]]:
    """The equations, the conditions, the guesses and the domain."""
    stated = []
    for left, right, where in _statements(problem):
        place = "" if where == sympy.true else rf" \quad ({show(where)})"
        stated.append(f"{show(left)} &= {show(right)}{place}")
    for event in problem.events:
        changes = r", \; ".join(_changes(event, show, r"\text{stop}"))
        stated.append(rf"&\text{{when }} {show(event.condition)}: \; {changes}")
    noted = (u for u in problem.unknowns if u.mean_over or u.guess is not None)
    unknowns = [(show(_value(u)), u) for u in noted]
    stated += [rf"\operatorname{{mean}}({name}) &= 0" for name, u in unknowns if u.mean_over]
    guesses = [rf"{name} &\sim {show(u.guess)}" for name, u in unknowns if u.guess is not None]
    lines = []
    for name, v, length in _ranges(problem):
        opening, closing = _brackets(v)
        ends = rf"\left{opening}{show(v.low)}, {show(v.high)}\right{closing}"
        ends += f"^{{{length}}}" if length else ""
        note = r" \quad \text{(periodic)}" if v.periodic else ""
        lines.append(rf"{show(sympy.Symbol(name))} &\in {ends}{note}")
    if problem.region != sympy.true:
        lines.append(f"&{show(problem.region)}")
    equations = len(problem.equations)
    return [stated[:equations], stated[equations:], guesses, lines]


def _changes(event: Event, show: Callable[[sympy.Basic], str], stop: str) -> list[str]:
    return [f"{show(left)} = {show(right)}" for left, right in event.changes] + [stop] * event.stops


def _names(problem: Problem) -> tuple[Signatures, Variables]:
    signatures = {unknown.name: unknown.variables for unknown in problem.unknowns}
    return signatures, [variable.symbol for variable in problem.variables]


def _ranges(problem: Problem) -> Iterator[tuple[str, Variable, int]]:
    """The name of each variable or vector, its range, and its number of components if any."""
    for name, group in groupby(problem.variables, lambda v: vector_of(v.name) or v.name):
        first, *others = group
        yield name, first, 0 if name == first.name else 1 + len(others)


def _statements(problem: Problem) -> list[tuple[sympy.Basic, ...]]:
    """The two sides and the place of each equation, condition and exterior."""
    unknowns = {unknown.name: unknown for unknown in problem.unknowns}
    inside = [(r.left, r.right, _place(r)) for r in problem.equations + problem.conditions]
    return [*inside, *((_value(unknowns[e.name]), e.value, e.where) for e in problem.exteriors)]


def _place(relation: Relation) -> sympy.Basic:
    if relation.sides:
        return sympy.Symbol("boundary")
    return place_of(relation.level, relation.where)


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
