"""py-pde: second-order differences, compiled by Numba. Compiling is not timed, for any grid."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np
import pde
from scipy import sparse
from scipy.integrate import solve_ivp
from scipy.interpolate import RectBivariateSpline, make_interp_spline

from benchmarks import equations
from benchmarks.arrays import Array
from benchmarks.equations import PROFILES, snapshot_index, snapshot_times
from benchmarks.measure import Answer, Ladder, Limits, Run, sweep
from benchmarks.problems import Problem

POISSON_CELLS = (32, 64, 128, 256, 512, 1024)
CELLS = (256, 1024, 4096, 8192, 16384, 32768, 65536, 131072, 262144)

Operator = Callable[[Array], Array]


@dataclass(frozen=True)
class Evolution:
    """`rate` takes the operators d/dx and d²/dx², and then each field."""

    rate: Callable[..., Array]
    method: str
    # The error in space times the square of the cells, from which the tolerance in time follows.
    constant: float
    periodic: bool = False
    fields: int = 1


EVOLUTIONS = {
    "burgers": Evolution(
        lambda d, dd, u: equations.BURGERS_VISCOSITY * dd(u) - d(u * u) / 2, "LSODA", 100
    ),
    "allen-cahn": Evolution(
        lambda d, dd, u: equations.ALLEN_CAHN_DIFFUSION * dd(u) + 5 * (u - u * u * u),
        "BDF",
        1,
        periodic=True,
    ),
    "kdv": Evolution(
        lambda d, dd, u: -d(u * u / 2 + equations.KDV_DISPERSION * dd(u)),
        "Radau",
        3000,
        periodic=True,
    ),
    "heat": Evolution(lambda d, dd, u: equations.HEAT_DIFFUSION * dd(u), "LSODA", 1),
    "wave": Evolution(lambda d, dd, u, v: np.concatenate([v, dd(u)]), "Radau", 10, fields=2),
}


def runs(problem: Problem, limits: Limits) -> Iterator[Run]:
    return sweep(problem, [_ladder(problem)], limits)


def _ladder(problem: Problem) -> Ladder:
    if problem.name == "poisson":
        _poisson(problem, 8)
        yield from ((f"{n}×{n} cells", partial(_poisson, problem, n)) for n in POISSON_CELLS)
    if evolution := EVOLUTIONS.get(problem.name):
        for cells in CELLS:
            grid = pde.CartesianGrid([problem.ranges["x"]], cells, periodic=evolution.periodic)
            (x,) = grid.axes_coords
            start = np.zeros((evolution.fields, cells))
            start[0] = PROFILES[problem.name](x)
            rate = partial(evolution.rate, _operator(grid, "d_dx"), _operator(grid, "laplace"))
            solve = partial(_evolve, problem, evolution, rate, x, start)
            yield f"{cells} cells, {evolution.method}", solve


def _operator(grid: pde.CartesianGrid, name: str) -> Operator:
    """The bare stencil. With its conditions, or in a `pde.PDE`, it compiles for many seconds."""
    stencil = grid.make_operator_no_bc(name, backend="numba")
    padded, (periodic,) = np.zeros(grid.shape[0] + 2), grid.periodic

    def apply(u: Array) -> Array:
        padded[1:-1] = u
        padded[0], padded[-1] = (u[-1], u[0]) if periodic else (-u[0], -u[-1])
        out = np.empty(len(u))
        stencil(padded, out)
        return out

    apply(np.zeros(grid.shape))
    return apply


def _evolve(
    problem: Problem, evolution: Evolution, rate: Callable[..., Array], x: Array, start: Array
) -> Answer:
    """py-pde's own SciPy solver restarts at every snapshot, so this calls `solve_ivp` once."""
    _, end = problem.ranges["t"]
    tol = min(1e-4, evolution.constant / len(x) ** 2 / 10)
    result = solve_ivp(
        lambda t, y: rate(*y.reshape(start.shape)),
        (0, end),
        start.flatten(),
        evolution.method,
        t_eval=snapshot_times(end),
        rtol=tol,
        atol=tol,
        **_structure(evolution, len(x)),
    )

    def answer(at: Array, t: Array) -> Array:
        rows, values = snapshot_index(t, end), np.empty_like(at)
        for row, u in enumerate(result.y[: len(x)].T):
            values[rows == row] = make_interp_spline(x, u, check_finite=False)(at[rows == row])
        return values

    return answer


def _structure(evolution: Evolution, cells: int) -> dict[str, object]:
    """Tell the implicit method which entries of the Jacobian can be other than zero."""
    if evolution.method == "LSODA":
        return {"lband": 1, "uband": 1}
    offsets = [-2, -1, 0, 1, 2, 1 - cells, 2 - cells, cells - 2, cells - 1]
    band = sparse.diags([1.0] * len(offsets), offsets, shape=(cells, cells))
    return {"jac_sparsity": sparse.kron(np.ones((evolution.fields,) * 2), band, "csc")}


def _poisson(problem: Problem, cells: int) -> Answer:
    grid = pde.CartesianGrid(list(problem.ranges.values()), cells)
    source = pde.ScalarField(grid, -equations.poisson_source(*np.moveaxis(grid.cell_coords, -1, 0)))
    u = pde.solve_poisson_equation(source, {"value": 0})
    box = np.ravel(grid.axes_bounds)
    return lambda x, y: RectBivariateSpline(*grid.axes_coords, u.data, bbox=box).ev(x, y)
