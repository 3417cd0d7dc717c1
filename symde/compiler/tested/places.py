"""The surfaces on which something holds, and those along which something breaks."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import sympy

from symde.compiler.codegen.switches import switches
from symde.compiler.form import UnfitError
from symde.compiler.interfaces.jumps import ON_UNKNOWN
from symde.compiler.layout import Layout
from symde.compiler.tested.poles import through_poles
from symde.compiler.tested.present import at_present
from symde.language.nodes import SWITCHES, Clock, Given, Marks, Value, find
from symde.meshing.coarse import Coarse
from symde.meshing.simplex import Array
from symde.problem.geometry.inequalities import level_of, plane_of
from symde.problem.geometry.numeric import evaluate
from symde.problem.model import Problem, Relation

KINKS = (sympy.Abs, sympy.Max, sympy.Min)
ROUGH = (*SWITCHES, *KINKS)
# A function of an angle is searched for zeros at so many angles.
ANGLES = 2000


@dataclass(frozen=True)
class Recipe:
    """Makes a coarse mesh for the size of the largest patch. Equal ones make the same."""

    symbols: tuple[sympy.Symbol, ...]
    box: tuple[tuple[float, float], ...]
    region: sympy.Basic
    surfaces: tuple[sympy.Expr, ...]
    splits: tuple[sympy.Expr, ...]
    periodic: tuple[int, ...]

    def __call__(self, size: float) -> Coarse:
        from symde.problem.geometry.meshes import mesh_region

        shape = self.symbols, self.box, self.region, self.surfaces, self.splits
        return mesh_region(*shape, size, self.periodic)


class Places:
    """Numbers the surfaces as they are asked for, and then meshes the domain along them."""

    def __init__(self, problem: Problem) -> None:
        self.problem, self.layout = problem, Layout(problem)
        self.symbols = problem.spatial
        self.surfaces: dict[sympy.Expr, int] = {}
        self.splits: dict[sympy.Expr, int] = {}
        ends = [v.symbol - end for v in problem.variables for end in (v.low, v.high)]
        levels = [*ends, *map(level_of, find(problem.region, sympy.Rel))]
        self._sides = {_unsigned(level) for level in levels}

    def surface(self, level: sympy.Expr) -> int:
        """The number of a surface. One that cannot bound the region cuts through it."""
        if not self.is_side(level):
            return self.split(level)
        return self.surfaces.setdefault(_unsigned(level), len(self.surfaces))

    def is_side(self, level: sympy.Expr) -> bool:
        return _unsigned(level) in self._sides

    def is_seam(self, level: sympy.Expr) -> bool:
        periodic = (own for own in self.problem.variables if own.periodic)
        return _unsigned(level) in (v.symbol - end for v in periodic for end in (v.low, v.high))

    def split(self, level: sympy.Expr) -> int:
        level = _unsigned(level)
        return self.splits.setdefault(level, self.surfaces.setdefault(level, len(self.surfaces)))

    def follow(self, expression: sympy.Basic, side: sympy.Expr | None = None) -> None:
        """Split the domain wherever the expression jumps or kinks, and through its poles."""
        for level in breaks(expression):
            # One that moves is left to the refinement.
            if not level.has(Clock) and (side is None or not self._divides(side, level)):
                self.split(level)
        if side is None:
            for level in through_poles(expression, self.symbols, self.problem.region):
                self.surface(level)

    def _divides(self, side: sympy.Expr, level: sympy.Expr) -> bool:
        """Whether a known surface meets a side at a level. To follow that too would make a cusp."""
        plane = plane_of(side)
        traces = (own.subs(*plane) for own in (*self._sides, *self.splits) if plane)
        return self.is_side(level) or _unsigned(level) in map(_unsigned, traces)

    def level(self, condition: Relation) -> sympy.Expr:
        """The surface that a condition holds on: its level, or the plane where it reads."""
        values = [v for v in find(condition.residual, Value) if v.point]
        points = {tuple(self.layout.arguments(own).items()) for own in values}
        if len(points) == 1:
            pairs = ((self.problem.variables[axis].symbol, at) for axis, at in points.pop())
            fixed = [(x, at) for x, at in pairs if x != at and x in self.symbols]
            if condition.level is not None and not fixed:
                return condition.level
            if condition.level is None and len(fixed) == 1 and fixed[0][1].is_number:
                return fixed[0][0] - fixed[0][1]
        raise UnfitError("Fitted patches take a condition on one side, or at points.")

    @property
    def mesh(self) -> Recipe:
        problem, box = self.problem, [self.layout.bounds[self.layout.axis[x]] for x in self.symbols]
        levels = tuple(self.surfaces), tuple(self.splits)
        variables = [problem.variables[self.layout.axis[x]] for x in self.symbols]
        periodic = tuple(axis for axis, own in enumerate(variables) if own.periodic)
        return Recipe(self.symbols, tuple(box), problem.region, *levels, periodic)


def breaks(node: sympy.Basic) -> Iterator[sympy.Expr]:
    """Known expressions at whose zeros a node jumps or kinks."""
    if isinstance(node, Value) or not find(node, *ROUGH):
        return
    if node.is_Relational and node.has(Marks):
        return
    if node.has(Value):
        if isinstance(node, SWITCHES) and not isinstance(node, sympy.atan2):
            raise UnfitError(ON_UNKNOWN)
    elif isinstance(node, sympy.floor | sympy.Mod):
        yield from _as_rays(sympy.sin(sympy.pi * node.args[0] / sympy.Mul(*node.args[1:])))
    elif not isinstance(node, sympy.atan2):
        levels = (at_present(own) for own in switches(node))
        yield from (ray for own in levels if own.free_symbols for ray in _as_rays(own))
    if not node.is_Relational:
        for part in node.args:
            yield from breaks(part)


def _as_rays(level: sympy.Expr) -> list[sympy.Expr]:
    """A level of an angle alone jumps where that wraps round: its zeros as lines, and that one."""
    angles, symbol = find(level, sympy.atan2), sympy.Dummy(real=True)
    plain = level.xreplace(dict.fromkeys(angles, symbol))
    if len(angles) != 1 or plain.free_symbols != {symbol} or plain.has(Given, Clock):
        return [level]
    from scipy.optimize import brentq

    samples = np.linspace(-np.pi, np.pi, ANGLES)

    def function(angle: Array | float) -> Array:
        return evaluate(plain, {symbol: np.atleast_1d(angle)})

    values = function(samples)
    turns = [sympy.S.Zero]
    for index in np.flatnonzero(values[:-1] * values[1:] < 0):
        share = brentq(lambda at: function(at)[0], *samples[index : index + 2], xtol=1e-15) / np.pi
        short = sympy.Rational(share).limit_denominator(360)
        turns.append(sympy.pi * (short if abs(short - share) < 1e-13 else sympy.Float(share)))
    up, across = angles.pop().args
    return [up * sympy.cos(turn) - across * sympy.sin(turn) for turn in turns]


@lru_cache(maxsize=4096)
def _unsigned(level: sympy.Expr) -> sympy.Expr:
    """One form for a level and its negative, and for all the multiples of a plane."""
    if len(level.free_symbols) == 1 and (factor := level.diff(*level.free_symbols)).is_number:
        return sympy.expand(level / factor)
    return -level if level.could_extract_minus_sign() else level
