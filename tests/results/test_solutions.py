import json

import matplotlib.pyplot as plt
import numpy as np
import pytest
import torch

import symde
from symde.cli.main import main
from symde.files import container

STRING = "-u'' = lam*u; u(0) = u(pi) = 0; u'(0) = 1; x in [0, pi]; lam ~ 0"
DECAY = "y' = -k*y; y(0) = 1; t in [0, 1]"
MAKERS = {
    "modes": lambda: symde.solve(STRING, modes=4),
    "batch": lambda: symde.solve(DECAY, each={"k": np.linspace(0, 2, 50)})[::-1][3:],
    "alone": lambda: symde.solve("u'' = k*u; u(0) = u(1) = 1; x in [0, 1]", each={"k": [1, 9]}),
}


@pytest.fixture(scope="module", params=MAKERS)
def sols(request):
    return MAKERS[request.param]()


def test_values_stack_and_subsets_keep_their_rows():
    sols = MAKERS["modes"]()
    assert sols["u_x"](x=np.pi) == pytest.approx([-1, 1, -1, 1])
    assert sols[sols["lam"] > 2][::-1].rows.tolist() == [3, 2, 1]
    assert sols[[0, -1]]["lam"] == pytest.approx([1, 16])
    x = torch.tensor(0.0, dtype=torch.float64, requires_grad=True)
    assert torch.autograd.grad(sols(x=x).sum(), x)[0] == pytest.approx(4)
    with pytest.raises(IndexError):
        sols[4]


def test_a_file_gives_all_back(sols, tmp_path):
    sols.save(tmp_path / "all.symde")
    back = symde.load(tmp_path / "all.symde")
    np.testing.assert_equal(
        (back([0.3, 1]), back[1](0.3), back.error, back.rows, back.each),
        (sols([0.3, 1]), sols[1](0.3), sols.error, sols.rows, sols.each),
    )
    assert back[1].problem.numbers == sols[1].problem.numbers


def test_a_file_that_lacks_a_part_is_damaged(sols, tmp_path):
    sols.save(path := tmp_path / "all.symde")
    header, tensors = container.read(path)[0]
    for name in tensors:
        container.write(path, container.Contents(header, {**tensors, name: torch.ones(7, 7, 7)}))
        with pytest.raises(symde.FileError):
            list(symde.load(path))


def test_modes_make_a_sheet_and_members_share_a_panel(sols):
    figure = sols.plot()
    titles = [axes.get_title() for axes in figure.axes]
    assert titles == ([""] if sols.each else [f"lam = {n * n}" for n in range(1, 5)])
    assert len(figure.axes[0].collections) == 2 * (len(sols) > 30)
    plt.close(figure)


def run(capsys, *words):
    status = main([*map(str, words), "--json"])
    return status, json.loads(capsys.readouterr().out)


def test_the_command_finds_saves_and_opens_modes(capsys, tmp_path):
    file, picture = tmp_path / "modes.symde", tmp_path / "modes.png"
    assert run(capsys, STRING, "--modes", 3, "--save", file, "--plot", picture)[0] == 0
    _, facts = run(capsys, file, "--at", "x=pi/2")
    assert facts["members"]["lam"] == pytest.approx([1, 4, 9])
    assert facts["values"]["u"] == pytest.approx([1, 0, -1 / 3], abs=1e-9)
    assert run(capsys, file, "--exact")[0] == 2


@pytest.mark.parametrize("table", ["k\n0.5\n2\n", "Rates\n\nk (1/s);note\n0,5;slow\n2;\n"])
def test_the_command_solves_each_row(capsys, tmp_path, table):
    (rows := tmp_path / "rows.csv").write_text(table)
    _, facts = run(capsys, DECAY + "; k = 7", "--each", rows, "--at", "t=1", "--show", "k*y")
    assert facts["values"]["row"] == [0, 1]
    assert facts["values"]["k*y"] == pytest.approx([0.5 * np.exp(-0.5), 2 * np.exp(-2)])


@pytest.mark.parametrize(
    ("table", "message"),
    [("k,j\n1,2\n", "no name"), ("k\n1\nfast\n", "Row 3"), ("1\n2\n", "header"), ("k\n", "row")],
)
def test_a_bad_table_is_refused(capsys, tmp_path, table, message):
    (rows := tmp_path / "rows.csv").write_text(table)
    status, facts = run(capsys, DECAY, "--each", rows)
    assert status == 2
    assert message in facts["message"]
