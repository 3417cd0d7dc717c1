"""One nonlinear solve on one fitted space."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum

import numpy as np
import torch
from torch import Tensor

from symde.meshing import simplex
from symde.meshing.simplex import Array
from symde.training.algebra.square import Inverse, Pattern
from symde.training.algebra.tearing import Torn
from symde.training.fitted.equations import Equations
from symde.training.fitted.integrands import Integrand
from symde.training.fitted.space import State
from symde.training.loop import Ledger, minimise
from symde.training.newton.loop import Effort, Newton, Trial

# A field is measured against at least this part of the size that its terms would give it.
LEAST_SCALE = 1e-4
# The part by which a factor misses the answer to a general load: at which single precision is too
# rough, and at which the matrix is singular.
ROUGH, SINGULAR = 0.02, 0.2
# Past so many numbers in the patches' matrices, a shortcut saves more than trying it can lose.
LARGE = 1e6


class Shortcut(Enum):
    """Ways to a step that are inexact. Newton's residuals are exact, so the answer is."""

    ROUNDING = "matrices in single precision"
    TEARING = "Krylov's method in place of the full fronts"


class System:
    """Equations with their pattern, and what solving them costs in the units of `Ledger.work`.

    A large one tries the `shortcuts`, and takes those out of the set that turn out not to work.
    """

    def __init__(self, equations: Equations, shortcuts: set[Shortcut] | None = None) -> None:
        self.equations, self.space = equations, equations.space
        is_large = self._numbers > LARGE and not self.space.form.remotes
        self.shortcuts = shortcuts if shortcuts and is_large else set()
        self.pattern = self._pattern()

    def _pattern(self) -> Pattern:
        space, (entries, cells) = self.space, self.equations.patches
        last, dimension = list(map(space.entry, space.form.constants)), space.mesh.dimension
        for pressure in space.form.pressures:
            # In a corner that one patch fills, that patch's flow alone does not settle it.
            corners = space.index[pressure][:, : dimension + 1]
            last += np.flatnonzero(np.bincount(corners.ravel()) == 1).tolist()
        own = (
            entries,
            self.equations.free,
            last,
            space.mesh.neighbours // (dimension + 1),
            cells,
            space.device,
        )
        is_plain = len(cells) == len(space.mesh.cells) and not space.form.pressures
        if Shortcut.TEARING in self.shortcuts and dimension == 3 and is_plain:
            lattices = [simplex.lattice(dimension, degree) for degree in space.degrees]
            return Torn(*own, np.count_nonzero(np.concatenate(lattices), axis=1))
        return Pattern(*own)

    @property
    def dtype(self) -> torch.dtype:
        return torch.float32 if Shortcut.ROUNDING in self.shortcuts else torch.float64

    def inverse(self, matrices: Tensor, vector: Tensor, may_be_positive: bool) -> Inverse:
        """That of the slopes at a vector, whose local part the matrices are."""
        local = self.pattern.invert(matrices, may_be_positive)
        return self.equations.remotes.coupled(local, self.pattern, matrices, vector)

    def give_up(self, is_rough: bool) -> bool:
        """Drop the shortcut that has failed, and say whether there was one."""
        failed = Shortcut.ROUNDING if is_rough else Shortcut.TEARING
        if failed not in self.shortcuts or not (is_rough or isinstance(self.pattern, Torn)):
            return False
        self.shortcuts.remove(failed)
        self.pattern = self.pattern if is_rough else self._pattern()
        return True

    @property
    def _numbers(self) -> int:
        """In the patches' matrices."""
        return len(self.space.mesh.cells) * self.space.offsets[-1] ** 2

    @property
    def _points(self) -> int:
        return len(self.space.mesh.cells) * self.equations.count**self.space.mesh.dimension

    @property
    def evaluation_work(self) -> float:
        values = self._points * len(self.space.form.diffusing)
        work = 2e-3 + 6e-8 * values + 4e-11 * self.dtype.itemsize * self.pattern.passes
        return work + self.equations.remotes.work

    @property
    def factorisation_work(self) -> float:
        plan, space = self.pattern.plan, self.space
        uneven = np.mean(space.mesh.bent >= 0) if self.equations.linear else 1.0
        products = uneven * self._points * 2 * space.mesh.dimension * space.offsets[-1] ** 2
        dense = (plan.flops + products) / 7e10 + 4e-9 * (plan.entries + 2 * self._numbers)
        return 2 * self.evaluation_work + dense * self.dtype.itemsize / 8

    @property
    def memory(self) -> float:
        """In bytes."""
        copies = 2.5 if isinstance(self.pattern, Torn) else 1.0
        numbers = copies * self._numbers + 1.5 * self.pattern.plan.memory
        return self.dtype.itemsize * numbers + 130 * self._points


@dataclass(frozen=True)
class Solved:
    """`response` is each field's size under a load of no symmetry, as large as the terms are."""

    state: State
    system: System
    inverse: Inverse
    matrices: Tensor
    response: Array
    # The size of the terms in each field's equation.
    heights: Array
    converged: bool
    strayed: bool = False
    # The relative step that Newton's method could not remove.
    left: float = 0.0
    refusal: Exception | None = None
    # A change that the equations do not notice, if there is one.
    free: Tensor | None = None


def reach(sizes: Array, response: Array) -> Array:
    """The size that each field would have if the terms that fix it did not cancel."""
    alive = response > 0
    return np.maximum(sizes, response * (sizes[alive] / response[alive]).max(initial=0))


class Galerkin(Newton):
    """A step is measured by its own size, field by field."""

    unit = 1.0
    inverse: Inverse
    matrices: Tensor

    def __init__(
        self,
        system: System,
        vector: Tensor,
        effort: Effort,
        ledger: Ledger,
        more: Sequence[Integrand],
    ) -> None:
        super().__init__(effort, system.equations.linear)
        self.system, self.space, self.ledger, self.more = system, system.space, ledger, more
        self._linearise(system.equations.placed(vector))

    @property
    def _cost(self) -> float:
        return self.system.factorisation_work / self.system.evaluation_work

    def _accept(self, vector: Tensor) -> bool:
        return True

    def _factorise(self, vector: Tensor) -> Trial:
        system, space = self.system, self.space
        self.ledger.work += system.factorisation_work
        if hasattr(self, "inverse"):  # The old ones would double the memory.
            del self.inverse, self.matrices
        self.matrices, usual = system.equations.matrices(vector, self.more, system.dtype)
        self.inverse = system.inverse(self.matrices, vector, not space.form.pressures)
        step = self._step(vector)
        sizes = np.fmax(space.sizes(vector), space.sizes(vector - step))
        self.heights = usual @ sizes
        load = self._load(self.heights if self.heights.any() else usual.sum(axis=1))
        answer, missed = self.inverse.probe(load)
        diffusing = sorted(space.form.diffusing)
        whole, miss = (np.linalg.norm(space.sizes(own)[diffusing]) for own in (answer, missed))
        is_rough = not miss <= ROUGH * whole
        is_stalled = isinstance(system.pattern, Torn) and bool((step + answer).isnan().any())
        if (is_rough or is_stalled) and system.give_up(is_rough and not is_stalled):
            self.ledger.limits.require(space.size, system.memory)
            return self._factorise(vector)
        self.free = None if miss <= SINGULAR * whole else answer
        fields = len(space.parts.program.fields)
        self.response = space.sizes(answer)[:fields]
        self.scales = np.maximum(sizes[:fields], LEAST_SCALE * reach(sizes[:fields], self.response))
        return self._measured(vector, step)

    def _try(self, vector: Tensor) -> Trial:
        return self._measured(vector, self._step(vector))

    def _step(self, vector: Tensor) -> Tensor:
        self.ledger.work += self.system.evaluation_work
        residual = self.system.equations.residual(vector, self.more)
        return self.inverse.solve(residual.where(self.system.pattern.mask, 0.0))

    def _measured(self, vector: Tensor, step: Tensor) -> Trial:
        moves = self.space.sizes(step)[: len(self.scales)]
        return Trial(vector, [], step, float((moves / self.scales.clip(1e-300)).max()))

    def _load(self, heights: Array) -> Tensor:
        space, mesh = self.space, self.space.mesh
        centres = (mesh.vertices[mesh.cells].mean(axis=1) - mesh.vertices.min(axis=0)) / mesh.length
        load = np.zeros(space.size + 1)
        for field in space.form.diffusing:
            rates = np.roll(1 + 0.4 * np.arange(mesh.dimension), field)
            load += space.tested(field, heights[field] * np.exp(centres @ rates))
        return space.tensor(load * self.system.pattern.free)


def solve(
    system: System, start: State, effort: Effort, ledger: Ledger, more: Sequence[Integrand] = ()
) -> Solved:
    newton = Galerkin(system, start.vector, effort, ledger, more)
    minimise(newton, ledger)
    vector = newton.vector if newton.converged else newton.trial.vector
    is_stalled = vector is newton.trial.vector
    return Solved(
        State(start.space, vector),
        system,
        newton.inverse,
        newton.matrices,
        newton.response,
        newton.heights,
        newton.converged and bool(torch.isfinite(vector).all()),
        newton.strayed,
        newton.trial.gain * is_stalled,
        newton.refusal,
        newton.free,
    )
