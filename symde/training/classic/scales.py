"""How large each field is: from the text before training, and from the network afterwards."""

from collections import defaultdict
from collections.abc import Iterator
from math import isfinite
from statistics import fmean

import torch
from torch import Tensor, nn

from symde.compiler.program import Place, Probe, Program, Term
from symde.compiler.residuals import Residuals
from symde.compiler.sampling import sample_place
from symde.networks.jets import Jets
from symde.networks.mlp import MLP
from symde.training.classic.rows import rate, rows_of
from symde.training.collocation.system import kernel_slopes

# Sizes are estimated at this many points.
SCOUTS = 512
# The random part of the first output, in its scale. It only keeps slopes from being zero.
RIPPLE = 1e-3
# The ridge on the weights that are fitted to a guess. Less follows it closer, with larger weights.
RIDGE = 1e-6


def interior(program: Program, count: int, like: Tensor) -> Tensor:
    return sample_place(
        Place((None,) * len(program.axes)),
        program.axes,
        count,
        torch.Generator("cpu").manual_seed(1),
        dtype=like.dtype,
        device=like.device,
        region=program.region,
    )


def values_of(model: nn.Module, points: Tensor) -> Tensor:
    return model(points.to(next(model.parameters()).dtype)).reshape(len(points), -1)


def sizes_of(values: Tensor, program: Program) -> Tensor:
    """The root mean square of each field's unknown, from (point, field)."""
    names = [field.unknown for field in program.fields]
    same = values.new_tensor([[one == other for one in names] for other in names])
    return (same @ values.square().mean(0)).sqrt()


@torch.no_grad()
def begin(network: MLP, terms: Residuals) -> None:
    """Start each output at its guess, or at the level of its conditions, and give it a scale."""
    program, last, bias = terms.program, network.weights[-1], network.biases[-1]
    ripple = RIPPLE * last
    last.zero_()
    bias.zero_()
    scouts = terms.sample(SCOUTS, device=last.device)
    points = interior(program, SCOUTS, last)
    for field, level in _levels(network, terms, scouts).items():
        bias[field] = level
    features = Jets(network, points, [(0, (0,) * len(program.axes))]).inputs[-1][0]
    mean = features.mean(0)
    centred = features - mean
    gram = centred.T @ centred + RIDGE * SCOUTS * torch.diag(torch.ones_like(mean))
    for field, about in enumerate(program.fields):
        if about.guess:
            guess = about.guess(points.unbind(1), ())[0].expand(SCOUTS).to(last).nan_to_num(0, 0, 0)
            last[field] = torch.linalg.solve(gram, centred.T @ (guess - guess.mean()))
            bias[field] = guess.mean() - last[field] @ mean
    sizes = sizes_of(network(points), program).tolist()
    network.rescale(last.new_tensor(_balances(network, terms, scouts, sizes)))
    last += ripple


def _linearised(
    network: MLP, terms: Residuals, term: Term, points: Tensor
) -> Iterator[tuple[Tensor, Tensor]]:
    """For each label, its residuals (point,) and their slopes (probe, point)."""
    rows = rows_of(term, network, terms.program.axes, points)
    residuals, slopes = kernel_slopes(term, rows.coordinates, rows.read())
    return zip(residuals.nan_to_num(0, 0, 0), slopes, strict=True)


def _levels(network: MLP, terms: Residuals, scouts: list[Tensor]) -> dict[int, float]:
    """The mean of the values that conditions and readings give a field."""
    found = defaultdict(list)
    for term, points in zip(terms.terms, scouts, strict=True):
        if not (term.is_condition or term.place.points):
            continue
        for residual, slopes in _linearised(network, terms, term, points):
            pairs = [pair for pair in zip(term.probes, slopes, strict=True) if pair[1].any()]
            for probe, slope in pairs:
                if len(pairs) == 1 and isinstance(probe, Probe) and not any(probe.orders):
                    found[probe.field].append(-float(residual @ slope / (slope @ slope)))
    return {field: fmean(levels) for field, levels in found.items()}


def _balances(
    network: MLP, terms: Residuals, scouts: list[Tensor], sizes: list[float]
) -> list[float]:
    """The size at which each field outweighs the rest of a residual in which it leads."""
    rows = []
    for term, points in zip(terms.terms, scouts, strict=True):
        for residual, slopes in _linearised(network, terms, term, points):
            gains, orders = [0.0] * len(sizes), [-1] * len(sizes)
            for probe, slope in zip(term.probes, slopes, strict=True):
                if isinstance(probe, Probe) and slope.any():
                    gains[probe.field] += _typical(slope) * rate(probe, terms.program.axes)
                    orders[probe.field] = max(orders[probe.field], sum(probe.orders))
            rows.append((_typical(residual), gains, orders))
    # A field without a source of its own takes its size from those that drive it.
    for driven in [False] + [True] * len(sizes):
        known = [*sizes]
        for source, gains, orders in rows:
            load = source + driven * sum(g * s for g, s in zip(gains, known, strict=True))
            for field, gain in enumerate(gains):
                is_open = not known[field] or not (driven or terms.program.fields[field].guess)
                if gain and is_open and orders[field] == max(orders):
                    sizes[field] = max(sizes[field], load / gain)
    return [size if size and isfinite(size) else 1.0 for size in sizes]


def _typical(values: Tensor) -> float:
    return float(values.square().mean().sqrt())
