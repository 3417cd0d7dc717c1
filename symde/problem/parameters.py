"""A problem in which some given numbers stay open, as parameters."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import cache, partial
from typing import Any

import sympy

from symde.errors import ProblemError
from symde.language.nodes import SWITCHES, End, Given, Over, Parameter, Value, find
from symde.problem.build import read
from symde.problem.expressions.algebra import flat
from symde.problem.given import bind
from symde.problem.model import Event, Problem, Relation

Numbers = Mapping[str, sympy.Expr]


def parts(name: str, is_complex: bool) -> tuple[str, ...]:
    """The parameters of one given number."""
    return (name, f"{name}.imag") if is_complex else (name,)


def numbers_of(values: Mapping[str, Any]) -> Numbers:
    return bind(values).numbers


def opened(problem: Problem, names: Collection[str], has_values: bool = False) -> Problem:
    """Its text with a parameter for each name. One that `has_values` may end a range."""
    given = problem.given
    for name in names:
        values = given[name].as_real_imag()
        nodes = (
            End(own, value) if has_values else Parameter.of(own, ())
            for own, value in zip(parts(name, values[1] != 0), values, strict=False)
        )
        given[name] = sum(node * sympy.I**k for k, node in enumerate(nodes))
    return read(problem.text, given, problem.measurements or None, problem.edition)


def replaced(problem: Problem, rule: Mapping[sympy.Basic, sympy.Expr]) -> Problem:
    """With other expressions in its relations, its guesses and its exteriors."""

    def relation(own: Relation) -> Relation:
        left, right, where = (part.xreplace(rule) for part in (own.left, own.right, own.where))
        return replace(own, left=left, right=right, where=where)

    def event(own: Event) -> Event:
        changes = tuple((target, value.xreplace(rule)) for target, value in own.changes)
        return replace(own, condition=own.condition.xreplace(rule), changes=changes)

    return replace(
        problem,
        events=tuple(map(event, problem.events)),
        unknowns=tuple(
            own if own.guess is None else replace(own, guess=own.guess.xreplace(rule))
            for own in problem.unknowns
        ),
        equations=tuple(map(relation, problem.equations)),
        conditions=tuple(map(relation, problem.conditions)),
        normalisation=problem.normalisation and relation(problem.normalisation),
        exteriors=tuple(replace(own, value=own.value.xreplace(rule)) for own in problem.exteriors),
    )


def closed(problem: Problem, numbers: Numbers) -> Problem:
    """With real numbers for its parameters, as if its text had been read with them."""
    given = {**problem.given, **numbers}
    reread = cache(partial(read, problem.text, given, None, problem.edition))

    def reading(kind: str, text: str) -> Any:
        with suppress(ProblemError):
            if not find(sympy.Tuple(*flat(found := getattr(problem, kind)(text))), Parameter):
                return found
        return getattr(reread(), kind)(text)

    rule = {Parameter.of(name, ()): value for name, value in numbers.items()}
    return replace(
        replaced(problem, rule),
        numbers={**problem.numbers, **numbers},
        expression=partial(reading, "expression"),
        quantity=partial(reading, "quantity"),
        readers=problem.readers and (lambda bounds: reread().readers(bounds)),  # type: ignore[misc]
    )


def stated(problem: Problem) -> sympy.Tuple:
    """All that the solution depends on, but for the shape."""
    relations = problem.equations + problem.conditions
    sides = (part for own in relations for part in (own.left, own.right, own.residual))
    events = (part for own in problem.events for part in own.read)
    return sympy.Tuple(*sides, *events, *(own.value for own in problem.exteriors))


def moves(problem: Problem, functions: Collection[str] = ()) -> Iterator[tuple[str, str]]:
    """Each parameter, or one of the functions, that moves something: its name, and what."""

    def names(*nodes: sympy.Basic) -> list[str]:
        found = sympy.Tuple(*nodes).atoms(Parameter, End, Given)
        return sorted(n.name for n in found if not isinstance(n, Given) or n.name in functions)

    relations, text = problem.equations + problem.conditions, stated(problem)
    shapes = [problem.region, *problem.levels, *(own.part for own in problem.unknowns)]
    shapes += [own.where for own in relations] + [own.where for own in problem.exteriors]
    shapes += [part for own in find(text, Over) for part in (own.level, own.where)]
    jumps = [own for own in find(text, *SWITCHES, sympy.DiracDelta) if own.free_symbols]
    kinds = {
        "a side of the region, or of a part of it": shapes,
        "the point at which an unknown is read": [
            x for own in find(text, Value) for x in own.point
        ],
        "a limit of an integral": [x for own in find(text, sympy.Integral) for x in own.limits],
        "a jump or a point load": jumps,
    }
    yield from ((name, what) for what, nodes in kinds.items() for name in names(*nodes))


def varying(problem: Problem, expression: sympy.Basic) -> bool:
    """Whether it reads a variable other than through an unknown."""
    plain = expression.xreplace({own: sympy.Dummy() for own in find(expression, Value)})
    return bool(plain.free_symbols & {own.symbol for own in problem.variables})


def shapes_features(problem: Problem) -> bool:
    """Whether a parameter may place or narrow a kink, a pulse or a pole, or choose a branch."""
    for node in find(
        stated(problem), sympy.Function, sympy.Pow, sympy.Max, sympy.Min, Given, *SWITCHES
    ):
        is_power = node.is_Pow and node.exp.is_Integer and node.exp > 0
        if find(node, Parameter) and not (is_power or isinstance(node, sympy.Piecewise)):
            is_exponent = node.is_Pow and find(node.exp, Parameter)
            if is_exponent or isinstance(node, SWITCHES) or varying(problem, node):
                return True
    return False


def coefficients(expression: sympy.Basic) -> set[sympy.Expr]:
    """Its largest parts that hold only parameters and numbers."""
    if not find(expression, Parameter):
        return set()
    if isinstance(expression, sympy.Expr) and not (
        expression.free_symbols or find(expression, Value, Given, Over, sympy.Integral)
    ):
        return {expression}
    alike: dict[sympy.Basic, sympy.Expr] = defaultdict(int)
    for term in expression.args if expression.is_Add else ():
        factor, rest = term.as_independent(*find(term, Value), *term.free_symbols, as_Add=False)
        alike[rest] += factor
    sums = (own for rest, own in alike.items() if own.is_Add and rest != 1)
    return set().union(*map(coefficients, (*expression.args, *sums)))
