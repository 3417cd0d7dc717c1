"""Netgen's own mesh files are shapes, with the names of their sides."""

import subprocess
import sys

import pytest

import symde

WRITER = """
from netgen import occ
plate, block = occ.Rectangle(2, 1).Face(), occ.Box((0, 0, 0), (2, 1, 1))
plate.edges.Max(occ.X).name = block.faces.Max(occ.X).name = "hot"
occ.OCCGeometry(plate, dim=2).GenerateMesh(maxh=1).Save("plate.vol")
occ.OCCGeometry(block).GenerateMesh(maxh=1).Save("block.vol")
"""


def test_a_vol_file_is_read_with_its_named_sides(tmp_path):
    subprocess.run([sys.executable, "-c", WRITER], cwd=tmp_path, check=True)
    for name, point, rest in (("plate", "x, y", [0.3]), ("block", "x, y, z", [0.3, 0.6])):
        sol = symde.solve(
            f"({point}) in part; lap(u) = 0; u = 1 on part.hot; u = 0 on x = 0; u_n = 0 on rest",
            given={"part": str(tmp_path / f"{name}.vol")},
        )
        assert sol(0.5, *rest) == pytest.approx(0.25)
