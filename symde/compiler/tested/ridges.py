"""The curves along which a Gaussian in an equation is too thin for round patches."""

from collections.abc import Iterator

import sympy

from symde.compiler.form import Ridge
from symde.compiler.tested.present import at_present
from symde.compiler.tested.rows import RowWriter
from symde.language.nodes import Applied, Clock, find
from symde.problem.model import Problem

# A ridge under this part of the domain's length is followed. For a wider one, round patches cost
# less than a further curve may, which could touch a side.
THIN = 1 / 200


def ridges_of(problem: Problem, rows: RowWriter) -> Iterator[Ridge]:
    """Each is `exp(-factor*level^2)` in a plane. The mesh is split along that level."""
    source, symbols = rows.source, {*problem.spatial}
    length = max(high - low for low, high in source.layout.bounds)
    written = sympy.Tuple(*(own.residual for own in problem.equations))
    for node in sympy.ordered(find(written, sympy.exp)) if len(symbols) == 2 else ():
        factor, square = at_present(node.args[0]).as_independent(*symbols, as_Add=False)
        level, power = square.as_base_exp()
        if power != 2 or level.is_nonnegative or level.has(Applied, Clock) or not factor.is_number:
            continue
        # SymPy multiplies a width into each term of the level.
        terms = (own for own in sympy.Add.make_args(level) if own.free_symbols)
        slope = max(abs(own.as_coeff_Mul()[0]) for own in terms)
        if (factor * (slope * THIN * length) ** 2 + 1).is_negative:
            exponent = source.kernel(source.fresh("ridge"), node.args[0])
            yield Ridge(rows.places.split(level / slope), exponent)
