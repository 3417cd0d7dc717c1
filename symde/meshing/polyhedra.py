"""The solid that a file's facets enclose, or that its cells fill."""

from itertools import combinations
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import cKDTree

from symde.errors import ProblemError
from symde.meshing import closure, sampling, simplex
from symde.meshing.cells import Kind, facets_of, middles, mirrored, split
from symde.meshing.closure import firsts, kinds, place
from symde.meshing.flats import MAX_FLAT_FACES, flat_faces, panels, planes
from symde.meshing.hull import Hull
from symde.meshing.simplex import Array, Indices
from symde.meshing.solids import ROUNDING, Solid, extent

MAX_FACETS = 100_000
MAX_CELLS = 300_000
MAX_BODIES = 50
# Files of facets hold about seven digits, so corners this near a plane are meant to be in it.
DIGITS = 2e-6
WELD = 1e-10

Flags = NDArray[np.bool_]


class Block(NamedTuple):
    """Cells of one kind by their `nodes`, (cell, node, axis), and which of them have each name."""

    kind: Kind
    nodes: Array
    groups: dict[str, Indices]


class Simplices(NamedTuple):
    """`cells` lists `vertices`, with the `middles` of the edges. `member` is (cell, name)."""

    vertices: Array
    cells: Indices
    middles: Array
    member: Flags


def enclosed(blocks: list[Block]) -> Solid:
    """The polyhedron within a closed surface, whichever way its facets face."""
    _refuse_many(sum(len(own.nodes) for own in blocks), MAX_FACETS, "facets")
    points = np.vstack([own.nodes.reshape(-1, 3) for own in blocks])
    size, names = float(np.ptp(points, axis=0).max()), _names(blocks)
    gap = min(DIGITS * float(abs(points).max()), 100 * DIGITS * size)
    vertices, facets, _, member = _simplices(blocks, names, gap / 2)
    try:
        return _polyhedron(vertices, facets, member, names, gap)
    except ProblemError:
        if (joined := _touching(vertices, facets, gap)) is None:
            raise
        return joined


def _touching(vertices: Array, facets: Indices, gap: float) -> Solid | None:
    """The union of closed bodies that are listed one after another, if they only touch."""
    from netgen import occ

    from symde.meshing import bodies, cad

    edges = kinds(closure.ridges(facets)[0])
    marks = np.random.default_rng(0).integers(1 << 62, size=len(edges))[edges]
    # A body is complete when each edge so far has come twice.
    ends = np.flatnonzero(np.bitwise_xor.accumulate(marks)[2::3] == 0) + 1
    if not 1 < len(ends) <= MAX_BODIES or ends[-1] < len(facets):
        return None
    runs = np.split(facets, ends[:-1])
    hulls = [
        _polyhedron(vertices, own, np.zeros((len(own), 0), bool), [], gap).hull for own in runs
    ]
    _refuse_many(sum(int(own.faces.max()) + 1 for own in hulls), MAX_FLAT_FACES, "flat faces")
    shapes = [bodies.polyhedron(panels(own, own.faces, gap), gap) for own in hulls]
    union = occ.Fuse(shapes)
    volume, apart = (sum(own.mass for own in each) for each in (union.solids, shapes))
    if len(union.solids) >= len(shapes) or abs(volume - apart) > 10 * DIGITS * volume:
        return None
    return cad.solid_of(union, 3, None)


def _polyhedron(
    vertices: Array, facets: Indices, member: Flags, names: list[str], gap: float
) -> Solid:
    size, reach = float(np.ptp(vertices, axis=0).max()), float(abs(vertices).max())
    # A facet may be listed twice. If it then faces both ways, it lies between two bodies.
    same = kinds(np.sort(facets))
    turns = np.sign(np.roll(facets, 1, axis=1) - facets).prod(axis=1)
    kept = firsts(same)[np.bincount(same, turns) != 0]
    if not len(kept):
        raise ProblemError("is empty: its facets enclose nothing.")
    facets, member = closure.aligned(vertices, facets[kept])[0], member[kept]
    faces = flat_faces(Hull(vertices, facets, _labels(member)), gap)
    _refuse_many(int(faces.max()) + 1, MAX_FLAT_FACES, "flat faces")
    closure.refuse_crossing(vertices, facets, faces, ROUNDING * size)
    hull = Hull(vertices, closure.outward(vertices, facets), faces)
    centres, normals = planes(hull, faces)
    warp = abs(np.einsum("nca,na->nc", hull.corners - centres[faces, None], normals[faces])).max()
    tolerance = 4 * float(warp) + ROUNDING * reach
    spread = sampling.scattered(hull.corners, faces)
    bounds = extent(hull.corners.reshape(-1, 3))
    return Solid(hull, bounds, spread, tolerance, _named(names, member, faces))


def filled(blocks: list[Block], dimension: int) -> Solid:
    """The union of the cells of that dimension. Groups of their outer facets name its sides."""
    inner = [own for own in blocks if own.kind.dimension == dimension]
    marked = [own for own in blocks if own.kind.dimension == dimension - 1 and own.groups]
    if sum(len(own.nodes) for own in inner) > MAX_CELLS:
        raise ProblemError(f"has over {MAX_CELLS:,} cells, which is the limit. Mesh it coarser.")
    gap = WELD * max(float(np.ptp(own.nodes, axis=(0, 1)).max()) for own in inner)
    vertices, cells, halfway, _ = _simplices(inner, [], gap)
    nodes, cells = _positive(vertices, cells, halfway, gap)
    facets = _outer(nodes, facets_of(cells, dimension).reshape(len(cells) * (dimension + 1), -1))
    names = _names(marked)
    member = _members(vertices, facets[:, :dimension], marked, names, gap)
    faces, patches = _labels(member), nodes[facets]
    spread, named = (
        sampling.scattered(patches, np.arange(len(facets))),
        _named(names, member, faces),
    )
    if facets.shape[1] == dimension:
        used, numbers = np.unique(facets, return_inverse=True)
        hull, tolerance = Hull(vertices[used], numbers.reshape(facets.shape), faces), gap
        closure.refuse_crossing(hull.vertices, hull.facets, np.arange(len(facets)), gap)
        bounds = extent(hull.vertices)
    else:
        hull, tolerance = sampling.flattened(*sampling.subdivided(patches, faces), gap)
        bounds = _bounds(patches)
    _refuse_slits(hull)
    return Solid(hull, bounds, spread, tolerance, named, nodes=nodes, cells=cells)


def _refuse_many(count: int, limit: int, what: str) -> None:
    if count > limit:
        raise ProblemError(
            f"has {count:,} {what}; the limit is {limit:,}. Each would be meshed as it is. "
            "A STEP file is better: it holds the true curved faces."
        )


def _names(blocks: list[Block]) -> list[str]:
    return list(dict.fromkeys(name for own in blocks for name in own.groups))


def _labels(member: Flags) -> Indices:
    return kinds(np.insert(member, 0, False, axis=1))


def _named(names: list[str], member: Flags, faces: Indices) -> dict[str, list[int]]:
    pairs = zip(names, member.T, strict=True)
    return {name: np.unique(faces[own]).tolist() for name, own in pairs if own.any()}


def _flags(block: Block, names: list[str]) -> Flags:
    flags = np.zeros((len(block.nodes), len(names)), bool)
    for column, name in enumerate(names):
        flags[block.groups.get(name, []), column] = True
    return flags


def _simplices(blocks: list[Block], names: list[str], gap: float) -> Simplices:
    corners = [own.nodes[:, : own.kind.corners] for own in blocks]
    vertices, numbers = closure.welded(
        np.vstack([own.reshape(-1, own.shape[2]) for own in corners]), gap
    )
    found = []
    for block in blocks:
        own, numbers = np.split(numbers, [len(block.nodes) * block.kind.corners])
        own = own.reshape(len(block.nodes), -1)
        parents, pieces = split(block.kind, own)
        cells = own[parents[:, None], pieces]
        halfway = middles(block.kind, block.nodes[parents], pieces)
        found.append((cells, halfway, _flags(block, names)[parents]))
    cells, halfway, member = map(np.concatenate, zip(*found, strict=True))
    # Some files write a wedge as a hexahedron with repeated corners.
    if not (kept := closure.proper(cells)).any():
        raise ProblemError("is empty: its cells have no size.")
    return Simplices(vertices, cells[kept], halfway[kept], member[kept])


def _positive(vertices: Array, cells: Indices, halfway: Array, gap: float) -> tuple[Array, Indices]:
    """Nodes, vertices first, and positive cells: quadratic ones if any edge is curved."""
    # Gmsh lists a cell once for each group that it is in.
    once = np.sort(firsts(kinds(np.sort(cells))))
    cells, halfway, count = cells[once], halfway[once], cells.shape[1]
    pairs = np.array(list(combinations(range(count), 2)))
    edges = vertices[cells[:, 1:]] - vertices[cells[:, :1]]
    volumes = np.linalg.det(edges)
    if (flat := abs(volumes) <= ROUNDING * abs(edges).max(axis=(1, 2)) ** (count - 1)).any():
        raise ProblemError(f"is damaged: a cell at {place(vertices[cells[flat][0, 0]])} is flat.")
    numbers = kinds(np.sort(cells[:, pairs]).reshape(-1, 2))
    straight, chosen = vertices[cells[:, pairs]].mean(axis=2), firsts(numbers)
    bent = abs(halfway - straight).max(axis=2, keepdims=True) > gap
    nodes = np.vstack([vertices, np.where(bent, halfway, straight).reshape(-1, count - 1)[chosen]])
    numbers = len(vertices) + numbers.reshape(len(cells), -1)
    degree = 2 if bent.any() else 1
    cells, nodes = (np.hstack([cells, numbers]), nodes) if degree == 2 else (cells, vertices)
    cells = np.where(volumes[:, None] > 0, cells, cells[:, mirrored(count - 1, degree)])
    curved = nodes[cells[bent.any(axis=(1, 2))]]
    slopes = simplex.jets(degree, simplex.quadrature(count - 1, 3)[0])[1:]
    if (folded := (np.linalg.det(np.einsum("sqk,nka->nqsa", slopes, curved)) <= 0).any(1)).any():
        raise ProblemError(f"crosses itself: a cell at {place(curved[folded][0, 0])} folds over.")
    return nodes, cells


def _outer(nodes: Array, facets: Indices) -> Indices:
    """The facets that only one cell has. Two cells must lie on opposite sides of the others."""
    corners = facets[:, : nodes.shape[1]]
    same = kinds(np.sort(corners))
    turns = np.prod([np.sign(a - b) for a, b in combinations(corners.T, 2)], axis=0)
    counts = np.bincount(same)[same]
    if (fault := (counts > 2) | (abs(np.bincount(same, turns)[same]) > 1)).any():
        where = place(nodes[corners[fault][0]].mean(axis=0))
        raise ProblemError(f"crosses itself: its cells overlap at {where}.")
    return facets[counts == 1]


def _members(
    vertices: Array, facets: Indices, marked: list[Block], names: list[str], gap: float
) -> Flags:
    """Which names each facet has. Shape: (facet, name)."""
    member, tree = np.zeros((len(facets), len(names)), bool), cKDTree(vertices)
    for block in marked:
        corners = tree.query(block.nodes[:, : block.kind.corners], distance_upper_bound=9 * gap)[1]
        for some in combinations(range(block.kind.corners), facets.shape[1]):
            same = kinds(np.sort(np.vstack([facets, corners[:, some]])))
            flags = np.zeros((same.max() + 1, len(names)), bool)
            np.logical_or.at(flags, same[len(facets) :], _flags(block, names))
            member |= flags[same[: len(facets)]]
    return member


def _refuse_slits(hull: Hull) -> None:
    """Where cells touch but do not share a facet, the hull folds back on itself."""
    ends = closure.ridges(hull.facets)[0]
    same = kinds(ends)
    sums = np.zeros((same.max() + 1, hull.facets.shape[1]))
    np.add.at(sums, same, hull.normals.repeat(hull.facets.shape[1], axis=0))
    slit = (np.linalg.norm(sums, axis=1) < DIGITS) & (np.bincount(same) == 2)
    if slit.any():
        where = place(hull.vertices[ends[slit[same]][0]].mean(axis=0))
        raise ProblemError(f"has cells that do not meet facet to facet, at {where}.")


def _bounds(patches: Array) -> Array:
    """The box around quadratic facets: their corners, and where an edge or a facet is level."""
    axes = patches.shape[-1]
    first, second = np.triu_indices(axes, 1)
    edges = np.stack([patches[:, first], patches[:, second], patches[:, axes:]], axis=2)
    found = [patches.reshape(-1, axes)]
    for rank, nodes in {axes - 1: patches, 1: edges.reshape(-1, 3, axes)}.items():
        slopes = np.einsum(
            "sck,nka->nasc", simplex.jets(2, np.eye(rank + 1))[1:], nodes - nodes[:, :1]
        )
        # The slopes are linear, so they vanish at the shares that are orthogonal to them.
        shares = (
            slopes[..., 0, ::-1] * [1, -1] if rank == 1 else np.cross(*np.moveaxis(slopes, 2, 0))
        )
        own, axis = np.nonzero((shares > 0).all(axis=2) | (shares < 0).all(axis=2))
        weights = simplex.values(
            2, shares[own, axis] / shares[own, axis].sum(axis=1, keepdims=True)
        )
        found.append(nodes[own, 0] + np.einsum("nk,nka->na", weights, nodes[own] - nodes[own, :1]))
    return extent(np.vstack(found))
