"""The weights of all patches of a mesh as one vector, in which neighbours share their seams."""

from functools import cached_property, lru_cache, reduce

import numpy as np
import torch
from torch import Tensor

from symde.compiler.program import Program
from symde.networks.features import Array
from symde.networks.patches import lattice
from symde.training.spaces.mesh import Mesh
from symde.training.spaces.numbering import Heading, number, spread
from symde.training.spaces.shapes import ABSENT, shapes


def along(matrices: Tensor, values: Tensor, axis: int) -> Tensor:
    """Apply each field's matrix (field, new, old) along an axis of (patch, field, *widths)."""
    moved = values.movedim(2 + axis, -1)
    product = moved.reshape(*values.shape[:2], -1, moved.shape[-1]) @ matrices.mT
    return product.view(*moved.shape[:-1], -1).movedim(-1, 2 + axis)


@lru_cache(maxsize=256)
@torch.inference_mode(False)
def _shapes(width: int, orders: tuple[int, ...], device: torch.device) -> Tensor:
    return torch.as_tensor(np.stack([shapes(width, order) for order in orders]), device=device)


class Space:
    """The functions that a mesh can hold, with as much continuity as the equations ask for."""

    def __init__(
        self, program: Program, mesh: Mesh, device: torch.device, heading: Heading | None = None
    ) -> None:
        self.program, self.mesh, self.device, self.heading = program, mesh, device, heading
        self.orders = tuple(
            tuple(field.orders[a] if a in field.axes else ABSENT for field in program.fields)
            for a in range(len(program.axes))
        )
        self.periodic = tuple(axis.periodic for axis in program.axes)
        cuts = tuple(
            (index, cut.axis, int(edge), cut.shared)
            for index, field in enumerate(program.fields)
            for cut in field.cuts
            for edge in np.flatnonzero(mesh.edges[cut.axis] == cut.position)
        )
        self.numbering = number(mesh.counts, mesh.widths, self.orders, self.periodic, heading, cuts)
        self.index = self.tensor(self.numbering.index)

    @cached_property
    def across(self) -> list[int]:
        """The axes of space: those along which the equations ask for continuity, but for time."""
        return [a for a, own in enumerate(self.orders) if max(own) > 0 and a != self.program.time]

    @cached_property
    def tips(self) -> list[np.ndarray]:
        """Per axis, the interval ends that a grading closes in on. Shapes: (interval, 2)."""
        tips = []
        for about, edges, radii in zip(
            self.program.axes, self.mesh.edges, self.mesh.extents, strict=True
        ):
            breaks = np.isin(edges, [about.low, *about.edges, about.high])
            small = (radii < radii.max() / 8) & ~(breaks[:-1] & breaks[1:])
            tips.append(np.stack([breaks[:-1] & small, breaks[1:] & small], axis=1))
        return tips

    @cached_property
    def tip_patches(self) -> np.ndarray:
        """The patches at a corner that two gradings close in on. Shape: `counts`."""
        lines = [tips.any(axis=1) * int(axis in self.across) for axis, tips in enumerate(self.tips)]
        return np.asarray(reduce(np.add.outer, lines) > 1)

    def is_slab(self, axis: int) -> bool:
        """Whether all fields run along the axis, and the mesh has one interval on it."""
        return self.mesh.counts[axis] == 1 and min(self.orders[axis]) >= 0

    @cached_property
    def inside(self) -> Tensor | None:
        """For a region, whose sides all lie on edges: which patches belong to it."""
        if not (region := self.program.region):
            return None
        centres = self.tensor(lattice(self.mesh.centres).reshape(-1, len(self.orders)))
        return region.inside(centres.unbind(1), ())[0].expand(len(centres))

    def within(self, coefficients: Tensor) -> Tensor:
        """Outside a region the weights mean nothing, and are taken for zero."""
        if self.inside is None:
            return coefficients
        return coefficients * self.inside.view(-1, *[1] * (coefficients.ndim - 1))

    def by_patch(self, coefficients: Tensor) -> Array:
        """The root mean square of each field over each patch. Shape: (patch, field)."""
        values = self.within(coefficients)
        return torch.linalg.vector_norm(values.flatten(2), dim=2).cpu().numpy()

    def tamed(self, heights: Array) -> Array:
        """Sizes by patch, without the growth of a field that is unbounded far away."""
        if not self.mesh.is_infinite:
            return heights
        pairs = zip(self.mesh.centres, self.mesh.foci, strict=True)
        near = [
            np.ones(len(c), bool) if focus is None else np.abs(c - focus) < 60 for c, focus in pairs
        ]
        core = heights[reduce(np.logical_and.outer, near).ravel()].max(axis=0, initial=0)
        grows = heights[-1] + heights[0] > 30 * core
        if grows.any() and self.program.time is not None and len(self.orders) > 1:
            core = self.mesh.without_growth(heights + 1e-300)
        return np.where(grows, np.minimum(heights, core), heights)

    def on(self, mesh: Mesh) -> "Space":
        return Space(self.program, mesh, self.device, self.heading)

    def tensor(self, values: np.ndarray) -> Tensor:
        return torch.as_tensor(values, device=self.device)

    def zeros(self, *shape: int) -> Tensor:
        return torch.zeros(shape, dtype=torch.float64, device=self.device)

    def blank(self) -> Tensor:
        """The vector of the zero function."""
        return self.zeros(self.numbering.size + 1)

    @cached_property
    def stretches(self) -> tuple[Array, ...]:
        """Per axis, a shape's weight over its entry. Shapes: (field, interval, shape).

        A shared derivative is stored in the units of the shorter of the two neighbours.
        """
        stretches = []
        for axis, radii in enumerate(self.mesh.radii):
            stretch = np.ones(self.numbering.lines[axis].shape)
            if len(radii) > 1:
                ends = radii[[-1, 0]] if self.periodic[axis] else radii[[0, -1]]
                around = np.concatenate([ends[:1], radii, ends[1:]])
                left, right = (radii / np.minimum(radii, n) for n in (around[:-2], around[2:]))
                for field, order in enumerate(self.orders[axis]):
                    for j in range(1, order):
                        stretch[field, :, j], stretch[field, :, j - order] = left**j, right**j
            stretches.append(stretch)
        return tuple(stretches)

    @cached_property
    def stretch(self) -> Tensor:
        """The product of `stretches`. Shape: (patch, field, *widths)."""
        product = np.ones(())
        for axis, stretch in enumerate(self.stretches):
            product = product * spread(stretch, axis, len(self.stretches))
        return self.tensor(product.reshape(len(product), -1, *self.mesh.widths).swapaxes(0, 1))

    @cached_property
    def pinned(self) -> Tensor:
        """The entries of the vector that the slab before hands over."""
        return self.tensor(self.numbering.index[:, self.numbering.pinned].ravel())

    def unpack(self, vector: Tensor) -> Tensor:
        """The weights of each patch's shapes. Shape: (patch, field, *widths)."""
        return vector.take(self.index) * self.stretch

    def pack(self, weights: Tensor) -> Tensor:
        """The inverse of `unpack`, for weights that agree on the seams."""
        vector = self.blank().put_(self.index, weights / self.stretch)
        vector[-1] = 0
        return vector

    def coefficients(self, vector: Tensor) -> Tensor:
        """The network's output layer: the features' weights. Shape: (patch, field, *widths)."""
        values = self.unpack(vector)
        for axis, width in enumerate(self.mesh.widths):
            values = along(_shapes(width, self.orders[axis], self.device), values, axis)
        return values

    def gradient(self, coefficients: Tensor) -> Tensor:
        """The transpose of `coefficients`."""
        for axis, width in enumerate(self.mesh.widths):
            shapes_ = _shapes(width, self.orders[axis], self.device)
            coefficients = along(shapes_.mT, coefficients, axis)
        return self.blank().index_add_(
            0, self.index.view(-1), (coefficients * self.stretch).ravel()
        )

    def centred(self, coefficients: Tensor) -> Tensor:
        """Take their means out of the fields that are fixed only up to a constant."""
        coefficients = coefficients.clone()
        shares = self.within(self.tensor(self.mesh.shares).view(-1)).view(self.mesh.counts)
        for index, field in enumerate(self.program.fields):
            if axes := field.mean_axes:
                # All features but the first have a mean of zero.
                first = [0 if a in axes else slice(None) for a in range(len(self.orders))]
                means = coefficients[:, index].unflatten(0, self.mesh.counts)[(..., *first)]
                mass = shares.view(*shares.shape, *(1,) * (means.ndim - shares.ndim))
                means -= (means * mass).sum(axes, keepdim=True) / mass.sum(axes, keepdim=True)
        return coefficients

    def heights(self, vector: Tensor) -> Array:
        """A cheap measure of each field's magnitude in each patch. Shape: (patch, field)."""
        return vector.take(self.index).abs().flatten(2).amax(dim=2).cpu().numpy()

    def sizes(self, vector: Tensor) -> Array:
        """A cheap measure of the magnitude of each field's unknown."""
        return self.pooled(self.mesh.shares.ravel() @ self.tamed(self.heights(vector)))

    def pooled(self, values: Array) -> Array:
        """Sum over the fields of each unknown, so that a complex one is measured as a whole."""
        names = [field.unknown for field in self.program.fields]
        if len(set(names)) == len(names):
            return values
        return np.equal.outer(names, names) @ values
