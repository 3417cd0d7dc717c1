"""The laws, conditions and loads of a `Form`, from the statements of a problem."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace

import sympy

from symde.compiler.form import Condition, Form, Law, Load, UnfitError
from symde.compiler.interfaces.distributions import regular
from symde.compiler.tested.constants import localised
from symde.compiler.tested.fluxes import (
    Balance,
    Splitter,
    differentiated,
    jumps,
    loads,
    may_jump,
    order,
)
from symde.compiler.tested.pairing import paired
from symde.compiler.tested.remote import MARK
from symde.compiler.tested.rows import RowWriter, with_mesh_normal
from symde.errors import ProblemError, Span
from symde.language.nodes import Over, RealValue, Value, find
from symde.problem.model import Problem, Relation


@contextmanager
def _placed(span: Span) -> Iterator[None]:
    """Point an error at a statement. What only these patches refuse is left open to the grid."""
    try:
        yield
    except ProblemError as error:
        kind = UnfitError if isinstance(error, UnfitError) else ProblemError
        raise kind(str(error), span) from None


class FormWriter:
    def __init__(self, stated: Problem) -> None:
        self.local = localised(stated)
        self.problem = problem = self.local.problem
        self.rows = RowWriter(problem)
        self.source, self.places = self.rows.source, self.rows.places
        self.fields, self.symbols = self.source.layout.fields_of, problem.spatial
        self.is_complex = any(unknown.is_complex for unknown in problem.unknowns)

    def form(self, chosen: Mapping[Relation, str], shown: int) -> Form:
        """Some equations may have their tests `chosen` already."""
        problem, fields = self.problem, self.fields
        names = [own.name for own in problem.unknowns if own.variables and own.name[0] != MARK]
        values = {v for equation in problem.equations for v in find(equation.residual, Value)}
        diffusing = {value.name for value in values if sum(value.orders) == 2}
        if any(value.point not in ((), self.symbols) for value in values):
            raise UnfitError("Fitted patches take equations that read their own point.")
        is_squared, pressures, tests = not diffusing, set(), []
        laws: tuple[Law, ...]
        if is_squared:
            diffusing, laws = {*names}, (self._squared(names),)
        else:
            others = [name for name in names if name not in chosen.values()]
            tests = [
                *chosen.values(),
                *paired(problem.equations[len(chosen) :], others, self._clamped()),
            ]
            if {*tests} != {*names}:
                raise UnfitError("Fitted patches need an equation for each unknown function.")
            pressures = {
                name
                for name, equation in zip(tests, problem.equations, strict=True)
                if name not in diffusing and _is_constraint(equation, name, diffusing)
            }
            laws = tuple(self._laws(tests, Splitter(self.symbols, pressures)))
        conditions = tuple(self._conditions())
        added = () if is_squared else (*self._deltas(tests), *self._constants())
        constants = [f for own in problem.unknowns if not own.variables for f in fields[own.name]]
        multipliers = self.local.multipliers.items()
        return Form(
            laws,
            conditions,
            added,
            tuple(constants),
            tuple(field for name in self.local.stand for field in fields[name]),
            sum(map(len, fields.values())),
            frozenset(field for name in diffusing for field in fields[name]),
            frozenset(field for name in pressures for field in fields[name]),
            tuple(p for a, b in multipliers for p in zip(fields[a], fields[b], strict=True)),
            tuple(self.rows.features),
            tuple(self.places.splits.values()),
            self.places.mesh,
            shown,
            is_squared,
        )

    def _squared(self, names: Sequence[str]) -> Law:
        """Equations of first order have no flux to pair them by, and are left to least squares."""
        equations = self.problem.equations
        written = sympy.Tuple(*(own.left - own.right for own in equations))
        unknowns = [own for own in self.problem.unknowns if own.name[0] != MARK]
        is_plain = len(names) == len(unknowns) == len(equations) and not self.local.scalars
        is_smooth = not may_jump(differentiated(written))
        if (
            not (is_plain and is_smooth)
            or written.has(sympy.DiracDelta)
            or any(own.where != sympy.true for own in equations)
        ):
            raise UnfitError(
                "Fitted patches take a first order in smooth functions, with no constants."
            )
        self.places.follow(written)
        outputs = [part for own in equations for part in self._parts(own.residual)]
        labels = [str(own.span) for own in equations for _ in range(1 + self.is_complex)]
        return Law(
            self.rows("law", outputs, labels),
            tuple(f for name in names for f in self.fields[name]),
        )

    def _clamped(self) -> set[str]:
        """The unknowns that have two conditions of their own on some side."""
        seen: dict[object, set[int]] = defaultdict(set)
        for condition in self.problem.conditions:
            values = [value for value in find(condition.residual, Value) if value.point]
            if len({value.name for value in values}) == 1:
                key = (values[0].name, condition.level, values[0].point, condition.where)
                seen[key].add(order(condition.residual))
        return {key[0] for key, orders in seen.items() if len(orders) > 1}  # type: ignore[index]

    def _laws(self, tests: Sequence[str], splitter: Splitter) -> Iterator[Law]:
        equations, balances = self.problem.equations, []
        for name, equation in zip(tests, equations, strict=True):
            written = equation.left - equation.right
            written = written.xreplace(dict.fromkeys(find(written, sympy.DiracDelta), sympy.S.Zero))
            with _placed(equation.span):
                self.places.follow(sympy.Tuple(written, equation.where))
                is_shared = tests.count(name) > 1 and order(written) == 2
                if is_shared and jumps(differentiated(written)):
                    raise UnfitError(
                        f"Write the equations of {name} as one, with where(...) inside."
                    )
                # Across the parts of one unknown it is the slope that is continuous, not a flux.
                balance = splitter.by_slopes(regular(written)) if is_shared else splitter(written)
            if loads(equation.left - equation.right) and balance != splitter.as_written(written):
                raise UnfitError("Write an equation with a load as div(k*grad(u)) = f.")
            balances.append(balance)
        for name in tests:
            if len({b.flux for b, own in zip(balances, tests, strict=True) if own == name}) > 1:
                raise UnfitError(f"Write the equations of {name} as one, with where(...) inside.")
        self.signs = [-1 if _is_negative(own) else 1 for own in balances]
        for where in dict.fromkeys(equation.where for equation in equations):
            rows = [row for row, own in enumerate(equations) if own.where == where]
            outputs: list[sympy.Expr] = []
            for row in rows:
                added = [a for a, name in self.local.multipliers.items() if name == tests[row]]
                rest = balances[row].rest + sympy.Add(*map(self._constant, added))
                own = [self.signs[row] * each for each in (rest, *balances[row].flux)]
                outputs += [
                    part for parts in zip(*map(self._parts, own), strict=True) for part in parts
                ]
            labels = [str(equations[row].span) for row in rows for _ in self.fields[tests[row]]]
            tested = tuple(field for row in rows for field in self.fields[tests[row]])
            yield Law(self.rows("law", outputs, labels, where), tested)

    def _conditions(self) -> Iterator[Condition]:
        for condition in self.problem.conditions:
            with _placed(condition.span):
                level, residual = self.places.level(condition), condition.residual
                if residual.has(sympy.DiracDelta) or find(
                    condition.left - condition.right, sympy.DiracDelta
                ):
                    raise UnfitError("Fitted patches cannot take a load in a condition.")
                self.places.follow(sympy.Tuple(residual, condition.where), level)
                outputs = self._parts(residual)
                labels = [str(condition.span)] * len(outputs)
                rows = self.rows("condition", outputs, labels, condition.where, level)
            rows = replace(rows, inner=condition.level is None)
            value, *others = find(residual, Value)
            reads_slopes = any(any(probe.orders) for probe in rows.probes)
            is_plain = rows.linear and not others and not reads_slopes
            # A node on a corner has no normal.
            is_plain &= with_mesh_normal(residual, level, self.rows.normal) == residual
            factor = residual.xreplace({value: (dummy := sympy.Dummy(real=True))}).diff(dummy)
            is_plain = is_plain and not factor.has(sympy.I, sympy.conjugate, sympy.re, sympy.im)
            yield Condition(rows, tuple(self.fields[value.name]) * is_plain, reads_slopes)

    def _deltas(self, tests: Sequence[str]) -> Iterator[Load]:
        for name, sign, equation in zip(tests, self.signs, self.problem.equations, strict=True):
            fields = tuple(self.fields[name])
            labels = [str(equation.span)] * len(fields)
            for factor, levels in loads(equation.left - equation.right):
                if sympy.Tuple(*levels).has(Value):
                    message = "The place of a load cannot be unknown. Write a narrow Gaussian."
                    raise UnfitError(message, equation.span)
                slopes = sympy.Matrix(levels).jacobian(self.symbols)
                for level in levels:
                    self.places.split(level)
                if len(levels) == 1:
                    outputs = self._parts(sign * factor / sympy.sqrt(slopes.dot(slopes)))
                    yield Load(self.rows("load", outputs, labels, equation.where, *levels), fields)
                elif not slopes.is_square or slopes.free_symbols or slopes.det() == 0:
                    message = "A load must lie on one surface, or at a point where planes meet."
                    raise UnfitError(message, equation.span)
                else:
                    origin = sympy.Matrix(levels).xreplace(dict.fromkeys(self.symbols, 0))
                    point = tuple(map(float, slopes.solve(-origin)))
                    outputs = self._parts(sign * factor / abs(slopes.det()))
                    rows = self.rows("load", outputs, labels, equation.where)
                    yield Load(rows, fields, point, is_force=True)

    def _constants(self) -> Iterator[Load]:
        """Each constant's equation: what it stands for, or a condition on numbers."""
        stand = self.local.stand
        for name, node in stand.items():
            fields = tuple(self.fields[name])
            labels = [self.problem.show(node)] * len(fields)
            if isinstance(node, Over):
                level = None if node.level == 0 else node.level
                self.places.follow(sympy.Tuple(node.integrand, node.where), level)
                outputs = self._parts(node.integrand)
                yield Load(self.rows("integral", outputs, labels, node.where, level), fields)
            else:
                rows = self.rows("value", self._parts(node), labels)
                yield Load(rows, fields, tuple(map(float, node.point)))
        settled = [
            own.name
            for own in self.problem.unknowns
            if not own.variables
            and (own.name in self.local.multipliers or not self.problem.measurements)
            and own.name not in stand
            and (own.name != self.problem.eigenvalue or self.problem.normalisation)
        ][: len(self.local.scalars)]
        sides = [
            *(own.residual for own in self.local.scalars),
            *(-self._constant(n) for n in stand),
        ]
        spans = [*(str(own.span) for own in self.local.scalars), *stand]
        if sides:
            outputs = [part for own in sides for part in self._parts(own)]
            tests = tuple(field for name in (*settled, *stand) for field in self.fields[name])
            if len(tests) != len(outputs):
                raise UnfitError("Fitted patches need complex constants in a complex problem.")
            labels = [span for span in spans for _ in range(1 + self.is_complex)]
            yield Load(self.rows("numbers", outputs, labels), tests, ())

    def _constant(self, name: str) -> sympy.Expr:
        return (Value if self.is_complex else RealValue).of(name, ())

    def _parts(self, expression: sympy.Expr) -> list[sympy.Expr]:
        if not self.is_complex:
            return [expression]
        return [part(expression, evaluate=False) for part in (sympy.re, sympy.im)]


def _is_constraint(equation: Relation, name: str, diffusing: set[str]) -> bool:
    """Whether the equation ties the slopes of other unknowns, and none of this one's."""
    slopes = {value.name for value in find(equation.residual, Value) if any(value.orders)}
    return name not in slopes and bool(slopes & diffusing) and order(equation.residual) == 1


def _is_negative(balance: Balance) -> bool:
    """Whether the flux runs against the slopes. The matrix is positive if it runs with them."""
    for term in sympy.Add.make_args(balance.flux[0]):
        if any(value.orders[:1] == (1,) for value in find(term, Value)):
            return bool(term.as_coeff_Mul()[0] < 0)
    return False
