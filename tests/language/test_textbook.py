"""Problems as textbooks print them read as their plain twins do."""

import re
from pathlib import Path

import pytest

import symde

BLOCKS = Path(__file__).with_name("textbook.txt").read_text(encoding="utf-8").split("\n\n")[1:]
PROBLEMS = {
    name: tuple(rest.split("\nplain: "))
    for name, rest in (block.strip().split("\n", 1) for block in BLOCKS)
}


def meaning(text):
    """The ranges and relations, in any order, with unknowns named by their positions."""
    problem = symde.parse(text)
    places = {unknown.name: f"<{i}>" for i, unknown in enumerate(problem.unknowns)}
    pattern = "|".join(map(re.escape, sorted(places, key=len, reverse=True)))

    true = {v.symbol >= v.low: True for v in problem.variables}

    def shown(expression):
        terms = map(problem.show, expression.xreplace(true).expand().as_ordered_terms())
        renamed = (
            re.sub(rf"\b({pattern})(?![A-Za-z0-9])", lambda m: places[m[1]], t) for t in terms
        )
        return sorted(renamed)

    relations = problem.equations + problem.conditions
    return (
        [(v.name, v.low, v.high) for v in sorted(problem.variables, key=lambda v: v.name)],
        sorted((shown(each.residual), str(each.where), str(each.level)) for each in relations),
        str(problem.region),
        [(str(each.value), str(each.where)) for each in problem.exteriors],
    )


@pytest.mark.parametrize("name", PROBLEMS)
def test_a_problem_reads_as_its_twin(name):
    book, plain = PROBLEMS[name]
    assert meaning(book) == meaning(plain)
