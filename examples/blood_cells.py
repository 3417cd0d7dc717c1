"""Physiology: Mackey and Glass's model of blood cells, which mature some days after the body
calls for them. With a delay of 17 days the count never settles."""

import symde

sol = symde.solve("""
    P' = 0.2*P(t - tau)/(1 + P(t - tau)^10) - 0.1*P;  tau = 17
    P = 1.2 on t <= 0
    t in [0, 500]
""")

(low, _), (high, _) = sol.min("P"), sol.max("P")
print(f"the count swings between {low:.3f} and {high:.3f} times its equilibrium")
sol.plot("phase", of=["P", "P(t - tau)"]).savefig("blood_cells.png")
