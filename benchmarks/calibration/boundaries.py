"""Seeded problems with ends that move, and with steady obstacles.

python -m benchmarks.calibration.boundaries
"""

from random import Random

from sympy import Expr, Max, Min, cos, exp, log, sin, sqrt

from benchmarks.calibration.kinds import Case, number, smooth, t, x, y


def stretching(draw: Random) -> Case:
    """Heat or a wave, between ends that swing."""
    u, rate = smooth(draw, x, t), number(draw, 1, 3)
    is_wave = draw.random() < 0.5
    law = f"u_tt - u_xx = {u.diff(t, 2) - u.diff(x, 2)}; u_t = {u.diff(t)} at t = 0"
    law = law if is_wave else f"u_t - u_xx = {u.diff(t) - u.diff(x, 2)}"
    text = (
        f"{law}; x in [-sin({rate}*t)^2/8, 1 + t^2/5]; t in [0, 1]; "
        f"u = {u} on boundary; u = {u} at t = 0"
    )
    return Case(text, {"u": u}, {x: (0, 1), t: (0, 1)})


def melting(draw: Random) -> Case:
    """A front whose speed is the flux that reaches it."""
    end = 1 + number(draw, 0.2, 1) * t + (1 - cos(number(draw, 1, 4) * t)) / 5
    u = end.diff(t) * (1 - exp(x - end)) + (x - end) ** 2 * smooth(draw, x, t)
    text = (
        f"u_t - u_xx = {u.diff(t) - u.diff(x, 2)}; x in [0, s(t)]; t in [0, 1]; s(0) = 1; "
        f"s' = -u_x(s(t), t); u(s(t), t) = 0; u = {u} on x = 0; u = {u} at t = 0"
    )
    return Case(text, {"u": u}, {x: (0, 1), t: (0, 1)})


def resting(draw: Random) -> Case:
    """A string that lies on an uneven floor between two points."""
    floor, low, high = smooth(draw, x), number(draw, -0.8, -0.1), number(draw, 0.1, 0.8)
    weight, rate = number(draw, 0.5, 5), number(draw, 0, 3)
    u = floor + weight * (Min(x - low, 0) ** 2 + Max(x - high, 0) ** 2)
    load = -floor.diff(x, 2) - 2 * weight
    text = (
        f"min(-u'' - ({load}) + {rate}*(u - ({u})), u - ({floor})) = 0; x in [-1, 1]; "
        f"u(-1) = {u.subs(x, -1)}; u(1) = {u.subs(x, 1)}"
    )
    return Case(text.replace("Min", "min").replace("Max", "max"), {"u": u}, {x: (-1, 1)})


def pressed(draw: Random) -> Case:
    """A membrane that lies on an uneven floor in a disc."""
    floor, radius = sin(number(draw, 0.5, 2) * x + y) / 2, number(draw, 0.2, 0.8)
    r = sqrt((x - number(draw, -0.15, 0.15)) ** 2 + y**2)

    def lift(r: Expr) -> Expr:
        return r**2 - radius**2 - 2 * radius**2 * log(r / radius)

    load = -floor.diff(x, 2) - floor.diff(y, 2) - 4
    text = (
        f"min(-lap(u) - ({load}), u - ({floor})) = 0; x, y in [-1, 1]; "
        f"u = {floor + lift(r)} on boundary"
    )
    return Case(text, {"u": floor + lift(Max(r, radius))}, {x: (-1, 1), y: (-1, 1)})
