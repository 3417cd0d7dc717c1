"""`each` and gradients, beside torchdiffeq and Diffrax: the least time to reach an error."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from time import perf_counter
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

import symde
from benchmarks.command import command
from benchmarks.markdown import figure, table

METHOD = """\
The error is the relative L2 error of the worst member at 50 times, or that of the gradient. The
truth is a run of torchdiffeq at 1e-12. Each solver's method and tolerance are chosen with the true
error in hand. Diffrax's compiling is not counted. A ratio is the peer's time over symde's."""
ERROR = 1e-6
TOLERANCES = [10.0 ** (-k / 2) for k in range(7, 23)]
HUNT = "x' = a*x - b*x*y; y' = d*x*y - c*y; x(0) = 1; y(0) = 1; t in [0, 10]"
LEARNT = """
    x' = x*(1 - x/4) - y*x*f(x); y' = y*(x*f(x) - 0.4); x(0) = 3; y(0) = 0.3; t in [0, 20]
"""
LINES = {
    "Fisher's equation": (
        "u_t = k*u_xx + 3*u*(1 - u); u(x, 0) = 0.3 + 0.2*cos(pi*x); u_x = 0 on boundary;"
        "x in [0, 1]; t in [0, 2]",
        (0.02, 0.1),
    ),
    "Burgers' equation": (
        "u_t + u*u_x = k*u_xx; u(x, 0) = -sin(pi*x); u = 0 on boundary; x in [-1, 1]; t in [0, 1]",
        (0.1, 0.3),
    ),
}

Run = Callable[[], np.ndarray]
Row = tuple[str, ...]


def main() -> None:
    parser = command("benchmarks.batches", __doc__)
    parser.add_argument("--members", type=int, default=10_000)
    parser.add_argument("--device", default="cpu")
    options = parser.parse_args()
    rows = [*_hunts(options.members, options.device), *_step(), *_lines(options.device)]
    print(f"{METHOD}\n\n{table(('problem', 'peer', 'peer (s)', 'symde (s)', 'ratio'), rows)}")


def _seconds(run: Callable[[], object]) -> float:
    begun = perf_counter()
    run()
    return perf_counter() - begun


def _quickest(runs: Iterable[Run], truth: np.ndarray) -> float:
    """The time of the first run that is accurate. Values have the members first."""
    for run in runs:
        misses, sizes = (
            np.linalg.norm(a.reshape(len(a), -1), axis=1) for a in (run() - truth, truth)
        )
        if (misses <= ERROR * sizes).all():
            return min(_seconds(run) for _ in range(3))
    return np.inf


def _row(problem: str, peer: str, theirs: float, ours: float) -> Row:
    return problem, peer, figure(theirs), figure(ours), figure(theirs / ours)


def _hunts(members: int, device: str) -> Iterator[Row]:
    from torchdiffeq import odeint

    draws = np.random.default_rng(0).uniform([1, 0.8, 2.5, 0.8], [2, 1.2, 3.5, 1.2], (members, 4))
    a, b, c, d = torch.tensor(draws.T.copy(), device=device)
    times = np.linspace(0, 10, 50)

    def rates(_: Tensor, z: Tensor) -> Tensor:
        return torch.stack([z[0] * (a - b * z[1]), z[1] * (d * z[0] - c)])

    def theirs(method: str, tol: float) -> np.ndarray:
        start, at = a.new_ones(2, members), a.new_tensor(times)
        return odeint(rates, start, at, rtol=tol, atol=tol, method=method).cpu().numpy().T

    def ours(tol: float) -> np.ndarray:
        each = dict(zip("abcd", draws.T, strict=True))
        return np.stack(symde.solve(HUNT, each=each, tol=tol, device=device)(times), axis=1)

    truth, name = theirs("dopri5", 1e-12), f"{members:,} predator-prey solves"
    seconds = _quickest((partial(ours, own) for own in TOLERANCES), truth)
    best = min(
        _quickest((partial(theirs, method, own) for own in TOLERANCES), truth)
        for method in ("dopri5", "dopri8")
    )
    yield _row(name, "torchdiffeq", best, seconds)
    yield _row(name, "Diffrax", _diffrax(draws, times, truth), seconds)


def _diffrax(draws: np.ndarray, times: np.ndarray, truth: np.ndarray) -> float:
    import diffrax
    import jax

    jax.config.update("jax_enable_x64", True)
    term = diffrax.ODETerm(
        lambda _, z, p: jax.numpy.stack([z[0] * (p[0] - p[1] * z[1]), z[1] * (p[3] * z[0] - p[2])])
    )

    def one(solver: Any, tol: Any, row: Any) -> Any:
        options = {
            "saveat": diffrax.SaveAt(ts=times),
            "stepsize_controller": diffrax.PIDController(tol, tol),
        }
        return diffrax.diffeqsolve(
            term, solver, 0, 10, None, jax.numpy.ones(2), row, **options
        ).ys.T

    def best(solver: Any) -> float:
        solve = jax.jit(jax.vmap(partial(one, solver), (None, 0)))
        return _quickest(
            (lambda own=own: np.asarray(solve(own, draws)) for own in TOLERANCES), truth
        )

    return min(best(diffrax.Tsit5()), best(diffrax.Dopri8()))


class _Rates(nn.Module):
    def __init__(self, f: nn.Module) -> None:
        super().__init__()
        self.f = f

    def forward(self, _: Tensor, z: Tensor) -> Tensor:
        eaten = z[0] * self.f(z[:1])[0]
        return torch.stack([z[0] * (1 - z[0] / 4) - z[1] * eaten, z[1] * (eaten - 0.4)])


def _step() -> Iterator[Row]:
    """The values and the gradient, after the weights have moved as in a step of training."""
    from torchdiffeq import odeint_adjoint

    torch.manual_seed(0)
    f = nn.Sequential(nn.Linear(1, 8), nn.Tanh(), nn.Linear(8, 1), nn.Sigmoid()).double()
    times = torch.linspace(0, 20, 80, dtype=torch.float64)
    last = symde.solve(LEARNT, given={"f": f})
    with torch.no_grad():
        for own in f.parameters():
            own += 0.01 * torch.randn_like(own)

    def gradient(values: Tensor) -> np.ndarray:
        parts = torch.autograd.grad((values - 1).square().mean(), [*f.parameters()])
        return torch.cat([own.flatten() for own in parts]).numpy()[None]

    def theirs(method: str, tol: float) -> np.ndarray:
        start = times.new_tensor([3, 0.3])
        return gradient(odeint_adjoint(_Rates(f), start, times, rtol=tol, atol=tol, method=method))

    def ours(tol: float) -> np.ndarray:
        return gradient(
            torch.stack(symde.solve(LEARNT, given={"f": f}, start=last, tol=tol)(times))
        )

    truth = theirs("dopri5", 1e-12)
    best = min(
        _quickest((partial(theirs, method, own) for own in TOLERANCES), truth)
        for method in ("dopri5", "dopri8")
    )
    seconds = _quickest((partial(ours, own) for own in TOLERANCES), truth)
    yield _row("a step of learning a missing term", "torchdiffeq's adjoint", best, seconds)


def _lines(device: str) -> Iterator[Row]:
    """At the default tolerance. The loop is timed on every fiftieth member."""
    for name, (text, ends) in LINES.items():
        ks = np.linspace(*ends, 1000)
        loop = 50 * sum(_seconds(partial(symde.solve, text, given={"k": k})) for k in ks[25::50])
        seconds = _seconds(partial(symde.solve, text, each={"k": ks}, device=device))
        yield _row(f"1,000 solves of {name}", "a loop of symde", loop, seconds)


if __name__ == "__main__":
    main()
