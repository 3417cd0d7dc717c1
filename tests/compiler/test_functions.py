import math
import threading
import warnings
from concurrent.futures import ThreadPoolExecutor

import mpmath
import numpy as np
import pytest
import torch

from symde.compiler.expression import compile_expression
from symde.errors import ProblemError
from symde.networks.probing import gradients
from symde.problem.build import parse


def slopes(text, points, order=0, **given):
    """The text as a function of the unknown y, and its derivatives by y, by autograd."""
    uses = [f"value = {text}"] if given else []
    problem = parse("y' = y; y(0) = 1; x in [0, 1]", *uses, given=given)
    expression = compile_expression(problem, problem.expression(text))
    y = torch.tensor(points, dtype=torch.float64, requires_grad=True)
    results = []
    for value in expression.kernel([y.new_zeros(())], [y]):
        found = [value]
        for _ in range(order):
            found.append(gradients(found[-1], y))
        assert all(part.dtype == torch.float64 for part in found)
        results.append(np.array([part.detach().numpy() for part in found]))
    return results[0] + 1j * results[1] if expression.is_complex else results[0]


def exact(function, points, order):
    with mpmath.workdps(40):
        return np.array(
            [[complex(mpmath.diff(function, y, n)) for y in points] for n in range(order + 1)]
        )


SMALL = "sin cos tan cot sec csc sinh cosh tanh coth sech csch asin acos atan acot asinh atanh"
NAMED = [(name, [-0.7, 0.4]) for name in f"{SMALL} acsch erf erfc exp".split()]
NAMED += [(name, [1.3, 7.0]) for name in ["acosh", "asec", "acsc", "acoth", "log", "log10", "sqrt"]]
NAMED += [("gamma", [-2.5, -0.3, 4.2]), ("sech", [0.0, 300.0]), ("asech", [0.5])]
NAMED += [(name, [-0.3, 0.0, 0.6]) for name in ["airyai", "airybi", "lambertw", "ellipk", "ellipe"]]
NAMED += [("factorial", [0.5, 4.0])]


@pytest.mark.parametrize(("name", "points"), NAMED)
def test_functions_and_three_derivatives_are_exact(name, points):
    expected = exact(getattr(mpmath, name), points, 3)
    np.testing.assert_allclose(slopes(f"{name}(y)", points, 3), expected, rtol=2e-13, atol=1e-30)


@pytest.mark.parametrize(
    ("text", "function"),
    [
        ("besselj(0, y)", lambda y: mpmath.besselj(0, y)),
        (
            "besseli(1, y) + besselk(0.3, y)",
            lambda y: mpmath.besseli(1, y) + mpmath.besselk(0.3, y),
        ),
        ("expint(1, y) + expint(3, y)", lambda y: mpmath.expint(1, y) + mpmath.expint(3, y)),
        ("legendre(40, y/9)", lambda y: mpmath.legendre(40, y / 9)),
        ("hermite(12, y)", lambda y: mpmath.hermite(12, y)),
        ("laguerre(30, y)", lambda y: mpmath.laguerre(30, 0, y)),
        ("y*ceil(y + 0.01)", lambda y: y * mpmath.ceil(y + 0.01)),
        ("y*round(y + 0.01)", lambda y: y * mpmath.nint(y + 0.01)),
        ("bessely(1.5, y)", lambda y: mpmath.bessely(1.5, y)),
        ("besselj(1, (1 + I)*y)", lambda y: mpmath.besselj(1, (1 + 1j) * y)),
        ("erf((1 + I)*y/4)", lambda y: mpmath.erf((1 + 1j) * y / 4)),
        ("atan2(y, -2) + atan2(1, y)", lambda y: mpmath.atan2(y, -2) + mpmath.atan2(1, y)),
        ("mod(-y, 3) + floor(y)*y", lambda y: -y % 3 + mpmath.floor(y) * y),
        ("max(y, 1, y^2/3) - min(y, 2)", lambda y: max(y, 1, y * y / 3) - min(y, 2)),
        ("2^y*y^y/(3*y^2) - 1/y", lambda y: 2**y * y**y / (3 * y**2) - 1 / y),
        ("(-y)^(1/3) + (-y)^(2/3)", lambda y: mpmath.cbrt(y) ** 2 - mpmath.cbrt(y)),
        ("conj(exp(I*y))*abs(y + I)", lambda y: mpmath.exp(-1j * y) * abs(y + 1j)),
        ("where(y < 1, I*y, y^2)", lambda y: 1j * y if y < 1 else y * y),
        ("y*where(y < 1 or y > 9, 0.1, 0.2)", lambda y: y * (0.1 if y < 1 else 0.2)),
        ("y*heaviside(y - 1) + sign(y - 1)", lambda y: y + 1 if y > 1 else -1),
    ],
)
def test_compound_expressions_and_two_derivatives_are_exact(text, function):
    points = [0.6, 5.3]
    np.testing.assert_allclose(
        slopes(text, points, 2), exact(function, points, 2), rtol=1e-12, atol=1e-15
    )


@pytest.mark.parametrize(
    "text",
    [
        "sqrt(y)",
        "y^(1/3)",
        "y^(2/3)",
        "where(y > 0, log(y), 0*y) + y",
        "where(y <= 0, y, where(y < 1, 1/y, sqrt(y - 1)))",
        "sech(1000 + y) + 1/cosh(1000 + y)^2",
    ],
)
def test_gradients_stay_finite_at_zero(text):
    assert np.isfinite(slopes(text, [0.0, 0.5], 1)).all()


@pytest.mark.parametrize("library", [math, np, torch])
@pytest.mark.parametrize("points", [[0.7], [0.0, 1e-14, -2.0, 30.0]])
def test_callables_of_any_library_have_derivatives(library, points):
    found = slopes("k(y)", points, 2, k=lambda s: s * library.sin(3 * s) + 1)
    expected = exact(lambda s: s * mpmath.sin(3 * s) + 1, points, 2)
    np.testing.assert_allclose(found[:2], expected[:2], rtol=1e-10, atol=1e-10)
    np.testing.assert_allclose(found[2], expected[2], rtol=1e-8)


@pytest.mark.parametrize("scale", [1e-9, 1e9])
def test_differences_find_the_scale_of_a_callable(scale):
    found = slopes("k(y)", [0.0, scale], 1, k=lambda s: np.exp(-s / scale))
    np.testing.assert_allclose(found[1] * scale, [-1, -1 / math.e], rtol=1e-10)


def test_a_callable_is_differentiated_beside_a_kink_and_at_the_end_of_its_domain():
    found = slopes("k(y)", [1e-9, -1e-9], 1, k=lambda s: math.exp(abs(s)))
    np.testing.assert_allclose(found[1], [1 + 1e-9, -1 - 1e-9], rtol=1e-10)
    found = slopes("k(y)", [0.0], 1, k=lambda s: math.sqrt(s) ** 2 + math.cos(s))
    np.testing.assert_allclose(found[1], [1], rtol=1e-10)


def test_a_callable_of_two_arguments_has_mixed_derivatives():
    found = slopes("k(y, y^2)", [0.8], 2, k=lambda a, b: np.sin(a * b))
    np.testing.assert_allclose(found, exact(lambda y: mpmath.sin(y**3), [0.8], 2), rtol=1e-9)


def test_a_failing_callable_is_named():
    with pytest.raises(ProblemError, match=r"rate failed: ValueError"):
        slopes("rate(y)", [-1.0], rate=math.log)


def test_a_table_is_a_shape_preserving_cubic_that_ends_with_its_samples():
    xs = np.linspace(0, 2, 6)
    found = slopes("f(y)", [0.25, 2 + 4e-16], 2, f=([-1, 0, 1, 2], [0, 0, 1, 1]))
    # Between two level stretches it is 3y² - 2y³.
    np.testing.assert_allclose(found, [[0.15625, 1], [1.125, 0], [3, 0]], atol=1e-14)
    with pytest.raises(ProblemError, match=r"table f covers \[0, 2\]"):
        slopes("f(y)", [2.001], f=(xs, xs**3))


def test_a_given_function_is_not_called_in_the_untaken_branch():
    found = slopes("where(y > 0, f(y), 3)", [-1.0, 2.0], 1, f=math.log)
    np.testing.assert_allclose(found, [[3, math.log(2)], [0, 0.5]])


@pytest.mark.parametrize(
    ("function", "slope"),
    [
        (torch.no_grad()(torch.sin), math.cos(0.7)),
        (lambda s: s + torch.from_numpy(np.sin(s.detach().numpy())), 1 + math.cos(0.7)),
        (torch.special.bessel_j0, -float(mpmath.besselj(1, 0.7))),
    ],
)
def test_a_callable_that_autograd_cannot_follow_has_its_slope(function, slope):
    np.testing.assert_allclose(slopes("k(y)", [0.7], 1, k=function)[1], [slope], rtol=1e-9)


def test_a_callable_that_mixes_points_is_called_on_each_alone():
    found = slopes("k(y, y + 1)", [3.0, 0.0], k=lambda a, b: a / np.linalg.norm([a, b]))
    np.testing.assert_allclose(found, [[0.6, 0]])
    with pytest.raises(ProblemError, match="must not depend on the other points"):
        slopes("k(y)", [1.0, 2.0], k=lambda s: s / s.max())


def test_trying_callables_in_two_threads_leaves_warnings_on():
    first_in, second_in, first_out = (threading.Event() for _ in range(3))

    def run(entered, awaited, left):
        def function(s):
            entered.set()
            awaited.wait(0.2)
            awaited.set()
            return s

        slopes("k(y)", [1.0, 2.0], k=function)
        left.set()

    before = list(warnings.filters)
    with ThreadPoolExecutor(2) as pool:
        first = pool.submit(run, first_in, second_in, first_out)
        first_in.wait(10)
        pool.submit(run, second_in, first_out, threading.Event()).result()
        first.result()
    assert warnings.filters == before


@pytest.mark.parametrize(
    ("text", "value"), [("sqrt(1/z)", 1j), ("log(conj(z))", math.pi * 1j), ("(1/z)^1.5", -1j)]
)
def test_a_complex_value_on_the_cut_takes_the_principal_branch(text, value):
    found = slopes(text.replace("z", "(I*floor(y) - 1)"), [0.5])
    np.testing.assert_allclose(found, [[value]], atol=1e-15)
