"""One text for each row of a table: in a batch where that can be trusted, and else one by one."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import closing, suppress
from dataclasses import replace
from functools import lru_cache
from hashlib import sha256
from math import inf
from time import monotonic
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from symde.calls.gradients import differentiable, live_binding, watching
from symde.calls.single import is_default
from symde.compiler.binding import Binding, current
from symde.compiler.program import Program
from symde.compiler.timed.members import compile_ensemble
from symde.errors import ConvergenceError, Interrupted, Message, ProblemError, SymdeError
from symde.problem import parameters
from symde.problem.model import Problem
from symde.results.ensemble import Batched, BatchedSolutions
from symde.results.solution import Solution
from symde.results.solutions import Solutions
from symde.training.descent.crew import Crew
from symde.training.ensemble.passes import Batch, Result
from symde.training.limits import Limits
from symde.training.loop import Ledger
from symde.training.progress import Progress, watched_stream
from symde.training.settings import Settings

# With fewer members, a GPU waits for its launches.
GPU_MEMBERS = 20_000
# An error names so many members.
NAMED = 5


class Table:
    """`read` gives the problem for some values, and `solve` its solution within some seconds."""

    def __init__(
        self,
        each: Mapping[str, Any],
        columns: dict[str, NDArray],
        given: Mapping[str, Any],
        read: Callable[[Mapping[str, Any]], Problem],
        solve: Callable[[Mapping[str, Any], float | None], Solution],
    ) -> None:
        self.columns, self.given, self.read, self.solve = columns, given, read, solve
        self.count = len(next(iter(columns.values())))
        self.tensors = {name: own for name in columns if (own := _tensor(each[name])) is not None}
        self.singles: dict[int, Solution] = {}
        self.failures: dict[int, str] = {}

    def values(self, row: int, has_graph: bool = False) -> dict[str, Any]:
        plain = {name: own[row].item() for name, own in self.columns.items()}
        tracked = {name: own[row] for name, own in self.tensors.items() if has_graph}
        return {**self.given, **plain, **tracked}

    def solutions(self, problem: Problem, options: dict[str, Any]) -> Solutions:
        if not is_default(options):
            raise ProblemError("each goes with the default network.")
        shape = Program((), None, (), (), "")
        settings = Settings.read(shape, None, **options)
        device = settings.device
        if options["device"] in (None, "auto") and torch.cuda.is_available():
            is_large = self.count * 30 ** (len(problem.variables) - 1) >= GPU_MEMBERS
            device = torch.device("cuda") if is_large else device
        crew = Crew(device, self._digest(problem))
        with closing(Progress(watched_stream())) as progress:
            limits = Limits.of(device, settings.tol, settings.max_time)
            ledger = Ledger([], 0.0, monotonic() + (settings.max_time or inf), limits, progress)

            def solve(names: list[str]) -> Batched | None:
                batch = self._batch(problem, names, settings.tol, crew, ledger)
                self._one_by_one(batch, crew.alone() if names else crew, ledger)
                return batch

            batch = watching(solve, {**self.given, **self.tensors})
        return self._collected(batch, ledger)

    def _digest(self, problem: Problem) -> bytes:
        """Processes share the members out only if they all have the same."""
        modules = (own for own in self.given.values() if isinstance(own, nn.Module))
        weights = [own.numpy(force=True) for module in modules for own in module.parameters()]
        digest = sha256(f"{problem.text} {problem.numbers}".encode())
        for array in (*self.columns.values(), *weights):
            digest.update(array.tobytes())
        return digest.digest()

    def _batch(
        self, problem: Problem, names: list[str], tol: float | None, crew: Crew, ledger: Ledger
    ) -> Batched | None:
        shared = [name for name in names if name not in self.columns]
        live = live_binding(problem, self.given, shared, Binding())
        numbers = {name: own.to(crew.device) for name, own in live.numbers.items()}
        complex_ = [name for name, own in self.columns.items() if own.dtype == complex]
        for name, column in self.columns.items():
            own = self.tensors[name] if name in names else torch.as_tensor(column)
            own = own.to(crew.device, torch.complex128 if name in complex_ else torch.float64)
            parts = (own.real, own.imag) if own.is_complex() else (own,)
            keys = parameters.parts(name, own.is_complex())
            numbers |= {key: part.clone() for key, part in zip(keys, parts, strict=True)}
        live = replace(live, numbers=numbers)
        try:
            open_ = parameters.opened(
                problem, [*self.columns, *{*shared} & {*problem.numbers}], complex_=complex_
            )
            if open_.variables != problem.variables:
                return None
            if names:
                differentiable(open_, problem, names)
            ensemble = compile_ensemble(open_, self._samples(live))
        except ProblemError:
            return None
        # A given function that fails for some member is left to say so in that member's own solve.
        with suppress(ProblemError):
            batch = Batch(ensemble, live, self.count, tol, bool(names), crew, ledger)
            return self._batched(open_, live, batch.train(), bool(names), ensemble.span)
        return None

    def _samples(self, live: Binding) -> list[Binding]:
        """A few members, and those with the extremes of each parameter."""
        rows = {*np.linspace(0, self.count - 1, 3).astype(int).tolist()}
        for column in self.columns.values():
            rows |= {
                int(f(own)) for own in (column.real, abs(column)) for f in (np.argmin, np.argmax)
            }
        plain = {name: own.detach().cpu() for name, own in live.numbers.items()}
        return [
            replace(
                current(), numbers={k: own[row] if own.ndim else own for k, own in plain.items()}
            )
            for row in sorted(rows)
        ]

    def _batched(
        self, open_: Problem, live: Binding, result: Result, is_tracked: bool, span: Sequence[float]
    ) -> Batched | None:
        blown, name = result.blown.numpy(force=True), (open_.time or open_.variables[0].symbol).name
        for row in np.flatnonzero(~np.isnan(blown)).tolist():
            time = np.interp(blown[row], [0, 1], span)
            self.failures[row] = f"The solution blows up near {name} = {time:.4g}."
        if not result.network:
            return None
        is_real = not any(own.dtype == complex for own in self.columns.values())

        @lru_cache(maxsize=64)
        def problem(row: int) -> Problem:
            if is_real and not is_tracked:
                values = {name: own[row].item() for name, own in self.columns.items()}
                return parameters.closed(open_, parameters.numbers_of(values))
            return self.read(self.values(row))

        errors = result.errors.numpy(force=True)
        return Batched(result.network, errors, open_, live, is_tracked, problem)

    def _one_by_one(self, batch: Batched | None, crew: Crew, ledger: Ledger) -> None:
        """Those that the batch has left. Each gets its solution, or the cause of its failure."""
        left = np.flatnonzero(~np.isfinite(batch.errors)).tolist() if batch else range(self.count)
        rows = [row for row in left if row not in self.failures]
        with ledger.stoppable():
            for done, row in enumerate(() if ledger.stop else rows[crew.rank :: crew.size]):
                ledger.progress.report(f"{done:,} of {len(rows):,} alone", done / len(rows))
                ledger.tick()
                seconds = (
                    max(ledger.deadline - monotonic(), 1e-9) if ledger.deadline < inf else None
                )
                try:
                    self.singles[row] = self.solve(self.values(row, has_graph=True), seconds)
                except SymdeError as error:
                    if isinstance(error, ProblemError) and "no gradient" in str(error):
                        raise
                    self.failures[row] = Message(error.args[0]).marked
        if crew.size > 1:
            fits = {row: own.fit for row, own in self.singles.items()}
            for others, failures in crew.gathered((fits, self.failures)):
                self.failures |= failures
                for row in others.keys() - fits.keys():
                    self.singles[row] = Solution(self.read(self.values(row)), others[row])

    def _collected(self, batch: Batched | None, ledger: Ledger) -> Solutions:
        is_solved = np.isfinite(batch.errors) if batch else np.zeros(self.count, dtype=bool)
        is_solved[[*self.singles]] = True
        rows = np.flatnonzero(is_solved)
        each = {name: own[rows] for name, own in self.columns.items()}
        found: Solutions = (
            BatchedSolutions(batch, self.singles, rows, each)
            if batch
            else Solutions([self.singles[row] for row in rows.tolist()], rows, each)
        )
        if is_solved.all():
            return found
        lines = [f"{self.count - len(rows):,} of the {self.count:,} members have no solution."]
        lines += [Message(ledger.reason).marked] * bool(ledger.stop)
        for row in sorted(self.failures)[:NAMED]:
            values = ", ".join(f"{name} = {own[row]:g}" for name, own in self.columns.items())
            lines.append(f"Row {row} ({values}): {self.failures[row]}")
        lines += [f"And {len(self.failures) - NAMED:,} more."] * (len(self.failures) > NAMED)
        lines += ["This error's `solution` holds the others, and their `rows`."] * bool(len(rows))
        kind = Interrupted if isinstance(ledger.stop, KeyboardInterrupt) else ConvergenceError
        raise kind("\n".join(lines), found if len(rows) else None)


def _tensor(values: Any) -> Tensor | None:
    """A column that needs a gradient, as one tensor."""
    if isinstance(values, list | tuple) and any(getattr(own, "requires_grad", 0) for own in values):
        return torch.stack(
            [torch.as_tensor(own, dtype=torch.float64).reshape(()) for own in values]
        )
    return values if getattr(values, "requires_grad", False) else None
