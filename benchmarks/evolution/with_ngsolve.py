"""NGSolve: curved elements of high order, and an exponential integrator in a Krylov space.

Both problems are linear with constant coefficients, so one condensed factorisation and one run of
Lanczos's method give all times, in far fewer solves than a Runge-Kutta method takes.
"""

from collections.abc import Callable
from functools import cache, partial

import ngsolve as ng
import numpy as np
from ngsolve import Grad, InnerProduct, ds, dx
from scipy.linalg import eigh_tridiagonal

from benchmarks.arrays import Array
from benchmarks.evolution.problems import STRUCK_DRUM, Evolution
from benchmarks.measure import Answer, Solve
from benchmarks.solvers import ngsolve_methods as methods
from benchmarks.solvers.with_ngsolve import threaded


def prepare(problem: Evolution, **setting: float) -> Solve:
    method = {"heated-holes": _heated_holes, "struck-drum": _struck_drum}[problem.name]
    return partial(threaded, partial(method, problem, **setting))


@cache
def warm_up() -> None:
    prepare(STRUCK_DRUM, degree=3, size=0.5, solves=3, shift=0.1)()


def _heated_holes(
    problem: Evolution, degree: int, size: float, solves: int, shift: float
) -> Answer:
    mesh = methods.plate(problem, size, size / 2, degree, grading=0.7)
    space = ng.H1(mesh, order=degree)
    u, v = space.TnT()
    shifted = (u * v + shift * Grad(u) * Grad(v)) * dx + shift * u * v * ds
    load = mesh.BoundaryCF({"hole": 5}, default=0.1) * v * ds
    return _evolved(
        problem, space, shifted, load, solves, shift, lambda rate, t: -np.expm1(-rate * t) / rate
    )


def _struck_drum(problem: Evolution, degree: int, size: float, solves: int, shift: float) -> Answer:
    space = ng.H1(methods.disc(size, degree), order=degree, dirichlet=".*")
    u, v = space.TnT()
    shifted = (u * v + shift * Grad(u) * Grad(v)) * dx
    pulse = ng.exp(-60 * ((ng.x - 0.3) * (ng.x - 0.3) + ng.y * ng.y))
    load = pulse * v * dx(bonus_intorder=4)
    return _evolved(
        problem, space, shifted, load, solves, shift, lambda rate, t: np.cos(np.sqrt(rate) * t)
    )


def _evolved(
    problem: Evolution,
    space: ng.FESpace,
    shifted: methods.Field,
    load: methods.Field,
    solves: int,
    shift: float,
    response: Callable[[Array, Array], Array],
) -> Answer:
    """Each mode of the load, times the `response` of its eigenvalue at each time.

    `shifted` is the mass plus `shift` times the stiffness.
    """
    u, v = space.TnT()
    form = ng.BilinearForm(space, symmetric=True, condense=True)
    form += shifted
    form.Assemble()
    inverse = methods.uncondensed(form, form.mat.Inverse(space.FreeDofs(True), "sparsecholesky"))
    mass = ng.BilinearForm(u * v * dx).Assemble().mat
    basis, diagonal, norms = _lanczos(inverse, mass, ng.LinearForm(load).Assemble().vec, solves)
    ritz, modes = eigh_tridiagonal(diagonal, norms[1:])
    shares = response((1 / ritz - 1) / shift, problem.times[:, None]) * norms[0] * modes[0] / ritz
    snapshots = shares @ modes.T @ basis

    def answer(x: Array, y: Array, t: Array) -> Array:
        field, values = ng.GridFunction(space), np.empty_like(t)
        for index, weights in enumerate(snapshots):
            now = problem.snapshot_of(t) == index
            field.vec.FV().NumPy()[:] = weights
            values[now] = methods.values(field, x[now], y[now])[0]
        return values

    return answer


def _lanczos(
    inverse: ng.BaseMatrix, mass: ng.BaseMatrix, load: ng.BaseVector, count: int
) -> tuple[Array, Array, Array]:
    """For `inverse @ mass`, from `inverse * load`: the vectors, the diagonal, and their norms."""
    basis, diagonal, norms = np.empty((count, len(load))), np.empty(count), np.empty(count)
    before, now, ahead, weighted = (load.CreateVector() for _ in range(4))
    now[:] = 0
    ahead.data = inverse * load
    for k in range(count):
        weighted.data = mass * ahead
        norms[k] = norm = InnerProduct(ahead, weighted) ** 0.5
        before, now = now, before
        now.data = (1 / norm) * ahead
        basis[k] = now.FV().NumPy()
        weighted *= 1 / norm
        ahead.data = inverse * weighted
        ahead.data -= norm * before
        diagonal[k] = along = InnerProduct(ahead, weighted)
        ahead.data -= along * now
    return basis, diagonal, norms
