"""An eigenproblem: the mode nearest the guess, followed from space to space."""

import numpy as np
import torch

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
# The part of the target that linearising in the eigenvalue may cost, and the most shifts to that.
BIAS, MOST_SHIFTS = 0.01, 40


class Modes(Plain):
    """Shift and invert. Eigenvalues that the mesh cannot tell apart count as one."""

    def first(self, system: System) -> Solved:
        space = system.space
        start = guessed(State(space, space.blank()))
        self.guess = float(start.vector[self._entry(space)])
        self.is_chosen = any(own.guess and own.axes for own in self.program.fields)
        self.pin: tuple[int, np.ndarray] | None = None
        self.before: float | None = None
        self.mixture: np.ndarray | None = None
        return self.solve(system, start)

    def equations(self, space: Space) -> Equations:
        assert self.program.eigenvalue is not None
        return Equations(space, [self.program.eigenvalue])

    def _entry(self, space: Space) -> int:
        assert self.program.eigenvalue is not None
        return space.entry(self.program.eigenvalue)

    def solve(self, system: System, start: State) -> Solved:
        """Equations that are not linear in the eigenvalue are linearised ever nearer to it."""
        entry = self._entry(system.space)
        for _ in range(MOST_SHIFTS):
            shift = float(start.vector[entry]) if self.is_chosen else self.guess
            solved, size = self._linearised(system, start), self._size(system.space, shift)
            step = float(solved.state.vector[entry]) - shift
            if abs(step) * _bend(solved, entry, shift) <= BIAS * self.target * size:
                return solved
            # A long step could pass the nearest eigenvalue.
            self.guess = shift + float(np.clip(step, -size / 2, size / 2))
            if abs(step) < SETTLED * size:
                return solved
            start = State(system.space, start.vector.clone())
            start.vector[entry] = self.guess
        raise ConvergenceError("No eigenvalue was found near the guess.")

    def _size(self, space: Space, shift: float) -> float:
        return abs(shift) or 1 / space.mesh.length**2

    def _linearised(self, system: System, start: State) -> Solved:
        space, pattern, entry = system.space, system.pattern, self._entry(system.space)
        last = float(start.vector[entry])
        shift = last if self.is_chosen else self.guess
        size = self._size(space, shift)
        shift += DETUNING * size * (1 if self.is_chosen else 1e3)
        base = system.equations.placed(space.blank())
        base[entry] = shift + DIFFERENCE * size
        slopes = system.equations.matrices(base)[0]
        base[entry] = shift
        matrices = system.equations.matrices(base)[0]
        slopes.sub_(matrices).div_(DIFFERENCE * size)
        inverse = pattern.invert(matrices, may_be_positive=False)
        is_near = self.is_chosen and self.before is not None
        steps = FOLLOWING if is_near else SEARCHING
        self.ledger.work += 1.5 * system.factorisation_work + steps * system.evaluation_work / 2
        noise = torch.arange(space.size + 1, device=space.device).double().square().mul(1.3).sin()
        values, vectors, basis = ritz_pairs(
            lambda mode: inverse.solve(pattern.image(slopes, mode) * pattern.mask),
            (start.vector if self.is_chosen else noise + 0.3) * pattern.mask,
            steps,
        )
        eigenvalues, amounts = shift - 1 / values, np.linalg.inv(vectors)[:, 0]
        best = np.abs(amounts if self.is_chosen else values).argmax()
        moved = abs(eigenvalues[best] - last)
        if abs(eigenvalues[best].imag) > SETTLED * size:
            raise ConvergenceError("The eigenvalue that is nearest the guess is not real.")
        blur = min(3 * moved, SETTLED * size) + 1e-11 * size
        cluster = np.abs(eigenvalues - eigenvalues[best]) <= blur
        mode = space.tensor((vectors[:, cluster] @ amounts[cluster]).real) @ basis
        mode[entry] = self.before = float(eigenvalues[best].real)
        state = self._normalised(system.equations, State(space, mode))
        self.is_chosen |= bool(moved < SETTLED * size and start.vector.count_nonzero() > 1)
        # A field that is zero in this mode is measured against its size in those nearby,
        if self.mixture is None:
            nearest = vectors[:, np.argsort(-np.abs(values))[:NEARBY]].real.T
            self.mixture = np.sum([*map(space.sizes, space.tensor(nearest.copy()) @ basis)], axis=0)
        count = len(self.program.fields)
        response = reach(space.sizes(state.vector)[:count], self.mixture[:count])
        # and an eigenvalue of zero against its distance from the next.
        gap = np.abs(eigenvalues - eigenvalues[best])[~cluster].min(initial=np.inf)
        response[self.program.eigenvalue] = max(abs(self.before), min(gap, 1e3 * size))
        return Solved(state, system, inverse, matrices, response, 0 * response, converged=True)

    def _normalised(self, equations: Equations, state: State) -> State:
        """Scaled as the text says, or else to one at a point near its peak."""
        space, entry = state.space, self._entry(state.space)
        if self.pin is None or not self.is_chosen:
            self.pin = _peak(state)
        field, point = self.pin
        height = float(state.network(field + 1)(space.tensor(point[None]))[0, field])

        def scaled(factor: float) -> State:
            vector = state.vector * (factor / height)
            vector[entry] = state.vector[entry]
            return State(space, equations.placed(vector))

        if not any(self.program.eigenvalue in load.tests for load in space.form.loads):
            name, place = self.program.fields[field].unknown, ", ".join(f"{x:g}" for x in point)
            self.notes = [
                f"The text leaves the size of {name} open: it is normalised by {name}({place}) = 1."
            ]
            return scaled(1.0)
        # A normalisation sets some power of the size.
        rest, once, twice = (
            float(equations.residual(scaled(own).vector)[entry]) for own in (0, 1, 2)
        )
        power, ratio = np.log2((twice - rest) / (once - rest)), rest / (rest - once)
        found = scaled(np.sign(ratio) * abs(ratio) ** (1 / power))
        if not abs(float(equations.residual(found.vector)[entry])) < 1e-8 * abs(rest):
            raise ConvergenceError(
                "No multiple of the mode that is nearest the guess meets its normalisation."
            )
        return found


def _bend(solved: Solved, entry: int, shift: float) -> float:
    """By what part the residual's slope changes between a shift and the eigenvalue."""
    system, vector, residuals = solved.system, solved.state.vector.clone(), []
    for value in np.linspace(shift, float(vector[entry]), 3):
        vector[entry] = value
        residuals.append(system.equations.residual(vector).where(system.pattern.mask, 0.0))
    first, second = torch.stack(residuals).diff(dim=0)
    return float(((second - first).norm() / first.norm().clamp_min(1e-300)).nan_to_num(1.0))


def _peak(state: State) -> tuple[int, np.ndarray]:
    """The first function, and an inner point with short coordinates near which it is largest."""
    space = state.space
    field, degree = next((field, degree) for field, degree in enumerate(space.degrees) if degree)
    corners = np.count_nonzero(simplex.lattice(space.mesh.dimension, degree), axis=1)
    values = np.abs(space.nodal(state.vector)[field]) * (corners == corners.max())
    cell, node = np.unravel_index(values.argmax(), values.shape)
    point = node_points(space.mesh, degree, np.array([cell]))[0, node]
    digits = -int(np.floor(np.log10(space.mesh.edge_lengths[cell].min() / 100)))
    return field, np.array([float(f"{x:g}") for x in point.round(digits)]) + 0
