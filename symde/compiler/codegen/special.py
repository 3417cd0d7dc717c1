"""The rarer special functions of kernels. Each slope is made of them, so any order exists."""

import math
from collections.abc import Callable
from functools import cache, partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from symde.compiler.callables.opaque import Opaque, Pointwise, through_numpy
from symde.errors import ProblemError


def _function(values: Callable[[Any, Any], Any], slope: Pointwise) -> Opaque:
    """`values` takes SciPy's module of special functions, and an array."""

    def evaluate(x: Tensor) -> Tensor:
        from scipy import special  # slow to import

        return through_numpy(partial(values, special), x)

    return Opaque(evaluate, lambda _: slope)


def _airy(index: int, slope: Pointwise) -> Opaque:
    return _function(lambda special, x: special.airy(x)[index], slope)


def _lambert(special: Any, x: Any) -> Any:
    w = special.lambertw(x, tol=1e-15)
    return w if np.iscomplexobj(x) else np.where(w.imag == 0, w.real, np.nan)


airyai: Opaque = _airy(0, lambda x: airyaiprime(x))
airyaiprime: Opaque = _airy(1, lambda x: x * airyai(x))
airybi: Opaque = _airy(2, lambda x: airybiprime(x))
airybiprime: Opaque = _airy(3, lambda x: x * airybi(x))
LambertW: Opaque = _function(_lambert, lambda x: torch.exp(-(w := LambertW(x))) / (1 + w))


@cache
def _gauss(a: float, b: float, c: float) -> Opaque:
    """The hypergeometric function. Unlike the slopes in K and E, its own are not 0/0 at zero."""
    return _function(
        lambda special, m: special.hyp2f1(a, b, c, m),
        lambda m: a * b / c * _gauss(a + 1, b + 1, c + 1)(m),
    )


def _elliptic(name: str, a: float) -> Opaque:
    def values(special: Any, m: Any) -> Any:
        if np.iscomplexobj(m):
            return math.pi / 2 * special.hyp2f1(a, 0.5, 1, m)
        return getattr(special, name)(m)

    return _function(values, lambda m: math.pi * a / 4 * _gauss(a + 1, 1.5, 2)(m))


elliptic_k, elliptic_e = _elliptic("ellipk", 0.5), _elliptic("ellipe", -0.5)


@cache
def _expint(order: int) -> Pointwise:
    if order == 0:
        return lambda x: torch.exp(-x) / x
    return _function(lambda special, x: special.expn(order, x), lambda x: -_expint(order - 1)(x))


def expint(order: float, x: Tensor) -> Tensor:
    if x.is_complex():
        raise ProblemError("expint of a complex value is not supported.")
    return _expint(int(order))(x)


def _recurrence(
    step: Callable[[int, Tensor, Tensor, Tensor], Tensor], n: float, x: Tensor
) -> Tensor:
    before, value = torch.zeros_like(x), torch.ones_like(x)
    for k in range(int(n)):
        before, value = value, step(k, x, value, before)
    return value


legendre = partial(_recurrence, lambda k, x, p, q: ((2 * k + 1) * x * p - k * q) / (k + 1))
hermite = partial(_recurrence, lambda k, x, p, q: 2 * x * p - 2 * k * q)
laguerre = partial(_recurrence, lambda k, x, p, q: ((2 * k + 1 - x) * p - k * q) / (k + 1))
