"""The march: one driver over any space that has the interface in `space`.

Time is collocation at Radau's nodes (`radau`). `stages` solves one slab, at a few residuals and a
few solves in space for each stage. `march` chooses the slabs and the spaces, against the `scales`
of the fields and at the `pace` that it can afford, and a finer solve in its wake keeps the
`record`. `passes` repeats that until the target is met.

Where events or switches may come, a `watch` reads `gauges` on each slab, finds the `crossings` of
its guards, and keeps their `sides`. Delays read each solve's own `past`.

For a gradient, the lead also follows one of the solution's `changes`, the follower keeps a `tape`,
and the `adjoint` runs that backward to the `sources`.
"""
