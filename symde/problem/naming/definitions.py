"""Which equalities are definitions, to be substituted, and which are left to solve."""

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from graphlib import CycleError, TopologicalSorter
from typing import NamedTuple

from symde.errors import ProblemError, Span, mention
from symde.language.derivatives import Notation
from symde.language.functions import BUILT_IN, CONSTANTS, FUNCTIONS
from symde.language.operators import INTEGRALS, OPERATORS, SERIES
from symde.language.tree import NORMAL, Node, names_in, vector_of
from symde.problem.naming.statements import Equality, Statements
from symde.problem.naming.usage import SPACE, Usage, head


class Definition(NamedTuple):
    """`name = body`, or `name(parameters) = body`."""

    name: str
    parameters: tuple[str, ...]
    body: Node
    span: Span


def notation_of(statements: Statements, given: Collection[str]) -> Notation:
    """Settle which names like `k_x` or `dx` are the user's own, and so no derivatives.

    `k_x = 2` defines a name if the name is used elsewhere and k is no function to find.
    """
    variables = statements.ranges
    targets = {target for equality in statements.equalities if (target := _target(equality))}
    splitter = Notation(variables, given)
    split = {name: splitter.split(name) for name in targets}
    defined = {name for name, (_, marks) in split.items() if not marks}
    defined |= {*given, *(node.text for node in statements.unknown)}
    if doubtful := targets - defined:
        uses = Counter(names_in(node for each in statements.equalities for node in each.nodes))
        uses.update(names_in(statements.events))
        called = {
            head(node.children[0]).text
            for each in statements.equalities
            for node in each.left.walk()
            if node.kind == "call" and _target(each) is None
        }
        constants = defined - called | {*variables}
        for name in doubtful - called:
            stem, marks = split[name]
            signs = uses[name] > 1, stem not in uses or stem in constants
            # No equation holds a normal derivative, so for `omega_n = 2` one sign is enough.
            if any(signs) if NORMAL in marks else all(signs):
                defined.add(name)
    return Notation(variables, defined)


def find_definitions(
    statements: Statements, given: Collection[str], declared: Collection[str]
) -> tuple[dict[str, Definition], list[Equality]]:
    """Split the rewritten equalities into definitions and the relations to solve."""
    shapes = [_shape(equality, statements) for equality in statements.equalities]
    usage = Usage()
    for equality, shape in zip(statements.equalities, shapes, strict=True):
        usage.add(equality.nodes, shape.parameters if shape else ())
    guessed = {guess.left.text for guess in statements.guesses}
    values = {shape.name for shape in shapes if shape and not shape.parameters}
    constants = {*values, *given, *CONSTANTS, *guessed} - {*statements.ranges}

    candidates: dict[str, list[Definition]] = defaultdict(list)
    for shape in filter(None, shapes):
        if shape.name in statements.ranges:
            raise ProblemError(
                f"{shape.name} has a range, so it is a variable and cannot be given a value.",
                shape.span,
            )
        if shape.name in given:
            raise ProblemError(
                f"{shape.name} is defined here and in {mention('given')} too.", shape.span
            )
        solved_for = shape.name in declared or shape.name in guessed
        if not solved_for and not _is_condition(shape, usage, constants, statements.ranges):
            candidates[shape.name].append(shape)

    known = {*given, *statements.ranges} | BUILT_IN - {*usage.differentiated, *declared}
    definitions = _without_equations(candidates, known, usage, statements)
    relations = [
        equality
        for equality, shape in zip(statements.equalities, shapes, strict=True)
        if shape is None or definitions.get(shape.name) is not shape
    ]
    return definitions, relations


def _target(equality: Equality) -> str | None:
    """The name in `name = ...` or `name(a, b) = ...`."""
    left = equality.left
    if equality.place is None and left.kind in ("name", "call"):
        parts = left.children or (left,)
        if all(part.kind == "name" for part in parts):
            return parts[0].text
    return None


def _shape(equality: Equality, statements: Statements) -> Definition | None:
    name = _target(equality)
    if name is None or name in names_in([equality.right]):
        return None
    parameters = tuple(part.text for part in equality.left.children[1:])
    if parameters and name in OPERATORS and name not in INTEGRALS | SERIES:
        return None
    if parameters and name in {*FUNCTIONS, *INTEGRALS, *SERIES}:
        # `sin(y) = x` is an equation for y, but `gamma(s) = 2*s` takes the name over.
        others = (each for each in statements.equalities if each is not equality)
        elsewhere = {*names_in(node for each in others for node in each.nodes)}
        local = {*names_in([equality.right])} - elsewhere
        if name not in elsewhere or not {*parameters} <= {*local, *statements.ranges}:
            return None
    if len(set(parameters)) < len(parameters):
        return None
    return Definition(name, parameters, equality.right, equality.span)


def _is_condition(
    shape: Definition, usage: Usage, constants: Collection[str], variables: Collection[str]
) -> bool:
    """Whether `u(x, L) = ...` gives a value at the point L, and defines no function."""
    others = {name for name in shape.parameters if name not in variables}
    unused = others - {*names_in([shape.body])}
    differentiated = shape.name in usage.differentiated
    if any(name in constants for name in others):
        return differentiated or bool(unused)
    return differentiated and bool(unused)


def _without_equations(
    candidates: Mapping[str, Sequence[Definition]],
    known: Collection[str],
    usage: Usage,
    statements: Statements,
) -> dict[str, Definition]:
    """Drop the candidates that are algebraic equations; refuse repeats and circles."""
    bodies = {name: Usage() for name in candidates}
    for name, shapes in candidates.items():
        for shape in shapes:
            bodies[name].add([shape.body], shape.parameters)

    def holds_unknown(name: str, plainly: bool) -> bool:
        seen, pending = {name}, [name]
        while pending:
            body = bodies[pending.pop()]
            for used in (body.plain if plainly else body.first.keys()) - seen:
                if used in bodies:
                    seen.add(used)
                    pending.append(used)
                elif used not in known:
                    return True
        return False

    definitions: dict[str, Definition] = {}
    for name, (shape, *repeats) in candidates.items():
        may_be_unknown = all(parameter in statements.ranges for parameter in shape.parameters)
        if repeats and not (may_be_unknown and holds_unknown(name, plainly=False)):
            raise ProblemError(f"{name} is defined twice; first by {shape.span}.", repeats[0].span)
        algebraic = may_be_unknown and name in usage.differentiated and holds_unknown(name, True)
        # A member with a value is no unknown, and nor is a stress under a divergence.
        is_flux = name in statements.tensors and usage.differentiated.get(name) == {SPACE}
        if not repeats and (not algebraic or is_flux or vector_of(name)):
            definitions[name] = shape

    while True:
        graph = {name: bodies[name].first for name in definitions}
        try:
            TopologicalSorter(graph).prepare()
            return definitions
        except CycleError as error:
            circle = error.args[1][::-1]
        if not any(
            name in usage.differentiated or bodies[name].integrates or holds_unknown(name, False)
            for name in circle
        ):
            message = f"These definitions are circular: {' needs '.join(circle)}."
            raise ProblemError(message, definitions[circle[0]].span)
        for name in circle[1:]:
            del definitions[name]
