"""The callables and tables of `given=`, as differentiable functions of tensors."""

import math
import threading
import warnings
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from symde.compiler.binding import Noticed, current
from symde.compiler.callables.differences import Array, differentiate
from symde.compiler.callables.live import Casts, as_function
from symde.compiler.callables.opaque import Opaque, through_numpy
from symde.compiler.callables.witness import Calls
from symde.errors import ProblemError
from symde.networks.probing import gradients, recording
from symde.problem.model import Table
from symde.problem.tables import GridTable

# rule(orders, *arguments) -> the values of that partial derivative.
Rule = Callable[..., Tensor]

# Points of a call at which what the function says is checked.
SPOTS = 7
# Relative steps of the quotients that check autograd: long enough for single precision.
STEPS = np.array([-1e-3, -1.4e-4, 1.4e-4, 1e-3])
# A table in several variables may be read this part of its width outside.
BULGE = 1e-6
# Threads that overlap in `catch_warnings` would leave all warnings switched off for good.
_FILTERS = threading.RLock()


def rule_of(name: str, source: Callable[..., Any] | Table) -> Rule:
    if isinstance(source, Table | GridTable):
        return _Interpolant(name, source)
    return _Callable(name, source)


def as_bound(name: str, rule: Rule, orders: tuple[int, ...]) -> Callable[..., Tensor]:
    """One partial derivative, by the present binding's rule if it has one."""
    plain = derivative_of(rule, orders)

    def call(*arguments: Tensor) -> Tensor:
        binding = current()
        if binding.is_searching and name in binding.searched:
            return binding.searched[name](plain, orders, *arguments)
        live = binding.rules.get(name) if torch.is_grad_enabled() else None
        return live(orders, *arguments) if live else plain(*arguments)

    return call


def derivative_of(rule: Rule, orders: tuple[int, ...]) -> Opaque:
    """One partial derivative of a given function, itself differentiable."""

    def slope(index: int) -> Opaque:
        return derivative_of(rule, tuple(n + (i == index) for i, n in enumerate(orders)))

    return Opaque(partial(rule, orders), slope)


class _Interpolant:
    def __init__(self, name: str, table: Table | GridTable) -> None:
        from scipy.interpolate import CubicSpline, PchipInterpolator  # slow to import

        self.name = name
        if isinstance(table, GridTable):
            self.read: Callable[..., Array] = table
            self.ends = [(float(xs[0]), float(xs[-1])) for xs in table.axes]
        else:
            kind = {"pchip": PchipInterpolator, "spline": CubicSpline}[table.interpolant]
            cubics, self.ends = kind(table.xs, table.ys), [(table.xs[0], table.xs[-1])]
            self.read = lambda x, orders: cubics(x, nu=orders[0])

    def __call__(self, orders: tuple[int, ...], *arguments: Tensor) -> Tensor:
        for x, (low, high) in zip(arguments, self.ends, strict=True):
            slack = 16 * torch.finfo(x.dtype).eps * max(abs(low), abs(high))
            # A mesh's curved side may bulge a little past the true one.
            slack += BULGE * (high - low) * (len(arguments) > 1)
            if (outside := (x < low - slack) | (x > high + slack)).any():
                box = " by ".join(f"[{a:.15g}, {b:.15g}]" for a, b in self.ends)
                at = ", ".join(f"{own[outside][0].item():.15g}" for own in arguments)
                raise ProblemError(
                    f"The table {self.name} covers {box}, but {self.name}({at}) is needed. Extend "
                    "the table, or shorten the range."
                )
        return through_numpy(partial(self.read, orders=orders), *arguments)


class _Callable:
    """A user's function, which may be written for tensors, for arrays or for single numbers.

    They are tried in that order, because the first gives exact derivatives and the last is slow.
    """

    def __init__(self, name: str, function: Callable[..., Any]) -> None:
        self.name, self.function = name, as_function(function)
        self.ways: list[Rule] = [self._on_tensors, self._on_arrays, self._on_numbers]
        if isinstance(function, nn.Module):
            del self.ways[1:]
        self.settled, self.has_autograd = False, True

    def __call__(self, orders: tuple[int, ...], *arguments: Tensor) -> Tensor:
        like = arguments[0]
        self.device = like.device
        if not like.numel():
            return torch.zeros_like(like)
        flat = [argument.detach().reshape(-1) for argument in arguments]
        if like.numel() == 1:
            # A lone element passes for a number, and `math` would silently cut its gradient.
            flat = [argument.repeat(2) for argument in flat]
        if (binding := current()).met is not None and self not in binding.met:
            binding.met.add(self)
            self.settled = False
            if binding.is_watching and self.name not in binding.noticed:
                self._watch(flat)
        values = self._first_that_works(orders, flat)
        if binding.met is not None and like.dtype == torch.float64:
            if (key := (self.name, len(flat))) not in binding.calls:
                binding.calls[key] = Calls(self._values)
            binding.calls[key].note(flat, _spots)
        return values[: like.numel()].reshape(like.shape)

    def _values(self, *flat: Tensor) -> Tensor:
        return self._first_that_works((0,) * len(flat), [own.to(self.device) for own in flat])

    def _watch(self, flat: list[Tensor]) -> None:
        """Find out whether it reads a tensor that needs a gradient, as a closure may."""
        values = []
        with _FILTERS, warnings.catch_warnings(), recording(*flat) as points, Casts() as casts:
            warnings.simplefilter("ignore")
            with suppress(Exception):
                values.append(self.function(*points))
            for spot in () if values else _spots(flat[0]).tolist():
                with suppress(Exception):
                    values.append(self.function(*(own[spot].item() for own in points)))
        if casts.is_cut or any(getattr(own, "requires_grad", False) for own in values):
            raise Noticed(self.name)

    def _first_that_works(self, orders: tuple[int, ...], flat: list[Tensor]) -> Tensor:
        errors = []
        for way in self.ways:
            try:
                values = way(orders, *flat) if self.settled else _on_trial(way, orders, *flat)
            except Exception as error:
                errors.append(error)
            else:
                if not self.settled:
                    self.ways = self.ways[self.ways.index(way) :]
                    self.settled = any(bool((part != part[0]).any()) for part in flat)
                return values
        # A type error on plain numbers may only say that the function wants arrays.
        telling = [error for error in errors if not isinstance(error, TypeError | AttributeError)]
        cause = telling[0] if telling and errors[-1] not in telling else errors[-1]
        raise ProblemError(
            f"The function given as {self.name} failed: {type(cause).__name__}: {cause}"
        ) from cause

    def _on_tensors(self, orders: tuple[int, ...], *flat: Tensor) -> Tensor:
        if any(orders) and self.has_autograd:
            self.has_autograd = not any(
                n and self._hides_slope(i, flat) for i, n in enumerate(orders)
            )
        if any(orders) and not self.has_autograd:
            return self._by_differences(self._through_tensors, orders, flat)
        return self._by_autograd(orders, *flat)

    def _hides_slope(self, index: int, flat: tuple[Tensor, ...]) -> bool:
        """Whether autograd plainly misses a slope, as it does past `detach` or `bessel_j0`."""
        spots = [part[_spots(part)] for part in flat]
        orders = tuple(int(i == index) for i in range(len(flat)))
        slopes = self._by_autograd(orders, *spots).numpy(force=True)
        grid = [np.tile(part.double().numpy(force=True), (len(STEPS) + 1, 1)) for part in spots]
        steps = np.outer(STEPS, np.where(grid[index][0] == 0, 1, grid[index][0]))
        grid[index][1:] += steps
        try:
            values = self._through_tensors(*(part.ravel() for part in grid)).reshape(-1, SPOTS)
        except Exception:  # A step has left the function's domain.
            return False
        with np.errstate(all="ignore"):
            changes = values[1:] - values[0]
            quotients = changes / steps
            middle = quotients.mean(0)
            is_clear = np.ptp(quotients, axis=0) < 0.01 * np.abs(middle)
            is_clear &= np.abs(changes).min(0) > 1e-12 * np.abs(values[0])
            return bool((is_clear & (np.abs(slopes - middle) > 0.03 * np.abs(middle))).any())

    def _through_tensors(self, *arrays: Array) -> Array:
        tensors = (torch.tensor(array, device=self.device) for array in arrays)
        return self._by_autograd((0,) * len(arrays), *tensors).numpy(force=True)

    def _by_autograd(self, orders: tuple[int, ...], *flat: Tensor) -> Tensor:
        with recording(*flat) as copies:
            inputs = [argument.requires_grad_() for argument in copies]
            values = self.function(*(argument.clone() for argument in inputs))
            if not isinstance(values, Tensor) or values.shape != flat[0].shape:
                raise TypeError("it must give one number for each point")
            if values.is_complex():
                raise TypeError("it must give real numbers")
            for argument, order in zip(inputs, orders, strict=True):
                for _ in range(order):
                    values = gradients(values, argument)
        return values.detach().to(flat[0])

    def _on_arrays(self, orders: tuple[int, ...], *flat: Tensor) -> Tensor:
        return self._by_differences(self._at_once, orders, flat)

    def _on_numbers(self, orders: tuple[int, ...], *flat: Tensor) -> Tensor:
        return self._by_differences(self._one_by_one, orders, flat)

    def _by_differences(
        self, call: Callable[..., Array], orders: tuple[int, ...], flat: tuple[Tensor, ...]
    ) -> Tensor:
        def nearby(*arrays: Array) -> Array:
            # Windows reach past the points that were asked for, where failing is no fault.
            try:
                return call(*arrays)
            except Exception:
                return self._one_by_one(*arrays, forgiving=True)

        values = through_numpy(call, *flat)
        if any(orders):
            return through_numpy(partial(differentiate, nearby, orders), *flat)
        return values

    def _at_once(self, *arrays: Array) -> Array:
        with np.errstate(all="ignore"):
            values = np.asarray(self.function(*(array.copy() for array in arrays)))
        if values.shape != arrays[0].shape:
            raise TypeError("it must give one number for each point")
        return values.astype(float, casting="same_kind")

    def _one_by_one(self, *arrays: Array, forgiving: bool = False) -> Array:
        def value(*point: float) -> float:
            try:
                result = self.function(*point)
                if isinstance(result, complex):
                    raise ValueError("it must give real numbers")
                return float(result)
            except Exception:
                if forgiving:
                    return math.nan
                raise

        with np.errstate(all="ignore"):
            return np.array(list(map(value, *(array.tolist() for array in arrays))))


def _spots(flat: Tensor) -> Tensor:
    return torch.arange(SPOTS, device=flat.device) * (len(flat) - 1) // (SPOTS - 1)


def _on_trial(way: Rule, orders: tuple[int, ...], *flat: Tensor) -> Tensor:
    """A try with what may be the wrong kind of argument: it must not warn, nor mix the points."""
    with _FILTERS, warnings.catch_warnings():
        warnings.simplefilter("ignore")
        plain, spots = (0,) * len(orders), _spots(flat[0])
        together = way(plain, *flat)[spots]
        apart = torch.stack([way(plain, *(part[i].repeat(3) for part in flat))[0] for i in spots])
        size = float(together.nan_to_num(0, 0, 0).abs().max())
        if not torch.allclose(apart, together, rtol=0, atol=1e-4 * size, equal_nan=True):
            raise ValueError("its value at one point must not depend on the other points")
        return way(orders, *flat)
