"""Polynomials on simplices are exact, and refined meshes still meet facet to facet."""

from itertools import permutations
from math import factorial, prod

import numpy as np
import pytest

from symde.meshing import simplex
from symde.meshing.bisection import Mesh
from symde.meshing.coarse import GEOMETRY_DEGREE, Coarse

each_dimension = pytest.mark.parametrize("dimension", [2, 3])


@pytest.mark.parametrize("dimension", [1, 2, 3])
def test_quadrature_is_exact_to_its_degree(dimension):
    points, weights = simplex.quadrature(dimension, 4)
    for powers in simplex.lattice(dimension, 7).tolist():
        mean = prod(map(factorial, [dimension, *powers])) / factorial(dimension + 7)
        assert (points**powers).prod(axis=1) @ weights == pytest.approx(mean, rel=1e-12)


@each_dimension
def test_polynomials_are_orthonormal_in_the_mean(dimension):
    points, weights = simplex.quadrature(dimension, 7)
    table = simplex.orthogonal(6, points)
    assert (table.T * weights) @ table == pytest.approx(np.eye(table.shape[1]), abs=1e-12)


@each_dimension
def test_nodal_values_give_a_polynomial_and_its_slopes(dimension):
    rates, points = np.array([0.7, -0.4, 0.2])[:dimension], simplex.inside(dimension)
    nodal = (1 + simplex.nodes(dimension, 6)[:, 1:] @ rates) ** 6
    base = 1 + points[:, 1:] @ rates
    assert simplex.jets(6, points) @ nodal == pytest.approx(
        np.array([base**6, *(6 * rate * base**5 for rate in rates)]), abs=1e-11
    )


@each_dimension
def test_the_nodes_on_a_facet_are_its_own(dimension):
    nodes = simplex.nodes(dimension, 5)
    for corner in range(dimension + 1):
        on_facet = np.delete(nodes[nodes[:, corner] == 0], corner, axis=1)
        own = simplex.nodes(dimension - 1, 5)
        assert len(on_facet) == len(own)
        assert np.abs(on_facet[:, None] - own).sum(axis=2).min(axis=0).max() < 1e-14


def bend(points):
    return points + 0.2 * np.roll(points, 1, axis=-1) ** 2


def cube(dimension, is_curved):
    """The unit cube as one simplex for each order of the axes."""
    vertices = (np.arange(2**dimension)[:, None] >> np.arange(dimension) & 1).astype(float)
    cells = np.array([np.cumsum([0, *own]) for own in permutations(2 ** np.arange(dimension))])
    turned = volumes(vertices[cells]) < 0
    cells[turned, :2] = cells[turned, 1::-1]
    curved = np.arange(len(cells) * is_curved)
    nodes = bend(simplex.nodes(dimension, GEOMETRY_DEGREE[dimension]) @ vertices[cells[curved]])
    return Mesh.of(Coarse(bend(vertices) if is_curved else vertices, cells, curved, nodes, (), 0))


def volumes(corners):
    return np.linalg.det(corners[:, 1:] - corners[:, :1]) / factorial(corners.shape[2])


def refined(mesh):
    random = np.random.default_rng(0)
    for _ in range(3):
        mesh = mesh.halved(random.random(mesh.edges.shape[:2]) < 0.1)
        mesh = mesh.graded(np.arange(len(mesh.vertices)) == 0, 0.25)
    return mesh


@each_dimension
def test_refined_patches_fill_the_cube_and_meet_facet_to_facet(dimension):
    coarse = cube(dimension, False)
    mesh = refined(coarse)
    sizes, corners = volumes(mesh.vertices[mesh.cells]), mesh.vertices[mesh.facets]
    assert sizes.min() > 0
    assert sizes.sum() == pytest.approx(1)
    is_outside = ((corners == 0).all(axis=2) | (corners == 1).all(axis=2)).any(axis=2)
    assert np.array_equal(mesh.twins < 0, is_outside)
    assert np.array_equal(mesh.inherited(coarse.twins < 0), is_outside)
    assert np.abs(mesh.vertices[mesh.cells[(mesh.cells == 0).any(axis=1)]]).max() <= 0.25**3


@each_dimension
def test_curved_patches_keep_their_volume_and_their_vertices(dimension):
    def volume(mesh):
        points, weights = simplex.quadrature(dimension, 4)
        slopes = simplex.jets(GEOMETRY_DEGREE[dimension], points)[1:]
        jacobians = np.linalg.det(np.einsum("aqn,cnb->cqab", slopes, mesh.nodes))
        assert jacobians.min() > 0
        return (jacobians @ weights).sum()

    coarse = cube(dimension, True)
    mesh = refined(coarse)
    assert volume(mesh) == pytest.approx(volume(coarse), rel=1e-10)
    assert mesh.nodes[mesh.bent, : dimension + 1] == pytest.approx(mesh.vertices[mesh.cells])
