"""Design: 45 heaters under a plate with a hole, set by L-BFGS to keep it evenly at 100 degrees."""

import torch

import symde

PLATE = """
    -lap(T) + 4*(T - 20) = heat(x, y)
    T_n = -(T - 20)/2 on boundary
    (x - 0.7)^2 + (y - 0.5)^2 > 0.2^2
    x in [0, 2];  y in [0, 1]
"""
spots = torch.cartesian_prod(torch.linspace(0.1, 1.9, 10), torch.linspace(0.1, 0.9, 5))
spots = spots[(spots - torch.tensor([0.7, 0.5])).norm(dim=1) > 0.25]
powers = torch.zeros(len(spots), dtype=torch.float64, requires_grad=True)


def heat(x, y):
    squares = (x[:, None] - spots[:, 0]) ** 2 + (y[:, None] - spots[:, 1]) ** 2
    return 300 * torch.exp(-squares / 0.12**2) @ powers


sol = None
optimiser = torch.optim.LBFGS([powers], max_iter=26, line_search_fn="strong_wolfe")


def cost():
    global sol
    optimiser.zero_grad()
    sol = symde.solve(PLATE, given={"heat": heat}, start=sol, tol=1e-4)
    total = sol["mean((T - 100)^2)"] + powers.square().mean()
    total.backward()
    return total


optimiser.step(cost)

spread = sol["sqrt(mean((T - 100)^2))"].item()
print(f"{len(spots)} heaters keep the plate within {spread:.2f} degrees, as a root mean square")
figure = sol.plot("field")
figure.axes[0].scatter(*spots.T, s=30 * powers.detach(), c="none", edgecolors="white")
figure.savefig("heating.png")
