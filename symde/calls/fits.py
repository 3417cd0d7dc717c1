"""A fit to several experiments or to a measured expression: solved as one, and then parted."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from torch import nn

from symde.calls.single import is_default, trained
from symde.compiler.choice import default_program
from symde.compiler.layout import Layout
from symde.compiler.reality import check_demands
from symde.errors import ConvergenceError, Interrupted, ProblemError
from symde.networks.fitted import FittedNetwork
from symde.networks.patches import PatchNetwork
from symde.problem.experiments import joined
from symde.problem.geometry.moving import moving
from symde.problem.model import Problem
from symde.results.solution import Solution
from symde.results.solutions import Solutions
from symde.training.fit import Fit


def solve_together(
    problems: Sequence[Problem], start: Solution | None, options: dict[str, Any]
) -> list[Solution]:
    if not is_default(options):
        raise ProblemError(
            "Several experiments and measured expressions go with the default network."
        )
    if moving(problems[0].variables) or problems[0].events:
        raise ProblemError("Several experiments cannot have events, or an end that moves.")
    whole, names = joined(problems)
    fields = Layout(whole).fields_of

    def parted(fit: Fit) -> list[Solution]:
        chosen = ([field for name in own for field in fields[name]] for own in names)
        return [
            Solution(problem, replace(fit, network=_with_fields(fit.network, own)))
            for problem, own in zip(problems, chosen, strict=True)
        ]

    try:
        members = parted(trained(whole, default_program(whole), start, options))
    except (ConvergenceError, Interrupted) as error:
        if error.solution:
            best = parted(error.solution.fit)
            error.solution = Solutions(best) if best[1:] else best[0]
        raise
    for own in members:
        check_demands(own.problem, own.fit.network, own.fit.bounds, own.fit.error)
    return members


def _with_fields(network: nn.Module, fields: list[int]) -> nn.Module:
    if isinstance(network, PatchNetwork):
        weights = network.weights.detach()[:, fields]
        return PatchNetwork(network.grids, network.slab_axis, weights)
    if type(network) is not FittedNetwork:
        raise ProblemError(
            "In a region that is unbounded or swept, fit one experiment, and measure unknowns."
        )
    slips = network.slips
    slips = slips._replace(values=slips.values[:, fields]) if len(slips.facets) else slips
    weights, present = network.weights.detach()[:, fields], network.present[:, fields]
    return FittedNetwork(network.mesh, weights, present, slips)
