"""Several modes on one grid, which is refined for all of them."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property, reduce
from math import inf

import numpy as np
import torch
from torch import Tensor

from symde.compiler.program import Program
from symde.errors import ConvergenceError
from symde.networks.features import gauss, tabulate
from symde.networks.patches import lattice
from symde.training import findings
from symde.training.adaptation.attempt import Attempt, Order
from symde.training.adaptation.checking import compared, estimate
from symde.training.adaptation.horizon import cut_off, settled
from symde.training.adaptation.matching import Match, matched, require_real
from symde.training.adaptation.reading import Reading
from symde.training.adaptation.refinement import first_mesh, refined, split, widened
from symde.training.adaptation.spectrum import NEAR_ZERO, ROOM, Pairs, Search
from symde.training.adaptation.starts import with_guesses
from symde.training.algebra.blocks import solved_together
from symde.training.algebra.factor import QR, IndefiniteError
from symde.training.algebra.numbers import FAINT, Numbers, leading
from symde.training.collocation.system import Residuals, System
from symde.training.fit import Fit, Fits
from symde.training.loop import Ledger
from symde.training.newton.iteration import GaussNewton, Scales
from symde.training.newton.linearisation import jitter
from symde.training.newton.solver import Solved, Solver
from symde.training.outcome import outcome
from symde.training.progress import log
from symde.training.spaces.pieces import Piece, assemble
from symde.training.spaces.space import Space, along
from symde.training.spaces.transfer import State, transfer
from symde.training.steady.eigen import EFFORT, find_peak
from symde.training.steady.method import forecast
from symde.training.steady.paths import give_way

# A solve is corrected until it misses less than this part, and at most so many times.
EXACT, MOST_CORRECTIONS = 1e-12, 4
# A mode is not bound if most of it lies beyond this part of the way to the cut-off.
FAR = 8.0**-4
# Modes on which two solves differ by more than this have not been found.
LOST = 0.1
MOST_CHECKS, MOST_MESHES = 4, 40


def train_grid_modes(
    program: Program, tol: float | None, device: torch.device, ledger: Ledger
) -> Fits:
    with torch.no_grad(), np.errstate(all="ignore"):
        method = Together(program, tol, device, ledger)
        with ledger.stoppable():
            method.run()
    if not method.best:
        raise ConvergenceError(ledger.reason)
    return method.best


class Rows:
    """The pencil of a grid. Its equations outnumber its weights, so it solves by least squares."""

    is_squared = True

    def __init__(self, space: Space, solver: Solver) -> None:
        program, self.space, self.solver = space.program, space, solver
        assert program.eigenvalue is not None
        self.terms = [term for term in program.terms if not term.normalises]
        self.system, self.name = (
            System(space, self.terms),
            program.fields[program.eigenvalue].unknown,
        )
        solver.ledger.limits.require(space.numbering.size, solver.memory(self.system))
        fields = [i for i, own in enumerate(program.fields) if own.unknown == self.name]
        index = [*space.numbering.index.swapaxes(0, 1)]
        self.numbers = Numbers(index, fields, space.numbering.size, space.device)
        self.mask = torch.ones_like(space.blank(), dtype=torch.bool)
        self.mask[[*self.numbers.entries, -1]] = False

    def operator(self, shift: complex, others: Sequence[complex]) -> Callable[[Tensor], Tensor]:
        system, at = self.system, self.numbers.at
        rounds = self._factorise(at(self.space.blank(), shift))

        def load(modes: Tensor) -> Residuals:
            self.solver.ledger.work += system.evaluation_work / 2
            parts = [system.residuals(at(*own)) for own in zip(modes, others, strict=True)]
            base = system.residuals(at(modes.sum(0), shift))
            return self.model.weigh(
                [sum(own) - one for one, *own in zip(base, *parts, strict=True)]
            )

        return lambda modes: self._solve([load(own) for own in modes.unbind(1)], rounds)

    def _factorise(self, base: Tensor) -> int:
        """And say how many rounds a solve takes, since the factor squares the condition."""
        solver, probe = self.solver, jitter(tuple(base.shape), base.device) * self.mask
        try:
            self.model = GaussNewton(
                self.system, base, solver.scales, EFFORT, solver.arithmetic, 0.0, solver.ledger
            ).model
            probe = self._solve([self.model.image(probe)], 1)[0]
            rest, misses = probe, [1.0]
            while misses[-1] > EXACT and len(misses) <= MOST_CORRECTIONS:
                rest = rest - self._solve([self.model.image(rest)], 1)[0]
                misses.append(float(rest.norm() / probe.norm()))
            if misses[-1] <= 1e3 * EXACT or isinstance(solver.arithmetic, QR):
                return max(len(misses) - 1, 2)
        except IndefiniteError:
            if isinstance(solver.arithmetic, QR):
                raise
        solver.arithmetic = QR()
        return self._factorise(base)

    def _solve(self, loads: list[Residuals], rounds: int) -> Tensor:
        model, found = self.model, self.space.zeros(len(loads), len(self.mask))
        for round_ in range(rounds):
            rests = [
                [a - b for a, b in zip(load, model.image(own), strict=True)] if round_ else load
                for load, own in zip(loads, found, strict=True)
            ]
            gradients = torch.stack([model.transposed(own) for own in rests])
            found += solved_together(model.factor, gradients) * self.mask
        return found

    def samples(self, vector: Tensor) -> np.ndarray:
        space, fields = self.space, self.space.program.fields
        values = space.within(space.coefficients(vector))[:, [bool(own.axes) for own in fields]]
        for axis, width in enumerate(space.mesh.widths):
            nodes, weights = gauss(width + 4)
            table = np.sqrt(weights)[:, None] * tabulate(width, nodes)
            values = along(space.tensor(table), values, axis)
        volumes = space.tensor(reduce(np.multiply.outer, space.mesh.radii).reshape(-1, 1, 1))
        return (values.flatten(2) * volumes.sqrt()).transpose(0, 1).flatten(1).numpy(force=True)

    @cached_property
    def points(self) -> np.ndarray:
        mesh, dimension = self.space.mesh, len(self.space.orders)
        centres, radii = (
            lattice(own).reshape(-1, 1, dimension) for own in (mesh.centres, mesh.radii)
        )
        nodes = lattice([gauss(width + 4)[0] for width in mesh.widths]).reshape(-1, dimension)
        return (centres + radii * nodes).reshape(-1, dimension).T

    def is_bound(self, vector: Tensor) -> bool:
        """Whether it dies away along each infinite range. Others belong to a continuum."""
        if not self.space.mesh.is_infinite:
            return True
        is_far = [
            np.abs(x - own.focus) > FAR * (own.high - own.low)
            for x, own in zip(self.points, self.space.program.axes, strict=True)
            if own.focus is not None
        ]
        density = np.square(self.samples(vector)).sum(axis=0)
        return bool(density @ np.any(is_far, axis=0) < density.sum() / 2)

    def reading(self, vector: Tensor) -> Reading:
        sizes = self.space.sizes(vector * self.mask)
        unit = float((sizes / self.model.scales).max())
        residuals = [own / unit for own in self.model.weigh(self.system.residuals(vector))]
        state = State(self.space, vector)
        return Reading(Solved(state, True, self.system, self.model, residuals, None, None, False))

    def normalised(self, match: Match) -> tuple[Match, tuple[str, ...]]:
        """Scaled as the text says, or else to one at a point near its peak."""
        space, numbers, program = self.space, self.numbers, self.space.program
        field = leading(program, space.sizes(match.fine))
        point = find_peak(State(space, match.fine), field)[0]
        stated = [term for term in program.terms if term.normalises]
        system = System(space, stated) if stated else None

        def sizing(mode: Tensor) -> complex | None:
            network = assemble([Piece(space.mesh, space.coefficients(mode))], 0)
            values = network(space.tensor(np.array([point])))[0]
            height = complex(*values[field : field + len(numbers.fields)].tolist())
            if not (height and system):
                return 1 / height if height else None

            def miss(factor: complex) -> complex:
                (residuals,) = system.residuals(numbers.times(mode, factor / height))
                return complex(*residuals.ravel().tolist())

            factor = numbers.normalising(miss)
            return factor and factor / height

        notes = () if stated else (findings.open_size(program.fields[field].unknown, point),)
        return match.normalised(numbers, sizing, self.name), notes


class Together:
    """Refines by the tails of all modes, and checks them on a wider grid."""

    def __init__(
        self, program: Program, tol: float | None, device: torch.device, ledger: Ledger
    ) -> None:
        assert program.spectrum
        self.whole, self.program = program, settled(cut_off(program), None)
        self.ledger, self.order = ledger, Order(tol, 0.0, ledger.limits.work)
        self.solver, self.count = Solver(ledger, program), program.spectrum.count
        space = Space(self.program, first_mesh(self.program), device)
        guess = Rows(space, self.solver).numbers.value(
            with_guesses(State(space, space.blank())).vector
        )
        self.search = Search(program.spectrum, guess, len(program.axes), self.order.target, ledger)
        room = ROOM * (self.count + self.search.seeds) * sum(bool(f.axes) for f in program.fields)
        while space.numbering.size < room:
            axis = int(np.argmin(space.mesh.counts))
            space = space.on(split(space.mesh, axis, np.ones(space.mesh.counts[axis], bool)))
        self.first = space
        self.best: Fits | None = None

    def run(self) -> None:
        pencil, target = Rows(self.first, self.solver), self.order.target
        pairs, tolerance = self.search.pairs(pencil), min(target, 1e-5) / 2
        for _ in range(MOST_CHECKS):
            coarser, (pencil, pairs) = pencil, self._resolved(pencil, pairs, tolerance)
            if self.best and pencil is coarser:
                tolerance /= 10
                continue
            found, before = self._checked(pencil, pairs), self.best.error if self.best else inf
            log.info("%d patches gave: error %.1e", len(pencil.space.index), found.error)
            self.best = found if not self.best or found.error < before else self.best
            if found.error <= target or found.error > before / 2:
                return
            tolerance *= np.clip(0.2 * target / found.error, 1e-3, 0.1)

    def _resolved(self, pencil: Rows, pairs: Pairs, tolerance: float) -> tuple[Rows, Pairs]:
        for _ in range(MOST_MESHES):
            bound = [own for own in pairs.vectors[: pairs.wanted] if pencil.is_bound(own)]
            if not (readings := [pencil.reading(own) for own in bound]):
                break
            sizes = np.mean([own.sizes for own in readings], axis=0)
            excesses = np.array([own.excesses(tolerance, NEAR_ZERO * sizes) for own in readings])
            worst = readings[int(excesses.reshape(len(readings), -1).max(axis=1).argmax())]
            if not (mesh := refined(worst, dict(enumerate(excesses.max(axis=0))), may_widen=True)):
                break
            space = pencil.space.on(mesh)
            error = self.best.error if self.best else tolerance * float(excesses.max())
            self.ledger.progress.report_error(
                f"{len(space.index)} patches", error, self.order.target
            )
            work = forecast(self.solver, space, pencil.terms)
            give_way(worst, space, self.ledger.work + work)
            if not self.order.pays(error, self.ledger.work + work):
                break
            self.solver.scales = self._scales(sizes)
            pencil = Rows(space, self.solver)
            pairs = self.search.pairs(pencil)
        return pencil, pairs

    def _scales(self, sizes: np.ndarray) -> Scales:
        """The rows are weighed for fields of the sizes that they have in the modes."""
        sizes = sizes * [bool(own.axes) for own in self.program.fields]
        return replace(self.solver.scales, usual=(sizes / sizes.max()).clip(FAINT))

    def _checked(self, narrow: Rows, lower: Pairs) -> Fits:
        wide = Rows(narrow.space.on(widened(narrow.space, None)), self.solver)
        pairs = self.search.pairs(wide)
        bound = [wide.is_bound(own) for own in pairs.vectors[: self.count]]
        count = [*bound, False].index(False)
        shortfall = None if all(bound) else findings.unbound(count, self.count)
        if not count:
            raise ConvergenceError(str(shortfall))
        if not wide.numbers.is_complex:
            require_real(pairs, lower, count, wide.name)
        vectors = [transfer(State(narrow.space, own), wide.space).vector for own in lower.vectors]
        matches = matched(wide, pairs, replace(lower, vectors=vectors), count)
        fits = Fits.of([self._fit(wide, *wide.normalised(own)) for own in matches], shortfall)
        if fits.error < LOST:
            return fits
        if wide.space.mesh.is_infinite:
            return replace(fits, shortfall=findings.CONTINUUM)
        gaps = np.abs(pairs.values[:count, None] - pairs.values) / pairs.scales[:count, None]
        is_twice = ((gaps < 1e-4).sum(axis=1) > 1).any() and self.search.spectrum.degree > 1
        return replace(fits, shortfall=findings.DEFECTIVE) if is_twice else fits

    def _fit(self, pencil: Rows, match: Match, notes: tuple[str, ...]) -> Fit:
        coarse = pencil.reading(match.coarse)
        slab = compared(coarse, coarse.solved.state, pencil.reading(match.fine))
        sizes = slab.sizes.copy()
        sizes[pencil.numbers.fields] = match.scale
        slab = replace(slab, sizes=sizes, reach=np.maximum(slab.reach, sizes), notes=notes)
        error = max(estimate([slab]), match.left)
        return outcome(self.whole, self.program, Attempt([slab]), error, 0, ())
