"""Seeded problems on a line whose solutions have a kink or a front that travels."""

from random import Random

import sympy
from sympy import Rational, exp

from benchmarks.calibration.kinds import Case, number, t, x


def _positive(z: sympy.Expr) -> sympy.Expr:
    return sympy.Max(z, 0)


def mound(draw: Random) -> Case:
    """Barenblatt's solution of the porous-medium equation."""
    m, height, centre = number(draw, 1.3, 2.6), number(draw, 0.2, 1), number(draw, -1, 1)
    a = 1 / (m + 1)
    k = a * (m - 1) / (2 * m)
    u = _positive(height - k * (x - centre) ** 2 / t ** (2 * a)) ** (1 / (m - 1)) / t**a
    text = (
        f"u_t = (u**({m}))_xx; x in [-8, 8]; t in [1, 2]; u = 0 on boundary; "
        f"u = max(0, {height} - {k}*(x - {centre})^2)^({1 / (m - 1)}) at t = 1"
    )
    return Case(text, {"u": u}, {x: (-8, 8), t: (1, 2)})


def contact(draw: Random) -> Case:
    """A wave that lifts the solution off its obstacle."""
    speed, start = number(draw, 0.3, 2), number(draw, 0.2, 0.8)
    z = speed * _positive(start + speed * t - x)
    text = (
        f"min(u_t - u_xx + {speed**2}, u) = 0; z = {speed}*max(0, {start} + {speed}*t - x); "
        "g = exp(z) - 1 - z; u = g at t = 0; u = g on boundary; x in [0, 3]; t in [0, 1]"
    )
    return Case(text, {"u": exp(z) - 1 - z}, {x: (0, 3), t: (0, 1)})


def pluck(draw: Random) -> Case:
    """A narrow pluck, whose kinks do not reach the ends."""
    centre, width, speed = number(draw, -0.5, 0.5), number(draw, 0.3, 1), number(draw, 0.3, 1)
    u = sum(_positive(width - abs(x - centre + way * speed * t)) for way in (-1, 1))
    text = (
        f"u_tt = {speed**2}*u_xx; x in [-3, 3]; t in [0, 1]; u = 0 on boundary; "
        f"u(x, 0) = max(0, {width} - abs(x - {centre})); u_t(x, 0) = 0"
    )
    return Case(text, {"u": u * Rational(1, 2)}, {x: (-3, 3), t: (0, 1)})
