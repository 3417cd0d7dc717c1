"""Candidates for ordinary differential equations and their systems, from `dsolve`."""

from collections.abc import Iterator, Mapping, Sequence

import sympy
from sympy.core.function import AppliedUndef
from sympy.functions.special.bessel import BesselBase

from symde.language.nodes import RealPower, Value
from symde.problem.model import Problem
from symde.results.exact.budget import Budget
from symde.results.exact.check import Formulas
from symde.results.exact.constants import fitted

# Each method's part of the time, so that one that hangs leaves time for the others.
METHOD_SHARE = 0.2
STEP_SHARE = 0.1
# These hints give no closed form, or repeat what is done here.
SKIPPED_HINTS = ("series", "_Integral", "factorable", "_best")


def classical(problem: Problem) -> tuple[list[sympy.Expr], dict[sympy.Expr, str]] | None:
    """The equations as SymPy's solvers read them, and the name of each function in them.

    None if an unknown is read at a shifted point.
    """
    variables = {unknown.name: unknown.variables for unknown in problem.unknowns}
    nodes = {node for equation in problem.equations for node in equation.residual.atoms(Value)}
    if any(node.point != variables[node.name] for node in nodes):
        return None
    active = differentiated(problem)
    functions = {
        name: sympy.Function(f"f{index}")(*(symbol for symbol in symbols if symbol in active))
        for index, (name, symbols) in enumerate(variables.items())
    }
    derivatives = {
        node: functions[node.name].diff(*zip(node.point, node.orders, strict=True))
        for node in nodes
    }
    equations = [
        # The real root and the principal one agree where the base is positive, and the check
        # by substitution, which uses the real one, says whether the answer carries over.
        equation.residual.replace(RealPower, sympy.Pow).xreplace(derivatives)
        for equation in problem.equations
    ]
    return equations, {function: name for name, function in functions.items()}


def differentiated(problem: Problem) -> set[sympy.Expr]:
    """The variables by which the equations differentiate."""
    return {
        argument
        for equation in problem.equations
        for node in equation.residual.atoms(Value)
        for argument, order in zip(node.point, node.orders, strict=True)
        if order
    }


def candidates(problem: Problem, budget: Budget) -> Iterator[Formulas]:
    """Formulas that may solve the problem, if it has derivatives by one variable."""
    form = classical(problem) if len(differentiated(problem)) == 1 else None
    if form is None:
        return
    equations, names = form
    # `dsolve` integrates best when it is not tempted by absolute values and cases.
    plain = {variable.symbol: sympy.Dummy() for variable in problem.variables}
    # Its answers come back through positive symbols where the range allows: sqrt(x**2) is x.
    signed = {
        plain[v.symbol]: sympy.Dummy(positive=True) if v.low >= 0 else v.symbol
        for v in problem.variables
    }
    unsigned = {signed[dummy]: symbol for symbol, dummy in plain.items()}
    names = {function.xreplace(plain): name for function, name in names.items()}
    seen = []
    for solution in _general([one.xreplace(plain) for one in equations], list(names), budget):
        fresh = {
            symbol: sympy.Dummy(symbol.name)
            for formula in solution.values()
            for symbol in formula.free_symbols - set(signed)
        }
        if solution in seen:
            continue
        seen.append(solution)
        general = {
            names[function]: _elementary(formula.xreplace(signed | fresh)).xreplace(unsigned)
            for function, formula in solution.items()
        }
        yield from fitted(problem, general, budget)
        if (real := {name: _real_roots(one) for name, one in general.items()}) != general:
            yield from fitted(problem, real, budget)


Solved = Mapping[sympy.Expr, sympy.Expr]


def _general(
    equations: Sequence[sympy.Expr], functions: Sequence[sympy.Expr], budget: Budget
) -> Iterator[Solved]:
    """Explicit general solutions. A system is also tried one equation at a time."""
    if not equations:
        if not functions:
            yield {}
        return
    if len(functions) > 1 and all(equation.has(sympy.Derivative) for equation in equations):
        whole = budget.attempt(sympy.dsolve, list(equations), list(functions), share=0.4)
        if whole and all(isinstance(one, sympy.Eq) and _is_closed(one.rhs) for one in whole):
            yield {one.lhs: one.rhs for one in whole}
    step = _first_step(equations, functions)
    if step is None:
        return
    equation, function = step
    for formula in _scalar(equation, function, budget):
        # The next equation's solution has a C1 of its own.
        constants = formula.free_symbols - sympy.Tuple(*equations).free_symbols
        if len(functions) > 1:
            formula = formula.xreplace({symbol: sympy.Dummy("C") for symbol in constants})
        rest = [one.subs(function, formula).doit() for one in equations if one is not equation]
        for others in _general(rest, [f for f in functions if f != function], budget):
            yield {function: formula.subs(others).doit(), **others}


def _first_step(
    equations: Sequence[sympy.Expr], functions: Sequence[sympy.Expr]
) -> tuple[sympy.Expr, sympy.Expr] | None:
    """An equation in one function alone, or else one that is algebraic in a function."""
    for equation in equations:
        present = [function for function in functions if equation.has(function)]
        if len(present) == 1:
            return equation, present[0]
    for equation in equations:
        for function in functions:
            if equation.has(function) and not _order(equation, function):
                return equation, function
    return None


def _scalar(equation: sympy.Expr, function: sympy.Expr, budget: Budget) -> Iterator[sympy.Expr]:
    if not _order(equation, function):
        roots = budget.attempt(sympy.solve, equation, function, share=STEP_SHARE) or []
        yield from sorted(roots, key=sympy.count_ops)
        return
    forms = budget.attempt(_factors, equation, function, share=STEP_SHARE) or [equation]
    for form in forms:
        yield from _by_hint(form, function, "default", budget)
    for form in forms:
        hints = budget.attempt(sympy.classify_ode, form, function, share=METHOD_SHARE) or ()
        for hint in hints[1:] if hints[:1] != ("factorable",) else hints:
            if not any(word in hint for word in SKIPPED_HINTS):
                yield from _by_hint(form, function, hint, budget)
    for form in forms:
        for first_integral in budget.attempt(_energy, form, function, share=STEP_SHARE) or []:
            yield from _by_hint(first_integral, function, "separable", budget)


def _by_hint(
    equation: sympy.Expr, function: sympy.Expr, hint: str, budget: Budget
) -> Iterator[sympy.Expr]:
    def solve() -> list[sympy.Eq]:
        found = sympy.dsolve(equation, function, hint=hint)
        return sorted(found, key=_is_complex) if isinstance(found, list) else [found]

    for relation in budget.attempt(solve, share=METHOD_SHARE) or []:
        if relation.has(sympy.Order, sympy.Integral):
            continue
        formulas = [relation.rhs]
        if relation.lhs != function or relation.rhs.has(function):
            formulas = budget.attempt(sympy.solve, relation, function, share=STEP_SHARE) or []
        yield from sorted(filter(_is_closed, formulas), key=_is_complex)


def _factors(equation: sympy.Expr, function: sympy.Expr) -> list[sympy.Expr]:
    """The factors that hold a derivative, highest order first: any of them may vanish."""
    highest = function.diff(*function.args, _order(equation, function))
    # Factoring multiplies out; an equation that is solved for its derivative is best left so.
    if equation.diff(highest).is_number:
        return [equation]
    factors = [part.as_base_exp() for part in sympy.Mul.make_args(sympy.factor(equation))]
    found = [base for base, power in factors if power.is_positive and _order(base, function)]
    found.sort(key=lambda factor: -_order(factor, function))
    return list(dict.fromkeys([*found, equation]))


def _energy(equation: sympy.Expr, function: sympy.Expr) -> list[sympy.Expr]:
    """The first-order equations that y'' = F(y) reduces to, which `dsolve` does not try."""
    (variable,), value = function.args, sympy.Dummy()
    (force,) = sympy.solve(equation, function.diff(variable, 2))
    if force.has(sympy.Derivative) or force.subs(function, value).has(variable):
        return []
    work = sympy.integrate(force.subs(function, value), value).subs(value, function)
    speed = sympy.sqrt(2 * work + sympy.Dummy("E"))
    return [function.diff(variable) - speed, function.diff(variable) + speed]


def _order(equation: sympy.Expr, function: sympy.Expr) -> int:
    return int(sympy.ode_order(equation, function))


def _is_closed(formula: sympy.Expr) -> bool:
    return not formula.has(sympy.Order, sympy.Integral, sympy.Derivative, AppliedUndef)


def _elementary(formula: sympy.Expr) -> sympy.Expr:
    """With the Bessel functions of half-integer order written in sines and cosines."""
    return formula.replace(
        lambda node: isinstance(node, BesselBase) and node.order.is_Rational and node.order.q == 2,
        lambda node: sympy.expand_func(node.rewrite(sympy.jn)),
    )


def _is_complex(formula: sympy.Basic) -> bool:
    return formula.has(sympy.I) or any(power.base.is_negative for power in formula.atoms(sympy.Pow))


def _real_roots(formula: sympy.Expr) -> sympy.Expr:
    return formula.replace(
        lambda node: node.is_Pow and node.exp.is_Rational and node.exp.q > 1 and node.exp.q % 2,
        lambda node: RealPower(node.base, node.exp),
    )
