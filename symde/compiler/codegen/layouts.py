"""One layout for each problem: a family is compiled member by member, and a layout lists all."""

import weakref

from symde.compiler.layout import Layout
from symde.problem.model import Problem

# By identity, since hashing a problem takes as long as laying it out.
_known: dict[int, Layout] = {}


def layout_of(problem: Problem) -> Layout:
    if (key := id(problem)) not in _known:
        _known[key] = Layout(problem)
        weakref.finalize(problem, _known.pop, key, None)
    return _known[key]
