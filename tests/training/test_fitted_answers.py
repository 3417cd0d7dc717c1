"""Steady problems in regions, against what the mathematics says."""

import numpy as np
import pytest
from numpy import arctan2, cos, exp, hypot, log, pi, sign, sin, sqrt, where
from scipy.special import j1, jn_zeros, jnp_zeros

import symde

TOL = 1e-4
DISC, RING, R = "x^2 + y^2 < 1", "1 < x^2 + y^2 < 4", "r = sqrt(x^2 + y^2)"
SQUARE, CHANNEL = "x, y in [-1, 1]", "(x, y) in polygon([0, 0], [3, 0], [3, 1], [0, 1])"
DOME, J0 = f"-lap(u) = 4; {DISC}; u = 0 on boundary", jn_zeros(0, 1)[0]
CONTACT = (
    "-lap(A) = q on x < 1; lap(B) = 0 on x > 1; -A_n = A - B on x = 1; -B_n = B - A on x = 1; "
    "B = 0 on x = 2; A_n = 0 on rest; B_n = 0 on rest; x in [0, 2]; y in [0, 1]"
)
STOKES = "p_x = lap(u); p_y = lap(v); u_x + v_y = 0"
TUBE = """
la = 120000; mu = 80000; x, y in [0, 200]; q = x^2 + y^2; 100^2 < q < 200^2
sxx = la*(u_x + v_y) + 2*mu*u_x; syy = la*(u_x + v_y) + 2*mu*v_y; sxy = mu*(u_y + v_x)
(u, sxy) = (0, 0) on x = 0; (v, sxy) = (0, 0) on y = 0; P = (200^2 - q)/1000
sxx*normal[1] + sxy*normal[2] = -P*normal[1] on q = 100^2 or q = 200^2
sxy*normal[1] + syy*normal[2] = -P*normal[2] on q = 100^2 or q = 200^2
"""


def dome(x, y):
    return 1 - x**2 - y**2


def two_curvatures(x, y):
    square = x**2 + y**2
    inside = 3 / 4 + 3 / 8 * log(0.5) + (0.25 - square) / 4
    return where(square < 0.25, inside, 1 - square + 3 / 16 * log(square))


def swollen_tube(x, y):
    return x * (2.5e-5 + 2.5 / (x**2 + y**2))


def reentrant(x, y):
    return hypot(x, y) ** (2 / 3) * sin(2 / 3 * (arctan2(y, x) % (2 * pi)))


def bratu(b):
    return lambda x, y: log(8 * b / (1 + b * (x**2 + y**2)) ** 2)


FIELDS = {
    "notch of ten degrees": (
        f"lap(u) = 0; {SQUARE}; x > 0 or abs(y) > -x*tan(pi/36); a = 18/35; "
        "u = (x^2 + y^2)^(a/2)*cos(a*atan2(y, x)) on boundary",
        lambda x, y: hypot(x, y) ** (18 / 35) * cos(18 / 35 * arctan2(y, x)),
    ),
    "angle by mod": (
        f"lap(u) = 0; {SQUARE}; x < 0 or y > 0; "
        "u = (x^2 + y^2)^(1/3)*sin(2/3*mod(atan2(y, x), 2*pi)) on boundary",
        reentrant,
    ),
    "slit": (
        f"lap(u) = 0; {SQUARE}; {R}; u = 0 on y = 0 and x < 0; u = sqrt(r + x) on boundary",
        lambda x, y: sqrt(hypot(x, y) + x),
    ),
    "crack": (
        f"lap(u) = 0; {SQUARE}; {R}; u_y = 0 on y = 0 and x < 0; "
        "u = sign(y)*sqrt(r - x) on boundary",
        lambda x, y: sign(y) * sqrt(hypot(x, y) - x),
    ),
    "contrast of a million": (
        f"div(where(x^2 + y^2 < 0.25, 1e6, 1)*grad(u)) = 4; {DISC}; u = 1 on boundary",
        lambda x, y: np.maximum(x**2 + y**2, 0.25 + (x**2 + y**2 - 0.25) / 1e6),
    ),
    "a factor outside keeps the slope": (
        f"-where(x^2 + y^2 < 0.25, 4, 1)*lap(u) = 4; {DISC}; u = 0 on boundary",
        two_curvatures,
    ),
    "and so do parts": (
        f"{R}; r < 1; -4*lap(u) = 4 on r < 0.5; -lap(u) = 4 on r > 0.5; u = 0 on boundary",
        two_curvatures,
    ),
    "radiation": (f"-lap(u) = 4; {DISC}; u_n = 14 - (u + 2)^4 on boundary", dome),
    "oblique slope": (
        f"lap(u) = 0; w = exp(x)*sin(y); {RING}; u = w on x^2 + y^2 = 1; "
        "(x - y/2)*(u_x - w_x) + (y + x/2)*(u_y - w_y) = 0 on x^2 + y^2 = 4",
        lambda x, y: exp(x) * sin(y),
    ),
    "slip wall": (
        f"{STOKES}; {RING}; (u, v) = (-y, x) on x^2 + y^2 = 1; x*u + y*v = 0 on x^2 + y^2 = 4; "
        "2*x*y*(v_y - u_x) + (x^2 - y^2)*(u_y + v_x) = 0 on x^2 + y^2 = 4",
        lambda x, y: -y,
    ),
    "pressure drop": (
        f"{STOKES}; {CHANNEL}; p = 6 on x = 0; p = 0 on x = 3; v = 0 on boundary; "
        "u = 0 on y = 0 or y = 1",
        lambda x, y: y * (1 - y),
    ),
    "stream function": (
        f"lap(u) = -w; lap(w) = -64; {DISC}; u = 0 on boundary; u_n = 0 on boundary",
        lambda x, y: dome(x, y) ** 2,
    ),
    "stresses": (f"{TUBE}(sxx)_x + (sxy)_y = 0; (sxy)_x + (syy)_y = 0", swollen_tube),
    "Navier's form": (
        f"{TUBE}mu*lap(u) + (la + mu)*(u_xx + v_xy) = 0; mu*lap(v) + (la + mu)*(u_xy + v_yy) = 0",
        swollen_tube,
    ),
    "axisymmetric": (
        f"u_xx + u_x/x + u_yy = -6; x in [0, 1]; y in [-1, 1]; {DISC}; "
        "u = 0 on x^2 + y^2 = 1; u_x = 0 on x = 0",
        dome,
    ),
    "complex": (
        f"lap(u) = 2*I*u; {DISC}; u = exp((1 + I)*x) on boundary",
        lambda x, y: exp((1 + 1j) * x),
    ),
    "line load": (
        f"-lap(u) = delta(x^2 + y^2 - 0.25); {DISC}; u = 0 on boundary",
        lambda x, y: -log(np.maximum(hypot(x, y), 0.5)) / 2,
    ),
    "point load": (
        f"-div(3*grad(u)) = 2*delta(2*x)*delta(y); {DISC}; u_n + u = 0 on boundary",
        lambda x, y: (1 - log(hypot(x, y))) / (6 * pi),
    ),
    "tiny hole": (
        "lap(u) = 0; 4e-6 < x^2 + y^2 < 1; u = 1 on x^2 + y^2 = 4e-6; u = 0 on rest",
        lambda x, y: log(x**2 + y**2) / log(4e-6),
    ),
    "far from the origin": (
        "-lap(u) = 4; (x - 1e5)^2 + y^2 < 1; x in [99999, 100001]; y in [-1, 1]; u = 0 on boundary",
        lambda x, y: dome(x - 1e5, y),
    ),
    "advection": (
        f"u_x = 0.02*lap(u); {DISC}; u = exp(50*(x - 1)) + y on boundary",
        lambda x, y: exp(50 * (x - 1)) + y,
    ),
    "conductivity that grows": (
        f"-div(exp(u)*grad(u)) = 4; {DISC}; u = 0 on boundary",
        lambda x, y: log(1 + dome(x, y)),
    ),
    "no stiffness at rest": (
        f"-div((u_x^2 + u_y^2)*grad(u)) = 32*(x^2 + y^2); {DISC}; u = 0 on boundary",
        dome,
    ),
    "no divergence": (
        f"(1 + u_y^2)*u_xx - 2*u_x*u_y*u_xy + (1 + u_x^2)*u_yy = 0; {DISC}; "
        "u = log(cos(x)/cos(y)) on boundary",
        lambda x, y: log(cos(x) / cos(y)),
    ),
    "a root that touches zero": (
        f"lap(u) = 16*sqrt(u); {DISC}; u = 1 on boundary",
        lambda x, y: (x**2 + y**2) ** 2,
    ),
    "slope along the side": (
        f"lap(u) = 0; {DISC}; x*u_y - y*u_x = -y on boundary; u(0, 0) = 0",
        lambda x, y: x,
    ),
    "a source with a pole": (
        f"-lap(u) = 1/sqrt(x^2 + y^2); {DISC}; u = 0 on boundary",
        lambda x, y: 1 - hypot(x, y),
    ),
    "an unknown that is only carried": (
        "lap(u) = w; w_x = u_x; x, y in [0, 1]; x + y < 1.5; w = exp(-x) on x = 0; "
        "u = exp(-x) on boundary",
        lambda x, y: exp(-x),
    ),
    "lower branch": (f"lap(u) + exp(u) = 0; {DISC}; u = 0 on boundary", bratu(3 - sqrt(8))),
    "upper branch": (
        f"lap(u) + exp(u) = 0; {DISC}; u = 0 on boundary; u ~ 4*(1 - x^2 - y^2)",
        bratu(3 + sqrt(8)),
    ),
    "level from a point": (
        f"-lap(u) = x; {DISC}; u_n = 0 on boundary; u(0, 0) = 1",
        lambda x, y: 1 + x * (2 + dome(x, y)) / 8,
    ),
}
TWO_PARTS = f"{R}; r < 2; -lap(A) = 4 on r < 1; lap(B) = 0 on r > 1; B = 0 on r = 2"
DRUM = f"-lap(u) = lam*u; {DISC}"
NARROW = "s = 1e6*((x - 0.31)^2 + (y - 0.17)^2); u = 0 on boundary"
NUMBERS = {
    "values that jump": (
        f"{TWO_PARTS}; A = 2*B + 1 on r = 1; A_n + B_n = 0 on r = 1",
        "A(0, 0)",
        2 + 4 * log(2),
    ),
    "radiation across a gap": (
        f"{TWO_PARTS}; -A_n = A^4 - B^4 on r = 1; B_n = A^4 - B^4 on r = 1",
        "A(0, 0)",
        1 + (2 + (2 * log(2)) ** 4) ** 0.25,
    ),
    "a part within another": (
        f"{R}; r < 1; -lap(u) = 4; lap(w) = 0 on r < 0.5; u = w on r = 0.5; u = 0 on boundary",
        "w(0, 0)",
        0.75,
    ),
    "checkerboard": (
        f"k = where(x*y > 0, 9, 1); div(k*grad(u)) = 0; {SQUARE}; "
        "u = 0 on x = -1; u = 1 on x = 1; u_n = 0 on rest",
        "integral(k*u_n on x = 1)",
        3,
    ),
    "an arc by its angle": (
        f"lap(u) = 0; {DISC}; u = where(abs(atan2(y, x)) < 1, 1, 0) on boundary",
        "u(0, 0)",
        1 / pi,
    ),
    "narrow bell": (
        f"-lap(u) = 1 + 1e6*exp(-s); {DISC}; {NARROW}",
        "integral(u_n on boundary)",
        -2 * pi,
    ),
    "narrow quotient": (
        f"-lap(u) = 1 + 3e6/(1 + s)^4; {DISC}; {NARROW}",
        "integral(u_n on boundary)",
        -2 * pi,
    ),
    "narrow flux": (
        f"lap(u) = 0; {CHANNEL}; u_n = 3000*exp(-1e6*(x - 1.234)^2) on y = 0; u = 0 on y = 1; "
        "u_n = 0 on rest",
        "mean(u on y = 0)",
        sqrt(pi),
    ),
    "parts that meet a wall": (
        f"{R}; x, y in [0, 2]; r < 2; -5*lap(A) = 4 on r < 1; lap(B) = 0 on r > 1; B = 0 on r = 2; "
        "-5*A_n = 4*(A - B) on r = 1; -B_n = 4*(B - A) on r = 1; A_n = 0 on rest; B_n = 0 on rest",
        "A(0, 0)",
        2 * log(2) + 0.7,
    ),
    "value by a polygon's normal": (
        f"lap(u) = 0; {CHANNEL}; u = normal[2] on y = 0 or y = 1; u_n = 0 on rest",
        "u(1, 0.75)",
        0.5,
    ),
    "value by the normal of a named shape": (
        "lap(u) = 0; S = polygon([1, 0], [0, 1], [-1, 0], [0, -1]); (x, y) in S; "
        "u = x*normal[1] + y*normal[2] on S",
        "u(0.2, 0.3)",
        sqrt(0.5),
    ),
    "point load": (
        f"-lap(u) = delta(x)*delta(y); {DISC}; u = 0 on boundary",
        "u(0.5, 0)",
        log(2) / 2 / pi,
    ),
    "clamped plate": (
        f"lap(lap(u)) = 64; {DISC}; u = 0 on boundary; u_n = 0 on boundary",
        "u(0.5, 0)",
        0.75**2,
    ),
    "first order": (
        f"u_x + u = 0; {DISC}; u = exp(-x)*cos(y) on boundary and x < 0",
        "u(0.5, 0.3)",
        exp(-0.5) * cos(0.3),
    ),
    "periodic cell": (
        "-lap(u) = 2*sin(x)*sin(y); x in [0, 2*pi]; periodic x; y in [-2, 2]; (x - 3)^2 + y^2 > 1; "
        "u = sin(x)*sin(y) on boundary",
        "u(6.2, 1)",
        sin(6.2) * sin(1),
    ),
    "floating potential": (
        f"-lap(u) = 4; {RING}; hole = x^2 + y^2 - 1; u = c on hole = 0; c ~ 0; "
        "integral(u_n on hole = 0) = 0; u = 0 on rest",
        "c",
        3 - 2 * log(2),
    ),
    "rate of flow": (
        f"-lap(u) = G; integral(u) = 1; G ~ 1; {DISC}; u = 0 on boundary",
        "G",
        8 / pi,
    ),
    "value from a slope": (
        f"lap(u) = 0; lap(v) = 0; {DISC}; u = x on boundary; v = u_n on boundary",
        "v(0.5, 0)",
        0.5,
    ),
    "curvature of a kink": (
        f"lap(u) = lap(abs(x)); {DISC}; u = abs(x) on boundary",
        "u(0.2, 0)",
        0.2,
    ),
    "jump by a quotient": (
        f"(2 + x/abs(x))*lap(u) = 0; {DISC}; u = x on boundary",
        "u(0.2, 0)",
        0.2,
    ),
    "crowded modes": (
        f"-lap(u) + 1e6*u = lam*u; {DISC}; u = 0 on boundary; lam ~ 1000005",
        "lam - 1e6",
        J0**2,
    ),
    "stiff drum": (f"-1e12*lap(u) = lam*u; {DISC}; u = 0 on boundary; lam ~ 1", "lam/1e12", J0**2),
    "taut drum": (f"-1e6*lap(u) = lam*u; {DISC}; u = 0 on boundary; lam ~ 1", "lam/1e6", J0**2),
    "slack drum": (f"-lap(u)/1e12 = lam*u; {DISC}; u = 0 on boundary; lam ~ 0", "lam*1e12", J0**2),
    "lossy drum": (
        f"-lap(u) = lam*(1 + I/2)*u; {DISC}; u = 0 on boundary; lam ~ 4 - 2*I",
        "lam",
        J0**2 / (1 + 0.5j),
    ),
    "charge in a field": (
        f"-lap(u) + 2*I*(x*u_y - y*u_x) = lam*u; {DISC}; u = 0 on boundary; lam ~ 12; "
        "integral(abs(u)^2) = 1",
        "lam*integral(abs(u)^2)",
        jn_zeros(1, 1)[0] ** 2 - 2,
    ),
    "mode with a phase": (
        f"-lap(u) = k^2*(1 + I)*u; {DISC}; u = 0 on boundary; k ~ 2 - I; u(0, 0) = 2*I",
        "k*u(0, 0)",
        2j * J0 / (1 + 1j) ** 0.5,
    ),
    "eigenvalue squared": (f"-lap(u) = k^2*u; {DISC}; u = 0 on boundary; k ~ 2", "k", J0),
    "far from a square": (f"-lap(u) = k^2*u; {DISC}; u = 0 on boundary; k ~ 0.1", "k", J0),
    "peak along a parameter": (
        f"-u_xx - u_yy = 1 + exp(-100*(a - 0.35)^2); a in [-1, 1]; {DISC}; u = 0 on boundary",
        "u(0, 0, 0.35)",
        0.5,
    ),
    "inner circle": (DOME, "integral(u on x^2 + y^2 = 1/4)", 0.75 * pi),
    "inner chord": (DOME, "mean(u on x + y = 1 and x > 1/2)", 1 / 3),
    "source from an inner circle": (
        f"-lap(u) = q; q ~ 1; {DISC}; u = 0 on boundary; mean(u on x^2 + y^2 = 1/4) = 0.75",
        "q",
        4,
    ),
    "zero on a side": (DOME, "1 + integral(u on boundary)", 1),
    "zero in a part": (DOME, "1 + integral(u - 1 + x^2 + y^2 on x > 0.3)", 1),
    "wavy weight": (DOME, "integral(cos(40*x))", 2 * pi * j1(40) / 40),
    "narrow weight": (
        DOME,
        "integral(1 + 1e5*exp(-1e5*((x - 0.3)^2 + (y - 0.2)^2))*u)",
        pi * 1.87,
    ),
    "jump between parts": (f"{CONTACT}; q = 1", "mean(A - B on x = 1)", 1),
    "source from that jump": (f"{CONTACT}; q ~ 2; mean(A - B on x = 1) = 3", "q", 3),
    "thin source": (
        f"-lap(u) = where(1 < r and r < 1.002, 500, 0); {R}; r < 2; u = 0 on boundary",
        "integral(u_n on boundary)",
        -500 * pi * (1.002**2 - 1),
    ),
    "thin ring": ("lap(u) = 0; 1 < x^2 + y^2 < 1.002; u = 1 on boundary", "integral(u)", pi / 500),
    "thin coating": (
        f"-div(where(r > 0.999, 0.001, 1)*grad(u)) = 4; {R}; r < 1; u = 0 on boundary",
        "u(0, 0)",
        1000 * (1 - 0.999**2) + 0.999**2,
    ),
    "repeated mode": (f"{DRUM}; u = 0 on boundary; lam ~ 14", "lam", jn_zeros(1, 1)[0] ** 2),
    "high mode": (f"{DRUM}; u = 0 on boundary; lam ~ 222.9", "lam", jn_zeros(0, 5)[4] ** 2),
    "free rim": (f"{DRUM}; u_n = 0 on boundary; lam ~ 3", "lam", jnp_zeros(1, 1)[0] ** 2),
    "eigenvalue zero": (f"{DRUM}; u_n = 0 on boundary; lam ~ 0", "1 + lam", 1),
    "eigenvalue on a side": (f"lap(u) = 0; {DISC}; u_n = lam*u on boundary; lam ~ 2.2", "lam", 2),
    "mode without pressure": (
        f"p_x - lap(u) = lam*u; p_y - lap(v) = lam*v; u_x + v_y = 0; {DISC}; "
        "(u, v) = (0, 0) on boundary; lam ~ 14",
        "lam",
        jn_zeros(1, 1)[0] ** 2,
    ),
}
FREE_BODY = (
    "sxx = 3*u_x + v_y; syy = u_x + 3*v_y; sxy = u_y + v_x; (sxx)_x + (sxy)_y = 0; "
    "(sxy)_x + (syy)_y = 0; sxx*x + sxy*y = x on boundary; sxy*x + syy*y = y on boundary"
)
REFUSED = {
    "-lap(u) = 1; u_n = 0 on boundary; u(0, 0) = 0": "contradict",
    "-lap(u) = 1; u_n = 0 on boundary; mean(u) = 0": "contradict",
    "lap(u) = 0; u = 0 on boundary; u(0, 0) = 1": "contradict",
    f"{STOKES}; (u, v) = (x, 0) on boundary": "contradict",
    "lap(u) + 5.783185962946784*u = 1; u = 0 on boundary": "no solution",
    "-lap(u) = x; u_n = 0 on boundary": "any constant can be added to u",
    f"{FREE_BODY}; u(0, 0) = 0; v(0, 0) = 0": "not unique",
}


def true_error(sol, exact):
    random = np.random.default_rng(0)
    x, y = (random.uniform(float(v.low), float(v.high), 2000) for v in sol.problem.variables)
    x, y = np.compress(sol.inside(x=x, y=y), [x, y], axis=1)
    return np.linalg.norm(sol["u"](x=x, y=y) - exact(x, y)) / np.linalg.norm(exact(x, y))


@pytest.mark.parametrize("name", FIELDS)
def test_the_solution_is_within_its_estimate(name):
    text, exact = FIELDS[name]
    sol = symde.solve(text, tol=TOL)
    assert true_error(sol, exact) < 10 * sol.error + 1e-11


@pytest.mark.parametrize("name", NUMBERS)
def test_a_number_is_as_good_as_the_solution(name):
    text, expression, value = NUMBERS[name]
    assert symde.solve(text, tol=TOL)[expression] == pytest.approx(value, rel=10 * TOL)


@pytest.mark.parametrize("text", REFUSED)
def test_an_ill_posed_problem_is_refused_with_its_cause(text):
    with pytest.raises(symde.ConvergenceError, match=REFUSED[text]):
        symde.solve(text, DISC, tol=TOL)


def test_constants_inside_and_on_a_side_are_fitted_to_data():
    x, y = np.array([[0, 0.5, 0, 0.3], [0, 0, 0.7, 0.3]])
    text = f"-k*lap(u) = 4; {DISC}; k*u_n + h*u = 0 on boundary; k ~ 1; h ~ 1"
    sol = symde.solve(text, data={"x": x, "y": y, "u": (1 + dome(x, y)) / 2}, tol=TOL)
    assert sol.constants == pytest.approx({"k": 2, "h": 4}, rel=10 * TOL)


def test_a_fitted_constant_may_be_zero():
    x, y = np.array([[0, 0.5, 0, 0.3], [0, 0, 0.7, 0.3]])
    text = f"-lap(u) = 4; {DISC}; u = a + b*x on boundary; a ~ 0; b ~ 0"
    sol = symde.solve(text, data={"x": x, "y": y, "u": 2 + dome(x, y)}, tol=TOL)
    assert sol.constants == pytest.approx({"a": 2, "b": 0}, abs=10 * TOL)


def test_a_singularity_that_hardly_fades_is_not_passed_for_resolved():
    text = f"div(where(x*y > 0, 1e6, 1)*grad(u)) = 0; {SQUARE}; u = x on x = -1 or x = 1"
    with pytest.raises(symde.ConvergenceError, match="estimated error"):
        symde.solve(text, "u_n = 0 on rest", tol=1e-3)


def test_a_start_keeps_its_branch():
    text = f"lap(u) + c*exp(u) = 0; {DISC}; u = 0 on boundary"
    near = symde.solve(text, "c = 1.1; u ~ 4*(1 - x^2 - y^2)", tol=TOL)
    sol = symde.solve(text, "c = 1", start=near, tol=TOL)
    assert true_error(sol, bratu(3 + sqrt(8))) < 10 * TOL


def test_integrals_over_parts_and_lines_that_the_problem_does_not_name():
    sol = symde.solve(f"-lap(u) = 4; {DISC}; u = 0 on boundary", tol=TOL)
    exact = {
        "integral(u on x < 0)": pi / 4,
        "integral(u on x = 0)": 4 / 3,
        "integral(abs(x)*u)": 8 / 15,
        "mean(u_n on boundary and y > 0.5)": -2,
    }
    assert {text: sol[text] for text in exact} == pytest.approx(exact, rel=10 * TOL)


def test_a_ball_with_a_cooled_side():
    sol = symde.solve("-lap(u) = 6; x^2 + y^2 + z^2 < 1; u_n + u = 0 on boundary", tol=1e-3)
    assert sol(0, 0, 0) == pytest.approx(3, rel=1e-2)


def test_a_swept_material_is_saved_whole(tmp_path):
    text = f"k = where(x^2 + y^2 < 1/4, a, 1); -(k*u_x)_x - (k*u_y)_y = 4; {DISC}; a in [1, 2]"
    symde.solve(text, "u = 0 on boundary", tol=TOL).save(tmp_path / "swept.symde")
    sol = symde.load(tmp_path / "swept.symde")
    assert sol(x=0, y=0, a=1.3) == pytest.approx(0.75 + 0.25 / 1.3, rel=10 * TOL)


@pytest.mark.parametrize("dimension", [2, 3])
def test_the_shortcuts_of_large_systems_lose_no_digits(monkeypatch, dimension):
    monkeypatch.setattr("symde.training.fitted.solver.LARGE", 0)
    square = " + ".join(f"{x}^2" for x in "xyz"[:dimension])
    sol = symde.solve(f"lap(u) = 0; {square} < 1; u = exp(x)*cos(y) on boundary", tol=1e-6)
    assert sol(*[0.3] * dimension) == pytest.approx(exp(0.3) * cos(0.3), rel=1e-5)


def test_a_problem_past_the_memory_is_refused_with_its_size(monkeypatch):
    monkeypatch.setattr("symde.training.limits._memory", lambda device: 1e5)
    with pytest.raises(symde.ConvergenceError, match=r"solve for [\d,]+ weights"):
        symde.solve(f"-lap(u) = 1; {DISC}; u = 0 on boundary")


def test_a_mean_over_a_side_drives_an_evolution():
    text = f"u_t = lap(u) + mean(u on boundary); {DISC}; t in [0, 1]; u = 1 at t = 0"
    assert symde.solve(text, "u_n = 0 on boundary", tol=TOL)(0, 0, 1) == pytest.approx(exp(1), TOL)


def test_an_integral_cannot_read_two_parts_at_once():
    with pytest.raises(symde.ProblemError, match="for each part"):
        symde.solve(CONTACT, "q = 1", tol=TOL)["integral(where(x < 1, A, B))"]


def test_a_plate_is_finite_under_a_point_load():
    text = f"lap(lap(w)) = delta(x)*delta(y); {DISC}; w = 0 on boundary; w_n = 0 on boundary"
    sol = symde.solve(text, tol=TOL)
    assert sol(0, 0) == pytest.approx(1 / (16 * pi), rel=10 * TOL)
    assert not sol.notes


def test_a_sweep_keeps_the_branch_of_its_start():
    text = f"-u_xx - u_yy = a*exp(u); a in [1, 1.1]; {DISC}; u = 0 on boundary"
    upper = symde.solve(text, "u ~ 4*(1 - x^2 - y^2)", tol=1e-3)
    sol = symde.solve(text, start=upper, tol=TOL)
    assert sol(x=0, y=0, a=1) == pytest.approx(bratu(3 + sqrt(8))(0, 0), rel=10 * TOL)


def test_a_delta_under_an_integral_is_not_dropped():
    with pytest.raises(symde.ProblemError, match="takes no delta"):
        symde.solve(DOME, tol=TOL)["integral(delta(x)*u)"]


def test_a_load_cannot_stand_at_an_unknown_place():
    text = f"-lap(u) = delta(x - a)*delta(y); a ~ 0.1; {DISC}; u = 0 on boundary; u(0.6, 0) = 0.1"
    with pytest.raises(symde.ProblemError, match=r"Gaussian|unknown"):
        symde.solve(text)


def test_a_condition_and_data_settle_two_constants():
    text = f"-lap(u) = q; q ~ 1; {DISC}; u = b on boundary; b ~ 0; u(0, 0) = 2"
    sol = symde.solve(text, data={"x": [0.5, 0.6], "y": [0, 0.8], "u": [1.75, 1]}, tol=TOL)
    assert sol.constants == pytest.approx({"q": 4, "b": 1}, rel=10 * TOL)


@pytest.mark.parametrize("source", ["delta(x)", "1 + integral(u on x = 0)"])
def test_nothing_on_a_periodic_end_is_dropped(source):
    cell = "x in [0, 2]; periodic x; y in [-1, 1]; (x - 1)^2 + y^2 > 0.1; u = 0 on boundary"
    with pytest.raises(symde.ProblemError, match=r"end of a (periodic )?range"):
        symde.solve(f"-lap(u) = {source}", cell)


def test_a_reading_may_be_rounded_off_the_side_but_not_lie_outside():
    text, x = f"lap(u) = 0; {DISC}; u = a*x on boundary; a ~ 1", np.array([0.2, 0.708])
    sol = symde.solve(text, data={"x": x, "y": x, "u": 2 * x}, tol=TOL)
    assert sol["a"] == pytest.approx(2, rel=10 * TOL)
    with pytest.raises(symde.ProblemError, match="outside its region"):
        symde.solve(text, data={"x": 1.3 * x, "y": 1.3 * x, "u": 2.6 * x})


@pytest.mark.parametrize(
    "text",
    [
        f"lap(u) = 20*(u(x/2, y/2) - exp(x/2)*sin(y/2)); {DISC}; u = g on boundary",
        f"lap(u) = integral(u(s, y), s, 0, x) - g + sin(y); {DISC}; u = g on boundary",
        f"lap(u) = u(-x, y)^2 - (exp(-x)*sin(y))^2; {DISC}; u = g on boundary",
        "lap(u) = 0; x, y in [0, 2]; x^2 + (y - 1)^2 > 0.09; u_x(2, y) = e*u(1, y); u = g on rest",
    ],
)
def test_an_unknown_may_be_read_elsewhere(text):
    sol = symde.solve(text, "g = exp(x)*sin(y)", tol=TOL)
    assert true_error(sol, lambda x, y: exp(x) * sin(y)) < 3 * sol.error


def test_a_flow_in_a_triangle_has_one_pressure():
    sol = symde.solve(
        "p_x = lap(u); p_y = lap(v); u_x + v_y = 0; (u, v) = (y^2, x^2) on boundary",
        "x + y < 1; x, y in [0, 1]",
    )
    assert sol["p(0, 0)"] == pytest.approx(-4 / 3)
