import meshio
import numpy as np
from pytest import approx

TURN = "X' = [[0, -1], [1, 0]]*X; X(0) = [1, 0]; t in [0, 2]"


def test_zeros_and_extremes_with_a_held_variable(ask, run):
    facts = ask("heat.txt", "--roots u_x --max u --min -u --hold t=1")
    assert facts["roots"]["u_x"] == approx([np.pi / 2])
    assert facts["max"]["u"] == {"value": approx(1 / np.e), "at": approx({"x": np.pi / 2, "t": 1})}
    assert facts["min"]["-u"]["value"] == approx(-1 / np.e)
    code, out, err = run("heat.txt", "--roots u")
    assert (code, out) == (2, "")
    assert "--hold t=" in err


def test_a_series_for_paraview(ask):
    assert ask("heat.txt", "--vtk u.vtu --show q=-u_x --hold t=0:1:2")["files"] == ["u.pvd"]
    mesh = meshio.read("u_0000.vtu")
    assert mesh.point_data["q"] == approx(-np.cos(mesh.points[:, 0]), abs=1e-7)


def test_vectors_take_a_column_for_each_component(ask):
    facts = ask(TURN, "--at t=1 --show V=2*X --show 'X(0)'")
    assert [*facts["values"]] == ["t", "X[1]", "X[2]", "V[1]", "V[2]"]
    assert facts["values"]["V[2]"] == approx([2 * np.sin(1)])
    assert facts["constants"]["X(0)"] == approx([1, 0])


def test_several_experiments_share_a_constant(ask, folder):
    for name, size in (("a", 1), ("b", 3)):
        rows = "".join(f"{t},{size * np.exp(-0.7 * t)}\n" for t in np.linspace(0, 2, 9))
        (folder / f"{name}.csv").write_text(f"t,y\n{rows}")
    options = "--data a.csv --data b.csv --at t=0 --save fit.symde"
    for facts in (
        ask("y' = -k*y; k ~ 1; t in [0, 2]", options),
        ask("fit.symde", "--at 0 --tol 1e-7"),
    ):
        assert facts["members"]["k"] == approx([0.7, 0.7])
        assert facts["values"]["y"] == approx([1, 3])


def test_points_past_a_stop_are_left_out(ask):
    tank = "y' = -1; y(0) = 4; t in [0, 10]; when y < 0: stop"
    facts = ask(tank, "--at t=0:10:6")
    assert facts["events"] == approx([4])
    assert facts["values"] == {"t": approx([0, 2, 4]), "y": approx([4, 2, 0], abs=1e-9)}
    ask(tank, "--at t=6:10:3", code=2)
