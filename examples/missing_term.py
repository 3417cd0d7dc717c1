"""Ecology: how much a predator eats is unknown, and a network learns it from noisy counts."""

import matplotlib.pyplot as plt
import torch
from torch import nn

import symde

MODEL = """
    prey' = prey*(1 - prey/4) - hunters*prey*f(prey)
    hunters' = hunters*(prey*f(prey) - 0.4)
    prey(0) = 3;  hunters(0) = 0.3;  t in [0, 20]
"""
torch.manual_seed(0)
times = torch.linspace(0, 20, 80, dtype=torch.float64)
truth = torch.stack(symde.solve(MODEL, "f(s) = 1/(1.5 + s)")(times))
counts = truth + 0.03 * torch.randn_like(truth)

f = nn.Sequential(nn.Linear(1, 8), nn.Tanh(), nn.Linear(8, 1), nn.Sigmoid()).double()
optimizer = torch.optim.LBFGS(f.parameters(), max_iter=40, line_search_fn="strong_wolfe")
sol = None


def misfit():
    global sol
    optimizer.zero_grad()
    sol = symde.solve(MODEL, given={"f": f}, start=sol, tol=1e-5)
    loss = (torch.stack(sol(times)) - counts).square().mean()
    loss.backward()
    return loss


optimizer.step(misfit)

with torch.no_grad():
    prey = torch.linspace(truth[0].min(), truth[0].max(), 100, dtype=torch.float64)
    learnt, holling = prey * f(prey[:, None])[:, 0], prey / (1.5 + prey)
    miss = float((learnt - holling).norm() / holling.norm())
    print(f"the learnt response is within {miss:.1%} of Holling's")
    figure, (left, right) = plt.subplots(1, 2, figsize=(9, 3.6), layout="constrained")
    left.plot(times, torch.stack(sol(times)).T.numpy(), label=["prey", "hunters"])
    left.set_prop_cycle(None)
    left.plot(times, counts.T.numpy(), ".")
    right.plot(prey, learnt, label="learnt")
    right.plot(prey, holling, "k--", label="true")
left.set(xlabel="t")
left.legend()
right.set(xlabel="prey", ylabel="eaten by each hunter")
right.legend()
figure.savefig("missing_term.png")
