"""SymPy expressions back to the language, and to LaTeX."""

from collections.abc import Callable, Mapping, Sequence
from decimal import Context
from itertools import groupby
from typing import Any

import sympy
from sympy.printing.latex import LatexPrinter
from sympy.printing.precedence import PRECEDENCE
from sympy.printing.str import StrPrinter

from symde.language.limits import MAX_DIGITS
from symde.language.nodes import Applied, Distance, Marks, OffSide, Over, RealPower
from symde.language.tree import vector_of

# The variables of each unknown, and of the problem.
Signatures = Mapping[str, Sequence[sympy.Symbol]]
Variables = Sequence[sympy.Symbol]
SPELT = {"conjugate": "conj", "elliptic_k": "ellipk", "elliptic_e": "ellipe"}


def _parts(node: Applied, signatures: Signatures, variables: Variables) -> tuple[Any, bool]:
    """The variables that differentiate `node` (None for primes), and whether its point shows."""
    own = signatures.get(node.name)
    called = own is None or node.point not in ((), tuple(variables))
    if len(node.point) == 1:
        return None, called
    pairs = zip(own or node.point, node.orders, strict=True)
    return [symbol for symbol, order in pairs for _ in range(order)], called


def _arguments(point: Sequence[sympy.Expr], variables: Variables, show: Callable[..., str]) -> str:
    """The coordinates of a point, with a whole vector under its one name."""
    text = f", {', '.join(map(show, point))}, "
    for vector, components in groupby(variables, lambda x: vector_of(x.name)):
        if vector:
            run = ", ".join(map(show, components))
            text = text.replace(f", {run}, ", f", {show(sympy.Symbol(vector))}, ")
    return text[2:-2]


def _named(node: sympy.Integral) -> tuple[sympy.Expr, ...]:
    """The integrand, its variable under a name that nothing else in it has, and the limits."""
    ((dummy, low, high),) = node.limits
    others = node.function.free_symbols - {dummy} | node.function.atoms(Applied)
    taken = {other.name for other in others}
    options = (dummy.name + str(number or "") for number in range(len(taken) + 1))
    symbol = sympy.Symbol(next(name for name in options if name not in taken), real=True)
    return node.function.xreplace({dummy: symbol}), symbol, low, high


def place_of(level: sympy.Expr | None, where: sympy.Basic) -> sympy.Basic:
    """The part of a side as one condition. A level that is None or zero is the whole domain."""
    if level is None or level == 0:
        return where
    offset, curve = level.as_coeff_Add()
    sign = -1 if curve.could_extract_minus_sign() else 1
    side = sympy.Eq(sign * curve, -sign * offset, evaluate=False)
    return side if where == sympy.true else side & where


def _on_shape(node: sympy.Rel) -> tuple[sympy.Expr, str] | None:
    """The solid, side or curve that a comparison is about, and "in", "not in", "=" or "!="."""
    if isinstance(node, sympy.Eq):
        return (node.lhs, "=") if isinstance(node.lhs, Distance) and node.rhs == 0 else None
    if isinstance(node, sympy.Ne):
        return None
    for own, other, is_less in ((node.lts, node.gts, True), (node.gts, node.lts, False)):
        inner = own.args[0] if isinstance(own, Marks) else None
        if isinstance(own, Distance) and other == 0 and not any(own.orders):
            return own, "in" if is_less else "not in"
        if isinstance(inner, OffSide | Distance):
            return inner, "in" if is_less else "not in"
        if inner is not None:
            return -inner if inner.could_extract_minus_sign() else inner, "=" if is_less else "!="
    return None


def _decimal(value: sympy.Expr) -> str | None:
    """The exact decimal of a fraction, where that is the easier to read."""
    if not value.is_Rational or value.q < 10 or pow(10, value.q.bit_length(), value.q):
        return None
    return f"{Context(prec=4 * MAX_DIGITS).divide(value.p, value.q):g}"


class TextPrinter(StrPrinter):
    """Prints what the parser reads back as the same expression."""

    def __init__(self, signatures: Signatures, variables: Variables) -> None:
        super().__init__({"full_prec": False})
        self.signatures, self.variables = signatures, variables

    def doprint(self, expression: sympy.Basic) -> str:
        return super().doprint(expression).replace("**", "^")

    def _call(self, name: str, arguments: Sequence[Any]) -> str:
        return f"{name}({self.stringify(arguments, ', ')})"

    def _print_Applied(self, node: Applied) -> str:
        by, called = _parts(node, self.signatures, self.variables)
        if by is None:
            head = node.name + "'" * node.orders[0]
        else:
            suffix = "".join(x.name for x in by)
            head = node.name + "_" * bool(by) + (f"{{{suffix}}}" if "[" in suffix else suffix)
        if not called:
            return head
        return f"{head}({_arguments(node.point, self.variables, self._print)})"

    def _print_Rational(self, value: sympy.Rational) -> str:
        return _decimal(value) or super()._print_Rational(value)

    def _print_Mul(self, product: sympy.Mul) -> str:
        factor, rest = product.as_coeff_Mul()
        if decimal := _decimal(factor):
            return f"{decimal}*{self.parenthesize(rest, PRECEDENCE['Mul'], strict=True)}"
        return super()._print_Mul(product)

    def _print_RealPower(self, node: RealPower) -> str:
        base, exponent = node.args
        return f"{self.parenthesize(base, PRECEDENCE['Pow'])}^({self._print(exponent)})"

    def _print_Pow(self, node: sympy.Pow, rational: bool = False) -> str:
        if isinstance(node.base, RealPower) and node.exp.is_positive:  # or the powers would stack
            return f"({self._print(node.base)})^{self.parenthesize(node.exp, PRECEDENCE['Pow'])}"
        return super()._print_Pow(node, rational)

    def _print_Function(self, node: sympy.Function) -> str:
        name = type(node).__name__
        return self._call(SPELT.get(name, name.lower()), node.args)

    _print_LatticeOp = _print_Function

    def _print_Heaviside(self, node: sympy.Heaviside) -> str:
        return self._call("heaviside", node.args[:1])

    def _print_DiracDelta(self, node: sympy.DiracDelta) -> str:
        argument, *order = node.args
        if order and len(argument.free_symbols) == 1:
            (x,) = argument.free_symbols
            spike = sympy.Derivative(sympy.DiracDelta(argument), (x, *order), evaluate=False)
            return f"({self._print(spike / argument.diff(x) ** order[0])})"
        return self._call("delta", node.args)

    def _print_Exp1(self, _: sympy.Expr) -> str:
        return "exp(1)"  # the name e may be the user's

    def _print_Derivative(self, node: sympy.Derivative) -> str:
        by = [part for x, count in node.variable_count for part in ([x, count][: min(count, 2)])]
        return self._call("diff", [node.expr, *by])

    def _print_Integral(self, node: sympy.Integral) -> str:
        return self._call("integral", _named(node))

    def _print_Dummy(self, node: sympy.Dummy) -> str:
        return node.name

    def _print_Piecewise(self, node: sympy.Piecewise) -> str:
        *branches, (last, _) = node.args
        text = self._print(last)
        for value, condition in reversed(branches):
            text = self._call("where", [condition, value, text])
        return text

    def _print_Over(self, node: Over) -> str:
        place = place_of(node.level, node.where)
        on = "" if place == sympy.true else f" on {self._print(place)}"
        return f"integral({self._print(node.integrand)}{on})"

    def _print_Distance(self, node: Distance) -> str:
        return node.name + (f".normal[{node.orders.index(1) + 1}]" if any(node.orders) else "")

    def _print_Relational(self, node: sympy.Rel) -> str:
        match _on_shape(node):
            case (shape, "in" | "not in" as word):
                whole = ".boundary" * (isinstance(shape, Distance) and node.has(Marks))
                return f"({self.stringify(shape.point, ', ')}) {word} {shape.name}{whole}"
            case (Distance() as shape, "="):
                return shape.name
            case (curve, mark):
                offset, rest = curve.as_coeff_Add()
                return f"{self._print(rest)} {mark} {self._print(-offset)}"
        return f"{self._print(node.lhs)} {node.rel_op.replace('==', '=')} {self._print(node.rhs)}"

    def _print_And(self, node: sympy.And) -> str:
        parts = ((self._print(part), isinstance(part, sympy.Or)) for part in node.args)
        return " and ".join(f"({text})" if loose else text for text, loose in parts)

    def _print_Or(self, node: sympy.Or) -> str:
        return " or ".join(map(self._print, node.args))

    def _print_Not(self, node: sympy.Not) -> str:
        return f"({self._print(node.to_nnf())})"

    _print_ITE = _print_Not


class MathPrinter(LatexPrinter):
    def __init__(self, signatures: Signatures, variables: Variables) -> None:
        super().__init__()
        self.signatures, self.variables = signatures, variables

    def _print_Symbol(self, node: sympy.Symbol, style: str = "plain") -> str:
        name = node.name.replace("[", "_").removesuffix("]")
        return super()._print_Symbol(sympy.Symbol(name), style)

    def _print_Applied(self, node: Applied) -> str:
        by, called = _parts(node, self.signatures, self.variables)
        head = self._print(sympy.Symbol(node.name))
        if by is None:
            head += "'" * node.orders[0]
        elif by:
            head = f"{{{head}}}" if "_" in head else head
            head += f"_{{{' '.join(map(self._print, by))}}}"
        if called:
            head += rf"\left({_arguments(node.point, self.variables, self._print)}\right)"
        return f"{{{head}}}" if "'" in head else head

    def _print_Rational(self, value: sympy.Rational) -> str:
        decimal = _decimal(value)
        if decimal is None:
            return super()._print_Rational(value)
        mantissa, _, exponent = decimal.partition("e")
        return rf"{mantissa} \cdot 10^{{{exponent}}}" if exponent else mantissa

    def _print_Mul(self, product: sympy.Mul) -> str:
        factor, rest = product.as_coeff_Mul()
        if _decimal(factor):
            return rf"{self._print(factor)} \, {self.parenthesize(rest, PRECEDENCE['Add'])}"
        return super()._print_Mul(product)

    def _print_RealPower(self, node: RealPower, exp: str | None = None) -> str:
        base, exponent = node.args
        text = f"{self.parenthesize(base, PRECEDENCE['Pow'])}^{{{exponent}}}"
        return text if exp is None else rf"\left({text}\right)^{{{exp}}}"

    def _print_Integral(self, node: sympy.Integral) -> str:
        function, *rest = _named(node)
        symbol, low, high = map(self._print, rest)
        body = self.parenthesize(function, PRECEDENCE["Mul"], strict=True)
        return rf"\int_{{{low}}}^{{{high}}} {body} \, d{symbol}"

    def _print_Over(self, node: Over) -> str:
        place = place_of(node.level, node.where)
        below = r"\Omega" if place == sympy.true else self._print(place)
        body = self.parenthesize(node.integrand, PRECEDENCE["Mul"], strict=True)
        return rf"\int_{{{below}}} {body} \, d{'V' if node.level == 0 else 'S'}"

    def _print_OfSolid(self, node: Applied) -> str:
        word, bracket, corners = node.name.partition("(")
        name = r"\mathrm{" + word.replace("_", r"\_") + "}" + bracket + corners
        return f"n_{{{node.orders.index(1) + 1}}}({name})" if any(node.orders) else name

    def _print_Relational(self, node: sympy.Rel) -> str:
        match _on_shape(node):
            case (Distance() | OffSide() as shape, word):
                point = ", ".join(map(self._print, shape.point))
                sign = r"\in" if word in ("in", "=") else r"\notin"
                side = r"\partial " * (
                    isinstance(shape, Distance) and (word == "=" or node.has(Marks))
                )
                return rf"\left({point}\right) {sign} {side}{self._print(shape)}"
            case (curve, mark):
                return self._print(curve) + (" = 0" if mark == "=" else r" \neq 0")
        return super()._print_Relational(node)

    def _print_Derivative(self, node: sympy.Derivative) -> str:
        by = " ".join(map(self._print, node.variables))
        return rf"\left({self._print(node.expr)}\right)_{{{by}}}"
