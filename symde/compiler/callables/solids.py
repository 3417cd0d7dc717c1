"""The distance to a solid, its normal and its named sides, as functions of tensors."""

from functools import partial

from torch import Tensor

from symde.compiler.callables.given import derivative_of
from symde.compiler.callables.opaque import Opaque, through_numpy
from symde.language.nodes import OfSolid
from symde.problem.geometry.numeric import on_solid


def function_of(node: OfSolid) -> Opaque:
    def rule(orders: tuple[int, ...], *coordinates: Tensor) -> Tensor:
        return through_numpy(partial(on_solid, node, orders=orders), *coordinates)

    return derivative_of(rule, node.orders)
