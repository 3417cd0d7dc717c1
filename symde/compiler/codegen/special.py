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

# Within this distance of exp(±i pi/3), SciPy's hyp2f1 may have one digit. So many angles give all.
SHAKY, ANGLES = 0.7, 64


def _function(values: Callable[[Any, Any], Any], slope: Pointwise) -> Opaque:
    """`values` takes SciPy's module of special functions, and an array."""

    def evaluate(x: Tensor) -> Tensor:
        from scipy import special  # slow to import

        return through_numpy(partial(values, special), x)

    return Opaque(evaluate, lambda _: slope)


def _airy(index: int, slope: Pointwise) -> Opaque:
    return _function(lambda special, x: special.airy(x)[index], slope)


def _lambert(special: Any, x: Any) -> Any:
    """SciPy's iteration gives up beside the branch point, where a series is exact to rounding."""
    square = 2 * (math.e * x + 1)
    series = np.polyval([-43 / 540, 11 / 72, -1 / 3, 1, -1], np.emath.sqrt(square))
    w = np.where(np.abs(square) < 1e-6, series, special.lambertw(x))
    return w if np.iscomplexobj(x) else np.where(w.imag == 0, w.real, np.nan)


airyai: Opaque = _airy(0, lambda x: airyaiprime(x))
airyaiprime: Opaque = _airy(1, lambda x: x * airyai(x))
airybi: Opaque = _airy(2, lambda x: airybiprime(x))
airybiprime: Opaque = _airy(3, lambda x: x * airybi(x))
LambertW: Opaque = _function(_lambert, lambda x: torch.exp(-(w := LambertW(x))) / (1 + w))


def _hypergeometric(special: Any, a: float, k: int, m: Any) -> Any:
    """F(a, k + 1/2; k + 1; m), a weighted mean over the angle of the elliptic integrals."""
    values = np.array(special.hyp2f1(a, k + 0.5, k + 1, m))
    if np.iscomplexobj(m):
        is_shaky = np.hypot(m.real - 0.5, np.abs(m.imag) - 0.75**0.5) < SHAKY
        squares = np.sin((np.arange(ANGLES) + 0.5) * math.pi / (2 * ANGLES)) ** 2
        values[is_shaky] = np.average((1 - np.outer(m[is_shaky], squares)) ** -a, 1, squares**k)
    return values


@cache
def _gauss(a: float, k: int) -> Opaque:
    """The hypergeometric function. Unlike the slopes in K and E, its own are not 0/0 at zero."""
    return _function(
        lambda special, m: _hypergeometric(special, a, k, m),
        lambda m: a * (k + 0.5) / (k + 1) * _gauss(a + 1, k + 1)(m),
    )


def _elliptic(name: str, a: float) -> Opaque:
    def values(special: Any, m: Any) -> Any:
        if np.iscomplexobj(m):
            return math.pi / 2 * _hypergeometric(special, a, 0, m)
        return getattr(special, name)(m)

    return _function(values, lambda m: math.pi * a / 4 * _gauss(a + 1, 1)(m))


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
