"""Gas dynamics: Sod's tube. A membrane between two gases at rest bursts, and sends a shock and a
contact to the right, and a fan to the left."""

import symde

sol = symde.solve(
    """
    rho_t + (rho*u)_x = 0
    (rho*u)_t + (rho*u^2 + p)_x = 0
    W_t + ((W + p)*u)_x = 0;  W = p/0.4 + rho*u^2/2
    (rho, u, p) = (where(x < 0.5, 1, 0.125), 0, where(x < 0.5, 1, 0.1)) at t = 0
    u = 0 on boundary;  x in [0, 1];  t in [0, 0.2]
    """,
    tol=3e-3,
)

pressure, speed = sol["p"](x=0.7, t=0.2), sol["u"](x=0.7, t=0.2)
print(f"behind the shock: pressure {pressure:.4f} (exactly 0.3031), speed {speed:.4f} (0.9275)")
sol.plot("curves", at={"t": 0.2}).savefig("shock_tube.png")
