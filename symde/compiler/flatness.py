"""Terms that keep a field flat along the axes that it lacks, for networks that do not."""

from symde.compiler.program import Place, Probe, Program, Term
from symde.compiler.runtime import the_probes


def flat_terms(program: Program) -> tuple[Term, ...]:
    """One term, if any field is a constant or a function of only some variables."""
    count = len(program.axes)
    here = (None,) * count
    labels = {
        Probe(number, tuple(int(i == index) for i in range(count)), here): (
            f"{field.unknown} does not depend on {axis.name}"
        )
        for number, field in enumerate(program.fields)
        for index, axis in enumerate(program.axes)
        if index not in field.axes
    }
    term = Term(the_probes, (*labels,), Place(here), (*labels.values(),), True, is_condition=True)
    return (term,) if labels else ()
