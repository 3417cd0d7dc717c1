"""The Fourier modes of one axis, and the coefficients of data in them."""

import itertools
from collections.abc import Iterable, Iterator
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
        x, low, high = self.variable.symbol, self.variable.low, self.variable.high
        integrand = _as_cases(integrand, x)
        total = sympy.Add(
            *(
                _definite(piece, x, start, end)
                for piece, start, end in _pieces(integrand, x, low, high)
            )
        )
        # SymPy does not see that (-1)**n and (-1)**-n are equal.
        total = sympy.expand(total).replace(
            lambda node: node.is_Pow and node.base == -1 and node.exp.could_extract_minus_sign(),
            lambda node: node.base**-node.exp if node.exp.is_integer else node,
        )
        return sympy.factor(total)


def _as_cases(expression: sympy.Expr, x: sympy.Symbol) -> sympy.Expr:
    kinks = (sympy.Abs, sympy.Heaviside, sympy.sign, sympy.Min, sympy.Max)
    return expression.replace(
        lambda node: isinstance(node, kinks) and node.has(x),
        lambda node: node.rewrite(sympy.Piecewise),
    )


def _pieces(
    expression: sympy.Expr, x: sympy.Symbol, low: sympy.Expr, high: sympy.Expr
) -> Iterator[tuple[sympy.Expr, sympy.Expr, sympy.Expr]]:
    """The smooth pieces of an expression, each with the two ends of its interval."""
    tests = [test for test in expression.atoms(sympy.Rel) if test.has(x)]
    breaks = {root for test in tests for root in sympy.solve(test.lhs - test.rhs, x)}
    for start, end in itertools.pairwise(
        sorted({low, high, *(b for b in breaks if low < b < high)})
    ):
        middle = (start + end) / 2
        yield expression.xreplace({test: test.subs(x, middle) for test in tests}), start, end


def _definite(
    integrand: sympy.Expr, x: sympy.Symbol, start: sympy.Expr, end: sympy.Expr
) -> sympy.Expr:
    total = sympy.S.Zero
    for term in sympy.Add.make_args(_as_sum(integrand)):
        outside, inside = term.as_independent(x, as_Add=False)
        if (primitive := _by_parts(inside, x)) is not None:
            total += outside * (primitive.subs(x, end) - primitive.subs(x, start))
        else:
            total += outside * sympy.integrate(inside, (x, start, end), conds="none")
    if total.has(sympy.Integral):
        raise NotImplementedError("the coefficients have no closed form")
    return total


def _by_parts(term: sympy.Expr, x: sympy.Symbol) -> sympy.Expr | None:
    """A primitive of a power of x times one wave. SymPy takes a hundred times as long for it."""
    power, wave = term.as_independent(sympy.sin, sympy.cos, as_Add=False)
    if not isinstance(wave, sympy.sin | sympy.cos) or not power.is_polynomial(x):
        return None
    slope = wave.args[0].diff(x)
    if slope.has(x):
        return None
    primitive = sympy.S.Zero
    while power != 0:
        wave = -wave.diff(x) / slope**2
        primitive += power * wave
        power = -power.diff(x)
    return primitive


def _as_sum(expression: sympy.Expr) -> sympy.Expr:
    """With products of sines and cosines written as sums, which integrate at once."""
    return sympy.expand(TR8(sympy.expand(expression)))
