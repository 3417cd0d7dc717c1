"""What `symde.compile` returns: a problem's residuals, for use in any training loop."""

from symde.compiler.lower import compile_problem
from symde.compiler.residuals import Residuals
from symde.problem.model import Problem


class Compiled(Residuals):
    """The residuals of a problem, with the problem itself and the code generated for it."""

    def __init__(self, problem: Problem, *, seed: int = 0) -> None:
        super().__init__(compile_problem(problem), seed=seed)
        self.problem = problem

    def __repr__(self) -> str:
        inputs, outputs = ", ".join(self.variables), ", ".join(self.outputs)
        return f"<Compiled ({inputs}) -> ({outputs}), {len(self.terms)} terms>"

    @property
    def source(self) -> str:
        """The generated Python code."""
        return self.program.source
