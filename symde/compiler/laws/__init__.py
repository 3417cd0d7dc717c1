"""Balance laws: first order in time and space, in a box of one or two space variables.

`reading` finds their densities, fluxes and sources, `sides` the states beyond the sides, and
`lower` makes of these the `Laws` of `form`.
"""
