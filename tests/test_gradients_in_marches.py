"""Gradients through a march, against closed forms and central differences."""

import math

import pytest
import torch
from torch import cos, exp, nn, sin, sqrt

import symde
from symde.networks.marched import MarchedNetwork

pi = math.pi
RING = "x in [0, 2*pi]; periodic x"
SQUARE = "x in [0, pi]; y in [0, pi]"


def leaves(**values):
    return {k: torch.tensor(v, dtype=torch.float64, requires_grad=True) for k, v in values.items()}


def gradients(value, tensors):
    found = torch.autograd.grad(value, [*tensors], materialize_grads=True)
    return torch.cat([own.flatten() for own in found]).tolist()


def chain(count, rate, start):
    equations = (f"y{i}' = {rate.replace('#', str(i))}; y{i}(0) = {start}" for i in range(count))
    return "; ".join(equations)


# The text, the parameters, what is read from the solution, and its closed form.
CASES = {
    "heat on a ring": (
        f"u_t = D*u_xx - c*u_x; u(x, 0) = a*sin(2*x); {RING}; t in [0, 1]",
        {"D": 0.3, "c": 0.8, "a": 2.0},
        lambda sol: sol(x=1.0, t=0.7) + sol["u_x + u_t"](x=1.0, t=0.0),
        lambda D, c, a: (
            a * exp(-2.8 * D) * sin(2 - 1.4 * c)
            + a * (2 - 2 * c) * math.cos(2)
            - 4 * D * a * math.sin(2)
        ),
    ),
    "a solution that is zero": (
        f"u_tt = u_xx + f*sin(3*x); u(x, 0) = a*sin(40*x); u_t(x, 0) = 0; {RING}; t in [0, 1]",
        {"a": 0.0, "f": 0.0},
        lambda sol: sol(x=1.0, t=0.77),
        lambda a, f: a * math.sin(40) * math.cos(30.8) + f * math.sin(3) * (1 - math.cos(2.31)) / 9,
    ),
    "a wave": (
        f"u_tt = c^2*u_xx; u(x, 0) = 0; u_t(x, 0) = b*cos(x); {RING}; t in [0, 5]",
        {"c": 1.3, "b": 0.5},
        lambda sol: sol["integral(u^2)"](t=4.0),
        lambda c, b: pi * (b * sin(4 * c) / c) ** 2,
    ),
    "a term that is zero, with a break": (
        f"u_t = u_xx + b*heaviside(t - 1/2)*u^2; u(x, 0) = 1; {RING}; t in [0, 1]",
        {"b": 0.0},
        lambda sol: sol(x=1.0, t=0.9),
        lambda b: 1 / (1 - 0.4 * b),
    ),
    "a complex field": (
        f"I*u_t + h*u_xx + g*abs(u)^2*u = 0; u(x, 0) = a*exp(I*x); {RING}; t in [0, 1]",
        {"h": 0.5, "g": -1.0, "a": 0.8},
        lambda sol: sol(x=1.0, t=1.0).real,
        lambda h, g, a: a * cos(1 - h + g * a**2),
    ),
    "backward in time": (
        f"u_t + D*u_xx = 0; u(x, 1) = a*cos(x); {RING}; t in [0, 1]",
        {"D": 0.4, "a": 1.5},
        lambda sol: sol(x=1.0, t=0.25),
        lambda D, a: a * exp(-0.75 * D) * math.cos(1),
    ),
    "the ends of ranges": (
        "u_t = u_xx; u(x, 0) = sin(2*pi*x/L); x in [0, L]; periodic x; t in [0, T]",
        {"L": 5.0, "T": 0.6},
        lambda sol: sol["u(x, T)"](x=1.0),
        lambda L, T: exp(-T * (2 * pi / L) ** 2) * sin(2 * pi / L),
    ),
    "walls with values and fluxes": (
        "u_t = D*(u_xx + u_yy); u(x, y, 0) = b + q*y + sin(x)*cos(y); u(0, y, t) = b + q*y;"
        f"u(pi, y, t) = b + q*y; u_y(x, 0, t) = q; u_y(x, pi, t) = q; {SQUARE}; t in [0, 1]",
        {"D": 0.3, "b": 1.0, "q": 0.0},
        lambda sol: sol(x=1.0, y=2.0, t=0.8),
        lambda D, b, q: b + 2 * q + exp(-1.6 * D) * math.sin(1) * math.cos(2),
    ),
    "a wall that cools": (
        "u_t = u_xx + u_yy; u(x, y, 0) = exp(-h*y)*sin(x); u_y(x, 0, t) + h*u(x, 0, t) = 0;"
        f"u(x, 1, t) = exp((h^2 - 1)*t - h)*sin(x); {RING}; y in [0, 1]; t in [0, 1]",
        {"h": -0.7},
        lambda sol: sol(x=1.0, y=0.2, t=0.8),
        lambda h: exp((h**2 - 1) * 0.8 - 0.2 * h) * math.sin(1),
    ),
    "a pressure": (
        "u_t + u*u_x + v*u_y + p_x = nu*(u_xx + u_yy); v_t + u*v_x + v*v_y + p_y = nu*(v_xx + v_yy)"
        "; u_x + v_y = 0; u(x, y, 0) = a*cos(x)*sin(y) + b*sin(x); v(x, y, 0) = -a*sin(x)*cos(y);"
        f"{RING}; y in [0, 2*pi]; periodic y; t in [0, 1]",
        {"nu": 0.2, "a": 1.1, "b": 0.0},
        lambda sol: sol["u + p"](x=1.0, y=2.0, t=0.5) + sol["u"](x=1.0, y=2.0, t=0.001),
        lambda nu, a, b: (
            a * math.cos(1) * math.sin(2) * (exp(-nu) + exp(-0.002 * nu))
            - a**2 * (math.cos(2) + math.cos(4)) * exp(-2 * nu) / 4
        ),
    ),
    "a disk": (
        "u_t = D*(u_xx + u_yy) + f; u(x, y, 0) = a*(x^2 + y^2); u = a + (4*a*D + f)*t on boundary;"
        "x^2 + y^2 < 1; t in [0, 1]",
        {"D": 0.3, "a": 2.0, "f": 0.0},
        lambda sol: sol(x=0.3, y=0.4, t=0.7) + sol["integral(u_t)"](t=0.5),
        lambda D, a, f: a / 4 + (4 * a * D + f) * (0.7 + pi),
    ),
    "a triangle at rest": (
        "u_t = D*(u_xx + u_yy) + u^2; u = 0 on boundary; 0 < y < x < pi; t in [0, 1];"
        "u(x, y, 0) = a*(sin(2*x)*sin(y) - sin(x)*sin(2*y))",
        {"D": 0.3, "a": 0.0},
        lambda sol: sol(x=2.0, y=1.0, t=0.7),
        lambda D, a: a * exp(-3.5 * D) * (math.sin(4) * math.sin(1) - math.sin(2) ** 2),
    ),
    "a flow that turns in a disk": (
        "u_t - v + p_x = u_xx + u_yy - k*u; u_x + v_y = 0; x^2 + y^2 < 1; t in [0, 1];"
        "v_t + u + p_y = v_xx + v_yy - k*v; "
        "u(x, y, 0) = b*x*(1 - x^2 - y^2) - a*y; v(x, y, 0) = b*y*(1 - x^2 - y^2) + a*x;"
        "u = -a*y*exp(-k*t) on boundary; v = a*x*exp(-k*t) on boundary",
        {"k": 0.5, "a": 1.2, "b": 0.0},
        lambda sol: sol["v + p_x"](x=0.3, y=0.4, t=0.7),
        lambda k, a, b: 0.6 * a * exp(-0.7 * k),
    ),
    "a wall that is still cold": (
        "u_t = D*u_xx; u(x, 0) = 0; u(0, t) = a; u(2, t) = 0; x in [0, 2]; t in [0, 1]",
        {"D": 0.2, "a": 0.0},
        lambda sol: sol(x=0.3, t=0.1),
        lambda D, a: a * torch.erfc(0.3 / sqrt(0.4 * D)),
    ),
    "a pulse that is zero": (
        f"u_t = u_xx + a*exp(-((t - 0.47)/0.001)^2); u(x, 0) = 1; {RING}; t in [0, 1]",
        {"a": 0.0},
        lambda sol: 1000 * sol(x=1.0, t=0.9),
        lambda a: 1000 + a * math.sqrt(pi),
    ),
    "many equations": (
        chain(10, "r*y#*(1 - y#/(K + #))", "a") + "; t in [0, 6]",
        {"r": 1.3, "K": 2.0, "a": 0.05},
        lambda sol: sol["y3"](4.0),
        lambda r, K, a: (K + 3) / (1 + ((K + 3) / a - 1) * exp(-4 * r)),
    ),
    "many equations at rest": (
        "; ".join(f"y{i}'' = -{i + 1}*k*y{i}; y{i}(1) = a; y{i}'(1) = 0" for i in range(10))
        + "; t in [0, 1]",
        {"k": 30.0, "a": 0.0},
        lambda sol: sol["y9"](0.3),
        lambda k, a: a * cos(0.7 * sqrt(10 * k)),
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_gradient_is_that_of_the_closed_form(name):
    text, values, read, closed = CASES[name]
    given = leaves(**values)
    sol = symde.solve(text, given=given)
    assert isinstance(sol.model, MarchedNetwork) or name.startswith("many")
    found, right = read(sol), closed(**given)
    assert found.item() == pytest.approx(right.item(), rel=1e-6, abs=1e-9)
    expected = pytest.approx(gradients(right, given.values()), rel=1e-6, abs=2e-7)
    assert gradients(found, given.values()) == expected


def differences(function, tensors, step=1e-4):
    found = []
    with torch.no_grad():
        for flat in (own.view(-1) for own in tensors):
            for index in range(len(flat)):
                values = []
                for move in (step, -2 * step):
                    flat[index] += move
                    values.append(float(function()))
                flat[index] += step
                found.append((values[0] - values[1]) / (2 * step))
    return found


def test_front_that_steepens_is_followed_through_its_spaces():
    given = leaves(nu=0.1)
    text = f"u_t + u*u_x = nu*u_xx; u(x, 0) = sin(x); {RING}; t in [0, 2]"

    def value():
        return symde.solve(text, given=given, tol=1e-9)(x=3.0, t=1.7)

    expected = differences(value, given.values(), 2e-5)
    assert gradients(value(), given.values()) == pytest.approx(expected, rel=1e-6)


def test_module_in_a_reaction_term():
    torch.manual_seed(0)
    module = nn.Sequential(nn.Linear(1, 3), nn.Tanh(), nn.Linear(3, 1)).double()
    text = f"u_t = u_xx/5 + f(u); u(x, 0) = cos(x); {RING}; t in [0, 1]"

    def value():
        return symde.solve(text, given={"f": module}, tol=1e-9)(x=1.0, t=0.9)

    tensors = [module[0].weight, module[2].bias]
    assert gradients(value(), tensors) == pytest.approx(differences(value, tensors), rel=1e-6)


def test_single_precision_module_in_many_equations():
    module = nn.Linear(1, 1)
    nn.init.constant_(module.weight, -0.5)
    nn.init.zeros_(module.bias)
    sol = symde.solve(chain(10, "f(y#)", "1") + "; t in [0, 2]", given={"f": module})
    expected = pytest.approx([2 / math.e, 2 * (1 - 1 / math.e)], rel=1e-6)
    assert gradients(sol["y4"](2.0), module.parameters()) == expected


def test_table_of_a_source_in_time():
    values = torch.tensor([0.0, 1.0, 1.5, 3.0], dtype=torch.float64, requires_grad=True)
    text = f"u_t = u_xx + f(t)*sin(x); u(x, 0) = 0; {RING}; t in [0, 1]"

    def value():
        return symde.solve(text, given={"f": ([0, 0.3, 0.6, 1], values)})(x=1.0, t=0.9)

    assert gradients(value(), [values]) == pytest.approx(differences(value, [values]), rel=1e-6)


def test_spot_that_moves_is_followed_through_its_meshes():
    given = leaves(D=0.01, c=0.5)
    spot = "exp(-((x - c*t)^2 + y^2)/(0.02 + 4*D*t))/(1 + 200*D*t)"
    sol = symde.solve(
        "u_t + c*u_x = D*(u_xx + u_yy); u(x, y, 0) = exp(-50*(x^2 + y^2))",
        f"u = {spot} on boundary; x^2 + y^2 < 1; t in [0, 1]",
        given=given,
        tol=1e-5,
    )
    assert len({*sol.model.bases}) > 1
    width, offset = 0.02 + 3.2 * given["D"], 0.3 - 0.8 * given["c"]
    expected = gradients(0.02 / width * exp(-(offset**2) / width), given.values())
    assert gradients(sol(x=0.3, y=0.0, t=0.8), given.values()) == pytest.approx(expected, rel=1e-4)


HEATED = f"u_t = u_xx + f(x); u(x, 0) = 0; {RING}; t in [0, 1]"
HEAT = math.sin(1) * (1 - math.exp(-1))


def test_closure_gives_a_gradient_to_each_tensor_on_the_way():
    (raw,) = leaves(raw=0.5).values()
    size = raw.exp()
    sol = symde.solve(HEATED, given={"f": lambda x: (size + raw) * sin(x)})
    expected = [HEAT, HEAT * (1 + math.exp(0.5))]
    assert gradients(sol(x=1.0, t=1.0), [size, raw]) == pytest.approx(expected, rel=1e-6)


def test_closure_with_an_autograd_function_of_its_own():
    class Heating(torch.autograd.Function):
        @staticmethod
        def forward(ctx, x, size):
            ctx.save_for_backward(x, size)
            return size * sin(x)

        @staticmethod
        def backward(ctx, gradient):
            x, size = ctx.saved_tensors
            return gradient * size * cos(x), (gradient * sin(x)).sum()

    (size,) = leaves(size=0.5).values()
    sol = symde.solve(HEATED, given={"f": lambda x: Heating.apply(x, size) + size * sin(x)})
    assert gradients(sol(x=1.0, t=1.0), [size]) == pytest.approx([2 * HEAT], rel=1e-6)


def test_closure_that_has_changed_since_the_solve_is_refused():
    (size,), factors = leaves(size=0.5).values(), [1.0]
    value = symde.solve(HEATED, given={"f": lambda x: factors[0] * size * sin(x)})(x=1.0, t=1.0)
    factors[0] = 2.0
    with pytest.raises(symde.ProblemError, match="no longer what it was"):
        value.backward()


def test_two_values_each_have_their_gradient():
    given = leaves(f=0.5)
    sol = symde.solve(HEATED.replace("f(x)", "f*sin(x)"), given=given)
    for x in (1.0, 2.0):
        expected = pytest.approx([HEAT * math.sin(x) / math.sin(1)], rel=1e-6)
        assert gradients(sol(x=x, t=1.0), given.values()) == expected


def test_second_derivative_is_refused():
    given = leaves(f=0.5)
    value = symde.solve(HEATED.replace("f(x)", "f*sin(x)"), given=given)(x=1.0, t=1.0)
    with pytest.raises(symde.ProblemError, match="first derivatives only"):
        torch.autograd.grad(value, given["f"], create_graph=True)
