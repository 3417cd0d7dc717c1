"""A region as its separate inequalities, so that a question asks only those that are near."""

from collections import defaultdict
from collections.abc import Collection

import numpy as np
import sympy
from sympy.logic.boolalg import Boolean

from symde.language.nodes import Distance, find
from symde.problem.geometry.bounds import everywhere, hull, plain_bounds
from symde.problem.geometry.domain import Domain
from symde.problem.geometry.inequalities import level_of
from symde.problem.geometry.numeric import Array, Points, evaluate, margin, size

# What a term cuts out is widened by this share of its coordinates, for rounding.
WIDENING = 1e-6


class Terms:
    """The conditions that a region is the intersection of, such as one for each hole."""

    def __init__(self, domain: Domain) -> None:
        self._axes = list(domain.variables)
        self._terms = (
            domain.region.args if isinstance(domain.region, sympy.And) else [domain.region]
        )
        # The terms in which each level stands, in the order of the region.
        self.holders: dict[sympy.Expr, list[Boolean]] = defaultdict(list)
        for term in self._terms:
            own = [term] if term.is_Relational else sympy.ordered(find(term, sympy.Rel))
            for level in dict.fromkeys(map(level_of, own)):
                self.holders[level].append(term)
        self.margin = max(map(margin, find(domain.region, Distance)), default=0.0)
        self._index = {term: index for index, term in enumerate(self._terms)}
        cuts = np.array([plain_bounds(term, self._axes, False) for term in self._terms])
        self._widened = widened(cuts, self.margin)

    def around(self, level: sympy.Expr) -> list[Boolean]:
        """Those in which a level stands, with either sign."""
        own = [*self.holders.get(level, ()), *self.holders.get(-level, ())]
        return list(dict.fromkeys(own))

    def near(self, box: Array) -> list[Boolean]:
        """Those that may be false somewhere in a box."""
        return [self._terms[index] for index in np.flatnonzero(overlaps(self._widened, box))]

    def across(
        self, x: sympy.Symbol, at: sympy.Expr, levels: Collection[sympy.Expr] = ()
    ) -> list[Boolean]:
        """Those that may be false on a plane; with `levels`, only where those end the region."""
        own = [self._index[term] for level in levels for term in self.holders[level]]
        box = hull(self._widened[own]) if own else everywhere(self._axes)
        if at.is_number:
            box[self._axes.index(x)] = float(at)
        return self.near(box)

    def hold(self, points: Points, slack: float = 0.0, but: list[Boolean] | None = None) -> Array:
        """Whether all terms hold at each point, or all `but` some."""
        holds = np.full(size(points), True)
        for term in self.near(self.box_of(points)):
            if term not in (but or ()):
                holds &= evaluate(term, points, slack)
        return holds

    def box_of(self, points: Points) -> Array:
        ends = [[points[x].min(initial=np.inf), points[x].max(initial=-np.inf)] for x in self._axes]
        return np.where(np.isnan(ends), [-np.inf, np.inf], ends)


def widened(boxes: Array, margin: float) -> Array:
    sizes = np.abs(np.nan_to_num(boxes, posinf=0, neginf=0)).max(-1, keepdims=True)
    return boxes + (WIDENING * sizes + 4 * margin + 1e-10) * np.array([-1, 1])


def overlaps(boxes: Array, box: Array) -> Array:
    return np.asarray(((boxes[..., 0] <= box[:, 1]) & (box[:, 0] <= boxes[..., 1])).all(-1))
