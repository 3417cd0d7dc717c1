"""Generated source, and the kernels that it defines. No name of the user's gets into it."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import sympy
import torch

from symde.compiler import runtime
from symde.compiler.binding import parameter
from symde.compiler.callables.given import Rule, as_bound, rule_of
from symde.compiler.callables.solids import function_of
from symde.compiler.codegen import special
from symde.compiler.codegen.breaks import find_breaks
from symde.compiler.codegen.exteriors import with_exteriors
from symde.compiler.codegen.integrals import Peeled, hide_integrals
from symde.compiler.codegen.layouts import layout_of
from symde.compiler.codegen.steps import Degree, Step, Steps
from symde.compiler.codegen.translation import Translator
from symde.compiler.program import Integral, Kernel, Probe
from symde.compiler.recall import Recall
from symde.errors import ProblemError
from symde.language.nodes import Clock, Coordinate, Given, OfSolid, Parameter, Value
from symde.problem.model import Problem

HEADER = """\
# x0, x1.. are the variables, and u0, u1.. the network's outputs, in the problem's order.
import torch

from symde.compiler import runtime
from symde.compiler.codegen import special"""


class Source:
    """The functions generated for one problem, as text and as callables."""

    def __init__(self, problem: Problem) -> None:
        self.problem, self.layout = problem, layout_of(problem)
        self._namespace: dict[str, Any] = {"torch": torch, "runtime": runtime, "special": special}
        self._rules: dict[str, Rule] = {}
        self._parameters: dict[str, str] = {}
        self._clocks: dict[Clock, str] = {}
        self._solids: dict[object, str] = {}
        self._notes: list[str] = []
        self._functions: list[str] = []
        self._positions: dict[object, Kernel] = {}

    def __str__(self) -> str:
        header = "\n".join([HEADER, *([""] if self._notes else []), *self._notes])
        return "\n\n\n".join([header, *self._functions]) + "\n"

    def define(self, name: str, lines: Sequence[str]) -> Kernel:
        text = "\n    ".join([f"def {name}(coordinates, probes):", *lines])
        exec(compile(text, f"<symde {name}>", "exec"), self._namespace)
        self._functions.append(text)
        return self._namespace[name]

    def kernel(self, name: str, expression: sympy.Basic) -> Kernel:
        """The kernel of one known expression."""
        function = Function(self)
        function.add(expression)
        if function.probes:
            raise ProblemError("A guess or a place must not depend on an unknown or an integral.")
        return function.define(name)

    def fresh(self, stem: str) -> str:
        """A name that no function has yet."""
        return f"{stem}{len(self._functions)}"

    def positions(
        self, stem: str, points: Sequence[sympy.Expr], further: Sequence[sympy.Symbol], what: str
    ) -> Kernel:
        """The kernel of several known real numbers. Equal ones share a kernel."""
        key = (stem, tuple(points), tuple(further))
        if key not in self._positions:
            function = Function(self, further=further)
            if sum(map(function.add, points)) > len(points):
                raise ProblemError(f"{what} must be real.")
            if function.probes:
                raise ProblemError(f"{what} must not depend on an unknown or an integral.")
            self._positions[key] = function.define(self.fresh(stem))
        return self._positions[key]

    def breaks(self, integral: Peeled) -> dict[sympy.Expr, float | None]:
        """Where the integrand is not smooth, also because a value leaves the domain."""
        integrand = with_exteriors(self.problem, self.layout, integral.integrand)
        return find_breaks(integral._replace(integrand=integrand), self.layout)

    def given(self, node: Given) -> str:
        """The name under which generated code finds this derivative of a given function."""
        index = list(self.problem.functions).index(node.name)
        name = f"given{index}"
        if any(node.orders):
            name += "_d" + "_".join(map(str, node.orders))
        if isinstance(function := self.problem.functions[node.name], Recall):
            self._namespace[name] = function
        if name not in self._namespace:
            if node.name not in self._rules:
                self._rules[node.name] = rule_of(node.name, self.problem.functions[node.name])
            self._namespace[name] = as_bound(node.name, self._rules[node.name], node.orders)
            self._notes.append(f"# {name}: given function {index}, derivative {node.orders}")
        return name

    def parameter(self, node: Parameter) -> str:
        """The name of the function by which generated code reads it."""
        name = self._parameters.setdefault(node.name, f"parameter{len(self._parameters)}")
        self._namespace[name] = partial(parameter, node.name)
        return name

    def clock(self, node: Clock) -> str:
        """How generated code reads the time, or another number that the march sets."""
        name = self._clocks.setdefault(node, f"clock{len(self._clocks) or ''}")
        self._namespace[name] = node
        return f"{name}.now"

    def solid(self, node: OfSolid) -> str:
        """The name under which generated code finds a function of a solid."""
        key = (node.name, node.orders)
        if key not in self._solids:
            self._solids[key] = name = f"solid{len(self._solids)}"
            self._namespace[name] = function_of(node)
            self._notes.append(f"# {name}: {type(node).__name__}, derivative {node.orders}")
        return self._solids[key]


class Function:
    """One kernel in the making.

    Its coordinates are the variables and then the `further` symbols, and its probes start with
    those given. If it is `local`, its term holds where its unknowns are read, as `u(0, t)` does on
    x = 0, so a probe needs no point of its own. In an `integrand`, all probes are moved.
    """

    def __init__(
        self,
        source: Source,
        *,
        local: bool = False,
        integrand: bool = False,
        further: Sequence[sympy.Symbol] = (),
        probes: Sequence[Probe] = (),
    ) -> None:
        self._source, self._local, self._integrand = source, local, integrand
        self._further = tuple(further)
        self._coordinates = {x: i for i, x in enumerate([*source.layout.axis, *further])}
        self._steps = Steps()
        self._translate = Translator(self._steps, self._leaf)
        self._probes: dict[Probe | Integral, Step] = {}
        self._hidden: dict[sympy.Dummy, sympy.Integral] = {}
        self._integrals: dict[sympy.Integral, list[Step]] = {}
        self._outputs: list[Step] = []
        for probe in probes:
            self._probe(probe)

    @property
    def probes(self) -> tuple[Probe | Integral, ...]:
        return tuple(self._probes)

    @property
    def linear(self) -> bool:
        return all(output.degree <= Degree.AFFINE for output in self._outputs)

    def add(self, expression: sympy.Basic) -> int:
        """Add the outputs of an expression, and count them: two if it is complex."""
        expression, hidden = hide_integrals(expression)
        self._hidden |= hidden
        expression = with_exteriors(self._source.problem, self._source.layout, expression)
        step, translate = self._translate(expression), self._translate
        parts = [translate.part(n, step) for n in ("real", "imag")] if step.is_complex else [step]
        self._outputs += map(translate.tensor, parts)
        return len(parts)

    def define(self, name: str, outputs: Sequence[Step] = ()) -> Kernel:
        """The kernel of some of the outputs, or of all."""
        coordinates = [f"x{index}" for index in range(len(self._coordinates))]
        lines = [f"({', '.join(coordinates)}{',' * (len(coordinates) == 1)}) = coordinates"]
        lines += [f"p{i} = probes[{i}]  # {_describe(p)}" for i, p in enumerate(self._probes)]
        return self._source.define(name, lines + self._steps.lines(outputs or self._outputs))

    def _leaf(self, node: sympy.Expr) -> Step:
        if isinstance(node, Given):
            return self._steps.name(self._source.given(node))
        if isinstance(node, OfSolid):
            return self._steps.name(self._source.solid(node))
        if isinstance(node, Parameter):
            return self._steps.apply(self._source.parameter(node), self._steps.name("x0"))
        if isinstance(node, Clock):
            now, like = (self._steps.name(own) for own in (self._source.clock(node), "x0"))
            return self._steps.apply("runtime.constant", now, like)
        if isinstance(node, Coordinate):
            return self._translate.tensor(self._steps.number(float(node.name)))
        if node in self._coordinates:
            return self._steps.name(f"x{self._coordinates[node]}")
        if isinstance(node, Value):
            parts = [self._probe(probe) for probe in self._probes_of(node)]
        elif node in self._hidden:
            parts = self._integral(self._hidden[node])
        else:
            raise ProblemError("A jump cannot be differentiated under an integral.")
        if len(parts) == 1:
            return parts[0]
        return self._steps.apply("torch.complex", *parts, linear=True, is_complex=True)

    def _probes_of(self, value: Value) -> tuple[Probe, ...]:
        layout = self._source.layout
        if not (self._integrand or layout.is_shifted(value)):
            return layout.probes(value, layout.here if self._local else layout.point(value))
        arguments = layout.arguments(value)
        point = [arguments.get(axis, symbol) for symbol, axis in layout.axis.items()]
        what = f"The arguments of {value.name}"
        moved = self._source.positions("moved", point, self._further, what)
        return layout.probes(value, layout.here, moved)

    def _integral(self, node: sympy.Integral) -> list[Step]:
        """The step of a real integral, or those of the two parts of a complex one."""
        if node not in self._integrals:
            source, integral, further = self._source, Peeled.of(node), self._further
            inner = Function(source, integrand=True, further=(*further, integral.dummy))
            inner.add(integral.integrand)
            limits = source.positions("limits", integral[2:], further, "The limits of an integral")
            found = source.breaks(integral)
            breaks = source.positions("breaks", [*found], further, "Kinks") if found else None
            self._integrals[node] = []
            for output in inner._outputs:
                kernel = inner.define(source.fresh("integrand"), [output])
                probe = Integral(kernel, inner.probes, limits, breaks, tuple(found.values()))
                self._integrals[node].append(self._probe(probe, output.degree))
        return self._integrals[node]

    def _probe(self, probe: Probe | Integral, degree: Degree = Degree.AFFINE) -> Step:
        if probe not in self._probes:
            self._probes[probe] = self._steps.name(f"p{len(self._probes)}", degree)
        return self._probes[probe]


def _describe(probe: Probe | Integral) -> str:
    if isinstance(probe, Integral):
        return f"the integral of {probe.kernel.__name__} between {probe.limits.__name__}"
    by = "".join(f"x{axis}" * order for axis, order in enumerate(probe.orders))
    at = ", ".join(f"x{axis} = {x!r}" for axis, x in enumerate(probe.at) if x is not None)
    at = probe.moved.__name__ if probe.moved else at
    return f"u{probe.field}{'_' + by if by else ''}{' at ' + at if at else ''}"
