"""Many eigenvalues at once, against known ones:  python -m benchmarks.modes"""

from itertools import product
from time import perf_counter, process_time

import numpy as np
from scipy.special import jn_zeros

import symde

MEMBRANE = "-lap(u) = lam*u;  u = 0 on boundary;  lam ~ 0;  "
CORNERS = "[0, 0], [0, 2], [4, 6], [4, 4], [6, 4], [4, 2], [2, 2], [2, 0]"


def box(dimension: int) -> list[float]:
    return sorted(sum(n * n for n in own) for own in product(range(1, 12), repeat=dimension))


def first(count: int, values: list[float]) -> dict[int, float]:
    return dict(enumerate(sorted(values)[:count]))


# Each text, and its known eigenvalues by their place. The last place is the last mode.
CASES = {
    "isospectral drum": (
        f"{MEMBRANE}(x, y) in polygon({CORNERS})",
        {0: 2.5379439998, 24: 29.5697729132},
    ),
    "string": (
        "-u'' = lam*u;  u(0) = u(pi) = 0;  x in [0, pi];  lam ~ 0",
        {n: (n + 1) ** 2 for n in range(100)},
    ),
    "hydrogen": (
        "-u''/2 - u/r = lam*u;  u(0) = 0;  u(oo) = 0;  r in [0, oo);  lam ~ -1",
        {n: -0.5 / (n + 1) ** 2 for n in range(10)},
    ),
    "square": (f"{MEMBRANE}x, y in [0, pi]", first(20, box(2))),
    "disc": (
        f"{MEMBRANE}x^2 + y^2 < 1",
        first(15, [z * z for m in range(-9, 10) for z in jn_zeros(abs(m), 5)]),
    ),
    "cube": (f"{MEMBRANE}x, y, z in [0, pi]", first(17, box(3))),
}


def main() -> None:
    symde.solve(f"{MEMBRANE}x^2 + y^2 < 1", modes=1)  # Imports are not timed.
    print("| problem | modes | eigenvalues' error | modes' estimate | seconds | CPU seconds |")
    print("| --- | --- | --- | --- | --- | --- |")
    for name, (text, known) in CASES.items():
        begun = np.array([perf_counter(), process_time()])
        sols = symde.solve(text, modes=max(known) + 1)
        wall, cpu = [perf_counter(), process_time()] - begun
        error = np.abs(sols["lam"][[*known]] / [*known.values()] - 1).max()
        errors = f"{error:.0e} | {sols.error.max():.0e}"
        print(f"| {name} | {len(sols)} | {errors} | {wall:.1f} | {cpu:.1f} |", flush=True)


if __name__ == "__main__":
    main()
