"""A problem as balance laws, if it is such."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import replace

import sympy

from symde.compiler.codegen.source import Function, Source
from symde.compiler.laws.closures import closed
from symde.compiler.laws.form import Direction, Laws, Likeness, Side
from symde.compiler.laws.inverse import unknowns_from
from symde.compiler.laws.likeness import like
from symde.compiler.laws.reading import ZERO, balance_of
from symde.compiler.laws.sides import Stated, conditions_by_side, state_beyond
from symde.compiler.lower import fields_of
from symde.compiler.program import Kernel, Program
from symde.compiler.timed.outset import axes_of, edges_of, outset_of
from symde.errors import ProblemError
from symde.language.nodes import SWITCHES, Over, RealValue, Value, find
from symde.problem.model import Problem, carry_out


def with_laws(problem: Problem, smooth: Callable[[], Program]) -> Program:
    """Balance laws, with the program for a `smooth` solution as their rival; or else just that."""
    if program := _lowered(problem):
        return replace(program, rival=smooth)
    own, (other, reason) = smooth(), like(problem)
    if reason and (program := _lowered(other)):
        is_slice = len(other.variables) < len(problem.variables)
        return replace(
            own, likeness=Likeness(program, reason, is_slice and len(other.unknowns) > 1)
        )
    return own


def _lowered(problem: Problem) -> Program | None:
    if is_of_first_order(problem):
        with suppress(ProblemError):
            writer = _Writer(source := Source(problem))
            laws, axes = writer.laws(), axes_of(problem, edges_of(problem))
            time, fields = source.layout.axis[problem.time], tuple(fields_of(source, ()))
            return Program(axes, time, fields, (), str(source), laws=laws)
    return None


def is_of_first_order(problem: Problem) -> bool:
    """Whether it is a real, local evolution of first order, in a box of one or two dimensions."""
    symbols = tuple(own.symbol for own in problem.variables)
    if problem.time is None or len(symbols) not in (2, 3) or problem.region != sympy.true:
        return False
    if len(problem.equations) != len(problem.unknowns) or any(
        own.is_complex or own.variables != symbols or own.part != sympy.true
        for own in problem.unknowns
    ):
        return False
    values = [value for own in problem.equations for value in find(own.residual, Value)]
    time = symbols.index(problem.time)
    return (
        all(sum(own.orders) < 2 and own.point == symbols for own in values)
        and any(sum(own.orders) > own.orders[time] for own in values)
        and all(own.where == sympy.true for own in problem.equations)
        and not any(
            find(own.residual, Over, sympy.Integral)
            for own in (*problem.equations, *problem.conditions)
        )
    )


class _Writer:
    def __init__(self, source: Source) -> None:
        rest, given = closed(source.problem)
        outset = outset_of(rest)
        self.outset, self.source, self.problem = outset, source, outset.problem
        problem, sign = outset.problem, 1 if outset.end > outset.start else -1
        self.values = [RealValue.of(own.name, own.variables) for own in problem.unknowns]
        self.unknowns = [sympy.Dummy(real=True) for _ in self.values]
        self.densities = [sympy.Dummy(real=True) for _ in self.values]
        symbols = dict(zip(self.values, self.unknowns, strict=True))
        symbols |= {Value.of(own.name, own.point): symbol for own, symbol in symbols.items()}
        self.balances = [balance_of(own, problem, symbols) for own in problem.equations]
        for own in self.balances:
            own.rest *= sign
            own.fluxes = [(x, sign * factor, flux) for x, factor, flux in own.fluxes]
        self.stated, self.edges = conditions_by_side(problem, symbols), edges_of(problem)
        self.inverse = unknowns_from(
            self.densities, [own.density for own in self.balances], self.unknowns, outset
        )
        given |= {own.name: own for own in self.values}
        self.outputs = [given[own.name].xreplace(symbols) for own in source.problem.unknowns]
        self.open = [
            str(equation.span)
            for equation, own in zip(problem.equations, self.balances, strict=True)
            if any(factor.has(*self.unknowns) for _, factor, _ in own.fluxes)
        ]
        self.speeds: list[sympy.Expr] = []

    def laws(self) -> Laws:
        problem, outset, qs = self.problem, self.outset, self.densities
        directions = tuple(map(self._direction, problem.spatial))
        given = [outset.values[own.name, 0] for own in problem.unknowns]
        start = dict(zip(self.unknowns, given, strict=True))
        unknowns = [own.xreplace(self.inverse) for own in self.outputs]
        rests = [own.rest.xreplace(self.inverse) for own in self.balances]
        rates = (
            own.diff(q).replace(sympy.DiracDelta, lambda *_: ZERO) for own in rests for q in qs
        )
        stiffness = sympy.Add(*(sympy.Abs(own, evaluate=False) for own in rates if own != 0))
        speeds = sympy.Tuple(*self.speeds)
        parts = sympy.Tuple(speeds, *rests, *unknowns)
        parts += tuple(flux for own in self.balances for _, _, flux in own.fluxes)
        note = (
            f"{problem.equations[0].span} was read as the law that conserves "
            f"{problem.unknowns[0].name}, which settles the speed of its shocks."
        )
        return Laws(
            outset.start,
            outset.end,
            len(qs),
            self._kernel("initial", (own.density.xreplace(start) for own in self.balances), 0),
            None if unknowns == qs else self._kernel("unknowns", unknowns),
            directions,
            self._kernel("stiffness", [stiffness]) if stiffness != 0 else None,
            self._kernel("sloped", sloped, 0) if (sloped := _sloped(problem)) else None,
            are_linear=not speeds.has(*qs)
            and not any(own.has(*problem.spatial) for own in find(speeds, *SWITCHES)),
            may_inflect=len(qs) == 1
            and any(
                own.diff(*qs).has(*qs) or find(own, sympy.Piecewise)
                for own in speeds
                if own.has(*qs)
            ),
            are_placed=parts.has(*problem.spatial),
            are_open=self.open[0] if self.open else None,
            notes=(note,) * self.balances[0].is_integrated,
        )

    def _direction(self, x: sympy.Symbol) -> Direction:
        axis, qs, count = self.source.layout.axis[x], self.densities, len(self.densities)
        low, high = sympy.Dummy(real=True), sympy.Dummy(real=True)
        slopes = [
            own.of(own.name, own.point, [int(at == x) for at in own.point]) for own in self.values
        ]
        stated, sources, matrix = [], [], sympy.zeros(count)
        for row, balance in enumerate(self.balances):
            # Each direction takes an equal share of the rest.
            total, source = ZERO, -balance.rest.xreplace(self.inverse) / len(self.problem.spatial)
            for factor, flux in (own[1:] for own in balance.fluxes if own[0] == x):
                a, f = factor.xreplace(self.inverse), flux.xreplace(self.inverse)
                line = [a * f.diff(q) for q in qs]
                matrix[row, :] += sympy.Matrix([line])
                if a.has(*qs):
                    source -= a * f.diff(x) + sympy.Add(*map(sympy.Mul, line, slopes))
                else:
                    # By the product rule, with a difference: the factor may jump.
                    total += factor * flux
                    source += (a.xreplace({x: high}) - a.xreplace({x: low})) / (high - low) * f
            stated.append(total)
            sources.append(source)
        self.speeds += [*matrix]
        fluxes = [own.xreplace(self.inverse) for own in stated]
        ends = () if self.problem.variables[axis].periodic else (0, 1)
        return Direction(
            axis,
            self._kernel("flux", fluxes),
            self._kernel("waves", [*fluxes, *_spectrum(matrix)]),
            self._kernel("slopes", matrix),
            self._kernel("source", sources, further=(low, high), slopes=slopes * bool(self.open))
            if any(own != 0 for own in sources)
            else None,
            tuple(self._side(self.stated.get((axis, end), []), stated) for end in ends),
            rests=not (any(own != 0 for own in sources) or sympy.Tuple(*fluxes).has(x)),
            edges=self.edges[axis],
        )

    def _side(self, stated: Sequence[Stated], fluxes: Sequence[sympy.Expr]) -> Side:
        state, is_wall = state_beyond(stated, self.unknowns, fluxes)
        outside = dict(zip(self.unknowns, state, strict=True))
        beyond = (own.density.xreplace(outside).xreplace(self.inverse) for own in self.balances)
        count = sympy.Add(*(sympy.Piecewise((1, own.where), (0, True)) for own in stated))
        return Side(
            None if state == self.unknowns else self._kernel("beyond", beyond),
            self._kernel("stated", [count], 0),
            is_wall,
        )

    def _kernel(
        self,
        stem: str,
        outputs: Iterable[sympy.Expr],
        count: int | None = None,
        further: Sequence[sympy.Symbol] = (),
        slopes: Sequence[Value] = (),
    ) -> Kernel:
        """It reads the densities in the places of the unknowns; or only a `count` of them."""
        layout, read = self.source.layout, [*self.values[:count], *slopes]
        probes = [probe for own in read for probe in layout.probes(own, layout.here)]
        function = Function(self.source, local=True, further=further, probes=probes)
        table = dict(zip(self.densities, self.values, strict=True))
        for output in outputs:
            if function.add(output.xreplace(table)) > 1:
                raise ProblemError("A balance law must be real.")
        return function.define(self.source.fresh(stem))


def _sloped(problem: Problem) -> list[sympy.Expr]:
    sides = sympy.Tuple(*(own.left - own.right for own in problem.equations))
    operands = (carry_out(own.expr) for own in find(sides, sympy.Derivative))
    return [own for own in operands if find(own, *SWITCHES) and not own.has(Value)]


def _spectrum(matrix: sympy.Matrix) -> tuple[sympy.Expr, sympy.Expr]:
    """The mean of real eigenvalues, and the square of a bound on their distance from it.

    The bound is Wolkowicz and Styan's, from two traces. It is exact for two, and 15% over for
    Euler's three.
    """
    if (count := matrix.rows) == 1:
        return matrix[0], ZERO
    mean = sympy.expand_mul(matrix.trace() / count)
    squares = sympy.Add(*matrix.multiply_elementwise(matrix.T))
    return mean, sympy.factor_terms(sympy.expand((squares / count - mean**2) * (count - 1)))
