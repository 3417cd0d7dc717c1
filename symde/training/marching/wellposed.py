"""Faults of an evolution PDE that a smooth solve can hide, read off its highest derivatives.

A smooth network continues its data analytically. It would find some answer where nothing says
what flows in, and where time runs backward.
"""

import numpy as np

from symde.compiler.program import Program
from symde.networks.features import Array
from symde.training.collocation.remote import is_remote
from symde.training.collocation.stencil import Stencil, near_probes
from symde.training.collocation.system import kernel_slopes
from symde.training.findings import ill_posed
from symde.training.marching.origin import Origin
from symde.training.spaces.transfer import State

# A wave slower than this part of the fastest in its patch stands still at the face.
STILL = 0.03


def fault(start: State, origin: Origin) -> str | None:
    """What is wrong with the problem, judged at its initial state, if anything."""
    space, program, time = start.space, start.space.program, origin.axis
    terms = [term for term in program.terms if term.place.is_interior and not term.place.mask]
    if program.region or len(terms) != 1 or len(terms[0].labels) != len(program.fields):
        return None
    term, probes = terms[0], near_probes(terms[0])
    if any(map(is_remote, term.probes)) or any(0 < p.orders[time] < sum(p.orders) for p in probes):
        return None
    stencil = Stencil(space, term, None)
    slopes = kernel_slopes(term, stencil.coordinates, stencil.read(start.vector))[1].cpu().numpy()

    def matrix(axis: int, order: int) -> Array:
        """The factors of one pure derivative. Shape: (*cells, *points, row, field)."""
        factors = np.zeros((*stencil.shape[1:], len(slopes), len(slopes)))
        for index, probe in enumerate(probes):
            if probe.orders[axis] == sum(probe.orders) == order and set(probe.at) == {None}:
                factors[..., probe.field] += np.moveaxis(slopes[:, index], 0, -1)
        return factors.reshape(*stencil.cells, *stencil.points, *factors.shape[2:])

    steps, direction = (
        set(space.orders[time]),
        1 if origin.position < program.axes[time].high else -1,
    )
    inertia = matrix(time, max(steps))
    if len(steps) > 1 or not (np.linalg.cond(inertia) < 1e30).all():
        return None
    for axis in set(range(len(program.axes))) - {time}:
        order = max(space.orders[axis])
        rates = np.linalg.eigvals(np.linalg.solve(inertia, matrix(axis, order))) * direction ** max(
            steps
        )
        if order == 1 and steps == {1} and (missing := _open_inflow(program, axis, rates.real)):
            return missing
        growing = (rates * (-1) ** (order // 2)).real < -1e-6 * np.abs(rates).max()
        if order in (2, 4) and max(steps) <= 2 and growing.any(axis=-1).mean() > 0.5:
            return ill_posed(term.labels[0], program.axes[time].name, program.axes[axis].name)
    return None


def _open_inflow(program: Program, axis: int, speeds: Array) -> str | None:
    about, dimension = program.axes[axis], len(program.axes)
    for end, index, inward in ((about.low, 0, 1), (about.high, -1, -1)):
        cell = speeds.take(index, axis)
        entering = (
            inward * cell.take(index, dimension - 1 + axis) > STILL * np.abs(cell).max()
        ).sum(-1)
        given = sum(
            len(term.labels)
            for term in program.terms
            if end in (term.place.fixed[axis], *(probe.at[axis] for probe in near_probes(term)))
            and not term.place.is_interior
        )
        if not about.periodic and not about.is_far(end) and np.median(entering) > given:
            return (
                f"The solution is not unique: {about.name} = {end:g} is an inflow side, and "
                "nothing says what comes in. Put a condition there, and none where the flow leaves."
            )
    return None
