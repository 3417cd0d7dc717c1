"""The templates of a family, read as a system of ODEs with initial values."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from copy import copy
from dataclasses import replace

import numpy as np
import sympy

from symde.errors import Span
from symde.language.nodes import SWITCHES, Applied, Parameter, Value, find
from symde.language.tree import Node
from symde.problem.demands import Demand
from symde.problem.expressions.reader import Reader
from symde.problem.families.floats import divisors, jumps_by_rounding
from symde.problem.families.rows import Irregular, rows_of
from symde.problem.families.system import Share, System
from symde.problem.families.templates import Template, Templates
from symde.problem.geometry.numeric import evaluate
from symde.problem.given import Bindings
from symde.problem.model import carry_out
from symde.problem.naming.names import resolve
from symde.problem.naming.signatures import find_signatures
from symde.problem.naming.statements import Equality, Statements, links, sort_statements
from symde.problem.reading.ordering import by_leading_stem
from symde.problem.reading.ranges import read_shape
from symde.problem.reading.relations import read_relations

# A smaller family is written out, and shown member by member.
FEW = 30


def read_system(
    nodes: Sequence[Node], templates: Templates, given: Bindings
) -> tuple[System, Reader]:
    """With the reader of its definitions. Raises `Irregular` for any other kind of problem."""
    others = templates.define([own for node in nodes for own in _single(node)])
    indexed = [own for own in others if own.kind == "family" or templates.reads_members(own)]
    written = _plain([own for own in others if own not in indexed], templates, nodes[0].span)
    tops = dict(_stated(indexed, templates))
    every = [own for top, _ in tops.values() for own in top.walk()]
    terms = {
        id(own): Equality(
            Node("group", own.tree.span, (own.tree,)), own.tree, None, copy(own.tree.span)
        )
        for top, _ in tops.values()
        for own in [*top.walk()][1:]
    }
    slots = [
        Node("name", own.tree.span, text=k) for own in every for k in (*own.members, *own.sums)
    ]
    numbers = {name: Parameter.of(name, ()) for own in every for name in own.numbers}
    stated = [*(own for _, own in tops.values()), *written.equalities, *terms.values()]
    written = replace(written, equalities=stated, unknown=slots)
    names, statements = resolve(written, replace(given, numbers=given.numbers | numbers))
    if names.is_complex:
        raise Irregular("It has complex values.")
    reader = Reader(names, find_signatures(names, written), read_shape(names, statements)[0])
    rewritten = {id(own.span): own for own in statements.equalities}
    bodies = {key: rewritten.pop(id(own.span)).left for key, own in terms.items()}
    gathering = _Gathering(reader, bodies, templates.unknowns)
    for key, equality in rewritten.items():
        alone = Template(np.zeros(1, dtype=np.int64), equality.left)
        gathering.add(tops[key][0] if key in tops else alone, equality)
    return gathering.system(nodes), reader


def _single(node: Node) -> list[Node]:
    """A chain such as `q[0] = q[N + 1] = 0`, as one statement for each link."""
    if node.kind == "family":
        body, *runs = node.children
        return [node._replace(children=(own, *runs)) for own in _single(body)]
    if node.kind != "claim" or {*node.children[0].marks} != {"="}:
        return [node]
    body, *place = node.children
    bodies = (body._replace(children=own, marks=("=",)) for own in links(body.children))
    return [node._replace(children=(own, *place)) for own in bodies]


def _plain(nodes: Sequence[Node], templates: Templates, span: Span) -> Statements:
    zero = Node("number", span, text="0")
    trivial = Node("claim", span, (Node("compare", span, (zero, zero), marks=("=",)),))
    written = sort_statements([*nodes, trivial], templates)
    written.equalities.pop()
    if len(written.ranges) != 1 or written.regions or written.periodic:
        raise Irregular("It is no initial value problem in one variable.")
    if written.guesses or written.unknown:
        raise Irregular("It has a guess or a declaration.")
    return written


def _stated(
    statements: Iterable[Node], templates: Templates
) -> Iterator[tuple[int, tuple[Template, Equality]]]:
    """Each template with its equality, under the identity of a span that is its own."""
    for node in statements:
        claim, rows = node.children[0] if node.kind == "family" else node, rows_of(node, templates)
        if claim.kind != "claim" or {*claim.children[0].marks} != {"="}:
            raise Irregular("This is no equation.", node.span)
        tree = Node("equality", node.span, (*claim.children[0].children, *claim.children[1:]))
        for own in templates.of(tree, rows, np.arange(rows.size)):
            left, right, *place = own.tree.children
            span = copy(node.span)
            yield id(span), (own, Equality(left, right, next(iter(place), None), span))


class _Gathering:
    def __init__(
        self, reader: Reader, bodies: Mapping[int, Node], unknowns: dict[str, int]
    ) -> None:
        self.reader, self.bodies, self.unknowns = reader, bodies, unknowns
        (self.time,) = reader.names.variables.values()
        # Of the equations, and of the conditions.
        self.shares: tuple[list[Share], ...] = ([], [])
        self.spans: tuple[list[Span], ...] = ([], [])
        self.places: tuple[list[tuple[int, int]], ...] = ([], [])

    def add(self, template: Template, equality: Equality) -> None:
        equations, conditions, outside = read_relations([equality], self.reader)
        relations, kind = equations + conditions, int(not equations)
        if outside or len(relations) != 1 or relations[0].where != sympy.true:
            raise Irregular("This is not one equation or initial value.", equality.span)
        rows = len(self.spans[kind]) + np.arange(len(template.places))
        self.spans[kind].extend([equality.span] * len(rows))
        self.places[kind].extend((equality.span.start, own) for own in template.places.tolist())
        whole = Share(sympy.S.One, rows, {}, {})
        residual, demands = relations[0].residual, relations[0].demands
        self.shares[kind].extend(self._shares(whole, residual, demands, template, equality.span))

    def _shares(
        self, outer: Share, inner: sympy.Expr, demands: Iterable[Demand], own: Template, span: Span
    ) -> Iterator[Share]:
        """The product of the two, in which each sum is parted into its terms."""
        symbols = {Parameter.of(name, ()): sympy.Dummy(real=True) for name in own.numbers}
        numbers = {x: own.numbers[slot.name] for slot, x in symbols.items()}
        inner, members = inner.xreplace(symbols), {**outer.members, **own.members}
        for demand in demands:
            met = _numbers(demand.margin.xreplace(symbols), numbers, len(outer.rows), span) > 0
            if not met.all():
                raise Irregular("This may have no real value.", span)
        if find(inner, sympy.Integral, sympy.DiracDelta) or _is_abrupt(inner):
            raise Irregular("This has an integral, an impulse or a jump.", span)
        if jumps_by_rounding(inner, {*numbers}):
            way = "Use whole numbers, as in 10*i < 3*N or (i - mod(i, 10))/10."
            raise Irregular(f"Rounding could put a member on either side of this jump. {way}", span)
        if not np.isfinite(divisors(inner, numbers, len(outer.rows))).all():
            raise Irregular("This divides by zero for some member.", span)
        sums = {}
        for value in sympy.ordered(find(inner, Value)):
            if value.name in own.sums:
                sums[value] = sympy.Dummy(real=True)
            elif value.name not in members:
                number = self.unknowns.setdefault(value.name, len(self.unknowns))
                members[value.name] = np.full(len(outer.rows), number)
        inner, numbers = inner.xreplace(sums), {**outer.numbers, **numbers}
        rest = inner.xreplace(dict.fromkeys(sums.values(), 0))
        yield Share(outer.expression * rest, outer.rows, members, numbers)
        for value, symbol in sums.items():
            factor = inner.diff(symbol)
            if factor.has(*sums.values()) or any(value.orders) or value.point != (self.time,):
                raise Irregular("A long sum stands inside a function or a condition.", span)
            for term in own.sums[value.name]:
                with self.reader.demands.apart() as needs:
                    body = carry_out(self.reader.scalar(self.bodies[id(term)]))
                around = Share(
                    outer.expression * factor,
                    outer.rows[term.places],
                    {name: column[term.places] for name, column in members.items()},
                    {x: column[term.places] for x, column in numbers.items()},
                )
                yield from self._shares(around, body, needs, term, span)

    def system(self, nodes: Sequence[Node]) -> System:
        orders = np.full(len(self.unknowns), -1)
        for share in self.shares[0]:
            for value in find(share.expression, Value):
                if value.point != (self.time,):
                    raise Irregular(
                        "A member is read at another time.", self.spans[0][share.rows[0]]
                    )
                np.maximum.at(orders, share.members[value.name], value.orders[0])
        met = [*self.unknowns]
        names = tuple(by_leading_stem([met[own] for own in np.flatnonzero(orders >= 0)], nodes))
        if len(names) != len(self.spans[0]):
            idle = [met[own] for own in np.flatnonzero(orders == 0)][:3]
            hint = f" These have no derivative and no value: {', '.join(idle)}." * bool(idle)
            raise Irregular(
                f"There are {len(self.spans[0])} equations for {len(names)} unknowns.{hint}"
            )
        chosen, numbers = [self.unknowns[own] for own in names], np.full(len(met), -1)
        numbers[chosen] = np.arange(len(names))
        (equations, spans), (conditions, stated) = (self._sorted(kind, numbers) for kind in (0, 1))
        outset, start = self._start(conditions, stated, orders[chosen], names)
        return System(names, orders[chosen], equations, spans, conditions, stated, outset, start)

    def _sorted(self, kind: int, numbers: np.ndarray) -> tuple[tuple[Share, ...], tuple[Span, ...]]:
        """With the rows in the order of the text, and the unknowns in their own."""
        order = sorted(range(len(self.spans[kind])), key=self.places[kind].__getitem__)
        rows = np.argsort(order)
        shares = (
            own._replace(
                rows=rows[own.rows], members={k: numbers[v] for k, v in own.members.items()}
            )
            for own in self.shares[kind]
        )
        return tuple(shares), tuple(self.spans[kind][own] for own in order)

    def _start(
        self,
        shares: Sequence[Share],
        spans: Sequence[Span],
        orders: np.ndarray,
        names: Sequence[str],
    ) -> tuple[float, np.ndarray]:
        start, times = np.zeros((orders.max(), len(orders))), set()
        counts = np.zeros(start.shape, dtype=int)
        for expression, rows, members, numbers in shares:
            values, symbol, span = find(expression, Value), sympy.Dummy(real=True), spans[rows[0]]
            value = min(values, key=str, default=None)
            if value is None or len(values) > 1:
                raise Irregular("This is no initial value.", span)
            plain, fields, order = (
                expression.xreplace({value: symbol}),
                members[value.name],
                value.orders[0],
            )
            if fields.min() < 0 or (orders[fields] <= order).any():
                raise Irregular("This condition is one too many.", span)
            if (factor := plain.diff(symbol)).has(symbol):
                raise Irregular("This is no initial value.", span)
            solved = -plain.xreplace({symbol: 0}) / factor
            start[order, fields] = _numbers(solved, numbers, len(rows), span)
            np.add.at(counts[order], fields, 1)
            times.add(value.point[0])
        for order, field in np.argwhere(counts != (np.arange(len(start))[:, None] < orders))[:1]:
            fault = "has several initial values" if counts[order, field] else "has no initial value"
            raise Irregular(f"{names[field]}{chr(39) * order} {fault}.")
        variable = self.reader.domain.variables[self.time]
        low, high, *stated = (
            _numbers(own, {}, 1, self.spans[0][0])[0]
            for own in (variable.low, variable.high, *times)
        )
        if {*stated} not in ({low}, {high}):
            raise Irregular("Its conditions do not all stand at one end of the range.")
        return float(stated[0]), start


def _is_abrupt(expression: sympy.Expr) -> bool:
    return any(own.has(Value) for own in find(expression, *SWITCHES))


def _numbers(
    expression: sympy.Expr, numbers: Mapping[sympy.Symbol, np.ndarray], size: int, span: Span
) -> np.ndarray:
    if not find(expression, Applied) and expression.free_symbols <= numbers.keys():
        values = evaluate(expression, {**numbers, sympy.Dummy(): np.zeros(size)})
        if np.isfinite(values).all():
            return values
    raise Irregular("This needs a known, finite, real number for every member.", span)
