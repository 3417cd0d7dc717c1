"""The laws, conditions and loads of a `Form`, from the statements of a problem."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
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
    order,
)
from symde.compiler.tested.pairing import left_to_data, owner, paired
from symde.compiler.tested.remote import MARK
from symde.compiler.tested.rows import RowWriter, with_mesh_normal
from symde.errors import ProblemError, Span
from symde.language.nodes import Over, RealValue, Value, find
from symde.problem.model import Problem, Relation


@contextmanager
def placed(span: Span) -> Iterator[None]:
    """Point an error at a statement. What only these patches refuse stays unfit."""
    try:
        yield
    except ProblemError as error:
        kind = UnfitError if isinstance(error, UnfitError) else ProblemError
        raise kind(str(error), span) from None


class FormWriter:
    is_squared = False

    def __init__(self, stated: Problem) -> None:
        self.local = localised(stated, self.is_squared)
        self.problem = problem = self.local.problem
        self.rows = RowWriter(problem)
        self.source, self.places = self.rows.source, self.rows.places
        self.fields, self.symbols = self.source.layout.fields_of, problem.spatial
        self.is_complex = any(unknown.is_complex for unknown in problem.unknowns)
        self.values = {v for equation in problem.equations for v in find(equation.residual, Value)}
        if any(value.point not in ((), self.symbols) for value in self.values):
            raise UnfitError("Fitted patches take equations that read their own point.")
        functions = [own for own in problem.unknowns if own.variables and own.name[0] != MARK]
        self.fitted = [own.name for own in functions if own.name in self._left_to_data()]
        self.tested = [own.name for own in functions if own.name not in self.fitted]

    def form(self, chosen: Mapping[Relation, str], shown: int) -> Form:
        """Some equations may have their tests `chosen` already."""
        equations = self.problem.equations
        diffusing = {owner(value.name) for value in self.values if sum(value.orders) == 2}
        if not diffusing:
            raise UnfitError("Equations of first order have no flux to pair them by.")
        others = [name for name in self.tested if name not in chosen.values()]
        tests = [*chosen.values(), *paired(equations[len(chosen) :], others, self._clamped())]
        if {*tests} != {*self.tested}:
            raise UnfitError("Fitted patches need an equation for each unknown function.")
        pressures = {
            name
            for name, equation in zip(tests, equations, strict=True)
            if name not in diffusing and _is_constraint(equation, name, diffusing)
        }
        self.plates = {*chosen.values()}
        reactions = list(self._reactions())
        laws = tuple(self._laws(tests, Splitter(self.symbols, pressures)))
        form = self._form(laws, tests, diffusing - {*self.fitted}, pressures, shown)
        return replace(form, loads=(*form.loads, *reactions))

    def _form(
        self,
        laws: tuple[Law, ...],
        tests: Sequence[str],
        diffusing: set[str],
        pressures: set[str],
        shown: int,
    ) -> Form:
        def fields(names: Iterable[str]) -> tuple[int, ...]:
            return tuple(field for name in names for field in self.fields[name])

        conditions = tuple(self._conditions())
        added = (*(self._deltas(tests) if tests else ()), *self._constants())
        multipliers = {name: own for name, own in self.local.multipliers.items() if own}
        return Form(
            laws,
            conditions,
            added,
            fields(own.name for own in self.problem.unknowns if not own.variables),
            fields(self.local.stand),
            len(fields(self.fields)),
            frozenset(fields(diffusing)),
            frozenset(fields(pressures)),
            tuple(zip(fields(multipliers), fields(multipliers.values()), strict=True)),
            tuple(self.rows.features),
            tuple(self.places.splits.values()),
            self.places.mesh,
            shown,
            self.is_squared,
            fitted=fields(self.fitted),
        )

    def _left_to_data(self) -> list[str]:
        return left_to_data(self.problem)

    def _order(self, name: str) -> int:
        return 4 if name in self.plates else 2

    def _supports(self) -> dict[str, Value]:
        """The stand-ins for values that a condition sets, and that a point force can hold."""
        read = {value.name for own in self.local.scalars for value in find(own.residual, Value)}
        found = {
            name: node
            for name, node in self.local.stand.items()
            if name in read and isinstance(node, Value) and not self.problem.normalisation
            if not any(node.orders) and self._order(node.name) > len(self.symbols)
        }
        for node in found.values():
            for x, at in zip(self.symbols, node.point, strict=True):
                self.places.surface(x - at)
        return found

    def _reactions(self) -> Iterator[Load]:
        """The multiplier of a support is its force, which need not come out as zero."""
        multipliers = self.local.multipliers
        for node in self._supports().values():
            if force := next((a for a, name in multipliers.items() if name == node.name), None):
                multipliers[force], fields = "", tuple(self.fields[node.name])
                labels = [self.problem.show(node)] * len(fields)
                rows = self.rows("support", self._parts(self._constant(force)), labels)
                yield Load(rows, fields, tuple(map(float, node.point)), is_force=True)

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
            with placed(equation.span):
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
            with placed(condition.span):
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
        supports = self._supports() if self.is_squared else {}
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
                yield Load(rows, fields, tuple(map(float, node.point)), name in supports)
        settled = self._settled()[: len(self.local.scalars)]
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

    def _settled(self) -> list[str]:
        """The constants whose rows may take the conditions on numbers."""
        problem, local = self.problem, self.local
        names = [
            own.name
            for own in problem.unknowns
            if not own.variables
            and own.name not in local.stand
            and own.name[0] != MARK
            and (own.name != problem.eigenvalue or problem.normalisation)
        ]
        if problem.measurements:  # The data take those that the conditions read least.
            read = {value.name for own in local.scalars for value in find(own.residual, Value)}
            names.sort(key=lambda name: (name not in local.multipliers, name not in read))
        return names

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
