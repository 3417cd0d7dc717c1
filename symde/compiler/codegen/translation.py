"""SymPy expressions to steps of torch code, with the numbers folded."""

import math
from collections.abc import Callable, Iterable
from functools import reduce

import sympy
from sympy.logic.boolalg import BooleanAtom

from symde.compiler.codegen import torch_functions
from symde.compiler.codegen.folding import NO_VALUE, fold
from symde.compiler.codegen.steps import Degree, Number, Step, Steps
from symde.errors import ProblemError
from symde.language.nodes import Given, OfSolid, Parameter, RealPower, Value, find

# From this many terms on, stacking them is quicker than adding them one by one.
LONG_SUM = 16


class Translator:
    """Translates the expressions of one function, or of one branch of a `where` in it.

    `leaf` gives the step of a variable or a `Value`, and the name of a `Given`'s function.
    `taken` is true at the points at which the branch counts.
    """

    def __init__(
        self, steps: Steps, leaf: Callable[[sympy.Expr], Step], taken: Step | None = None
    ) -> None:
        self.steps, self.leaf, self.taken = steps, leaf, taken
        self._known: dict[sympy.Basic, Step] = {}

    def __call__(self, node: sympy.Basic) -> Step:
        step = self._known.get(node)
        if step is None:
            step = self._known[node] = self._translate(node)
        return step

    def tensor(self, step: Step) -> Step:
        """The step itself, unless it is a plain number."""
        if step.value is None:
            return step
        return self.steps.apply("runtime.constant", step, self.steps.name("x0"))

    def part(self, name: str, step: Step) -> Step:
        """The "real" or "imag" part."""
        if step.value is not None:
            return self.steps.number(getattr(complex(step.value), name))
        if step.is_complex:
            return self.steps.apply(f".{name}", step, linear=True, is_complex=False)
        return step if name == "real" else self.steps.number(0.0)

    def _translate(self, node: sympy.Basic) -> Step:
        if node.is_Symbol or isinstance(node, Value | Parameter):
            step = self.leaf(node)
            if self.taken is None:
                return step
            return self._affine_in("runtime.guard", self.taken, step)
        if isinstance(node, Given | OfSolid):
            return self._given(node)
        if isinstance(node, BooleanAtom):
            return self.steps.number(bool(node))
        if node.is_number:
            return self.steps.number(fold(node))
        if node.is_Add:
            return self._sum(node.args)
        if node.is_Mul or node.is_Pow:
            return self._signed(*self._product(sympy.Mul.make_args(node)))
        if node.is_Relational:
            return self.steps.apply(node.rel_op, *self.real(node, node.args))
        if isinstance(node, sympy.Piecewise):
            return self._branches(node.args)
        if isinstance(node, RealPower):
            return self._real_power(node)
        if isinstance(node, sympy.DiracDelta | sympy.Derivative | sympy.Subs):
            raise ProblemError(NO_VALUE)
        return torch_functions.step_of(node, self)

    def _sum(self, terms: Iterable[sympy.Expr]) -> Step:
        parts, total = [], 0j
        for term in terms:
            negative, step = self._product(sympy.Mul.make_args(term))
            if step.value is None:
                parts.append((negative, step))
            else:
                total += -step.value if negative else step.value
        for sign in (False, True):
            alike = [step for negative, step in parts if negative == sign]
            if len(alike) >= LONG_SUM:
                parts = [part for part in parts if part[0] != sign]
                parts.append((sign, self.steps.apply("runtime.total", *alike, linear=True)))
        if total or not parts:
            negative = not total.imag and total.real < 0
            parts.append((negative, self.steps.number(-total if negative else total)))
        # Starting from a positive term saves a negation.
        parts.sort(key=lambda part: part[0])
        result = self._signed(*parts[0])
        for negative, step in parts[1:]:
            result = self.steps.apply("-" if negative else "+", result, step, linear=True)
        return result

    def _product(self, factors: Iterable[sympy.Expr]) -> tuple[bool, Step]:
        """Whether the product has a minus sign, and the rest of it."""
        numbers, above, below = [], [], []
        for factor in factors:
            if factor.is_number:
                numbers.append(factor)
            elif not factor.is_Pow:
                above.append(self(factor))
            elif not (factor.exp.is_Number and factor.exp.is_negative):
                above.append(self._power(factor.base, factor.exp))
            elif isinstance(factor.base, sympy.cosh):
                above.append(self._power(sympy.sech(*factor.base.args), -factor.exp))
            else:
                below.append(self._power(factor.base, -factor.exp))

        # Exactly, because factors may overflow although their product does not.
        scale = fold(sympy.Mul(*numbers))
        negative = isinstance(scale, float) and scale < 0
        if scale not in (1, -1) or not above:
            above.insert(0, self.steps.number(-scale if negative else scale))
        result = self._multiply(above)
        if below:
            divisor = self._multiply(below)
            result = self.steps.apply("/", result, self.tensor(divisor), linear=not divisor.degree)
        return negative, result

    def _multiply(self, factors: list[Step]) -> Step:
        def times(left: Step, right: Step) -> Step:
            if left.value is not None and right.value is not None:
                return self.steps.number(left.value * right.value)
            return self.steps.apply("*", left, right, linear=not (left.degree and right.degree))

        # Known factors first: autograd records nothing until a probe joins in.
        return reduce(times, sorted(factors, key=lambda factor: factor.degree))

    def _signed(self, negative: bool, step: Step) -> Step:
        if not negative:
            return step
        if step.value is not None:
            return self.steps.number(-step.value)
        return self.steps.apply("-", step, linear=True)

    def _power(self, base: sympy.Expr, exponent: sympy.Expr) -> Step:
        if isinstance(base, sympy.Abs) and exponent.is_Integer and exponent.is_even:
            inner = self(base.args[0])
            if inner.is_complex:
                square = self.steps.apply("runtime.abs_squared", inner, is_complex=False)
                return self._raise(square, self(exponent / 2))
        return self._raise(self(base), self(exponent))

    def _raise(self, base: Step, exponent: Step) -> Step:
        power: Number | None = exponent.value
        if power == 1:
            return base
        if power is not None:
            base = self.tensor(base)
        if power is None or power.imag or power.real % 1:
            base = self.above_cut(base)
        steep = not exponent.is_complex and (power is None or 0 < power.real < 1)
        return self.steps.apply("runtime.power" if steep and base.degree else "**", base, exponent)

    def above_cut(self, step: Step) -> Step:
        """Adding zero turns -1 - 0j, which torch puts below the cut, into SymPy's -1."""
        if not step.is_complex or step.value is not None:
            return step
        return self.steps.apply("+", step, self.steps.number(0.0), linear=True)

    def _real_power(self, node: RealPower) -> Step:
        base, exponent = self.tensor(self(node.args[0])), node.args[1]
        if base.is_complex:
            return self._raise(base, self(exponent))
        size = self._raise(self.steps.apply("torch.abs", base), self(exponent))
        return self.steps.apply("torch.copysign", size, base) if exponent.p % 2 else size

    def _branches(self, pairs: tuple[sympy.Basic, ...]) -> Step:
        if not pairs:
            return self.steps.number(math.nan)
        (value, condition), rest = pairs[0].args, pairs[1:]
        if condition == sympy.true:
            return self(value)
        test = self.tensor(self(condition))
        chosen = self._within(test, [value])(value)
        other = self._within(self.steps.apply("~", test), rest)._branches(rest)
        # With two plain numbers, torch.where would fall back to single precision.
        if other.value is not None:
            chosen = self.tensor(chosen)
        # Autograd cannot pass a complex gradient to a real branch.
        if chosen.is_complex != other.is_complex:
            chosen, other = (
                self.steps.apply("runtime.as_complex", self.tensor(s), linear=True, is_complex=True)
                for s in (chosen, other)
            )
        return self._affine_in("torch.where", test, chosen, other)

    def _within(self, test: Step, nodes: Iterable[sympy.Basic]) -> "Translator":
        """The translator for a branch. Polynomials are finite everywhere and need no guard."""
        if not any(
            node.has(sympy.Function, Given)
            or any(not (p.exp.is_Integer and p.exp > 0) for p in find(node, sympy.Pow))
            for node in nodes
        ):
            return self
        taken = test if self.taken is None else self.steps.apply("&", self.taken, test)
        return Translator(self.steps, self.leaf, taken)

    def _affine_in(self, operation: str, test: Step, *values: Step) -> Step:
        return self.steps.apply(operation, test, *values, linear=test.degree == Degree.KNOWN)

    def _given(self, node: Given | OfSolid) -> Step:
        function = self.leaf(node)
        arguments = [self.tensor(step) for step in self.real(node, node.point)]
        if self.taken is None:
            return self.steps.apply(function.operation, *arguments)
        return self.steps.apply("runtime.only", self.taken, function, *arguments)

    def real(self, node: sympy.Basic, arguments: Iterable[sympy.Basic]) -> list[Step]:
        """The steps of the arguments of a node that takes no complex ones."""
        steps = [self(argument) for argument in arguments]
        if any(step.is_complex for step in steps):
            name = node.name if isinstance(node, Given) else type(node).__name__.lower()
            what = "A comparison" if node.is_Relational else name
            raise ProblemError(f"{what} needs real values, and gets a complex one.")
        return steps
