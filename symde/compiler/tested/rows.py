"""Expressions as `Rows`: a local kernel, with its mask and the surface on which it holds."""

from collections.abc import Sequence

import sympy

from symde.compiler.codegen.source import Function, Source
from symde.compiler.form import Feature, Rows, UnfitError
from symde.compiler.interfaces.distributions import regular
from symde.compiler.program import Kernel, Probe
from symde.compiler.tested.peaks import peaks_in
from symde.compiler.tested.places import Places
from symde.language.nodes import Distance, find
from symde.problem.model import Problem


class RowWriter:
    """Writes kernels into one `source`, and collects the `places` and `features` that they need."""

    def __init__(self, problem: Problem) -> None:
        self.source, self.places = Source(problem), Places(problem)
        self.normal = [sympy.Dummy(real=True) for _ in problem.spatial]
        self.features: list[Feature] = []

    def __call__(
        self,
        stem: str,
        outputs: Sequence[sympy.Expr],
        labels: Sequence[str],
        where: sympy.Basic = sympy.true,
        level: sympy.Expr | None = None,
    ) -> Rows:
        if level is not None and self.places.is_seam(level):
            raise UnfitError("Nothing can stand on the end of a periodic range here. Shift it.")
        source, surface = self.source, None if level is None else self.places.surface(level)
        function = Function(source, local=True, further=() if level is None else self.normal)
        for output in outputs:
            function.add(output if level is None else with_mesh_normal(output, level, self.normal))
        probes = tuple(probe for probe in function.probes if isinstance(probe, Probe))
        if any(sum(probe.orders) > 1 for probe in probes):
            raise UnfitError("Fitted patches cannot read a second derivative here.")
        kernel = function.define(source.fresh(stem))
        mask = None if where == sympy.true else self._kernel("mask", regular(where))
        if peaks := list(peaks_in(sympy.Tuple(*outputs))):
            known = Function(source)
            for peak in peaks:
                known.add(peak)
            self.features.append(Feature(known.define(source.fresh("peaks")), surface, mask))
        if level is None:
            return Rows(kernel, probes, tuple(labels), function.linear, mask)
        inner = not self.places.is_side(level)
        sign = self._kernel("level", level) if self.places.splits else None
        return Rows(kernel, probes, tuple(labels), function.linear, mask, surface, inner, sign)

    def _kernel(self, stem: str, expression: sympy.Basic) -> Kernel:
        return self.source.kernel(self.source.fresh(stem), expression)


def with_mesh_normal(
    expression: sympy.Expr, level: sympy.Expr, normal: Sequence[sympy.Expr]
) -> sympy.Expr:
    """A solid knows its normal only roughly, so on its side the mesh's is taken."""
    sign, distance = level.as_coeff_Mul()
    if not isinstance(distance, Distance):
        return expression
    slopes = (own for own in find(expression, Distance) if own.name == distance.name)
    table = {own: sign * normal[own.orders.index(1)] for own in slopes if 1 in own.orders}
    return expression.xreplace(table)
