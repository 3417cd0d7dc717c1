"""Any expression of a problem's variables and unknowns, as a kernel."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import sympy
import torch
from torch import Tensor, nn

from symde.compiler.codegen.exteriors import is_missing
from symde.compiler.codegen.source import Function, Source
from symde.compiler.ends import ends_kernel
from symde.compiler.evaluation import evaluate, read_probes
from symde.compiler.program import Axis, Integral, Kernel, Probe
from symde.compiler.runtime import the_probes
from symde.errors import ProblemError
from symde.language.nodes import RealValue, Value, find
from symde.problem.checks.reach import always_read
from symde.problem.model import Problem


@dataclass(frozen=True)
class Expression:
    """A kernel with one output, or with the real and imaginary part if it `is_complex`.

    `axes` are those that it depends on; along the others, any point of the range will do.
    The model must be in the true variables, also where an end of the `box` is unknown. If an
    unknown constant says where to read, as in `y(T)`, the kernel takes the values of all
    `fields` as further coordinates. `gaps` holds, for each value that may be read beyond both the
    domain and its exteriors, a mask of the points at which it is, and what to say then. The values
    that say where others are read, as s does in `u(s(t), t)`, are `lifted` to coordinates too.
    """

    kernel: Kernel
    probes: tuple[Probe | Integral, ...]
    axes: tuple[int, ...]
    is_complex: bool
    box: tuple[Axis, ...] = ()
    fields: tuple[Probe, ...] = ()
    gaps: tuple[tuple[Kernel, str], ...] = ()
    lifted: tuple["Expression", ...] = ()

    def __call__(self, model: nn.Module, points: Tensor) -> Tensor:
        """Its values (point,) on a model, at points (point, axis)."""
        for mask, message in self.gaps:
            if mask(points.unbind(1), ())[0].any():
                raise ProblemError(message)
        count, box = len(points), self.box
        points = points if self.axes else points[:1]
        if self.lifted:
            points = torch.column_stack(
                [points, *(own(model, points[:, : len(box)]) for own in self.lifted)]
            )
        if self.fields and count:
            values = read_probes(self.fields, model, points[:1])
            box = tuple(_with_true_ends(axis, points[:1].unbind(1), values) for axis in box)
            points = torch.cat([points, torch.cat(values).to(points).expand(len(points), -1)], 1)
        elif self.fields:
            points = points.new_zeros(0, points.shape[1] + len(self.fields))
        parts = evaluate(self.kernel, self.probes, model, points, box)
        return (torch.complex(*parts) if self.is_complex else parts[0]).expand(count)


def compile_expression(
    problem: Problem, expression: sympy.Expr, further: Sequence[sympy.Symbol] = ()
) -> Expression:
    """Compile what `problem.expression` has read. Its points end with the `further` symbols."""
    source = Source(problem)
    layout = source.layout
    axes = layout.axes(expression.free_symbols)
    if isinstance(expression, Value) and expression.point == tuple(
        problem.variables[axis].symbol for axis in layout.axes_of[expression.name]
    ):
        probes = layout.probes(expression, layout.here)
        return Expression(the_probes, probes, axes, is_complex=len(probes) == 2)
    box = tuple(
        Axis(variable.name, *bounds, variable.periodic, ends=ends_kernel(source, variable))
        for variable, bounds in zip(problem.variables, layout.bounds, strict=True)
    )
    fields = () if all(layout.axes_of.values()) else layout.plain_probes
    gaps = tuple(_gaps(source, expression))
    lifted = {own: sympy.Dummy(real=True) for own in _positions(problem, expression)}
    expression = expression.xreplace(lifted)
    symbols = [sympy.Dummy(real=True) for _ in fields]
    constants = (value for value in find(expression, RealValue) if not value.point)
    expression = expression.xreplace({c: symbols[layout.fields_of[c.name][0]] for c in constants})
    function = Function(source, further=(*further, *lifted.values(), *symbols))
    is_complex = function.add(expression) == 2
    kernel = function.define("expression")
    inner = tuple(compile_expression(problem, own) for own in lifted)
    return Expression(kernel, function.probes, axes, is_complex, box, fields, gaps, inner)


def _positions(problem: Problem, expression: sympy.Expr) -> list[Value]:
    """The values of functions in the arguments of others, and in the limits of integrals."""
    places = [at for value in find(expression, Value) for at in value.point]
    places += [at for own in find(expression, sympy.Integral) for at in own.limits[0]]
    variables = {own.symbol for own in problem.variables}
    found = find(sympy.Tuple(*places), RealValue)
    return [own for own in sympy.ordered(found) if own.point and own.free_symbols <= variables]


def _gaps(source: Source, expression: sympy.Expr) -> Iterator[tuple[Kernel, str]]:
    problem, layout = source.problem, source.layout
    extended = {exterior.name for exterior in problem.exteriors}
    for value in always_read(expression):
        if value.name in extended and layout.is_shifted(value):
            missing = is_missing(problem, layout, value)
            # With an unknown end, the front end has checked all points at once.
            if missing != sympy.false and not missing.has(Value):
                message = (
                    f"At some of these points, {problem.show(value)} is read outside the domain, "
                    f"where the problem does not say what {value.name} is."
                )
                yield source.kernel(source.fresh("gap"), missing), message


def _with_true_ends(axis: Axis, coordinates: Sequence[Tensor], values: Sequence[Tensor]) -> Axis:
    if axis.ends is None:
        return axis
    low, high = (end.item() for end in axis.ends(coordinates, values))
    return replace(axis, low=low, high=high)
