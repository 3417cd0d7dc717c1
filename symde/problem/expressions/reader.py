"""Syntax trees to SymPy expressions, with the problem's names."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import pairwise

import sympy

from symde.errors import ProblemError
from symde.language import functions
from symde.language.functions import CONSTANTS, FUNCTIONS
from symde.language.limits import Refusal, check_size, placed
from symde.language.nodes import RealValue, Value
from symde.language.operators import OPERATORS
from symde.language.tree import NORMAL, PRIME, Node, sign_between
from symde.problem.demands import MARGINS, POWER, Demand, Demands
from symde.problem.expressions import (
    algebra,
    calculus,
    calls,
    operators,
    places,
    products,
    solids,
    user_functions,
)
from symde.problem.expressions.algebra import Quantity
from symde.problem.geometry.domain import Domain
from symde.problem.geometry.inequalities import level_of
from symde.problem.geometry.parts import Part
from symde.problem.geometry.polynomials import ellipsoid_of
from symde.problem.geometry.shape import Shape
from symde.problem.model import carry_out
from symde.problem.naming import advice
from symde.problem.naming.names import Names
from symde.problem.naming.signatures import Signature

NOT_REAL = (
    "This is not real: it takes a root or a logarithm of a negative number. "
    "For complex values, write them with I."
)
COMPARISONS = {
    "<": sympy.Lt,
    "<=": sympy.Le,
    ">": sympy.Gt,
    ">=": sympy.Ge,
    "=": sympy.Eq,
    "!=": sympy.Ne,
}


def _compared(mark: str, left: sympy.Expr, right: sympy.Expr) -> sympy.logic.boolalg.Boolean:
    """SymPy is slow to find that it cannot decide on which side of an ellipsoid a point lies."""
    if right.is_Rational and mark not in ("=", "!=") and not left.is_Atom:
        undecided = COMPARISONS[mark](left, right, evaluate=False)
        if ellipsoid_of(level_of(undecided)):
            return undecided
    return functions.apply(COMPARISONS[mark], left, right)


@dataclass(frozen=True)
class Reader:
    names: Names
    signatures: Mapping[str, Signature]
    shape: Shape
    # The unknowns that live on a part of the shape only.
    parts: Mapping[str, Part] = field(default_factory=dict)
    # The parameters of the function whose body is being read.
    bound: Mapping[str, Quantity] = field(default_factory=dict)
    # What names and calls of defined functions have come to.
    memo: dict[object, Quantity] = field(default_factory=dict)
    demands: Demands = field(default_factory=Demands)

    @property
    def domain(self) -> Domain:
        return self.shape.domain

    def within(self, bound: Mapping[str, Quantity]) -> "Reader":
        return replace(self, bound=bound)

    def scalar(self, node: Node) -> sympy.Expr:
        quantity = self.read(node)
        if not isinstance(quantity, tuple):
            return quantity
        with placed(node.span):
            return algebra.scalar(quantity)

    def read(self, node: Node) -> Quantity:
        try:
            return self._read(node)
        except Refusal as refusal:
            raise ProblemError(str(refusal), node.span) from None

    def truth(self, node: Node) -> sympy.logic.boolalg.Boolean:
        node = node.unbracketed()
        if node.kind in ("and", "or"):
            return self._joined(node)
        if node.kind == "member":
            return solids.membership(node, self)
        if node.kind != "compare":
            raise ProblemError("Expected a comparison, such as x < 0.", node.span)
        links = zip(node.marks, pairwise([*map(self.scalar, node.children)]), strict=True)
        with placed(node.span):
            return sympy.And(*(_compared(mark, *pair) for mark, pair in links))

    def _joined(self, node: Node) -> sympy.logic.boolalg.Boolean:
        """In `x > 0 and log(x) < 1`, a part needs a value only where the others leave it open."""
        join, parts = sympy.And if node.kind == "and" else sympy.Or, []
        for child in node.children:
            with self.demands.apart() as demands:
                parts.append((self.truth(child), demands))
        for index, (_, demands) in enumerate(parts):
            if demands:
                others = join(*(t for i, (t, own) in enumerate(parts) if i < index or not own))
                is_open = others if node.kind == "and" else ~others
                self.demands.add(demand.under(is_open) for demand in demands)
        return join(*(truth for truth, _ in parts))

    def demand(self, function: str, arguments: Sequence[sympy.Expr], node: Node) -> None:
        """Note what a built-in needs of its last argument. A power lists its exponent first."""
        function = function.replace("arc", "a")
        if function in MARGINS and not self.names.is_complex:
            order = arguments[0] if len(arguments) > 1 else sympy.S.Half
            demand = Demand(function, arguments[-1], order, node.span)
            if not (demand.is_met or (demand.argument.is_number and demand.margin.is_nonnegative)):
                argument, order = carry_out(demand.argument), carry_out(order)
                self.demands.add([replace(demand, argument=argument, order=order)])

    def remember(self, key: object, read: Callable[[], Quantity]) -> Quantity:
        """What a name or a call comes to. It is read once, but makes its demands at every use."""
        if key not in self.memo:
            with self.demands.apart() as demands:
                self.memo[key] = read()
            self.demands.remembered[key] = demands
        self.demands.add(self.demands.remembered[key])
        return self.memo[key]

    def variable(self, name: str) -> sympy.Symbol:
        """The symbol that a derivative by `name` is taken by."""
        symbol = self.bound.get(name, self.names.variables.get(name))
        if not isinstance(symbol, sympy.Symbol):
            raise Refusal(advice.add_range(name))
        return symbol

    def coordinates(self, value: Value) -> Iterator[tuple[sympy.Symbol, sympy.Expr]]:
        """Each variable of an unknown, with where `value` reads it."""
        own = (self.names.variables[name] for name in self.signatures[value.name].variables)
        return zip(own, value.point, strict=True)

    def _read(self, node: Node) -> Quantity:
        children = node.children
        match node.kind:
            case "number":
                return functions.number(node.text)
            case "name":
                return self._name(node)
            case "group":
                return self.read(children[0])
            case "vector":
                return algebra.stacked([*map(self.read, children)])
            case "algebra":
                return operators.linear(node, self)
            case "entry":
                target = algebra.filled(tuple(map(int, node.marks)), sympy.S.One)
                whole = algebra.alike([target, self.read(children[0])], "sets equal")[1]
                return algebra.flat(whole)[int(node.text)]
            case "negative":
                return algebra.each(lambda part: -part, self.read(children[0]))
            case "sum":
                return algebra.add([self.read(child) for child in children])
            case "abs":
                return algebra.length(self.read(children[0]))
            case "side":
                return solids.normal(node, self)
            case "polygon" | "solid":
                raise Refusal(f"This is a shape, and has no value. Write:  (x, y) in {node.span}")
            case "placed":
                raise Refusal(
                    "A place follows a statement, or stands in integral(...) or mean(...)."
                )
            case "index":
                return self._component(node)
            case "product" | "power" | "call" | "derivative":
                factors = products.factors(node, self)
                if len(factors) == 1:
                    return self._factor(factors[0][1])
                return algebra.multiply(
                    [
                        self._reciprocal(part) if mark == "/" else self.read(part)
                        for mark, part in factors
                    ],
                    ["", *(sign_between(a, b) for (_, a), (_, b) in pairwise(factors))],
                )
        raise Refusal(
            "A comparison has no value. For a step, write where(x < 0, a, b), and for the roots "
            "of a = b, write a - b."
        )

    def real(self, value: sympy.Expr) -> sympy.Expr:
        """Refuse a complex number in a real problem at once: later it could cancel unseen."""
        # In the body of a function, it may stand in a branch that is not taken.
        unreal = value.is_number and value.is_extended_real is False and not value.has(sympy.zoo)
        if unreal and not (self.names.is_complex or self.bound):
            raise Refusal(NOT_REAL)
        return value

    def _reciprocal(self, node: Node) -> sympy.Expr:
        value = self.scalar(node)
        if value == 0:
            raise ProblemError("This is zero, and is divided by.", node.span)
        return sympy.Rational(value.q, value.p) if value.is_Rational else sympy.Pow(value, -1)

    def _factor(self, node: Node) -> Quantity:
        if node.kind == "power":
            products.check_power(node, self)
            base = algebra.squeezed(self.read(node.children[0]))
            if isinstance(base, tuple) and node.children[1].unbracketed().text == "T":
                return algebra.transpose(base)
            exponent = self.scalar(node.children[1])
            if isinstance(base, tuple):
                return algebra.power(base, exponent)
            self.demand(POWER, (exponent, base), node)
            return self.real(functions.power(base, exponent))
        if node.kind == "call":
            return calls.call(node, self)
        operand = self.read(node.children[0])
        return algebra.each(lambda part: self.differentiate(part, node.marks), operand)

    def differentiate(self, expression: sympy.Expr, marks: Sequence[str]) -> sympy.Expr:
        by = [
            self._prime(expression) if mark == PRIME else self.variable(mark)
            for mark in marks
            if mark != NORMAL
        ]
        expression = calculus.differentiate(expression, by)
        for _ in range(marks.count(NORMAL)):
            slopes = tuple(calculus.differentiate(expression, [x]) for x in self.domain.spatial)
            parts = places.parts_in(expression, self)
            normals = parts[0].normals if len(parts) == 1 else self.domain.normals
            expression = algebra.dot(tuple(normals.values()), slopes)
        return expression

    def _prime(self, expression: sympy.Expr) -> sympy.Symbol:
        variables = self.names.variables
        own = {*variables.values()}
        if own.isdisjoint(expression.free_symbols) and len(expression.free_symbols) == 1:
            return next(iter(expression.free_symbols))  # as in (u(s)^2)' under an integral
        if len(own) > 1:
            own &= expression.free_symbols
        if len(own) == 1:
            return own.pop()
        if self.names.time is None:
            first = next(iter(variables))
            raise Refusal(
                f"A prime could mean a derivative by any of {', '.join(variables)}. "
                f"Name the variable, as in u_{first}, or declare:  time {first}"
            )
        return variables[self.names.time]

    def _name(self, node: Node) -> Quantity:
        name = node.text
        if name in self.bound:
            return self.bound[name]
        return self.remember(name, partial(self._meaning, node))

    def _meaning(self, node: Node) -> Quantity:
        name, names = node.text, self.names
        if name in names.variables:
            return names.variables[name]
        if name in self.signatures:
            point = [names.variables[variable] for variable in self.signatures[name].variables]
            return (Value if names.takes_complex_values(name) else RealValue).of(name, point)
        if name in names.given.numbers:
            return names.given.numbers[name]
        if user_functions.is_function(name, self):
            return user_functions.call_without_arguments(node, self)
        if name in names.definitions:
            outside = self.within({})
            # From the bottom up, so that a long chain of definitions does not fill the stack.
            with self.demands.apart():
                for needed in names.needed_by(name, self.memo):
                    outside._name(node._replace(text=needed))
            value = outside.read(names.definitions[name].body)
            algebra.each(check_size, value)
            return value
        if name in CONSTANTS:
            return CONSTANTS[name]
        if name == "normal":
            return tuple(self.domain.normals.values())
        if name in FUNCTIONS or name in OPERATORS:
            raise Refusal(
                f"{name} is a function and needs brackets, as in {name}(x). "
                f"To use the name for a constant, give it a value:  {name} = 1"
            )
        raise names.undefined(name, node.span)

    def _component(self, node: Node) -> Quantity:
        base, *positions = node.children
        if base.text in self.names.variables:
            raise Refusal(f"{base.text} is no vector. For one, write:  {base.text} in [0, 1]^3")
        part = self.read(base)
        if not isinstance(part, tuple):
            raise Refusal(f"{base.span} has no components. For a product, write {base.span}*(...).")
        if len(positions) > len(shape := algebra.shape_of(part)):
            raise Refusal(f"{base.span} is {algebra.named(shape)}, and takes fewer indices.")
        for index in map(self.scalar, positions):
            if not (index.is_Integer and 1 <= index <= len(part)):
                raise Refusal(f"The components of {base.span} are numbered 1 to {len(part)}.")
            part = part[index - 1]
        return part
