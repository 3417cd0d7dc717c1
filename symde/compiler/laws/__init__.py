"""Balance laws: first order in time and space, in a box of one or two space variables.

Once `closures` has put in any equation of state, `reading` finds their densities, fluxes and
sources, `sides` the states beyond the sides, and `lower` makes the `Laws` of `form`.
"""
