"""Sizes far above real use. Text beyond them is refused at once, where SymPy would hang."""

from collections.abc import Iterator
from contextlib import contextmanager

import sympy

from symde.errors import ProblemError, Span
from symde.language.nodes import Applied

MAX_CHARACTERS = 500_000
MAX_DEPTH = 100  # of the syntax tree; SymPy recurses several frames for each level
TOO_NESTED = "The text is nested too deeply: the limit is {} levels."
TOO_DEEP = "The definitions are nested too deeply: they are beyond the limit of Python's stack."
MAX_ORDER = 12
MAX_VARIABLES = 128
TOO_MANY_VARIABLES = f"Too many variables: the limit is {MAX_VARIABLES}."
MAX_WRITTEN_OUT = 200_000  # nodes of one statement, once its sums are written out
MAX_ENTRIES = 10_000  # of a vector or a matrix that is used whole
TOO_MANY_ENTRIES = f"This vector or matrix is too large: the limit is {MAX_ENTRIES} entries."
MAX_INVERTED = {True: 40, False: 6}  # rows of a matrix of plain numbers, and of formulas
MAX_MEMBERS = 100_000  # of a family
MAX_SPELT_OUT = 2_000  # members of a family that is read one by one
MAX_TERMS = 4_000_000  # of a sum over a family, for all members together
MAX_DIGITS = 1000  # of a number's exact numerator or denominator
MAX_NODES = 20_000  # of an expression, once its definitions are substituted
MAX_CALLS = 5_000  # of defined functions, in one statement


class Refusal(ProblemError):
    """A fault found in SymPy values, which know no place. The reader adds the place."""


@contextmanager
def placed(span: Span) -> Iterator[None]:
    """Point the errors within that have no place yet at a stretch of the text."""
    try:
        yield
    except ProblemError as error:
        if error.span:
            raise
        raise ProblemError(str(error), span) from None


def check_order(order: int, span: Span) -> None:
    if order > MAX_ORDER:
        raise ProblemError(f"This derivative has order {order}; the limit is {MAX_ORDER}.", span)


def check_size(expression: sympy.Basic) -> None:
    """Count nodes as a tree, for shared subexpressions can double its size at every level."""
    pending = [expression]
    for _ in range(MAX_NODES):
        node = pending.pop()
        pending.extend(
            [x for x in node.point if x.args] if isinstance(node, Applied) else node.args
        )
        if not pending:
            return
    raise Refusal(f"Written out, this is too large: the limit is {MAX_NODES} terms and factors.")
