"""Orbital mechanics: Arenstorf's orbit of a spacecraft, in the frame that turns with the Earth
and the Moon. It grazes the Moon, and closes only if every step of the way is accurate."""

import symde

sol = symde.solve("""
    r'' = r + [[0, 2], [-2, 0]]*r' - (1 - mu)*a/|a|^3 - mu*b/|b|^3
    a = r + [mu, 0];  b = r - [1 - mu, 0];  mu = 0.012277471
    r(0) = [0.994, 0];  r'(0) = [0, -2.00158510637908]
    t in [0, T];  T = 17.0652165601580
""")

miss = sol["|r(T) - r(0)|"]
jacobi = sol["|r|^2 + 2(1 - mu)/|a| + 2mu/|b| - |r'|^2"]
print(f"gap after one period: {miss:.0e} of the distance to the Moon (exact: 0)")
print(f"Jacobi constant: {jacobi(t=8):.8f} halfway (at launch: {jacobi(t=0):.8f})")
sol.plot("phase", of=["r[1]", "r[2]"]).savefig("orbit.png")
