"""Tables in several variables: readings on a grid, and the smooth function through them."""

import inspect
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from typing import Any

import numpy as np
from numpy.typing import NDArray

from symde.errors import ProblemError

# The spline holds 2^d numbers for each reading. This bounds those.
MOST_COEFFICIENTS = 64_000_000
# With up to so many readings, a patch for each cell is affordable.
SMALL = 150
# A larger one's patches end at its sharp bends: those so many times the usual, up to this many.
SHARP, MOST_BENDS = 10, 12


@dataclass(frozen=True, eq=False)
class GridTable:
    """`values[i, j]` is the reading at `axes[0][i]` and `axes[1][j]`, which rise.

    A DataArray also has `names` for its axes.
    """

    axes: tuple[NDArray, ...]
    values: NDArray
    names: tuple[str, ...] = ()

    @property
    def __signature__(self) -> inspect.Signature:
        kind = inspect.Parameter.POSITIONAL_ONLY
        names = self.names or (f"_{axis}" for axis in range(len(self.axes)))
        return inspect.Signature([inspect.Parameter(name, kind) for name in names])

    def __call__(self, *arguments: NDArray, orders: tuple[int, ...] | None = None) -> NDArray:
        return self._spline(np.stack(np.broadcast_arrays(*arguments), -1), nu=orders)

    @property
    def is_small(self) -> bool:
        return self.values.size <= SMALL

    def landmarks(self, axis: int) -> NDArray:
        """The points along an axis at which patches should end, so that no narrow peak hides."""
        xs, rows = self.axes[axis], self.values.swapaxes(0, axis).reshape(len(self.axes[axis]), -1)
        if self.is_small or len(xs) < 3:
            return xs
        bends = np.abs(np.diff(np.diff(rows, axis=0) / np.diff(xs)[:, None], axis=0)).max(axis=1)
        usual = max(SHARP * np.median(bends), 1e-9 * np.ptp(rows) / np.ptp(xs))
        sharp = xs[1:-1][bends > usual]
        return sharp[:: len(sharp) // MOST_BENDS + 1]

    @cached_property
    def _spline(self) -> Any:
        """PCHIP along each axis, flattened where a cell would leave the range of its corners.

        With double knots, a cubic spline has two coefficients for each reading along each axis, one
        in the cell on either side, and stays between those.
        """
        from scipy.interpolate import NdBSpline, PchipInterpolator

        net, own, lows, highs = (self.values,) * 4
        for axis, xs in enumerate(self.axes):
            thirds = np.pad(np.diff(xs).repeat(2) / 3, 1) * np.tile([-1, 1], len(xs))
            slopes = PchipInterpolator(xs, net, axis)(xs, 1).repeat(2, axis)
            net = net.repeat(2, axis) + (slopes.swapaxes(axis, -1) * thirds).swapaxes(axis, -1)
            places = np.arange(2 * len(xs))
            here, there = places // 2, (places // 2 + 2 * (places % 2) - 1).clip(0, len(xs) - 1)
            own = own.take(here, axis)
            lows = np.minimum(lows.take(here, axis), lows.take(there, axis))
            highs = np.maximum(highs.take(here, axis), highs.take(there, axis))
        rises, shares = net - own, np.ones(self.values.shape)
        rooms = np.where(rises > 0, highs, lows) - own
        allowed = np.divide(rooms, rises, out=np.ones(net.shape), where=abs(rises) > abs(rooms))
        corners = [*product((slice(0, None, 2), slice(1, None, 2)), repeat=len(self.axes))]
        for corner in corners:
            shares = np.minimum(shares, allowed[corner])
        for corner in corners:
            net[corner] = self.values + shares * rises[corner]
        knots = tuple(np.pad(xs.repeat(2), 2, "edge") for xs in self.axes)
        return NdBSpline(knots, net, 3)


def is_labelled(value: Any) -> bool:
    """Whether it is a DataArray, without importing xarray."""
    return bool(hasattr(value, "coords") and getattr(value, "dims", ()))


def columns_of(name: str, labelled: Any) -> list[Any]:
    """The coordinates of a DataArray, and then its values."""
    for axis in (own for own in labelled.dims if own not in labelled.coords):
        raise ProblemError(f"The table given[{name!r}] has no coordinates along {axis}.")
    return [*(labelled.coords[own].values for own in labelled.dims), labelled.values]


def grid_table(name: str, columns: Any, names: tuple[Any, ...] = ()) -> GridTable:
    """From `(xs, ys, ..., values)`."""
    fault = f"The table given[{name!r}]"
    try:
        arrays = [own.numpy(force=True) if hasattr(own, "detach") else own for own in columns]
        *axes, values = (np.ma.asarray(own).astype(float, casting="same_kind") for own in arrays)
    except (TypeError, ValueError):
        raise ProblemError(f"{fault} must be (xs, ys, values), all of real numbers.") from None
    if any(own.ndim != 1 or len(own) < 2 for own in axes):
        raise ProblemError(f"{fault} needs one row of two or more points for each variable.")
    if values.shape != (shape := tuple(map(len, axes))):
        advice = " Transpose the values." * (values.shape == shape[::-1])
        raise ProblemError(
            f"{fault} needs values of shape {shape}, with values[i, j] at xs[i] and ys[j], and "
            f"has {values.shape}.{advice}"
        )
    if values.size * 2 ** len(axes) > MOST_COEFFICIENTS:
        most = MOST_COEFFICIENTS // 2 ** len(axes)
        raise ProblemError(f"{fault} is too large: the limit is {most:,} readings.")
    *axes, values = (np.ma.filled(own, np.nan) for own in (*axes, values))
    if not all(np.isfinite(own).all() for own in (*axes, values)):
        raise ProblemError(f"{fault} holds a value that is missing or not finite.")
    values, axes = values[np.ix_(*map(np.argsort, axes))], [*map(np.sort, axes)]
    for point in (x for own in axes for x in own[1:][np.diff(own) == 0]):
        raise ProblemError(f"{fault} lists the point {point:g} twice.")
    is_named = all(isinstance(own, str) and own.isidentifier() for own in names)
    return GridTable(tuple(axes), values, names if is_named else ())
