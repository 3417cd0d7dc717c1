"""Whatever the region, a solve gives an answer or one of the library's own errors."""

from contextlib import suppress

import numpy as np
import pytest

import symde
from symde.compiler import choice
from symde.training.adaptation import refinement
from symde.training.algebra import dissection
from symde.training.collocation import system
from symde.training.marching import method as marching
from symde.training.newton import iteration
from symde.training.steady import method as steady

SHAPES = [
    "(x - {a})^2 + (y - {b})^2 < {r}^2",
    "(x - {a})^2 + 9*(y - {b})^2 < {r}^2",
    "(x - {a})^2 + (y - {b})^2 > {r}^2/4",
    "{r}^2/9 < (x - {a})^2 + (y - {b})^2 < {r}^2",
    "x + {r}*y < {a}",
    "y > x^2/{r} - 0.6 and y < 0.5 + {b}",
    "x < {a} or y < {b}",
]


def generated(seed):
    """A region, and a mesh of it with patches outside, inside and cut."""
    random = np.random.default_rng(seed)
    a, b, r = random.uniform([-0.3, -0.3, 0.4], [0.3, 0.3, 0.7]).round(2)
    region = SHAPES[seed % len(SHAPES)].format(a=f"({a})", b=f"({b})", r=r)
    return region, random.integers(3, 5, size=2)


@pytest.mark.parametrize("timed", [False, True])
@pytest.mark.parametrize("seed", range(len(SHAPES)))
def test_generated_regions(seed, timed, monkeypatch):
    region, counts = generated(seed)

    def fine_mesh(program, *rest):
        mesh = refinement.first_mesh(program, *rest)
        for axis, count in zip(program.region.axes, counts, strict=False):
            edges = np.union1d(mesh.edges[axis], np.linspace(-1, 1, count + 1))
            mesh = mesh.with_edges(axis, edges).with_width(axis, 6)
        return mesh

    # A steady region takes the grid only where fitted patches cannot take its equations.
    monkeypatch.setattr(choice, "_is_shaped", lambda problem: False)
    # Small problems then take the ways of large ones.
    monkeypatch.setattr(marching if timed else steady, "first_mesh", fine_mesh)
    monkeypatch.setattr(system, "COSTLY", 1e3)
    monkeypatch.setattr(dissection, "BATCH_ENTRIES", 20_000)
    monkeypatch.setattr(iteration, "MODAL_ITERATIONS", 20)
    text = (
        "g = exp(x + t); u_t = lap(u); u = g at t = 0; t in [0, 0.1]"
        if timed
        else "g = exp(x); lap(u) = g"
    )
    with suppress(symde.SymdeError):
        symde.solve(text, region, "u = g on boundary; x, y in [-1, 1]", tol=1e-3)
