"""Where each unknown lives: on the parts whose equations hold it."""

from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from symde.errors import ProblemError
from symde.language.tree import Node
from symde.problem.expressions.reader import Reader
from symde.problem.geometry.numeric import evaluate
from symde.problem.geometry.parts import Part, as_parts
from symde.problem.geometry.samples import Piece
from symde.problem.naming.statements import Equality
from symde.problem.reading.relations import holders, read_relations


def find_parts(equalities: Sequence[Equality], reader: Reader) -> dict[str, Part]:
    """The unknowns that live on a part only, if the equations then match them at every point."""
    if not any(each.place and _is_part(each.place) for each in equalities):
        return {}
    readable = []
    for each in equalities:
        # What cannot be read yet is a condition on a seam, or is refused later.
        with suppress(ProblemError):
            if not each.place or _is_part(each.place):
                readable += [each] * bool(any(read_relations([each], reader)[:2]))
    try:
        equations = read_relations(readable, reader).equations
    except ProblemError:
        return {}
    points, wheres = reader.shape.samples.points(Piece({})), holders(equations, reader)
    lives = {name: evaluate(where, points) for name, where in wheres.items()}
    counts = np.sum([evaluate(each.where, points) for each in equations], axis=0)
    if not lives or not counts.all():
        return {}
    if np.ptp(counts) == 0 and (np.sum([*lives.values()], axis=0) != counts).any():
        return {}
    partial = {name: wheres[name] for name, own in lives.items() if not own.all()}
    return as_parts(partial, reader.shape)


def _is_part(place: Node) -> bool:
    place = place.unbracketed()
    if place.kind in ("and", "or"):
        return all(map(_is_part, place.children))
    return place.kind == "member" or (place.kind == "compare" and "=" not in place.marks)
