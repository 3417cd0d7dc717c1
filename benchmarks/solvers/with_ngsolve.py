"""NGSolve: curved elements of high order, from the geometry to the answer, meshing included."""

import ctypes
from collections.abc import Callable, Iterator
from functools import cache, partial
from importlib.util import find_spec
from inspect import signature
from pathlib import Path

import ngsolve as ng
import numpy as np
import torch

from benchmarks import equations
from benchmarks.arrays import Array
from benchmarks.measure import Answer, Ladder, Limits, Run, Solve, sweep
from benchmarks.problems import Problem
from benchmarks.solvers import ngsolve_methods as methods

# Room for the matrices of one element of high degree.
HEAP_BYTES = 100_000_000
# Newton's method starts from the flow at a low degree, which is solved to this relative step.
KOVASZNAY_START, CYLINDER_START, START_TOLERANCE = 4, 2, 3e-2


def runs(problem: Problem, limits: Limits) -> Iterator[Run]:
    return sweep(problem, [ladder(problem)] if problem.name in SETUPS else [], limits)


def ladder(problem: Problem) -> Ladder:
    """The problem's settings, from coarse to fine, after an untimed solve of the first."""
    method, settings = SETUPS[problem.name]
    solve(problem, *settings[0])
    names = list(signature(method).parameters)[1:]
    for setting in settings:
        label = ", ".join(f"{name}={value:g}" for name, value in zip(names, setting, strict=False))
        yield label, partial(solve, problem, *setting)


def solve(problem: Problem, *setting: float) -> Answer:
    return threaded(partial(SETUPS[problem.name][0], problem, *setting))


def threaded(work: Solve) -> Answer:
    """On as many threads as symde has."""
    _serial_blas()
    ng.SetNumThreads(torch.get_num_threads())
    ng.SetHeapSize(HEAP_BYTES)
    with ng.TaskManager():
        return work()


@cache
def _serial_blas() -> None:
    """NGSolve's own copy of OpenBLAS would start threads that compete with its tasks."""
    package = find_spec("ngsolve_openblas")
    if package and package.origin:
        for library in Path(package.origin).parent.glob("libopenblas*"):
            ctypes.CDLL(str(library)).openblas_set_num_threads(1)


def _poisson(problem: Problem, degree: int, cells: int) -> Answer:
    source = equations.poisson_source(ng.x, ng.y, ng)
    return partial(
        methods.values, methods.dirichlet(methods.grid(problem, cells), degree, source=source)
    )


def _helmholtz(problem: Problem, degree: int, cells: int) -> Answer:
    k = equations.WAVENUMBER
    edge = ng.sin(k * (0.6 * ng.x + 0.8 * ng.y))
    mesh = methods.grid(problem, cells)
    return partial(methods.values, methods.dirichlet(mesh, degree, edge=edge, shift=k**2))


def _kovasznay(problem: Problem, degree: int, cells: int, tolerance: float) -> Answer:
    viscosity = equations.KOVASZNAY_VISCOSITY
    m = 0.5 / viscosity - np.hypot(0.5 / viscosity, 2 * np.pi)
    wake, angle = ng.exp(m * ng.x), 2 * np.pi * ng.y
    edge = ng.CF((1 - wake * ng.cos(angle), m / (2 * np.pi) * wake * ng.sin(angle)))
    mesh = methods.grid(problem, cells)
    start, _ = methods.flow(mesh, KOVASZNAY_START, viscosity, edge, None, START_TOLERANCE)
    state, _ = methods.flow(mesh, degree, viscosity, edge, None, tolerance, start)

    def answer(x: Array, y: Array) -> list[Array]:
        velocity, (p,) = (methods.values(part, x, y) for part in state.components)
        # The pressure's level is set by its mean, the best case for the elements.
        return [*velocity, p + np.mean(problem.solution(x, y)[2] - p)]

    return answer


def _disc(problem: Problem, degree: int, size: float) -> Answer:
    source = equations.disc_source(ng.x, ng.y, ng)
    return partial(
        methods.values, methods.dirichlet(methods.disc(size, degree), degree, source=source)
    )


def _drum(problem: Problem, degree: int, size: float) -> Answer:
    value = methods.eigenvalue(methods.disc(size, degree), degree, equations.DRUM_GUESS, 1e-7)
    return lambda x, y: np.full_like(x, value)


def _four_holes(problem: Problem, degree: int, size: float, hole_size: float) -> Answer:
    mesh = methods.plate(problem, size, hole_size, degree, grading=0.7)
    edge = mesh.BoundaryCF({"hole": 0}, default=1)
    return partial(methods.values, methods.dirichlet(mesh, degree, edge=edge))


def _cylinder(
    problem: Problem, degree: int, size: float, hole_size: float, grading: float, tolerance: float
) -> Answer:
    mesh = methods.plate(problem, size, hole_size, degree, grading)
    height, viscosity = ng.y / equations.CHANNEL_WIDTH, equations.CHANNEL_VISCOSITY
    inflow = ng.CF((4 * equations.PEAK_INFLOW * height * (1 - height), 0))
    edge = mesh.BoundaryCF({"left": inflow}, default=ng.CF((0, 0)))
    start, _ = methods.flow(mesh, CYLINDER_START, viscosity, edge, "right", START_TOLERANCE)
    state, residual = methods.flow(mesh, degree, viscosity, edge, "right", tolerance, start)
    # The force is the residual, tested with a field that is a unit vector on the cylinder.
    test = ng.GridFunction(state.space)
    test.components[0].Set(ng.CF((1, 0)), definedon=mesh.Boundaries("hole"))
    drag = -equations.DRAG_PER_FORCE * ng.InnerProduct(residual.vec, test.vec)
    return lambda x, y: np.full_like(x, drag)


def _porous_cube(
    problem: Problem, degree: int, size: float, per_radius: float, tolerance: float
) -> Answer:
    mesh = methods.cube(problem.holes, size, per_radius, degree)
    edge = equations.cavity_potential(ng.x, ng.y, ng.z, ng).Compile()
    return partial(methods.values, methods.dirichlet(mesh, degree, edge=edge, krylov=tolerance))


# The arguments of each method, from coarse to fine. Of a wider search, these are the quickest
# to their errors. A tolerance is as loose as it can be without adding to the error.
SETUPS: dict[str, tuple[Callable[..., Answer], list[tuple[float, ...]]]] = {
    "poisson": (_poisson, [(4, 1), (6, 1), (8, 1), (10, 1)]),
    "helmholtz": (_helmholtz, [(12, 8), (14, 8), (16, 8), (16, 10), (18, 8)]),
    "kovasznay": (_kovasznay, [(8, 2, 1e-2), (10, 2, 1e-2), (12, 2, 1e-3), (14, 2, 1e-4)]),
    "disc": (_disc, [(6, 0.8), (8, 0.8), (10, 0.8), (12, 0.8)]),
    "drum": (_drum, [(4, 0.6), (6, 0.6), (8, 0.6), (10, 0.8)]),
    "four-holes": (_four_holes, [(degree, 0.15, 0.1) for degree in (4, 5, 6, 8, 10, 12, 14)]),
    "cylinder": (
        _cylinder,
        [
            (4, 0.4, 0.025, 0.5, 1e-3),
            (5, 0.4, 0.025, 0.5, 1e-3),
            (6, 0.4, 0.025, 0.3, 1e-3),
            (6, 0.2, 0.015, 0.3, 1e-3),
            (8, 0.4, 0.025, 0.3, 1e-5),
            (10, 0.2, 0.025, 0.3, 1e-5),
        ],
    ),
    "porous-cube": (
        _porous_cube,
        [
            (4, 0.2, 1.7, 1e-4),
            (5, 0.25, 1.4, 1e-4),
            (5, 0.17, 1.7, 1e-5),
            (6, 0.25, 1.7, 3e-5),
            (6, 0.2, 1.7, 1e-5),
            (7, 0.2, 1.7, 3e-6),
            (7, 0.17, 1.7, 3e-6),
            (8, 0.2, 1.7, 1e-6),
        ],
    ),
}
