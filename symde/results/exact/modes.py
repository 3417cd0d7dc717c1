"""The Fourier modes of one axis, and the coefficients of data in them."""

from collections.abc import Iterable
from dataclasses import dataclass

import sympy
from sympy.simplify.fu import TR8

from symde.problem.model import Variable


@dataclass(frozen=True)
class Modes:
    """Eigenfunctions of the second derivative, numbered from 0.

    `ends` is the order of the derivative that vanishes at each end, or None if the axis is
    periodic. Periodic modes are complex exponentials, of which the real part is meant.
    """

    variable: Variable
    ends: tuple[int, int] | None

    @property
    def length(self) -> sympy.Expr:
        return self.variable.high - self.variable.low

    @property
    def first(self) -> int:
        return 1 if self.ends == (0, 0) else 0

    def wavenumber(self, n: sympy.Expr) -> sympy.Expr:
        if self.ends is None:
            return 2 * n * sympy.pi / self.length
        is_mixed = self.ends[0] != self.ends[1]
        return (n + sympy.Rational(int(is_mixed), 2)) * sympy.pi / self.length

    def shape(self, n: sympy.Expr) -> sympy.Expr:
        if self.ends is None:
            return sympy.exp(sympy.I * self.wavenumber(n) * self.variable.symbol)
        phase = self.wavenumber(n) * (self.variable.symbol - self.variable.low)
        return sympy.cos(phase) if self.ends[0] else sympy.sin(phase)

    def factor(self, n: sympy.Expr, order: int) -> sympy.Expr:
        """What differentiating multiplies a mode by."""
        if self.ends is not None and order % 2:
            raise NotImplementedError("an odd derivative turns sines into cosines")
        return (sympy.I * self.wavenumber(n)) ** order

    def coefficient(self, data: sympy.Expr, n: sympy.Expr) -> sympy.Expr:
        """For a symbolic n, this holds for all numbers but those in `resonant`."""
        if self.ends is None:
            phase = self.wavenumber(n) * self.variable.symbol
            parts = (self._integral(data * wave(phase)) for wave in (sympy.cos, sympy.sin))
            return (next(parts) - sympy.I * next(parts)) / self.length
        weight = 1 if self.wavenumber(n) == 0 else 2
        return weight * self._integral(data * self.shape(n)) / self.length

    def resonant(self, data: Iterable[sympy.Expr]) -> set[int]:
        """The constant mode, and the modes whose wavenumber occurs in the data."""
        numbers = {0} if self.wavenumber(sympy.S.Zero) == 0 else set()
        start, step = self.wavenumber(sympy.S.Zero), self.wavenumber(sympy.S.One)
        for one in data:
            for wave in _as_sum(one).atoms(sympy.sin, sympy.cos, sympy.exp):
                slope = wave.args[0].diff(self.variable.symbol)
                if isinstance(wave, sympy.exp):
                    slope = sympy.im(slope)
                n = sympy.cancel((abs(slope) - start) / (step - start))
                if n.is_Integer and n >= self.first:
                    numbers.add(int(n))
        return numbers | {-n for n in numbers if self.ends is None}

    def _integral(self, integrand: sympy.Expr) -> sympy.Expr:
        limits = (self.variable.symbol, self.variable.low, self.variable.high)
        total = sympy.S.Zero
        for term in sympy.Add.make_args(_as_sum(integrand)):
            outside, inside = term.as_independent(self.variable.symbol, as_Add=False)
            total += outside * sympy.integrate(
                inside.rewrite(sympy.Piecewise), limits, conds="none"
            )
        if total.has(sympy.Integral):
            raise NotImplementedError("the coefficients have no closed form")
        return sympy.expand(total)


def _as_sum(expression: sympy.Expr) -> sympy.Expr:
    """With products of sines and cosines written as sums, which integrate at once."""
    return sympy.expand(TR8(sympy.expand(expression)))
