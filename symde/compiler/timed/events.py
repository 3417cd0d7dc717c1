"""ODEs with events, switches, roots that run dry, and delays that the state sets."""

from dataclasses import replace

import sympy

from symde.compiler.codegen.source import Function, Source
from symde.compiler.form import UnfitError
from symde.compiler.lower import has_roots
from symde.compiler.program import Kernel, Program
from symde.compiler.recall import Recall
from symde.compiler.switched import Rule, Switched
from symde.compiler.timed.coupled import coupled_program, entry_of, rows_of
from symde.compiler.timed.delays import with_recalls
from symde.compiler.timed.guards import Guards
from symde.compiler.timed.modes import Modes, with_signs
from symde.compiler.timed.outset import edges_of, started
from symde.language.nodes import SWITCHES, Value, find
from symde.problem.checks.reach import is_set_by_state
from symde.problem.model import Problem, Unknown


def needs_watching(problem: Problem) -> bool:
    """Whether only a march that watches its slabs can solve it."""
    if problem.events:
        return True
    return bool(problem.exteriors) and any(map(is_set_by_state, find(_residuals(problem), Value)))


def may_switch(problem: Problem) -> bool:
    """Whether an ODE has a jump or a root at which its solution may come to rest."""
    if len(problem.variables) > 1 or problem.system or problem.exteriors:
        return False
    residuals = with_signs(_residuals(problem))
    return has_roots(residuals) or any(own.has(Value) for own in find(residuals, *SWITCHES))


def _residuals(problem: Problem) -> sympy.Tuple:
    return sympy.Tuple(*(own.residual for own in problem.equations))


def compile_switched(problem: Problem) -> Program:
    for own in problem.variables if problem.events else ():
        if own.low.is_infinite or own.high.is_infinite:
            raise UnfitError(
                f"Events need a finite range of {own.name}. In place of oo, give a number that is "
                "surely far enough, such as 1000. After a stop, the rest costs nothing."
            )
    try:
        if len(problem.variables) == 1:
            return _ordinary(problem)
        from symde.compiler.timed.partial import compile_partial

        return compile_partial(problem)
    except UnfitError as fault:
        what = "Events" if problem.events else "Switches, and delays that the state sets,"
        raise UnfitError(f"{what} are found only by a march from initial values. {fault}") from None


def _ordinary(stated: Problem) -> Program:
    time, guards = stated.variables[0].symbol, Guards()
    if stated.measurements or not all(own.variables for own in stated.unknowns):
        raise UnfitError("A march takes no data, and no unknown constant.")
    if find(sympy.Tuple(_residuals(stated), *(own.read for own in stated.events)), sympy.Integral):
        raise UnfitError("It takes no integral. Make that an unknown, as in:  Y' = y; Y(0) = 0")
    signed = tuple(
        replace(own, left=with_signs(own.left), right=with_signs(own.right))
        for own in stated.equations
    )
    problem, faults = with_recalls(replace(stated, time=time, spatial=(), equations=signed))
    outset = started(replace(problem, events=()))
    _require_ordinary(outset.problem)
    modes = Modes(problem, guards, 1 if outset.end > outset.start else -1)
    modes.find_roots()
    frozen = [
        replace(own, left=modes.frozen(own.residual), right=sympy.S.Zero)
        for own in problem.equations
    ]
    switches = [*modes.switches()]
    shares = [(share, residual) for _, share, residual in switches if residual is not None]
    if not (needs_watching(stated) or shares or modes.sizes):
        raise UnfitError("Nothing in these equations switches.")
    if faults and outset.end < outset.start:
        raise UnfitError("A delay needs the initial values at the low end of the range.")
    rules = [*(guards.rule(own, problem) for own in problem.events), *modes.rules]
    rules += [Rule(guards.test(own), "refuse", message) for own, message in faults.items()]
    sizes = tuple((guards.add(base)[0], own) for base, own in modes.sizes.items())
    steep = guards.steep()
    whole = replace(
        problem,
        unknowns=(*problem.unknowns, *(Unknown(own.name, (time,)) for own, _ in shares)),
        equations=(*frozen, *(replace(frozen[0], left=own) for _, own in shares)),
    )
    rows = [*rows_of(problem), *range(len(frozen), len(whole.equations))]
    source, plain = Source(whole), replace(outset.problem, functions=stated.functions)
    edges = edges_of(replace(plain, equations=stated.equations, exteriors=stated.exteriors))
    program = coupled_program(source, outset, rows, lambda: edges)
    layout = source.layout
    values = [value for own in problem.events for _, value in own.changes]
    read = [*sympy.ordered(find(sympy.Tuple(*guards.numbers, *values), Value))]
    if any(own.orders[0] > modes.orders.get(own.name, 0) for own in read):
        raise UnfitError("An event reads a higher derivative than the equations do.")

    def kernel(*outputs: sympy.Expr) -> Kernel:
        function = Function(source, local=True, probes=[layout.probes(v, (None,))[0] for v in read])
        if sum(map(function.add, outputs)) > len(outputs) or len(function.probes) > len(read):
            raise UnfitError("An event reads only real values of the unknowns, and no integral.")
        return function.define(source.fresh("event"))

    for index, event in enumerate(problem.events):
        changes = {
            (layout.fields_of[target.name][0], target.orders[0]): kernel(value)
            for target, value in event.changes
        }
        rules[index] = rules[index]._replace(changes=changes)
    recalls = tuple(own for own in problem.functions.values() if isinstance(own, Recall))
    for own in recalls:
        own.entry = entry_of(Value.of(own.name, [time], [own.order]), layout)
    evolution = Switched(
        **vars(program.evolution),
        guards=kernel(*guards.numbers),
        readings=tuple(entry_of(own, layout) for own in read),
        rules=tuple(rules),
        shown=len(problem.unknowns),
        steep=steep,
        timed=guards.timed(),
        switches=tuple(own for own, _, _ in switches),
        sizes=sizes,
        recalls=recalls,
        is_optional=not needs_watching(stated),
    )
    return replace(program, evolution=evolution, source=str(source))


def _require_ordinary(rest: Problem) -> None:
    is_plain = rest.region == sympy.true and not rest.conditions
    is_plain &= len(rest.equations) == len(rest.unknowns)
    is_plain &= not any(own.is_complex for own in rest.unknowns)
    is_plain &= all(own.where == sympy.true for own in rest.equations)
    if not is_plain:
        raise UnfitError("These are not real equations that hold on the whole range.")
    if any(own.guess is not None for own in rest.unknowns):
        raise UnfitError("A march takes no guess.")
