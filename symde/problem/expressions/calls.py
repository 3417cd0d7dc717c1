"""What a name before a bracket calls: a function, an operator, or an unknown at a point."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING

import sympy

from symde.language import functions
from symde.language.functions import FUNCTIONS
from symde.language.limits import Refusal
from symde.language.operators import OPERATORS
from symde.language.tree import Node
from symde.problem.demands import rewritten
from symde.problem.expressions import algebra, integrals, measures, operators, user_functions
from symde.problem.expressions.algebra import Quantity
from symde.problem.naming.usage import head

if TYPE_CHECKING:
    from symde.problem.expressions.reader import Reader


def call(node: Node, reader: Reader) -> Quantity:
    callee, *arguments = node.children
    name, names = head(callee).text, reader.names
    if user_functions.is_function(name, reader):
        values = [reader.read(argument) for argument in arguments]
        return user_functions.evaluate(name, _marks(callee), values, reader)
    if name in reader.signatures or name in names.definitions or head(callee).kind != "name":
        return _at_point(callee, [reader.scalar(argument) for argument in arguments], reader)
    if name in names.unknowns and not reader.signatures:
        raise Refusal(
            f"A region cannot move with the unknown function {name}. Only the end of a range in "
            f"space can, with time, as in:  x in [0, {name}(t)]"
        )
    if name in names.own or name in reader.bound or name in functions.CONSTANTS:
        raise Refusal(f"{name} is not a function.")
    if name not in FUNCTIONS and name not in OPERATORS:
        raise names.undefined(name, callee.span)
    arity = FUNCTIONS[name].arity if name in FUNCTIONS else OPERATORS[name]
    if name == "integral" and len(arguments) == 1:
        arity = 1
    if len(arguments) != arity and (arity or len(arguments) < 2):
        wanted = "one argument" if arity == 1 else f"{arity or 'two or more'} arguments"
        wanted = "one argument, or 4 arguments" if name == "integral" else wanted
        raise Refusal(f"{name} takes {wanted}, and has {len(arguments)} here.")
    if callee.kind != "name":
        raise Refusal(f"Put the derivative after the bracket, as in ({name}(x))_x.")
    if name == "mean" or (name == "integral" and len(arguments) == 1):
        return measures.over_place(arguments[0], name == "mean", reader)
    if name in integrals.READERS:
        return integrals.READERS[name](arguments, reader)
    if name in OPERATORS:
        return operators.evaluate(name, arguments, reader)
    values = [algebra.squeezed(reader.read(argument)) for argument in arguments]
    if isinstance(values[0], tuple) and name in ("re", "im", "conj"):
        return algebra.each(FUNCTIONS[name].build, values[0])
    if isinstance(values[0], tuple) and name == "abs":
        return algebra.length(values[0])
    scalars = [*map(algebra.scalar, values)]
    reader.demand(name, scalars, node)
    return reader.real(functions.apply(FUNCTIONS[name].build, *scalars))


def _marks(callee: Node) -> tuple[str, ...]:
    inner = _marks(callee.children[0]) if callee.children else ()
    return inner + callee.marks


def _at_point(callee: Node, arguments: Sequence[sympy.Expr], reader: Reader) -> Quantity:
    """An unknown, or an expression in the variables, at a point."""
    with reader.demands.apart() as demands:
        names, value = reader.names, reader.read(callee)
    signature = reader.signatures.get(head(callee).text)
    if signature:
        order = signature.arguments
    else:
        full = (
            s.arguments for s in reader.signatures.values() if s.variables == (*names.variables,)
        )
        order = next(full, tuple(names.variables))
        if len(arguments) < len(order):
            with reader.demands.apart():
                free = sympy.Tuple(*algebra.flat(reader.read(head(callee)))).free_symbols
            order = tuple(name for name in order if names.variables[name] in free)
    if len(arguments) < len(order):
        order = tuple(name for name in order if name not in names.swept)
    if len(arguments) != len(order):
        raise Refusal(f"{callee.span} takes the arguments ({', '.join(order)}).")

    fixed = {}
    for name, argument in zip(order, arguments, strict=True):
        symbol = names.variables[name]
        if argument != symbol:
            # A misspelt function looks like an unknown, and is better reported as what it is.
            located = argument.is_number and head(callee).text in names.certain
            fixed[symbol] = reader.domain.locate(symbol, argument) if located else argument
    reader.demands.add(rewritten(demands, partial(functions.substitute, values=fixed)))
    return algebra.each(lambda part: reader.domain.restrict(part, fixed), value)
