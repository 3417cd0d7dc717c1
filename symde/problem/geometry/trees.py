"""Inequalities as the mesher's trees of levels, in a box of unit size around the origin."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from fractions import Fraction
from functools import cached_property, reduce
from itertools import combinations

import numpy as np
import sympy
from sympy.logic.boolalg import Boolean

from symde.language.nodes import Distance, OffSide
from symde.meshing import figures
from symde.meshing.levels import Implicit, Level
from symde.meshing.placed import Placed, Skin
from symde.meshing.regions import EVERYWHERE, NOWHERE, Region, Side, join
from symde.meshing.simplex import Array
from symde.problem.geometry import quadratics
from symde.problem.geometry.inequalities import level_of
from symde.problem.geometry.numeric import evaluate
from symde.problem.geometry.quadratics import Terms

# A level with one of these may be continuous though its parts are not, so it is kept whole.
JUMPS = (sympy.Mod, sympy.floor, sympy.ceiling, sympy.frac, sympy.sign, sympy.atan2)


def zeros_of(level: sympy.Expr) -> list[sympy.Expr]:
    """Factors that change sign where the level is zero."""
    if level.is_Mul:
        return [factor for part in level.args for factor in zeros_of(part)]
    if isinstance(level, sympy.Abs) or (level.is_Pow and level.exp.is_positive):
        return zeros_of(level.args[0])
    return [level] if level.free_symbols and not (level.is_Pow and level.exp.is_negative) else []


@dataclass(frozen=True, eq=False)
class Frame:
    """The coordinates in which `symbols = centre + scale*point`."""

    symbols: tuple[sympy.Symbol, ...]
    centre: Array
    scale: float
    # One leaf for each zero set, however often it is written.
    _leaves: dict[object, Region] = field(default_factory=dict)

    def region(self, truth: Boolean) -> Region:
        if isinstance(truth, sympy.logic.boolalg.BooleanAtom):
            return EVERYWHERE if truth else NOWHERE
        if isinstance(truth, sympy.And | sympy.Or):
            return join(isinstance(truth, sympy.And), map(self.region, truth.args))
        if isinstance(truth, sympy.Eq | sympy.Ne):
            return EVERYWHERE if isinstance(truth, sympy.Ne) else NOWHERE
        if truth.is_Relational:
            return self.negative(level_of(truth))
        return self.region(truth.to_nnf(False))

    def negative(self, level: sympy.Expr) -> Region:
        """Where a level is negative, in quadrics as far as that can be done."""
        if (terms := self._terms(level)) is not None:
            return self._quadric(terms)
        smooth = not level.has(*JUMPS)
        if (
            smooth
            and level.is_Mul
            and len(factors := [a for a in level.args if a.free_symbols]) > 1
        ):
            a, b = self.negative(factors[0]), self.negative(level / factors[0])
            return join(False, [join(True, [a, ~b]), join(True, [~a, b])])
        for term in sympy.Add.make_args(level):
            factor, core = term.as_independent(*self.symbols, as_Add=False)
            if factor.is_number and (found := self._unfold(core, (term - level) / factor)):
                return found if factor > 0 else ~found
        level = level.primitive()[1]
        if (opposite := self._leaves.get(-level)) is not None:
            return ~opposite
        return self._leaves.setdefault(level, Side(self._implicit(level)))

    def surface(self, level: sympy.Expr) -> Level:
        """A function with the same zero set."""
        level = sympy.Mul(*zeros_of(level)) if not level.is_Add else level
        if (terms := self._terms(level)) is not None:
            return quadratics.quadric(terms, len(self.symbols))
        return self._implicit(level)

    def side(self, level: sympy.Expr) -> Level | Skin:
        """As `surface`, or the sides of a solid: all of them, or those of one name."""
        core = sympy.Mul(*zeros_of(level))
        if isinstance(core, Distance | OffSide) and (placed := self._placed(core)):
            return Skin(placed, core.name.rpartition(".")[2] if isinstance(core, OffSide) else None)
        return self.surface(level)

    def _unfold(self, core: sympy.Expr, bound: sympy.Expr) -> Region | None:
        """Where `core < bound`, if that is simpler to say of the core's arguments."""
        if isinstance(core, sympy.Mod):
            return self._stripes(core.args[0], core.args[1], bound)
        if core.is_Pow and core.exp.is_odd and bound == 0:
            return self.negative(core.base)
        if isinstance(core, sympy.Abs | sympy.Max | sympy.Min) and not core.has(*JUMPS):
            options = (core.args[0], -core.args[0]) if isinstance(core, sympy.Abs) else core.args
            every = not isinstance(core, sympy.Min)
            return join(every, (self.negative(option - bound) for option in options))
        if isinstance(core, Distance) and bound == 0:
            return self._solid(core)
        if core.is_Pow and core.exp == sympy.S.Half:
            square, limit = self._terms(core.base), self._terms(bound)
            if square is not None and limit is not None and quadratics.degree(limit) < 2:
                minus = quadratics.times(limit, {(): Fraction(-1)})
                within = self._quadric(quadratics.plus(square, quadratics.times(limit, minus)))
                return join(True, [within, self._quadric(minus)])
        return None

    def _stripes(self, phase: sympy.Expr, period: sympy.Expr, width: sympy.Expr) -> Region | None:
        """Where `phase` modulo `period` is less than `width`, if that lies between planes."""
        terms = self._terms(phase)
        if terms is None or quadratics.degree(terms) > 1 or (period + width).free_symbols:
            return None
        if not 0 < width < period:
            return None
        middle, reach = terms.get((), 0), sum(abs(terms[key]) for key in terms if key) / 2
        first, last = (int((middle + sign * reach) // float(period)) for sign in (-1, 1))
        phases = [phase - count * period for count in range(first, last + 1)]
        return join(False, (join(True, map(self.negative, (-own, own - width))) for own in phases))

    def _solid(self, node: Distance) -> Region | None:
        if node not in self._leaves and (placed := self._placed(node)):
            corners = placed.solid.corners
            own = Side(placed) if corners is None else figures.polygon(placed.moved(corners))
            self._leaves[node] = own
        return self._leaves.get(node)

    def _placed(self, node: Distance | OffSide) -> Placed | None:
        """A solid whose point is any affine function of the symbols."""
        point = [self._terms(own) for own in node.point]
        linear = [own for own in point if own is not None and quadratics.degree(own) < 2]
        if not len(linear) == len(point) == len(self.symbols):
            return None
        keys = [(), *((axis,) for axis in range(len(point)))]
        table = np.array([[own.get(key, 0) for own in linear] for key in keys], float)
        return Placed(node.solid, table[0], table[1:])

    @cached_property
    def _coordinates(self) -> dict[sympy.Symbol, Terms]:
        return {
            symbol: {(): Fraction(self.centre[axis]), (axis,): Fraction(self.scale)}
            for axis, symbol in enumerate(self.symbols)
        }

    def _terms(self, level: sympy.Expr) -> Terms | None:
        return quadratics.terms_of(level, self._coordinates)

    def _quadric(self, terms: Terms) -> Region:
        if not quadratics.degree(terms):
            return EVERYWHERE if terms.get((), 0) < 0 else NOWHERE
        own = quadratics.scaled(terms)
        key, some = frozenset(own.items()), next(iter(own))
        if key not in self._leaves:
            self._leaves[key] = figures.factored(quadratics.quadric(own, len(self.symbols)))
        return self._leaves[key] if terms[some] / own[some] > 0 else ~self._leaves[key]

    def _implicit(self, level: sympy.Expr) -> Implicit:
        # For these, NumPy's power is many times slower than products.
        powers = [node for node in sympy.postorder_traversal(level) if node.is_Pow]
        powers = [node for node in dict.fromkeys(powers) if node.exp in range(3, 20)]

        def function(points: Array) -> Array:
            known = dict(zip(self.symbols, (self.centre + self.scale * points).T, strict=True))
            for node in powers:
                known[node] = reduce(np.multiply, [evaluate(node.base, known)] * int(node.exp))
            return np.asarray(evaluate(level, known), float)

        switches = dict.fromkeys(own for own in _switches(level) if own.free_symbols)
        return Implicit(function, tuple(map(self.surface, switches)))


def _switches(node: sympy.Basic) -> Iterator[sympy.Expr]:
    """Functions that change sign where an expression may have a kink."""
    if isinstance(node, sympy.Abs | sympy.sign | sympy.Heaviside):
        yield node.args[0]
    elif isinstance(node, sympy.Max | sympy.Min):
        yield from (a - b for a, b in combinations(node.args, 2))
    elif isinstance(node, sympy.Mod):
        yield sympy.sin(sympy.pi * node.args[0] / node.args[1], evaluate=False)
    elif isinstance(node, sympy.floor | sympy.ceiling | sympy.frac):
        yield sympy.sin(sympy.pi * node.args[0], evaluate=False)
    elif node.is_Relational:
        yield node.lhs - node.rhs
    for part in node.args:
        yield from _switches(part)
