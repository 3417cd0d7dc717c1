"""The eigenpairs nearest a guess on one space, from one factorisation."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np
import torch
from torch import Tensor

from symde.compiler.program import Spectrum
from symde.errors import ConvergenceError
from symde.training.algebra.arnoldi import BlockArnoldi
from symde.training.algebra.numbers import Numbers
from symde.training.loop import Ledger
from symde.training.progress import log

# The residual of a pair that is wanted, against the target, and of one that only bounds those.
TIGHT, LOOSE = 1e-3, 1e-4
# Values this near count as one where seeds are counted, and where the wanted ones end.
ALIKE = 1e-4
# The first seeds by the number of variables, and the most.
SEEDS, MOST_SEEDS = {1: 2, 2: 6, 3: 12}, 48
# The basis holds so many vectors for each mode and for each seed, and so many more.
# On a line they are cheap, and eigenvalues may crowd toward a continuum.
PER_MODE, PER_SEED, SPARE = 5, 24, {False: 150, True: 450}
# The shift's distance from the guess, and its least from any eigenvalue, against their spread.
OFFSET, CLEAR = 7e-3, 1e-3
MOST_SHIFTS = 10
# An eigenvalue under this part of the spread is zero.
ZERO = 1e-9
# A first space has so many weights for each mode and each field.
ROOM = 6
# A field is refined as if it had at least this part of its size in the other modes.
NEAR_ZERO = 1e-2


class Pencil(Protocol):
    """A space's equations, as a matrix A that depends on the eigenvalue."""

    numbers: Numbers
    # The entries that a mode may have.
    mask: Tensor
    # Least squares weighs real and imaginary parts apart.
    is_squared: bool

    def operator(self, shift: complex, others: Sequence[complex]) -> Callable[[Tensor], Tensor]:
        """Sums A(shift)^-1 (A(other) - A(shift)) x, for vectors x (other, row, entry)."""
        ...

    def samples(self, vector: Tensor) -> np.ndarray:
        """Values (field, point) of the unknown functions, whose squares add up to the integral."""
        ...

    @property
    def points(self) -> np.ndarray:
        """Shape: (axis, point)."""
        ...


@dataclass(frozen=True)
class Pairs:
    """Nearest first. The `wanted` ones are followed by some neighbours.

    `vectors` hold the modes with their eigenvalues, `misses` the iteration's residuals, and
    `scales` what each eigenvalue's error is measured against.
    """

    values: np.ndarray
    vectors: list[Tensor]
    misses: np.ndarray
    scales: np.ndarray
    wanted: int

    def among(self, kept: list[int], count: int) -> "Pairs":
        """Some of them, of which `count` are wanted, and any that are tied with the last."""
        values, scales = self.values[kept], self.scales[kept]
        is_tied = np.abs(values - values[count - 1]) <= ALIKE * scales[count - 1]
        vectors, wanted = [self.vectors[i] for i in kept], int(np.flatnonzero(is_tied)[-1]) + 1
        return Pairs(values, vectors, self.misses[kept], scales, wanted)


class Search:
    """Shift and invert. It remembers the shift and the number of seeds from space to space.

    The iteration runs on the power of the eigenvalue in which the equations are a polynomial.
    """

    def __init__(
        self, spectrum: Spectrum, guess: complex, dimension: int, target: float, ledger: Ledger
    ) -> None:
        self.spectrum, self.guess, self.ledger = spectrum, guess, ledger
        self.tolerance = max(TIGHT * min(target, 1e-6), 1e-13)
        self.seeds, self.is_line = SEEDS[min(dimension, 3)], dimension == 1
        self.spread = abs(guess) or 1.0
        self.shift = self._beside(OFFSET / 7)

    def pairs(self, pencil: Pencil) -> Pairs:
        found = None
        for attempt in range(MOST_SHIFTS):
            if not (found := self._near_shift(pencil)):
                self.spread *= 1e6  # Rounding may have hidden the eigenvalue's terms.
                continue
            spread = float(np.abs(found.values - self.guess).max()) or self.spread
            is_scaled = 1e-2 < spread / self.spread < 30
            clearance = np.abs(self._raised(found.values) - self._raised(self.shift))
            self.spread = spread
            if is_scaled and clearance.min() > CLEAR * clearance[: found.wanted].max():
                return found
            self.shift = self._beside(OFFSET * 1.7**attempt)
        if not found:
            raise ConvergenceError(
                f"Fewer than {self.spectrum.count} modes were found: the problem may have no more."
            )
        return found

    def _beside(self, part: float) -> complex:
        """For a power, on the side away from zero, where the equations would not feel a move."""
        if self.spectrum.power == 1:
            return self.guess - part * self.spread
        return self.guess + self._outward * self.spread * part ** (1 / self.spectrum.power) / 2

    @property
    def _outward(self) -> complex:
        return self.guess / abs(self.guess) if self.guess else 1.0

    def _raised(self, values: np.ndarray | complex) -> np.ndarray:
        return np.asarray(values, complex) ** self.spectrum.power

    def _roots(self, powers: np.ndarray) -> np.ndarray:
        """All roots have the same mode, so only the one that is nearest the guess counts."""
        if (power := self.spectrum.power) == 1:
            return powers
        powers = powers * (np.abs(powers) > ZERO * self.spread**power / 100)
        roots = powers[:, None] ** (1 / power) * np.exp(2j * np.pi * np.arange(power) / power)
        return roots[range(len(roots)), np.abs(roots - self.shift).argmin(axis=1)]

    def _near_shift(self, pencil: Pencil) -> Pairs | None:
        numbers, degree = pencil.numbers, self.spectrum.degree
        others = [self.shift + self._outward * self.spread * (k + 1) for k in range(degree)]
        steps = self._raised(np.array(others)) - self._raised(self.shift)
        apply = _companion(pencil, pencil.operator(self.shift, others), steps / steps[0])
        while True:
            shape = self.seeds, degree, len(pencil.mask)
            noise = torch.as_tensor(np.random.default_rng(0).standard_normal(shape))
            seeds = apply(numbers.joined(noise.to(pencil.mask.device) * pencil.mask).flatten(1))
            if not (seeds.isfinite().all() and seeds.any()):
                return None
            most = PER_MODE * self.spectrum.count + PER_SEED * self.seeds + SPARE[self.is_line]
            found = self._iterate(arnoldi := BlockArnoldi(apply, seeds, most), numbers, steps[0])
            log.debug("%d vectors from %d seeds", arnoldi.size, self.seeds)
            if not found or self.seeds >= MOST_SEEDS or not self._lacks_seeds(found):
                return found
            self.seeds *= 2

    def _lacks_seeds(self, found: Pairs) -> bool:
        """A value that has been found once for each seed may be there more often."""
        own, reach = found.values[: found.wanted], ALIKE * found.scales[: found.wanted]
        is_settled = found.misses[: found.wanted] < LOOSE**2
        copies = (np.abs(own[:, None] - found.values) <= reach[:, None]).sum(axis=1)
        return bool((copies * is_settled).max() >= self.seeds) and not (
            self.is_line and self.seeds > 4 * SEEDS[1]
        )

    def _iterate(self, arnoldi: BlockArnoldi, numbers: Numbers, step: complex) -> Pairs | None:
        count, centre = self.spectrum.count, self._raised(self.shift)
        due = 2 * count + 4 * self.seeds
        while True:
            while arnoldi.size < due and not arnoldi.is_full:
                self.ledger.tick()
                arnoldi.step()
            due = int((1.4 if self.is_line else 1.15) * arnoldi.size) + 2
            self.ledger.work += 2e-9 * arnoldi.size**3
            inverses, misses, weights = arnoldi.pairs()
            is_finite = np.abs(inverses) > 1e-11 * np.abs(inverses).max()
            if is_finite.sum() < count:
                return None
            powers = centre + step / inverses[is_finite]
            values, misses, weights = self._roots(powers), misses[is_finite], weights[is_finite]
            order = np.argsort(np.abs(values - self.guess), kind="stable")
            # None is skipped if all is settled that is as near the shift as a wanted one could be.
            radius, distances = abs(values[order[count - 1]] - self.guess), np.abs(powers - centre)
            turns = np.exp(2j * np.pi * np.arange(16) / 16)
            reach = np.abs(self._raised(self.guess + radius * turns) - centre).max()
            is_known = distances < distances[misses > LOOSE].min(initial=np.inf)
            is_whole = is_known.all() or distances[is_known].max(initial=0) > reach
            if arnoldi.is_full or (is_whole and misses[order[:count]].max() < self.tolerance):
                break
        is_known[order[:count]] = True
        order = order[is_known[order]][: count + self.seeds + 2]
        values, spread = values[order], np.abs(values[order] - self.guess).max()
        scales = np.where(np.abs(values) > ZERO * spread, np.abs(values), spread)
        weights = weights[order]
        if not numbers.is_complex:  # A conjugate pair gives its real and its imaginary part.
            weights = np.where(powers[order, None].imag < 0, weights.imag, weights.real)
        modes = numbers.parted(arnoldi.vectors(weights)[:, : numbers.size + 1])
        vectors = [numbers.at(own / own.norm(), at) for own, at in zip(modes, values, strict=True)]
        return Pairs(values, vectors, misses[order], scales, 0).among([*range(len(order))], count)


def _companion(
    pencil: Pencil, operator: Callable[[Tensor], Tensor], steps: np.ndarray
) -> Callable[[Tensor], Tensor]:
    """On a mode followed by its products with the powers of its step from the shift."""
    numbers, degree = pencil.numbers, len(steps)
    fit = np.linalg.inv(steps[:, None] ** np.arange(1, degree + 1))
    mixing = torch.as_tensor(fit if numbers.is_complex else fit.real, device=pencil.mask.device)

    def image(own: Tensor) -> Tensor:
        return numbers.joined(operator(numbers.parted(own)))

    def apply(rows: Tensor) -> Tensor:
        rows = rows.unflatten(1, (degree, -1))
        mixed = torch.einsum("kj,rkn->jrn", mixing, rows)
        first = image(mixed)
        if numbers.is_complex and pencil.is_squared:
            first = (first - 1j * image(1j * mixed)) / 2
        return torch.cat([-first[:, None], rows[:, :-1]], dim=1).flatten(1)

    return apply
