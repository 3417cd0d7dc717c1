"""Pattern formation: in Schnakenberg's reaction, a fast-spreading substrate turns one small bump
in a uniform mixture into a row of stripes."""

import numpy as np

import symde

REACTION = """
    ∂u/∂t = ∂²u/∂x² + a - u + u²v
    ∂v/∂t = D ∂²v/∂x² + b - u²v,  0 < x < 70,  0 < t < 50
    u(x, 0) = 1 + 0.05 exp(-x²/4),  v(x, 0) = 0.9
    ∂u/∂n = ∂v/∂n = 0 on boundary
    a = 0.1,  b = 0.9,  D = 20
"""
sol = symde.solve(REACTION, tol=1e-5)

turns = sol.roots("u_x", t=50)[1:-1]
stripes = turns[sol["u_xx"](x=turns, t=50) < 0].round(1)
print(f"stripes at x = {stripes}, {np.diff(stripes).mean():.1f} apart")
sol.plot("field", of="u").savefig("turing.png")
