"""Meshes and solvers in NGSolve. Every matrix that is inverted is statically condensed."""

from collections.abc import Iterable
from typing import Any

import ngsolve as ng
import numpy as np
from netgen import occ
from netgen.geom2d import SplineGeometry
from ngsolve import Grad, InnerProduct, div, dx
from ngsolve.meshes import MakeStructured2DMesh

from benchmarks.arrays import Array
from benchmarks.equations import Ball
from benchmarks.problems import Problem

MOST_STEPS = 40
PLACING_STEPS = 4
# A Jacobian is kept while each step is at most this fraction of the one before.
KEPT_CONTRACTION = 0.3

# NGSolve's coefficient functions, forms and vectors have no common type.
Field = Any


def grid(problem: Problem, cells: int) -> ng.Mesh:
    """Equal quadrilaterals over the problem's ranges."""
    (left, right), (low, high) = problem.ranges.values()
    return MakeStructured2DMesh(
        nx=cells,
        ny=cells,
        mapping=lambda x, y: (left + (right - left) * x, low + (high - low) * y),
    )


def disc(size: float, degree: int) -> ng.Mesh:
    shape = occ.Circle((0, 0), 1).Face()
    return _curved(
        occ.OCCGeometry(shape, dim=2).GenerateMesh(maxh=size, curvaturesafety=0.5), degree
    )


def plate(problem: Problem, size: float, hole_size: float, degree: int, grading: float) -> ng.Mesh:
    shape = SplineGeometry()
    low, high = zip(problem.ranges["x"], problem.ranges["y"], strict=True)
    shape.AddRectangle(low, high, bcs=("wall", "right", "wall", "left"))
    for *centre, radius in problem.holes:
        shape.AddCircle(centre, radius, leftdomain=0, rightdomain=1, bc="hole", maxh=hole_size)
    return _curved(shape.GenerateMesh(maxh=size, grading=grading, curvaturesafety=0.1), degree)


def cube(cavities: Iterable[Ball], size: float, per_radius: float, degree: int) -> ng.Mesh:
    shape = occ.Box((0, 0, 0), (1, 1, 1))
    for *centre, radius in cavities:
        shape -= occ.Sphere(occ.Pnt(*centre), radius)
    geometry = occ.OCCGeometry(shape)
    return _curved(
        geometry.GenerateMesh(maxh=size, curvaturesafety=per_radius, grading=0.5), degree
    )


def _curved(flat: Any, degree: int) -> ng.Mesh:
    mesh = ng.Mesh(flat)
    mesh.Curve(degree)
    return mesh


def dirichlet(
    mesh: ng.Mesh,
    degree: int,
    *,
    edge: Field = None,
    source: Field = None,
    shift: float = 0,
    krylov: float | None = None,
) -> ng.GridFunction:
    """-lap(u) - shift*u = source, u = edge. By Cholesky, or by BDDC and CG to `krylov`."""
    space = ng.H1(mesh, order=degree, dirichlet=".*")
    form = _helmholtz_form(space, shift)
    bddc = ng.Preconditioner(form, "bddc", inverse="sparsecholesky") if krylov else None
    form.Assemble()
    if bddc is None:
        inverse = form.mat.Inverse(space.FreeDofs(True), "sparsecholesky")
    else:
        inverse = ng.CGSolver(form.mat, bddc.mat, printrates=False, tol=krylov, maxiter=500)
    u = ng.GridFunction(space)
    if edge is not None:
        u.Set(edge, ng.BND)
        u.vec.data -= inverse * (form.mat * u.vec).Evaluate()
        u.vec.data += form.harmonic_extension * u.vec
    if source is not None:
        load = ng.LinearForm(source * space.TestFunction() * dx(bonus_intorder=2)).Assemble()
        u.vec.data += uncondensed(form, inverse) * load.vec
    return u


def eigenvalue(mesh: ng.Mesh, degree: int, guess: float, tolerance: float) -> float:
    """The eigenvalue of -lap nearest to the guess, by inverse iteration."""
    space = ng.H1(mesh, order=degree, dirichlet=".*")
    u, v = space.TnT()
    form = _helmholtz_form(space, guess).Assemble()
    inverse = uncondensed(form, form.mat.Inverse(space.FreeDofs(True), "sparsecholesky"))
    mass = ng.BilinearForm(u * v * dx, symmetric=True).Assemble().mat
    load = ng.LinearForm(v * dx).Assemble().vec
    mode, weighted, gap = load.CreateVector(), load.CreateVector(), np.inf
    for _ in range(MOST_STEPS):
        mode.data = inverse * load
        weighted.data = mass * mode
        gap, before = InnerProduct(mode, load) / InnerProduct(mode, weighted), gap
        if abs(gap - before) < tolerance:
            break
        load.data = gap * weighted
    return guess + gap


def _helmholtz_form(space: ng.FESpace, shift: float) -> ng.BilinearForm:
    u, v = space.TnT()
    form = ng.BilinearForm(space, symmetric=True, condense=True)
    form += (Grad(u) * Grad(v) - shift * u * v if shift else Grad(u) * Grad(v)) * dx
    return form


def uncondensed(form: ng.BilinearForm, inverse: ng.BaseMatrix) -> ng.BaseMatrix:
    """The inverse of the whole matrix, from that of the condensed one."""
    same = ng.IdentityMatrix()
    extension, restriction = same + form.harmonic_extension, same + form.harmonic_extension_trans
    return extension @ inverse @ restriction + form.inner_solve


def flow(
    mesh: ng.Mesh,
    degree: int,
    viscosity: float,
    edge: Field,
    outlet: str | None,
    tolerance: float,
    start: ng.GridFunction | None = None,
) -> tuple[ng.GridFunction, ng.GridFunction]:
    """Steady flow on Taylor-Hood elements: the state (velocity, pressure), and its residual.

    The velocity is `edge` on every side but the outlet. Newton's method ends at a relative step
    below `tolerance`.
    """
    held = "|".join(sorted(set(mesh.GetBoundaries()) - {outlet}))
    space = ng.VectorH1(mesh, order=degree, dirichlet=held) * ng.H1(mesh, order=degree - 1)
    (u, p), (v, q) = space.TnT()
    state, residual = ng.GridFunction(space), ng.GridFunction(space)
    w = state.components[0]
    free = space.FreeDofs(True)
    if outlet is None:
        free[space.Range(1).start] = False

    w.Set(edge, definedon=mesh.Boundaries(held))
    if start is not None:
        guess = ng.GridFunction(space)
        for own, given in zip(guess.components, start.components, strict=True):
            own.Set(given, dual=True)
        state.vec.data += ng.Projector(space.FreeDofs(), True) * guess.vec

    stokes = viscosity * InnerProduct(Grad(u), Grad(v)) - div(u) * q - div(v) * p
    equations = ng.BilinearForm(space, nonassemble=True)
    equations += (stokes + Grad(u) * u * v).Compile() * dx
    jacobian = ng.BilinearForm(space, condense=True)
    jacobian += (stokes + (Grad(u) * w + Grad(w) * u) * v).Compile() * dx

    step, inverse, size = state.vec.CreateVector(), None, np.inf
    for _ in range(MOST_STEPS):
        equations.Apply(state.vec, residual.vec)
        if size < tolerance:
            break
        if inverse is None:
            inverse = uncondensed(jacobian.Assemble(), jacobian.mat.Inverse(free, "umfpack"))
        step.data = inverse * residual.vec
        state.vec.data -= step
        size, before = step.Norm() / state.vec.Norm(), size
        if size > KEPT_CONTRACTION * before:
            inverse = None
    return state, residual


def values(u: ng.GridFunction, *points: Array) -> Array:
    """Shape: (component, point).

    Netgen places a point in a curved element only roughly, and not at all if it lies between the
    element and the true side. So a point near it is placed, and Newton's method does the rest.
    """
    mesh, wanted, random = u.space.mesh, np.transpose(points), np.random.default_rng(0)
    placed, reach = mesh(*points), 1e-6
    while (lost := placed["nr"] < 0).any():
        placed[lost] = mesh(*random.normal(wanted[lost], reach).T)
        reach *= 1.2
    position = ng.CF((ng.x, ng.y, ng.z)[: mesh.dim])
    for _ in range(PLACING_STEPS):
        jacobian = ng.specialcf.JacobianMatrix(mesh.dim)(placed).reshape(-1, mesh.dim, mesh.dim)
        step = np.linalg.solve(jacobian, (wanted - position(placed))[..., None])
        for axis, name in enumerate("xyz"[: mesh.dim]):
            placed[name] += step[:, axis, 0]
    return u(placed).T
