"""What the data say about the constants of a fit."""

from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from symde.networks.features import Array
from symde.training.adaptation.reading import Reading
from symde.training.findings import correlations


class Sensitivity:
    """How a fit, and its values at the readings, follow a change of each constant.

    Only the data's rows count. Where a constant places a kink, the equations' rows also resist
    its change, but that is the mesh's doing.
    """

    def __init__(self, reading: Reading) -> None:
        self.reading, solved, space = reading, reading.solved, reading.space
        fields = space.program.fields
        constants = [index for index, field in enumerate(fields) if not field.axes]
        self.names = [fields[index].unknown for index in constants]
        self.misses = self._at_readings(solved.model.weigh(reading.raw_residuals))
        entries = space.index[0, constants].flatten(1)[:, 0]
        # Shapes: (constant, entry) and (reading, constant).
        changes = space.zeros(len(entries), len(solved.state.vector))
        slopes = space.zeros(len(self.misses), len(entries))
        for index, entry in enumerate(entries):
            unit = space.blank()
            unit[entry] = 1
            change = solved.model.factor.solve(unit)[0]
            slope = self._at_readings(solved.model.image(change))
            length = slope.norm().clamp_min(1e-300)
            changes[index], slopes[:, index] = change / length, slope / length
        inverse = torch.linalg.pinv(slopes, rtol=1e-13)
        # The Gauss-Newton step of the data alone, and each constant's slope by each reading.
        self.step = inverse @ self.misses @ changes
        self.gains = (changes[:, entries].T @ inverse).cpu().numpy()

    def _at_readings(self, parts: list[Tensor]) -> Tensor:
        pairs = zip(self.reading.solved.system.stencils, parts, strict=True)
        return torch.cat([part.reshape(-1) for stencil, part in pairs if stencil.term.place.points])

    @cached_property
    def bias(self) -> Array:
        """How far each field is from the fit that the data alone would choose."""
        return self.reading.moves(self.step)

    @property
    def relative_bias(self) -> float:
        return float((self.bias / self.reading.reach.clip(1e-300)).max())

    @property
    def standard_errors(self) -> dict[str, float]:
        """For each constant, from the scatter of the data about the fit."""
        program = self.reading.space.program
        terms = program.terms
        readings = sum(len(term.place.points) * len(term.labels) for term in terms)
        given = sum(len(t.labels) for t in terms if t.is_condition and not t.place.points)
        orders = sum(f.orders[0] for f in program.fields) if len(program.axes) == 1 else given
        spare = readings - (len(self.names) + orders - given)
        noise = float(self.misses.norm()) / spare**0.5 if spare > 0 else np.inf
        spreads = noise * np.linalg.norm(self.gains, axis=1)
        return dict(zip(self.names, spreads.tolist(), strict=True))

    @property
    def notes(self) -> list[str]:
        return correlations(self.names, self.gains)
