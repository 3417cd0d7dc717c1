"""A slab's transposed slopes, solved by exact products and by factors that last while they pay."""

from collections.abc import Callable
from math import inf

from torch import Tensor

from symde.errors import ConvergenceError
from symde.networks.features import Array
from symde.training.implicit import UNIQUE
from symde.training.stepping.collocated import Collocated
from symde.training.stepping.mixing import Mixer
from symde.training.stepping.space import Slopes, Solve, Space
from symde.training.stepping.stages import ALIKE

# The most corrections: with old factors, and with the slab's own.
FEW, MANY = 20, 200
# Corrections are mixed if they shrink more slowly than this. A product costs more than mixing.
SLOW = 0.05
# Those that stop shrinking under this part of the answer have met rounding.
ROUNDING = 1e-7


class Transposed:
    def __init__(self, space: Space, tolerance: float) -> None:
        self.space, self.tolerance = space, tolerance
        self._slopes: Slopes | None = None
        self._solve: Solve | None = None
        self._length, self._fewest, self._wasted = 0.0, inf, 0.0

    def solve(
        self, stages: Collocated, product: Callable[[Tensor], Tensor], load: Tensor, heights: Array
    ) -> Tensor:
        """The weights of the residuals whose product is the load. `heights` are their sizes."""
        space, size = self.space, float(load.abs().max())
        if not 0 < size < inf:
            return load * size
        weights = space.spread((heights / heights.max(initial=1e-300)).clip(1e-30))
        is_kept = self._wasted <= space.cost.factorisation
        is_kept &= abs(stages.length - self._length) <= ALIKE * abs(stages.length)
        for most in (FEW, MANY) if is_kept else (MANY,):
            if most == MANY:
                self._factorise(stages)
            if found := self._corrected(product, load / size, weights, most):
                rows, count = found
                self._fewest = min(self._fewest, count)
                if not space.is_invariant:
                    self._wasted += (count - self._fewest + 0.2) * space.cost.correction
                return rows * size
        raise ConvergenceError(UNIQUE)

    def _corrected(
        self, product: Callable[[Tensor], Tensor], load: Tensor, weights: Tensor, most: int
    ) -> tuple[Tensor, int] | None:
        assert self._solve
        rows, mixer = self._solve(load.contiguous().clone()), None
        norms = [float((rows * weights).norm())]
        for count in range(most):
            correction = self._solve((product(rows) - load).contiguous())
            norms.append(norm := float((correction * weights).norm()))
            if not norm < inf:
                return None
            rate = norm / max(norms[-2], 1e-300)
            is_rounding = count > 2 and ROUNDING * norms[0] > norm > 0.7 * norms[-3]
            if norm * min(3 * rate, 1) <= self.tolerance * norms[0] or is_rounding:
                return rows - correction, count
            mixer = mixer or (Mixer(weights) if rate > SLOW else None)
            rows = mixer(rows, correction) if mixer else rows - correction
        return None

    def _factorise(self, stages: Collocated) -> None:
        self._solve, middle = None, len(stages.times) // 2
        if not (self._slopes and self.space.is_invariant):
            jets = [own[middle] for own in stages.jets()]
            self._slopes = self.space.slopes(stages.times[middle], jets)
        self._solve = self._slopes.transposed(stages.rule.transposed(), stages.length)
        self._length, self._fewest, self._wasted = stages.length, inf, 0.0
