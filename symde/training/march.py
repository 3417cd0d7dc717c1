"""Evolution problems, solved slab by slab from the point where their conditions stand."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from math import ceil, ulp

import numpy as np
import torch

from symde.compiler.program import Program, Term
from symde.training import diagnosis
from symde.training.attempt import Attempt, Order
from symde.training.checking import Slab, check
from symde.training.loop import Ledger
from symde.training.mesh import Mesh
from symde.training.newton import SMALLEST_SCALE, Effort
from symde.training.reading import Reading
from symde.training.refinement import coarsened, first_mesh, refined
from symde.training.solver import Solver
from symde.training.space import Space
from symde.training.starts import starts
from symde.training.transfer import State, transfer

# The part of the tolerance that the next slab aims at. Higher, and more slabs are rejected.
AIM = 0.1
# A growing field is measured against this part of the size that a longer slab gave it.
OUTLOOK = 1e-4
# Slabs of the least length are taken as they come, but only this many in a row.
BLIND_SLABS = 6
# The march gives up if, at the pace of this many slabs, it would overrun its budget tenfold.
PACE_SLABS = 200


def origin(program: Program) -> tuple[int, float] | None:
    """The axis along which the problem evolves and the point it starts from, if it does."""
    probes = [probe for term in program.terms for probe in term.probes]
    for axis in sorted(range(len(program.axes)), key=lambda axis: axis != program.time):
        spots = {term.place.fixed[axis] for term in program.terms} - {None}
        causal = all(probe.at[axis] in (None, *spots) for probe in probes) and not any(
            probe.at[axis] is not None and term.place.fixed[axis] is None
            for term in program.terms
            for probe in term.probes
        )
        everywhere = all(axis in field.axes for field in program.fields)
        order = sum(field.orders[axis] for field in program.fields)
        starting = [term for term in program.terms if term.place.fixed[axis] is not None]
        whole = [t for t in starting if sum(x is not None for x in t.place.fixed) == 1]
        given = sum(len(term.labels) for term in whole)
        enough = given >= order or axis == program.time and len(program.axes) > 1
        if len(spots) == 1 and causal and everywhere and enough and not program.axes[axis].periodic:
            return axis, spots.pop()  # type: ignore[return-value]
    return None


class March:
    """Covers the range on both sides of the origin."""

    def __init__(
        self, program: Program, device: torch.device, ledger: Ledger, axis: int, start: float
    ) -> None:
        self.program, self.device, self.ledger = program, device, ledger
        self.axis, self.start = axis, start

    def attempt(self, order: Order) -> Attempt:
        about, slabs = self.program.axes[self.axis], []
        mesh = first_mesh(self.program, self.axis)
        for end in (about.high, about.low):
            if end != self.start:
                leg = Leg(self, order, end, mesh, may_widen=not slabs)
                attempt = leg.run()
                slabs += attempt.slabs
                if attempt.failure:
                    return replace(attempt, slabs=slabs)
                mesh = replace(mesh, widths=leg.mesh.widths)
        return Attempt(slabs)


class Leg:
    """The march from the origin to one end of the range."""

    def __init__(self, march: March, order: Order, end: float, mesh: Mesh, may_widen: bool) -> None:
        self.march, self.order, self.end, self.may_widen = march, order, end, may_widen
        self.program, self.axis, self.ledger = march.program, march.axis, march.ledger
        self.across = [axis for axis in range(len(mesh.edges)) if axis != self.axis]
        self.direction = 1 if end > march.start else -1
        self.position, self.length, self.mesh = march.start, abs(end - march.start), mesh
        self.narrow, self.wide = (Solver(self.ledger, self.program) for _ in range(2))
        self.effort = Effort(order.residual, factorisations=8, shortest_step=0.25)
        self.before: State | None = None
        self.peaks = np.zeros(len(self.program.fields))
        self.outlooks: list[tuple[float, np.ndarray]] = []

    def run(self) -> Attempt:
        slabs: list[Slab] = []
        marks, blind, wide_before = [], 0, None
        while self.position != self.end:
            terms = self._terms()
            reading, resolved = self._settle(terms)
            blind = 0 if resolved else blind + 1
            marks.append((self.position, self.ledger.work))
            if not reading.solved.converged or blind > BLIND_SLABS:
                return Attempt(slabs, self._stalled(reading, slabs))
            if self._hopeless(marks):
                return Attempt(slabs, self._too_slow(reading, slabs))
            slab, wide = check(reading, terms, self.wide, self.effort, self.axis, wide_before)
            self.peaks = np.maximum(self.peaks, reading.sizes)
            apart = slab.differences > 0.3 * np.maximum(self.peaks, reading.reach)
            if not wide.solved.converged or (resolved and apart.any()):
                return Attempt(slabs, self._apart(wide, slabs), final=False)
            if resolved and (failure := diagnosis.ill_posed(wide)):
                return Attempt(slabs, failure)
            slabs.append(slab)
            self.before, wide_before = reading.solved.state, wide.solved.state
            self.position = float(slab.mesh.edges[self.axis][:: self.direction][-1])
            if self.position != self.end:
                self._plan_next(reading, len(slabs))
        return Attempt(slabs)

    def _terms(self) -> list[Term]:
        terms = self.program.terms
        return [t for t in terms if not self.before or t.place.fixed[self.axis] is None]

    def _settle(self, terms: Sequence[Term]) -> tuple[Reading, bool]:
        """Find a slab from here that is resolved, or else as short as a slab can be."""
        guess, cuts, conflicts = None, 0, 0
        while True:
            reading = self._solve(terms, guess)
            self.length = float(2 * reading.space.mesh.radii[self.axis][0])
            shortest = self.length <= 1.5 * self._least_length()
            factor, guess = 0.5, None
            if reading.solved.converged:
                excess = self._excess(reading)
                along = float(excess.pop(self.axis).max())
                across = max((float(values.max()) for values in excess.values()), default=0.0)
                conflicts += reading.conflict > 1e3 * self.order.tolerance
                doubtful = reading.conflict > 1e3 * self.order.tolerance and (self.before or conflicts < 4)
                finer = None
                if across > 1 and (across > 0.01 * along or shortest):
                    finer = refined(reading, excess, self.may_widen and not self.before)
                short = doubtful or (along > 1 and (along > 0.01 * across or not finer))
                if self.ledger.work > self.order.budget or (not finer and (shortest or not short)):
                    return reading, not short
                self.mesh = finer or self.mesh
                factor = np.clip(self._stretch(along), 0.25, 0.5 if doubtful else 0.8) if short else 1
                self.outlooks.append((self._far_end(), reading.sizes))
                if along * self.order.tolerance < 1e-3 and not doubtful:
                    guess = reading.solved.state
            elif shortest:
                return reading, False
            # A slab that has been cut again and again lies at a singularity: close in faster.
            cuts += factor < 1
            self.length *= factor if cuts < 4 or factor == 1 or self.across else 1 / 16

    def _solve(self, terms: Sequence[Term], guess: State | None) -> Reading:
        edges = np.array([self.position, self._far_end()][:: self.direction])
        heading = (self.axis, self.direction) if self.before else None
        space = Space(self.program, self.mesh.with_edges(self.axis, edges), self.march.device, heading)
        for start in self._starts(space, terms, guess):
            solved = self.narrow.solve(terms, start, self.effort, check=not self.before)
            if solved.converged:
                break
        return Reading(solved)

    def _starts(self, space: Space, terms: Sequence[Term], guess: State | None) -> Iterator[State]:
        if self.before:
            onward = transfer(self.before, space, onward=True)
            yield transfer(guess, space).handed(onward) if guess else onward
        elif guess:
            yield transfer(guess, space)
        else:
            yield from starts(space, terms, self.axis, self.ledger)

    def _far_end(self) -> float:
        """Where the slab ends: equal steps of about the present length reach the next edge."""
        ahead = [*self.program.axes[self.axis].edges, self.end]
        stop = min(
            (edge for edge in ahead if (edge - self.position) * self.direction > 0),
            key=lambda edge: abs(edge - self.position),
        )
        steps = ceil(abs(stop - self.position) / max(self.length, self._least_length()) - 0.05)
        return stop if steps <= 1 else self.position + (stop - self.position) / steps

    def _least_length(self) -> float:
        part = 1e-13 if self.across else 1e-30
        return max(1024 * ulp(self.position), part * abs(self.end - self.march.start))

    def _weight(self) -> float:
        """How much a field's slab counts: little at first, while kinks in the data smooth out."""
        elapsed = (self._far_end() - self.march.start) / (self.end - self.march.start)
        return float(np.sqrt(elapsed)) if self.across else 1.0

    def _excess(self, reading: Reading) -> dict[int, np.ndarray]:
        self.outlooks = [o for o in self.outlooks if (o[0] - self.position) * self.direction > 0]
        floors = OUTLOOK * np.max([0 * self.peaks] + [sizes for _, sizes in self.outlooks], axis=0)
        tails = reading.tails(self.order.tolerance, floors * (reading.sizes >= self.peaks))
        weight = self._weight() * np.sqrt(reading.space.mesh.shares)
        return {axis: tail * weight for axis, tail in enumerate(tails)}

    def _stretch(self, excess: float) -> float:
        """The factor on a slab's length that brings its tail to the aim."""
        return float((AIM / max(excess, 1e-30)) ** (1 / (self.mesh.widths[self.axis] - 2)))

    def _plan_next(self, reading: Reading, count: int) -> None:
        self.position, position = float(reading.space.mesh.edges[self.axis][:: self.direction][0]), self.position
        excess, weight = self._excess(reading), self._weight()
        self.position = position
        along = float(excess.pop(self.axis).max())
        stretch = 4.0 if along * self.order.tolerance < 1e-15 else min(self._stretch(along), 4.0)
        # An unchanged length lets the next slab use this one's factor.
        if not (self.across and 0.9 < stretch < 1.3):
            self.length *= max(stretch, 0.5)
        if self.across:
            ahead = {axis: values / (3 * AIM) for axis, values in excess.items()}
            allowed = self.order.tolerance * np.maximum(reading.sizes, SMALLEST_SCALE) / weight
            self.mesh = refined(reading, ahead, may_widen=False) or coarsened(
                reading.solved.state, allowed + 1e-13 * reading.reach, self.across, count % 2
            )

    def _hopeless(self, marks: Sequence[tuple[float, float]]) -> bool:
        if self.ledger.work > self.order.budget:
            return True
        if len(marks) <= PACE_SLABS:
            return False
        position, work = marks[-PACE_SLABS]
        rest = (self.end - self.position) / (self.position - position)
        return rest * (self.ledger.work - work) > 10 * self.order.budget

    def _growth(self, reading: Reading, slabs: Sequence[Slab]) -> np.ndarray:
        """Each field's size over the largest that it had until just before here."""
        margin = 0.02 * abs(self.position - self.march.start)
        early = [s.sizes for s in slabs if abs(s.mesh.centres[self.axis][0] - self.position) > margin]
        return slabs[-1].sizes / np.max(early, axis=0).clip(SMALLEST_SCALE) if early else np.ones(1)

    def _stalled(self, reading: Reading, slabs: Sequence[Slab]) -> str:
        return diagnosis.stalled(reading, self.axis, self.position, self._growth(reading, slabs))

    def _too_slow(self, reading: Reading, slabs: Sequence[Slab]) -> str:
        return self._stalled(reading, slabs)

    def _apart(self, wide: Reading, slabs: Sequence[Slab]) -> str:
        if self._growth(wide, slabs).max() > 1e3:
            return self._stalled(wide, slabs)
        where = f"{self.program.axes[self.axis].name} = {self.position:.6g}"
        return (
            f"Near {where} the errors have been amplified to the size of the solution: it is "
            "chaotic, or too sensitive to its data to be followed in float64. End the range sooner."
        )
