"""An initial value problem as an `Evolution`, for the march.

`outset` parts the initial values from the other conditions. `box` writes what waves and
polynomials along the axes can take, `frozen` a steady problem for fitted patches, and `coupled`
a system of ODEs.
"""
