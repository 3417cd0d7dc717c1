"""Constants that are fitted to data: Gauss-Newton on them, with the equations solved for each."""

from dataclasses import replace

import numpy as np

from symde.errors import ConvergenceError, ProblemError
from symde.meshing import simplex
from symde.meshing.simplex import Array, Indices
from symde.training.findings import cannot_determine, correlations, poor_fit
from symde.training.fitted.equations import Equations
from symde.training.fitted.plain import Plain
from symde.training.fitted.solver import Solved, System, reach
from symde.training.fitted.space import Space, State

MOST_STEPS, SHORTEST_STEP = 40, 1e-3
# Constants whose effects on the readings are alike to this cannot be told apart.
ALIKE = 1e-9
# A constant is measured against at least this part of what would move the readings by their size.
LEAST = 1e-4
# A step that moves the readings by less than this part of their size follows only rounding.
ROUNDING = 1e-13


class UndeterminedError(ConvergenceError):
    """The readings do not notice some change of what is fitted."""


class Fits(Plain):
    @property
    def constants(self) -> list[int]:
        """Those that no condition on numbers settles."""
        assert self.program.form
        settled = {field for load in self.program.form.loads for field in load.tests}
        return [index for index in self._numbers if index not in settled]

    @property
    def _numbers(self) -> list[int]:
        return [index for index, field in enumerate(self.program.fields) if not field.axes]

    def equations(self, space: Space) -> Equations:
        return Equations(space, self.constants)

    def first(self, system: System) -> Solved:
        solved = super().first(system)
        return self.solve(system, solved.state) if solved.converged else solved

    def solve(self, system: System, start: State) -> Solved:
        entries, features, readings = self._rows(system)
        directions, count = self._directions(system.space), len(self.constants)

        def read(vector: Array) -> Array:
            return (vector[..., entries] * features).sum(axis=-1)

        def attempt(vector: Array) -> tuple[Solved, Array]:
            state = State(system.space, system.space.tensor(vector))
            solved = super(Fits, self).solve(system, state)
            return solved, readings - read(solved.state.vector.numpy(force=True))

        solved, misses = attempt(start.vector.numpy(force=True))
        for turn in range(MOST_STEPS if solved.converged else 0):
            vector = solved.state.vector.numpy(force=True)
            changes = self._changes(solved, directions)
            gains = self._gains(slopes := read(changes).T)
            spans = np.linalg.norm(readings) / np.linalg.norm(slopes, axis=0)
            step, length = gains @ misses, 1.0
            scales = np.maximum(self._sizes(vector, directions), LEAST * spans).clip(1e-300)
            moved = float(np.abs(step / scales).max(initial=0))
            # The slopes are those at the start of a solve, so the first are stale.
            is_rounding = np.linalg.norm(slopes @ step) < ROUNDING * np.linalg.norm(readings)
            if turn and (moved < self.target / 10 or is_rounding):
                break
            while length > SHORTEST_STEP:
                trial, nearer = attempt(vector + length * step @ changes)
                if trial.converged and (moved < 1e-5 or nearer @ nearer < misses @ misses):
                    break
                length /= 4
            else:
                raise ConvergenceError(
                    "The fit did not converge. Give guesses that are nearer, or check that the "
                    "model can describe the data."
                )
            solved, misses = trial, nearer
        if not solved.converged:
            return solved
        self._report(changes[:, [*map(system.space.entry, self._numbers)]].T, gains, misses)
        sizes = system.space.sizes(solved.state.vector)[: len(solved.response)]
        response, field = solved.response.copy(), solved.response.argmax()
        # In the proportion of the fields, so that a constant which is zero has a reach too.
        share = response[field] / max(reach(sizes, response)[field], 1e-300)
        response[self.constants] = share * np.maximum(sizes[self.constants], spans[:count])
        return replace(solved, response=response, left=max(solved.left, moved))

    def _directions(self, space: Space) -> Array:
        """The changes that the data decide, the constants first. Shape: (direction, entry)."""
        directions = np.zeros((len(self.constants), space.size + 1))
        directions[range(len(directions)), [*map(space.entry, self.constants)]] = 1
        return directions

    def _sizes(self, vector: Array, directions: Array) -> Array:
        """The root mean square of the entries that each direction moves."""
        return np.array([np.sqrt(np.mean(vector[own != 0] ** 2)) for own in directions])

    def _rows(self, system: System) -> tuple[Indices, Array, Array]:
        """For each reading: the entries that it reads, their features there, and its value."""
        space, locator, rows = system.space, system.equations.locator, []
        width = max(own.shape[1] for own in space.index)
        for term in self.program.terms:
            points, field = np.array(term.place.points), term.probes[0].field  # type: ignore[union-attr]
            roots, places, is_outside = locator.roots(points[:, :-1], space.parts.present[:, field])
            # A point that is only just outside, as rounding puts it, keeps its place there.
            if (is_far := is_outside & (places.min(axis=1) > 0)).any():
                place = ", ".join(f"{x:g}" for x in points[is_far][0, :-1])
                name = self.program.fields[field].unknown
                raise ProblemError(f"The reading of {name} at ({place}) lies outside its region.")
            cells = locator.leaves(roots, places)
            places = (places[:, None] @ locator.to_leaf[cells])[:, 0]
            features = simplex.values(space.degrees[field], places / places.sum(1, keepdims=True))
            padding = ((0, 0), (0, width - features.shape[1]))
            rows.append(
                (
                    np.pad(space.index[field][cells], padding),
                    np.pad(features, padding),
                    points[:, -1],
                )
            )
        entries, features, readings = map(np.concatenate, zip(*rows, strict=True))
        return entries, features, readings

    def _changes(self, solved: Solved, directions: Array) -> Array:
        """How the solution follows each direction. Shape: (direction, entry)."""
        space, pattern = solved.state.space, solved.system.pattern
        vector = (remotes := solved.system.equations.remotes).filled(solved.state.vector)
        changes = space.tensor(directions).clone()
        self.ledger.work += len(changes) * solved.system.evaluation_work / 2
        for change in changes:
            change.copy_(remotes.followed(vector, change))
            change -= solved.inverse.solve(pattern.image(solved.matrices, change) * pattern.mask)
        return changes.numpy(force=True)

    @property
    def _names(self) -> list[str]:
        return [self.program.fields[index].unknown for index in self.constants]

    def _gains(self, slopes: Array) -> Array:
        """Each constant's slope by each reading."""
        lengths = np.linalg.norm(slopes, axis=0).clip(1e-300)
        padded = np.pad(slopes / lengths, ((0, len(lengths)), (0, 0)))
        _, sizes, directions = np.linalg.svd(padded, full_matrices=False)
        if sizes[-1] < ALIKE:
            names = np.compress(np.abs(directions[-1]) > 1e-3, self._names).tolist()
            raise UndeterminedError(cannot_determine([*dict.fromkeys(names)]))
        return np.linalg.pinv(slopes / lengths) / lengths[:, None]

    def _report(self, shares: Array, gains: Array, misses: Array) -> None:
        """`shares` (constant, direction) says how all the constants follow what is fitted."""
        spare = len(misses) - len(gains)
        noise = np.linalg.norm(misses) / spare**0.5 if spare > 0 else np.inf
        names, gains = [self.program.fields[own].unknown for own in self._numbers], shares @ gains
        errors = noise * np.linalg.norm(gains, axis=1)
        self.standard_errors = dict(zip(names, errors.tolist(), strict=True))
        fitted = [self._numbers.index(own) for own in self.constants]
        self.notes = correlations([names[own] for own in fitted], gains[fitted])
        for term in self.program.terms:
            own, misses = np.split(misses, [len(term.place.points)])
            self.notes += poor_fit(self.program, term, float(np.linalg.norm(own)))
