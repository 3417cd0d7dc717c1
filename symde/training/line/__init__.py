"""The march's space for kinks and fronts on a line: narrow patches that follow them.

A `mesh` halves and joins patches of one low degree, as their `tails` ask. The `equations` are
tested against each feature, with the weights at Lobatto's nodes, so a flux is conserved and an
obstacle holds node by node. Their slopes change abruptly from stage to stage, so each correction
solves a new `band` for all stages at once. `space` joins these, and `method` picks the tolerance.
"""
