"""Functions that autograd cannot see into, made differentiable to any order.

`opaque` joins values and slopes into one function of tensors. `given` supplies both for the user's
callables and tables, by `differences` where there is no better way, and `solids` for shapes.
"""
