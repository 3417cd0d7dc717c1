"""Seeded problems with events, sliding, roots that run dry, and delays that the state sets.

python -m benchmarks.calibration.switches
"""

from random import Random

from sympy import Max, Piecewise, Rational, cos, exp, log, pi, sin

from benchmarks.calibration.kinds import Case, number, smooth, t


def firing(draw: Random) -> Case:
    """A neuron that charges toward 2, and is emptied at a threshold."""
    rate, level, end = number(draw, 0.5, 3), number(draw, 0.5, 1.9), draw.randint(3, 9)
    period = float(-log(1 - level / 2) / rate)
    text = f"u' = {rate}*(2 - u); u(0) = 0; t in [0, {end}]; when u > {level}: u = 0"
    return Case(text, {"u": 2 - 2 * exp(-rate * (t % period))}, {t: (0, end)})


def impact(draw: Random) -> Case:
    """A mass on a spring, against a wall at its point of rest."""
    rate, kept, end = number(draw, 1, 4), number(draw, 0.6, 1), draw.randint(4, 20)
    text = (
        f"u'' = -{rate**2}*u; u(0) = 0; u'(0) = {rate}; t in [0, {end}]; "
        f"when u < 0: u' = -{kept}*u'"
    )
    phase = (rate * t) % pi
    return Case(text, {"u": kept ** ((rate * t - phase) / pi) * sin(phase)}, {t: (0, end)})


def sliding(draw: Random) -> Case:
    """It closes in on a moving target, and stays on it."""
    u, speed, gap = smooth(draw, t), number(draw, 0.5, 2), number(draw, 0.5, 2)
    text = f"u' = {u.diff(t)} - {speed}*sign(u - ({u})); u(0) = {u.subs(t, 0) + gap}; t in [0, 5]"
    return Case(text, {"u": u + Max(gap - speed * t, 0)}, {t: (0, 5)})


def draining(draw: Random) -> Case:
    power, rate = Rational(draw.choice([5, 6, 10, 12, 14, 15]), 20), number(draw, 1, 4)
    text = f"u' = -(2 + cos({rate}*t))*u^({power}); u(0) = 1; t in [0, 4]"
    left = Max(1 - (1 - power) * (2 * t + sin(rate * t) / rate), 0)
    return Case(text, {"u": left ** (1 / (1 - power))}, {t: (0, 4)})


def lagging(draw: Random) -> Case:
    """Its history meets it in a corner."""
    rate, lag = number(draw, 1, 3), number(draw, 0.3, 1)
    u = 1 + sin(rate * t) / 2
    at = t - lag * u
    past = Piecewise((1, at < 0), (u.subs(t, at), True))
    source = f"{rate * cos(rate * t) / 2} + where({at} < 0, 1, {past.args[-1][0]})"
    text = f"u' = {source} - u(t - {lag}*u(t)); u = 1 on t <= 0; t in [0, 5]"
    return Case(text, {"u": u}, {t: (0, 5)})
