"""Steady problems on patches that are fitted to the shape: square equations, by Galerkin's method.

`parts` says where on the coarse mesh each piece of a form holds, and `space` numbers the weights on
a refined one. A `site` reads and tests them at quadrature points, where the `integrands` are
pointwise. `equations` sums those, less the `given` weights, and `solver` finds their root.

Where a form has no fluxes, its integrands are the least `squares` of a system of first order.

`method` raises the degree and refines, by the `tails` and toward the `corners`. On each space it
does a task: `plain`, from one of the `starts`; `modes`; or `fits`. `sweeps` repeats all of it along
a parameter. `diagnosis` names a failure, and `slips` keeps the fluxes of the tested residual.

`adjoint` gives a solution its gradient, and `past` keeps its mesh for a solve that starts from it.

`layers` makes patches thin. `far` solves on infinite ranges, where `levelling` refuses what grows.
"""
