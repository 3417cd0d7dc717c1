"""Unknowns against equations, so that a typo is never one more unknown."""

from collections.abc import Collection, Sequence

from symde.errors import ProblemError
from symde.language.nodes import Value
from symde.problem.model import Relation
from symde.problem.names import Names
from symde.problem.relations import values
from symde.problem.unsupported import Feature


def in_words(number: int) -> str:
    words = ["no", "one", "two", "three", "four", "five", "six"]
    return words[number] if number < len(words) else str(number)


def count(number: int, noun: str) -> str:
    return f"{in_words(number)} {noun}{'s' * (number != 1)}"


def find_unknowns(
    names: Names,
    equations: Sequence[Relation],
    conditions: Sequence[Relation],
    guessed: Collection[str],
) -> list[str]:
    """The unknowns in the order of the text, if each has an equation."""
    solved = {value.name for relation in equations for value in values(relation)}
    conditioned = {value.name for relation in conditions for value in values(relation)}
    found = [name for name in names.unknowns if name in solved or name in conditioned]
    strays = [name for name in found if name not in solved]
    if not equations:
        span = conditions[0].span if conditions else None
        message = "There is no equation to solve, only conditions and definitions."
        raise ProblemError(message + names.misread(), span)
    for relation in (*equations, *conditions):
        _check_coordinates(relation, names, guessed)
    if len(found) == len(equations) and not strays:
        return found

    tally = (
        f"There {'is' if len(equations) == 1 else 'are'} {count(len(equations), 'equation')} "
        f"for {count(len(found), 'unknown')} ({', '.join(found)})."
    )
    if len(found) < len(equations):
        advice = "If this is a condition, say where it holds, as in u(0) = 1 or u = 1 on x = 0."
        raise ProblemError(f"{tally} {advice}", equations[-1].span)

    doubtful = [name for name in found if name not in names.certain]
    for name in doubtful:
        _refuse_constant(name, names, guessed)
    # Likeliest to be a slip: a name in no equation, then one with no condition, then a rare one.
    suspect = min(
        strays or doubtful or found[::-1],
        key=lambda name: (
            name in conditioned,
            sum(any(value.name == name for value in values(each)) for each in equations),
        ),
    )
    span = names.unknowns[suspect]
    has_condition = suspect in conditioned and suspect in names.usage.calls
    if suspect in solved and (has_condition or suspect in names.certain):
        raise ProblemError(f"{tally} Add an equation for {suspect}, or give it a value.", span)
    error = names.undefined(suspect, span)
    others = [name for name in doubtful if name != suspect]
    more = f" Also without a value: {', '.join(others)}." if others else ""
    raise ProblemError(f"{error}\n{tally}{more}")


def _check_coordinates(relation: Relation, names: Names, guessed: Collection[str]) -> None:
    """With no value for L, `y(L) = 1` would pass for an equation in one more unknown."""
    for value in values(relation):
        inner = {each.name for at in value.point for each in at.atoms(Value)}
        if value.name in names.certain and (doubtful := inner - names.certain):
            _refuse_constant(min(doubtful), names, guessed)
            raise names.undefined(min(doubtful), relation.span)


def _refuse_constant(name: str, names: Names, guessed: Collection[str]) -> None:
    if name in guessed:
        raise Feature.CONSTANT.refusal(names.unknowns[name], f"Give it a value:  {name} = ...")
