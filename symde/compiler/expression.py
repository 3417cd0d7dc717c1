"""Any expression of a problem's variables and unknowns, as a kernel."""

from collections.abc import Sequence
from dataclasses import dataclass

import sympy
import torch
from torch import Tensor, nn

from symde.compiler.evaluation import evaluate
from symde.compiler.program import Kernel, Probe
from symde.compiler.source import Function, Source
from symde.language.nodes import Value
from symde.problem.model import Problem


@dataclass(frozen=True)
class Expression:
    """A kernel with one output, or with the real and imaginary part if it `is_complex`.

    `axes` are those that it depends on; along the others, any point of the range will do.
    """

    kernel: Kernel
    probes: tuple[Probe, ...]
    axes: tuple[int, ...]
    is_complex: bool

    def __call__(self, model: nn.Module, points: Tensor) -> Tensor:
        """Its values (point,) on a model, at points (point, axis)."""
        parts = evaluate(self.kernel, self.probes, model, points)
        return torch.complex(*parts) if self.is_complex else parts[0]


def compile_expression(problem: Problem, expression: sympy.Expr) -> Expression:
    """Compile what `problem.expression` has read."""
    source = Source(problem)
    layout = source.layout
    axes = layout.axes(expression.free_symbols)
    if isinstance(expression, Value):
        probes = layout.probes(expression, layout.point(expression))
        return Expression(_the_probes, probes, axes, is_complex=len(probes) == 2)
    function = Function(source)
    outputs = function.add(expression)
    return Expression(function.define("expression"), function.probes, axes, outputs == 2)


def _the_probes(coordinates: Sequence[Tensor], probes: Sequence[Tensor]) -> tuple[Tensor, ...]:
    return tuple(probes)
