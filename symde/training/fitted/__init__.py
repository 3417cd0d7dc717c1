"""Steady problems on patches that are fitted to the shape: square equations, by Galerkin's method.

`parts` says where on the coarse mesh each piece of a form holds, and `space` numbers the weights on
a refined one. A `site` reads and tests them at quadrature points, where the `integrands` are
pointwise. `equations` sums those, and `solver` runs Newton's loop on them. `method` raises the
degree and refines, by the `tails` and toward the `corners`, from one of the `starts`.
"""
