import numpy as np
import pytest
from numpy.polynomial.legendre import leggauss
from scipy.special import jn_zeros

import symde

STRING = "-u'' = lam*u; u(0) = u(pi) = 0; x in [0, pi]; "
WELL = "-u'' - 6*u/cosh(x)^2 = E*u; u(-oo) = 0; u(oo) = 0; x in (-oo, oo); E ~ -5"
DAMPED = "u'' = s^2*u + 0.2*s*u; u(0) = u(pi) = 0; x in [0, pi]; "
DISC = "u = 0 on boundary; x^2 + y^2 < 1; "
N = np.arange(1, 7)
SPECTRA = {
    "string": (STRING + "lam ~ 0", N**2),
    "about an exact guess": (STRING + "lam ~ 400", [324, 361, 400, 441, 484]),
    "one": (STRING + "lam ~ 8", [9]),
    "tiny": ("-u'' = lam*u; u(0) = u(1e-9) = 0; x in [0, 1e-9]; lam ~ 0", (1e9 * np.pi * N) ** 2),
    "ring": ("-u'' = lam*u; periodic x; x in [0, 2*pi]; lam ~ 0", [0, 1, 1, 4, 4, 9]),
    "wave number": ("u'' + k^2*u = 0; u(0) = u(pi) = 0; x in [0, pi]; k ~ 1", N),
    "oscillator": ("-u''/2 + x^2*u/2 = E*u; x in (-oo, oo); E ~ 0", N - 0.5),
    "hydrogen": ("-u''/2 - u/r = E*u; u(0) = 0; u(oo) = 0; r in [0, oo); E ~ -1", -0.5 / N**2),
    "beam": (
        "u'''' = b^4*u; u(0) = u'(0) = 0; u''(1) = u'''(1) = 0; x in [0, 1]; b ~ 1",
        [1.875104068711961, 4.694091132974175, 7.854757438237613],
    ),
    "two strings": (STRING + "-2*v'' = lam*v; v(0) = v(pi) = 0; lam ~ 0", [1, 2, 4, 8, 9]),
    "damped": (DAMPED + "s ~ 3*I", -0.1 + 1j * np.sqrt(N[:5] ** 2 - 0.01)),
    "torus": (
        "-lap(u) = lam*u; periodic x, y; x, y in [0, 2*pi]; lam ~ 5",
        [4] * 4 + [5] * 8,
    ),
    "disc": (DISC + "-lap(u) = k^2*u; k ~ 2", [jn_zeros(m, 1)[0] for m in (0, 1, 1, 2)]),
}


@pytest.mark.parametrize("name", SPECTRA)
def test_the_nearest_eigenvalues_come_in_order_within_their_estimates(name):
    text, exact = SPECTRA[name]
    sols = symde.solve(text, modes=len(exact))
    (found,) = sols.constants.values()
    assert (np.abs(found - exact) <= 10 * sols.error * np.maximum(np.abs(exact), 1)).all()
    assert sols.error.max() < 1e-7


def test_each_mode_is_as_near_as_its_estimate_says():
    sols, x = symde.solve(STRING + "lam ~ 0; u'(0) = 1", modes=12), np.linspace(0, np.pi, 301)
    n = np.arange(1, 13)[:, None]
    exact = np.sin(n * x) / n
    errors = np.linalg.norm(sols(x=x) - exact, axis=1) / np.linalg.norm(exact, axis=1)
    assert (errors < 3 * sols.error).all()


@pytest.mark.parametrize("domain", ["x, y in [-1, 1]", "x^2 + y^2 < 1"])
def test_repeated_eigenvalues_have_orthonormal_modes(domain):
    text = f"-lap(u) = lam*u; u = 0 on boundary; integral(u^2) = 1; lam ~ 0; {domain}"
    sols, (nodes, weights) = symde.solve(text, modes=6), leggauss(40)
    x, y, w = *np.meshgrid(nodes, nodes), np.outer(weights, weights)
    if "<" in domain:
        r, angle = (x + 1) / 2, np.pi * y
        x, y, w = r * np.cos(angle), r * np.sin(angle), w * r * np.pi / 2
    values = sols(x=x.ravel(), y=y.ravel())
    assert sols["lam"][1] == sols["lam"][2]
    np.testing.assert_allclose(values * w.ravel() @ values.T, np.eye(6), atol=1e-7)


def test_a_well_has_only_its_bound_states():
    with pytest.raises(symde.ConvergenceError, match="Only 2 of the 4") as caught:
        symde.solve(WELL, modes=4)
    assert caught.value.solution["E"] == pytest.approx([-4, -1])


@pytest.mark.parametrize(
    ("text", "count", "message"),
    [
        *((STRING + "lam ~ 1", count, "positive whole") for count in (0, -1, 2.5, True, "3")),
        (STRING + "lam ~ 1", 10**6, "at most"),
        ("y' = -y; y(0) = 1; t in [0, 1]", 2, "needs an eigenvalue"),
        ("-u'' = exp(k)*u; u(0) = u(pi) = 0; x in [0, pi]; k ~ 1", 2, "polynomial in k"),
        (DAMPED + "s ~ 0", 2, "complex guess"),
        (STRING + "lam ~ 0; u(pi/2) = 1", 2, "lam = 4 meets"),
    ],
)
def test_what_has_no_such_modes_says_why(text, count, message):
    with pytest.raises(symde.SymdeError, match=message):
        symde.solve(text, modes=count)


def test_critical_damping_is_named():
    with pytest.raises(symde.ConvergenceError, match="critical damping"):
        symde.solve("s^2*u + 2*s*u = u''; u(0) = u(pi) = 0; x in [0, pi]; s ~ 0", modes=2)
