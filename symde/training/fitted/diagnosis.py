"""Why a solve on fitted patches failed, or cannot be trusted yet."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from symde.compiler.form import Law, Load
from symde.errors import ConvergenceError
from symde.meshing.simplex import Array
from symde.training import findings
from symde.training.fitted.solver import Solved
from symde.training.fitted.space import State
from symde.training.fitted.squares import effects, misfits

# A misfit above this is more than the rounding of numbers that were typed in.
CONTRADICTION = 1e-4
# And one above this is more than poor resolution.
GROSS = 0.1
# A misfit that keeps more than this part of itself from one solve to the next will not go away.
STUCK = 0.8


def require_sound(solved: Solved) -> None:
    """Raise unless Newton's method has converged, on equations that have one solution."""
    space, equations = solved.state.space, solved.system.equations
    fields = space.parts.program.fields
    if solved.free is not None and (solved.converged or equations.linear):
        sizes = space.sizes(solved.free)[: len(fields)]
        name = fields[field := int(sizes.argmax())].unknown
        rest = equations.residual(solved.state.vector) * solved.system.pattern.mask
        loads = equations.residual(equations.placed(space.blank())) * solved.system.pattern.mask
        if equations.linear and rest.abs().sum() > CONTRADICTION * loads.abs().sum():
            raise ConvergenceError(
                f"{findings.CONTRADICTORY} The sources and the fluxes of {name} may not balance."
            )
        values = space.nodal(solved.free)[field][space.present[:, field]]
        is_level = np.ptp(values) < 1e-3 * np.abs(values).max()
        raise ConvergenceError(
            findings.free_level(name, f"mean({name})") if is_level else findings.free_mode(name)
        )
    if solved.converged:
        return
    if equations.linear:
        # No step is accepted if the multipliers take the whole load, and leave only rounding.
        vector = solved.state.vector
        rest = equations.residual(vector).where(solved.system.pattern.mask, 0.0)
        stepped = State(space, vector - solved.inverse.solve(rest))
        if Signs.of(replace(solved, state=stepped)).misfit > GROSS:
            raise ConvergenceError(findings.CONTRADICTORY)
    if solved.refusal:
        raise ConvergenceError(str(solved.refusal))
    for integrand in equations.integrands:
        for (field, _), output in integrand(
            integrand.site.read(solved.state.vector, integrand.keys)
        ).items():
            if (odd := ~output.isfinite().expand(integrand.site.shape)).any():
                pairs = zip(space.parts.program.axes, integrand.site.coordinates, strict=True)
                place = ", ".join(f"{axis.name} = {float(x[odd][0]):.6g}" for axis, x in pairs)
                raise ConvergenceError(findings.no_value(_label(solved, field), place))
    if not np.isfinite(equations.values).all():
        raise ConvergenceError("A condition has no real value on some of its side.")
    if equations.linear:
        raise ConvergenceError(findings.free_mode(fields[int(solved.response.argmax())].unknown))
    raise findings.StalledError(
        findings.unconverged(f"`{_label(solved, 0)}` is not met", fields[0].unknown)
    )


def _label(solved: Solved, field: int) -> str:
    form = solved.state.space.form
    if form.is_squared:
        return form.laws[0].rows.labels[0]
    pieces: list[Law | Load] = [*form.laws, *form.loads]
    pairs = (pair for own in pieces for pair in zip(own.tests, own.rows.labels, strict=True))
    labels = dict(pairs)
    return labels.get(field, form.laws[0].rows.labels[0])


@dataclass(frozen=True)
class Signs:
    """What must agree between two solves besides the solution, and what must vanish.

    The `response` to a general load measures the inverse of the slopes. The `misfit` is that of
    conditions which are more than the equations take, and must hold by themselves. Least
    squares leaves a `residual`, which has an `effect` on the solution.
    """

    response: Array
    misfit: float
    names: list[str]
    residual: float = 0.0
    effect: float = 0.0

    @classmethod
    def of(cls, solved: Solved) -> Self:
        space, vector = solved.state.space, solved.state.vector
        sizes, form = space.sizes(vector), space.form
        found = [
            sizes[own] / max(solved.heights[field], sizes[own], 1e-300)
            for own, field in form.multipliers
            if space.parts.program.eigenvalue is None and not form.is_squared
        ]
        norms = []
        if form.is_squared:
            left = misfits(solved.system.equations.squares, vector)
            norms = np.linalg.norm(
                [left, effects(solved.system.equations.gauge, left)], axis=1
            ).tolist()
        for outflow in solved.system.equations.outflows:
            conditions = [own for own, _ in outflow.rim.weak for _ in own.rows.labels]
            if outflow.has_surplus:
                misses = outflow.misses(outflow.site.read(vector, outflow.keys))
                for condition, miss in zip(conditions, misses.values(), strict=True):
                    if condition.fixes:
                        mean = (
                            miss.square() * outflow.site.measure
                        ).sum() / outflow.site.measure.expand_as(miss).sum()
                        found.append(float(mean.sqrt()) / max(sizes[condition.fixes[0]], 1e-300))
        response = solved.response * [own in form.diffusing for own in range(len(solved.response))]
        return cls(
            response / (solved.heights[response.argmax()] or 1.0),
            max(found, default=0.0),
            [own.unknown for own in space.parts.program.fields],
            *norms,
        )

    def error(self, before: "Signs") -> float:
        """What the misfit and the residual stand for. One that no longer falls is no ripple."""
        is_stuck = self.residual > STUCK * before.residual
        return max(self.misfit, self.effect, self.residual * is_stuck)

    def doubt(self, before: "Signs", apart: float, doubts: int) -> str | None:
        """Why this solve may be wrong, however near it is to the one before.

        After earlier `doubts`, the responses must agree more closely, or chance would do it.
        """
        if self.misfit > max(CONTRADICTION, min(30 * apart, GROSS), STUCK * before.misfit):
            raise ConvergenceError(
                f"{findings.CONTRADICTORY} The nearest function misses them by "
                f"{self.misfit:.0e} of their size."
            )
        if self.residual > max(CONTRADICTION, min(300 * apart, GROSS), STUCK * before.residual):
            raise ConvergenceError(
                "No smooth function meets the equations and conditions: the nearest misses them "
                f"by {min(self.residual, 1):.0e} of their size. Either they contradict each other, "
                "or the solution is too rough somewhere."
            )
        new, old = self.response.max(), before.response.max()
        if not max(new, old) <= (1 + 4.0 ** -min(doubts, 4)) * min(new, old):
            return findings.free_mode(self.names[int(self.response.argmax())])
        return None
