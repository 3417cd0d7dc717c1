"""The box of the variables, and expressions restricted to its faces and points."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property

import sympy
from sympy.core.function import PoleError
from sympy.logic.boolalg import Boolean

from symde.language.functions import substitute
from symde.language.limits import Refusal
from symde.language.nodes import BREAKING, Applied, Over, Value, find, is_finite
from symde.language.slopes import slope
from symde.problem.effort import Exhausted, bounded
from symde.problem.geometry import moving
from symde.problem.geometry.inequalities import solid_of
from symde.problem.model import Variable, carry_out

Fixed = Mapping[sympy.Symbol, sympy.Expr]

# A point this close to an end, as a share of the range, is that end: 3.141592653589793 is pi.
END_TOLERANCE = 1e-13


class Normal(sympy.Symbol):
    """Stands for a component of the outward normal until the side is known."""


def normal_component(variable: sympy.Symbol, owner: str = "") -> Normal:
    """With an `owner`, the normal points out of the part that this unknown lives on."""
    return Normal(f"{owner}{'.' * bool(owner)}normal[{variable}]", real=True)


def _carry_out_across(expression: sympy.Basic, fixed: Fixed) -> sympy.Basic:
    """Carry out the derivatives, except those of jumps along a face, which are point loads."""
    derivatives = find(expression, sympy.Derivative)
    by = {variable for derivative in derivatives for variable in derivative.variables}
    if expression.has(*BREAKING) and by.isdisjoint(fixed):
        return expression
    if isinstance(expression, sympy.Derivative) or not derivatives:
        return carry_out(expression)
    return expression.func(*(_carry_out_across(part, fixed) for part in expression.args))


def _slope(term: sympy.Expr, x: sympy.Symbol) -> sympy.Expr:
    has_stairs = find(term, sympy.floor, sympy.Mod)
    return carry_out(sympy.Derivative(term, x)) if has_stairs else slope(term, x)


class _UnitGradient(Mapping[sympy.Symbol, sympy.Expr]):
    """The value of each symbol of the normal. It is worked out only if a condition reads it."""

    def __init__(self, level: sympy.Expr, normals: Mapping[sympy.Symbol, sympy.Symbol]) -> None:
        self._level, self._normals = level, normals

    def __iter__(self) -> Iterator[sympy.Symbol]:
        return iter(self._normals.values())

    def __len__(self) -> int:
        return len(self._normals)

    def __getitem__(self, normal: sympy.Symbol) -> sympy.Expr:
        return self._components[normal]

    @cached_property
    def _components(self) -> dict[sympy.Symbol, sympy.Expr]:
        terms = [(term, term.free_symbols) for term in sympy.Add.make_args(self._level)]
        slopes = [
            sympy.Add(*(_slope(term, x) for term, own in terms if x in own)) for x in self._normals
        ]
        length = 1 if solid_of(self._level) else sympy.sqrt(sympy.Add(*(s**2 for s in slopes)))
        return {n: part / length for n, part in zip(self, slopes, strict=True)}


@dataclass(frozen=True)
class Domain:
    variables: Mapping[sympy.Symbol, Variable]
    spatial: tuple[sympy.Symbol, ...]
    # The guess for each unknown constant.
    starts: Mapping[Value, sympy.Expr] = field(default_factory=dict)
    region: Boolean = sympy.true

    @cached_property
    def normals(self) -> dict[sympy.Symbol, sympy.Symbol]:
        return {symbol: normal_component(symbol) for symbol in self.spatial}

    @cached_property
    def cut(self) -> set[sympy.Symbol]:
        """The variables that the region depends on."""
        return self.region.free_symbols

    def ends(self, symbol: sympy.Symbol) -> tuple[float, float]:
        """The ends of a range, with an unknown one at its guess, and a moving one farthest out."""
        if time := moving.clock_of(self.variables[symbol]):
            times = moving.with_starts({time: moving.moments(*self.ends(time))}, self.starts)
            lows, highs = moving.ends_at(self.variables[symbol], times)
            return float(lows.min()), float(highs.max())
        low, high = self.variables[symbol].low, self.variables[symbol].high
        return float(low.xreplace(self.starts)), float(high.xreplace(self.starts))

    def faces(self) -> list[Fixed]:
        """The spatial faces of the box. A periodic variable has none, and infinity is none."""
        walls = (self.variables[x] for x in self.spatial if not self.variables[x].periodic)
        return [{v.symbol: end} for v in walls for end in (v.low, v.high) if not end.is_infinite]

    def axis_normal(self, axis: sympy.Symbol, sign: int) -> Fixed:
        return {normal: sympy.Integer(sign * (x == axis)) for x, normal in self.normals.items()}

    def normal_on(self, plane: Fixed) -> Fixed:
        """The outward normal of a face. That of a plane inside the box points along its axis."""
        axis = next(x for x in self.spatial if x in plane)
        return self.axis_normal(axis, -1 if plane[axis] == self.variables[axis].low else 1)

    def normal_of(self, level: sympy.Expr) -> Fixed:
        """The unit vector along which a level rises."""
        return _UnitGradient(level, self.normals)

    def locate(self, symbol: sympy.Symbol, value: sympy.Expr) -> sympy.Expr:
        """A coordinate, checked to lie in its range as far as that is known."""
        if symbol not in self.variables:
            return value
        low, high = self.variables[symbol].low, self.variables[symbol].high
        if value.free_symbols or value in (low, high) or value.has(Value):
            return value
        if not value.is_extended_real:
            raise Refusal(f"{symbol} = {value} is not a real number.")
        first, last = self.ends(symbol)
        width = last - first if math.isfinite(last - first) else 1.0
        for end, inward in ((low, 1), (high, -1)):
            gap = inward * float(value - end) / width if end.is_number else math.inf
            if gap < -END_TOLERANCE:
                raise Refusal(
                    f"{symbol} = {float(value):g} lies outside the range of {symbol}, "
                    f"[{first:g}, {last:g}]."
                )
            if gap < END_TOLERANCE:
                return end
        return value

    def is_fixed(self, symbol: sympy.Symbol, coordinate: sympy.Expr) -> bool:
        """Whether a coordinate is one point of its range, which may move as the ends do."""
        return coordinate.free_symbols <= {moving.clock_of(self.variables[symbol])}

    def restrict(self, expression: sympy.Basic, fixed: Fixed) -> sympy.Basic:
        """Substitute coordinates, and the normal there. Where that is 0/0, take the limit."""
        if not fixed or (not expression.args and not expression.is_Symbol):
            return expression
        if isinstance(expression, Applied):
            return substitute(expression, fixed)
        if expression.has(sympy.Derivative):
            expression = _carry_out_across(expression, fixed)
        if expression.has(*self.normals.values()):
            expression = substitute(expression, self.face_normal(fixed))
        result = substitute(expression, fixed)
        if isinstance(result, sympy.Expr) and not is_finite(result):
            result = expression
            for symbol, value in fixed.items():
                result = self._limit(result, symbol, value)
        return result

    def face_normal(self, fixed: Fixed) -> Fixed:
        faces = [face for face in self.faces() if face.items() <= fixed.items()]
        if len(faces) != 1:
            raise Refusal("The normal exists only on the boundary, away from its corners.")
        return self.normal_on(faces[0])

    def _limit(self, expression: sympy.Expr, symbol: sympy.Symbol, value: sympy.Expr) -> sympy.Expr:
        result = substitute(expression, {symbol: value})
        if is_finite(result):
            return result
        # SymPy can take the limit only if unknowns look constant and signs are known.
        hidden: dict[sympy.Expr, sympy.Expr] = {
            node: sympy.Dummy(real=True) for node in find(expression, Applied, sympy.Integral, Over)
        }
        for other, variable in self.variables.items():
            if other != symbol and variable.low.is_nonnegative:
                hidden[other] = sympy.Dummy(positive=True)
        from_above = symbol not in self.variables or value != self.variables[symbol].high
        try:
            with bounded():
                limit = sympy.limit(expression.xreplace(hidden), symbol, value, "-+"[from_above])
        except Exhausted:
            raise Refusal(
                f"The limit at {symbol.name} = {value} is too hard to find. Write its value."
            ) from None
        except (NotImplementedError, PoleError, TypeError, ValueError):
            limit = sympy.nan
        if not is_finite(limit) or limit.has(sympy.Limit):
            raise Refusal(f"This has no finite value at {symbol.name} = {value}.")
        shown = limit.xreplace({dummy: node for node, dummy in hidden.items()})
        return substitute(shown, {symbol: value})
