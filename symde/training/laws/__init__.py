"""Balance laws whose solution jumps, by finite volumes.

`method` decides whether it does, from the `data` and a coarse trial, and then refines. One
resolution is a `march`, whose steps are `sweeps` along each axis, on `meshes` that follow the
solution. `sides` says what the conditions leave open.
"""
