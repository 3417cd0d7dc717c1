"""Seeded problems: a generator draws an operator and a solution, and SymPy derives the rest."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from random import Random

import sympy
from sympy import Expr, Rational, Symbol, cos, exp, pi, sin

x, y, t, s, k, U, V, W = sympy.symbols("x y t s k u v w", real=True)
ANGLE = sympy.atan2(y, x)
SQUARE = {x: (-1.0, 1.0), y: (-1.0, 1.0)}


@dataclass(frozen=True)
class Case:
    """A problem, its solution, and the box in which to compare them."""

    text: str
    exact: dict[str, Expr]
    box: dict[Symbol, tuple[float, float]]
    # An eigenfunction is known only up to a factor.
    eigenvalue: float | None = None


def number(draw: Random, low: float, high: float) -> Rational:
    return Rational(round(20 * draw.uniform(low, high)), 20)


def smooth(draw: Random, *variables: Expr) -> Expr:
    def phase() -> Expr:
        return sum(number(draw, 0.3, 3) * draw.choice([-1, 1]) * v for v in variables)

    bump = draw.choice([cos(phase()), exp(phase() / 4), 1 / (2 + sin(phase()))])
    return number(draw, -1, 1) + sin(phase() + number(draw, 0, 3)) * bump


def reaction(draw: Random) -> Callable[[Expr], Expr]:
    """An increasing function, under which each problem here has one solution."""
    return draw.choice([lambda u: 0 * u, lambda u: 2 * u, lambda u: u**3, sympy.atan])


def ivp(draw: Random) -> Case:
    u, g, c, end = smooth(draw, t), reaction(draw), number(draw, 0.1, 2), draw.randint(1, 6)
    text = (
        f"u'' + {c}*u' + {g(U)} = {u.diff(t, 2) + c * u.diff(t) + g(u)}; t in [0, {end}]; "
        f"u(0) = {u.subs(t, 0)}; u'(0) = {u.diff(t).subs(t, 0)}"
    )
    return Case(text, {"u": u}, {t: (0, end)})


def bvp(draw: Random) -> Case:
    u, g, a = smooth(draw, x), reaction(draw), 2 + sin(number(draw, 1, 4) * x)
    text = (
        f"-(({a})*u_x)_x + {g(U)} = {g(u) - (a * u.diff(x)).diff(x)}; x in [0, 2]; "
        f"u(0) = {u.subs(x, 0)}; u'(2) + u(2) = {(u.diff(x) + u).subs(x, 2)}"
    )
    return Case(text, {"u": u}, {x: (0, 2)})


def stiff(draw: Random) -> Case:
    slow, rate = smooth(draw, t), round(10 ** draw.uniform(1, 3.5))
    u = slow + exp(-rate * t)
    text = f"u' + {rate}*(u - ({slow})) = {slow.diff(t)}; u(0) = {u.subs(t, 0)}; t in [0, 2]"
    return Case(text, {"u": u}, {t: (0, 2)})


def system(draw: Random) -> Case:
    u, v, g, c = smooth(draw, t), smooth(draw, t), reaction(draw), number(draw, 0.5, 4)
    text = (
        f"u' - {c}*v + {g(U)} = {u.diff(t) - c * v + g(u)}; v' + {c}*u = {v.diff(t) + c * u}; "
        f"u(0) = {u.subs(t, 0)}; v(0) = {v.subs(t, 0)}; t in [0, 2]"
    )
    return Case(text, {"u": u, "v": v}, {t: (0, 2)})


def dae(draw: Random) -> Case:
    u, v, g = smooth(draw, t), smooth(draw, t), reaction(draw)
    text = (
        f"u' + v = {u.diff(t) + v}; v - u + {g(V)} = {v - u + g(v)}; "
        f"u(0) = {u.subs(t, 0)}; t in [0, 2]"
    )
    return Case(text, {"u": u, "v": v}, {t: (0, 2)})


def elliptic(draw: Random) -> Case:
    u, g, wind = smooth(draw, x, y), reaction(draw), number(draw, -3, 3)
    forcing = -u.diff(x, 2) - u.diff(y, 2) + wind * u.diff(x) + g(u)
    text = (
        f"-lap(u) + ({wind})*u_x + {g(U)} = {forcing}; x, y in [0, 1]; "
        f"u_n = {u.diff(y)} on y = 1; u = {u} on rest"
    )
    return Case(text, {"u": u}, {x: (0, 1), y: (0, 1)})


def parabolic(draw: Random) -> Case:
    u, g, nu = smooth(draw, x, t), reaction(draw), number(draw, 0.1, 1)
    forcing = u.diff(t) + u * u.diff(x) - nu * u.diff(x, 2) + g(u)
    text = (
        f"u_t + u*u_x - {nu}*u_xx + {g(U)} = {forcing}; x, t in [0, 1]; "
        f"u = {u} on boundary; u = {u} at t = 0"
    )
    return Case(text, {"u": u}, {x: (0, 1), t: (0, 1)})


def wave(draw: Random) -> Case:
    u, g = smooth(draw, x, t), reaction(draw)
    text = (
        f"u_tt - u_xx + {g(U)} = {u.diff(t, 2) - u.diff(x, 2) + g(u)}; x, t in [0, 1]; "
        f"u = {u} on boundary; u = {u} at t = 0; u_t = {u.diff(t)} at t = 0"
    )
    return Case(text, {"u": u}, {x: (0, 1), t: (0, 1)})


def region(draw: Random) -> Case:
    u, c = smooth(draw, x / 2, y / 2), number(draw, 1, 3)
    shape = draw.choice([f"x^2 + {c}*y^2 < 1", f"x + {c}*y < 0", "x^2 + y^2 > 0.25"])
    text = f"lap(u) = {u.diff(x, 2) + u.diff(y, 2)}; u = {u} on boundary; {shape}; x, y in [-1, 1]"
    return Case(text, {"u": u}, {x: (-1, 1), y: (-1, 1)})


def torus(draw: Random) -> Case:
    """A pattern that drifts over a periodic plane."""
    u = smooth(draw, sin(x - number(draw, -2, 2) * t) / 2, cos(y) / 2, t / 2)
    g, nu, end = reaction(draw), number(draw, 0.05, 0.5), draw.randint(1, 3)
    forcing = u.diff(t) + u * u.diff(x) - nu * (u.diff(x, 2) + u.diff(y, 2)) + g(u)
    text = (
        f"u_t + u*u_x - {nu}*lap(u) + {g(U)} = {forcing}; u = {u} at t = 0; "
        f"x, y in [0, 2*pi]; periodic x, y; t in [0, {end}]"
    )
    return Case(text, {"u": u}, {x: (0, float(2 * pi)), y: (0, float(2 * pi)), t: (0, end)})


def walls(draw: Random) -> Case:
    """Diffusion in a box, with a value, a flux or Newton's law on its top."""
    u, g, nu = smooth(draw, x, y, t), reaction(draw), number(draw, 0.05, 1)
    forcing = u.diff(t) - nu * (u.diff(x, 2) + u.diff(y, 2)) + g(u)
    top = draw.choice([f"u = {u}", f"u_n = {u.diff(y)}", f"u_n + u = {u.diff(y) + u}"])
    text = (
        f"u_t - {nu}*lap(u) + {g(U)} = {forcing}; x, y in [0, 1]; t in [0, 2]; "
        f"u = {u} at t = 0; {top} on y = 1; u = {u} on rest"
    )
    return Case(text, {"u": u}, {x: (0, 1), y: (0, 1), t: (0, 2)})


def region_in_time(draw: Random) -> Case:
    """Heat or a wave, in an ellipse or around a hole."""
    u, g, order = smooth(draw, x / 2, y / 2, t), reaction(draw), draw.randint(1, 2)
    shape = draw.choice([f"x^2 + {number(draw, 1, 3)}*y^2 < 1", "x^2 + y^2 > 0.25"])
    forcing = u.diff(t, order) - u.diff(x, 2) - u.diff(y, 2) + g(u)
    speed = f"; u_t = {u.diff(t)} at t = 0" * (order - 1)
    text = (
        f"u_{'t' * order} - lap(u) + {g(U)} = {forcing}; {shape}; x, y in [-1, 1]; t in [0, 1]; "
        f"u = {u} on boundary; u = {u} at t = 0{speed}"
    )
    return Case(text, {"u": u}, {**SQUARE, t: (0, 1)})


def chain(draw: Random) -> Case:
    """A ring of ODEs, each a little ahead of the last, whose coupling may be stiff."""
    shape, g, count = smooth(draw, t), reaction(draw), draw.randint(12, 24)
    rate, names = round(10 ** draw.uniform(0, 3)), sympy.symbols(f"q:{count}", real=True)
    exact = [shape.subs(t, t + Rational(i, 7)) for i in range(count)]

    def pull(q: Sequence[Expr], i: int) -> Expr:
        return rate * (2 * q[i] - q[i - 1] - q[(i + 1) % count]) + g(q[i])

    text = "t in [0, 3]; " + "; ".join(
        f"{q}' + {pull(names, i)} = {u.diff(t) + pull(exact, i)}; {q}(0) = {u.subs(t, 0)}"
        for i, (q, u) in enumerate(zip(names, exact, strict=True))
    )
    return Case(text, {q.name: u for q, u in zip(names, exact, strict=True)}, {t: (0, 3)})


def holes(draw: Random) -> Case:
    """Each hole hides a pole of the solution, and is as small as a hundredth of the range."""
    u, g, sides = smooth(draw, x / 2, y / 2), reaction(draw), []
    forcing = -u.diff(x, 2) - u.diff(y, 2)
    for a, b in draw.sample([(-1, -1), (-1, 1), (1, -1), (1, 1)], draw.randint(1, 4)):
        across, up = x - a * number(draw, 0.4, 0.6), y - b * number(draw, 0.4, 0.6)
        radius = Rational(round(10 ** draw.uniform(0, 1.5)), 100)
        sides.append(f"{across**2 + draw.choice([1, 2, 4]) * up**2} > {radius**2}")
        u += number(draw, 0.1, 0.4) * sympy.log(across**2 + up**2)
    text = (
        f"w = {u}; -lap(u) + {g(U)} = {forcing + g(W)}; {'; '.join(sides)}; x, y in [-1, 1]; "
        f"u_n + u = w_y + w on y = 1; u = w on rest"
    )
    return Case(text, {"u": u}, SQUARE)


def corner(draw: Random) -> Case:
    """A sector of up to 355 degrees. One flank has a value, and the other a value or no flux."""
    half, is_mixed = pi * draw.choice([200, 270, 330, 345, 355]) / 360, draw.random() < 0.5
    power = pi / half / (4 if is_mixed else 2)
    u = sum(
        number(draw, 0.3, 1) * (x**2 + y**2) ** (n * power / 2) * sin(n * power * (ANGLE + half))
        for n in (1, 3)
    )
    free = f"u_n = 0 on y = x*tan({half}); " * is_mixed
    text = f"lap(u) = 0; x^2 + y^2 < 1; x > 0 or abs(y) > x*tan({half}); {free}u = {u} on rest"
    return Case(text, {"u": u}, SQUARE)


def inclusion(draw: Random) -> Case:
    """A disc of another material in a harmonic field, at a contrast of up to a million."""
    inner, n = Rational(10) ** draw.choice([-6, -2, -1, 1, 2, 6]), draw.randint(1, 3)
    across, up = x - number(draw, -0.3, 0.3), y - number(draw, -0.3, 0.3)
    ratio = number(draw, 0.1, 0.6) ** 2 / (across**2 + up**2)
    far = sympy.re(sympy.expand((across + sympy.I * up) ** n))
    outside = far * (1 + (1 - inner) / (1 + inner) * ratio**n)
    u = sympy.Piecewise((2 * far / (1 + inner), ratio > 1), (outside, True))
    material = f"where({sympy.denom(ratio)} < {sympy.numer(ratio)}, {inner}, 1)"
    text = f"div({material}*grad(u)) = 0; u = {outside} on boundary; x, y in [-1, 1]"
    return Case(text, {"u": u}, SQUARE)


def checkerboard(draw: Random) -> Case:
    """Kellogg's quadrants, at the contrast that makes the solution go like a given power."""
    power = Rational(draw.choice([2, 3, 5, 8, 14]), 20)
    contrast = sympy.cot(power * pi / 4) ** 2
    # The solution is odd about the origin, even about one diagonal, and odd about the other.
    turn = sympy.atan2(abs(x) - abs(y), abs(x) + abs(y))
    high = sympy.sign(x) * cos(power * turn) / cos(power * pi / 4)
    low = sympy.sign(x) * sin(power * turn) / sin(power * pi / 4)
    radial = (x**2 + y**2) ** (power / 2)
    text = (
        f"div(where(x*y > 0, {contrast}, 1)*grad(u)) = 0; x, y in [-1, 1]; "
        f"u = {radial}*where(x*y > 0, {high}, {low}) on boundary"
    )
    return Case(text, {"u": radial * sympy.Piecewise((high, x * y > 0), (low, True))}, SQUARE)


def infinite(draw: Random) -> Case:
    a, b = number(draw, 0.5, 2), number(draw, 0.3, 2)
    u = draw.choice([exp(-a * x) * cos(b * x), (b + x) * exp(-a * x**2), b / (a + x) ** 2])
    text = f"u - u'' = {u - u.diff(x, 2)}; u(0) = {u.subs(x, 0)}; u(oo) = 0; x in [0, oo)"
    return Case(text, {"u": u}, {x: (0, 10)})


def volterra(draw: Random) -> Case:
    a, b, c = number(draw, 0.2, 2), number(draw, 1, 6), number(draw, 0.2, 2)
    u = cos(b * t)
    memory = (a * u + b * sin(b * t) - a * exp(-a * t)) / (a**2 + b**2)
    text = f"u + {c}*integral(exp({a}*(s - t))*u(s), s, 0, t) = {u + c * memory}; t in [0, 2]"
    return Case(text, {"u": u}, {t: (0, 2)})


def fredholm(draw: Random) -> Case:
    b, c = number(draw, 1, 8), number(draw, 0.2, 2)
    u = cos(b * x)
    total = (exp(x) * (x * cos(b) + b * sin(b)) - x) / (x**2 + b**2)
    text = f"u + {c}*integral(exp(x*s)*u(s), s, 0, 1) = {u + c * total}; x in [0, 1]"
    return Case(text, {"u": u}, {x: (0, 1)})


def delay(draw: Random) -> Case:
    u, lag, c = smooth(draw, t), number(draw, 0.4, 1.5), number(draw, 0.2, 1.5)
    forcing = u.diff(t) + c * u.subs(t, t - lag)
    text = f"u' + {c}*u(t - {lag}) = {forcing}; u = {u} on t <= 0; t in [0, 3]"
    return Case(text, {"u": u}, {t: (0, 3)})


def eigenvalue(draw: Random) -> Case:
    n, c = draw.randint(1, 5), number(draw, -2, 2)
    lam = float((n * pi) ** 2 + c**2)
    guess = lam * draw.uniform(0.95, 1.05)
    text = f"-u'' + ({2 * c})*u' = lam*u; u(0) = u(1) = 0; x in [0, 1]; lam ~ {guess:.1f}"
    return Case(text, {"u": exp(c * x) * sin(n * pi * x)}, {x: (0, 1)}, lam)


def swept(draw: Random) -> Case:
    u = smooth(draw, t, k / 2)
    text = f"u_t + k*u = {u.diff(t) + k * u}; u = {u} at t = 0; t in [0, 1]; k in [1, 2]"
    return Case(text, {"u": u}, {t: (0, 1), k: (1, 2)})


def five_variables(draw: Random) -> Case:
    axes = sympy.symbols("x y z v w", real=True)
    u = sum(sin(number(draw, 0.5, 2) * axis) for axis in axes) + axes[0] * axes[draw.randint(1, 4)]
    forcing = sum(u.diff(axis, 2) for axis in axes)
    laplacian = " + ".join(f"u_{axis}{axis}" for axis in axes)
    text = f"{laplacian} = {forcing}; u = {u} on boundary; x, y, z, v, w in [0, 1]"
    return Case(text, {"u": u}, dict.fromkeys(axes, (0, 1)))


def si_sized(draw: Random) -> Case:
    size, length = (Rational(10) ** draw.randint(-12, 12) for _ in range(2))
    u = size * smooth(draw, x / length)
    text = (
        f"u/({length**2}) - u'' = {u / length**2 - u.diff(x, 2)}; x in [0, {length}]; "
        f"u(0) = {u.subs(x, 0)}; u({length}) = {u.subs(x, length)}"
    )
    return Case(text, {"u": u}, {x: (0, float(length))})


# How many of each kind a round of 100 holds. The cheap kinds come most often.
WEIGHTS: dict[Callable[[Random], Case], int] = {
    ivp: 7,
    bvp: 8,
    stiff: 5,
    system: 6,
    dae: 6,
    elliptic: 3,
    parabolic: 2,
    wave: 2,
    region: 2,
    torus: 2,
    walls: 2,
    region_in_time: 2,
    chain: 2,
    holes: 4,
    corner: 4,
    inclusion: 3,
    checkerboard: 2,
    infinite: 6,
    volterra: 5,
    fredholm: 5,
    delay: 6,
    eigenvalue: 6,
    swept: 3,
    five_variables: 1,
    si_sized: 6,
}
