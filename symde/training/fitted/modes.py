"""An eigenproblem: the mode nearest the guess, followed from space to space."""

import numpy as np
import torch
from torch import Tensor

from symde.errors import ConvergenceError
from symde.meshing import simplex
from symde.training.algebra.arnoldi import ritz_pairs
from symde.training.fitted.equations import Equations
from symde.training.fitted.plain import Plain
from symde.training.fitted.solver import Solved, System, reach
from symde.training.fitted.space import Space, State, node_points
from symde.training.fitted.starts import guessed

# Arnoldi's steps while the mode is searched for, and once it is followed.
SEARCHING, FOLLOWING = 30, 6
# So many modes show how large the fields are against each other.
NEARBY = 4
# The search is repeated until the eigenvalue moves by less than this part of itself.
SETTLED = 1e-3
# The shift stands this far from an eigenvalue, and the slope by it is taken over that.
DETUNING, DIFFERENCE = 1e-7, 1e-4
# Least squares tests by the slopes at a value this far off. At the eigenvalue they would be blind
# to the mode, and far from it they would favour others.
OFFSET = 0.03
# The part of the target that linearising in the eigenvalue may cost, and the most shifts to that.
BIAS, MOST_SHIFTS = 0.01, 40


class Numbers:
    """A space's vectors in the problem's own numbers: if it is complex, its fields are pairs."""

    def __init__(self, space: Space) -> None:
        program, self.space = space.parts.program, space
        assert program.eigenvalue is not None
        self.fields = np.flatnonzero(space.parts.kin[program.eigenvalue]).tolist()
        self.entries, self.is_complex = [*map(space.entry, self.fields)], len(self.fields) == 2
        # For each entry of a real part, that of the imaginary one. Others have the spare entry.
        partners = np.full(space.size + 1, space.size)
        for field in range(0, space.form.count * self.is_complex, 2):
            partners[space.index[field]] = space.index[field + 1]
        self.partners = space.tensor(partners)

    def joined(self, vector: Tensor) -> Tensor:
        if not self.is_complex:
            return vector
        return torch.complex(vector, vector[self.partners]) * (self.partners < self.space.size)

    def parted(self, vector: Tensor) -> Tensor:
        if not vector.is_complex():
            return vector
        return vector.real.index_add(0, self.partners, vector.imag)

    def value(self, vector: Tensor) -> complex:
        """The eigenvalue."""
        return complex(*vector[self.entries].tolist())

    def at(self, vector: Tensor, value: complex) -> Tensor:
        """With another eigenvalue."""
        vector = vector.clone()
        vector[self.entries] = vector.new_tensor([value.real, value.imag][: len(self.entries)])
        return vector

    def combined(self, weights: np.ndarray, basis: Tensor) -> Tensor:
        return self.parted(self.space.tensor(weights if self.is_complex else weights.real) @ basis)


class Modes(Plain):
    """Shift and invert. Eigenvalues that the mesh cannot tell apart count as one."""

    def first(self, system: System) -> Solved:
        start = guessed(State(system.space, system.space.blank()))
        self.guess = Numbers(system.space).value(start.vector)
        _test_at(system, self.guess)
        self.least = _usual_size(system, self.guess) * (DIFFERENCE if self.guess else 1)
        self.is_chosen = any(own.guess and own.axes for own in self.program.fields)
        self.pin: tuple[int, np.ndarray] | None = None
        self.mixture: np.ndarray | None = None
        return self.solve(system, start)

    def equations(self, space: Space) -> Equations:
        return Equations(space, Numbers(space).fields)

    def solve(self, system: System, start: State) -> Solved:
        """Equations that are not linear in the eigenvalue are linearised ever nearer to it."""
        numbers, vector = Numbers(system.space), start.vector
        for _ in range(MOST_SHIFTS):
            self.ledger.tick()
            shift = numbers.value(vector) if self.is_chosen else self.guess
            size = max(abs(shift), self.least)
            _test_at(system, shift - OFFSET * size)
            solved = self._linearised(system, numbers, vector, shift, size)
            step = numbers.value(solved.state.vector) - shift
            bias = abs(step) * _bend(solved, numbers, shift) / max(size, abs(step))
            if bias > BIAS * self.target:  # A long step could pass the nearest eigenvalue.
                self.guess = shift + step * min(size / 2 / abs(step), 1)
            elif abs(step) > 2 * size:  # From so far off, the slope is mostly rounding.
                self.guess = shift + step
            else:
                return solved
            if abs(step) < SETTLED * size:
                return solved
            vector = numbers.at(vector, self.guess)
        raise ConvergenceError("No eigenvalue was found near the guess.")

    def _linearised(
        self, system: System, numbers: Numbers, start: Tensor, shift: complex, size: float
    ) -> Solved:
        space, pattern = system.space, system.pattern
        aim, shift = shift, shift + DETUNING * max(size, 1e3 * self.least * (not self.is_chosen))
        base = system.equations.placed(space.blank())
        slopes = system.equations.matrices(numbers.at(base, shift + DIFFERENCE * size))[0]
        matrices = system.equations.matrices(numbers.at(base, shift))[0]
        slopes.sub_(matrices).div_(DIFFERENCE * size)
        inverse = system.inverse(matrices, numbers.at(base, shift), may_be_positive=False)
        steps = FOLLOWING if self.is_chosen and self.mixture is not None else SEARCHING
        self.ledger.work += 1.5 * system.factorisation_work + steps * system.evaluation_work / 2

        def image(mode: Tensor) -> Tensor:
            load = pattern.image(slopes, numbers.parted(mode)) * pattern.mask
            return numbers.joined(inverse.solve(load))

        noise = torch.arange(space.size + 1, device=space.device).double().square().mul(1.3).sin()
        seed = (start if self.is_chosen else noise + 0.3) * pattern.mask
        seed = system.equations.remotes.followed(base, seed)
        values, vectors, basis = ritz_pairs(image, numbers.joined(seed), steps)
        eigenvalues, amounts = shift - 1 / values, np.linalg.inv(vectors)[:, 0]
        best = np.abs(amounts).argmax() if self.is_chosen else np.abs(eigenvalues - aim).argmin()
        found = complex(eigenvalues[best])
        if abs(found.imag) > SETTLED * size and not numbers.is_complex:
            raise ConvergenceError("The eigenvalue that is nearest the guess is not real.")
        moved, distances = abs(found - numbers.value(start)), np.abs(eigenvalues - found)
        cluster = distances <= min(3 * moved, SETTLED * size) + 1e-11 * size
        mode = numbers.combined(vectors[:, cluster] @ amounts[cluster], basis)
        state = self._normalised(system.equations, numbers, numbers.at(mode, found))
        self.is_chosen |= bool(moved < SETTLED * size and (start * pattern.mask).any())
        # A field that is zero in this mode is measured against its size in those nearby,
        if self.mixture is None:
            nearest = vectors[:, np.argsort(-np.abs(values))[:NEARBY]].T
            self.mixture = np.sum(
                [space.sizes(numbers.combined(v, basis)) for v in nearest], axis=0
            )
        count = len(self.program.fields)
        response = reach(space.sizes(state.vector)[:count], self.mixture[:count])
        # and an eigenvalue of zero against its distance from the next.
        response[numbers.fields] = max(abs(found), distances[~cluster].min(initial=1e3 * size))
        return Solved(state, system, inverse, matrices, response, 0 * response, converged=True)

    def _normalised(self, equations: Equations, numbers: Numbers, mode: Tensor) -> State:
        """Scaled as the text says, or else to one at a point near its peak."""
        space, state = equations.space, State(equations.space, mode)
        if self.pin is None or not self.is_chosen:
            self.pin = _peak(state, numbers)
        field, point = self.pin
        network = state.network(field + len(numbers.fields))
        height = complex(*network(space.tensor(point[None]))[0, field:].tolist())

        def scaled(factor: complex) -> Tensor:
            factor = factor / height
            vector = numbers.joined(mode) * (factor if numbers.is_complex else factor.real)
            return equations.placed(numbers.at(numbers.parted(vector), numbers.value(mode)))

        if not any(self.program.eigenvalue in load.tests for load in space.form.loads):
            name, place = self.program.fields[field].unknown, ", ".join(f"{x:g}" for x in point)
            self.notes = [
                f"The text leaves the size of {name} open: it is normalised by {name}({place}) = 1."
            ]
            return State(space, scaled(1.0))
        # A normalisation sets some power of the size.
        rest, once, twice = np.array(
            [numbers.value(equations.residual(scaled(n))) for n in range(3)]
        )
        power, ratio = np.log2(abs((twice - rest) / (once - rest))), rest / (rest - once)
        root = ratio ** (1 / power) if numbers.is_complex else ratio * abs(ratio) ** (1 / power - 1)
        found = scaled(complex(root))
        if not abs(numbers.value(equations.residual(found))) < 1e-8 * abs(rest):
            raise ConvergenceError(
                "No multiple of the mode that is nearest the guess meets its normalisation."
            )
        return State(space, found)


def _test_at(system: System, value: complex) -> None:
    """Hold the tests of least squares still, so that its matrices follow the eigenvalue alone."""
    if system.space.form.is_squared:
        fields = Numbers(system.space).fields
        system.equations.gauge.frozen = dict(zip(fields, (value.real, value.imag), strict=False))


def _usual_size(system: System, guess: complex) -> float:
    """Roughly that of the lowest eigenvalues, in whatever units: far below those of a patch."""
    numbers, base = Numbers(system.space), system.equations.placed(system.space.blank())
    matrices = system.equations.matrices(numbers.at(base, guess))[0]
    for step in (abs(guess) or 1 / system.space.mesh.length**2) * 1e6 ** np.arange(8):
        other = system.equations.matrices(numbers.at(base, guess + step))[0]
        if (change := float((other - matrices).abs().max() / matrices.abs().max())) > 1e-10:
            return 1e-4 * step / change
    raise ConvergenceError("The equations hardly depend on the eigenvalue.")


def _bend(solved: Solved, numbers: Numbers, shift: complex) -> float:
    """By what part the residual's slope changes between a shift and the eigenvalue."""
    system, mode = solved.system, solved.state.vector
    values = np.linspace(shift, numbers.value(mode), 3)
    residuals = torch.stack([system.equations.residual(numbers.at(mode, own)) for own in values])
    first, second = residuals.where(system.pattern.mask, 0.0).diff(dim=0)
    return float(((second - first).norm() / first.norm().clamp_min(1e-300)).nan_to_num(1.0))


def _peak(state: State, numbers: Numbers) -> tuple[int, np.ndarray]:
    """The first function, and an inner point with short coordinates near which it is largest."""
    space = state.space
    field, degree = next((field, degree) for field, degree in enumerate(space.degrees) if degree)
    corners = np.count_nonzero(simplex.lattice(space.mesh.dimension, degree), axis=1)
    values = space.nodal(numbers.joined(state.vector).abs())[field] * (corners == corners.max())
    cell, node = np.unravel_index(values.argmax(), values.shape)
    point = node_points(space.mesh, degree, np.array([cell]))[0, node]
    digits = -int(np.floor(np.log10(space.mesh.edge_lengths[cell].min() / 100)))
    return field, np.array([float(f"{x:g}") for x in point.round(digits)]) + 0
