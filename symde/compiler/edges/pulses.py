"""Pulses that an unknown sets off, such as exp(-((y - 1)/0.001)^2). Only a solution shows them."""

from dataclasses import replace

import numpy as np
import sympy
import torch
from torch import nn

from symde.compiler.codegen.source import Source
from symde.compiler.edges.inner import inner_point
from symde.compiler.evaluation import panel_edges_of
from symde.compiler.expression import Expression, compile_expression
from symde.compiler.program import Program
from symde.errors import ProblemError
from symde.language.nodes import Integral, Over, Value, find
from symde.networks.features import Array
from symde.networks.marched import MarchedNetwork
from symde.networks.patches import PatchNetwork
from symde.problem.model import Problem

SAMPLES = 2**14 + 1
# A pulse is missed in a panel that is so many times longer than the pulse is wide.
LONG = 25.0
# It counts if its exponent comes this near to zero. So many are searched for.
DEPTH, MOST = 30.0, 50
# Each solve may move the pulses that follow. Past so many edges, they will not settle.
MOST_EDGES = 400


def with_pulses(problem: Problem, program: Program, network: nn.Module) -> Program | None:
    """The program with edges in time around the pulses that a solve stepped over, if it did."""
    axis = 0 if len(program.axes) == 1 else program.time
    is_stepped = isinstance(network, PatchNetwork | MarchedNetwork)
    if axis is None or not is_stepped or not (depths := _depths(problem)[:MOST]):
        return None
    about, panels = program.axes[axis], panel_edges_of(program.axes, network)[axis]
    if about.ends:
        return None
    found = (
        _around(compile_expression(problem, own), problem, network, axis, panels) for own in depths
    )
    edges = [x for x in np.concatenate([*found]).tolist() if about.low < x < about.high]
    if not edges:
        return None
    if len(about.edges) > MOST_EDGES:
        raise ProblemError("A pulse that depends on an unknown is too narrow. Make it wider.")
    return _with_edges(program, axis, edges)


def has_pulses(problem: Problem) -> bool:
    return bool(_depths(problem))


def _with_edges(program: Program, axis: int, edges: list[float]) -> Program:
    about, rival = program.axes[axis], program.rival
    finer = replace(about, edges=tuple(sorted({*about.edges, *edges})))
    axes = (*program.axes[:axis], finer, *program.axes[axis + 1 :])
    return replace(program, axes=axes, rival=rival and (lambda: _with_edges(rival(), axis, edges)))


def _around(
    depth: Expression, problem: Problem, network: nn.Module, axis: int, panels: Array
) -> Array:
    x, step = np.linspace(panels[0], panels[-1], SAMPLES, retstep=True)
    points = np.tile(inner_point(Source(problem)), (SAMPLES, 1))
    points[:, axis] = x
    with torch.no_grad():
        values = (
            depth(network, next(network.parameters()).new_tensor(points)).abs().numpy(force=True)
        )
    # The parabola through each least value and its neighbours.
    dips = np.flatnonzero((values[1:-1] < values[:-2]) & (values[1:-1] <= values[2:])) + 1
    before, least, after = values[dips - 1], values[dips], values[dips + 1]
    bends, slopes = (before + after) / 2 - least, (after - before) / 2
    centres, widths = x[dips] - step * slopes / (2 * bends), step / np.sqrt(bends)
    lengths = np.diff(panels)[np.searchsorted(panels, x[dips]) - 1]
    is_missed = (least - slopes**2 / (4 * bends) < DEPTH + bends / 100) & (lengths > LONG * widths)
    return (centres[is_missed, None] + widths[is_missed, None] * [-6, -2, 2, 6]).ravel()


def _depths(problem: Problem) -> list[sympy.Expr]:
    """Of each pulse, what is near zero at its peak and rises like a square."""
    templates = (own.expression for own in problem.system.equations) if problem.system else ()
    if problem.system and not any(own.has(sympy.exp, sympy.sech, sympy.cosh) for own in templates):
        return []
    written = sympy.Tuple(*(own.residual for own in problem.equations))
    depths = [own.args[0] ** 2 for own in find(written, sympy.sech, sympy.cosh)]
    depths += (own.args[0] for own in find(written, sympy.exp) if own.args[0].is_nonpositive)
    return [own for own in sympy.ordered(depths) if own.has(Value) and not own.has(Integral, Over)]
