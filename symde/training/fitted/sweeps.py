"""Swept parameters: one solve at each Chebyshev point, with more points until they agree."""

from collections.abc import Callable
from dataclasses import replace
from itertools import product
from math import dist, prod

import numpy as np
import torch
from torch import nn

from symde.compiler.form import UnfitError
from symde.compiler.program import Program
from symde.errors import ConvergenceError
from symde.networks.fitted import FittedBasis, FittedNetwork
from symde.networks.marched import MarchedNetwork
from symde.networks.swept import SweptNetwork, chebyshev_points, chebyshev_series
from symde.training.adaptation.attempt import Order
from symde.training.fit import Fit
from symde.training.fitted.space import node_points
from symde.training.loop import Ledger
from symde.training.warm import Start

FIRST_COUNT, MOST_COUNT = 5, 129
# The members are compared at about so many points.
SAMPLES = 600


def train_swept(
    program: Program,
    train: Callable[[Program, Start | None], Fit],
    tol: float | None,
    ledger: Ledger,
    start: Start | None,
) -> Fit:
    assert program.sweep
    (axes, degrees, member), order = program.sweep, Order(tol, 0.0, ledger.limits.work)
    bounds = [(axis.low, axis.high) for axis in program.axes]
    counts = [max(FIRST_COUNT, 2 ** int(degree - 1).bit_length() + 1) for degree in degrees]
    if max(counts) > MOST_COUNT:
        raise UnfitError("The problem changes too quickly along a swept parameter.")
    fits: dict[tuple[float, ...], Fit] = {}

    def solved(place: tuple[float, ...]) -> Fit:
        if place not in fits:
            values = [np.interp(x, [-1, 1], bounds[i]) for x, i in zip(place, axes, strict=True)]
            own, beside = member(values), None
            if start:
                own = start.guessed(own, [*zip(axes, values, strict=True)])
            elif fits and own.form and not own.form.linear:  # To stay on one branch.
                nearest = fits[min(fits, key=lambda other: dist(other, place))]
                names = [axis.name for axis in own.axes], [f.unknown for f in program.fields]
                beside = Start(nearest.network, nearest.bounds, *names, own)
            # Each spends as a solve by itself would, within what is left for all.
            spent, ledger.work = ledger.work, 0.0
            fits[place] = train(own, beside)
            ledger.work += spent
            if ledger.stop or fits[place].shortfall:
                raise ConvergenceError(fits[place].shortfall or ledger.reason)
        return fits[place]

    while True:
        found = [
            solved(place)
            for place in product(*(chebyshev_points(n).round(15).tolist() for n in counts))
        ]
        members = [own.network for own in found]
        tails, each = _tails(members, counts), max(own.error for own in found)
        error, axis = max(float(tails.max()), each), int(tails.argmax())
        if tails[axis] <= max(order.target, each) or not order.pays(error, 2 * ledger.work):
            break
        if counts[axis] == MOST_COUNT:
            raise UnfitError(f"The solution is not smooth in {program.axes[axes[axis]].name}.")
        counts[axis] = 2 * counts[axis] - 1
    network = SweptNetwork(members, axes, counts, bounds)
    return replace(
        found[0], network=network, error=error, history=tuple(ledger.history), bounds=tuple(bounds)
    )


@torch.no_grad()
def _tails(members: list[nn.Module], counts: list[int]) -> np.ndarray:
    """Along each parameter, the last two Chebyshev weights against the size of the worst field."""
    points = next(members[0].parameters()).new_tensor(_samples(members[0]))
    values = np.nan_to_num([own(points).numpy(force=True) for own in members])
    values, tails = values.reshape(*counts, SAMPLES, -1), []
    sizes = np.sqrt(np.mean(values.reshape(prod(counts) * SAMPLES, -1) ** 2, axis=0))
    for axis, count in enumerate(counts):
        series = chebyshev_series(count)
        last = np.tensordot(series[-2:], values, (1, axis)).reshape(-1, len(sizes))
        # A field that is zero has only rounding, of the size of the others'.
        tails.append(
            (
                np.sqrt(2 * np.mean(last**2, axis=0))
                / np.maximum(sizes, 1e-9 * sizes.max() + 1e-300)
            ).max()
        )
    return np.array(tails)


def _samples(network: nn.Module) -> np.ndarray:
    """Random points of its domain."""
    shape = network.bases[0] if isinstance(network, MarchedNetwork) else network
    assert isinstance(shape, FittedNetwork | FittedBasis)
    mesh, random = shape.mesh, np.random.default_rng(0)
    points = node_points(mesh, mesh.dimension + 2)[:, -mesh.dimension - 1 :]
    volumes = mesh.edge_lengths.min(axis=1).repeat(mesh.dimension + 1) ** mesh.dimension
    points = random.choice(points.reshape(-1, mesh.dimension), SAMPLES, p=volumes / volumes.sum())
    if isinstance(network, MarchedNetwork):
        times = random.uniform(network.edges.min(), network.edges.max(), SAMPLES)
        return np.insert(points, network.time, times, axis=1)
    return points
