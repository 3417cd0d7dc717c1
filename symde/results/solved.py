"""A problem with its trained network: what calls, grids and pictures all read from."""

import copy
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import sympy
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from symde.compiler.binding import current
from symde.compiler.callables.witness import Witness
from symde.compiler.expression import compile_expression
from symde.compiler.layout import Layout
from symde.compiler.program import Probe
from symde.compiler.tested.boxes import over_boxes
from symde.errors import ProblemError
from symde.language.nodes import SWITCHES, Given, Over, find
from symde.networks.far import FarNetwork
from symde.networks.fitted import FittedBasis, FittedNetwork
from symde.networks.marched import MarchedNetwork
from symde.networks.narrow import NarrowNetwork
from symde.networks.patches import PatchNetwork, Pointwise
from symde.networks.swept import SweptNetwork
from symde.problem.model import Exterior, Problem
from symde.results.constants import put_in, with_known_domain
from symde.results.domain import Domain
from symde.results.evaluation import Evaluator, Read
from symde.results.places import Place, places
from symde.results.sampling import Bounds
from symde.results.vectors import shape_of, wholes
from symde.results.window import window
from symde.training.fit import Fit
from symde.training.fitted.space import node_points


@dataclass(frozen=True)
class Reading:
    """An expression on the network. It depends on the `axes`, which stand in the order of calls."""

    expression: sympy.Expr
    function: Callable[[Tensor], Tensor]
    axes: tuple[int, ...]
    places: tuple[Place, ...]
    is_complex: bool
    # A quicker `function` for one point, if all that it reads lies at that point.
    pointwise: Callable[[Tensor], Tensor] | None = None
    # That of a vector or a matrix, whose `expression` is a flat tuple, and whose values have it
    # after the point's axis.
    shape: tuple[int, ...] = ()

    def __call__(self, points: Tensor) -> list[Tensor]:
        return [self.function(points)]


def _narrowed(problem: Problem, fit: Fit) -> Fit:
    """Fitted patches end with the region, and a function of fewer variables does not."""
    layout, network = Layout(problem), fit.network
    axes = {
        field: own
        for name, own in layout.axes_of.items()
        for field in layout.fields_of[name]
        if 0 < len(own) < len(layout.axis)
    }
    if not (axes and type(network) is FittedNetwork):
        return fit
    nodes = node_points(network.mesh, network.degree)
    return replace(fit, network=NarrowNetwork(network, axes, nodes))


class Solved:
    """`functions` names the unknowns that have variables, and `constants` holds the others.

    Both go by component. `wholes` lists the functions by the vector or the family that they form.
    """

    def __init__(self, problem: Problem, fit: Fit) -> None:
        fit = _narrowed(problem, fit)
        self.problem, self.fit, self.witness = problem, fit, Witness(current().calls)
        self.names = [variable.name for variable in problem.variables]
        self.functions = [unknown.name for unknown in problem.unknowns if unknown.variables]
        self.wholes = wholes(self.functions)
        self._fields = Layout(problem).fields_of
        self.constants = self._read_constants()
        self._numbers = {name: _number(value) for name, value in self.constants.items()}
        self._settled = with_known_domain(problem, self._numbers)
        self.domain = Domain(self._settled, fit)
        self.evaluate = Evaluator(self._settled, fit.network, self.domain)

    def on(self, network: nn.Module, exteriors: tuple[Exterior, ...]) -> "Solved":
        """With a network whose weights have a graph. The constants are then read from it too."""
        live = copy.copy(self)
        live.fit, live._numbers = _narrowed(self.problem, replace(self.fit, network=network)), {}
        live._settled = replace(self._settled, exteriors=exteriors)
        live.evaluate = Evaluator(self._settled, live.fit.network, self.domain, is_tracked=True)
        return live

    @property
    def patches(self) -> int:
        """How many the network has, which is none unless it is made of them."""
        network = self.fit.network
        if isinstance(network, MarchedNetwork):
            return len(network.bases)
        return len(network.weights) if isinstance(network, PatchNetwork | FittedNetwork) else 0

    @cached_property
    def window(self) -> Bounds:
        """The box, with each infinite end drawn in to where the solution has settled."""
        return window(self.problem, self.fit.bounds, self.table)

    def unknowns(self, points: Tensor) -> list[Tensor]:
        """Each unknown function (point,) at points (point, variable), which are not checked."""
        return self._values(self.functions, points)

    def whole_unknowns(self, points: Tensor) -> list[Tensor]:
        """As `unknowns`, with the components of each of the `wholes` along the last axes."""
        columns = self.fit.network(points).reshape(len(points), -1)
        return [
            self.picked(names, columns).reshape(len(points), *self.shapes[whole])
            for whole, names in self.wholes.items()
        ]

    @cached_property
    def shapes(self) -> dict[str, tuple[int, ...]]:
        return {whole: shape_of(names) for whole, names in self.wholes.items()}

    def picked(self, names: Sequence[str], columns: Tensor) -> Tensor:
        """Shape: (point, name)."""
        fields = [self._fields[name] for name in names]
        real = columns[:, [own[0] for own in fields]]
        if all(len(own) == 1 for own in fields):
            return real
        is_complex = real.new_tensor([len(own) - 1 for own in fields])
        return torch.complex(real, columns[:, [own[-1] for own in fields]] * is_complex)

    @cached_property
    def variables_of(self) -> dict[str, tuple[sympy.Symbol, ...]]:
        return {own.name: own.variables for own in self.problem.unknowns if own.variables}

    def unknowns_at(self, point: Sequence[float]) -> list[Any]:
        """As `unknowns`, for one point and as numbers."""
        if not isinstance(self.fit.network, PatchNetwork):
            return [value.item() for value in self.evaluate.at(self.unknowns, point)]
        values = self.fit.network.at(point, [0] * len(point)).tolist()
        return [
            values[fields[0]] if len(fields) == 1 else complex(*(values[i] for i in fields))
            for fields in (self._fields[name] for name in self.functions)
        ]

    def reading(self, expression: sympy.Expr) -> Reading:
        """Compile an expression in the problem's names, with the constants as they were found."""
        names = {own.name for own in find(expression, Given)}
        own, guarded = self._reading(expression), partial(self.witness.guarded, names)
        pointwise = own.pointwise and guarded(own.pointwise)
        return replace(own, function=guarded(own.function), pointwise=pointwise)

    def _reading(self, expression: sympy.Expr) -> Reading:
        expression = put_in(expression, self._numbers)
        # Lines of Gauss points follow neither fitted patches nor a jump along a curve.
        curves = (own for own in find(expression, *SWITCHES) if len(own.free_symbols) > 1)
        if self._is_meshed or any(True for _ in curves):
            expression = over_boxes(self._settled, expression)
        limits = (at for own in find(expression, sympy.Integral) for at in own.limits[0])
        if isinstance(self.fit.network, FarNetwork) and any(at.is_infinite for at in limits):
            raise ProblemError("Beside a region, an integral along an axis needs finite limits.")
        if find(expression, Over):
            return self._with_integrals(expression)
        compiled = compile_expression(self._settled, expression)
        probes = tuple(
            replace(probe, at=self.evaluate.pin(probe.at)) if isinstance(probe, Probe) else probe
            for probe in compiled.probes
        )
        compiled, network = replace(compiled, probes=probes), self.fit.network
        is_local = all(isinstance(p, Probe) and not p.moved and {*p.at} == {None} for p in probes)
        alone = Pointwise(network) if isinstance(network, PatchNetwork) else network
        return Reading(
            expression,
            partial(compiled, network),
            tuple(axis for axis in self.problem.call_order if axis in compiled.axes),
            tuple(places(self._settled, self.fit.network, expression)),
            compiled.is_complex,
            partial(compiled, alone) if is_local else None,
        )

    @property
    def _is_meshed(self) -> bool:
        network = self.fit.network
        own = network.bases[0] if isinstance(network, MarchedNetwork) else network
        return isinstance(own, FittedNetwork | FittedBasis | SweptNetwork)

    def _with_integrals(self, expression: sympy.Expr) -> Reading:
        from symde.results.integrals import hidden

        problem, network = self._settled, self.fit.network
        plain, axes = (
            hidden(expression, problem, self.fit),
            Layout(problem).axes(expression.free_symbols),
        )
        compiled = replace(compile_expression(problem, plain.expression, plain.symbols), axes=axes)
        return Reading(
            expression,
            lambda points: compiled(network, plain.appended(points)),
            tuple(axis for axis in problem.call_order if axis in axes),
            tuple(places(problem, network, plain.expression)),
            compiled.is_complex,
        )

    def table(self, points: NDArray) -> dict[str, NDArray]:
        """Each unknown function at points (point, variable), with NaN outside the region."""
        found = self._masked(self.whole_unknowns, (), points)
        columns = (
            column for own in found for column in own.reshape(len(own), math.prod(own.shape[1:])).T
        )
        names = (name for own in self.wholes.values() for name in own)
        return dict(zip(names, columns, strict=True))

    def column(self, reading: Reading, points: NDArray) -> NDArray:
        """As `table`, for an expression."""
        # What is read only at the point itself needs no check beside the mask.
        return self._masked(reading, () if reading.pointwise else reading.places, points)[0]

    def unchecked(self, source: str | Reading, points: NDArray) -> NDArray:
        """An unknown or an expression at points of the mesh, whose sides may miss the region's."""
        read = partial(self._values, [source]) if isinstance(source, str) else source
        arguments = dict(enumerate(points.clip(*np.array(self.domain.bounds).T).T))
        return self.evaluate(read, arguments, self.problem.call_order, ())[0]

    def _masked(self, read: Read, where: Sequence[Place], points: NDArray) -> list[NDArray]:
        inside = self.inside(points)
        arguments = dict(enumerate(points[inside].T))
        columns = []
        for found in self.evaluate(read, arguments, self.problem.call_order, where):
            columns.append(np.full((len(points), *found.shape[1:]), np.nan * found.dtype.type(1)))
            columns[-1][inside] = found
        return columns

    def inside(self, points: NDArray) -> NDArray:
        """As the domain's mask. A mesh tells far sooner than the distance from a file's solid."""
        network = self.fit.network
        if not (self.problem.given_solids and isinstance(network, FittedNetwork)):
            return self.domain.mask(points)
        inside, unsure = network.locator.verdicts(points)
        inside[unsure] = self.domain.mask(points[unsure])
        return inside

    def _read_constants(self) -> dict[str, Any]:
        names = [name for name in self._fields if name not in self.functions]
        if not names:
            return {}
        box = Evaluator(self.problem, self.fit.network, Domain(self.problem, self.fit))
        return dict(zip(names, box(partial(self._values, names), {}, (), ()), strict=True))

    def _values(self, names: Sequence[str], points: Tensor) -> list[Tensor]:
        columns = self.fit.network(points).reshape(len(points), -1).unbind(1)
        return [
            columns[fields[0]] if len(fields) == 1 else torch.complex(*(columns[i] for i in fields))
            for fields in (self._fields[name] for name in names)
        ]


def _number(value: complex) -> sympy.Expr:
    """With every digit of the float."""
    return sympy.Float(value.real, 17) + sympy.I * sympy.Float(value.imag, 17)
