"""The expression nodes that symde adds to SymPy."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any, Self

import sympy
from sympy.core.cache import cacheit
from sympy.core.symbol import Str


class Applied(sympy.Expr):
    """A named function, differentiated `orders` times by its arguments, at a point.

    Unlike SymPy's `Derivative`, this survives substitution: `u_x(x, t)` with `x = 0` is
    `u_x(0, t)`, and differentiating `u(t/2)` applies the chain rule.
    """

    is_commutative = True
    is_number = False

    @classmethod
    def of(cls, name: str, point: Sequence[Any], orders: Sequence[int] | None = None) -> Self:
        counts = _whole_numbers(tuple(orders or [0] * len(point)))
        return cls(Str(name), counts, sympy.Tuple(*point))

    @property
    def name(self) -> str:
        return self.args[0].name

    @cached_property
    def orders(self) -> tuple[int, ...]:
        return tuple(int(order) for order in self.args[1])

    @cached_property
    def point(self) -> tuple[sympy.Expr, ...]:
        return tuple(self.args[2])

    @property
    def free_symbols(self) -> set[sympy.Basic]:
        return set(self._symbols)

    @cached_property
    def _symbols(self) -> frozenset[sympy.Basic]:
        return frozenset().union(*(at.free_symbols for at in self.point))

    def _eval_derivative(self, symbol: sympy.Symbol) -> sympy.Expr:
        terms = []
        for index, argument in enumerate(self.point):
            if symbol in argument.free_symbols:
                orders = [order + (i == index) for i, order in enumerate(self.orders)]
                inner = self.of(self.name, self.point, orders)
                terms.append(inner if argument == symbol else argument.diff(symbol) * inner)
        return sympy.Add(*terms)

    def _eval_subs(self, old: sympy.Basic, new: sympy.Basic) -> Self:
        return self.of(self.name, [part._subs(old, new) for part in self.point], self.orders)

    def _eval_evalf(self, precision: int) -> Self:
        return self


@cacheit
def _whole_numbers(numbers: tuple[int, ...]) -> sympy.Tuple:
    return sympy.Tuple(*numbers)


def find(expression: sympy.Basic, *kinds: type) -> set[Any]:
    """Like `expression.atoms(*kinds)`, for kinds that have arguments, but with one shared walk."""
    return {node for node in _compounds(expression) if isinstance(node, kinds)}


@cacheit
def _compounds(expression: sympy.Basic) -> tuple[sympy.Basic, ...]:
    """The distinct subexpressions that have arguments, each before its own."""
    found: dict[sympy.Basic, None] = {}
    pending = [expression]
    while pending:
        node = pending.pop()
        if node.args and node not in found:
            found[node] = None
            pending += reversed(node.point if isinstance(node, Applied) else node.args)
    return tuple(found)


class Value(Applied):
    """An unknown, or a derivative of one, at a point. The arguments are `Unknown.variables`."""


class RealValue(Value):
    is_real = True


class Given(Applied):
    """A callable or a table from `given=`, or a derivative of one, at a point."""

    is_real = True


class Parameter(Applied):
    """A number from `given=` that kernels read as they run. SymPy never learns its value."""

    is_real = True


class End(sympy.AtomicExpr):
    """A parameter that passes for a number, as pi does, so that it can end a range.

    It is a hair off its value: at exactly zero, SymPy would drop it.
    """

    is_commutative = is_number = is_real = True
    name: str
    value: sympy.Expr

    def __new__(cls, name: str, value: sympy.Expr) -> Self:
        own = super().__new__(cls)
        own.name, own.value = name, value
        return own

    def _hashable_content(self) -> tuple[Any, ...]:
        return self.name, self.value

    __getnewargs__ = _hashable_content

    def _eval_evalf(self, precision: int) -> sympy.Expr:
        hair = sympy.Rational(1, 10**30 + 10**26 * sum(map(ord, self.name)))
        return (self.value + hair * (abs(self.value) or 1))._eval_evalf(precision)

    def _sympystr(self, _: object) -> str:
        return self.name


class SolidName(str):
    """A name that carries its solid. The `key` tells apart two solids of one name."""

    solid: Any
    key: str

    @classmethod
    def of(cls, name: str, solid: Any, key: str) -> Self:
        own = cls(name)
        own.solid, own.key = solid, key
        return own


class OfSolid(Applied):
    """A function of a point that a solid defines. Its name is a `SolidName`."""

    is_real = True

    @property
    def solid(self) -> Any:
        """Also one that only an expression on the solution mentions, and no problem lists."""
        return self.args[0].name.solid

    def _hashable_content(self) -> tuple[Any, ...]:
        # SymPy's caches are shared by all problems.
        return (*self.args, self.args[0].name.key)


class Distance(OfSolid):
    """The signed distance to `Problem.solids[name]`, negative inside.

    Its first derivatives are the outward unit normal, and no higher ones are taken.
    """


class OffSide(OfSolid):
    """0 on a side that a solid's file names, and 1 elsewhere. Its name is like `part.inlet`."""


class Marks(sympy.Function):
    """The size of its argument, in a mask such as `Marks(x) <= 1e-7` that says "lies on x = 0".

    Such a mask picks whole faces of a side. Any other inequality in a mask cuts across faces.
    """

    is_real = True


class Over(sympy.Expr):
    """An integral over the domain, a side, or a part of either. SymPy never evaluates it.

    It binds the spatial `variables`. Its `level` is zero for an integral over the domain, and else
    vanishes on the side, as `x - 1` does on a plane. `where` picks the part. In the `integrand`,
    derivatives are carried out and the normal is written out.
    """

    is_commutative = True
    is_number = False

    def __new__(
        cls,
        variables: Sequence[sympy.Symbol],
        integrand: sympy.Expr,
        level: sympy.Expr = sympy.S.Zero,
        where: sympy.logic.boolalg.Boolean = sympy.true,
    ) -> sympy.Expr:
        if integrand == 0 or where == sympy.false:
            return sympy.S.Zero
        parts = map(sympy.sympify, (integrand, level, where))
        return sympy.Expr.__new__(cls, sympy.Tuple(*variables), *parts)

    @property
    def variables(self) -> tuple[sympy.Symbol, ...]:
        return tuple(self.args[0])

    @property
    def integrand(self) -> sympy.Expr:
        return self.args[1]

    @property
    def level(self) -> sympy.Expr:
        return self.args[2]

    @property
    def where(self) -> sympy.logic.boolalg.Boolean:
        return self.args[3]

    @property
    def free_symbols(self) -> set[sympy.Basic]:
        return set().union(*(part.free_symbols for part in self.args)) - {*self.variables}

    def doit(self, **hints: Any) -> Self:
        return self

    def _xreplace(self, rule: Mapping[Any, Any]) -> tuple[sympy.Basic, bool]:
        if self in rule:
            return rule[self], True
        free = {old: new for old, new in rule.items() if old not in self.variables}
        return super()._xreplace(free)

    def _eval_subs(self, old: sympy.Basic, new: sympy.Basic) -> Self | None:
        return self if old in self.variables else None

    def _eval_evalf(self, precision: int) -> Self:
        return self

    def _eval_is_real(self) -> bool | None:
        return (not self.has(sympy.I) and all(v.is_real for v in self.atoms(Applied))) or None

    def _eval_derivative(self, symbol: sympy.Symbol) -> sympy.Expr:
        if symbol in self.variables:
            return sympy.S.Zero
        return self.func(self.variables, self.integrand.diff(symbol), self.level, self.where)


class Integral(sympy.Integral):
    """An integral over one variable that SymPy neither evaluates nor merges with an inner one."""

    is_commutative = True
    is_number = False

    def __new__(cls, function: sympy.Expr, limits: Sequence[sympy.Expr]) -> sympy.Expr:
        if function == 0 or limits[1] == limits[2]:
            return sympy.S.Zero
        return sympy.Expr.__new__(cls, sympy.sympify(function), sympy.Tuple(*limits))

    def doit(self, **hints: Any) -> Self:
        return self

    def _eval_evalf(self, precision: int) -> Self:
        return self

    def _eval_is_real(self) -> bool | None:
        return (not self.has(sympy.I) and all(v.is_real for v in self.atoms(Applied))) or None

    def _eval_derivative(self, symbol: sympy.Symbol) -> sympy.Expr:
        """Leibniz's rule, in a frame that moves with an end at which the kernel is singular."""
        function, ((s, *ends),) = self.function, self.limits
        speeds = [end.diff(symbol) for end in ends]
        edges = [function.xreplace({s: end}) for end in ends]
        moving = (v for v, edge in zip(speeds, edges, strict=True) if v and not is_finite(edge))
        drift = next(moving, 0)
        total = self.func(function.diff(symbol) + drift * function.diff(s), (s, *ends))
        for sign, end, speed, edge in zip((-1, 1), ends, speeds, edges, strict=True):
            if speed != drift and not end.is_infinite:
                total += sign * (speed - drift) * edge
        return total


NOT_FINITE = (sympy.nan, sympy.zoo, sympy.oo, -sympy.oo, sympy.AccumBounds)


def is_finite(expression: sympy.Basic) -> bool:
    """Whether infinity stands in it only as a coordinate, or as the limit of an integral."""
    if not expression.has(*NOT_FINITE):
        return True
    if isinstance(expression, Value):
        return not expression.has(sympy.nan, sympy.zoo)
    if isinstance(expression, sympy.Integral):
        return is_finite(expression.function)
    is_leaf = not expression.args or isinstance(expression, sympy.AccumBounds)
    return not is_leaf and all(map(is_finite, expression.args))


class Coordinate(sympy.Symbol):
    """A number that SymPy must not fold, so that it meets the same rounding as a variable."""

    @classmethod
    def of(cls, number: float) -> Self:
        return cls(repr(number), real=True)


class Clock(sympy.Dummy):
    """The time, in a problem that is steady at each moment. Its kernels read it from `now`."""

    now: float = 0.0

    @classmethod
    def of(cls, name: str) -> Self:
        return cls(name, real=True)

    @property
    def free_symbols(self) -> set[sympy.Basic]:
        return set()


# Those that jump.
SWITCHES = (sympy.Rel, sympy.Heaviside, sympy.sign, sympy.floor, sympy.Mod, sympy.atan2)
# The functions that may jump or have a kink.
BREAKING = (
    *(sympy.Piecewise, sympy.Heaviside, sympy.sign, sympy.floor, sympy.Mod, sympy.atan2),
    *(sympy.arg, sympy.Abs, sympy.Max, sympy.Min, Given),
)


class RealPower(sympy.Function):
    """`RealPower(b, p/q)` with q odd: the real q-th root of b, to the power p."""

    @classmethod
    def eval(cls, base: sympy.Expr, exponent: sympy.Rational) -> sympy.Expr | None:
        if exponent.is_Integer or base.is_nonnegative:
            return base**exponent
        if base.is_negative:
            return (-1) ** exponent.p * (-base) ** exponent
        return None

    def fdiff(self, argindex: int = 1) -> sympy.Expr:
        base, exponent = self.args
        return exponent * RealPower(base, exponent - 1)

    def _eval_is_real(self) -> bool | None:
        return self.args[0].is_real or None
