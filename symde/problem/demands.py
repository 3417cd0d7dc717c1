"""What a root, a logarithm or their kin demands of its argument, in order to be real.

SymPy cancels `exp(log(x))` as it is built, so the demands are noted beside the expressions.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace

import sympy
from sympy.logic.boolalg import Boolean

from symde.errors import Span
from symde.language.functions import COVERED, SPECIAL
from symde.language.limits import Refusal
from symde.language.nodes import Over, find, is_finite

POWER = "power"
NEGATIVE = "is negative"
# For each function: what is negative where its last argument gives no real value, and in words.
MARGINS: dict[str, tuple[Callable[[sympy.Expr], sympy.Expr], str]] = {
    **dict.fromkeys((POWER, "sqrt", "log", "ln", "log10"), (lambda a: a, NEGATIVE)),
    **dict.fromkeys(("besselj", "bessely"), (lambda a: a, NEGATIVE)),
    **dict.fromkeys(("asin", "acos", "atanh"), (lambda a: 1 - a**2, "lies outside [-1, 1]")),
    **dict.fromkeys(("asec", "acsc", "acoth"), (lambda a: a**2 - 1, "lies between -1 and 1")),
    "acosh": (lambda a: a - 1, "is less than 1"),
    "asech": (lambda a: a * (1 - a), "lies outside [0, 1]"),
}
RESTRICTED = tuple(getattr(sympy, name) for name in MARGINS.keys() - {POWER, "sqrt", "ln", "log10"})
MARGINS |= {
    **{name + SPECIAL: (lambda a: a, NEGATIVE) for name in ("besseli", "besselk", "expint")},
    **{name + SPECIAL: (lambda a: 1 - a, "is more than 1") for name in ("ellipk", "ellipe")},
    "lambertw" + SPECIAL: (lambda a: a + 1 / sympy.E, "is less than -1/e"),
    COVERED: (lambda a: a, "lies in none of the cases"),
}


@dataclass(frozen=True)
class Demand:
    """`function` of `argument` must be real wherever `when` is true.

    `order` is the exponent of a power, or the order of a Bessel function. `limits` are those of the
    integrals around it, outermost first. Its statement holds where the coordinates are `fixed`,
    and `level` is zero. Under an integral over a side or a part, those are the integral's, and
    `measure` is the integral of 1 there.
    """

    function: str
    argument: sympy.Expr
    order: sympy.Expr
    span: Span
    when: Boolean = sympy.true
    limits: tuple[sympy.Tuple, ...] = ()
    fixed: tuple[tuple[sympy.Symbol, sympy.Expr], ...] = ()
    level: sympy.Expr | None = None
    measure: Over | None = None

    @property
    def margin(self) -> sympy.Expr:
        return MARGINS[self.function][0](self.argument)

    @property
    def is_met(self) -> bool:
        """Whether it plainly holds, or is about what is complex or infinite anyway."""
        order = self.order
        if any(part.has(sympy.I) or not is_finite(part) for part in (self.argument, order)):
            return True
        if MARGINS[self.function][1] == NEGATIVE and _is_sum_of_squares(self.argument):
            return True
        is_odd_root = self.function == POWER and order.is_Rational and order.q % 2
        is_whole = self.function in (POWER, "besselj", "besseli" + SPECIAL) and order.is_integer
        return bool(is_whole or is_odd_root or self.when == sympy.false)

    @property
    def guard(self) -> Boolean:
        """Where the margin counts: a power that varies has a value wherever it is whole."""
        if self.order.is_number or self.function in ("bessely", "besselk" + SPECIAL):
            return self.when
        return self.when & sympy.Ne(self.order, sympy.floor(self.order))

    def under(self, condition: Boolean) -> "Demand":
        return replace(self, when=self.when & condition)

    def survives_in(self, expression: sympy.Basic) -> bool:
        """Whether the expression itself still lacks a value where this is not met."""
        if self.when == sympy.true:
            hiding = find(expression, sympy.Piecewise, sympy.Heaviside, sympy.sign)
            expression = expression.xreplace({node: sympy.Dummy() for node in hiding})
        roots = (p for p in find(expression, sympy.Pow) if not p.exp.is_integer)
        kept = [Demand(POWER, root.base, root.exp, self.span) for root in roots]
        kept += (
            Demand(type(node).__name__, node.args[-1], node.args[0], self.span)
            for node in find(expression, *RESTRICTED)
        )
        margin = self.margin
        return any(not each.is_met and _is_multiple(each.margin, margin) for each in kept)


def _is_sum_of_squares(expression: sympy.Expr) -> bool:
    def is_square(term: sympy.Expr) -> bool:
        factor, rest = term.as_coeff_Mul()
        is_even = rest.is_Pow and rest.exp.is_Integer and rest.exp.p % 2 == 0
        return not factor.is_negative and (is_even or rest is sympy.S.One)

    # A square of what may be complex, such as a root, is covered by that root's own demand.
    return all(map(is_square, sympy.Add.make_args(expression)))


def _is_multiple(one: sympy.Expr, other: sympy.Expr) -> bool:
    return one == other or bool((ratio := one / other).is_number and ratio.is_positive)


def rewritten(
    demands: Iterable[Demand], rewrite: Callable[[sympy.Basic], sympy.Basic]
) -> Iterator[Demand]:
    """The demands with other values for some symbols, as at a point or in a call."""
    for demand in demands:
        # An argument that has no value itself has failed a demand of its own.
        with suppress(Refusal):
            yield replace(
                demand,
                argument=rewrite(demand.argument),
                order=rewrite(demand.order),
                when=rewrite(demand.when),
                limits=tuple(sympy.Tuple(s, *map(rewrite, ends)) for s, *ends in demand.limits),
            )


@dataclass
class Demands:
    """Collects the demands of what is being read."""

    _open: list[dict[Demand, None]] = field(default_factory=lambda: [{}])
    # Those of each name and call whose value the reader remembers.
    remembered: dict[object, Mapping[Demand, None]] = field(default_factory=dict)

    def add(self, demands: Iterable[Demand]) -> None:
        self._open[-1].update((demand, None) for demand in demands if not demand.is_met)

    @contextmanager
    def apart(self) -> Iterator[Mapping[Demand, None]]:
        """Those that arise in the block, for the caller to pass on as they hold outside it."""
        self._open.append({})
        try:
            yield self._open[-1]
        finally:
            self._open.pop()
