"""The built-in functions and constants, and arithmetic that refuses absurd sizes."""

import math
from collections.abc import Callable, Mapping
from decimal import Decimal
from typing import NamedTuple

import sympy

from symde.language import special
from symde.language.limits import MAX_DIGITS, Refusal
from symde.language.nodes import Applied, Over, RealPower, find
from symde.language.operators import OPERATORS

TOO_LARGE = f"This number is too large to hold: the limit is {MAX_DIGITS} digits."
# Beyond this, exp and its kin pass the limit on digits.
MAX_GROWTH = MAX_DIGITS * math.log(10)
GROWING = (sympy.sinh, sympy.cosh, sympy.gamma)
# SymPy never simplifies these of a monomial, and takes far longer to see that than to build them.
SMOOTH = (sympy.sin, sympy.cos, sympy.exp, sympy.sinh, sympy.cosh, sympy.tanh)


def number(digits: str) -> sympy.Rational:
    """A decimal as an exact rational."""
    mantissa, _, exponent = digits.lower().partition("e")
    if len(exponent) > 9 or len(mantissa) + abs(int(exponent or 0)) > MAX_DIGITS:
        raise Refusal(TOO_LARGE)
    return sympy.Rational(*Decimal(digits).as_integer_ratio())


def power(base: sympy.Expr, exponent: sympy.Expr) -> sympy.Expr:
    """`base^exponent`, with the real root where the exponent's denominator is odd."""
    if base is sympy.E:
        return apply(sympy.exp, exponent)
    if exponent.is_number and (size := _magnitude(exponent)) > 1:
        # SymPy raises the numeric factors of a base at once, and exactly.
        factor = sympy.Mul(*(part for part in sympy.Mul.make_args(base) if part.is_number))
        if factor != 1 and factor != 0:
            if size * _log_size(factor) > MAX_GROWTH:
                raise Refusal(TOO_LARGE)
            parts = (max(abs(part.p), part.q) for part in factor.atoms(sympy.Rational))
            digits = math.log10(max(parts, default=1))
            if size * digits > MAX_DIGITS:
                base = base / factor * factor.evalf(30)
    odd_root = exponent.is_Rational and exponent.q > 1 and exponent.q % 2
    return RealPower(base, exponent) if odd_root and not _is_complex(base) else base**exponent


def apply(function: Callable[..., sympy.Expr], *arguments: sympy.Expr) -> sympy.Expr:
    if function is sympy.exp or function in GROWING:
        for term in sympy.Add.make_args(arguments[0]):
            if not term.is_number or _magnitude(term) <= MAX_GROWTH:
                continue
            # exp(-1e6) is only zero, but SymPy turns exp(-1e6*log(3)) into an exact power.
            bounded = function is sympy.exp and (term.is_negative or term.is_imaginary)
            # Beside a variable, as in exp(1e6*(2 - t)), a number is never raised on its own.
            if not (bounded or arguments[0].free_symbols) or term.has(sympy.log):
                raise Refusal(TOO_LARGE)
    if function in SMOOTH and _is_monomial(arguments[0]):
        return function(*arguments, evaluate=False)
    try:
        return function(*arguments)
    except (TypeError, ValueError, ZeroDivisionError) as error:
        raise Refusal(f"This has no value: {str(error).strip()}.") from None


def substitute(expression: sympy.Basic, values: Mapping[sympy.Basic, sympy.Basic]) -> sympy.Basic:
    """Replace symbols all at once, within the limits on size. Derivatives must be carried out."""
    if not expression.args:
        return values.get(expression, expression)
    if isinstance(expression, Over):
        values = {x: at for x, at in values.items() if x not in expression.variables}
    old = expression.point if isinstance(expression, Applied) else expression.args
    new = [substitute(part, values) for part in old]
    if all(before is after for before, after in zip(old, new, strict=True)):
        return expression
    if isinstance(expression, Applied):
        return expression.of(expression.name, new, expression.orders)
    if expression.is_Pow or isinstance(expression, RealPower):
        return power(*new)
    return apply(expression.func, *new)


def _is_monomial(value: sympy.Expr) -> bool:
    """Whether it is a positive multiple of variables and unknowns, as `2*pi*x*u` is."""
    coefficient, rest = value.as_coeff_Mul(rational=True)
    factors = [factor for factor in sympy.Mul.make_args(rest) if factor is not sympy.pi]
    is_plain = all(isinstance(factor, sympy.Symbol | Applied) for factor in factors)
    return is_plain and bool(factors) and coefficient.p > 0


def _magnitude(value: sympy.Expr) -> float:
    if value.is_Rational and abs(value.p) < 1e300:
        return abs(value.p) / value.q if value.q < 1e300 else 0.0
    size = abs(value.evalf())
    return float(size) if size.is_Float else 0.0


def _log_size(value: sympy.Expr) -> float:
    """How far a number that is not zero lies from 1, as a natural logarithm."""
    if value.is_Rational:
        return abs(math.log(abs(value.p)) - math.log(value.q))
    return abs(float(sympy.log(abs(value.evalf(30))))) if value.is_finite else 0.0


def _is_complex(base: sympy.Expr) -> bool:
    holds_complex = base.has(sympy.I) or any(not part.is_real for part in find(base, Applied))
    return holds_complex and not base.is_real


class Function(NamedTuple):
    """`arity` is None for a function of two or more arguments."""

    build: Callable[..., sympy.Expr]
    arity: int | None = 1


CIRCULAR = [name + h for name in ("sin", "cos", "tan", "cot", "sec", "csc") for h in ("", "h")]
AS_IN_SYMPY = [*CIRCULAR, "exp", "log", "sqrt", "sign", "floor", "erf", "erfc", "gamma", "re", "im"]

FUNCTIONS: dict[str, Function] = {
    **{name: Function(getattr(sympy, name)) for name in AS_IN_SYMPY},
    **{a + name: Function(getattr(sympy, "a" + name)) for name in CIRCULAR for a in ("a", "arc")},
    "ln": Function(sympy.log),
    "log10": Function(lambda x: sympy.log(x) / sympy.log(10)),
    "cbrt": Function(lambda x: power(x, sympy.Rational(1, 3))),
    "abs": Function(sympy.Abs),
    "conj": Function(sympy.conjugate),
    "normcdf": Function(lambda x: sympy.erfc(-x / sympy.sqrt(2)) / 2),
    "heaviside": Function(lambda x: sympy.Heaviside(x, sympy.S.Half)),
    "delta": Function(sympy.DiracDelta),
    "atan2": Function(sympy.atan2, 2),
    "mod": Function(sympy.Mod, 2),
    "besselj": Function(sympy.besselj, 2),
    "bessely": Function(sympy.bessely, 2),
    "min": Function(sympy.Min, None),
    "max": Function(sympy.Max, None),
}

# This invisible character ends the names of functions that only the reading of a book knows. So a
# plain text, and with it a saved file, may hold `round` or `legendre` as a name of its own.
SPECIAL = "\u2060"
# Zero. It carries the demand that one of some cases holds, which makes its argument positive.
COVERED = "cases" + SPECIAL
AIRY = [name + prime for name in ("airyai", "airybi") for prime in ("", "prime")]
FUNCTIONS |= {
    name + SPECIAL: function
    for name, function in {
        **{name: Function(getattr(sympy, name)) for name in AIRY},
        **{name: Function(getattr(sympy, name), 2) for name in ("besseli", "besselk")},
        **{n: Function(getattr(special, n), 2) for n in ("legendre", "hermite", "laguerre")},
        "expint": Function(special.expint, 2),
        "lambertw": Function(sympy.LambertW),
        "ellipk": Function(sympy.elliptic_k),
        "ellipe": Function(sympy.elliptic_e),
        "sgn": Function(sympy.sign),
        "ceil": Function(lambda x: -sympy.floor(-x)),
        "round": Function(special.rounded),
        "factorial": Function(lambda x: apply(sympy.gamma, x + 1)),
    }.items()
}
FUNCTIONS[COVERED] = Function(lambda _: sympy.S.Zero)

CONSTANTS: dict[str, sympy.Expr] = {
    "pi": sympy.pi,
    "e": sympy.E,
    "E": sympy.E,
    "I": sympy.I,
    "oo": sympy.oo,
    "inf": sympy.oo,
}

BUILT_IN = {*CONSTANTS, *FUNCTIONS, *OPERATORS, "normal"}
