"""The vectors of an eigenproblem in its own numbers, which may be complex."""

from collections.abc import Callable, Sequence

import numpy as np
import torch
from torch import Tensor

from symde.compiler.program import Program

# A function under this part of the largest may be no more than that one's error.
FAINT = 1e-6


class Numbers:
    """In a complex problem the fields are pairs, and the eigenvalue has two `fields`.

    `index` holds the entries of each field, of which there are `size` and a spare one.
    """

    def __init__(
        self, index: Sequence[np.ndarray], fields: list[int], size: int, device: torch.device
    ) -> None:
        self.fields, self.is_complex, self.size = fields, len(fields) == 2, size
        self.entries = [int(index[field].flat[0]) for field in fields]
        # For each entry of a real part, that of the imaginary one. Others have the spare entry.
        partners = np.full(size + 1, size)
        for field in range(0, len(index) * self.is_complex, 2):
            partners[index[field]] = index[field + 1]
        self.partners = torch.as_tensor(partners, device=device)

    def joined(self, vector: Tensor) -> Tensor:
        if not self.is_complex:
            return vector
        return torch.complex(vector, vector[..., self.partners]) * (self.partners < self.size)

    def parted(self, vector: Tensor) -> Tensor:
        if not vector.is_complex():
            return vector
        return vector.real.index_add(-1, self.partners, vector.imag)

    def value(self, vector: Tensor) -> complex:
        """The eigenvalue."""
        return complex(*vector[self.entries].tolist())

    def at(self, vector: Tensor, value: complex) -> Tensor:
        """With another eigenvalue."""
        vector = vector.clone()
        vector[self.entries] = vector.new_tensor([value.real, value.imag][: len(self.entries)])
        return vector

    def combined(self, weights: np.ndarray, basis: Tensor) -> Tensor:
        own = np.ascontiguousarray(weights if self.is_complex else weights.real)
        return self.parted(torch.as_tensor(own, device=basis.device) @ basis)

    def times(self, mode: Tensor, factor: complex) -> Tensor:
        """A multiple of a mode, with its eigenvalue."""
        vector = self.joined(mode) * (factor if self.is_complex else factor.real)
        return self.at(self.parted(vector), self.value(mode))

    def normalising(self, miss: Callable[[complex], complex]) -> complex | None:
        """The factor at which a normalisation misses nothing. It sets some power of the size."""
        rest, unit = miss(0), 1.0
        # Against a far larger constant, what the mode adds would be lost in rounding.
        while abs(miss(unit) - rest) < 1e-3 * abs(rest) and unit < 1e100:
            unit *= 1e3
        once, twice = np.array([miss(unit), miss(2 * unit)])
        power, ratio = np.log2(abs((twice - rest) / (once - rest))), rest / (rest - once)
        root = ratio ** (1 / power) if self.is_complex else ratio * abs(ratio) ** (1 / power - 1)
        factor = complex(root * unit)
        return factor if abs(miss(factor)) < 1e-8 * abs(rest) else None


def leading(program: Program, sizes: np.ndarray) -> int:
    """The field that sets a mode's size: the first function that is not zero in it."""
    own = np.array([size * bool(f.axes) for size, f in zip(sizes, program.fields, strict=False)])
    return int(np.argmax(own > FAINT * own.max()))
