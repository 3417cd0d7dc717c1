"""Generated source, and the kernels that it defines. No name of the user's gets into it."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import sympy
import torch

from symde.compiler import runtime
from symde.compiler.given import Rule, derivative_of, rule_of
from symde.compiler.layout import Layout
from symde.compiler.program import Kernel, Probe
from symde.compiler.steps import Degree, Step, Steps
from symde.compiler.translation import Translator
from symde.errors import ProblemError, Span
from symde.language.nodes import Coordinate, Given, Value
from symde.problem.model import Problem

HEADER = """\
# x0, x1.. are the variables, and u0, u1.. the network's outputs, in the problem's order.
import torch

from symde.compiler import runtime"""


@contextmanager
def blaming(span: Span) -> Iterator[None]:
    """Point errors at the statement that is being compiled."""
    try:
        yield
    except ProblemError as error:
        raise ProblemError(str(error), span) from None


class Source:
    """The functions generated for one problem."""

    def __init__(self, problem: Problem) -> None:
        self.problem, self.layout = problem, Layout(problem)
        self._namespace: dict[str, Any] = {"torch": torch, "runtime": runtime}
        self._rules: dict[str, Rule] = {}
        self._notes: list[str] = []
        self._functions: list[str] = []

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
            raise ProblemError("A guess or a place must not depend on an unknown.")
        return function.define(name)

    def given(self, node: Given) -> str:
        """The name under which generated code finds this derivative of a given function."""
        index = list(self.problem.functions).index(node.name)
        name = f"given{index}"
        if any(node.orders):
            name += "_d" + "_".join(map(str, node.orders))
        if name not in self._namespace:
            if node.name not in self._rules:
                self._rules[node.name] = rule_of(node.name, self.problem.functions[node.name])
            self._namespace[name] = derivative_of(self._rules[node.name], node.orders)
            self._notes.append(f"# {name}: given function {index}, derivative {node.orders}")
        return name


class Function:
    """One kernel in the making.

    If it is `local`, the numbers at which its values stand are those of its place, and its
    probes are read there.
    """

    def __init__(self, source: Source, *, local: bool = False) -> None:
        self._source, self._local = source, local
        self._steps = Steps()
        self._translate = Translator(self._steps, self._leaf)
        self._probes: dict[Probe, Step] = {}
        self._outputs: list[Step] = []

    @property
    def probes(self) -> tuple[Probe, ...]:
        return tuple(self._probes)

    @property
    def linear(self) -> bool:
        return all(output.degree <= Degree.AFFINE for output in self._outputs)

    def add(self, expression: sympy.Basic) -> int:
        """Add the outputs of an expression, and count them: two if it is complex."""
        step, translate = self._translate(expression), self._translate
        parts = [translate.part(n, step) for n in ("real", "imag")] if step.is_complex else [step]
        self._outputs += map(translate.tensor, parts)
        return len(parts)

    def define(self, name: str) -> Kernel:
        coordinates = [f"x{axis}" for axis in self._source.layout.axis.values()]
        lines = [f"({', '.join(coordinates)}{',' * (len(coordinates) == 1)}) = coordinates"]
        lines += [f"p{i} = probes[{i}]  # {_describe(p)}" for i, p in enumerate(self._probes)]
        return self._source.define(name, lines + self._steps.lines(self._outputs))

    def _leaf(self, node: sympy.Expr) -> Step:
        layout = self._source.layout
        if isinstance(node, Given):
            return self._steps.name(self._source.given(node))
        if isinstance(node, Coordinate):
            return self._translate.tensor(self._steps.number(float(node.name)))
        if not isinstance(node, Value):
            return self._steps.name(f"x{layout.axis[node]}")
        at = (None,) * len(layout.axis) if self._local else layout.point(node)
        parts = [self._probe(probe) for probe in layout.probes(node, at)]
        if len(parts) == 1:
            return parts[0]
        return self._steps.apply("torch.complex", *parts, linear=True, is_complex=True)

    def _probe(self, probe: Probe) -> Step:
        if probe not in self._probes:
            self._probes[probe] = self._steps.name(f"p{len(self._probes)}", Degree.AFFINE)
        return self._probes[probe]


def _describe(probe: Probe) -> str:
    by = "".join(f"x{axis}" * order for axis, order in enumerate(probe.orders))
    at = ", ".join(f"x{axis} = {x!r}" for axis, x in enumerate(probe.at) if x is not None)
    return f"u{probe.field}{'_' + by if by else ''}{' at ' + at if at else ''}"
