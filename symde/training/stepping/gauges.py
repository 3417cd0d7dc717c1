"""What the guards read on one solved slab, and the state at any moment in it."""

from collections.abc import Mapping
from functools import cache, cached_property, partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from symde.compiler.evolution import Coupled
from symde.compiler.switched import Reading, Restart, Switched
from symde.networks.features import Array
from symde.networks.marched import MarchedNetwork, Slab, legendre_table
from symde.training.stepping import endings
from symde.training.stepping.radau import Radau
from symde.training.stepping.stages import Step, Stepper

# The relative error of a reading, and the change by which its effect is measured.
ROUNDING, NUDGE = 2e-15, 1e-9

# By field and order, those of each rule in turn.
Changes = Mapping[tuple[int, int], list[Any]]


@cache
def _tables(rule: Radau) -> tuple[Array, Array, Array]:
    """The start and the nodes, their barycentric weights, and the polynomials there."""
    points = np.append(0.0, rule.nodes)
    weights = 1 / (points[:, None] - points + np.eye(len(points))).prod(axis=1)
    return points, weights, legendre_table(points, len(points))


def between(rule: Radau, shares: Array) -> Array:
    """From values at the start and at the nodes, to those at some shares. Shape: (share, node)."""
    points, weights, _ = _tables(rule)
    terms = weights / (shares[:, None] - points + 1e-200)
    return terms / terms.sum(axis=1, keepdims=True)


def moved(rule: Radau, series: Tensor, start: float, stretch: float) -> Tensor:
    """The same polynomials, on a slab that is placed in their own."""
    points, _, table = _tables(rule)
    matrix = rule.series.numpy(force=True) @ between(rule, start + stretch * points) @ table
    matrix[:, 0] = np.eye(len(points))[0]  # A constant stays exactly what it is.
    return torch.as_tensor(matrix, device=series.device) @ series


class Gauge:
    """Shares count from the `time` at which the step starts."""

    def __init__(self, switched: Switched, stepper: Stepper, step: Step, time: float) -> None:
        self.switched, self.stepper, self.step, self.time = switched, stepper, step, time
        self.rule, self.length = stepper.rule, step.length
        self._range = stepper.course.axis.low, stepper.course.axis.high
        self.is_ordinary = isinstance(switched.equations, Coupled)

    @cached_property
    def jets(self) -> Array:
        """At the start and at the nodes. Shape: (node, order, entry)."""
        stepper, stages = self.stepper, self.step.stages
        inner = torch.stack(stages.jets(), 1).numpy(force=True)
        # What is no part of the state may jump from slab to slab.
        first = (self.rule.opening.numpy(force=True) @ inner.reshape(len(inner), -1)).reshape(
            inner.shape[1:]
        )
        orders = stepper.orders if self.is_ordinary else stepper.space.spread(stepper.orders).cpu()
        is_state = np.arange(len(first) - 1)[:, None] < np.asarray(orders)
        np.copyto(first[:-1], stages.state.numpy(force=True), where=is_state)
        return np.concatenate([first[None], inner])

    @cached_property
    def table(self) -> Array:
        """The readings. Shape: (node, reading)."""
        readings: Any = self.switched.readings
        if self.is_ordinary:
            return self.jets.reshape(len(self.jets), -1)[:, readings]
        times = self.time + self.length * _tables(self.rule)[0]
        points = self.step.series.new_tensor([own.low for own in self.stepper.course.program.axes])
        points = points.repeat(len(times), 1)
        points[:, self.stepper.course.program.time] = points.new_tensor(times)
        columns = [own(self._network, points).numpy(force=True) for own in readings]
        return np.array(columns).reshape(-1, len(times)).T

    @cached_property
    def _network(self) -> MarchedNetwork:
        space, axis = self.stepper.space, self.stepper.course.program.time
        assert axis is not None
        weights, edges = space.weights(self.step.series), self.time + np.array([0, self.length])
        return MarchedNetwork(axis, edges, [Slab(space.basis, weights, weights[:0])])

    def readings(self, shares: Array) -> Array:
        return between(self.rule, shares) @ (self.table - self.table[0]) + self.table[0]

    def guards(self, shares: Array) -> Array:
        """Shape: (share, guard)."""
        times = (self.time + self.length * shares).clip(*self._range)
        return outputs(self.switched.guards, times, self.readings(shares))

    def rounding(self) -> Array:
        """What rounding does to each guard, whose terms may be far larger than itself."""
        times, table = self.time + self.length * _tables(self.rule)[0], self.table
        nudges = 1 + NUDGE * np.cos(2.4 * np.arange(1, table.shape[1] + 1))
        times = np.append(times, times * (1 - NUDGE)).clip(*self._range)
        both = times, np.concatenate([table, table * nudges])
        plain, nudged = outputs(self.switched.guards, *both).reshape(2, len(table), -1)
        # A guard may jump at a node or two.
        return np.fmax(np.sort(np.abs(nudged - plain), axis=0)[-3], 0) * (ROUNDING / NUDGE)

    def state(self, share: float, changes: Changes) -> Tensor:
        """The changes read what was before them. Several of one value build on each other."""
        at, jets, time = np.array([share]), self.jets[:, :-1], self.time + share * self.length
        rises = between(self.rule, at) @ (jets - jets[0]).reshape(len(jets), -1)
        state = jets[0] + rises.reshape(jets.shape[1:])
        if not self.is_ordinary:
            return self._projected(self.step.series.new_tensor(state), time, changes)
        for (field, order), kernels in changes.items():
            readings = self.readings(at)
            is_own = np.array(self.switched.readings) == order * state.shape[1] + field
            for kernel in kernels:
                state[order, field] = outputs(kernel, np.array([time]), readings)[0, 0]
                readings[:, is_own] = state[order, field]
        return torch.as_tensor(state, device=self.step.series.device)

    def _projected(self, state: Tensor, time: float, changes: Changes) -> Tensor:
        """A space finds its nearest function to a new value as it does to an initial one."""
        if not changes:
            return state
        space, course = self.stepper.space, self.stepper.course
        if any(len(own) > 1 for own in changes.values()):
            raise endings.clash(course)
        restarts: Mapping[tuple[int, int], Restart] = self.switched.initial  # type: ignore[assignment]
        try:
            for key, (reading,) in changes.items():
                restarts[key].kernel = partial(self._changed, reading, time)
            found = space.initial(len(state), max(course.tolerance / 100, 1e-14))
        finally:
            for own in restarts.values():
                own.kernel = own.first
        for field, order in changes:
            is_changed = space.spread(np.arange(len(course.orders)) == field) > 0
            state[order] = torch.where(is_changed, found[order], state[order])
        return state

    def _changed(self, reading: Reading, time: float, coordinates: Any, _: Any) -> tuple[Tensor]:
        program, columns = self.stepper.course.program, [*torch.broadcast_tensors(*coordinates)]
        axis = program.time or 0
        has_time = len(columns) == len(program.axes)
        columns[axis : axis + has_time] = [torch.full_like(columns[0], time)]
        points = torch.stack(columns, -1).reshape(-1, len(columns))
        return (reading(self._network, points).reshape(columns[0].shape),)


def outputs(kernel: Any, times: Array, readings: Array) -> Array:
    """Shapes: (time,) and (time, reading), to (time, output)."""
    found = kernel([torch.from_numpy(times)], [*map(torch.from_numpy, readings.T)])
    values = np.empty((len(times), len(found)))
    for index, own in enumerate(found):
        values[:, index] = own.numpy(force=True)
    return values
