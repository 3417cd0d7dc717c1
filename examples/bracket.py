"""Solid mechanics: a steel bracket from a STEP file, held at its back and loaded in its bore.
The file names both sides, and is in millimetres."""

from pathlib import Path

import symde

ELASTICITY = """
    E = 210000;  nu = 0.3;  F = 1000    # N/mm^2, none, N
    mu = E/(2 + 2*nu);  la = 2*mu*nu/(1 - 2*nu);  tr = u_x + v_y + w_z
    sxx = la*tr + 2*mu*u_x;  syy = la*tr + 2*mu*v_y;  szz = la*tr + 2*mu*w_z
    sxy = mu*(u_y + v_x);  sxz = mu*(u_z + w_x);  syz = mu*(v_z + w_y)
    div([sxx, sxy, sxz]) = 0;  div([sxy, syy, syz]) = 0;  div([sxz, syz, szz]) = 0
    (x, y, z) in part

    fx = dot([sxx, sxy, sxz], normal);  fy = dot([sxy, syy, syz], normal)
    fz = dot([sxz, syz, szz], normal)
    (u, v, w) = (0, 0, 0) on part.fixed
    (fx, fy, fz) = (0, 0, -F/(2*pi*7*8)) on part.loaded    # the bore: radius 7, depth 8
    (fx, fy, fz) = (0, 0, 0) on rest
"""
sol = symde.solve(ELASTICITY, given={"part": Path(__file__).with_name("bracket.step")}, tol=1e-2)

sag = -sol["w(60, 15, 4)"]
print(f"the tip sags by {sag:.4f} mm")
MISES = "sqrt(((sxx - syy)^2 + (syy - szz)^2 + (szz - sxx)^2)/2 + 3*(sxy^2 + sxz^2 + syz^2))"
shown = ["displacement = sqrt(u^2 + v^2 + w^2)", f"stress = {MISES}"]
sol.plot("surface", of=shown).savefig("bracket.png")
