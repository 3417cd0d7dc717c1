"""Narrow patches on a line as a space for the march. An entry is a field's value at a node."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, cached_property, partial
from math import inf

import numpy as np
import torch
from torch import Tensor

from symde.compiler.form import UnfitError
from symde.compiler.line import Line
from symde.compiler.program import Program
from symde.errors import ConvergenceError
from symde.networks.features import Array
from symde.training.line.band import Band
from symde.training.line.corrections import Iterate, correction
from symde.training.line.equations import Equations, Linearised
from symde.training.line.mesh import Mesh
from symde.training.line.tails import errors_of, front_errors, ripples_of, suited
from symde.training.loop import Ledger
from symde.training.stepping.radau import Radau
from symde.training.stepping.space import Cost, Slopes, Solve
from symde.training.stepping.symbol import Symbol

# A high degree rings at a nonlinear front, and a low one disperses the kink of a linear wave.
DEGREES = (4, 8)
# The line starts with at least so many patches.
FIRST_PATCHES = 16
# Where the data jump, the first patches are this part of the line, times the tolerance's root.
AT_JUMPS = 0.05
# An obstacle outweighs what a slab does by this much. More would bring its rounding into play.
HASTE = 1e5
# A field is truly negative, and not by an error, beyond so many tolerances.
NEGATIVE = 30.0

NO_GRADIENT = (
    "A solution with an obstacle or a front on a line has no gradient. Detach the tensors in "
    "given, or solve under torch.no_grad()."
)


def first_space(
    program: Program, device: torch.device, ledger: Ledger, tolerance: float
) -> "LineSpace":
    """One that resolves the initial values, and is graded toward where they jump."""
    assert program.time is not None
    axis = program.axes[1 - program.time]
    breaks = np.array([axis.low, *axis.edges, axis.high])
    counts = np.ceil(np.diff(breaks) / (axis.high - axis.low) * FIRST_PATCHES).astype(int)
    parts = map(partial(np.linspace, endpoint=False), breaks[:-1], breaks[1:], counts)
    roots = np.concatenate([*parts, [axis.high]])
    mesh: Mesh | None = Mesh(
        roots, np.arange(float(len(roots))), axis.periodic, DEGREES[_line(program).is_invariant]
    )
    while mesh:
        space = LineSpace(program, mesh, device, ledger)
        start = space.initial(1, tolerance)
        start += space.at(np.array([space.evolution.start])).placed(start[0], 0 * start)
        values = space.values(start)[0]
        errors = errors_of(mesh, values / np.abs(values).max(axis=1, keepdims=True).clip(1e-300))
        narrowest = AT_JUMPS * tolerance**0.5 * mesh.length
        errors *= mesh.widths > narrowest
        is_rough = np.linalg.norm(errors) > tolerance
        mesh = suited(mesh, errors / tolerance, False, narrowest) if is_rough else None
    return space


def _line(program: Program) -> Line:
    assert program.evolution
    assert isinstance(program.evolution.equations, Line)
    return program.evolution.equations


class LineSpace:
    def __init__(self, program: Program, mesh: Mesh, device: torch.device, ledger: Ledger) -> None:
        assert program.evolution
        assert program.time is not None
        self.program, self.evolution, line = program, program.evolution, _line(program)
        # What a slab damps of a wave's kink never returns, so time is followed more closely.
        self.is_invariant = self.is_touchy = line.is_invariant
        self.mesh = self.basis = mesh
        self.device, self.ledger, self.count = device, ledger, len(program.fields)
        self.equations = Equations(line, mesh, program.time, device)
        orders = [own.orders[program.time] for own in program.fields]
        self.orders, self.is_constrained = max(orders) + 1, min(orders) == 0
        self.duration = abs(self.evolution.end - self.evolution.start)
        self.size = self.count * mesh.count
        self.is_given = np.zeros((self.count, mesh.count), dtype=bool)
        for end, field in line.given:
            self.is_given[field, end] = True
        self.given = self.tensor(self.is_given)
        work = 1e-4 * self.count + 3.5e-7 * self.size * self.count
        work /= 3 if self.is_invariant else 1
        self.cost = Cost(work, work, 2000.0 * self.size * self.count)
        # The equations at the stages whose residual was last asked for.
        self.latest: Iterate | None = None
        self._band = cache(partial(Band, mesh, self.is_given))
        self._onto: Callable[[Mesh], Callable[[Array], Array]] = cache(mesh.onto)

    def values(self, functions: Tensor) -> Array:
        """Shape: (..., field, node)."""
        return functions.numpy(force=True).reshape(*functions.shape[:-1], self.count, -1)

    def tensor(self, values: np.ndarray) -> Tensor:
        flat = np.ascontiguousarray(values).reshape(*values.shape[:-2], -1)
        return torch.as_tensor(flat, device=self.device)

    def stages(self, digits: float) -> float:
        """A front gains little from more."""
        return 8 if self.is_invariant else 3 if digits < 4.5 else 5

    def initial(self, orders: int, tolerance: float) -> Tensor:
        mesh, start = self.mesh, np.zeros((orders, self.count, self.mesh.count))
        for (field, order), kernel in self.evolution.initial.items():
            if order < orders:
                (local,) = self.equations.called(
                    kernel, np.array(self.evolution.start), mesh.places
                )
                start[order, field] = mesh.mean(local)
        return self.tensor(start)

    def at(self, times: Array) -> "_Stages":
        return _Stages(self, times)

    def laid(self, jets: Sequence[Tensor], stages: int) -> Array:
        """With zeros for the orders that are missing. Shape: (order, stage, field, node)."""
        laid = np.zeros((self.orders, stages, self.count, self.mesh.count))
        for order, own in enumerate(jets):
            laid[order] = self.values(own)
        return laid

    def slopes(self, time: float, jets: Sequence[Tensor]) -> Slopes:
        found = self.equations.linearised(np.array([time]), self.laid(jets, 1), 1 / self.duration)
        factors = self.equations.factors(found, self.orders)
        factorise = partial(self._shifted, found) if self.is_invariant else self._newton
        return Slopes(factorise, _no_gradient, _Gist(factors, self.count, [self.mesh.length]))

    def _shifted(self, found: Linearised, rule: Radau, length: float) -> Solve:
        """With the same slopes for all stages, which then part into one system for each shift."""
        rule, band = rule.halved(), self._band(1)
        solves = [band.factorised(found, np.array([[own / length]])) for own in rule.shifts]
        into, back = rule.into.numpy(force=True), rule.back.numpy(force=True)

        def solve(residual: Tensor) -> Tensor:
            parts = np.tensordot(into, self.values(residual), 1)
            parts = np.concatenate([f(own[None]) for f, own in zip(solves, parts, strict=True)])
            return self.tensor(np.tensordot(back, parts, 1).real)

        return solve

    def _newton(self, rule: Radau, length: float) -> Solve:
        """With each stage's own slopes, as they are at each correction."""
        band, rates = self._band(len(rule.nodes)), rule.slopes.numpy(force=True) / length

        def spend() -> None:
            self.ledger.work += self.cost.correction * len(rates)
            self.ledger.tick()

        def solve(residual: Tensor) -> Tensor:
            assert self.latest
            return self.tensor(correction(self.equations, band, rates, self.latest, spend))

        return solve

    def sizes(self, functions: Tensor) -> Array:
        return np.sqrt(self.values(functions) ** 2 @ self.mesh.masses / self.mesh.length)

    def spread(self, values: Array) -> Tensor:
        return self.tensor(np.repeat(values.astype(float)[:, None], self.mesh.count, axis=1))

    def imbalance(self, residual: Tensor) -> Tensor:
        return residual

    def unmet(self, imbalance: Tensor, function: Tensor) -> Array:
        return np.zeros(self.count)

    def tails(self, functions: Tensor, scales: Array, tolerance: float) -> "_Tails":
        values = self.values(functions[0]) / scales[:, None]
        errors = (ripples_of if self.is_invariant else front_errors)(self.mesh, values) / tolerance
        excess = float(np.linalg.norm(errors))
        below = self.sizes(functions[:1].clamp(max=0))[0] / scales
        for field in self.equations.line.unsigned:
            if below[field] > NEGATIVE * tolerance * max(excess, 1):
                raise ConvergenceError(
                    f"{self.program.fields[field].unknown} becomes negative, where "
                    f"`{self.evolution.labels[field]}` diffuses backward or has no real value. "
                    "Keep the data and the sinks from that, or write the diffusivity with abs."
                )
        return _Tails(self, errors, excess)

    def on(self, mesh: Mesh) -> "LineSpace":
        return LineSpace(self.program, mesh, self.device, self.ledger)

    def finer(self) -> "LineSpace":
        return self._finer

    @cached_property
    def _finer(self) -> "LineSpace":
        return self.on(self.mesh.halved())

    def like(self, program: Program) -> "LineSpace":
        raise UnfitError(NO_GRADIENT)

    def carried(self, functions: Tensor, other: "LineSpace") -> Tensor:
        return self.tensor(self._onto(other.mesh)(self.values(functions)))

    def weights(self, functions: Tensor) -> Tensor:
        return functions.new_tensor(self.mesh.series(self.values(functions)))


def _no_gradient(rule: Radau, length: float) -> Solve:
    raise UnfitError(NO_GRADIENT)


class _Gist(Symbol):
    def swiftness(self, span: float) -> float:
        """What does not diffuse on average, as where nearly all is dry, still has no waves."""
        swiftness = super().swiftness(span)
        return swiftness if swiftness < inf or any(e.rate > 1 for e in self.factors) else 0.0


@dataclass(frozen=True)
class _Stages:
    space: LineSpace
    times: Array

    def placed(self, start: Tensor, increments: Tensor) -> Tensor:
        space, equations = self.space, self.space.equations
        values, before = space.values(increments).copy(), space.values(start)
        for (end, field), kernel in equations.line.given.items():
            (given,) = equations.called(kernel, self.times, space.mesh.points[[end]])
            values[:, field, end] = given - before[field, end]
        return space.tensor(values)

    def residual(self, jets: Sequence[Tensor]) -> Tensor:
        space = self.space
        haste = HASTE / (float(np.ptp(self.times)) or space.duration)
        laid = space.laid(jets, len(self.times))
        found = space.equations.linearised(self.times, laid, haste, not space.is_invariant)
        space.latest = Iterate(self.times, laid, haste, found)
        return space.tensor(np.where(space.is_given, 0.0, found.residual))


@dataclass
class _Tails:
    space: LineSpace
    errors: Array
    excess: float

    def finer(self, chases: int = 0) -> LineSpace | None:
        mesh = suited(self.space.mesh, self.errors, may_join=False)
        return self.space.on(mesh) if mesh else None

    def coarser(self) -> LineSpace | None:
        mesh = suited(self.space.mesh, self.errors, may_join=True)
        return self.space.on(mesh) if mesh else None
