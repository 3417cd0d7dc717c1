"""A solution on fitted patches opens without a mesher, starts others, and is refused if damaged."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch

import symde
from symde.files import container
from symde.files.fitted import pack_fitted, unpack_fitted

SAMPLE = Path(__file__).parent / "version-2" / "fitted.symde"
BRATU = "-lap(u) = exp(u); u = 0 on boundary; x, y in [-1, 1]"


@pytest.mark.parametrize(
    "text",
    [
        "-lap(u) = 1; u = 0 on boundary; x, y in [-1, 1]; x < 0 or y < 0",
        "-lap(u) = 1 + I*x; u = 0 on boundary; x, y, z in [-1, 1]; x^2 + y^2 + z^2 < 1",
    ],
)
def test_values_are_kept_bit_for_bit_and_fluxes_to_rounding(text, tmp_path):
    sol = symde.solve(text, tol=1e-3)
    sol.save(tmp_path / "u.symde")
    again = symde.load(tmp_path / "u.symde")
    for name, values in sol.grid("u_x", x=9, y=9).items():
        np.testing.assert_array_equal(again.grid("u_x", x=9, y=9)[name], values)
    # Threads may add its terms in another order.
    flux = sol["integral(u_n on boundary)"]
    assert again["integral(u_n on boundary)"] == pytest.approx(flux, rel=1e-13)


def test_single_precision_is_kept(tmp_path):
    sol = symde.load(SAMPLE)
    sol.model.float()
    sol.save(tmp_path / "u.symde")
    again = symde.load(tmp_path / "u.symde")
    assert again.model.weights.dtype == torch.float32
    assert again(0, 1.5).B == sol(0, 1.5).B


def test_a_file_opens_and_is_drawn_without_the_mesher():
    script = f"""
import subprocess, sys
import matplotlib.pyplot as plt
plt.switch_backend("Agg")
sys.modules["netgen"] = None
import symde, torch
subprocess.Popen.__init__ = None
sol = symde.load({str(SAMPLE)!r})
sol.plot("patches")
assert sol["B_y"](0, 1.5) < 0
"""
    subprocess.run([sys.executable, "-c", script], check=True)


def spoilt(tensor):
    yield tensor[:-1] if tensor.ndim else tensor[None]
    yield tensor[..., None]
    yield tensor.to(torch.int32)
    if tensor.dtype != torch.bool:
        for number in (0, -2, 10**15, *[torch.nan, 1e300] * tensor.is_floating_point()):
            yield torch.full_like(tensor, number)
    yield tensor.flip(0) if tensor.ndim else tensor
    yield torch.zeros_like(tensor)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_any_spoilt_array_is_refused_or_can_be_read():
    _, tensors = pack_fitted(symde.load(SAMPLE).model)
    points, refused = torch.tensor([[0.1, 0], [1.5, 0.1], [0, 1], [3, 0]], dtype=torch.float64), 0
    for name, tensor in tensors.items():
        others = {key: own for key, own in tensors.items() if key != name}
        for change in ({}, *({name: own} for own in spoilt(tensor.detach()))):
            try:
                network = unpack_fitted(others | change, 2, 2)
            except symde.FileError:
                refused += 1
            else:
                assert change
                with torch.no_grad():
                    network(points)
    assert refused > 100


def test_a_mesh_that_does_not_fit_together_is_refused_whatever_the_checksum(tmp_path):
    contents, _ = container.read(SAMPLE)
    contents.tensors["network/splits/cells"] += 1000
    container.write(tmp_path / "u.symde", contents)
    with pytest.raises(symde.FileError, match="damaged"):
        symde.load(tmp_path / "u.symde")


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("x^2 + y^2 < 1", "x^2 + y^2 < 1"),
        ("x^2 + y^2 < 0.9", "x^2 + y^2 < 1"),
        ("x^2 + y^2 > 0.1", ""),
        ("", "x^2 + y^2 > 0.1"),
    ],
)
def test_a_saved_solution_starts_one_on_another_region(before, after, tmp_path):
    symde.solve(f"{BRATU}; {before}", tol=1e-4).save(tmp_path / "u.symde")
    warm = symde.solve(f"{BRATU}; {after}", start=symde.load(tmp_path / "u.symde"), tol=1e-4)
    cold = symde.solve(f"{BRATU}; {after}", tol=1e-4)
    assert warm(0.5, 0.3) == pytest.approx(cold(0.5, 0.3), rel=1e-3)
    assert warm.notes == cold.notes


def test_a_start_keeps_its_branch_on_a_smaller_disc():
    text = f"{BRATU}; x^2 + y^2 < a"
    upper = symde.solve(f"{text}; u ~ 3.5*(1 - x^2 - y^2)^2", given={"a": 1}, tol=1e-4)
    sol = symde.solve(text, given={"a": 0.95}, start=upper, tol=1e-4)
    b = max(np.roots([1, 2 - 8 / 0.95, 1]))
    assert sol(0, 0) == pytest.approx(2 * np.log(1 + b), rel=1e-3)


def test_a_solution_on_parts_is_solved_again():
    sol = symde.load(SAMPLE)
    found, right = (own(0, 1.5).B for own in (symde.solve(start=sol, tol=1e-4), sol))
    assert found == pytest.approx(right, rel=1e-3)


def assert_refused(contents, path):
    container.write(path, contents)
    with pytest.raises(symde.FileError, match="damaged"):
        symde.load(path)


def test_a_sweep_is_kept_and_refused_if_its_parts_do_not_fit(tmp_path):
    path = tmp_path / "u.symde"
    text = "-u_xx - u_yy = a; u = 0 on boundary; a in [1, 2]; x, y in [-1, 1]; x^2 + y^2 < 1"
    symde.solve(text, tol=1e-4).save(path)
    assert symde.load(path)(x=0, y=0, a=1.5) == pytest.approx(0.375, rel=1e-4)
    (header, tensors), _ = container.read(path)
    for change in ({"counts": [4]}, {"counts": None}, {"axes": [7]}, {"axes": [[0]]}, {"axes": []}):
        changed = header | {"network": header["network"] | change}
        assert_refused(container.Contents(changed, tensors), path)
    slips = "network/0/slips/values"
    assert_refused(container.Contents(header, tensors | {slips: tensors[slips][..., :2]}), path)


def test_a_given_shape_is_kept_and_refused_if_damaged(tmp_path):
    path, file = tmp_path / "u.symde", tmp_path / "square.obj"
    file.write_text("v 0 0 0\nv 1 0 0\nv 1 1 0\nv 0 1 0\nf 1 2 3\nf 1 3 4\n")
    text = "lap(u) = 0; u = x on boundary; (x, y) in part"
    symde.solve(text, given={"part": file}, tol=1e-3).save(path)
    file.unlink()
    assert symde.load(path)(0.3, 0.5) == pytest.approx(0.3)
    (header, tensors), _ = container.read(path)
    for key in ("facets", "cells"):
        name = f"problem/solid/part/{key}"
        assert_refused(container.Contents(header, tensors | {name: tensors[name] + 100}), path)
