"""How quickly a faint change of each member could grow. A long slab would damp it unseen."""

from math import pi

import torch
from torch import Tensor

from symde.training.ensemble.system import Slopes, System

# Along a line, growth is sought at these parts of the shortest wave's number.
WAVES = (0.0, 0.05, 0.12, 0.3, 1.0)
# Growth that is ill posed rises from the first of these to the second.
RIPPLES = (1e2, 1e3)


def growth(system: System, slopes: Slopes, scales: Tensor, limits: Tensor) -> Tensor:
    """The fastest rate of each member, or zero if it is surely under its limit.
    It is infinite if the member is ill posed.

    The slopes are those at one time, and are taken as even along the line.
    """
    about, time, fields = system.ensemble.line, system.ensemble.time, system.fields
    waves = limits.new_ones(1)
    if about:
        waves = 1j * pi * system.count / (about.high - about.low) * system.tensor(WAVES + RIPPLES)
    matrices = waves.new_zeros(system.top + 1, fields, fields, len(waves), len(limits))
    for (row, index), slope in slopes[0].items():
        probe = system.parts[0].rows.probes[index]
        order = probe.orders[1 - time] if about else 0
        factors = waves[:, None] ** order if order else 1
        matrices[probe.orders[time], row, probe.field] += slope[0].mean(0) * factors
    tops = torch.stack([matrices[order, :, f] for f, order in enumerate(system.orders)], 1)
    pairs = [(f, k) for f, order in enumerate(system.orders) for k in range(order)]
    lower = torch.stack([matrices[k, :, f] for f, k in pairs], 1)
    # A rate is under the limit if the highest derivatives outweigh all others there.
    sizes = [scales[f] * limits**k for f, k in (*pairs, *enumerate(system.orders))]
    terms = torch.cat([lower, tops], 1).abs() * torch.stack(sizes)[:, None]
    weight = 2 * terms[:, len(pairs) :].amax(1) - terms.sum(1)
    members = (weight < 0).any(0).any(0).nonzero()[:, 0]
    rates = torch.zeros_like(limits)
    if len(members):
        tops, lower = (own[..., members].permute(3, 2, 0, 1) for own in (tops, lower))
        highest = -torch.linalg.solve_ex(tops, lower)[0]
        companion = highest.new_zeros(*highest.shape[:2], len(pairs), len(pairs))
        for row, (f, k) in enumerate(pairs):
            if k + 1 < system.orders[f]:
                companion[:, :, row, row + 1] = 1
            else:
                companion[:, :, row] = highest[:, :, f]
        # The size of a power bounds them far better, and spares most members their eigenvalues.
        scaled = companion / limits[members, None, None, None]
        is_fast = ~(torch.linalg.matrix_power(scaled, 8).abs().sum((1, 2, 3)) < 1)
        members, companion = members[is_fast], companion[is_fast]
    if len(members):
        direction = 1 if system.ensemble.span[1] > system.ensemble.span[0] else -1
        exponents = torch.linalg.eigvals(companion.nan_to_num(0.0, 0.0, 0.0)).real * direction
        fastest = exponents.amax(2).clamp(min=0).abs()
        rates[members] = fastest[:, : len(WAVES)].amax(1)
        if about:
            sizes = companion[:, -1].abs().amax((1, 2)) ** (1 / system.top)
            is_rising = fastest[:, -1] > torch.maximum(3 * fastest[:, -2], 1e-6 * sizes)
            rates[members[is_rising]] = torch.inf
    return rates
