"""An eigenproblem: the mode nearest the guess, followed from space to space."""

import numpy as np
import torch
from torch import Tensor

from symde.errors import ConvergenceError
from symde.meshing import simplex
from symde.training import findings
from symde.training.algebra.arnoldi import ritz_pairs
from symde.training.algebra.numbers import Numbers, leading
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

# A field, and the point at which it is one.
Pin = tuple[int, np.ndarray]


def numbers_of(space: Space) -> Numbers:
    fields = np.flatnonzero(space.parts.kin[space.parts.program.eigenvalue]).tolist()
    return Numbers(space.index, fields, space.size, space.device)


class Modes(Plain):
    """Shift and invert. Eigenvalues that the mesh cannot tell apart count as one."""

    def first(self, system: System) -> Solved:
        start = guessed(State(system.space, system.space.blank()))
        self.guess = numbers_of(system.space).value(start.vector)
        hold_tests(system, self.guess)
        self.least = _usual_size(system, self.guess) * (DIFFERENCE if self.guess else 1)
        self.is_chosen = any(own.guess and own.axes for own in self.program.fields)
        self.pin: Pin | None = None
        self.mixture: np.ndarray | None = None
        return self.solve(system, start)

    def equations(self, space: Space) -> Equations:
        return Equations(space, numbers_of(space).fields)

    def solve(self, system: System, start: State) -> Solved:
        """Equations that are not linear in the eigenvalue are linearised ever nearer to it."""
        numbers, vector = numbers_of(system.space), start.vector
        for _ in range(MOST_SHIFTS):
            self.ledger.tick()
            shift = numbers.value(vector) if self.is_chosen else self.guess
            size = max(abs(shift), self.least)
            hold_tests(system, shift - OFFSET * size)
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
        if self.pin is None or not self.is_chosen:
            self.pin = peak(State(equations.space, mode), numbers)
        if not (factor := sizing(equations, numbers, self.pin, mode)):
            raise ConvergenceError(
                "No multiple of the mode that is nearest the guess meets its normalisation."
            )
        self.notes = size_notes(equations.space, self.pin)
        return State(equations.space, equations.placed(numbers.times(mode, factor)))


def sizing(equations: Equations, numbers: Numbers, pin: Pin, mode: Tensor) -> complex | None:
    """The factor that meets the text's normalisation, or else makes the mode one at the pin."""
    space, (field, point) = equations.space, pin
    network = State(space, mode).network(field + len(numbers.fields))
    height = complex(*network(space.tensor(point[None]))[0, field:].tolist())
    if not (height and _is_sized(space)):
        return 1 / height if height else None

    def miss(factor: complex) -> complex:
        vector, total = equations.placed(numbers.times(mode, factor / height)), space.blank()
        for own in equations.added:
            own.site.test(own(own.site.read(vector, own.keys)), total)
        return numbers.value(total)

    factor = numbers.normalising(miss)
    return factor and factor / height


def size_notes(space: Space, pin: Pin) -> list[str]:
    name = space.parts.program.fields[pin[0]].unknown
    return [] if _is_sized(space) else [findings.open_size(name, pin[1])]


def _is_sized(space: Space) -> bool:
    return any(space.parts.program.eigenvalue in load.tests for load in space.form.loads)


def hold_tests(system: System, value: complex) -> None:
    """Hold the tests of least squares still, so that its matrices follow the eigenvalue alone."""
    if system.space.form.is_squared:
        fields = numbers_of(system.space).fields
        system.equations.gauge.frozen = dict(zip(fields, (value.real, value.imag), strict=False))


def _usual_size(system: System, guess: complex) -> float:
    """Roughly that of the lowest eigenvalues, in whatever units: far below those of a patch."""
    numbers, base = numbers_of(system.space), system.equations.placed(system.space.blank())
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


def peak(state: State, numbers: Numbers) -> Pin:
    """The first function that is not zero, and a short inner point near which it is largest."""
    space = state.space
    field = leading(space.parts.program, space.sizes(state.vector)[: space.form.shown])
    degree = space.degrees[field]
    corners = np.count_nonzero(simplex.lattice(space.mesh.dimension, degree), axis=1)
    values = space.nodal(numbers.joined(state.vector).abs())[field] * (corners == corners.max())
    cell, node = np.unravel_index(values.argmax(), values.shape)
    point = node_points(space.mesh, degree, np.array([cell]))[0, node]
    digits = -int(np.floor(np.log10(space.mesh.edge_lengths[cell].min() / 100)))
    return field, np.array([float(f"{x:g}") for x in point.round(digits)]) + 0
