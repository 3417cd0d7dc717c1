"""Where an expression reads the unknowns, so that no reading outside the domain goes unseen."""

from collections.abc import Callable, Mapping
from functools import partial

import sympy
from torch import Tensor, nn

from symde.compiler.codegen.layouts import layout_of
from symde.compiler.expression import compile_expression
from symde.language.nodes import Value, find
from symde.problem.checks.reach import always_read
from symde.problem.model import Problem

# For some axes, the coordinate (point,) that is read, from the points (point, axis) of a call.
Place = Mapping[int, Callable[[Tensor], Tensor]]


def column(axis: int) -> Callable[[Tensor], Tensor]:
    return lambda points: points[:, axis]


def places(problem: Problem, model: nn.Module, expression: sympy.Expr) -> list[Place]:
    """Those that must lie in the domain: no shifted ones under an integral or a `where`."""
    layout = layout_of(problem)
    has_exterior = {exterior.name for exterior in problem.exteriors}
    unshifted = {value for value in find(expression, Value) if not layout.is_shifted(value)}
    read = (v for v in always_read(expression) | unshifted if v.name not in has_exterior)
    return [
        {
            axis: column(layout.axis[argument])
            if argument in layout.axis
            else partial(compile_expression(problem, argument), model)
            for axis, argument in arguments
        }
        for arguments in {tuple(layout.arguments(value).items()) for value in read}
    ]
