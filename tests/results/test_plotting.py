import io

import matplotlib
import matplotlib.pyplot as plt
import pytest

import symde


@pytest.fixture(autouse=True)
def no_windows():
    plt.switch_backend("agg")
    yield
    plt.close("all")


def labels(figure):
    figure.savefig(io.BytesIO(), dpi=20)
    return {(axes.get_xlabel(), axes.get_ylabel()) for axes in figure.axes}


def test_a_curve_has_its_error_and_history_and_changes_no_setting():
    sol = symde.solve("T_air' = -T_air; T_air(0) = 1; s in [0, 1]")
    settings = dict(matplotlib.rcParams)
    assert labels(sol.plot()) == {("s", "T_air"), ("s", "|network − exact|"), ("step", "loss")}
    assert labels(sol.plot(exact=False)) == {("s", "T_air"), ("step", "loss")}
    assert ("s", "|network − formula|") in labels(sol.plot(exact="1 - s"))
    assert dict(matplotlib.rcParams) == settings
    assert len(plt.get_fignums()) == 3


def test_a_field_has_time_upward_and_slices_along_space():
    sol = symde.solve("t in [0, 1]; z in [0, 1]; w_t + w_z = 0; w = z at t = 0; w = -t at z = 0")
    assert {("z", "t"), ("z", "w")} <= labels(sol.plot(exact="z - t"))


def test_three_variables_are_cut_where_there_is_something_to_see():
    sol = symde.solve("lap(u) = 0; u = x*y*z on boundary; x, y, z in [-1, 1]")
    assert sol.plot(exact=False).axes[0].get_title() == "u at z = -0.5"
