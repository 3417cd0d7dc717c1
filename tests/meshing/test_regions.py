"""Meshes of regions fill them exactly, meet facet to facet, and know their surfaces."""

from math import factorial, gamma, pi, sqrt

import numpy as np
import pytest
import sympy
from sympy import Abs, And, Max, Mod, Or, Rational

from symde.language.nodes import Distance, SolidName
from symde.meshing import simplex
from symde.meshing.coarse import GEOMETRY_DEGREE, MeshingError
from symde.meshing.solids import polygon
from symde.meshing.straight import distinct, keys
from symde.problem.geometry.meshes import mesh_region

x, y, z = sympy.symbols("x y z", real=True)
R = Rational
SQUARE, CUBE = [(-1, 1)] * 2, [(-1, 1)] * 3
disc, ball = x**2 + y**2, x**2 + y**2 + z**2


def mesh(box, region, surfaces=(), splits=(), size=0.5):
    return mesh_region((x, y, z)[: len(box)], box, region, surfaces, splits, size)


def volumes(found):
    dimension = found.vertices.shape[1]
    points, weights = simplex.quadrature(dimension, 10)
    nodes = found.all_nodes
    slopes = simplex.jets(GEOMETRY_DEGREE[dimension], points)[1:]
    jacobians = np.linalg.det(
        np.einsum("sqn,cna->cqas", slopes, nodes - nodes[:, :1], optimize=True)
    )
    assert jacobians.min() > 0
    return jacobians @ weights / factorial(dimension)


def assert_conforming(found):
    """Nodes that have the same place among the vertices have the same place in space."""
    dimension = found.vertices.shape[1]
    marks = np.random.default_rng(0).integers(1 << 56, size=len(found.vertices))
    names = marks[found.cells] @ simplex.lattice(dimension, GEOMETRY_DEGREE[dimension]).T
    _, first, same = np.unique(names.ravel(), return_index=True, return_inverse=True)
    nodes = found.all_nodes.reshape(-1, dimension)
    assert abs(nodes - nodes[first][same]).max() < 1e-13 * abs(nodes).max()


def boundary(found):
    facets, numbers = distinct(found.cells, found.vertices.shape[1])
    return set(keys(facets[np.bincount(numbers.ravel()) == 1]))


SHAPES = {
    "square": (SQUARE, sympy.true, 4),
    "inscribed disc": (SQUARE, disc < 1, pi),
    "cusps": (SQUARE, disc > 1, 4 - pi),
    "ring": (SQUARE, And(sympy.sqrt(disc) > R(1, 5), disc < 1), 0.96 * pi),
    "small hole": (SQUARE, (x - R(1, 3)) ** 2 + y**2 > R(1, 10**6), 4 - pi * 1e-6),
    "tilted ellipse": (SQUARE, 2 * x**2 + 2 * x * y + 3 * y**2 < 1, pi / sqrt(5)),
    "l-shape": (SQUARE, Or(x < 0, y < 0), 3),
    "diamond": (SQUARE, Abs(x) + Abs(y) < 1, 2),
    "bow tie": (SQUARE, x**2 > y**2, 2),
    "stadium": (
        [(-2, 2), (-1, 1)],
        Or(x**2 < 1, (x - 1) ** 2 + y**2 < 1, (x + 1) ** 2 + y**2 < 1),
        4 + pi,
    ),
    "cube": (CUBE, sympy.true, 8),
    "ball": (CUBE, ball < 1, 4 * pi / 3),
    "cavity near a face": (CUBE, ball.subs(x, x - R(49, 100)) > R(1, 4), 8 - pi / 6),
    "eighth of a shell": ([(0, 2)] * 3, And(ball > 1, ball < 4), 7 * pi / 6),
    "ellipsoid": (CUBE, x**2 + 2 * y**2 + 4 * z**2 < 1, 4 * pi / 3 / sqrt(8)),
    "pipe": (CUBE, And(disc > R(1, 4), disc < 1), 1.5 * pi),
    "oval rod": (CUBE, x**2 + 4 * z**2 < 1, pi),
    "frustum": (CUBE, sympy.sqrt(disc) < (z + 3) / 4, 7 * pi / 6),
    "fichera": (CUBE, Or(x < 0, y < 0, z < 0), 7),
    "comb": (SQUARE, Or(Mod(x, R(1, 2)) < R(1, 5), y < 0), 2.8),
    "superellipse": (SQUARE, x**4 + y**4 < 1, 4 * gamma(1.25) ** 2 / gamma(1.5)),
    "under a root": ([(0, 1)] * 2, y < sympy.sqrt(x), 2 / 3),
    "wave in a disc": (SQUARE, And(y < sympy.sin(3 * x) / 4, disc < R(81, 100)), 0.405 * pi),
    "lens": (SQUARE, (Abs(x) + R(1, 2)) ** 2 + y**2 < 1, 2 * pi / 3 - sqrt(3) / 2),
    "rounded square": (
        SQUARE,
        Max(Abs(x) - R(1, 2), 0) ** 2 + Max(Abs(y) - R(1, 2), 0) ** 2 < R(1, 16),
        2 + pi / 16,
    ),
    "many diamonds": (SQUARE, Abs(Mod(x, 1) - R(1, 2)) + Abs(Mod(y, 1) - R(1, 2)) > R(1, 4), 3.5),
    "speck": (SQUARE, sympy.exp(1 - 10**6 * disc.subs(x, x - R(2, 7))) < 1, 4 - pi * 1e-6),
    "half a torus": (
        [(-3, 3), (-3, 3), (-1, 1)],
        And((ball + R(351, 100)) ** 2 < 16 * disc, x + y > 0),
        0.98 * pi**2,
    ),
    "paraboloid": (CUBE, z > disc, pi / 2),
    "solid lens": (CUBE, (Abs(x) + R(1, 2)) ** 2 + y**2 + z**2 < 1, 5 * pi / 12),
}


@pytest.mark.parametrize("name", SHAPES)
def test_patches_fill_the_shape(name):
    box, region, volume = SHAPES[name]
    found = mesh(box, region)
    aim = 2e-11 if len(box) == 2 else 3e-8
    assert found.error <= aim
    assert volumes(found).sum() == pytest.approx(volume, rel=aim)
    assert_conforming(found)


def test_surfaces_list_the_whole_boundary_in_any_sign_and_scale():
    surfaces = [x + 1, 3 - 3 * x, y**2 - 1, 1e-9 * (R(1, 2) - sympy.sqrt(disc)), x - 5]
    found = mesh(SQUARE, disc > R(1, 4), surfaces)
    listed = np.concatenate([keys(np.sort(own)) for own in found.on])
    assert sorted(listed) == sorted(boundary(found))
    assert [bool(len(own)) for own in found.on] == [True, True, True, True, False]


@pytest.mark.parametrize(
    ("box", "split", "volume"),
    [
        (SQUARE, disc - R(1, 4), pi / 4),
        (SQUARE, Max(Abs(x), Abs(y)) - R(1, 2), 1),
        (SQUARE, x - R(1, 3), 8 / 3),
        (CUBE, ball - R(1, 4), pi / 6),
        (CUBE, x + y + z, 4),
        (SQUARE, y - x**2, 8 / 3),
        (CUBE, z - sympy.sin(2 * x) * sympy.cos(y) / 3, 4),
    ],
)
def test_no_patch_crosses_a_split(box, split, volume):
    found = mesh(box, sympy.true, [split], [split, x - 1, y + 7])
    middles = found.all_nodes.mean(axis=1)
    inside = sympy.lambdify((x, y, z)[: len(box)], split)(*middles.T) < 0
    assert volumes(found)[inside].sum() == pytest.approx(volume, rel=1e-8)
    assert len(found.on[0]) and boundary(found).isdisjoint(keys(np.sort(found.on[0])))


def test_a_polygon_with_a_round_hole():
    triangle = polygon([[0, 0], [0, 3], [4, 0]])
    side = Distance.of(SolidName.of("p", triangle, "triangle"), (x, y))
    hole = (x - 1) ** 2 + (y - 1) ** 2 - R(1, 4)
    found = mesh([(0, 4), (0, 3)], And(side < 0, hole > 0), [side, hole])
    assert volumes(found).sum() == pytest.approx(6 - pi / 4, rel=1e-11)
    assert sum(map(len, found.on)) == len(boundary(found))


@pytest.mark.parametrize(("scale", "offset"), [(R(1, 10**6), 0), (10**5, 0), (1, 10**5)])
def test_scale_and_offset_do_not_matter(scale, offset):
    box = [(offset - scale, offset + scale), (-scale, scale)]
    found = mesh(box, (x - offset) ** 2 + y**2 > R(1, 4) * scale**2)
    assert len(found.cells) <= len(mesh(SQUARE, disc > R(1, 4)).cells)
    assert volumes(found).sum() == pytest.approx((4 - pi / 4) * float(scale) ** 2, rel=1e-9)


def test_no_edge_is_longer_than_the_size():
    found = mesh(SQUARE, disc > R(1, 4), size=0.2)
    edges = found.vertices[distinct(found.cells, 2)[0]]
    assert np.linalg.norm(edges[:, 0] - edges[:, 1], axis=1).max() <= 0.4 + 1e-9


@pytest.mark.parametrize("region", [x > 2, disc > 9, And(disc < R(1, 4), x > R(3, 4))])
def test_an_empty_region_is_refused(region):
    with pytest.raises(MeshingError, match="empty"):
        mesh(SQUARE, region)


def test_a_split_may_be_a_traced_side_in_another_scale():
    side = x**4 + y**4 - R(1, 16)
    found = mesh(SQUARE, Or(side < 0, y < 0), splits=[-3 * side, side])
    assert volumes(found).sum() == pytest.approx(2 + gamma(1.25) ** 2 / gamma(1.5) / 2, rel=1e-11)


def test_a_side_along_a_jump_is_refused():
    with pytest.raises(MeshingError, match="jumps"):
        mesh(SQUARE, y < sympy.floor(3 * x) / 4 + R(1, 7))


def test_the_same_region_gives_the_same_mesh():
    first, second = (mesh(CUBE, ball > R(1, 4)) for _ in range(2))
    assert np.array_equal(first.cells, second.cells) and np.array_equal(first.nodes, second.nodes)
