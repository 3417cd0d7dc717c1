"""Solid mechanics: a steel bracket from a STEP file, held at its back and loaded in its bore.
The file names both sides, and is in millimetres."""

from pathlib import Path

import symde

ELASTICITY = """
    strain = (grad(u) + transpose(grad(u)))/2
    stress = la*trace(strain)*eye(3) + 2*mu*strain
    div(stress) = 0;  (x, y, z) in part

    u = 0 on part.fixed
    stress*normal = [0, 0, -F/(2*pi*7*8)] on part.loaded    # the bore: radius 7, depth 8
    stress*normal = 0 on rest

    E = 210000;  nu = 0.3;  F = 1000    # N/mm^2, none, N
    mu = E/(2 + 2*nu);  la = 2*mu*nu/(1 - 2*nu)
    S = stress - trace(stress)*eye(3)/3;  mises = sqrt(3*trace(S*S)/2)
"""
sol = symde.solve(ELASTICITY, given={"part": Path(__file__).with_name("bracket.step")}, tol=1e-2)

sag = -sol(60, 15, 4)[2]
print(f"the tip sags by {sag:.4f} mm")
sol.plot("surface", of=["displacement = |u|", "mises"]).savefig("bracket.png")
