"""SymPy's functions and logic, as calls of torch or of `runtime`."""

from functools import reduce
from typing import TYPE_CHECKING

import sympy

from symde.compiler.codegen.steps import Step
from symde.errors import ProblemError

if TYPE_CHECKING:
    from symde.compiler.codegen.translation import Translator

# Each table is keyed by the name of a SymPy class.
_SAME_IN_TORCH = "sin cos tan sinh cosh tanh asin acos atan asinh acosh atanh exp log"
_RUNTIME = "sech csch acot erfi gamma polygamma besselj bessely besseli besselk"
_SPECIAL = "airyai airybi airyaiprime airybiprime LambertW elliptic_k elliptic_e"
# Their first argument is a whole number.
WITH_DEGREE = ("legendre", "hermite", "laguerre", "expint")
FUNCTIONS = (
    {name: f"torch.{name}" for name in _SAME_IN_TORCH.split()}
    | {name: f"runtime.{name}" for name in _RUNTIME.split()}
    | {name: f"special.{name}" for name in _SPECIAL.split()}
    | {"sign": "torch.sgn"}
)
REAL_FUNCTIONS = {
    "atan2": "torch.atan2",
    "floor": "torch.floor",
    "ceiling": "torch.ceil",
    "Mod": "torch.remainder",
    "Heaviside": "runtime.heaviside",
}
RECIPROCALS = {"cot": "tan", "sec": "cos", "csc": "sin", "coth": "tanh"}
OF_RECIPROCALS = {
    "asec": "acos",
    "acsc": "asin",
    "acoth": "atanh",
    "asech": "acosh",
    "acsch": "asinh",
}

# The functions with a branch cut on the negative real axis.
CUT = {"log", "arg", "acosh", "besselj", "bessely", "besseli", "besselk"}


def step_of(node: sympy.Basic, translate: "Translator") -> Step:
    name, apply = type(node).__name__, translate.steps.apply
    if name in ("Max", "Min"):
        return _extreme(node, translate)
    if name in ("re", "im"):
        return translate.part("real" if name == "re" else "imag", translate(node.args[0]))
    if name in REAL_FUNCTIONS:
        return apply(REAL_FUNCTIONS[name], *map(translate.tensor, translate.real(node, node.args)))
    if name in WITH_DEGREE:
        degree, x = map(translate, node.args)
        return apply(f"special.{name}", degree, translate.tensor(x))
    if name == "Over":
        raise ProblemError(
            "An integral over a side or a part can stand in an equation or a condition only if "
            "the problem is steady, has two or three space variables, and is given to `solve` with "
            "its default network."
        )
    if not (node.is_Function or node.is_Boolean):
        raise ProblemError(f"{name} is not supported here.")

    arguments = [translate.tensor(translate(argument)) for argument in node.args]
    if name in CUT:
        arguments[-1] = translate.above_cut(arguments[-1])
    first, one = arguments[0], translate.steps.number(1.0)
    if name in FUNCTIONS:
        return apply(FUNCTIONS[name], *arguments)
    if name in RECIPROCALS:
        return apply("/", one, apply(FUNCTIONS[RECIPROCALS[name]], first))
    if name in OF_RECIPROCALS:
        return apply(FUNCTIONS[OF_RECIPROCALS[name]], apply("/", one, first))
    match name:
        case "erf" | "erfc":
            return apply(f"{'runtime' if first.is_complex else 'torch'}.{name}", first)
        case "Abs" | "Marks" | "arg":
            function = "torch.angle" if name == "arg" else "torch.abs"
            return apply(function, first, is_complex=False)
        case "conjugate":
            return apply("torch.conj_physical", first, linear=True)
        case "And" | "Or":
            return reduce(lambda a, b: apply("&" if name == "And" else "|", a, b), arguments)
        case "Not":
            return apply("~", first)
        case "ITE":
            return apply("torch.where", *arguments)
    raise ProblemError(f"The function {name} is not supported.")


def _extreme(node: sympy.Max | sympy.Min, translate: "Translator") -> Step:
    pair, clamp = ("maximum", "min") if isinstance(node, sympy.Max) else ("minimum", "max")
    first, *rest = sorted(translate.real(node, node.args), key=lambda step: step.value is not None)
    result = translate.tensor(first)
    for step in rest:
        name = pair if step.value is None else f"clamp_{clamp}"
        result = translate.steps.apply(f"torch.{name}", result, step)
    return result
