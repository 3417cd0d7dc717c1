"""The front end, from text to a `Problem`."""

import math
from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

import sympy

from symde.errors import ProblemError
from symde.language.nodes import Applied, Value
from symde.language.syntax import read_expression, read_statements
from symde.language.tree import Node, names_in
from symde.problem.counting import find_unknowns
from symde.problem.domain import Domain
from symde.problem.given import Bindings, bind
from symde.problem.imaginary import with_imaginary_unit
from symde.problem.model import Problem, Unknown, Variable, carry_out
from symde.problem.names import Names, resolve
from symde.problem.orders import check_conditions
from symde.problem.pressures import take_zero_means, with_zero_means
from symde.problem.reader import Reader
from symde.problem.relations import check_points, check_value, read_relations, values
from symde.problem.signatures import call_order, find_signatures
from symde.problem.statements import Range, Statements, sort_statements
from symde.problem.unsupported import Feature, screen

TOO_DEEP = "The definitions are nested too deeply: they are beyond the limit of Python's stack."


def parse(*statements: str, given: Mapping[str, Any] | None = None) -> Problem:
    """Read a problem from one string or several.

    `given` binds names to numbers, Python callables or `(xs, ys)` tables.
    """
    for statement in statements:
        if not isinstance(statement, str):
            raise ProblemError(f"A problem is written as text, not as {type(statement).__name__}.")
    text, bindings = "\n".join(statements), bind(given)
    try:
        sorted_statements = sort_statements(read_statements(text))
        try:
            return _build(text, sorted_statements, bindings)
        except ProblemError:
            # In V = R*I; C*V' = -I, only the count of the equations shows that I is a current.
            if "I" in names_in(
                node for each in sorted_statements.equalities for node in each.nodes
            ):
                with suppress(ProblemError):
                    return _build(text, sorted_statements, bindings, claimed={"I"})
            raise
    except RecursionError:
        raise ProblemError(TOO_DEEP) from None


def _build(
    text: str, written: Statements, given: Bindings, claimed: Collection[str] = ()
) -> Problem:
    written, means = take_zero_means(written)
    names, statements = resolve(written, given, claimed)
    signatures = find_signatures(names, written)
    domain = _domain(names, statements)
    reader = Reader(names, signatures, domain)

    equations, conditions = read_relations(statements.equalities, reader)
    guessed = names_in(guess.left for guess in statements.guesses)
    solved = find_unknowns(names, equations, conditions, guessed)
    for relation in equations + conditions:
        check_points(values(relation), relation.span, reader)
    guesses = _guesses(statements, solved, reader)

    # From here on, a name that is not solved for is undefined.
    reader = Reader(names, {name: signatures[name] for name in solved}, domain)
    problem = Problem(
        text=text,
        variables=tuple(domain.variables.values()),
        time=names.variables[names.time] if names.time else None,
        unknowns=tuple(
            Unknown(
                name,
                tuple(names.variables[variable] for variable in signatures[name].variables),
                guesses.get(name),
                names.is_complex,
            )
            for name in solved
        ),
        equations=tuple(equations),
        conditions=tuple(conditions),
        functions=given.functions,
        expression=partial(_expression, reader),
        call_order=call_order(names, [signatures[name] for name in solved]),
    )
    problem = with_zero_means(problem, domain.spatial, means)
    check_conditions(problem)
    imaginary = "I" in names.usage.first and "I" not in names.own
    return with_imaginary_unit(problem) if imaginary else problem


def _expression(reader: Reader, text: str) -> sympy.Expr:
    if not isinstance(text, str):
        raise ProblemError(f"An expression is written as text, not as {type(text).__name__}.")
    node = reader.names.notation.rewrite(read_expression(text))
    screen(node.walk(), reader.names.own)
    expression = carry_out(replace(reader, memo={}).scalar(node))
    check_value(expression, node.span, reader)
    check_points(expression.atoms(Value), node.span, reader)
    return expression


def _domain(names: Names, statements: Statements) -> Domain:
    # The ends of the ranges are read before there is a box, and with no unknowns.
    reader = Reader(names, {}, Domain({}, ()))
    periodic = {node.text for node in statements.periodic}
    guessed = {guess.left.text for guess in statements.guesses}
    variables = {}
    for name, bounds in statements.ranges.items():
        if guessed.intersection(names_in(bounds[:2])):
            raise Feature.CONSTANT.refusal(bounds.span)
        low, high = (_end(node, bounds, reader) for node in bounds[:2])
        if float(low) >= float(high):
            message = f"The range of {name} is empty: its first end must be below its second."
            raise ProblemError(message, bounds.span)
        variables[names.variables[name]] = Variable(
            names.variables[name], low, high, name in periodic
        )
    return Domain(variables, tuple(names.variables[name] for name in names.spatial))


def _end(node: Node, bounds: Range, reader: Reader) -> sympy.Expr:
    end = carry_out(reader.scalar(node))
    if end in (sympy.oo, -sympy.oo):
        raise Feature.INFINITE_RANGE.refusal(bounds.span)
    if end.free_symbols:
        raise Feature.REGION.refusal(bounds.span, "The ends of a range must be numbers.")
    if end.has(Applied) or not end.is_real or not math.isfinite(float(end)):
        raise ProblemError("The end of a range must be a finite real number.", node.span)
    return end


def _guesses(
    statements: Statements, solved: Collection[str], reader: Reader
) -> dict[str, sympy.Expr]:
    guesses: dict[str, sympy.Expr] = {}
    for guess in statements.guesses:
        target, value = reader.scalar(guess.left), reader.scalar(guess.right)
        is_plain = isinstance(target, Value) and not any(target.orders)
        if not (is_plain and target.name in solved and all(at.is_Symbol for at in target.point)):
            message = f"A guess is for one of the unknowns: {', '.join(solved)}."
            raise ProblemError(message, guess.left.span)
        if target.name in guesses:
            raise ProblemError(f"{target.name} has a guess already.", guess.span)
        for name in sorted({each.name for each in value.atoms(Value)} - {*solved}):
            raise reader.names.undefined(name, guess.right.span)
        if value.has(Value) or not value.free_symbols <= {*target.point}:
            message = f"A guess for {target.name} can depend only on its variables."
            raise ProblemError(message, guess.right.span)
        check_value(value, guess.right.span, reader)
        guesses[target.name] = carry_out(value)
    return guesses
