"""What `symde.compile` returns: a problem's residuals, for use in any training loop."""

from contextlib import suppress

from symde.compiler.form import UnfitError
from symde.compiler.lower import compile_problem
from symde.compiler.program import Program
from symde.compiler.residuals import Residuals
from symde.problem.model import Problem


def _program(problem: Problem) -> Program:
    if problem.system:
        from symde.compiler.timed.families import compile_system
        from symde.compiler.timed.sums import with_terms

        with suppress(UnfitError):
            return with_terms(compile_system(problem, problem.system))
    return compile_problem(problem)


class Compiled(Residuals):
    """The residuals of a problem, with the problem itself and the code generated for it."""

    def __init__(self, problem: Problem, *, seed: int = 0) -> None:
        super().__init__(_program(problem), seed=seed)
        self.problem = problem

    def __repr__(self) -> str:
        inputs, outputs = ", ".join(self.variables), ", ".join(self.outputs)
        return f"<Compiled ({inputs}) -> ({outputs}), {len(self.terms)} terms>"

    @property
    def source(self) -> str:
        """The generated Python code."""
        return self.program.source
