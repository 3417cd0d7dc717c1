"""The box of the variables, the region in it, and their sides.

`domain` is the box, and restricts expressions to its faces. `inequalities` puts a region into
smooth sides, and `shape` lists the sides that bound it; `parts` does so for where an unknown lives,
and `masks` picks the faces that lie on a curve. What algebra cannot settle is tried on `samples` of
the domain, which `numeric` evaluates, asking only the `terms` of the region that are near; a thin
region is sampled along `rays`. `bounds` finds a box around a region, from `polynomials` in closed
form and else from `intervals`.
"""
