"""A march at one resolution: slabs of equal steps, each on its own cells."""

from dataclasses import dataclass
from itertools import pairwise
from math import ceil, inf
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from symde.compiler.program import Kernel
from symde.errors import ConvergenceError
from symde.networks.cells import CellNetwork, Cells
from symde.networks.features import Array
from symde.networks.marched import Slab
from symde.training.laws.frame import Frame
from symde.training.laws.meshes import adapted, initial_means, moved
from symde.training.laws.sweeps import Sweep
from symde.training.loop import Ledger

# The steps of a slab, by the dimension. More need new cells less often, and more narrow ones.
STEPS = {1: 32, 2: 16}
# The part of a cell that the quickest wave is to cross in a step. A slab in which one crosses a
# whole cell is made again.
COURANT = 0.93
# There is a step for every so many ticks at least, so that sources and sides are followed in time.
TICKS_PER_STEP = 8
# Between two edges in time, however near, lies at least this part of those steps.
PULSE = 1 / 16
# The error that is made while a jump parts into its waves stays. So on a line, a march starts on
# ticks that are this much finer, and doubles them after each few slabs. Coarse trials do not.
ZOOM, ZOOMED_SLABS, LEAST_ZOOMED = 8, 2, 1000
# The limiter's reach. More than minmod's can take a flux that inflects to a false solution. In a
# system, whose waves are limited together, a reach of 1 overshoots a contact by 5%, this by 0.2%.
MINMOD, SYSTEM_REACH = 0.5, 0.75
# The work to keep a number, with its share of making new cells.
KEPT_WORK = 8e-9
# A slab is tried so often. After half of these, a system is swept carefully.
TRIES = 12
# Below this part of their sizes, all densities together are a vacuum.
VACUUM = 1e-12


class TooDearError(ConvergenceError):
    """A march would take more work than it was given."""


class Moment(NamedTuple):
    time: float
    lines: tuple[Array, ...]
    densities: Tensor


@dataclass(frozen=True)
class Run:
    """`numbers` is how many the network would hold if it kept every step."""

    network: CellNetwork
    counts: tuple[int, ...]
    work: float
    numbers: float
    moments: list[Moment]


class March:
    """With so many ticks along each axis. The network keeps every `stride`th step."""

    def __init__(self, frame: Frame, counts: tuple[int, ...], stride: int, ledger: Ledger) -> None:
        self.frame, self.counts, self.stride, self.ledger = frame, counts, stride, ledger
        self.laws, self.steps = frame.laws, STEPS[len(counts)]
        is_zoomed = len(counts) == 1 and counts[0] > LEAST_ZOOMED and not self.laws.are_placed
        self.zoom = ZOOM if is_zoomed else 1
        self.ticks: list[np.ndarray] = [np.arange(self.zoom * count + 1) for count in counts]
        self.widths = np.array([own.high - own.low for own in frame.space]) / counts / self.zoom
        self.careful, self.work, self.speeds = False, 0.0, np.zeros(len(counts))

    @property
    def lines(self) -> tuple[Array, ...]:
        triples = zip(self.frame.space, self.ticks, self.widths, strict=True)
        return tuple(own.low + width * ticks for own, ticks, width in triples)

    def run(self, budget: float, count: int) -> Run:
        """It keeps a `count` of moments after the start."""
        start, end = self.laws.start, self.laws.end
        state = initial_means(self.frame, self.lines)
        edges, slabs, numbers = [start], list[Slab](), 0
        moments = [Moment(start, self.lines, state)]
        while edges[-1] != end:
            self.ledger.tick()
            if self.zoom > 1 and slabs and len(slabs) % ZOOMED_SLABS == 0:
                state = self._doubled(state)
            state, begun = self._remeshed(state), self.work
            stop, span = self._stretch(edges[-1])
            kept, time = self._slab(state, edges[-1], stop, span)
            state, share = kept[-1], abs(time - edges[-1]) / span
            slabs.append(self._stored(kept, edges[-1], time))
            edges.append(time)
            self.work += KEPT_WORK * len(kept) * state.numel()
            numbers += slabs[-1].tail[0].numel() * self.steps
            done = (time - start) / (end - start)
            self.ledger.progress.report(f"{' by '.join(map(str, self.counts))} cells", done)
            if done * count >= len(moments):
                moments.append(Moment(time, self.lines, state))
            ahead = (self.work - begun) * (1 - done)
            if (
                self.zoom == 1
                and self.work > budget / 30
                and ahead > share * (budget - self.work)
                and time != end
            ):
                raise TooDearError(self._too_dear(time))
        network = CellNetwork(self.frame.time, np.array(edges), slabs)
        return Run(network, self.counts, self.work, numbers, moments)

    def _doubled(self, state: Tensor) -> Tensor:
        (old,) = self.ticks
        even = old[old % 2 == 0]
        self.ticks, self.widths, self.zoom = [even // 2], 2 * self.widths, self.zoom // 2
        return moved(state, old, even, 0, 0.0)

    def _remeshed(self, state: Tensor) -> Tensor:
        """Laws that read the place keep narrow cells: a wide one could miss what they say."""
        for axis, old in enumerate(self.ticks if not self.laws.are_placed else ()):
            edges = np.subtract(self.laws.directions[axis].edges, self.frame.space[axis].low)
            self.ticks[axis] = adapted(state, old, axis, self.steps, edges / self.widths[axis])
            state = moved(state, old, self.ticks[axis], axis, 0.0 if self.careful else 1.0)
        return state

    def _stretch(self, time: float) -> tuple[float, float]:
        """The next edge in time, and the span that sets the longest step up to there."""
        about = self.frame.program.axes[self.frame.time]
        way = 1 if self.laws.end > self.laws.start else -1
        edges = [about.low, *about.edges, about.high][::way]
        last, stop = next(pair for pair in pairwise(edges) if way * pair[1] > way * time)
        return stop, min(about.high - about.low, abs(stop - last) / PULSE)

    def _slab(
        self, state: Tensor, start: float, stop: float, span: float
    ) -> tuple[list[Tensor], float]:
        """The states that are kept, and the time of the last."""
        left, rate = stop - start, max(self.counts) / TICKS_PER_STEP / span
        if self.laws.stiffness:
            rates = self._on_cells(self.laws.stiffness, state, start).nan_to_num(0.0, 0.0)
            rate = max(rate, 2 * float(rates.max()))
        for attempt in range(TRIES):
            rate = max(rate, (self.speeds / self.widths).max() / COURANT)
            needed = self.stride * ceil(abs(left) * rate / self.stride)
            count = min(needed, self.steps)
            end = stop if count == needed else start + left * count / needed
            if kept := self._stepped(state, start, left / needed, count):
                return kept, end
            if not np.isfinite(self.speeds).all():
                self.speeds[:], rate = 0.0, rate * (2 if self.careful or len(state) == 1 else 1)
                self.careful = len(state) > 1
            self.careful |= len(state) > 1 and 2 * attempt >= TRIES
        name = self.frame.program.axes[self.frame.time].name
        raise ConvergenceError(
            f"The solution cannot be followed past {name} = {start:.4g}: it blows up there, or its "
            "wave speeds cease to be real, as when a depth or a pressure turns negative."
        )

    @torch.inference_mode()
    def _stepped(self, state: Tensor, start: float, length: float, count: int) -> list[Tensor]:
        """Nothing, if the `speeds` turn out too quick for the steps, or not finite."""
        lines, axes = self.lines, list(range(len(self.counts)))
        reach = SYSTEM_REACH if len(state) > 1 else MINMOD if self.laws.may_inflect else 1.0
        sweeps = [Sweep(self.frame, lines, axis, length, reach, self.careful) for axis in axes]
        kept, speeds, limits = [state], np.zeros(len(axes)), self.widths / abs(length)
        floor = VACUUM * state.abs().flatten(1).amax(1)[:, None, None]
        # The axis that is swept stands last. Their order turns round in each step, as Strang's.
        own, last = state if len(axes) > 1 else state[:, None], axes[-1]
        times = self.frame.tensor(start + length * (np.arange(count) + 0.5))
        for step, time in enumerate(times.unbind(), 1):
            for axis in sorted(axes, key=lambda axis: axis != last):
                own, speed = sweeps[axis](own if axis == last else own.mT, time)
                last, self.work = axis, self.work + sweeps[axis].work
                if not speed <= limits[axis]:
                    self.speeds[axis] = speed
                    return []
                speeds[axis] = max(speeds[axis], speed)
                if self.careful:
                    own = own * (own.abs() > floor).any(0)
            if step % self.stride == 0:
                kept.append((own if last == axes[-1] else own.mT).reshape(state.shape))
        self.speeds = speeds if self._is_sound(kept[-1], start + length * count) else inf + speeds
        return kept if np.isfinite(self.speeds).all() else []

    def _is_sound(self, state: Tensor, time: float) -> bool:
        if self.careful:
            *_, mean, square = self._on_cells(
                self.laws.directions[0].waves, state, time
            ).nan_to_num(0.0)
            if square.min() < -1e-6 * (mean**2 + square).abs().max():
                return False
        return bool(state.sum().isfinite())

    def _on_cells(self, kernel: Kernel, state: Tensor, time: float | Tensor) -> Tensor:
        places = self.frame.spread([(own[1:] + own[:-1]) / 2 for own in self.lines])
        return self.frame.call(kernel, places, self.frame.tensor(time), state.unbind())

    def _stored(self, kept: list[Tensor], start: float, end: float) -> Slab:
        if self.laws.unknowns:
            times = self.frame.tensor(np.linspace(start, end, len(kept)))
            times = times.view(-1, *(1,) * len(self.counts))
            block = self._on_cells(self.laws.unknowns, torch.stack(kept, 1), times)
            kept = [*block.nan_to_num(0.0, 0.0, 0.0).unbind(1)]
        basis, weights = Cells.of(self.lines, kept)
        return Slab(basis, weights[:0].double(), weights)

    def _too_dear(self, time: float) -> str:
        name = self.frame.program.axes[self.frame.time].name
        return (
            f"At {name} = {time:.4g}, the steps that the waves and the sources allow are so short "
            "that the rest is past the limit of work. The solution may blow up there, or a source "
            f"be stiff. End the range of {name} sooner."
        )
