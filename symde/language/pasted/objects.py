"""SymPy equations, printed in the language so that they are read like any text."""

import re

import sympy
from sympy.core.function import AppliedUndef

from symde.errors import ProblemError
from symde.language.limits import Refusal, check_size
from symde.language.pasted.scripts import SPELLINGS
from symde.language.printing import TextPrinter


def as_statement(statement: object) -> str:
    if isinstance(statement, str):
        return statement
    if not isinstance(statement, sympy.Rel):
        kind = type(statement).__name__
        raise ProblemError(f"A problem is written as text or as SymPy's Eq, not as {kind}.")
    try:
        check_size(statement)
        return ObjectPrinter({}, ()).doprint(statement)
    except (Refusal, RecursionError, ValueError) as error:
        raise ProblemError(f"This SymPy equation cannot be read. {error}") from None


def _checked(name: str) -> str:
    if not re.fullmatch(r"\\?[^\W\d][\w{}]*", name):
        raise Refusal(f"{name!r} is not a name.")
    return name


class ObjectPrinter(TextPrinter):
    def _print_Symbol(self, node: sympy.Symbol) -> str:
        return _checked(node.name)

    def _print_Float(self, node: sympy.Float) -> str:
        return repr(float(node))

    def _print_Function(self, node: sympy.Function) -> str:
        name = _checked(type(node).__name__)
        return self._call(SPELLINGS.get(name, name), node.args)

    def _print_Piecewise(self, node: sympy.Piecewise) -> str:
        if node.args[-1].cond != sympy.true:
            raise Refusal("The last condition of a Piecewise must be True.")
        return super()._print_Piecewise(node)

    def _print_Integral(self, node: sympy.Integral) -> str:
        text = self._print(node.function)
        for limits in node.limits:
            text = self._call("integral", [text, *limits])
        return text

    def _print_Subs(self, node: sympy.Subs) -> str:
        inner = node.expr
        if not (isinstance(inner, sympy.Derivative) and isinstance(inner.expr, AppliedUndef)):
            raise Refusal("Subs is read only around a derivative of an unknown.")
        function, values = inner.expr, dict(zip(node.variables, node.point, strict=True))
        by = "".join(map(self._print, inner.variables))
        marks = "'" * len(inner.variables) if len(function.args) == 1 else f"_{by}"
        return self._call(_checked(function.name) + marks, function.xreplace(values).args)
