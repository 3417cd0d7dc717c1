"""An integral over the domain, a part or a side of a solved problem, as kernels and a place."""

from collections.abc import Sequence
from contextlib import suppress

import sympy

from symde.compiler.codegen.source import Function, Source
from symde.compiler.form import UnfitError
from symde.compiler.interfaces.distributions import regular
from symde.compiler.tested.peaks import peaks_in
from symde.compiler.tested.places import ROUGH, Places
from symde.compiler.tested.rows import with_mesh_normal
from symde.errors import ProblemError
from symde.language.nodes import Distance, Over, Value, find
from symde.problem.model import Problem


class Integrand:
    """The kernel's coordinates are the variables, the `further` symbols, and on a side its normal.

    It `is_aligned` if a mesh that the problem was solved on follows its place and its jumps.
    """

    def __init__(self, problem: Problem, node: Over, further: Sequence[sympy.Symbol]) -> None:
        source, self.places = Source(problem), Places(problem)
        self.axes = [source.layout.axis[x] for x in node.variables]
        if len(self.axes) not in (2, 3) or not node.where.free_symbols <= {*node.variables}:
            raise ProblemError(
                "An integral over a region takes a fixed one, in a plane or in space."
            )
        if any(
            abs(end) == float("inf") for axis in self.axes for end in source.layout.bounds[axis]
        ):
            raise ProblemError("An integral over a region needs finite ranges.")
        for relation in (*problem.equations, *problem.conditions):
            with suppress(UnfitError):
                side = None if relation in problem.equations else self.places.level(relation)
                self._follow(sympy.Tuple(relation.left, relation.right, relation.where), side)
                if side is not None:
                    self.places.surface(side)
        known, level, integrand = len(self.places.splits), node.level, regular(node.integrand)
        self._follow(sympy.Tuple(integrand, node.where), None if level == 0 else level)
        normal = [sympy.Dummy(real=True) for _ in self.axes] * (level != 0)
        if level != 0:
            self.places.surface(level)
            integrand = with_mesh_normal(integrand, level, normal)
        self.is_aligned, self.is_side = (
            len(self.places.splits) == known,
            level != 0 and self.places.is_side(level),
        )
        # A jump at a value of an unknown has no place that is known beforehand.
        self.is_smooth = not any(own.has(Value) for own in find(integrand, *ROUGH))
        function = Function(source, further=(*further, *normal))
        self.is_complex = function.add(integrand) == 2
        self.kernel, self.probes = function.define("integrand"), function.probes
        self.peaks = []
        for peak in dict.fromkeys(peaks_in(integrand)):
            function = Function(source, further=(*further, *normal))
            function.add(peak)
            self.peaks.append(function.define(source.fresh("peak")))
        self.mask = source.kernel("mask", regular(node.where))
        names = {value.name for value in find(integrand, Value)}
        parts = {own.part for own in problem.unknowns if own.name in names} - {sympy.true}
        self.parts = [source.kernel(source.fresh("part"), regular(own)) for own in parts]
        self.level = None if level == 0 else source.kernel("level", level)
        self.slack = sum(own.solid.tolerance for own in find(level, Distance))

    def _follow(self, expression: sympy.Basic, side: sympy.Expr | None) -> None:
        """Jumps that move with time or with an unknown are left to the quadrature."""
        spatial = {*self.places.symbols}
        moving = (
            own
            for own in find(expression, *ROUGH)
            if own.has(Value) or not own.free_symbols <= spatial
        )
        table = {own: sympy.true if own.is_Relational else sympy.Dummy() for own in moving}
        self.places.follow(expression.xreplace(table), side)
