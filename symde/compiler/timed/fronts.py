"""Whether an evolution on a line has kinks or fronts, from its text and samples of its data."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np
import sympy
import torch

from symde.compiler.codegen.source import Source
from symde.compiler.interfaces.distributions import regular
from symde.compiler.layout import real
from symde.compiler.tested.places import KINKS
from symde.compiler.timed.outset import Outset, time_orders
from symde.language.nodes import SWITCHES, Parameter, Value, find
from symde.problem.model import Problem

SAMPLES, ROUNDING = 2001, 1e-9
# A diffusivity vanishes where it is under this part of its largest.
DRY = 1e-3
# With a source, whose solution may well be smooth, it must vanish on this part of the line.
STRETCH = 0.05
# Data that jump make a steep front if the diffusivity grows so many times across the jump, to
# at least this part of its largest.
CONTRAST, STEP = 4.0, 0.1


class Branch(NamedTuple):
    """The factors in `u_t = diffusion*u_xx + drift*u_x + ...`."""

    diffusion: sympy.Expr
    drift: sympy.Expr


def may_have_fronts(problem: Problem) -> bool:
    """By the text alone: an obstacle, a diffusivity that reads the solution, or a plucked wave."""
    if problem.time is None or len(problem.variables) != 2 or len(problem.spatial) != 1:
        return False
    return (
        has_obstacle(problem)
        or _may_be_plucked(problem)
        or any(find(own.diffusion, Value) for _, own in _own_branches(problem))
    )


def _may_be_plucked(problem: Problem) -> bool:
    """With parameters it is left to the grid, which has gradients."""
    relations = sympy.Tuple(*(own.residual for own in (*problem.equations, *problem.conditions)))
    axis = [own.symbol for own in problem.variables].index(problem.time)
    return (
        any(len(own.orders) == 2 and own.orders[axis] == 2 for own in find(relations, Value))
        and any(find(own.residual, *KINKS, *SWITCHES) for own in problem.conditions)
        and not find(relations, Parameter)
    )


def has_kinked_waves(outset: Outset) -> bool:
    """Whether a wave starts from a slope or a speed that jumps, and from values that do not."""
    samples, found = _Samples(outset), False
    for (name, order), start in outset.values.items():
        if (name, 1) not in outset.values:
            return False
        fine, coarse = (
            np.gradient(own, edge_order=2) / step if order == 0 else own
            for step in (1, 4)
            for own in [samples.of(start)[::step]]
        )
        # A jump is as high at any spacing. What is smooth shrinks with it, and a spike grows.
        fine, coarse = (np.abs(own[3:] - own[:-3]).max() for own in (fine, coarse))
        if fine > 2 * coarse:
            return False
        found |= bool(fine > 0.7 * coarse > ROUNDING * np.abs(samples.of(start)).max())
    return found


def has_obstacle(problem: Problem) -> bool:
    """Whether a `min` or a `max` picks among terms with a highest rate or a curvature."""
    return any(
        top_rates(node, problem) or any(sum(own.orders) > 1 for own in find(node, Value))
        for equation in problem.equations
        for node in find(equation.residual, sympy.Min, sympy.Max)
    )


def top_rates(node: sympy.Expr, problem: Problem) -> list[Value]:
    """The derivatives in time that are the highest of their unknowns."""

    def order(value: Value) -> int:
        return dict(zip(value.point, value.orders, strict=True)).get(problem.time, 0)

    values = [v for own in problem.equations for v in find(own.residual, Value)]
    return [
        own
        for own in sympy.ordered(find(node, Value))
        if 0 < order(own) == max(order(v) for v in values if v.name == own.name)
    ]


def diffusivities(residual: sympy.Expr, name: str, problem: Problem) -> list[Branch]:
    """For each branch of an equation that holds a derivative of an unknown."""
    point = [own.symbol for own in problem.variables]
    (x,), found = problem.spatial, []
    values = {own.orders: own for own in find(residual, Value) if own.name == name}
    wanted = [
        tuple(n * (own == by) for own in point) for by, n in ((x, 2), (x, 1), (problem.time, 1))
    ]
    symbols = [sympy.Dummy(real=True) for _ in wanted]
    table = {values[k]: own for k, own in zip(wanted, symbols, strict=True) if k in values}
    back = {symbol: value for value, symbol in table.items()}
    for branch in branches(regular(residual).xreplace(table), symbols[::2]):
        second, first, rate = (branch.diff(own).xreplace(back) for own in symbols)
        if second != 0 or first != 0:
            found.append(Branch(*(-own / (rate if rate != 0 else 1) for own in (second, first))))
    return found


def branches(node: sympy.Expr, symbols: list[sympy.Dummy]) -> Iterator[sympy.Expr]:
    kinks = [own for own in find(node, sympy.Min, sympy.Max) if own.has(*symbols)]
    if not kinks:
        yield node
        return
    for own in (kink := max(kinks, key=sympy.count_ops)).args:
        yield from branches(node.xreplace({kink: own}), symbols)


def _own_branches(problem: Problem) -> Iterator[tuple[sympy.Expr, Branch]]:
    """With their equations, for each unknown that has a curvature in one."""
    point = tuple(own.symbol for own in problem.variables)
    curvature = tuple(2 * (own != problem.time) for own in point)
    for residual in (own.residual for own in problem.equations):
        curved = (v for v in find(residual, Value) if v.point == point and v.orders == curvature)
        for name in sorted(own.name for own in curved):
            yield from ((residual, own) for own in diffusivities(residual, name, problem))


def has_fronts(outset: Outset, given: Mapping[tuple[int, int], sympy.Expr]) -> bool:
    """Whether there is an obstacle, or a diffusivity that vanishes on the data or jumps with them.

    `given` has the values on the ends, by end and field.
    """
    problem = outset.problem
    if has_obstacle(problem):
        return True
    for residual, branch in _own_branches(problem):
        if not find(branch.diffusion, Value) or max(time_orders(problem).values()) > 1:
            continue
        if (sizes := _Samples(outset).sizes(branch.diffusion, given)) is None:
            continue
        bare = residual.xreplace(dict.fromkeys(find(residual, Value), sympy.S.Zero))
        is_dry = sizes <= DRY * sizes.max()
        if is_dry.mean() > (STRETCH if bare.free_symbols else 0):
            return True
        low, high = np.sort([sizes[1:], sizes[:-1]], axis=0)
        if ((high > CONTRAST * low) & (high > STEP * sizes.max())).any():
            return True
    return False


class _Samples:
    """Along the line, at the start."""

    def __init__(self, outset: Outset) -> None:
        problem = outset.problem
        self.outset, self.source = outset, Source(problem)
        variable = next(own for own in problem.variables if own.symbol != problem.time)
        self.places = np.linspace(real(variable.low), real(variable.high), SAMPLES)
        times = np.full(SAMPLES, outset.start)
        self.lines = [self.places if own is variable else times for own in problem.variables]

    def of(self, expression: sympy.Expr, values: Mapping[Value, np.ndarray] = {}) -> np.ndarray:
        table = {own: sympy.Dummy(real=True) for own in values}
        plain = expression.xreplace(table)
        kernel = self.source.positions("sample", [plain], list(table.values()), "A flux")
        (found,) = kernel([torch.as_tensor(own) for own in (*self.lines, *values.values())], ())
        return np.nan_to_num(found.expand(SAMPLES).numpy(force=True), posinf=0, neginf=0)

    def sizes(
        self, diffusion: sympy.Expr, given: Mapping[tuple[int, int], sympy.Expr]
    ) -> np.ndarray | None:
        """The first and the last are with the given values. None if it reads what has no start."""
        names, table = [own.name for own in self.outset.problem.unknowns], {}
        for value in find(diffusion, Value):
            if (start := self.outset.values.get((value.name, 0))) is None:
                return None
            values = self.of(start)
            for (end, field), own in given.items():
                if names[field] == value.name:
                    values[end] = self.of(own)[end]
            for _ in range(sum(value.orders)):
                values = np.gradient(values, self.places)
            table[value] = values
        return np.abs(self.of(diffusion, table))
