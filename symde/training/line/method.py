"""A march along fronts: as tightly as its work is worth, and as a grid of patches in the end."""

from dataclasses import replace
from functools import partial

import numpy as np
import torch
from torch import nn

from symde.compiler.form import UnfitError
from symde.compiler.program import Program
from symde.errors import ConvergenceError, Message, mention
from symde.networks.marched import MarchedNetwork
from symde.networks.patches import PatchNetwork
from symde.training.fit import Fit
from symde.training.line.mesh import Mesh
from symde.training.line.space import NO_GRADIENT, first_space
from symde.training.loop import Ledger
from symde.training.stepping.passes import train_marched
from symde.training.stepping.space import Spaces
from symde.training.targets import AIM, NEAR_AIM, PASSABLE

# With no `tol`, the work that a march to each of these errors is worth.
ERRORS, WORKS = (1e-8, 1e-6, 1e-5, 1e-4), (1.0, 4.0, 8.0, 15.0)
# A march that foresees twice this work is given up.
MOST_WORK = 10.0
# The work goes with the inverse error to a power in this range.
MILDEST, STEEPEST = 0.5, 1.2
# A march aims at an error that is between so many times smaller than the last.
LEAST_GAIN, LEAP = 2.5, 30.0


def train_line(program: Program, tol: float | None, device: torch.device, ledger: Ledger) -> Fit:
    if program.twin:
        raise UnfitError(NO_GRADIENT)
    spaces = Spaces(partial(first_space, program, device, ledger), is_dear=False)
    fit = _march(program, spaces, tol, ledger)
    assert isinstance(fit.network, MarchedNetwork)
    return replace(fit, network=_as_patches(fit.network))


def train_wide_front(program: Program, spaces: Spaces, tol: float | None, ledger: Ledger) -> Fit:
    """In a space that was made for smooth functions, and so gives a front few digits."""
    try:
        fit = _march(program, spaces, tol, ledger)
    except ConvergenceError as error:
        if ledger.stop:
            raise
        raise ConvergenceError(_with_front(error.args[0])) from None
    is_short = fit.shortfall and not ledger.stop
    return replace(fit, shortfall=_with_front(fit.shortfall or "")) if is_short else fit


def _with_front(reason: str) -> Message:
    return Message(
        "The diffusivity vanishes at a sharp front, which has only two or three digits in more "
        f"than one space variable. Use a symmetry, or pass a {mention('tol')} of 1e-2 and write "
        "the diffusivity with abs, so that ripples below zero do not diffuse backward. As it is: "
        f"{Message(reason).marked}"
    )


def _march(program: Program, spaces: Spaces, tol: float | None, ledger: Ledger) -> Fit:
    return train_marched(program, spaces, tol, ledger) if tol else _worthy(program, spaces, ledger)


def _worthy(program: Program, spaces: Spaces, ledger: Ledger) -> Fit:
    """What a digit costs depends on how sharp the front is, so loose marches find that out."""
    fit = _within_work(program, spaces, PASSABLE, ledger)
    work, growth = ledger.work, STEEPEST
    while not (fit.shortfall or ledger.stop) and fit.error > NEAR_AIM:
        targets = np.geomspace(max(fit.error / LEAP, AIM), fit.error / LEAST_GAIN, 8)
        allowed = np.interp(np.log10(targets), np.log10(ERRORS), WORKS)
        if not (targets := targets[work * (fit.error / targets) ** growth <= allowed]).size:
            break
        before = ledger.work
        try:
            finer = _within_work(program, spaces, float(targets[0]), ledger)
        except ConvergenceError:
            break
        if finer.bounds != fit.bounds or finer.error > fit.error / 1.5:
            break
        spent = ledger.work - before
        growth = np.clip(np.log(spent / work) / np.log(fit.error / finer.error), MILDEST, STEEPEST)
        fit, work = replace(finer, shortfall=None), spent
    return fit


def _within_work(program: Program, spaces: Spaces, tol: float, ledger: Ledger) -> Fit:
    """A front that is too sharp is given up early, unless a time limit has lifted that of work."""
    limits = ledger.limits
    if limits.is_modest:
        ledger.limits = replace(limits, work=ledger.work + MOST_WORK, is_modest=False)
    try:
        return train_marched(program, spaces, tol, ledger)
    finally:
        ledger.limits = limits


def _as_patches(marched: MarchedNetwork) -> PatchNetwork:
    time, edges = marched.time, marched.edges
    grids, parts, way = [], [], 1 if edges[-1] > edges[0] else -1
    # The features of a patch come in pairs.
    most = max(
        len(head) + len(tail) for head, tail in zip(marched.heads, marched.tails, strict=True)
    )
    for slab, mesh in list(enumerate(marched.bases))[::way]:
        assert isinstance(mesh, Mesh)
        own = marched.weights(slab).detach().permute(2, 1, 3, 0)
        own = own * own.new_tensor(way) ** torch.arange(own.shape[3], device=own.device)
        own = nn.functional.pad(own, (0, most + most % 2 - own.shape[3], 0, own.shape[2] % 2))
        span = np.sort(edges[slab : slab + 2])
        grids.append((mesh.points, span) if time else (span, mesh.points))
        parts.append(own if time else own.transpose(2, 3))
    return PatchNetwork(grids, time, torch.cat(parts))
