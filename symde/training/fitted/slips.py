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
from symde.training.fitted.integrands import Outflow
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
    misses = equations.residual(vector, outflows) / counts
    facets, values = [], []
    for outflow, own in zip(at_nodes, entries, strict=True):
        conductances = outflow.conductances(outflow.site.read(vector, outflow.keys))
        slopes = torch.linalg.solve_ex(conductances, misses[own][..., None])[0][..., 0]
        values.append(np.zeros((len(own), len(space.parts.program.fields), own.shape[1])))
        values[-1][:, [*outflow.rim.ending]] = slopes.nan_to_num(0.0, 0.0, 0.0).mT.numpy(force=True)
        facets.append(outflow.site.frame.facets)
    return Slips(np.concatenate(facets), np.concatenate(values))
