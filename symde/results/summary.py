"""A solution in words: one line for a terminal, and Markdown for a notebook."""

from symde.networks.far import FarNetwork
from symde.networks.fitted import FittedBasis, FittedNetwork
from symde.networks.marched import MarchedNetwork
from symde.problem.display import abridged, as_formulas, bullets, escaped
from symde.results.solved import Solved
from symde.results.vectors import show_ranges, stems, whole_label
from symde.results.window import opened


def as_line(solved: Solved) -> str:
    fit = solved.fit
    parts = [
        f"{_unknowns(solved)} for {_ranges(solved)}",
        *abridged(show_constants(solved, 10), "…"),
        *([show_events(solved)] if solved.problem.events else []),
        f"estimated error {fit.error:.1e}",
        *filter(None, (fit.shortfall, *solved.problem.notes, *fit.notes)),
    ]
    return f"<Solution {'; '.join(parts)}>"


def as_markdown(solved: Solved) -> str:
    fit = solved.fit
    rows = {
        "Ranges": _ranges(solved),
        "Constants": ", ".join(abridged(show_constants(solved, 10), "…")),
        "Events": show_events(solved) if solved.problem.events else "",
        "Estimated error": f"{fit.error:.1e} (relative L{fit.norm})",
        "Network": _network(solved),
    }
    title = "Unfinished solution" if fit.shortfall else "Solution"
    table = [
        f"| {title} | {escaped(_unknowns(solved))} |",
        "| :-- | :-- |",
        *(f"| {name} | {escaped(text)} |" for name, text in rows.items() if text),
    ]
    notes = bullets(solved.problem, *filter(None, (fit.shortfall, *fit.notes)))
    return "\n\n".join([as_formulas(solved.problem), "\n".join(table), notes]).strip()


def show_constants(solved: Solved, digits: int) -> list[str]:
    """As in `k = 0.7 ± 0.012`."""
    spreads = {name: f" ± {spread:.2g}" for name, spread in solved.fit.standard_errors.items()}
    return [
        f"{name} = {value:.{digits}g}{spreads.get(name, '')}"
        for name, value in solved.constants.items()
    ]


def show_events(solved: Solved) -> str:
    """As in `2 events, at t = 1, 2.5`."""
    problem, times = solved.problem, solved.fit.events
    if not times:
        return "no events"
    listed = ", ".join(abridged([f"{own:.10g}" for own in times], "…"))
    name = problem.time or solved.names[0]
    return f"{len(times):,} event{'s' * (len(times) > 1)}, at {name} = {listed}"


def _unknowns(solved: Solved) -> str:
    problem = solved.problem
    variables = [problem.variables[axis] for axis in problem.call_order]
    own = {u.name: u.variables for u in problem.unknowns}
    calls = [
        f"{whole_label(names)}"
        f"({', '.join(stems([v.name for v in variables if v.symbol in own[names[0]]]))})"
        for names in solved.wholes.values()
    ]
    return ", ".join(abridged(calls, "…"))


def _ranges(solved: Solved) -> str:
    bounds = solved.fit.bounds
    if isinstance(solved.fit.network, FarNetwork):
        bounds = tuple(opened(solved.problem, bounds))
    return show_ranges(dict(zip(solved.names, bounds, strict=True)))


def _network(solved: Solved) -> str:
    network = solved.fit.network
    weights = f"{sum(weight.numel() for weight in network.parameters()):,} weights"
    if isinstance(network, MarchedNetwork):
        is_fitted, count = isinstance(network.bases[0], FittedBasis), len(network.bases)
        kind = "fitted patches" if is_fitted else "modes of the box"
        kind = "cells" if solved.fit.norm == 1 else kind
        return f"{count:,} {'slab' if count == 1 else 'slabs'} of {kind} with {weights}"
    if not (count := solved.patches):
        return f"{type(network).__name__} with {weights}"
    patches = "patch" if count == 1 else "patches"
    if isinstance(network, FittedNetwork):
        return f"{count:,} fitted {patches} of degree {network.degree} with {weights}"
    return f"{count:,} {patches} with {weights}"
