"""What people ask of a solution: its zeros, its extremes, and a file for ParaView.

A `section` is an expression with some variables held, and `noise` says how well it is known.
`roots` and `extrema` read it along a `line`; with more variables, `extrema` has to `climb`.
`paraview` writes values on `cells`. All start from the network's own `layout`.
"""
