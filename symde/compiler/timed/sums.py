"""The residuals of coupled ODEs, as sums of their batches."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache, partial

import numpy as np
import torch
from torch import Tensor

from symde.compiler.evolution import Coupled
from symde.compiler.program import Place, Probe, Program, Term


class Sums:
    def __init__(self, coupled: Coupled, device: torch.device) -> None:
        tensor, batches = partial(torch.as_tensor, device=device), coupled.batches
        self.size, self._entries = coupled.start.shape[1], tensor(coupled.entries)
        self.batches = [(b.kernel, tensor(b.entries), [*tensor(b.numbers)]) for b in batches]
        self.rows = tensor(np.concatenate([coupled.rows, *(own.rows for own in batches)]))
        self._factors = tensor(np.concatenate([coupled.factors, *(own.factors for own in batches)]))

    def __call__(self, times: Tensor, laid: Tensor) -> Tensor:
        """Shapes: (time, 1) and (time, entry), to (time, row)."""
        terms = [laid[:, self._entries]]
        for kernel, entries, numbers in self.batches:
            (values,) = kernel([times, *numbers], laid[:, entries].unbind(1))
            terms.append(values.expand(len(times), entries.shape[1]))
        weighted = (torch.cat(terms, 1) * self._factors).to(laid.dtype)
        return laid.new_zeros(len(times), self.size).index_add_(1, self.rows, weighted)


def with_terms(program: Program) -> Program:
    """The program of a march, with its equations and its initial values as terms."""
    evolution = program.evolution
    assert evolution
    coupled = evolution.equations
    assert isinstance(coupled, Coupled)
    sums, size = cache(partial(Sums, coupled)), len(program.fields)
    orders = np.array([own.orders[0] for own in program.fields])
    levels = np.arange(orders.max() + 1)[:, None]
    read, given = np.flatnonzero(levels <= orders), np.flatnonzero(levels < orders)

    def probes(entries: np.ndarray, at: float | None) -> tuple[Probe, ...]:
        return tuple(Probe(own % size, (own // size,), (at,)) for own in entries.tolist())

    def equations(coordinates: Sequence[Tensor], values: Sequence[Tensor]) -> tuple[Tensor, ...]:
        columns = torch.stack([*values], 1)
        laid = columns.new_zeros(len(columns), levels.size * size)
        laid = laid.index_copy(1, torch.as_tensor(read, device=laid.device), columns)
        return sums(laid.device)(coordinates[0][:, None], laid).unbind(1)

    def conditions(_: Sequence[Tensor], values: Sequence[Tensor]) -> tuple[Tensor, ...]:
        columns = torch.stack([*values], 1)
        return (columns - columns.new_tensor(coupled.start.ravel()[given])).unbind(1)

    start, initial = evolution.start, probes(given, evolution.start)
    labels = tuple(
        f"{program.fields[own.field].unknown}{chr(39) * own.orders[0]}({start:g})"
        for own in initial
    )
    is_linear = not any(len(own.entries) for own in coupled.batches)
    terms = (
        Term(equations, probes(read, None), Place((None,)), evolution.labels, is_linear, False),
        Term(conditions, initial, Place((start,)), labels, True, True),
    )
    return replace(program, terms=terms, evolution=None)
