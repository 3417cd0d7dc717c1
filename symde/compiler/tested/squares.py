"""The form of a problem that has no fluxes to pair its equations by: least squares."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import sympy

from symde.compiler.form import Condition, Form, Law, Slope, UnfitError
from symde.compiler.interfaces.distributions import regular
from symde.compiler.tested.fluxes import differentiated, may_jump
from symde.compiler.tested.pairing import left_to_data
from symde.compiler.tested.systems import FirstOrder
from symde.compiler.tested.writer import FormWriter, placed
from symde.language.nodes import RealValue, Value, find
from symde.problem.model import Problem, Relation


class SquaresWriter(FormWriter):
    """Each equation on numbers holds exactly, by a multiplier of its own."""

    is_squared = True

    def __init__(self, stated: Problem) -> None:
        for equation in stated.equations:
            written = equation.left - equation.right
            # Every lower derivative is continuous here, and no flux is there to jump.
            if written.has(sympy.DiracDelta) or may_jump(differentiated(written)):
                raise UnfitError(
                    "In a region, a load, or a jump or a given function under a derivative, needs "
                    "an equation such as div(k*grad(u)) = f.",
                    equation.span,
                )
        self.system = FirstOrder(stated)
        super().__init__(self.system.problem)

    def form(self, chosen: Mapping[Relation, str], shown: int) -> Form:
        fields, system = self.fields, self.system
        self.slopes = tuple(
            Slope(field, parent, axis)
            for name, (lower, axis) in system.parents.items()
            for field, parent in zip(fields[name], fields[lower], strict=True)
        )
        names = [name for name in self.tested if name not in system.parents]
        laws = (*self._equations(names), *self._ties())
        return replace(
            self._form(laws, [], {*names}, set(), shown),
            slopes=self.slopes,
            lengths=tuple(map(float, system.lengths)),
        )

    def _equations(self, names: Sequence[str]) -> Iterator[Law]:
        for where in dict.fromkeys(own.where for own in self.problem.equations):
            equations = [own for own in self.problem.equations if own.where == where]
            for own in equations:
                with placed(own.span):
                    self.places.follow(sympy.Tuple(own.residual, where))
            read = {value.name for own in equations for value in find(own.residual, Value)}
            tests = [name for name in names if read.intersection(self.system.family(name))]
            yield self._law(
                {_rooted(regular(e.residual)): str(e.span) for e in equations}, where, tests
            )

    def _ties(self) -> Iterator[Law]:
        for own in self.system.stated.unknowns:
            if own.variables and (ties := dict.fromkeys(self.system.ties(own), own.name)):
                yield self._law(ties, own.part, [own.name])

    def _law(
        self, labelled: Mapping[sympy.Expr, str], where: sympy.Basic, names: Sequence[str]
    ) -> Law:
        outputs = [part for own in labelled for part in self._parts(own)]
        labels = [label for label in labelled.values() for _ in range(1 + self.is_complex)]
        tests = (f for name in names for own in self.system.family(name) for f in self.fields[own])
        return Law(self.rows("law", outputs, labels, where), tuple(tests))

    def _conditions(self) -> Iterator[Condition]:
        """One on a derivative is met weakly: at a corner, its sides need not agree."""
        slopes = {own.field for own in self.slopes}
        for own in super()._conditions():
            is_slope = any(probe.field in slopes for probe in own.rows.probes)
            yield Condition(own.rows, (), True) if is_slope else own

    def _settled(self) -> list[str]:
        problem = self.problem
        first = [problem.eigenvalue] if problem.eigenvalue and problem.normalisation else []
        return first + [name for name, own in self.local.multipliers.items() if not own]

    def _left_to_data(self) -> list[str]:
        return left_to_data(self.system.stated)

    def _order(self, name: str) -> int:
        return max(map(sum, self.system.kept[name])) + 1


def _rooted(residual: sympy.Expr) -> sympy.Expr:
    """A base that touches zero dips below it on a mesh. Its demand is checked at the end."""
    roots = (
        own
        for own in find(residual, sympy.Pow)
        if isinstance(own.base, RealValue) and own.exp.is_positive and own.exp.is_integer is False
    )
    return residual.xreplace(
        {own: sympy.Piecewise((own, own.base > 0), (0, True)) for own in roots}
    )
