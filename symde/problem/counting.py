"""Unknowns against equations, so that a typo is never one more unknown."""

from collections.abc import Collection, Sequence

from symde.errors import ProblemError
from symde.problem.model import Relation
from symde.problem.names import Names
from symde.problem.relations import values
from symde.problem.unsupported import Feature


def count(number: int, noun: str) -> str:
    words = ["no", "one", "two", "three", "four", "five", "six"]
    return f"{words[number] if number < len(words) else number} {noun}{'s' * (number != 1)}"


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
        raise ProblemError("There is no equation to solve, only conditions and definitions.", span)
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
        if name in guessed:
            raise Feature.CONSTANT.refusal(names.unknowns[name], f"Give a value:  {name} = ...")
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
