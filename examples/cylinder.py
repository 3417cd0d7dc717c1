"""Fluid flow: Schäfer and Turek's steady flow past a cylinder in a channel, at a Reynolds number
of 20, and the force on the cylinder."""

import symde

FLOW = """
    (u·∇)u = -∇p + ν∇²u;  ∇·u = 0
    ν = 0.001;  U = 0.2;  D = 0.1;  H = 0.41    # m^2/s, the mean inflow in m/s, m, m
    r = sqrt((x - 0.2)^2 + (y - 0.2)^2)
    x in [0, 2.2];  y in [0, H];  r > D/2
    u = [6*U*y*(H - y)/H^2, 0] on x = 0
    ν*u_n = p*normal on x = 2.2
    u = 0 on rest
"""
sol = symde.solve(FLOW, tol=1e-4)

drag, lift = sol["2/(U^2*D)*integral(p*normal - ν*u_n on r = D/2)"]
print(f"drag coefficient: {drag:.5f} (published: 5.57954)")
print(f"lift coefficient: {lift:.5f} (published: 0.01062)")
sol.plot().savefig("cylinder.png")
