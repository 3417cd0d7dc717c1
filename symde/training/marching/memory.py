"""Rest in an ODE with a delay or an integral, where no pointwise flow can be examined."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from symde.compiler.program import Program
from symde.networks.features import Array
from symde.training.adaptation.checking import Slab
from symde.training.collocation.remote import is_remote
from symde.training.collocation.stencil import near_probes
from symde.training.collocation.system import System, kernel_slopes
from symde.training.marching.origin import Origin
from symde.training.marching.rest import FROM_VALUE, FROM_ZERO, SUBLINEAR
from symde.training.spaces.pieces import assemble
from symde.training.spaces.space import Space
from symde.training.spaces.transfer import State, interpolate

# A field rests if it varies by less than this part of its value.
STILL = 1e-14


def self_feeding(program: Program, origin: Origin, slab: Slab, device: torch.device) -> str | None:
    """Why the solution is not unique, if a deviation from rest in the first slab feeds itself."""
    equations = [term for term in program.terms if term.place.is_interior and not term.linear]
    if len(program.axes) > 1 or not any(is_remote(p) for term in equations for p in term.probes):
        return None
    weights = slab.wide.coefficients[0].cpu().numpy()
    still = np.abs(weights[:, 1:]).max(axis=1) <= STILL * np.abs(weights[:, 0])
    still &= [field.guess is None for field in program.fields]
    if not still.any():
        return None
    space = Space(program, slab.mesh, device)
    base, system = _state(space, slab), System(space, equations)
    sizes = np.abs(np.where(weights[:, :1] == 0, FROM_ZERO, weights[:, :1] * FROM_VALUE)).T * still
    large, small = sizes.max(axis=1)

    def push(heights: Array) -> State:
        def rising(x: Sequence[Tensor]) -> list[Tensor]:
            shape = (1e-3 + (x[0] - origin.position).abs() / slab.mesh.span(0)) ** 2
            return [height * shape for height in heights.tolist()]

        return interpolate(rising, space)

    for sign in (1, -1):
        far, near = (sign * _forces(system, base, push(sign * own)) for own in sizes)
        if ((near > 0) & (np.log(far / near) < SUBLINEAR * np.log(large / small))).any():
            field = int(np.argmax(still))
            name, value = program.fields[field].unknown, weights[field, 0]
            return (
                f"The solution is not unique: {name} can rest at {value:.15g} or leave it, because "
                f"the equations are not Lipschitz there. `{name} ~ {value:.15g}` picks the one of "
                "this family that rests. For one that leaves, start just beside that value."
            )
    return None


def _state(space: Space, slab: Slab) -> State:
    network = assemble([slab.wide], 0)
    return interpolate(lambda x: network(x[0].reshape(-1, 1)).T.unflatten(1, x[0].shape), space)


def _forces(system: System, base: State, push: State) -> Array:
    """For each equation, by how much the push raises its highest derivative in the slab."""
    forces = []
    before, after = (system.residuals(base.vector + own * push.vector) for own in (0, 1))
    for stencil, old, new in zip(system.stencils, before, after, strict=True):
        slopes = kernel_slopes(stencil.term, stencil.coordinates, stencil.read(base.vector))[1]
        ranks = [
            -1 if is_remote(own) else sum(near.orders)
            for own, near in zip(stencil.term.probes, near_probes(stencil.term), strict=True)
        ]
        leading = slopes[:, [rank == max(ranks) for rank in ranks]].sum(1).sign()
        forces.append(((old - new) * leading).mean(dim=(1, 2)))
    return torch.cat(forces).cpu().numpy()
