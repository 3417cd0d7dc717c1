"""Many members of one evolution, marched together, each with slabs of its own.

Members lie along the last dimension of every tensor. `system` holds the equations on some features,
`stages` solves one slab of each member, and `march` chooses their lengths. `passes` marches again
those that miss their target, and `adjoint` gives the weights a gradient.
"""
