"""Valid texts that cover the language, and seeded slips of the hand in them."""

import re
from collections.abc import Callable
from random import Random

TEXTS = (
    "y'' + 0.1y' + sin(y) = cos(2t); y(0) = 1; y'(0) = 0; t in [0, 5]",
    "T_t = c*T_xx; c = 0.2 # rod\nT(x, 0) = x(1 - x)\nT = 0 on boundary; x, t in [0, 1]",
    "d^2y/dx^2 = -exp(y); y(0) = y(1) = 0; 0 <= x <= 1; y ~ 4*x*(1 - x)",
    "x' = -z; z = x*y; y' = x; x(0) = 1; y(0) = 0; t in [0, 1]",
    "u_t + (u^2)_x = u_{xx}; periodic x; u = sin(x) at t = 0; x in [0, 2 pi]; t in [0, 1]",
    "lap(u) = 1; u = 0 on boundary; x^2 + y^2 < 1; x, y in [-1, 1]",
    "div(k*grad(u)) = 1; k = 2 + x; u_n = 1 on x = 0 or x = 1; u = 0 on rest; x, y in [0, 1]",
    "u'' = 1 on x < 0; u'' = 2 on x > 0; u(-1) = u(1) = 0; x in [-1, 1]",
    "f''' + f*f''/2 = 0; f(0) = f'(0) = 0; f'(oo) = 1; x in [0, oo)",
    "u = 1 + integral(exp(s - t)*u(s), s, 0, t); t in [0, 2]",
    "caputo(u, t, 0.5) = -u; u(0) = 1; t in [0, 1]",
    "u'' = cos(pi*x); u'(0) = 0; mean(u) = 0; x in [0, 1]",
    "y' = -y(t - 1); y = 1 on t <= 0; t in [0, 5]",
    "-u'' = lam*u; u(0) = u(1) = 0; lam ~ 10; x in [0, 1]",
    "y'' = -1; y(0) = 1; y'(0) = 0; y(T) = 0; T ~ 2; t in [0, T]",
    "lap(u) = sum(x[i], i, 1, d); d = 3; u = |x|^2 on boundary; x in [0, 1]^d",
    "y_t = -k*y; y = 1 at t = 0; t in [0, 1]; k in [1, 2]",
    "-(k*u_x)_x = delta(x - 0.3); k = where(x < 0.5, 1, 2); u(0) = u(1) = 0; x in [0, 1]",
    "y' = I*y + heaviside(t - 1); y(0) = 1; t in [0, 2]",
    "unknown y; time tau; diff(y, tau) = g(y); g(s) = -sqrt(1 + s^2); y(0) = 1e-3; tau in [0, 1]",
    "lap(u) = p_x; lap(v) = p_y + x; u_x + v_y = 0; u = v = 0 on boundary; x, y in [0, 1]",
    "y' = besselj(0, t) + max(t, 1) - mod(t, 2) + erf(y); y(0) = 0; t in [0, 3]",
    "y'' + ky = sin^2 x + cos 3x with y(0) = 0 and y'(0) = 1, where k = 2, for x from 0 to 5.",
    "u_t = u_xx, 0 < x < 1, t > 0\nu(0, t) = u(1, t) = 0, t > 0\nu(x, 0) = sin πx; t = 0..1",
    "2xy dx + (x^2 + 1) dy = 0 subject to y(0) = 1, 0 ≤ x ≤ 2",
    "y' = 1 if t < 1 and y > 0 else -y, y(0) = 1, t = 0..2",
    r"y' = \begin{cases} t, & t < 1 \\ 0 & \text{if } t \ge 1 \end{cases}, y(0) = 0, 0 < t < 2",
    "∇²u = 1, 0 < x, y < 1, u|_{x=0} = 0, ∂u/∂n = 0 on rest",
    "y' = airyai(x) + legendre(9, x) + round(x) + expint(1, x), y(1) = ellipk(0.5), x = 1..2",
    "X' = A*X, A = [[0, 1], [-4, 0]], X(0) = (1, 0), t in [0, 5]",
    r"X' = \begin{pmatrix} 0 & 1 \\ -1 & 0 \end{pmatrix} X, X(0) = [1, 0], t = 0..1",
    "v' = cross(v, B) - |v| v + trace(eye(3))*B; B = [0, 0, 1]; v(0) = [1, 0, 0]; t in [0, 1]",
    "q[i]' = q[i - 1] - q[i], q[i](0) = i for i = 1, ..., N; q[0] = 0; N = 3; t in [0, 1]",
)
TOKEN = re.compile(r"[A-Za-z]+|\d+\.?\d*|\s+|.")
WORDS = sorted(
    {token for text in TEXTS for token in TOKEN.findall(text)}
    | {"**", "1e12", "1e-12", "999", "1/0", "prod", "dot", "normal", "and", "log", "floor", "abs"}
    | {"..", "sinc", "hankel1", "\\quad", "__import__('os')"}
    | {"π", "²", "∂", "∇", "−", "≤", "∞", "\\frac", "\\partial", "$", "np.", "==", "!", "\t"}
)
# A text is cut into characters, into statements or, twice as often, into tokens.
CUTS: list[Callable[[str], list[str]]] = [
    list,
    TOKEN.findall,
    TOKEN.findall,
    re.compile(r"[^;]+;?|;").findall,
]


def mutated(seed: int) -> str:
    """One of the texts, after one to three edits."""
    draw = Random(seed)
    text = draw.choice(TEXTS)
    for _ in range(draw.choice([1, 1, 2, 3])):
        text = edit(draw, text or "u")
    return text


def edit(draw: Random, text: str) -> str:
    """Drop, repeat, swap, insert or replace a character, a token or a statement."""
    cut = draw.choice(CUTS)
    parts = cut(text)
    i, j = draw.randrange(len(parts)), draw.randrange(len(parts))
    new = draw.choice(draw.choice([WORDS, cut(draw.choice(TEXTS))]))
    match draw.randrange(6):
        case 0:
            del parts[i]
        case 1:
            parts.insert(i, parts[j])
        case 2:
            parts[i], parts[j] = parts[j], parts[i]
        case 3:
            parts.insert(i, new)
        case 4:
            parts[i] = new
        case _:
            # A name for a name or a number usually gets past the grammar.
            operands = [word for word in WORDS if word[0].isalnum()]
            i = draw.choice([n for n, part in enumerate(parts) if part[0].isalnum()] or [i])
            parts[i] = draw.choice(operands)
    return "".join(parts)
