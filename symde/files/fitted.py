"""A fitted network in a file. Its arrays index each other, so all are checked as they are read."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import asdict
from itertools import pairwise
from math import comb

import numpy as np
import torch
from torch import Tensor

from symde.errors import FileError
from symde.files.container import Contents
from symde.meshing.bisection import Mesh, Split
from symde.meshing.coarse import GEOMETRY_DEGREE, Coarse
from symde.networks.far import FarNetwork, Stretch
from symde.networks.fitted import FittedNetwork, Slips

COARSE = ("vertices", "cells", "curved", "nodes", "error")
MESH = ("vertices", "cells", "roots", "outer", "bent", "nodes", "spans")
# Reading a patch takes the inverse of a matrix with a row for each node.
MOST_NODES = 2000

# The length of each axis, or None for any.
Shape = tuple[int | None, ...]


def pack_fitted(network: FittedNetwork) -> Contents:
    mesh = network.mesh
    arrays = {
        "present": network.present,
        **{f"coarse/{name}": getattr(mesh.coarse, name) for name in COARSE},
        **{f"mesh/{name}": getattr(mesh, name) for name in MESH},
        **{f"slips/{name}": own for name, own in network.slips._asdict().items()},
        "splits/counts": np.array([len(split.cells) for split in mesh.splits], dtype=np.int64),
    }
    for name in Split._fields:
        none = np.zeros(0, dtype=float if name == "ratio" else np.int64)
        arrays[f"splits/{name}"] = np.concatenate([none, *(getattr(s, name) for s in mesh.splits)])
    tensors = {name: _tensor(np.asarray(own)) for name, own in arrays.items()}
    return Contents({"kind": "fitted"}, {"weights": network.weights, **tensors})


def unpack_fitted(tensors: Mapping[str, Tensor], dimension: int, fields: int) -> FittedNetwork:
    _require(dimension in GEOMETRY_DEGREE, "variables")
    arrays = _Arrays(tensors)
    mesh = _mesh(arrays, _coarse(arrays, dimension))
    weights = tensors.get("weights", torch.zeros(0))
    sizes = {comb(degree + dimension, dimension): degree for degree in range(1, MOST_NODES)}
    _require(weights.is_floating_point() and weights.ndim == 3, "weights")
    _require(weights.shape[:2] == (len(mesh.cells), fields), "weights")
    _require(weights.shape[2] in sizes and weights.shape[2] <= MOST_NODES, "weights")
    present = arrays.read("present", torch.bool, (len(mesh.coarse.cells), fields))
    _require(present.any(axis=0).all(), "present")
    facets = arrays.indices("slips/facets", (None,), mesh.cells.size)
    on_facet = comb(sizes[weights.shape[2]] + dimension - 1, dimension - 1)
    shape = (len(facets), fields, on_facet) if len(facets) else (0, None, None)
    values = arrays.read("slips/values", torch.float64, shape)
    return FittedNetwork(mesh, weights, present, Slips(facets, values))


def pack_far(network: FarNetwork) -> Contents:
    stretch = {name: _tensor(np.asarray(own)) for name, own in asdict(network.stretch).items()}
    return Contents({"kind": "far"}, {**pack_fitted(network.inner).tensors, **stretch})


def unpack_far(tensors: Mapping[str, Tensor], dimension: int, fields: int) -> FarNetwork:
    arrays = _Arrays(tensors)
    axes = arrays.indices("axes", (None,), dimension)
    centre, radius = arrays.numbers("centre", axes.shape), float(arrays.numbers("radius", ()))
    _require(len(axes) and (np.diff(axes) > 0).all(), "axes")
    _require(radius > 0, "radius")
    stretch = Stretch(tuple(axes.tolist()), tuple(centre.tolist()), radius)
    return FarNetwork(unpack_fitted(tensors, dimension, fields), stretch)


def by_member(tensors: Mapping[str, Tensor]) -> dict[str, dict[str, Tensor]]:
    """By what stands before the first slash of their names."""
    parts: dict[str, dict[str, Tensor]] = defaultdict(dict)
    for name, tensor in tensors.items():
        index, _, key = name.partition("/")
        parts[index][key] = tensor
    return parts


class _Arrays:
    def __init__(self, tensors: Mapping[str, Tensor]) -> None:
        self._tensors = tensors

    def read(self, name: str, dtype: torch.dtype, shape: Shape) -> np.ndarray:
        _require(name in self._tensors, name)
        tensor = self._tensors[name]
        _require(tensor.dtype == dtype and tensor.ndim == len(shape), name)
        _require(all(n in (None, own) for n, own in zip(shape, tensor.shape, strict=True)), name)
        return tensor.numpy()

    def numbers(self, name: str, shape: Shape) -> np.ndarray:
        values = self.read(name, torch.float64, shape)
        # Squares of distances must be finite too.
        _require((np.abs(values) < 1e150).all(), name)
        return values

    def indices(self, name: str, shape: Shape, end: int, start: int = 0) -> np.ndarray:
        values = self.read(name, torch.int64, shape)
        _require(((start <= values) & (values < end)).all(), name)
        return values


def _coarse(arrays: _Arrays, dimension: int) -> Coarse:
    vertices = arrays.numbers("coarse/vertices", (None, dimension))
    cells = arrays.indices("coarse/cells", (None, dimension + 1), len(vertices))
    volumes = np.linalg.det(vertices[cells[:, 1:]] - vertices[cells[:, :1]])
    _require(len(cells) and volumes.all(), "coarse/cells")
    curved = arrays.indices("coarse/curved", (None,), len(cells))
    count = comb(GEOMETRY_DEGREE[dimension] + dimension, dimension)
    nodes = arrays.numbers("coarse/nodes", (len(curved), count, dimension))
    error = arrays.read("coarse/error", torch.float64, ())
    return Coarse(vertices, cells, curved, nodes, (), float(error))


def _mesh(arrays: _Arrays, coarse: Coarse) -> Mesh:
    dimension = coarse.vertices.shape[1]
    splits, origins = _splits(arrays, len(coarse.cells), dimension)
    vertices = arrays.numbers("mesh/vertices", (None, dimension))
    cells = arrays.indices("mesh/cells", (len(origins), dimension + 1), len(vertices))
    roots = arrays.read("mesh/roots", torch.int64, (len(cells),))
    _require((roots == origins).all(), "mesh/roots")
    outer = arrays.read("mesh/outer", torch.bool, cells.shape)
    nodes = arrays.numbers("mesh/nodes", (None, *coarse.nodes.shape[1:]))
    bent = arrays.indices("mesh/bent", (len(cells),), len(nodes), start=-1)
    spans = arrays.indices("mesh/spans", (len(vertices), 2), len(coarse.vertices), start=-1)
    return Mesh(coarse, vertices, cells, roots, outer, bent, nodes, spans, splits)


def _splits(arrays: _Arrays, count: int, dimension: int) -> tuple[tuple[Split, ...], np.ndarray]:
    """Of `count` coarse patches; and for each patch after them, its coarse one."""
    ratio = arrays.numbers("splits/ratio", (None,))
    _require(((ratio > 0) & (ratio < 1)).all(), "splits/ratio")
    counts = arrays.indices("splits/counts", (None,), len(ratio) + 1, start=1)
    _require(counts.sum() == len(ratio), "splits/counts")
    cells = arrays.indices("splits/cells", ratio.shape, count + len(ratio))
    near = arrays.indices("splits/near", ratio.shape, dimension + 1)
    far = arrays.indices("splits/far", ratio.shape, dimension + 1)
    _require((near != far).all(), "splits/far")
    splits, roots = [], np.arange(count + len(ratio))
    for start, end in pairwise([0, *counts.cumsum()]):
        split = Split(*(column[start:end] for column in (cells, near, far, ratio)))
        is_distinct = len(np.unique(split.cells)) == end - start
        _require(is_distinct and split.cells.max() < count + start, "splits/cells")
        roots[count + start : count + end] = roots[split.cells]
        splits.append(split)
    return tuple(splits), roots


def _tensor(array: np.ndarray) -> Tensor:
    return torch.from_numpy(array.astype({"b": bool, "f": float}.get(array.dtype.kind, np.int64)))


def _require(holds: object, name: str) -> None:
    if not holds:
        raise FileError(f"The file is damaged: its network's {name} cannot belong to its mesh.")
