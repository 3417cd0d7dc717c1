"""Several modes on fitted patches, which are refined for all of them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from math import inf

import numpy as np
import torch
from torch import Tensor

from symde.compiler.program import Program
from symde.errors import ConvergenceError
from symde.meshing.simplex import Array
from symde.training.adaptation.matching import Match, matched, require_real
from symde.training.adaptation.spectrum import NEAR_ZERO, ROOM, Pairs, Search
from symde.training.algebra.blocks import solved_together
from symde.training.algebra.square import Direct
from symde.training.fit import Fit, Fits
from symde.training.fitted.diagnosis import Signs
from symde.training.fitted.far import in_true_ranges
from symde.training.fitted.method import SLACKS, Checked, Refinement
from symde.training.fitted.modes import OFFSET, hold_tests, numbers_of, peak, size_notes, sizing
from symde.training.fitted.slips import slips
from symde.training.fitted.solver import Solved, System, reach
from symde.training.fitted.space import State
from symde.training.fitted.starts import guessed
from symde.training.fitted.tails import Tails
from symde.training.loop import Ledger
from symde.training.targets import PASSABLE
from symde.training.threads import quiet_blas

# The patches that stand for an infinite range may have false modes, which differ from space to
# space. A value so far from all earlier ones waits for the next space, and so many more are sought.
LEAP, STRAYS = 0.1, 3


@quiet_blas()
def train_fitted_modes(
    program: Program, tol: float | None, device: torch.device, ledger: Ledger
) -> Fits:
    with torch.no_grad(), np.errstate(all="ignore"):
        method = Together(program, tol, device, ledger)
        with ledger.stoppable():
            method.run()
        if not method.checked:
            raise ConvergenceError(ledger.reason if ledger.stop else str(method.obstacle))
        fits = [method.fit(*own) for own in method.checked]
    is_short = max(own.error for own in fits) > (tol or PASSABLE)
    return Fits.of(fits, method.obstacle if is_short else None)


class Matrices:
    """The pencil of a system."""

    def __init__(self, system: System, ledger: Ledger) -> None:
        self.system, self.space, self.ledger = system, system.space, ledger
        self.numbers, self.is_squared = numbers_of(self.space), self.space.form.is_squared
        self.mask, self.base = system.pattern.mask, system.equations.placed(self.space.blank())

    def operator(self, shift: complex, others: Sequence[complex]) -> Callable[[Tensor], Tensor]:
        system, pattern, at = self.system, self.system.pattern, self.numbers.at
        self.ledger.work += 1.5 * system.factorisation_work
        hold_tests(system, shift - OFFSET * (others[0] - shift))
        self.matrices = system.equations.matrices(at(self.base, shift))[0]
        changes = [system.equations.matrices(at(self.base, own))[0] for own in others]
        for own in changes:
            own.sub_(self.matrices)
        inverse = self.inverse = system.inverse(self.matrices, at(self.base, shift), False)

        def apply(modes: Tensor) -> Tensor:
            self.ledger.work += system.evaluation_work
            pairs = zip(changes, modes, strict=True)
            images = torch.stack([own @ rows.T[pattern.index] for own, rows in pairs]).sum(0)
            loads = modes.new_zeros(modes.shape[:0:-1])
            loads = loads.index_add_(0, pattern.index.view(-1), images.flatten(0, 1)).T * self.mask
            if type(inverse) is Direct:
                return solved_together(inverse.factor, loads)
            return torch.stack([inverse.solve(own) for own in loads])

        return apply

    @cached_property
    def _sites(self) -> list:
        return self.system.equations.in_cells(np.ones(len(self.space.parts.present), bool))

    def samples(self, vector: Tensor) -> np.ndarray:
        keys = [(field, 0) for field in range(self.space.form.shown) if self.space.degrees[field]]
        parts = [
            torch.stack([(jets[key] * site.measure.sqrt()).expand(site.shape) for key in keys])
            for site in self._sites
            for jets in [site.read(vector, keys)]
        ]
        return torch.cat(parts, dim=1).flatten(1).numpy(force=True)

    @cached_property
    def points(self) -> np.ndarray:
        parts = [torch.stack([x.expand(s.shape) for x in s.coordinates]) for s in self._sites]
        return torch.cat(parts, dim=1).flatten(1).numpy(force=True)

    def solved(self, vector: Tensor, mixture: Array, scale: float, left: float = 0.0) -> Solved:
        """A field that is zero in a mode is measured against its size in a `mixture` of all."""
        response = reach(self.space.sizes(vector)[: len(mixture)], mixture)
        response[self.numbers.fields] = scale
        facts = self.system, self.inverse, self.matrices, response, 0 * response
        return Solved(State(self.space, vector), *facts, converged=True, left=left)


@dataclass(frozen=True, eq=False)
class Chorus(Tails):
    """The worst errors among several modes, each against its own scales."""

    members: Sequence[tuple[Tails, Array]] = ()

    def errors(self, scales: Array, degree: int) -> tuple[Array, Array]:
        by_patch, by_corner = zip(*(own.errors(s, degree) for own, s in self.members), strict=True)
        return np.max(by_patch, axis=0), np.max(by_corner, axis=0)

    @cached_property
    def totals(self) -> list[float]:
        return [own.total(scales) for own, scales in self.members]

    def total(self, scales: Array) -> float:
        return max(self.totals)


class Together(Refinement):
    def __init__(
        self, program: Program, tol: float | None, device: torch.device, ledger: Ledger
    ) -> None:
        super().__init__(program, tol, device, ledger, None)
        assert program.spectrum
        assert program.eigenvalue is not None
        self.count, self.name = program.spectrum.count, program.fields[program.eigenvalue].unknown
        space = self.first
        guess = numbers_of(space).value(guessed(State(space, space.blank())).vector)
        sought = replace(program.spectrum, count=self.count + STRAYS * bool(space.form.stretch))
        self.search = Search(sought, guess, self.dimension, self.order.target, ledger)
        self.checked: list[tuple[Checked, list[str]]] = []
        self.seen = np.zeros(0, complex)

    def run(self) -> None:
        space = self.first
        while space.size < ROOM * (self.count + self.search.seeds) * len(self.program.fields):
            space = space.on(space.mesh.halved(np.ones(len(space.mesh.cells), bool)), space.degree)
        system: System | None = System(self.task.equations(space))
        assert system
        self.ledger.limits.require(space.size, system.memory)
        before: tuple[Pairs, Chorus] | None = None
        while system:
            pencil = Matrices(system, self.ledger)
            pairs = self._pairs(pencil)
            mixture = np.sum([pencil.space.sizes(own) for own in pairs.vectors], axis=0)
            chorus = self._chorus(pencil, pairs, mixture := mixture[: len(self.program.fields)])
            if before and pencil.space.degree > before[1].state.space.degree:
                self._check_all(pencil, pairs, mixture, *before)
                self.best = replace(self._worst, tails=chorus)
                self._log(self.best)
            elif not self.checked:
                self.best = Checked(chorus, system.equations, inf)
            assert self.best
            if self.best.error <= self.order.target:
                return
            del pencil  # Its factor would double the memory.
            before = pairs, chorus
            system = self._next(chorus, chorus.members[-1][1], self.order.target)

    def _pairs(self, pencil: Matrices) -> Pairs:
        pairs, seen = self.search.pairs(pencil), self.seen
        self.seen, kept = pairs.values, np.arange(len(pairs.values))
        if pencil.space.form.stretch and len(seen):
            moves = np.abs(pairs.values[:, None] - seen).min(axis=1) / pairs.scales
            steady = kept[moves <= max(LEAP, 10 * np.median(moves))]
            kept = steady if len(steady) >= self.count else kept
        return pairs.among(kept.tolist(), self.count)

    @property
    def _worst(self) -> Checked:
        return max((own for own, _ in self.checked), key=lambda own: own.error)

    def _chorus(self, pencil: Matrices, pairs: Pairs, mixture: Array) -> Chorus:
        members = []
        for vector, scale in zip(pairs.vectors[: pairs.wanted], pairs.scales, strict=False):
            tails = self._tails(solved := pencil.solved(vector, mixture, scale))
            sizes = tails.sizes(tails.weights)
            members.append((tails, np.maximum(sizes, NEAR_ZERO * reach(sizes, solved.response))))
        return Chorus(members[-1][0].state, self.corners, members)

    def _check_all(
        self, pencil: Matrices, pairs: Pairs, mixture: Array, lower: Pairs, chorus: Chorus
    ) -> None:
        space, equations = pencil.space, pencil.system.equations
        if not pencil.numbers.is_complex:
            require_real(pairs, lower, self.count, self.name)
        vectors = [State(chorus.state.space, own).on(space).vector for own in lower.vectors]
        lower, checked, slacks = replace(lower, vectors=vectors), [], []
        for match in matched(pencil, pairs, lower, self.count, space.mesh.coarse.error):
            pin = peak(State(space, match.fine), pencil.numbers)
            size = partial(sizing, equations, pencil.numbers, pin)
            own = self._checked(
                pencil, mixture, match.normalised(pencil.numbers, size, self.name), chorus
            )
            checked.append((own, size_notes(space, pin)))
            slacks.append(self.slack * max(chorus.totals) / max(self.tailed, 1e-300))
        self.checked = checked
        self.slack = min(slacks[int(np.argmax([own.error for own, _ in checked]))], SLACKS[1])

    def _checked(self, pencil: Matrices, mixture: Array, match: Match, before: Chorus) -> Checked:
        fine, coarse = (
            pencil.solved(pencil.system.equations.placed(own), mixture, match.scale, match.left)
            for own in (match.fine, match.coarse)
        )
        totals = before.totals
        self.tailed = min((totals[i] for i in match.kin if i < len(totals)), default=0.0)
        signs = replace(Signs.of(coarse), response=Signs.of(fine).response)
        self._check(self._tails(fine), fine, coarse.state, signs)
        assert self.best
        return self.best

    def fit(self, own: Checked, notes: list[str]) -> Fit:
        state = own.tails.state
        network = state.network(state.space.form.shown, slips(own.equations, state))
        bounds = tuple((axis.low, axis.high) for axis in self.program.axes)
        fit = Fit(network, own.error, (), bounds, own.doubt, (*notes, *own.tails.notes))
        return in_true_ranges(self.program, fit, self.ledger) if state.space.form.stretch else fit
