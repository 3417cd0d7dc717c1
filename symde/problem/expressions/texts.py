"""One more expression, read with the names of a finished problem."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import sympy

from symde.errors import ProblemError
from symde.language.limits import placed
from symde.language.nodes import Value
from symde.language.tree import Node
from symde.problem.checks.components import check_components
from symde.problem.checks.reach import always_read, check_reach
from symde.problem.checks.reality import with_gaps
from symde.problem.demands import Demands
from symde.problem.expressions import algebra
from symde.problem.expressions.algebra import Quantity
from symde.problem.expressions.reader import Reader
from symde.problem.geometry.samples import Piece
from symde.problem.model import Exterior, carry_out
from symde.problem.naming.tensors import Spreading, layouts_of
from symde.problem.reading.relations import check_value


def read_text(
    reader: Reader,
    exteriors: Sequence[Exterior],
    edition: int,
    tree_of: Callable[[str], Node],
    is_scalar: bool,
    text: str,
) -> Quantity:
    if not isinstance(text, str):
        raise ProblemError(f"An expression is written as text, not as {type(text).__name__}.")
    names = reader.names
    node = names.notation.rewrite(names.expansion(tree_of(text)))
    if any(own.kind == "name" and own.text not in names.own for own in node.walk()):
        node = Spreading(layouts_of(names.definitions) | layouts_of(reader.signatures))(node)
    reader = replace(reader, memo={}, demands=Demands())
    with reader.demands.apart() as demands:
        whole = reader.scalar(node) if is_scalar else algebra.squeezed(reader.read(node))
    if edition > 1:
        check_components(reader.domain.spatial, [node], isinstance(whole, tuple))

    # The members of a large family need no checks, which would take seconds.
    is_plain = (
        isinstance(whole, tuple) and not demands and len(names.variables) == 1 and not reader.parts
    )

    def finished(part: sympy.Expr) -> sympy.Expr:
        if isinstance(part, Value) and all(at.is_Symbol for at in part.point) and is_plain:
            return part
        expression = carry_out(part)
        with placed(node.span):
            check_value(expression, reader)
            # y(t + 1) has a value for most t, so it is checked at the points that are asked for.
            later = () if exteriors and names.ends else always_read(expression)
            check_reach(expression, Piece({}), exteriors, reader, later)
        return with_gaps(expression, demands, reader.shape) if edition > 1 else expression

    return algebra.each(finished, whole)
