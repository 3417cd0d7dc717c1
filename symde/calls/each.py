"""One text for each row of a table: in a batch where that can be trusted, and else one by one."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import closing, suppress
from copy import deepcopy
from dataclasses import replace
from functools import lru_cache, partial
from hashlib import sha256
from math import inf
from os import urandom
from time import monotonic
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from symde.calls.gradients import (
    as_column,
    differentiable,
    live_binding,
    needs_gradient,
    split,
    tracked_names,
    watching,
)
from symde.calls.single import is_default
from symde.compiler.binding import Binding, current
from symde.compiler.program import Program
from symde.compiler.timed.members import compile_ensemble
from symde.errors import ConvergenceError, Interrupted, Message, ProblemError, SymdeError, mention
from symde.problem import parameters
from symde.problem.model import Problem, Table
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


class Members:
    """`read` gives the problem for some values, and `solve` its solution, with some options."""

    def __init__(
        self,
        each: Mapping[str, Any],
        columns: dict[str, NDArray],
        given: Mapping[str, Any],
        read: Callable[[Mapping[str, Any]], Problem],
        solve: Callable[..., Solution],
    ) -> None:
        self.columns, self.given, self.read, self.solve = columns, given, read, solve
        self.count = len(next(iter(columns.values())))
        self.tensors = {
            name: as_column(each[name]) for name in columns if needs_gradient(each[name])
        }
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
        crew = Crew(device, partial(self._digest, problem, options))
        with closing(Progress(watched_stream())) as progress:
            limits = Limits.of(device, settings.tol, settings.max_time)
            ledger = Ledger([], 0.0, monotonic() + (settings.max_time or inf), limits, progress)

            def solve(names: list[str]) -> Batched | None:
                batch = self._batch(problem, names, settings.tol, crew, ledger)
                self._one_by_one(batch, crew.alone() if names else crew, ledger)
                return batch

            batch = watching(solve, {**self.given, **self.tensors})
        return self._collected(batch, ledger)

    def _digest(self, problem: Problem, options: dict[str, Any]) -> bytes:
        """Processes share the members out only if they are known to have the same."""
        modules = [own for own in problem.functions.values() if isinstance(own, nn.Module)]
        tables = [own for own in problem.functions.values() if isinstance(own, Table)]
        parts = (vars(own).items() for module in modules for own in module.modules())
        plain = [value for own in parts for name, value in own if not name.startswith("_")]
        is_hidden = any(isinstance(own, Tensor) or callable(own) for own in plain)
        if is_hidden or problem.given_solids or len(modules + tables) < len(problem.functions):
            return urandom(32)
        tracked = tracked_names({**self.given, **self.tensors})
        stated = problem.text, problem.numbers, problem.measurements, tables, modules, plain
        digest = sha256(repr((stated, options["tol"], [*self.columns], tracked)).encode())
        weights = (own for module in modules for own in module.state_dict().values())
        for array in (*self.columns.values(), *(own.cpu().double().numpy() for own in weights)):
            digest.update(array.tobytes())
        return digest.digest()

    def _batch(
        self, problem: Problem, names: list[str], tol: float | None, crew: Crew, ledger: Ledger
    ) -> Batched | None:
        shared = [name for name in names if name not in self.columns]
        live = live_binding(problem, self.given, shared, Binding())
        numbers = {name: own.to(crew.device) for name, own in live.numbers.items()}
        for name, column in self.columns.items():
            if column.dtype == complex and not column.imag.all():
                return None  # The real rows are problems of another kind.
            own = self.tensors[name] if name in names else torch.as_tensor(column)
            numbers |= split(name, own.to(crew.device))
        live = replace(live, numbers=numbers)
        try:
            open_ = parameters.opened(problem, [*self.columns, *{*shared} & {*problem.numbers}])
            if open_.variables != problem.variables:
                return None
            if names:
                differentiable(open_, problem, names)
            with live.shaken():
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
        # Rows from all over go first: if they are refused alike, the text is at fault.
        ahead = [*dict.fromkeys(rows[:: max(len(rows) // 2, 1)] + rows[-1:])]
        rows, refusals = [*dict.fromkeys(ahead + rows)], list[str]()
        with ledger.stoppable():
            for done, row in enumerate(() if ledger.stop else rows[crew.rank :: crew.size]):
                ledger.progress.report(f"{done:,} of {len(rows):,} alone", done / len(rows))
                ledger.tick()
                seconds = (
                    max(ledger.deadline - monotonic(), 1e-9) if ledger.deadline < inf else None
                )
                device = {"device": crew.device} if crew.size > 1 else {}
                try:
                    self.singles[row] = self.solve(
                        self.values(row, True), max_time=seconds, **device
                    )
                except SymdeError as error:
                    self.failures[row] = Message(error.args[0]).marked
                    refusals += [str(error)] * isinstance(error, ProblemError)
                    is_alike = len(refusals) == done + 1 == len(ahead) and len({*refusals}) == 1
                    if is_alike and not batch and crew.size == 1:
                        raise
        if crew.size > 1:
            own_fits = ((row, own.fit) for row, own in self.singles.items())
            fits = {row: replace(fit, network=deepcopy(fit.network).cpu()) for row, fit in own_fits}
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
        lines += [f"For the others, {mention('keep', 'take `solution` from this error')}."] * bool(
            len(rows)
        )
        kind = Interrupted if isinstance(ledger.stop, KeyboardInterrupt) else ConvergenceError
        raise kind("\n".join(lines), found if len(rows) else None)
