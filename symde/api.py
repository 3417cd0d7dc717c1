"""The front doors."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from symde.errors import ConvergenceError, Interrupted
from symde.problem.build import parse

if TYPE_CHECKING:
    import sympy

    from symde.compiler.compiled import Compiled
    from symde.results.solution import Solution


def solve(
    *statements: "str | sympy.Rel",
    given: Mapping[str, Any] | None = None,
    data: Any = None,
    **options: Any,
) -> "Solution":
    """Solve the problem that the statements describe.

    `given` binds names to numbers, callables or `(xs, ys)` tables. `data` holds measurements to
    fit: a mapping of arrays, a DataFrame or the path of a CSV file. `tol` is the relative L2 error
    to reach; without it, the aim is 1e-8 and anything up to 1e-3 is returned. `max_time` limits the
    seconds of training, and `device` says where to train.

    `network="mlp"`, or a module, chooses the classic recipe, with `optimizer`, `widths`,
    `activation`, `epochs`, `points`, `batch_size`, `learning_rate` and `condition_weight`.

    Raises `ProblemError` if the text is at fault, and `ConvergenceError` if training falls short.
    """
    problem = parse(*statements, given=given, data=data)

    # Torch takes a second to import, which a mistake in the text should not wait for.
    from symde.compiler.lower import compile_problem
    from symde.results.solution import Solution
    from symde.training.settings import Settings
    from symde.training.train import train

    program = compile_problem(problem)
    fit = train(program, Settings.read(program, **options))
    if fit.shortfall:
        raise (Interrupted if fit.interrupted else ConvergenceError)(
            fit.shortfall, Solution(problem, fit)
        )
    return Solution(problem, fit)


def compile(
    *statements: "str | sympy.Rel", given: Mapping[str, Any] | None = None, data: Any = None
) -> "Compiled":
    """Generate the problem's torch residuals, for use with any module in any training loop."""
    problem = parse(*statements, given=given, data=data)

    from symde.compiler.compiled import Compiled

    return Compiled(problem)
