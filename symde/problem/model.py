"""A problem as it was understood: the value that the front end hands to the compiler."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, reduce
from typing import TYPE_CHECKING, Any, Literal

import sympy

from symde.errors import Span
from symde.language.nodes import find
from symde.language.printing import MathPrinter, TextPrinter
from symde.language.slopes import slope
from symde.problem import display
from symde.problem.demands import Demand
from symde.problem.families.system import OnDemand, System

if TYPE_CHECKING:
    from symde.meshing.solids import Solid

# The edition of the language. It rises whenever a text that was accepted comes to mean something
# else, and the reading keeps the old meaning for the old edition, which saved files still hold.
#   1: what SymPy cancels is gone.
#   2: what has no real value has none even if it cancels.
EDITION = 2


@dataclass(frozen=True)
class Variable:
    """An independent variable, as a real symbol, and its range.

    An end may be infinite, or hold the `Value` of an unknown constant.
    """

    symbol: sympy.Symbol
    low: sympy.Expr
    high: sympy.Expr
    periodic: bool = False

    @property
    def name(self) -> str:
        return self.symbol.name


@dataclass(frozen=True)
class Unknown:
    """A function to find. Its variables stand in the order of the problem's; a constant has none.

    If `mean_over` lists any variables, its mean over them is zero. It lives on the `part` of the
    domain where that is true.
    """

    name: str
    variables: tuple[sympy.Symbol, ...]
    guess: sympy.Expr | None = None
    is_complex: bool = False
    mean_over: tuple[sympy.Symbol, ...] = ()
    mean_is_stated: bool = False
    part: sympy.logic.boolalg.Boolean = sympy.true


@dataclass(frozen=True)
class Relation:
    """An equation or a condition, with every definition substituted.

    It holds for all values of the variables in `over` at which `where` is true. The other
    variables do not occur in it: `u_n = y on x = 0` is `-u_x(0, y) = y` over `(y,)`.
    Derivatives of compound expressions stay unevaluated in the two sides, because a flux
    such as `k*u_x` is what stays continuous across a jump.

    With a `level`, which is one of `Problem.levels`, it holds only on the part of the region's
    boundary, or of the side between two parts, where that is zero, and the normal is written out
    in the variables. Values may stand at any known expression. An integral over a region, or over
    a side or a part of one, is an `Over`. Others, also those of a Caputo derivative, are
    `sympy.Integral`s over one real `Dummy` each.

    With `sides`, it holds on both faces of each of those variables, and nothing is substituted.
    """

    left: sympy.Expr
    right: sympy.Expr
    over: tuple[sympy.Symbol, ...]
    span: Span
    where: sympy.logic.boolalg.Boolean = sympy.true
    level: sympy.Expr | None = None
    sides: tuple[sympy.Symbol, ...] = ()
    demands: tuple[Demand, ...] = field(default=(), compare=False, repr=False)

    @cached_property
    def residual(self) -> sympy.Expr:
        """Left minus right, with the derivatives carried out."""
        return carry_out(self.left - self.right)


@dataclass(frozen=True)
class Event:
    """Each time that the condition becomes true, the values in `changes` take their expressions."""

    condition: sympy.logic.boolalg.Boolean
    changes: tuple[tuple[sympy.Expr, sympy.Expr], ...]
    stops: bool
    span: Span

    @property
    def read(self) -> sympy.Tuple:
        """The condition and the new values."""
        return sympy.Tuple(self.condition, *(value for _, value in self.changes))


@dataclass(frozen=True)
class Table:
    """Samples of a function of one argument, with `xs` increasing.

    A "pchip" never overshoots its samples. A "spline" comes only from a file of version 1.
    """

    xs: tuple[float, ...]
    ys: tuple[float, ...]
    interpolant: Literal["pchip", "spline"] = "pchip"


@dataclass(frozen=True)
class Exterior:
    """What an unknown is outside the domain, where `where` holds: a history, for one."""

    name: str
    value: sympy.Expr
    where: sympy.logic.boolalg.Boolean


@dataclass(frozen=True)
class Measurements:
    """Readings of one unknown, or of a defined `expression`. Each point lists its variables."""

    name: str
    points: tuple[tuple[float, ...], ...]
    values: tuple[float, ...]
    expression: sympy.Expr | None = None


@dataclass(frozen=True)
class Problem:
    """Variables, unknowns, equations and conditions."""

    text: str
    variables: tuple[Variable, ...]
    time: sympy.Symbol | None
    unknowns: tuple[Unknown, ...]
    equations: tuple[Relation, ...]
    conditions: tuple[Relation, ...]
    functions: Mapping[str, Callable[..., Any] | Table]
    # Reads more text, such as "k*u_x", with the problem's names; derivatives are carried out.
    expression: Callable[[str], sympy.Expr]
    # The same for a vector or a matrix, which come as nested tuples, or for a number.
    quantity: Callable[[str], Any]
    # The indices of the variables, in the order in which calls such as u(x, 0) list them.
    call_order: tuple[int, ...]
    # What was assumed without the text saying so.
    notes: tuple[str, ...] = ()
    # The part of the box that is the domain, and the curved or oblique sides of that part, each
    # as an expression that is zero there and negative just inside. After them come the curves
    # between the parts that unknowns live on.
    region: sympy.logic.boolalg.Boolean = sympy.true
    levels: tuple[sympy.Expr, ...] = ()
    exteriors: tuple[Exterior, ...] = ()
    measurements: tuple[Measurements, ...] = ()
    # The unknown constant, if all relations but at most one, the `normalisation`, are linear and
    # homogeneous in the unknown functions.
    eigenvalue: str | None = None
    normalisation: Relation | None = None
    # The numbers of `given`. They are substituted already, and kept to read the text again.
    numbers: Mapping[str, sympy.Expr] = field(default_factory=dict)
    edition: int = EDITION
    # Every name that the text mentions, and what it demands in order to have a real value.
    mentioned: frozenset[str] = frozenset()
    demands: tuple[Demand, ...] = ()
    # What lap, grad, div and `on boundary` run over.
    spatial: tuple[sympy.Symbol, ...] = ()
    # The polygons and the shapes from files, by the name that their `Distance` has.
    solids: Mapping[str, "Solid"] = field(default_factory=dict)
    # The vectors and matrices of `given`.
    arrays: Mapping[str, Any] = field(default_factory=dict, compare=False)
    # Whether families or arrays make it too long to show member by member.
    is_long: bool = False
    events: tuple[Event, ...] = ()
    # If an event may stop it: `expression` and `quantity`, for the box that a solution covers.
    readers: Callable[[Sequence[tuple[float, float]]], dict[str, Any]] | None = None

    @property
    def system(self) -> System | None:
        """A large family of ODEs, for all members together, unless its relations were replaced."""
        if isinstance(self.equations, OnDemand) and isinstance(self.conditions, OnDemand):
            return self.equations.system
        return None

    def __str__(self) -> str:
        """What was understood, as text that parses back to the same problem."""
        return display.as_text(self)

    def __repr__(self) -> str:
        return display.as_line(self)

    def _repr_markdown_(self) -> str:
        return f"{display.as_formulas(self)}\n\n{display.bullets(self)}".strip()

    @property
    def columns(self) -> tuple[list[str], list[str]]:
        """The name of each input of a network, and the unknown of each output."""
        outputs = [u.name for u in self.unknowns for _ in range(1 + u.is_complex)]
        return [variable.name for variable in self.variables], outputs

    @property
    def given(self) -> dict[str, Any]:
        """All that was passed beside the text, in a form that may be passed again."""
        return {**self.numbers, **self.functions, **self.given_solids, **self.arrays}

    @property
    def given_solids(self) -> dict[str, "Solid"]:
        """Those that were passed beside the text. A polygon of the text is named by its corners."""
        return {name: solid for name, solid in self.solids.items() if name.isidentifier()}

    def variables_in(self, expression: sympy.Basic) -> tuple[sympy.Symbol, ...]:
        """Those that an expression depends on, in the problem's order."""
        free = expression.free_symbols
        return tuple(own.symbol for own in self.variables if own.symbol in free)

    def show(self, expression: sympy.Basic) -> str:
        """Any expression in the problem's names, written in the language."""
        return display.printer(TextPrinter, self).doprint(expression)

    def latex(self, expression: sympy.Basic | None = None) -> str:
        """The problem, or an expression in its names, as LaTeX for math mode."""
        if expression is None:
            return display.as_latex(self)
        return display.printer(MathPrinter, self).doprint(expression)


def carry_out(expression: sympy.Expr) -> sympy.Expr:
    """Evaluate the unevaluated derivatives, innermost first."""
    if not expression.has(sympy.Derivative):
        return expression
    return expression.replace(
        lambda node: isinstance(node, sympy.Derivative),
        _differentiate,
    )


def _differentiate(derivative: sympy.Derivative) -> sympy.Expr:
    """SymPy knows no derivative of floor or mod. Between their jumps, floor is a constant."""
    operand = derivative.expr
    if find(operand, sympy.Mod):
        operand = operand.replace(sympy.Mod, lambda a, b: a - b * sympy.floor(a / b))
    stairs = {node: sympy.Dummy(real=True) for node in find(operand, sympy.floor)}
    result = reduce(slope, derivative.variables, operand.xreplace(stairs))
    return result.xreplace({dummy: node for node, dummy in stairs.items()})
