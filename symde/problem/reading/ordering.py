"""The order of the unknowns, which is that of a solution's tuple and a network's columns."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace

from symde.language.members import stated
from symde.language.nodes import Value, find
from symde.language.tree import Node, indices_of, vector_of
from symde.problem.model import Problem


def in_order(problem: Problem, declared: Sequence[str]) -> Problem:
    """Those that are declared, then the one that each differential equation is for, then the rest.

    An equation is for the unknown with the highest derivative in time, or else in space.
    """
    unknowns = {unknown.name: unknown for unknown in problem.unknowns}
    mention = {name: index for index, name in enumerate(unknowns)}

    def rank(value: Value) -> tuple[int, int, int]:
        orders = dict(zip(unknowns[value.name].variables, value.orders, strict=True))
        return orders.get(problem.time, 0), sum(value.orders), -mention[value.name]

    led: dict[str, None] = {}
    for equation in problem.equations if len(unknowns) > 1 else ():
        free = [v for v in find(equation.residual, Value) if any(v.orders) and v.name not in led]
        if free:
            led[max(free, key=rank).name] = None
    names = dict.fromkeys([*declared, *led, *unknowns])
    return replace(
        problem, unknowns=tuple(unknowns[own] for own in by_stem(names) if own in unknowns)
    )


def by_stem(names: Iterable[str]) -> list[str]:
    """With the components of each stem side by side, in row-major order."""
    groups: dict[str, list[str]] = defaultdict(list)
    for name in names:
        groups[vector_of(name) or name].append(name)
    return [
        name
        for own in groups.values()
        for name in sorted(filter(vector_of, own), key=indices_of) or own
    ]


def by_leading_stem(names: Sequence[str], statements: Sequence[Node]) -> list[str]:
    """Beside families: in the order of the equations that they open, however those are read."""
    ranks: dict[str, int] = {}
    for claim in stated(statements):
        if claim.kind == "claim" and len(claim.children) == 1:
            left = (claim.children[0].children or claim.children)[0]
            for node in left.walk() if left.kind != "call" else ():
                if node.kind == "name":
                    for stem in (
                        node.text,
                        node.text.rpartition("_")[0],
                        node.text.removeprefix("d"),
                    ):
                        ranks.setdefault(stem, len(ranks))
    stems = {own: vector_of(own) or own for own in names}
    return by_stem(sorted(names, key=lambda own: (ranks.get(stems[own], len(ranks)), stems[own])))
