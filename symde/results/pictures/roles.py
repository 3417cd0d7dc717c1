"""What the variables and unknowns are, as far as the equations tell."""

import re
from collections.abc import Sequence
from functools import cached_property

from symde.language.nodes import Value
from symde.problem.model import Problem, Relation
from symde.results.vectors import stem

# By custom these follow each other, as do numbered names such as x1, x2.
COORDINATES = "xyz"
COMPONENTS = "uvw"
# The members of a family are alike, so this many equations speak for all.
MOST_READ = 64


class Roles:
    """Each variable is `time`, one of `space`, or `swept`. All are given by their axis."""

    def __init__(self, problem: Problem) -> None:
        self._problem = problem
        self._axis = {variable.symbol: axis for axis, variable in enumerate(problem.variables)}
        self._names = [variable.name for variable in problem.variables]
        self._variables = {unknown.name: unknown.variables for unknown in problem.unknowns}
        count = len(problem.equations)
        rows = sorted({row * (count - 1) // (MOST_READ - 1) for row in range(MOST_READ)})
        self._equations = [problem.equations[row] for row in rows if count]
        self._values = {v for one in self._equations for v in one.residual.atoms(Value)}
        self.time = self._axis.get(problem.time)
        others = [axis for axis in problem.call_order if axis != self.time]
        active = {axis for value in self._values for axis in self._moved(value)}
        active |= {self._axis[symbol] for symbol in problem.region.free_symbols & {*self._axis}}
        self.space = self.on_page([axis for axis in others if axis in active or not active])
        self.swept = [axis for axis in others if axis not in self.space]
        # In the order in which they get a direction on the page.
        self.axes = [*self.space, *([] if self.time is None else [self.time]), *self.swept]

    def on_page(self, axes: Sequence[int]) -> list[int]:
        """With x before y before z, and x1 before x2. Other names keep their places."""
        ranks = {axis: _rank(self._names[axis]) for axis in axes}
        ranked = iter(sorted((rank, axis) for axis, rank in ranks.items() if rank))
        return [next(ranked)[1] if ranks[axis] else axis for axis in axes]

    def directions(self, names: Sequence[str]) -> dict[int, str]:
        """Which of the unknowns points along each axis: by their divergence, or by their names."""
        if self.velocity:
            return {axis: name for axis, name in self.velocity.items() if name in names}
        axes = {self._names[axis].lower(): axis for axis in self.space}
        # As in Ex, Ey, or else u, v along whichever two of x, y, z there are.
        endings = {axes[name[-1]]: name for name in names if name[1:] and name[-1] in axes}
        if len(endings) == len(names):
            return endings
        is_usual = {*names} <= {*COMPONENTS} and {*axes} <= {*COORDINATES}
        fits = is_usual and len(names) == len(axes)
        return dict(zip(self.space, sorted(names), strict=True)) if fits else {}

    def order(self, name: str) -> int:
        """The highest derivative of an unknown in the equations."""
        return max((sum(v.orders) for v in self._values if v.name == name), default=0)

    def is_displacement(self, name: str) -> bool:
        """Whether it is of a vector that has no given divergence, and mixed second derivatives.

        Those come from the grad(div(u)) of elasticity.
        """
        own = (v for v in self._values if stem(v.name) == stem(name) != name)
        is_elastic = any(len({*self._moved(v)} & {*self.space}) == sum(v.orders) == 2 for v in own)
        return is_elastic and not self.velocity

    @cached_property
    def velocity(self) -> dict[int, str]:
        """The unknown that points along each axis, if an equation states their divergence."""
        return next(filter(None, map(self._divergence, self._equations)), {})

    def _moved(self, value: Value) -> list[int]:
        """The axes along which it is differentiated, or read elsewhere."""
        each = zip(self._variables[value.name], value.point, value.orders, strict=True)
        return [self._axis[symbol] for symbol, at, order in each if order or at != symbol]

    def _divergence(self, equation: Relation) -> dict[int, str]:
        values = [value for value in equation.residual.atoms(Value) if value.point]
        slopes = {self._moved(value)[0]: value for value in values if sum(value.orders) == 1}
        names = {axis: value.name for axis, value in slopes.items() if axis in self.space}
        if not 2 <= len(set(names.values())) == len(values):
            return {}
        factors = {equation.residual.coeff(value) for value in values}
        return names if len(factors) == 1 and 0 not in factors else {}


def _rank(name: str) -> tuple[str, int] | None:
    """The family of a coordinate, and its place in it."""
    if len(name) == 1 and name.lower() in COORDINATES:
        return "", COORDINATES.index(name.lower())
    numbered = re.fullmatch(r"(\D+)(\d+)]?", name)
    return (numbered[1], int(numbered[2])) if numbered else None
