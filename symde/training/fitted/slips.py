"""Fluxes from the tested residual, where the values are given.

The residual on a fixed node is the true flux against that node's feature, to the accuracy of the
solution. The slopes of a finite element function are far less accurate, above all at a corner.
"""

from dataclasses import replace

import numpy as np
import torch

from symde.networks.fitted import Slips
from symde.training.fitted import site as sites
from symde.training.fitted.equations import Equations
from symde.training.fitted.integrands import Outflow, exact
from symde.training.fitted.space import State


def slips(equations: Equations, state: State) -> Slips | None:
    space, form, vector = state.space, state.space.form, state.vector
    if form.is_squared or form.shown < len(space.parts.program.fields):
        return None
    outflows, at_nodes = [], []
    for rim in space.parts.rims:
        if ending := {f: 1 for f in sorted(rim.fixed & form.diffusing) if rim.ending.get(f) == 1}:
            bare = replace(rim, ending=ending, fixed=frozenset(), weak=())
            marks = space.mesh.inherited(rim.marks)
            outflows += [
                Outflow(own, bare, form) for own in sites.on_facets(space, marks, equations.count)
            ]
            found = sites.on_facets(space, marks, space.degree, at_nodes=True)
            at_nodes += [Outflow(own, bare, form) for own in found]
    if not outflows:
        return None
    # Shapes: (facet, node, fixed field). A node's miss is shared among the facets that hold it.
    entries = [
        torch.stack(
            [own.site.index[f][:, own.site.rule.facet_nodes.tolist()] for f in own.rim.ending], 2
        )
        for own in at_nodes
    ]
    counts = torch.cat([own.ravel() for own in entries]).bincount(minlength=len(vector))
    misses = equations.residual(vector, outflows) / counts.clamp_min(1)
    facets, values = [], []
    for outflow, own in zip(at_nodes, entries, strict=True):
        jets = outflow.site.read(vector, outflow.keys)
        conductances = (exact(outflow) if vector.requires_grad else outflow).conductances(jets)
        if vector.requires_grad:  # A NaN that is dropped would still spoil a gradient.
            is_void = ~(torch.linalg.det(conductances.detach()).abs() > 0)[..., None, None]
            conductances = conductances.where(~is_void, space.tensor(1e300 * np.eye(own.shape[2])))
        slopes = torch.linalg.solve_ex(conductances, misses[own][..., None])[0][..., 0]
        values.append(space.zeros(len(own), len(space.parts.program.fields), own.shape[1]))
        values[-1][:, [*outflow.rim.ending]] = slopes.nan_to_num(0.0, 0.0, 0.0).mT
        facets.append(outflow.site.frame.facets)
    whole = torch.cat(values)
    return Slips(np.concatenate(facets), whole if whole.requires_grad else whole.numpy(force=True))
