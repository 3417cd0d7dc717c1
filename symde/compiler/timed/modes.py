"""ODEs with each jump and kink frozen as a mode, and each root that may run dry rounded off."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property, partial
from itertools import permutations
from math import exp, log

import sympy

from symde.compiler.switched import OFFSET, Rule, Switch
from symde.compiler.timed.guards import Guards, Margin, oriented
from symde.compiler.timed.outset import time_orders
from symde.language.nodes import Clock, RealPower, RealValue, Value, find
from symde.problem.model import Problem, carry_out

# In units of the error that its base may have: where a root is rounded off, where it counts as dry
# and turns into a line, and how far below zero no error takes it. Under DRY, the base is noise.
ROUNDED, DRY, NEGATIVE = 1e-5, 1e-3, 2.0
# The time of running dry has few digits if the base falls like a higher power of it than this.
GENTLE = 2.5
# A surface is differentiated so often at most, in search of the switch that holds a solution on it.
DEEPEST = 4


@dataclass
class Surface:
    """Where a `guard` is zero. On it, the unknown `share` blends the two sides."""

    guard: sympy.Expr
    share: Value
    mode: Clock = field(default_factory=lambda: Clock.of("mode"))
    is_jump: bool = False


class Modes:
    def __init__(self, problem: Problem, guards: Guards, direction: int) -> None:
        self.problem, self.guards, self.orders = problem, guards, time_orders(problem)
        self.time, self.direction = problem.variables[0].symbol, direction
        self.surfaces: dict[sympy.Expr, Surface] = {}
        self.sizes: dict[sympy.Expr, Clock] = {}
        self.rules: list[Rule] = []
        # For each base, where its roots turn into lines, in units of its size.
        self._dry: dict[sympy.Expr, float] = {}
        self._bare: set[sympy.Expr] = set()

    def is_top(self, value: Value) -> bool:
        return value.orders[0] >= self.orders.get(value.name, 0)

    @cached_property
    def explicit(self) -> dict[Value, sympy.Expr]:
        """The highest derivatives that some equation gives outright."""
        found = {}
        for residual in (own.residual for own in self.problem.equations):
            tops = [own for own in find(residual, Value) if self.is_top(own)]
            if len(tops) == 1:
                symbol = sympy.Dummy(real=True)
                plain = residual.xreplace({tops[0]: symbol})
                if (factor := plain.diff(symbol)) != 0 and not factor.has(symbol):
                    found[tops[0]] = -plain.xreplace({symbol: sympy.S.Zero}) / factor
        return found

    def _rate(self, expression: sympy.Expr) -> sympy.Expr:
        rate = carry_out(sympy.Derivative(expression, self.time))
        return rate.xreplace(dict.fromkeys(find(rate, sympy.DiracDelta), sympy.S.Zero))

    def _moves(self, expression: sympy.Basic) -> bool:
        """Whether it reads the state, and not only what stays constant between events."""
        values = find(expression, Value)
        if not values or any(map(self.is_top, values)):
            return False
        return any(self.explicit.get(self._rate(own)) != 0 for own in values)

    def find_roots(self) -> None:
        """Those that take part in the rate of their own base, unless they can only feed it."""
        everything = sympy.Tuple(*(own.residual for own in self.problem.equations))
        for power, base, exponent in sorted(_roots(everything), key=lambda own: own[2]):
            if exponent > 1 or base.is_nonnegative or base in self.sizes or not self._moves(base):
                continue
            symbol = sympy.Dummy(real=True)
            rate = self._rate(base).xreplace(self.explicit).xreplace({power: symbol})
            feedback = self.direction * rate.diff(symbol).xreplace({symbol: power})
            if isinstance(power.args[0], sympy.Abs):
                feedback = (feedback / sympy.sign(base)).cancel()
                if feedback.has(sympy.sign):
                    continue
            if feedback.is_nonnegative:
                continue
            self._let_dry(power, base, float(exponent), feedback)

    def _let_dry(
        self, power: sympy.Expr, base: sympy.Expr, exponent: float, feedback: sympy.Expr
    ) -> None:
        size, name = self.sizes.setdefault(base, Clock.of("size")), self.problem.show(base)
        # While the root would run dry, the line decays by this exponent. So it passes DRY at the
        # true time, which only an event can tell.
        decay = min(1 / (1 - exponent), -log(DRY)) * bool(self.problem.events)
        self._dry[base] = DRY * exp(decay)
        self._refuse(
            (sympy.Abs(base) < DRY * size) & (feedback > 0),
            f"The solution is not unique: where {name} is zero, it may rest or leave.",
        )
        is_floor = not isinstance(power.args[0], sympy.Abs) and not _is_odd(power)
        self.guards.add_margin(Margin(base, DRY * size, is_floor))
        notes = [
            f"{name} comes to zero, where it rests unless it is driven on. The equations may also "
            f"let it pass, since {self.problem.show(power)} is real below zero."
        ] * _is_even(power)
        notes += [
            f"{name} runs dry so gently that an event which waits for it comes early, once it is "
            "lost in the error."
        ] * (decay > GENTLE)
        self.rules += [Rule(self.guards.test(sympy.Eq(base, 0)), "note", own) for own in notes]

    def _refuse(self, condition: sympy.Basic, message: str) -> None:
        if condition != sympy.false:
            self.rules.append(Rule(self.guards.test(condition), "refuse", message))

    def _rounded(self, base: sympy.Expr, exponent: sympy.Expr, below: int) -> sympy.Expr:
        """Once it is dry it is a steep line, which holds the base at zero until that is fed.

        Its sign `below` zero is nought if it has no value there.
        """
        size, choice = self.sizes[base], partial(self._choice, is_ready=True)
        wet = base * (base**2 + (ROUNDED * size) ** 2) ** ((exponent - 1) / 2)
        level = self._dry[base] * size
        dry = base * level ** (exponent - 1)
        return choice(base - level, wet, choice(base + level, dry, -below * wet) if below else dry)

    def frozen(self, node: sympy.Basic, is_chosen: bool = False) -> sympy.Basic:
        """A node `is_chosen` in a branch, which may keep a root's base from being negative."""
        if isinstance(node, Value) or not node.args or not node.has(Value):
            return node
        if (rounded := self._root(node, is_chosen)) is not None:
            return rounded
        if isinstance(node, sympy.Piecewise):
            conditions = sympy.Tuple(*(own.args[1] for own in node.args))
            for own in sympy.ordered(find(conditions, sympy.Rel)):
                if own.rel_op not in ("==", "!=") and self._moves(own):
                    met, unmet = (node.xreplace({own: so}) for so in (sympy.true, sympy.false))
                    return self._choice(own.gts - own.lts, met, unmet, is_jump=True)
            return node.func(*((self.frozen(a, True), b) for a, b in node.args))
        if isinstance(node, sympy.sign | sympy.Heaviside) and self._moves(node):
            low = -sympy.S.One if isinstance(node, sympy.sign) else sympy.S.Zero
            return self._choice(node.args[0], sympy.S.One, low, is_jump=True)
        if isinstance(node, sympy.Abs) and self._moves(node):
            return self._choice(node.args[0], node.args[0], -node.args[0])
        if isinstance(node, sympy.Max | sympy.Min) and self._moves(node):
            first, rest = node.args[0], node.func(*node.args[1:])
            gap = first - rest if isinstance(node, sympy.Max) else rest - first
            return self._choice(gap, first, rest)
        return node.func(*(self.frozen(own, is_chosen) for own in node.args))

    def _root(self, node: sympy.Basic, is_chosen: bool) -> sympy.Expr | None:
        for power, base, exponent in _roots(node) if self.sizes else ():
            if base not in self.sizes:
                continue
            inner = power.args[0]
            is_odd = _is_odd(power) or isinstance(inner, sympy.Abs)
            rounded = self._rounded(base, exponent, -1 if is_odd else _is_even(power))
            if isinstance(inner, sympy.Abs):
                if node.is_Mul and {power, sympy.sign(base)} <= {*node.args}:
                    return rounded * self.frozen(node / power / sympy.sign(base), is_chosen)
            elif node == power and inner != base:
                return self._choice(base, rounded, sympy.S.Zero, is_ready=True)
            elif node == power:
                if isinstance(power, sympy.Pow) and not is_chosen and base not in self._bare:
                    self._bare.add(base)
                    message = f"{self.problem.show(power)} has no real value."
                    self._refuse(base < -NEGATIVE * self.sizes[base], message)
                return rounded
        return None

    def _choice(
        self,
        gap: sympy.Expr,
        above: sympy.Expr,
        below: sympy.Expr,
        is_jump: bool = False,
        is_ready: bool = False,
    ) -> sympy.Expr:
        guard, sign = oriented(gap)
        share = RealValue.of(f"#{len(self.surfaces)}", [self.time])
        surface = self.surfaces.setdefault(guard, Surface(guard, share))
        surface.is_jump |= is_jump
        sides = [own if is_ready else self.frozen(own, is_jump) for own in (above, below)]
        above, below = sides[::sign]
        blend = (above + below + (surface.share - OFFSET) * (above - below)) / 2
        middle = [(blend, surface.mode >= 0)] if is_jump else []
        return sympy.Piecewise((above, surface.mode > 0), *middle, (below, True))

    def switches(self) -> Iterator[tuple[Switch, Value, sympy.Expr | None]]:
        """Each with its share, and with the residual that settles that, if it has a jump."""
        for own in [*self.surfaces.values()]:
            guard, residual, limits = self.guards.add(own.guard)[0], None, ()
            if own.is_jump:
                residual = own.share - OFFSET - own.mode
                if (held := self._holding(own)) is not None:
                    residual = sympy.Piecewise((residual, own.mode**2 > 0.5), (held, True))
                    ends = (own.share - OFFSET + end for end in (-1, 1))
                    limits = tuple(self.guards.add(end)[0] for end in ends)  # type: ignore[assignment]
            yield Switch(guard, own.mode, own.is_jump, limits), own.share, residual

    def _holding(self, surface: Surface) -> sympy.Expr | None:
        """The first derivative of a guard that its own switch has a say in."""
        expression = surface.guard
        for _ in range(DEEPEST):
            expression = self._rate(expression)
            if any(own.point != (self.time,) for own in find(expression, Value)):
                return None
            plain = expression.xreplace(self.explicit)
            if any(map(self.is_top, find(plain, Value))) or self.frozen(plain).has(surface.share):
                return self.frozen(expression)
            expression = plain
        return None


def with_signs(node: sympy.Basic) -> sympy.Basic:
    """v/|v| and |v|/v are the jump sign(v), which also has a value at zero."""
    if not node.has(sympy.Abs):
        return node
    return node.replace(lambda own: own.is_Mul and own.has(sympy.Abs), _signed)


def _signed(product: sympy.Expr) -> sympy.Expr:
    for size, factor in permutations(product.args, 2):
        (modulus, p), (base, k) = size.as_base_exp(), factor.as_base_exp()
        if not (isinstance(modulus, sympy.Abs) and p.is_Number and k.is_Integer):
            continue
        inner = modulus.args[0]
        is_jump = p * k < 0 <= p + k and inner.has(Value) and inner.is_extended_real
        if is_jump and oriented(base)[0] == oriented(inner)[0]:
            rest = sympy.Mul(*(own for own in product.args if own not in (size, factor)))
            ratio = (base / inner).cancel() ** k
            return with_signs(rest) * ratio * sympy.sign(inner) ** (k % 2) * modulus ** (p + k)
    return product


def _is_odd(power: sympy.Expr) -> bool:
    return isinstance(power, RealPower) and bool(power.args[1].p % 2)


def _is_even(power: sympy.Expr) -> bool:
    return isinstance(power, RealPower) and not _is_odd(power)


def _roots(node: sympy.Basic) -> Iterator[tuple[sympy.Expr, sympy.Expr, sympy.Expr]]:
    """Each with its base, out of any abs or max(0, ...), and its exponent."""
    for power in sympy.ordered(find(node, sympy.Pow, RealPower)):
        base, exponent = power.args
        if not (exponent.is_Number and exponent > 0 and exponent % 1) or base.is_positive:
            continue
        if _is_even(power) and (exponent > 1 or (1 / (1 - exponent)).is_integer):
            continue  # A solution passes smoothly through its zero.
        is_clipped = isinstance(base, sympy.Max) and len(base.args) == 2 and base.args[0] == 0
        yield power, base.args[-1] if is_clipped or isinstance(base, sympy.Abs) else base, exponent
