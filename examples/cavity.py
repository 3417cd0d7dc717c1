"""Fluid flow: the Navier-Stokes equations in a cavity at a Reynolds number of 100, driven by a
lid whose speed falls smoothly to zero at the corners."""

import symde

FLOW = """
    (u·∇)u = -∇p + ∇²u/Re,  ∇·u = 0,  Re = 100
    u = [16x²(1 - x)², 0] on y = 1,  u = 0 on rest
    x, y in [0, 1]
"""
sol = symde.solve(FLOW, tol=1e-4)

stream_function = sol["integral(u[1](x, s), s, 0, y)"]
vortex = stream_function(x=0.61, y=0.75)
print(f"stream function at the vortex: {vortex:.5f} (a spectral method: -0.08367)")
sol.plot("flow").savefig("cavity.png")
