"""Chemistry: in Gray and Scott's reaction, a spot grows and splits, again and again."""

import symde

SPOTS = """
    u_t = 2*lap(u) - u*v^2 + 0.03*(1 - u)
    v_t = lap(v) + u*v^2 - 0.092*v
    u = 1 at t = 0
    v = exp(-(x^2 + x*y + 2*y^2)/60) at t = 0
    x, y in [-80, 80];  periodic x, y
    t in [0, 1850]
"""
sol = symde.solve(SPOTS, tol=1e-3)

amount = sol["integral(v)"](t=1850)
print(f"amount of v at the end: {amount:.1f}")
sol.plot("field", of="v", at={"t": 1850}).savefig("spots.png")
