"""The points at which a known coefficient or source is infinite."""

from collections.abc import Iterator, Sequence

import numpy as np
import sympy

from symde.compiler.tested.present import at_present
from symde.errors import ProblemError
from symde.language.nodes import Clock, Parameter, RealPower, find
from symde.problem.geometry.numeric import evaluate


def through_poles(
    expression: sympy.Basic, symbols: Sequence[sympy.Symbol], region: sympy.Basic
) -> Iterator[sympy.Expr]:
    """Planes that meet at each pole inside a region, so that the mesh has a vertex there."""
    for node in sympy.ordered(find(expression, sympy.Pow, RealPower, sympy.log)):
        is_pole = isinstance(node, sympy.log) or at_present(node.args[1]).is_negative
        if is_pole and (centre := _centre(at_present(node.args[0]), symbols)):
            point = {x: np.array([float(at)]) for x, at in centre.items()}
            if evaluate(region, point).all():
                _require_still(node.args[0], centre)
                yield from (x - at for x, at in centre.items())


def _require_still(square: sympy.Expr, centre: dict[sympy.Symbol, sympy.Expr]) -> None:
    """The slope of a pole by its place may have no integral."""
    if moving := find(square.xreplace(centre), Parameter):
        raise ProblemError(
            f"There is no gradient with respect to {min(own.name for own in moving)}: it moves a "
            "pole. Detach it, or round the pole off."
        )


def _centre(
    square: sympy.Expr, symbols: Sequence[sympy.Symbol]
) -> dict[sympy.Symbol, sympy.Expr] | None:
    """The one zero of a squared distance, or of a power of one."""
    if isinstance(square, sympy.Pow | RealPower) and square.args[1].is_positive:
        return _centre(square.args[0], symbols)
    if square.free_symbols != {*symbols} or not square.is_Add or square.has(sympy.Function, Clock):
        return None
    curvatures = sympy.hessian(square, symbols)
    if curvatures.free_symbols or not curvatures.is_positive_definite:
        return None
    slopes = sympy.Matrix([square]).jacobian(symbols).T.xreplace(dict.fromkeys(symbols, 0))
    centre = dict(zip(symbols, curvatures.solve(-slopes), strict=True))
    return centre if square.xreplace(centre) == 0 else None
