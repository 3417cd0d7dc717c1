"""Shapes from polygons and files: where their sides are, and what is refused."""

import json
import re

import meshio
import numpy as np
import pytest
from netgen import occ

from symde.errors import ProblemError
from symde.meshing import flats, solids
from symde.meshing.solids import Solid, polygon, read_solid

ELL = [[0, 0], [2, 0], [2, 1], [1, 1], [1, 2], [0, 2]]
CUBE = np.array([[x, y, z] for z in (0, 1) for x, y in ((0, 0), (1, 0), (1, 1), (0, 1))], float)
QUADS = np.array(
    [[0, 4, 7, 3], [1, 2, 6, 5], [0, 1, 5, 4], [3, 7, 6, 2], [0, 3, 2, 1], [4, 5, 6, 7]]
)
TRIANGLES = QUADS[:, [[0, 1, 2], [0, 2, 3]]].reshape(-1, 3)


def cloud(solid, count=2000):
    low, high = solid.bounds.T
    return low + (high - low) * np.random.default_rng(1).uniform(-0.2, 1.2, (count, len(low)))


def from_box(points, low, high):
    beyond = np.maximum(np.subtract(low, points), points - high)
    return np.linalg.norm(beyond.clip(0), axis=1) + beyond.max(axis=1).clip(max=0)


def assert_is_box(solid, low, high):
    assert pytest.approx(np.array([low, high]), abs=1e-12) == solid.bounds.T
    points = np.vstack([cloud(solid), solid.samples()])
    assert solid.distance(points) == pytest.approx(from_box(points, low, high), abs=1e-9)
    assert abs(from_box(solid.samples(), low, high)).max() < 1e-9


def stl_text(corners, name="part"):
    loops = ("".join("vertex {:e} {:e} {:e}\n".format(*p) for p in own) for own in corners)
    facets = "".join(f"facet normal 0 0 0\nouter loop\n{own}endloop\nendfacet\n" for own in loops)
    return f"solid {name}\n{facets}endsolid {name}\n"


def stl_binary(corners):
    rows = (bytes(12) + np.asarray(own, "<f4").tobytes() + bytes(2) for own in corners)
    return (
        b"solid, as some exporters say".ljust(80)
        + len(corners).to_bytes(4, "little")
        + b"".join(rows)
    )


def saved(path, data):
    path.write_bytes(data.encode() if isinstance(data, str) else data)
    return path


def exported(path, shape):
    (shape.WriteBrep if path.suffix == ".brep" else shape.WriteStep)(str(path))
    return path


def tube():
    shape = occ.Cylinder((0, 0, 0), occ.Z, 2, 3) - occ.Cylinder((0, 0, 0), occ.Z, 1, 3)
    shape.faces.Min(occ.Z).name = "inlet"
    shape.faces.Max(occ.Z).name = "far end"
    return shape


@pytest.mark.parametrize("corners", [ELL, ELL[::-1], [*ELL, ELL[0]]])
def test_polygon_either_way_round(corners):
    solid = polygon(corners)
    assert len(solid.corners) == 6
    assert solid.bounds.tolist() == [[0, 2], [0, 2]]
    points = [[0.5, 0.25], [0.9, 0.9], [1.5, 1.2], [-3, -4]]
    assert solid.distance(points) == pytest.approx([-0.25, -(0.02**0.5), 0.2, 5])
    assert solid.gradient([[0.5, 0.1], [1.1, 1.5]]) == pytest.approx(np.array([[0, -1], [1, 0]]))
    assert abs(solid.distance(solid.samples())).max() <= solid.tolerance


@pytest.mark.parametrize(
    ("corners", "cause"),
    [
        ([[0, 0], [1, 1], [1, 0], [0, 1]], r"crosses or touches itself at \(0.5, 0.5\)"),
        ([[0, 0], [2, 0], [2, 2], [1, 0], [0, 2]], "touches itself"),
        ([[0, 0], [2, 0], [1, 0], [1, 1]], "touches itself"),
        ([[0, 0], [1, 1], [2, 2]], "one line"),
        ([[0, 0], [1, 1], [0, 0]], "three different"),
        ([[0, 0], [1, 0], [0, np.nan]], "not finite"),
        ([[0, 0, 0], [1, 0, 0], [0, 1, 0]], "two real numbers"),
        ([[0, 0], [1], [0, 1]], "two real numbers"),
        (np.zeros((20_000, 2)), "limit"),
    ],
)
def test_bad_polygon_is_refused(corners, cause):
    with pytest.raises(ProblemError, match=cause):
        polygon(corners)


def test_step_file_has_its_true_surface_and_its_names(tmp_path):
    text = exported(tmp_path / "tube.step", tube()).read_text()
    solid = read_solid(saved(tmp_path / "Röhre 1.STP", text.replace("\n", "\r\n")))
    assert (solid.dimension, solid.unit, set(solid.sides)) == (3, "mm", {"inlet", "far_end"})
    assert solid.bounds.tolist() == [[-2, 2], [-2, 2], [0, 3]]

    def truth(points):
        return from_box(np.column_stack([np.hypot(*points.T[:2]), points[:, 2]]), [1, 0], [2, 3])

    points, samples = cloud(solid), solid.samples()
    assert abs(solid.distance(points) - truth(points)).max() <= solid.tolerance < 0.02
    assert abs(truth(samples)).max() < 1e-9
    inner = abs(np.hypot(*samples.T[:2]) - 1) < 1e-9
    assert inner.mean() > 0.1
    assert solid.gradient(samples[inner]) == pytest.approx(samples[inner] * [-1, -1, 0], abs=2e-3)
    assert (solid.on_side("inlet", samples) == (samples[:, 2] == 0)).all()


@pytest.mark.parametrize("unit", ["m", "inch"])
def test_coordinates_stay_in_the_unit_of_the_file(tmp_path, unit):
    text = exported(tmp_path / "box.step", occ.Box((0, 0, 0), (0.01, 0.02, 0.3))).read_text()
    metric = "( LENGTH_UNIT() NAMED_UNIT(*) SI_UNIT(.MILLI.,.METRE.) );"
    inch = (
        "( CONVERSION_BASED_UNIT('INCH',#9001) LENGTH_UNIT() NAMED_UNIT(#9003) );\n"
        f"#9001 = LENGTH_MEASURE_WITH_UNIT(LENGTH_MEASURE(25.4),#9002);\n#9002 = {metric}\n"
        "#9003 = DIMENSIONAL_EXPONENTS(1.,0.,0.,0.,0.,0.,0.);"
    )
    text = text.replace(metric, inch if unit == "inch" else metric.replace(".MILLI.", "$"))
    solid = read_solid(saved(tmp_path / "box.step", text))
    assert solid.unit == unit
    assert_is_box(solid, [0, 0, 0], [0.01, 0.02, 0.3])


@pytest.mark.parametrize("name", ["two.step", "two.brep"])
@pytest.mark.parametrize("join", [occ.Compound, occ.Glue])
def test_solids_that_touch_are_one(tmp_path, name, join):
    both = join([occ.Box((0, 0, 0), (1, 1, 1)), occ.Box((1, 0, 0), (3, 1, 1))])
    assert_is_box(read_solid(exported(tmp_path / name, both)), [0, 0, 0], [3, 1, 1])


def test_loose_faces_that_close_are_a_solid(tmp_path):
    faces = occ.Compound(list(occ.Box((0, 0, 0), (1, 2, 3)).faces))
    assert_is_box(read_solid(exported(tmp_path / "skin.step", faces)), [0, 0, 0], [1, 2, 3])


def test_ball_is_bounded_exactly(tmp_path):
    solid = read_solid(exported(tmp_path / "ball.brep", occ.Sphere((1, 2, 3), 0.7)))
    assert solid.bounds == pytest.approx(np.add.outer([1, 2, 3], [-0.7, 0.7]), abs=1e-10)
    assert np.linalg.norm(solid.samples() - [1, 2, 3], axis=1) == pytest.approx(0.7, abs=1e-9)


@pytest.mark.parametrize("name", ["plate.step", "plate.brep"])
def test_plane_face_is_a_shape_in_two_dimensions(tmp_path, name):
    face = occ.WorkPlane().RectangleC(4, 4).Face() - occ.Circle((0, 0), 1).Face()
    solid = read_solid(exported(tmp_path / name, face))
    assert solid.bounds.tolist() == [[-2, 2], [-2, 2]]
    points = cloud(solid)
    truth = np.maximum(from_box(points, [-2, -2], [2, 2]), 1 - np.hypot(*points.T))
    assert abs(solid.distance(points) - truth).max() <= solid.tolerance < 1e-4


@pytest.mark.parametrize(
    "write",
    [
        stl_text,
        stl_binary,
        lambda own: stl_text(own).upper().replace("\n", "\r\n"),
        lambda own: stl_binary(own[:, ::-1]) + b"\n",
        lambda own: stl_binary([*own[:5], *own[5:, ::-1], own[0, [0, 0, 1]]]),
    ],
)
def test_stl_as_it_is_saved(tmp_path, write):
    solid = read_solid(saved(tmp_path / "BOX.STL", write(CUBE[TRIANGLES] * [0.1, 0.2, 0.3])))
    assert solid.sides == ()
    assert_is_box(solid, [0, 0, 0], [0.1, 0.2, 0.3])


def test_shell_within_a_shell_is_a_cavity(tmp_path):
    shells = np.vstack([3 * CUBE[TRIANGLES], 1 + CUBE[TRIANGLES]])
    solid = read_solid(saved(tmp_path / "hollow.stl", stl_binary(shells)))
    assert solid.distance([[1.5, 1.5, 1.5], [0.8, 1.5, 1.5]]) == pytest.approx([0.5, -0.2])


@pytest.mark.parametrize("other", [CUBE[TRIANGLES], CUBE[TRIANGLES] * [1, -1, 1] + [0, 1, 0]])
def test_bodies_of_an_stl_file_may_touch_but_not_overlap(tmp_path, other):
    def read(offset):
        both = np.vstack([CUBE[TRIANGLES], other + offset])
        return read_solid(saved(tmp_path / "two.stl", stl_binary(both)))

    assert_is_box(read([1, 0, 0]), [0, 0, 0], [2, 1, 1])
    assert read([1, 0.5, 0]).distance([[1, 0.8, 0.5]]) == pytest.approx(-0.2)
    with pytest.raises(ProblemError, match="crosses"):
        read([0.5, 0.4, 0.3])


def test_faces_that_touch_are_one(tmp_path):
    faces = occ.Compound([occ.MoveTo(at, 0).Rectangle(1, 1).Face() for at in (0, 1)])
    assert_is_box(read_solid(exported(tmp_path / "two.step", faces)), [0, 0], [2, 1])


def test_solids_of_an_stl_file_name_its_sides(tmp_path):
    text = stl_text(CUBE[TRIANGLES[:2]], "inlet") + stl_text(CUBE[TRIANGLES[2:]], "wall")
    solid = read_solid(saved(tmp_path / "duct.stl", text))
    assert (solid.on_side("inlet", solid.samples()) == (solid.samples()[:, 0] == 0)).all()


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("skin.obj", {"quad": QUADS}),
        ("skin.ply", {"triangle": TRIANGLES.astype(np.int32)}),
        ("brick.vtu", {"hexahedron": [range(8)]}),
        ("brick.vtk", {"wedge": [[0, 1, 2, 4, 5, 6], [0, 2, 3, 4, 6, 7]]}),
        ("brick.inp", {"tetra": np.insert(TRIANGLES[[2, 3, 6, 7, 10, 11]], 0, 0, axis=1)}),
    ],
)
def test_mesh_of_a_cube(tmp_path, name, cells):
    meshio.write_points_cells(tmp_path / name, CUBE, cells)
    assert_is_box(read_solid(tmp_path / name), [0, 0, 0], [1, 1, 1])


@pytest.mark.parametrize("binary", [False, True])
def test_physical_groups_are_sides(tmp_path, binary):
    tags = [np.array([1, 2]), np.array([1])]
    mesh = meshio.Mesh(
        CUBE[:4],
        [("line", [[3, 0], [1, 2]]), ("quad", [[0, 3, 2, 1]])],
        cell_data={"gmsh:physical": tags, "gmsh:geometrical": tags},
        field_data={"left": [1, 1], "right": [2, 1], "steel": [1, 2]},
    )
    mesh.write(tmp_path / "square.msh", "gmsh22", binary=binary)
    solid = read_solid(tmp_path / "square.msh")
    assert solid.sides == ("left", "right")
    assert_is_box(solid, [0, 0], [1, 1])
    assert (solid.on_side("right", solid.samples()) == (solid.samples()[:, 0] == 1)).all()


def test_second_order_cell_is_curved(tmp_path):
    points = [[0, 0], [0, 1], [2, 0], [0, 0.5], [1, 0.5], [0.8, -0.25]]
    mesh = meshio.Mesh(np.insert(points, 2, 0, axis=1), {"triangle6": [range(6)]})
    mesh.write(tmp_path / "bent.vtu")
    solid = read_solid(tmp_path / "bent.vtu")
    assert solid.bounds == pytest.approx(np.array([[0, 2], [-0.25, 1]]))
    assert solid.distance([[0.8, -0.2]]) == pytest.approx(-0.05, abs=solid.tolerance)


def test_packed_solid_opens_without_its_file(tmp_path):
    solid = read_solid(exported(tmp_path / "tube.step", tube()))
    (tmp_path / "tube.step").unlink()
    facts, arrays = solid.packed()
    again = Solid.unpacked(json.loads(json.dumps(facts)), arrays)
    assert (again.sides, again.unit) == (solid.sides, solid.unit)
    assert (again.distance(cloud(solid)) == solid.distance(cloud(solid))).all()
    with pytest.raises(ValueError, match="do not fit"):
        Solid.unpacked(facts, arrays | {"facets": arrays["facets"] + 1})


@pytest.mark.parametrize(
    ("name", "data", "cause"),
    [
        ("a.step", b"", "is empty"),
        ("a.step", b"<html>", "not a STEP file"),
        ("a.step", "ISO-10303-21;\nHEADER;\nENDSEC;\nDATA;\nENDSEC;\nEND-ISO-10303-21;", "empty"),
        ("a.brep", b"CASCADE Topology V1, (c) Matra-Datavision\nLocations x", "cut short"),
        ("a.docx", b"PK", "unknown kind"),
        ("a.msh", b"$MeshFormat\n4.1 0 8\n", "damaged"),
        ("a.vtu", b"<VTKFile", "damaged"),
        ("a.obj", b"v 0 0 0\nv 1 0 0\nv 0 1 1\nf 1 2 9\n", "refers to a point"),
        ("a.obj", b"v 0 0 0\n", "is empty"),
        ("a.obj", b"v 0 0 0\nv 1 0 0\nv 0 1 0\nv 1 1 0\nf 1 2 3\nf 1 2 4\n", "overlap"),
        ("a.stl", stl_text([]), "is empty"),
        ("a.stl", stl_text(CUBE[TRIANGLES])[:500], "cut short"),
        ("a.stl", stl_binary(CUBE[TRIANGLES])[:500], "cut short"),
        ("a.stl", stl_binary(CUBE[TRIANGLES] * [1, 1, np.nan]), "not a finite number"),
        ("a.stl", stl_binary(CUBE[TRIANGLES[1:]]), "is open"),
        (
            "a.stl",
            stl_binary(np.where(CUBE.sum(1, keepdims=True) == 3, [0.4, 0.3, -1], CUBE)[TRIANGLES]),
            "crosses",
        ),
    ],
    ids=lambda own: own if len(own) < 20 and isinstance(own, str) else "",
)
def test_bad_file_is_refused_with_its_cause(tmp_path, name, data, cause):
    with pytest.raises(ProblemError, match=f"{name} .*{cause}"):
        read_solid(saved(tmp_path / name, data))


def test_damaged_step_file_is_refused(tmp_path):
    text = exported(tmp_path / "a.step", tube()).read_text()
    with pytest.raises(ProblemError, match="cut short"):
        read_solid(saved(tmp_path / "a.step", text[:3000]))
    with pytest.raises(ProblemError, match="refers to #"):
        read_solid(
            saved(tmp_path / "a.step", re.sub(r"#\d+ = ADVANCED_FACE[^;]*;", "", text, count=1))
        )
    faces = occ.Compound(list(occ.Box((0, 0, 0), (1, 1, 1)).faces)[1:])
    with pytest.raises(ProblemError, match="is open"):
        read_solid(exported(tmp_path / "a.step", faces))


def test_missing_or_large_file_is_refused(tmp_path, monkeypatch):
    with pytest.raises(ProblemError, match="does not exist"):
        read_solid(tmp_path / "none.step")
    with pytest.raises(ProblemError, match="not a file"):
        read_solid(tmp_path)
    monkeypatch.setattr(solids, "MAX_MEGABYTES", 1)
    with pytest.raises(ProblemError, match="limit"):
        read_solid(saved(tmp_path / "a.stl", bytes(2_000_000)))


def test_finely_faceted_surface_asks_for_a_step_file(tmp_path):
    angles = np.linspace(0, 2 * np.pi, flats.MAX_FLAT_FACES, endpoint=False)
    ring = np.column_stack([np.cos(angles), np.sin(angles), 0 * angles])
    cones = [
        [a, b, [0, 0, z]] for a, b in zip(ring, np.roll(ring, 1, 0), strict=True) for z in (1, -1)
    ]
    with pytest.raises(ProblemError, match="STEP file is better"):
        read_solid(saved(tmp_path / "top.stl", stl_binary(cones)))


@pytest.mark.parametrize("suffix", [".step", ".stl"])
def test_a_link_is_read_by_its_own_suffix(suffix, tmp_path):
    link = tmp_path / f"part{suffix}"
    if suffix == ".stl":
        saved(link, stl_text(CUBE[TRIANGLES]))
    else:
        exported(link, occ.Box((0, 0, 0), (1, 1, 1)))
    target = link.rename(tmp_path / "blob")
    try:
        link.symlink_to(target)
    except OSError:
        pytest.skip("needs links")
    assert_is_box(read_solid(link), [0, 0, 0], [1, 1, 1])


def test_a_file_is_not_blamed_for_a_missing_mesher(tmp_path, monkeypatch):
    call = solids.worker.call
    monkeypatch.setattr(solids.worker, "call", lambda *_, **__: call("symde.absent:read"))
    with pytest.raises(ProblemError, match=r"cannot be read here.*No module named"):
        read_solid(saved(tmp_path / "part.stl", stl_text(CUBE[TRIANGLES])))
