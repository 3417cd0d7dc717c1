"""What each name of a problem stands for."""

from collections.abc import Collection, Container, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import sympy

from symde.errors import ProblemError, Span, mention
from symde.language.derivatives import Notation
from symde.language.functions import BUILT_IN
from symde.language.indices import Expansion
from symde.language.tree import Node, names_in
from symde.problem.given import Bindings
from symde.problem.naming import advice
from symde.problem.naming.definitions import Definition, find_definitions, notation_of
from symde.problem.naming.roles import find_roles
from symde.problem.naming.statements import Equality, Statements
from symde.problem.naming.tensors import Spreading, declared_members, entries
from symde.problem.naming.usage import Usage, head


@dataclass(frozen=True)
class Names:
    variables: dict[str, sympy.Symbol]
    time: str | None
    # What lap, grad, div and `on boundary` run over, and what nothing is differentiated by.
    spatial: tuple[str, ...]
    swept: tuple[str, ...]
    definitions: dict[str, Definition]
    given: Bindings
    # Every name that is nothing else, so misspelt ones too, and where it first stands.
    unknowns: dict[str, Span]
    # The unknowns that are surely meant as such: declared, or within a derivative.
    certain: frozenset[str]
    is_complex: bool
    expansion: Expansion
    notation: Notation
    usage: Usage
    # The unknowns with a guess; those of them that are constants; those in the ends of a range.
    guessed: frozenset[str]
    constants: frozenset[str] = frozenset()
    ends: frozenset[str] = frozenset()

    def takes_complex_values(self, unknown: str) -> bool:
        return self.is_complex and unknown not in self.ends

    @cached_property
    def own(self) -> set[str]:
        return {*self.variables, *self.definitions, *self.given.names, *self.unknowns}

    def needed_by(self, name: str, done: Container[object]) -> list[str]:
        """The definitions without parameters that one rests on, each after those that it uses."""

        def uses(user: str) -> Iterator[str]:
            found = Usage().add([self.definitions[user].body]).first
            defined = (self.definitions[each] for each in found if each in self.definitions)
            return (each.name for each in defined if not each.parameters and each.name not in done)

        ordered: dict[str, None] = {}
        path = [(name, uses(name))]
        while path:
            if (used := next(path[-1][1], None)) is None:
                ordered[path.pop()[0]] = None
            elif used not in ordered:
                path.append((used, uses(used)))
        return list(ordered)[:-1]

    def is_product(self, call: Node) -> bool:
        """Whether an unknown before a bracket multiplies it, as in `N(1 - N/K)`."""
        inside = set(names_in(call.children[1:]))
        called = {head(part.children[0]).text for part in call.walk() if part.kind == "call"}
        called.discard(head(call.children[0]).text)
        holds_unknown = bool(inside & self.certain - called)
        return len(call.children) == 2 and holds_unknown and inside.isdisjoint(self.variables)

    def lacks_rate(self, name: str) -> bool:
        return name in self.usage.changed and name not in self.usage.differentiated

    def undefined(self, name: str, span: Span) -> ProblemError:
        if self.lacks_rate(name):
            return ProblemError(advice.only_changed(name, name in self.usage.calls), span)
        meant = {*self.variables, *self.definitions, *self.given.names, *self.certain}
        meant |= self.constants
        unused = self.definitions.keys() - self.usage.first.keys()
        message = advice.undefined(name, meant, name in self.usage.calls, unused)
        return ProblemError(message + advice.other_variable(name, self.variables), span)

    def misread(self) -> str:
        """A hint for when an equation seems absent: it may have been taken for a definition."""
        for name, definition in self.definitions.items():
            stem, _, suffix = name.rpartition("_")
            if name in self.usage.differentiated:
                return (
                    f" {name} is defined by {definition.span}. "
                    "If that is meant as a condition, say where it holds."
                )
            if stem in self.unknowns and name not in self.usage.first:
                return f" If {name} is a derivative, then {advice.add_range(suffix[0])}"
        return ""


def resolve(
    statements: Statements, given: Bindings, claimed: Collection[str] = ()
) -> tuple[Names, Statements]:
    """The names, and the statements without their definitions and with derivatives rewritten.

    `claimed` holds names to take as unknown functions, beside those that the text declares.
    """
    for name in given.names & statements.ranges.keys():
        message = f"{name} has a range and is in {mention('given')} too."
        raise ProblemError(message, statements.ranges[name].span)
    if not statements.ranges:
        raise advice.missing_range(statements)
    notation = notation_of(statements, given.names)
    statements = replace(
        statements,
        equalities=_rewrite(statements.equalities, notation),
        guesses=_rewrite(statements.guesses, notation),
    )
    statements = replace(statements, unknown=declared_members(statements))
    declared = {node.text for node in statements.unknown} | {*claimed}
    definitions, relations = find_definitions(statements, given.names, declared)
    layouts = {name: own for name, own in statements.layouts.items() if name not in definitions}
    if layouts:
        spread = Spreading(layouts)
        relations = [*map(spread.equality, relations)]
        for name, own in definitions.items():
            definitions[name] = own._replace(body=spread(own.body, own.parameters))
        statements = replace(
            statements,
            guesses=[own for guess in statements.guesses for own in spread.guesses(guess)],
            unknown=[own for node in statements.unknown for own in entries(spread(node))],
        )
        declared |= {node.text for node in statements.unknown}

    usage = Usage().add(statements.unknown)
    usage.add(node for each in relations + statements.guesses for node in each.nodes[:2])
    for definition in definitions.values():
        usage.add([definition.body], definition.parameters)
    usage.add(end for bounds in statements.ranges.values() for end in bounds.ends)
    usage.add(statements.regions)
    changes = (
        own for node in statements.events for part in node.children[1:] for own in part.walk()
    )
    usage.changed = {own.children[0].text for own in changes if own.marks == ("=",)}

    defined = {*statements.ranges, *definitions, *given.names}
    _refuse_obstacles(statements, notation, {*usage.differentiated} - defined)
    for node in statements.unknown:
        if node.text in defined:
            raise ProblemError(f"{node.text} has a range or a value, so is no unknown.", node.span)
    # A built-in name is the user's once it is solved for.
    guessed = {name for guess in statements.guesses for name in names_in([guess.left])[:1]}
    taken = declared | {*usage.differentiated} | guessed
    taken |= {name for name in ("I", "e", "E") if _is_given_a_value(name, relations)}
    unknowns = {
        name: span
        for name, span in usage.first.items()
        if name not in defined and (name not in BUILT_IN or name in taken)
    }
    time = _time(statements)
    spatial, swept = find_roles(statements, time, usage, unknowns)
    imaginary = "I" in usage.first and "I" not in defined and "I" not in unknowns
    names = Names(
        variables={name: sympy.Symbol(name, real=True) for name in statements.ranges},
        time=time,
        spatial=spatial,
        swept=swept,
        definitions=definitions,
        given=given,
        unknowns=unknowns,
        certain=frozenset(unknowns.keys() & {*declared, *usage.differentiated})
        or frozenset(unknowns.keys() & usage.inside),
        is_complex=imaginary or any(value.has(sympy.I) for value in given.numbers.values()),
        expansion=statements.expansion,
        notation=notation,
        usage=usage,
        guessed=frozenset(guessed & unknowns.keys()),
    )
    statements = replace(statements, equalities=relations)
    return _with_constants(names, statements, claimed), statements


def _with_constants(names: Names, statements: Statements, claimed: Collection[str]) -> Names:
    """`k ~ 1` declares a constant, unless k is differentiated, called or set on a place."""
    placed = {each.left.text for each in statements.equalities if each.place}
    constants = {
        name
        for guess in statements.guesses
        if (name := guess.left.text) in names.unknowns
        and name not in {*names.usage.differentiated, *placed, *claimed}
        and _through_definitions([guess.right], names).isdisjoint(names.variables)
        and all(map(names.is_product, names.usage.calls.get(name, ())))
    }
    ends = _through_definitions([end for r in statements.ranges.values() for end in r.ends], names)
    functions = names.certain | names.usage.calls.keys() if names.time else set()
    return replace(
        names,
        certain=names.certain - constants,
        constants=frozenset(constants),
        ends=frozenset((constants | functions) & ends & names.unknowns.keys()),
    )


def _through_definitions(nodes: Iterable[Node], names: Names) -> set[str]:
    """The names in the nodes, and in the definitions that those use."""
    found, pending = set(), names_in(nodes)
    while pending:
        if (name := pending.pop()) not in found:
            found.add(name)
            if definition := names.definitions.get(name):
                pending += {*names_in([definition.body])} - {*definition.parameters}
    return found


def _rewrite(equalities: Iterable[Equality], notation: Notation) -> list[Equality]:
    return [
        each._replace(left=notation.rewrite(each.left), right=notation.rewrite(each.right))
        for each in equalities
    ]


def _is_given_a_value(name: str, relations: Iterable[Equality]) -> bool:
    """Whether there is a condition such as `I(0) = 1`."""
    return any(
        each.left.kind == "call" and each.left.children[0].text == name for each in relations
    )


def _time(statements: Statements) -> str | None:
    for node in statements.time + statements.periodic:
        if node.text not in statements.ranges:
            raise ProblemError(advice.add_range(node.text), node.span)
    if len({node.text for node in statements.time}) > 1:
        raise ProblemError("Only one variable can be time.", statements.time[-1].span)
    if statements.time:
        return statements.time[0].text
    return "t" if "t" in statements.ranges else None


def _refuse_obstacles(statements: Statements, notation: Notation, solved: set[str]) -> None:
    """Inequalities on a function that is solved for. One on a variable may be an end that moves."""
    for region in statements.regions:
        sides = notation.rewrite(region).children if region.kind == "compare" else ()
        is_end = any(own.text in statements.ranges for own in sides if own.kind == "name")
        parts = [part for own in sides for part in own.walk()]
        inner = {own.children[0].text for own in parts if own.kind == "call" and own not in sides}
        if not is_end and solved & {*names_in(sides)} - inner:
            raise ProblemError(advice.OBSTACLE, region.span)
