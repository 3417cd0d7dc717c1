"""Solids from files are meshed exactly, alone or with inequalities, and know their sides."""

import json
from itertools import count
from math import factorial, pi
from pathlib import Path

import meshio
import numpy as np
import pytest
import sympy
from netgen import occ
from sympy import And, Rational

from symde.language.nodes import Distance, OffSide, SolidName
from symde.meshing import simplex
from symde.meshing.cells import facets_of
from symde.meshing.coarse import GEOMETRY_DEGREE, MeshingError
from symde.meshing.solids import Solid, read_solid
from symde.problem.geometry.meshes import mesh_region

x, y, z = AXES = sympy.symbols("x y z", real=True)
KEYS = count()
BRACKET = Path(__file__).parents[2] / "examples" / "bracket.step"


class Part:
    def __init__(self, solid, point=None):
        self.solid, self.key = solid, f"{__name__}{next(KEYS)}"
        self.point = point or AXES[: solid.dimension]
        self.distance = Distance.of(SolidName.of("part", solid, self.key), self.point)

    def side(self, name):
        return OffSide.of(SolidName.of(f"part.{name}", self.solid, self.key), self.point)

    def mesh(self, surfaces=(), splits=(), region=None, box=None, size=1.0):
        box = self.solid.bounds.tolist() if box is None else box
        region = self.distance < 0 if region is None else region
        return mesh_region(AXES[: len(box)], box, region, surfaces, splits, size)


def from_cad(folder, shape, name="part.step"):
    (shape.WriteBrep if name.endswith(".brep") else shape.WriteStep)(str(folder / name))
    return read_solid(folder / name)


def from_cells(folder, name, *arguments, **options):
    meshio.write_points_cells(folder / name, *arguments, **options)
    return read_solid(folder / name)


def from_surface(folder, shape, **options):
    """The shape's facets, as a binary STL file rounds them."""
    mesh = occ.OCCGeometry(shape).GenerateMesh(**options)
    cells = {"triangle": mesh.Elements2D().NumPy()["nodes"] - 1}
    return from_cells(folder, "part.stl", mesh.Coordinates(), cells, binary=True)


def volume(found):
    """It also checks that no patch folds, and that neighbours share their nodes."""
    axes, nodes = found.vertices.shape[1], found.all_nodes
    marks = np.random.default_rng(0).integers(1 << 56, size=len(found.vertices))
    names = marks[found.cells] @ simplex.lattice(axes, GEOMETRY_DEGREE[axes]).T
    _, first, same = np.unique(names.ravel(), return_index=True, return_inverse=True)
    flat = nodes.reshape(-1, axes)
    assert abs(flat - flat[first][same]).max() < 1e-12 * abs(flat).max()
    points, weights = simplex.quadrature(axes, 7)
    slopes = simplex.jets(GEOMETRY_DEGREE[axes], points)[1:]
    jacobians = np.linalg.det(np.einsum("sqn,cna->cqas", slopes, nodes, optimize=True))
    assert jacobians.min() > 0
    return (jacobians @ weights).sum() / factorial(axes)


def facet_nodes(found, facets):
    axes = found.vertices.shape[1]
    degree, nodes = GEOMETRY_DEGREE[axes], found.all_nodes
    corners = facets_of(np.arange(axes + 1)[None], axes)[0]
    wanted = {tuple(sorted(own)) for own in facets.tolist()}
    places = simplex.values(degree, simplex.nodes(axes - 1, degree) @ np.eye(axes + 1)[corners])
    owners = {
        tuple(sorted(cell[own])): places[n] @ nodes[c]
        for c, cell in enumerate(found.cells)
        for n, own in enumerate(corners)
        if tuple(sorted(cell[own])) in wanted
    }
    assert len(owners) == len(facets)
    return np.array(list(owners.values()))


def areas(found):
    axes = found.vertices.shape[1]
    points, weights = simplex.quadrature(axes - 1, 9)
    slopes, result = simplex.jets(GEOMETRY_DEGREE[axes], points)[1:], []
    for facets in found.on:
        if not len(facets):
            result.append(0)
            continue
        tangents = np.einsum("sqn,fna->fqsa", slopes, facet_nodes(found, facets))
        sizes = np.sqrt(np.linalg.det(tangents @ tangents.swapaxes(2, 3)))
        result.append((sizes @ weights).sum() / factorial(axes - 1))
    return result


@pytest.fixture(scope="module")
def tube(tmp_path_factory):
    shape = occ.Cylinder((0, 0, 0), occ.Z, 2, 3) - occ.Cylinder((0, 0, 0), occ.Z, 1, 3)
    shape.faces.Min(occ.Z).name = "inlet"
    return from_cad(tmp_path_factory.mktemp("tube"), shape)


def test_step_part_keeps_to_its_faces(tube):
    part = Part(tube)
    found = part.mesh([x**2 + y**2 - 1, z - 3, part.side("inlet"), part.distance, x - 2])
    assert volume(found) == pytest.approx(9 * pi, rel=1e-8)
    assert areas(found) == pytest.approx([6 * pi, 3 * pi, 3 * pi, 24 * pi, 0], rel=1e-7)
    nodes = facet_nodes(found, found.on[0])
    probes = simplex.values(GEOMETRY_DEGREE[3], simplex.quadrature(2, 9)[0]) @ nodes
    misses = abs(np.hypot(probes[..., 0], probes[..., 1]) - 1).max(axis=1)
    diameters = np.linalg.norm(nodes[:, :3] - nodes[:, [1, 2, 0]], axis=2).max(axis=1)
    assert (misses / diameters).max() < 2 * found.error < 1e-6


def test_step_part_is_cut_out_of_a_box_and_split(tube):
    part = Part(tube)
    found = part.mesh(
        [part.distance, z, z - 1], [z - 1], part.distance > 0, [(-3, 3), (-3, 3), (0, 4)], 0.5
    )
    assert volume(found) == pytest.approx(144 - 9 * pi, rel=1e-8)
    assert areas(found) == pytest.approx([21 * pi, 36 - 3 * pi, 36 - 3 * pi], rel=1e-7)
    assert np.ptp(found.vertices[found.cells], axis=1).max() <= 3 + 1e-9


def test_step_part_is_moved_and_halved_after_it_was_saved(tube):
    facts, arrays = tube.packed()
    part = Part(Solid.unpacked(json.loads(json.dumps(facts)), arrays), (2 * z, 2 * y, x - 1))
    box = [(1, 4), (-1, 1), (-1, 1)]
    found = part.mesh([part.side("inlet")], region=And(part.distance < 0, y > 0), box=box)
    assert volume(found) == pytest.approx(9 * pi / 8, rel=1e-7)
    assert areas(found) == pytest.approx([3 * pi / 8], rel=1e-7)


def test_named_spot_on_a_flat_face_keeps_its_round_edge(tmp_path):
    spot = occ.WorkPlane(occ.Axes((1, 1, 1), occ.Z)).Circle(0.5).Face()
    spot.name = "spot"
    shape = occ.Glue([occ.Box((0, 0, 0), (2, 2, 1)), spot]).solids[0]
    part = Part(from_cad(tmp_path, shape))
    assert areas(part.mesh([part.side("spot"), z - 1])) == pytest.approx([pi / 4, 4], rel=1e-7)


def test_plane_face_with_a_hole(tmp_path):
    face = occ.WorkPlane().RectangleC(4, 4).Face() - occ.Circle((0, 0), 1).Face()
    part = Part(from_cad(tmp_path, face, "plate.brep"))
    found = part.mesh([x**2 + y**2 - 1, part.distance], [x - Rational(1, 2)])
    assert volume(found) == pytest.approx(16 - pi, rel=1e-10)
    assert areas(found) == pytest.approx([2 * pi, 16 + 2 * pi], rel=1e-10)


def test_bracket_of_the_gallery():
    part = Part(read_solid(BRACKET))
    found = part.mesh([part.side("fixed"), part.side("loaded")])
    assert volume(found) == pytest.approx(30 * (800 - 16 * pi) - 392 * pi, rel=1e-8)
    assert areas(found) == pytest.approx([1200, 112 * pi], rel=1e-7)


def test_cad_part_does_not_meet_a_side_of_any_form(tube):
    part = Part(tube)
    with pytest.raises(MeshingError, match="combined only"):
        part.mesh(region=And(part.distance < 0, z < 2 + sympy.sin(x)))


def test_stl_file_is_its_polyhedron(tmp_path):
    shape = occ.Box((0, 0, 0), (3, 3, 3)) - occ.Box((1, 1, -1), (2, 2, 4))
    shape -= occ.Box((0.25, 0.25, 1), (0.75, 0.75, 2))
    part = Part(from_surface(tmp_path, shape.Rotate(occ.Axis((0, 0, 0), (1, 1, 1)), 20), maxh=0.4))
    found = part.mesh([part.distance])
    assert not len(found.curved)
    assert len(found.cells) < len(part.solid.hull.facets) / 3
    assert volume(found) == pytest.approx(23.75, rel=1e-6)
    assert areas(found) == pytest.approx([66.5], rel=1e-6)


def test_stl_file_with_a_round_hole(tmp_path):
    part = Part(from_surface(tmp_path, occ.Box((-1, -1, 0), (1, 1, 0.3))))
    found = part.mesh([part.distance, z], region=And(part.distance < 0, 4 * x**2 + 4 * y**2 > 1))
    assert volume(found) == pytest.approx(0.3 * (4 - pi / 4), rel=1e-8)
    assert areas(found) == pytest.approx([10.4 - pi / 2, 4 - pi / 4], rel=1e-7)


@pytest.fixture
def bricks(tmp_path):
    """Two unit cubes along x, of which the first one's top has a name."""
    points = [[i, j, k] for i in range(3) for j, k in ((0, 0), (1, 0), (1, 1), (0, 1))]
    cells = [("hexahedron", [range(8), range(4, 12)]), ("quad", [[2, 3, 7, 6]])]
    tags = {"gmsh:physical": [[9, 9], [1]], "gmsh:geometrical": [[1, 1], [1]]}
    options = {"cell_data": tags, "field_data": {"lid": [1, 2]}, "file_format": "gmsh22"}
    return Part(from_cells(tmp_path, "a.msh", np.array(points, float), cells, **options))


def test_volume_mesh_is_used_as_it_is(bricks):
    found = bricks.mesh([bricks.side("lid"), z - 1, bricks.distance, x - 1], [x - 1], size=0.1)
    assert (len(found.vertices), len(found.cells)) == (12, 12)
    assert volume(found) == pytest.approx(2)
    assert areas(found) == pytest.approx([1, 2, 10, 1])


def test_volume_mesh_is_made_anew_where_a_split_cuts_its_cells(bricks):
    found = bricks.mesh([bricks.side("lid"), y - x / 2], [y - x / 2])
    assert volume(found) == pytest.approx(2)
    assert areas(found) == pytest.approx([1, 5**0.5])


def test_plane_mesh_with_a_hole_is_cut_out_of_a_box(tmp_path):
    points = np.array([[i, j, 0] for i in range(4) for j in range(4)], float)
    quads = [[n, n + 4, n + 5, n + 1] for n in (0, 1, 2, 4, 6, 8, 9, 10)]
    part = Part(from_cells(tmp_path, "frame.vtu", points, {"quad": quads}))
    found = part.mesh([part.distance], region=part.distance > 0, box=[(-1, 4)] * 2)
    assert volume(found) == pytest.approx(17)
    assert areas(found) == pytest.approx([16])


@pytest.mark.parametrize("kind", ["tetra10", "hexahedron20", "hexahedron27", "quad8", "quad9"])
def test_cells_of_second_order_stay_curved(tmp_path, kind):
    square = np.array([[0, 0, 0], [1, 0, 0], [1, 1, 0], [0, 1, 0]], float)
    around, up = [[0, 1], [1, 2], [2, 3], [3, 0]], np.array([0, 0, 1])
    if kind == "tetra10":
        corners, size = np.eye(4)[:, 1:], 1 / 6
        edges = [[0, 1], [1, 2], [2, 0], [0, 3], [1, 3], [2, 3]]
    elif kind.startswith("quad"):
        corners, edges, size = square, around, 1
    else:
        corners, size = np.vstack([square, square + up]), 1
        edges = [*around, *np.add(around, 4), *([n, n + 4] for n in range(4))]
    points = np.vstack([corners, corners[edges].mean(axis=1)])
    if kind == "hexahedron27":
        centres = [0.5 + sign * axis / 2 for axis in np.eye(3) for sign in (-1, 1)]
        points = np.vstack([points, centres, [0.5] * 3])
    if kind == "quad9":
        points = np.vstack([points, [0.5, 0.5, 0]])
    points[:, 1] += points[:, 0] ** 2 / 4
    part = Part(from_cells(tmp_path, "bent.vtu", points, {kind: [range(len(points))]}))
    found = part.mesh([y - x**2 / 4])
    assert volume(found) == pytest.approx(size)
    assert areas(found)[0] > 0.5
    with pytest.raises(MeshingError, match="used as it is"):
        part.mesh(splits=[x - Rational(1, 3)])
