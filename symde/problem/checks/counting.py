"""Unknowns against equations, so that a typo is never one more unknown."""

from collections.abc import Mapping, Sequence

import numpy as np
import sympy
from sympy.logic.boolalg import Boolean

from symde.errors import ProblemError
from symde.language.nodes import Value, find
from symde.problem.expressions.reader import Reader
from symde.problem.geometry.numeric import Points, evaluate, select
from symde.problem.geometry.samples import Piece
from symde.problem.geometry.shape import Shape
from symde.problem.model import Problem, Relation
from symde.problem.naming.names import Names
from symde.problem.reading.relations import Relations, counts_of, functions, values


class EquationSurplus(ProblemError):
    """There are more equations than functions to find."""


def in_words(number: int) -> str:
    words = ["no", "one", "two", "three", "four", "five", "six"]
    return words[number] if number < len(words) else str(number)


def count(number: int, noun: str) -> str:
    return f"{in_words(number)} {noun}{'s' * (number != 1)}"


def find_unknowns(reader: Reader, relations: Relations, has_data: bool) -> list[str]:
    """The unknowns in the order of the text, if something determines each function."""
    names, (equations, conditions, outside) = reader.names, relations
    everything = equations + conditions + outside
    if not equations:
        fault = EquationSurplus if names.constants else ProblemError
        message = "There is no equation to solve, only conditions and definitions."
        raise fault(message + names.misread(), everything[0].span if everything else None)
    for relation in everything:
        _check_coordinates(relation, names)
    used = {value.name for relation in everything for value in values(relation)} | names.ends
    found = [name for name in names.unknowns if name in used]
    wanted = [name for name in found if name not in names.constants]

    number = _number_of(equations, reader)
    # A function with a guess needs no equation of its own, if data or a condition can settle it.
    spans = [{*map(str, condition.over)} for condition in conditions]
    spare = [
        name
        for name in wanted
        if name in names.guessed
        and (has_data or {*reader.signatures[name].variables} in spans)
        and (has_data or len(reader.signatures[name].variables) < len(names.variables))
    ]
    solved = {value.name for relation in equations for value in functions(relation)}
    if not len(wanted) - len(spare) <= number <= len(wanted) or {*wanted} - solved - {*spare}:
        raise _mismatch(names, relations, number, wanted)
    return found


def _number_of(equations: Sequence[Relation], reader: Reader) -> int:
    """How many equations hold at a point, with one more for each unknown that is absent there."""
    parts = {name: part.where for name, part in reader.parts.items()}
    if parts or any(each.where != sympy.true for each in equations):
        _check_even(equations, parts, reader.shape.samples.points(Piece({})), reader.shape)
    absent = [~where for where in parts.values()]
    return int(counts_of([*(each.where for each in equations), *absent], reader.shape)[0])


def check_thin_gaps(problem: Problem, shape: Shape) -> None:
    """Look on both sides of where each part ends, for gaps and overlaps that samples miss."""
    equations = () if problem.system else problem.equations
    if all(each.where == sympy.true for each in equations) or shape.samples.star:
        return
    points = shape.samples.beside(sympy.Tuple(*(each.where for each in equations)))
    parts = {each.name: each.part for each in problem.unknowns if each.part != sympy.true}
    _check_even(equations, parts, select(points, evaluate(shape.domain.region, points)), shape)


def _check_even(
    equations: Sequence[Relation], parts: Mapping[str, Boolean], points: Points, shape: Shape
) -> None:
    """Each point takes as many equations as the others, less the unknowns that are absent."""
    found = np.sum([evaluate(each.where, points) for each in equations], axis=0)
    lives = {name: evaluate(where, points) for name, where in parts.items()}
    surplus = found - sum(lives.values())
    if found.all() and surplus.min() == surplus.max():
        return

    def at(index: np.intp) -> str:
        place = ", ".join(f"{x} = {points[x][index]:.6g}" for x in shape.domain.variables)
        there = ", ".join(name for name, own in lives.items() if own[index])
        return f"{place}, with {there}," if there else place

    few, many = (surplus if found.all() else found).argmin(), surplus.argmax()
    many = many if found.all() else found.argmax()
    raise ProblemError(
        f"The parts must cover the domain evenly, but {at(few)} has "
        f"{count(int(found[few]), 'equation')} and {at(many)} has {in_words(int(found[many]))}.",
        next(each.span for each in equations if each.where != sympy.true),
    )


def _mismatch(names: Names, relations: Relations, number: int, found: list[str]) -> ProblemError:
    equations, conditions, outside = relations
    solved = {value.name for relation in equations for value in values(relation)}
    conditioned = {value.name for relation in conditions + outside for value in values(relation)}
    strays = [name for name in found if name not in solved]
    tally = (
        f"There {'is' if number == 1 else 'are'} {count(number, 'equation')} "
        f"for {count(len(found), 'unknown')} ({', '.join(found)})."
    )
    if len(found) < number:
        advice = "If this is a condition, say where it holds, as in u(0) = 1 or u = 1 on x = 0."
        return EquationSurplus(f"{tally} {advice}", equations[-1].span)

    doubtful = [name for name in found if name not in names.certain | names.guessed]
    # Likeliest to be a slip: a name in no equation, then one with no condition, then a rare one.
    suspect = min(
        strays or doubtful or found[::-1],
        key=lambda name: (
            name in names.certain and bool(names.guessed - names.certain - names.constants),
            name in conditioned,
            sum(any(value.name == name for value in values(each)) for each in equations),
        ),
    )
    span = names.unknowns[suspect]
    if names.lacks_rate(suspect):
        return names.undefined(suspect, span)
    has_condition = suspect in conditioned and suspect in names.usage.calls
    if suspect in names.guessed and suspect in solved:
        return ProblemError(f"{tally} Add an equation for {suspect}, or data to fit it to.", span)
    if suspect in solved and (has_condition or suspect in names.certain):
        return ProblemError(f"{tally} Add an equation for {suspect}, or give it a value.", span)
    error = names.undefined(suspect, span)
    others = [name for name in doubtful if name != suspect]
    more = f" Also without a value: {', '.join(others)}." if others else ""
    return ProblemError(f"{error}\n{tally}{more}")


def _check_coordinates(relation: Relation, names: Names) -> None:
    """With no value for L, `y(L) = 1` would pass for an equation in one more unknown."""
    for value in values(relation):
        inner = {each.name for at in value.point for each in find(at, Value)}
        doubtful = inner - names.certain - names.guessed - names.ends
        if value.name in names.certain and doubtful:
            raise names.undefined(min(doubtful), relation.span)
