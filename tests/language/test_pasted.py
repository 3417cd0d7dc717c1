import pytest
import sympy

import symde
from symde.errors import ProblemError
from symde.problem.effort import Exhausted, bounded

HEAT = "; nu = 2; u(x, 0) = 0; u = 0 on boundary; x, t in [0, 1]"
LINE = "; y(0) = 1; t in [0, 1]"


@pytest.mark.parametrize(
    ("pasted", "plain"),
    [
        ("\ufeff∂u/∂t\u00a0== ν ∂²u/∂x² − 2πx", "u_t = nu*u_xx - 2*pi*x"),
        ("∂_t u = ν∇²u + √x", "u_t = nu*u_xx + sqrt(x)"),
        ("u_t = ∇·(ν∇u) + Δu", "u_t = div(nu*grad(u)) + u_xx"),
        ("u_t = Δu + x²·∇u", "u_t = u_xx + x^2*u_x"),
        (r"$\partial_t u = \nu\,\partial_x^2 u + x\frac{1}{2}$", "u_t = nu*u_xx + x/2"),
        (r"u_t = u_{xx} + e^{-t}\sin\left(\pi x\right)", "u_t = u_xx + exp(-t)*sin(pi*x)"),
        (r"u_t = \frac{\partial^2 u}{\partial x^2} + \cos^2 x", "u_t = u_xx + cos(x)^2"),
        (r"\frac{\mathrm{d}y}{\mathrm{d}t} = \sqrt{\frac{t}{2}} y^{2}", "y' = sqrt(t/2)*y^2"),
        (r"\dot{y} = \int_0^t y(s) \, ds", "y' = integral(y(s), s, 0, t)"),
        ("Eq(Derivative(y(t), (t, 1)), Rational(1, 2)*Abs(y) + E**t)", "y' = abs(y)/2 + e^t"),
    ],
)
def test_pasted_text_reads_as_its_plain_form(pasted, plain):
    rest = HEAT if plain[0] == "u" else LINE
    assert str(symde.parse(pasted + rest)) == str(symde.parse(plain + rest))


@pytest.mark.parametrize("text", ["1/2π", "1/πt", "√2t", r"\sin t y", "∂_t y^2", "Δt"])
def test_two_readings_are_refused(text):
    with pytest.raises(ProblemError, match="two ways"):
        symde.parse(f"y' = {text}{LINE}")


def test_carets_stand_under_the_pasted_text():
    with pytest.raises(ProblemError) as caught:
        symde.parse(r"y′ = \frac{π}{\kappa}" + LINE)
    line, carets = str(caught.value).splitlines()[:2]
    assert line[carets.index("^") : len(carets)] == r"\kappa"


def test_sympy_equations_stand_beside_text():
    t, y = sympy.Symbol("t"), sympy.Function("Y")
    equations = sympy.Eq(y(t).diff(t, 2), -y(t)), sympy.Eq(y(t).diff(t).subs(t, 0), 0.5)
    problem = symde.parse(*equations, "Y(0) = 1; t in [0, 1]")
    assert str(problem) == str(symde.parse("Y'' = -Y; Y'(0) = 0.5; Y(0) = 1; t in [0, 1]"))


@pytest.mark.parametrize(
    "text", ["u_t + u = t*u**(2/3)", "y'' = -k*y", "d²y/dx² = y", "u_t = u_xx"]
)
def test_a_bare_equation_is_completed_to_one_that_solves(text):
    with pytest.raises(ProblemError) as caught:
        symde.parse(text)
    symde.solve(str(caught.value).splitlines()[-1], tol=1e-4)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("eps*u'' = u'; u(0) = 0; u(1) = 1; x in [0, 1]; eps in [0.02, 1]", "ambiguous.*u_xx"),
        ("y' = -mu*y; mew = 1; muu = 2" + LINE, "Did you mean muu"),
    ],
)
def test_the_cause_is_named(text, words):
    with pytest.raises(ProblemError, match=words):
        symde.parse(text)


def test_endless_work_is_cut_short():
    with pytest.raises(Exhausted), bounded(100):
        while True:
            sympy.sympify(1)
