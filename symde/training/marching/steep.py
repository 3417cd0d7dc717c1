"""A start of an ODE that is over before its variable can show any change.

Near t = 1, float64 tells no times apart that are closer than 1e-16. Near zero it tells almost all
apart, so such a march is run in the time since its start, and its slabs are moved back.
"""

from collections.abc import Sequence
from dataclasses import replace
from math import copysign, ulp

import numpy as np
from torch import Tensor

from symde.compiler.program import Kernel, Probe, Program, Term
from symde.training.adaptation.checking import Slab

# The shortest slab of such a march, as a part of its range. Second derivatives still fit float64.
FINEST = 1e-100


def is_plain(program: Program, start: float) -> bool:
    """Whether a program is ODEs that read their own point only, and conditions at the start."""
    return len(program.axes) == 1 and all(
        term.place.fixed[0] in (None, start)
        and isinstance(probe, Probe)
        and not probe.moved
        and probe.at[0] in (None, term.place.fixed[0])
        for term in program.terms
        for probe in term.probes
    )


def since(program: Program, start: float) -> Program:
    """A plain program, in the time since `start`."""

    def later(kernel: Kernel) -> Kernel:
        def moved(coordinates: Sequence[Tensor], probes: Sequence[Tensor]) -> tuple[Tensor, ...]:
            return kernel([coordinates[0] + start], probes)

        return moved

    def moved_term(term: Term) -> Term:
        place = replace(
            term.place,
            fixed=(None if term.place.fixed[0] is None else 0.0,),
            mask=term.place.mask and later(term.place.mask),
        )
        probes = tuple(replace(p, at=(None,)) for p in term.probes if isinstance(p, Probe))
        return replace(term, kernel=later(term.kernel), place=place, probes=probes)

    (about,) = program.axes
    axis = replace(
        about,
        low=about.low - start,
        high=about.high - start,
        edges=tuple(edge - start for edge in about.edges),
        focus=None if about.focus is None else about.focus - start,
    )
    return replace(
        program,
        axes=(axis,),
        fields=tuple(replace(f, guess=f.guess and later(f.guess)) for f in program.fields),
        terms=tuple(map(moved_term, program.terms)),
    )


def moved_back(slabs: Sequence[Slab], start: float, end: float) -> list[Slab]:
    """The slabs of a whole march in the time since `start`, less those that round to nothing.

    The first stays, for it holds the initial values.
    """
    direction, least = int(copysign(1, end - start)), 2 * ulp(start)
    kept: list[Slab] = []
    near = start
    for slab in slabs:
        far = end if slab is slabs[-1] else start + float(slab.mesh.edges[0][::direction][1])
        if (far - near) * direction < least:
            if kept:
                continue
            far = near + direction * least
        edges = np.array([near, far][::direction])
        narrow, wide = (
            piece._replace(mesh=replace(piece.mesh, edges=(edges,), foci=(_focus(slab, start),)))
            for piece in (slab.narrow, slab.wide)
        )
        kept.append(replace(slab, narrow=narrow, wide=wide))
        near = far
    return kept


def _focus(slab: Slab, start: float) -> float | None:
    focus = slab.mesh.foci[0]
    return None if focus is None else focus + start
