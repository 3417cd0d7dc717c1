"""A `Problem` to a `Program` that holds a `Form`."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from math import isfinite

import sympy

from symde.compiler.codegen.source import Function, Source
from symde.compiler.form import Condition, Feature, Form, Law, Load, Rows, UnfitError
from symde.compiler.interfaces.distributions import regular
from symde.compiler.layout import Layout
from symde.compiler.lower import fields_of
from symde.compiler.measurements import data_term
from symde.compiler.program import Axis, Kernel, Probe, Program
from symde.compiler.tested.boxes import over_boxes
from symde.compiler.tested.constants import localised
from symde.compiler.tested.fluxes import Balance, Splitter, loads, may_jump, order
from symde.compiler.tested.pairing import paired
from symde.compiler.tested.places import Places
from symde.compiler.tested.plates import mixed
from symde.compiler.tested.sweeps import at_values, swept
from symde.errors import ProblemError, Span
from symde.language.nodes import Distance, Given, Over, RealValue, Value, find
from symde.problem.model import Problem, Relation

# The known functions that can be narrow and leave no trace away from their place.
PEAKED = (sympy.exp, sympy.cosh, sympy.sech, sympy.tanh, sympy.erf, sympy.erfc, Given)


def compile_tested(problem: Problem) -> Program:
    """Raises `UnfitError` for what fitted patches cannot take."""
    if problem.time is None and swept(problem):
        return _with_sweep(problem)
    _require_steady(problem)
    problem = _with_overs(problem)
    shown, (problem, tests) = len(problem.columns[1]), mixed(problem)
    _require_second_order(problem)
    writer = Writer(problem)
    form, layout = writer.form(tests, shown), writer.source.layout
    pairs = zip(problem.variables, layout.bounds, strict=True)
    axes = tuple(Axis(variable.name, *bounds) for variable, bounds in pairs)
    fields = tuple(fields_of(Source(problem), ()))
    terms = tuple(data_term(own, layout, [0.0] * len(axes)) for own in problem.measurements)
    eigenvalue = layout.fields_of[problem.eigenvalue][0] if problem.eigenvalue else None
    return Program(axes, None, fields, terms, str(writer.source), None, eigenvalue, form=form)


def _with_sweep(problem: Problem) -> Program:
    axes, layout = swept(problem), Layout(problem)
    parameters = {problem.variables[axis].symbol for axis in axes}
    ranges = [layout.bounds[axis] for axis in axes]
    fixed = sympy.Tuple(problem.region, *(own.part for own in problem.unknowns))
    wanted = tuple(variable.symbol for variable in problem.variables)
    is_plain = all(own.variables == wanted for own in problem.unknowns) and not problem.measurements
    values = (
        v for own in problem.equations + problem.conditions for v in find(own.residual, Value)
    )
    is_plain &= all(
        v.point[axis] == wanted[axis] and not v.orders[axis]
        for v in values
        if is_plain
        for axis in axes
    )
    if not is_plain or fixed.has(*parameters) or not isfinite(sum(b - a for a, b in ranges)):
        raise UnfitError("Fitted patches sweep finite parameters, over one shape.")
    middle = compile_tested(at_values(problem, [0.43 * a + 0.57 * b for a, b in ranges]))
    pairs = zip(problem.variables, layout.bounds, strict=True)
    return replace(
        middle,
        axes=tuple(Axis(variable.name, *bounds) for variable, bounds in pairs),
        fields=middle.fields[: len(problem.columns[1])],
        sweep=(axes, lambda numbers: compile_tested(at_values(problem, numbers))),
    )


def _with_overs(problem: Problem) -> Problem:
    def relation(own: Relation) -> Relation:
        if not find(own.left - own.right, sympy.Integral):
            return own
        return replace(
            own, left=over_boxes(problem, own.left), right=over_boxes(problem, own.right)
        )

    return replace(
        problem,
        equations=tuple(map(relation, problem.equations)),
        conditions=tuple(map(relation, problem.conditions)),
        normalisation=problem.normalisation and relation(problem.normalisation),
    )


def _require_steady(problem: Problem) -> None:
    symbols = tuple(variable.symbol for variable in problem.variables)
    if problem.time is not None or problem.spatial != symbols or len(symbols) not in (2, 3):
        raise UnfitError("Fitted patches take steady problems in two or three space variables.")
    for variable in problem.variables:
        extent = variable.high - variable.low
        if variable.periodic and len(symbols) > 2:
            raise UnfitError("Fitted patches are periodic only in the plane.")
        if not extent.is_number or not isfinite(extent):
            raise UnfitError(f"Fitted patches need {variable.name} to have two known, finite ends.")
    if any(own.variables not in ((), symbols) for own in problem.unknowns) or problem.exteriors:
        raise UnfitError("Fitted patches take functions of all the variables, and constants.")
    if problem.eigenvalue and any(unknown.is_complex for unknown in problem.unknowns):
        raise UnfitError("Fitted patches take real eigenproblems only.")


def _require_second_order(problem: Problem) -> None:
    for relation in (*problem.equations, *problem.conditions):
        highest = 2 if relation in problem.equations else 1
        if relation.residual.has(sympy.Integral) or order(relation.residual) > highest:
            message = (
                "Fitted patches take local equations of second order, and conditions of first."
            )
            raise UnfitError(message, relation.span)


@contextmanager
def _placed(span: Span) -> Iterator[None]:
    """Point an error at a statement. What only these patches refuse is left open to the grid."""
    try:
        yield
    except ProblemError as error:
        kind = UnfitError if isinstance(error, UnfitError) else ProblemError
        raise kind(str(error), span) from None


class Writer:
    def __init__(self, stated: Problem) -> None:
        self.local = localised(stated)
        self.problem = problem = self.local.problem
        self.source, self.places = Source(problem), Places(problem)
        self.fields, self.symbols = self.source.layout.fields_of, problem.spatial
        self.is_complex = any(unknown.is_complex for unknown in problem.unknowns)
        self.normal = [sympy.Dummy(real=True) for _ in self.symbols]
        self.features: list[Feature] = []

    def form(self, chosen: Mapping[Relation, str], shown: int) -> Form:
        """Some equations may have their tests `chosen` already."""
        problem, fields = self.problem, self.fields
        names = [unknown.name for unknown in problem.unknowns if unknown.variables]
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
            tuple(self.features),
            tuple(self.places.splits.values()),
            self.places.mesh,
            shown,
            is_squared,
        )

    def _squared(self, names: Sequence[str]) -> Law:
        """Equations of first order have no flux to pair them by, and are left to least squares."""
        equations = self.problem.equations
        written = sympy.Tuple(*(own.left - own.right for own in equations))
        is_plain = (
            len(names) == len(self.problem.unknowns) == len(equations) and not self.local.scalars
        )
        is_smooth = not any(may_jump(own) for own in find(written, sympy.Derivative))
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
            self._rows("law", outputs, labels),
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
                # Across the parts of one unknown it is the slope that is continuous, not a flux.
                balance = splitter.by_slopes(regular(written)) if is_shared else splitter(written)
            if loads(equation.left - equation.right) and balance != splitter._split(written):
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
            yield Law(self._rows("law", outputs, labels, where), tested)

    def _conditions(self) -> Iterator[Condition]:
        for condition in self.problem.conditions:
            with _placed(condition.span):
                level, residual = self.places.level(condition), condition.residual
                if residual.has(sympy.DiracDelta) or find(
                    condition.left - condition.right, sympy.DiracDelta
                ):
                    raise UnfitError("Fitted patches cannot take a load in a condition.")
                self.places.follow(sympy.Tuple(residual, condition.where), on_side=True)
                outputs = self._parts(residual)
                labels = [str(condition.span)] * len(outputs)
                rows = self._rows("condition", outputs, labels, condition.where, level)
            rows = replace(rows, inner=condition.level is None)
            value, *others = find(residual, Value)
            reads_slopes = any(any(probe.orders) for probe in rows.probes)
            is_plain = rows.linear and not others and not reads_slopes
            factor = residual.xreplace({value: (dummy := sympy.Dummy(real=True))}).diff(dummy)
            is_plain = is_plain and not factor.has(sympy.I, sympy.conjugate, sympy.re, sympy.im)
            yield Condition(rows, tuple(self.fields[value.name]) * is_plain, reads_slopes)

    def _deltas(self, tests: Sequence[str]) -> Iterator[Load]:
        for name, sign, equation in zip(tests, self.signs, self.problem.equations, strict=True):
            fields = tuple(self.fields[name])
            labels = [str(equation.span)] * len(fields)
            for factor, levels in loads(equation.left - equation.right):
                slopes = sympy.Matrix(levels).jacobian(self.symbols)
                for level in levels:
                    self.places.split(level)
                if len(levels) == 1:
                    outputs = self._parts(sign * factor / sympy.sqrt(slopes.dot(slopes)))
                    yield Load(self._rows("load", outputs, labels, equation.where, *levels), fields)
                elif not slopes.is_square or slopes.free_symbols or slopes.det() == 0:
                    message = "A load must lie on one surface, or at a point where planes meet."
                    raise UnfitError(message, equation.span)
                else:
                    origin = sympy.Matrix(levels).xreplace(dict.fromkeys(self.symbols, 0))
                    point = tuple(map(float, slopes.solve(-origin)))
                    outputs = self._parts(sign * factor / abs(slopes.det()))
                    rows = self._rows("load", outputs, labels, equation.where)
                    yield Load(rows, fields, point, is_force=True)

    def _constants(self) -> Iterator[Load]:
        """Each constant's equation: what it stands for, or a condition on numbers."""
        stand = self.local.stand
        for name, node in stand.items():
            fields = tuple(self.fields[name])
            labels = [self.problem.show(node)] * len(fields)
            if isinstance(node, Over):
                level = None if node.level == 0 else node.level
                self.places.follow(sympy.Tuple(node.integrand, node.where), level is not None)
                outputs = self._parts(node.integrand)
                yield Load(self._rows("integral", outputs, labels, node.where, level), fields)
            else:
                rows = self._rows("value", self._parts(node), labels)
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
            yield Load(self._rows("numbers", outputs, labels), tests, ())

    def _constant(self, name: str) -> sympy.Expr:
        return (Value if self.is_complex else RealValue).of(name, ())

    def _parts(self, expression: sympy.Expr) -> list[sympy.Expr]:
        if not self.is_complex:
            return [expression]
        return [part(expression, evaluate=False) for part in (sympy.re, sympy.im)]

    def _rows(
        self,
        stem: str,
        outputs: Sequence[sympy.Expr],
        labels: Sequence[str],
        where: sympy.Basic = sympy.true,
        level: sympy.Expr | None = None,
    ) -> Rows:
        source, surface = self.source, None if level is None else self.places.surface(level)
        function = Function(source, local=True, further=() if level is None else self.normal)
        for output in outputs:
            function.add(output if level is None else with_mesh_normal(output, level, self.normal))
        probes = tuple(probe for probe in function.probes if isinstance(probe, Probe))
        if any(sum(probe.orders) > 1 for probe in probes):
            raise UnfitError("Fitted patches cannot read a second derivative here.")
        kernel = function.define(source.fresh(stem))
        mask = None if where == sympy.true else self._kernel("mask", regular(where))
        if peaks := list(_peaks(sympy.Tuple(*outputs))):
            known = Function(source)
            for peak in peaks:
                known.add(peak)
            self.features.append(Feature(known.define(source.fresh("peaks")), surface, mask))
        if level is None:
            return Rows(kernel, probes, tuple(labels), function.linear, mask)
        inner = not self.places.is_side(level)
        sign = self._kernel("level", level) if self.places.splits else None
        return Rows(kernel, probes, tuple(labels), function.linear, mask, surface, inner, sign)

    def _kernel(self, stem: str, expression: sympy.Basic) -> Kernel:
        return self.source.kernel(self.source.fresh(stem), expression)


def with_mesh_normal(
    expression: sympy.Expr, level: sympy.Expr, normal: Sequence[sympy.Expr]
) -> sympy.Expr:
    """A solid knows its normal only roughly, so on its side the mesh's is taken."""
    sign, distance = level.as_coeff_Mul()
    if not isinstance(distance, Distance):
        return expression
    slopes = (own for own in find(expression, Distance) if own.name == distance.name)
    table = {own: sign * normal[own.orders.index(1)] for own in slopes if 1 in own.orders}
    return expression.xreplace(table)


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


def _is_peaked(node: sympy.Basic) -> bool:
    """So is a quotient such as 1/(1 + x^2), whose denominator stops short of zero."""
    if isinstance(node, sympy.Pow):
        rest, varying = node.base.as_independent(*node.free_symbols, as_Add=True)
        return bool(node.exp.is_negative and rest.is_positive and varying.free_symbols)
    return isinstance(node, PEAKED)


def _peaks(node: sympy.Basic) -> Iterator[sympy.Expr]:
    if isinstance(node, Value) or not any(map(_is_peaked, find(node, sympy.Pow, *PEAKED))):
        return
    is_known = not node.has(Value, Distance) and bool(node.free_symbols)
    if is_known and (_is_peaked(node) or isinstance(node, sympy.Add | sympy.Piecewise)):
        yield 1 / node if isinstance(node, sympy.cosh) else node
    if not isinstance(node, sympy.Piecewise):
        for part in node.args:
            yield from _peaks(part)
