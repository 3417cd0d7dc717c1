"""Finance: a put that may be exercised at any time is never worth less than its payoff.
That is an obstacle, and `min` says so."""

import symde

PUT = """
    min(-V_t - sigma^2*S^2*V_SS/2 - r*S*V_S + r*V, V - payoff) = 0
    payoff = max(K - S, 0);  K = 40;  r = 0.06;  sigma = 0.2
    V = payoff at t = 1;  V = 0 at S = 160
    S in [0, 160];  t in [0, 1]
"""
sol = symde.solve(PUT, tol=1e-6)

price, delta = sol(S=36, t=0), sol["V_S"](S=36, t=0)
print(f"price: {price:.4f}, delta: {delta:.4f}")
sol.plot(of="V - payoff").savefig("american_put.png")
