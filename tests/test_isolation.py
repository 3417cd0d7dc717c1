"""A call neither depends on the global state of its libraries nor changes it."""

import subprocess
import sys

import numpy as np
import pytest
import torch
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves

import symde

DECAY = "y' = -y; y(0) = 1; t in [0, 1]"
CLASSIC = {"network": "mlp", "widths": (6,), "points": 16, "epochs": 3, "tol": 100}
CALLS = {
    "ode": ("y' = -y^2 + sqrt(2); y(0) = 1; t in [0, 1]", {}),
    "boundary": ("u'' = 2*u^3; u(0) = 1; u(1) = 1/2; x in [0, 1]", {}),
    "heat": ("u_t = u_xx; u(x, 0) = sin(x); periodic x; x in [0, 2*pi]; t in [0, 1]", {}),
    "poisson": ("lap(u) = 4; u = x^2 + y^2 on boundary; x, y in [0, 1]", {}),
    "given": (
        "y' = -f(t)*y + g(t); y(0) = 1; t in [0, 1]",
        {"given": {"f": np.cos, "g": ([0, 0.5, 1], [0, 1, 0])}},
    ),
    "adam": (DECAY, CLASSIC),
    "lbfgs": (DECAY, {**CLASSIC, "optimizer": "lbfgs"}),
    "gauss-newton": (
        "u'' = u; u(0) = u(1) = 1; x in [0, 1]",
        {**CLASSIC, "optimizer": "gauss-newton"},
    ),
}
FEATURES = {
    "region": ("-lap(u) = 4; u = 0 on boundary; x^2 + y^2 < 1; x, y in [-1, 1]", {}),
    "integral": ("y' + y = integral(exp(s - t)*y(s), s, 0, t); y(0) = 1; t in [0, 1]", {}),
    "delay": ("y' = -y(t - 1); y = 1 on t <= 0; t in [0, 2]", {}),
    "eigenproblem": ("-u'' = lam*u; u(0) = u(pi) = 0; lam ~ 3; x in [0, pi]", {}),
    "fit": (
        "y' = -k*y; k ~ 1; t in [0, 1]",
        {"data": {"t": np.linspace(0, 1, 8), "y": np.exp(-2 * np.linspace(0, 1, 8))}},
    ),
    "infinite": ("y'' = y; y(0) = 1; y(oo) = 0; x in [0, oo)", {}),
    "marching": (
        "u_t + u*u_x = 0.1*u_xx; u(x, 0) = sin(x); periodic x; x in [0, 2*pi]; t in [0, 2]",
        {"tol": 1e-5},
    ),
    "drum": (
        "-lap(u) = lam*u; u = 0 on boundary; lam ~ 5; x^2 + y^2 < 1; x, y in [-1, 1]",
        {"tol": 1e-3},
    ),
    "normalised": (
        "-u'' = lam*u; u(0) = u(pi) = 0; integral(u^2, x, 0, pi) = 1; lam ~ 3; x in [0, pi]",
        {},
    ),
    "time in a region": (
        "u_t = lap(u); u = x^2 + 2*t on boundary; u = x^2 at t = 0; x^2 + y^2 < 1; "
        "x, y in [-1, 1]; t in [0, 1]",
        {"tol": 1e-3},
    ),
    "fit in a region": (
        "-lap(u) = k; u = 0 on boundary; k ~ 1; x^2 + y^2 < 1; x, y in [-1, 1]",
        {"data": {"x": [0, 0.5, 0], "y": [0, 0, 0.5], "u": [1, 0.75, 0.75]}, "tol": 1e-3},
    ),
    "materials": (
        "div(where(x*y > 0, 3, 1)*grad(u)) = delta(x + 0.5)*delta(y); x^2 + y^2 < 1; "
        "u = exp(-x^2) on boundary and y > 0; u_n + u = mean(u) on rest",
        {"tol": 1e-2},
    ),
    "parts": (
        "r = sqrt(x^2 + y^2); r < 1; -lap(A) = 1 on r < 0.5; lap(B) = 0 on r > 0.5; "
        "A = B on r = 0.5; A_n + B_n = 0 on r = 0.5; B = 0 on rest",
        {"tol": 1e-3},
    ),
    "flow": (
        "u*u_x + v*u_y + p_x = lap(u); u*v_x + v*v_y + p_y = lap(v); u_x + v_y = 0; "
        "x^2 + y^2 < 1; (u, v) = (-y, x) on boundary",
        {"tol": 1e-3},
    ),
    "no stiffness at rest": (
        "-div((u_x^2 + u_y^2)*grad(u)) = 4*(x^2 + y^2); u = 0 on boundary; x^2 + y^2 < 1",
        {"tol": 1e-2},
    ),
    "fredholm": ("u = x + integral(x*s*u(s)^2, s, 0, 1)/4; x in [0, 1]", {}),
    "jump": ("(where(x < 0.5, 1, 2)*u')' = 1; u(0) = u(1) = 0; x in [0, 1]", {}),
    "unknown end": ("y'' = -1; y(0) = y(T) = 0; y'(0) = 1; T ~ 1.5; t in [0, T]", {}),
    "complex": ("y' = I*y; y(0) = 1; t in [0, 1]", {}),
    "rest": ("y' = -sqrt(y - 1); y(0) = 1; t in [0, 1]", {}),
    "steep": ("y' = -1e20*(y - t); y(0.25) = 3; t in [0.25, 1]", {}),
    "growth": ("u_t = u_xx; u(x, 0) = x^2; x in (-oo, oo); t in [0, 1]", {"tol": 1e-4}),
}
each_call = pytest.mark.parametrize("call", CALLS)

STATE = """
import pickle
import matplotlib, numpy as np, torch

matplotlib.use("Agg")

def state():
    return {
        "torch generator": torch.get_rng_state().tolist(),
        "dtype": torch.get_default_dtype(),
        "device": torch.get_default_device(),
        "threads": torch.get_num_threads(),
        "grad": torch.is_grad_enabled(),
        "deterministic": torch.are_deterministic_algorithms_enabled(),
        "matmul": torch.get_float32_matmul_precision(),
        "numpy generator": pickle.dumps(np.random.get_state()),
        "numpy errors": np.geterr(),
        "numpy printing": np.get_printoptions(),
        "matplotlib": dict(matplotlib.rcParams),
    }

before = state()
import symde
text = "y' = -y; y(0) = 1; t in [0, 1]"
sol = symde.solve(text)
sol["y_t"](0.5), sol.compare(), sol.plot(), symde.compile(text)
symde.solve(text, network="mlp", epochs=1, tol=100)
changed = [name for name, value in state().items() if value != before[name]]
assert not changed, changed
"""


# Real tensors forget the index, so the mode keeps track of them by their storage.
AWAY = torch.device("cpu", 1)
# These take their indices from the CPU, or copy from it.
LENIENT = {"__getitem__", "__setitem__", "index_put_", "copy_"}
# These read no values of their second tensor.
SHAPE_ONLY = {"view_as", "expand_as", "reshape_as", "_has_compatible_shallow_copy_type"}


def is_away(tensor):
    return getattr(tensor.untyped_storage(), "is_away", False)


class SecondDevice(TorchFunctionMode):
    """Tensors on `AWAY` mix with no others but scalars, and must come back to reach NumPy."""

    def __init__(self):
        super().__init__()
        self.calls = 0

    def __torch_function__(self, func, types, args=(), kwargs=None):
        kwargs, name = kwargs or {}, getattr(func, "__name__", "")
        tensors = [x for x in tree_leaves((args, kwargs)) if isinstance(x, torch.Tensor)]
        if name in SHAPE_ONLY or name.startswith("new_") or name == "__set__":
            tensors = tensors[:1]
        away = any(map(is_away, tensors))
        self.calls += away
        if name == "__get__":
            if func.__self__.__name__ == "grad" and away and (grad := func(*args)) is not None:
                grad.untyped_storage().is_away = True
            own = {"device": AWAY, "is_cpu": False} if away else {}
            return own.get(func.__self__.__name__, func(*args))
        if away and name in ("numpy", "__array__") and not kwargs.get("force"):
            raise TypeError("A tensor of the second device cannot be read by NumPy.")
        target = self._target(name, args, kwargs)
        mixed = target is None and away and any(x.ndim and not is_away(x) for x in tensors)
        if mixed and not self._may_mix(name, args):
            raise RuntimeError(f"{name} found tensors on two devices.")
        result = func(*args, **kwargs)
        if name in LENIENT:
            away = is_away(args[0])
        wanted = away if target is None else target == AWAY
        if target is not None and isinstance(result, torch.Tensor) and is_away(result) != wanted:
            # A move makes a copy.
            leaf = result.is_leaf and result.requires_grad
            result = result.detach().clone().requires_grad_() if leaf else result.clone()
        for tensor in tree_leaves(result) if wanted else ():
            if isinstance(tensor, torch.Tensor):
                tensor.untyped_storage().is_away = True
        return result

    @staticmethod
    def _target(name, args, kwargs):
        """The device that a call names, if it names one."""
        if name == "cpu":
            return torch.device("cpu")
        named = [kwargs.get("device"), *(args[1:] if name == "to" else ())]
        for own in named:
            if isinstance(own, torch.Tensor):
                return AWAY if is_away(own) else torch.device("cpu")
            if isinstance(own, str | torch.device):
                return torch.device(own)
        return None

    @staticmethod
    def _may_mix(name, args):
        """Copies cross devices, and indices may come from the CPU."""
        if name == "__setitem__" and isinstance(args[2], torch.Tensor) and not is_away(args[2]):
            is_copy = not any(isinstance(x, torch.Tensor) for x in tree_leaves(args[1]))
            return is_away(args[0]) and (is_copy or not args[2].ndim)
        return name == "copy_" or (name in LENIENT and is_away(args[0]))


def outcome(call, **more):
    text, settings = (CALLS | FEATURES)[call]
    sol = symde.solve(text, **settings, **more)
    point = {variable.name: 0.3 for variable in sol.problem.variables}
    name = next(unknown.name for unknown in sol.problem.unknowns if unknown.variables)
    slope = sol[f"{name}_{min(point)}"]
    flux = sol[f"integral({name}_n on boundary)"] if call == "materials" else None
    return np.nan_to_num(sol(**point)).tolist(), slope(**point), sol.error, sol.history, flux


def run(script):
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def test_importing_and_calling_change_no_global_state():
    run(STATE)


def test_reading_a_problem_does_not_import_torch():
    run(f"import sys, symde; symde.parse({DECAY!r}); assert 'torch' not in sys.modules")


@each_call
def test_same_text_gives_the_same_result_whatever_the_seed(call):
    first = outcome(call)
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(1)
        assert outcome(call) == first


@each_call
@pytest.mark.parametrize("mode", [torch.no_grad, torch.inference_mode])
def test_result_is_the_same_with_autograd_switched_off(call, mode):
    with mode():
        inside = outcome(call)
        assert not torch.is_grad_enabled()
    assert inside == outcome(call)


@pytest.mark.parametrize("call", CALLS | FEATURES)
def test_every_tensor_is_made_on_the_chosen_device(call):
    # A tensor that fell to the default device would hold no values.
    with torch.device("meta"):
        chosen = outcome(call, device="cpu")
    assert chosen == outcome(call, device="cpu")


@pytest.mark.parametrize("call", CALLS | FEATURES)
def test_no_tensor_of_a_second_device_meets_the_cpu(call):
    with SecondDevice() as mode:
        away = outcome(call, device=AWAY)
    assert mode.calls > 100
    assert away[0] == pytest.approx(outcome(call, device="cpu")[0])


@pytest.mark.parametrize(
    "slip",
    [
        lambda away, home: away + home,
        lambda away, home: torch.bucketize(away[1:] * 2, home),
        lambda away, home: home[away.long()],
        lambda away, home: away.sum().numpy(),
        lambda away, home: np.asarray(away.to(torch.float32)),
    ],
)
def test_the_second_device_objects_as_a_gpu_does(slip):
    with SecondDevice():
        away, home = torch.zeros(3, device=AWAY), torch.zeros(3)
        assert not (away.cpu() + home).numpy().any()
        with pytest.raises((RuntimeError, TypeError), match="device"):
            slip(away, home)


@pytest.mark.parametrize("each", [None, {"a": [1.0, 2.0]}])
@pytest.mark.parametrize(
    "text",
    [
        "y'' = -k*y; y(0) = 1; y'(0) = a; t in [0, 1]",
        "u_t = k*u_xx; u(x, 0) = a*sin(x); u = 0 on boundary; x in [0, pi]; t in [0, 1]",
    ],
)
def test_members_and_gradients_stay_on_their_device(text, each):
    def value(**options):
        k = torch.tensor(0.5, dtype=torch.float64)
        given = {"k": k.requires_grad_()} | ({} if each else {"a": 1})
        sol = symde.solve(text, given=given, each=each, **options)
        return sol(*[0.3] * len(sol.problem.variables)).sum().item()

    plain = value()
    with SecondDevice() as mode:
        assert value(device=AWAY) == pytest.approx(plain)
    assert mode.calls > 100
