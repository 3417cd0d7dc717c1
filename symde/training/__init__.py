"""The one trainer: place points, step, refine, estimate the error.

`train` takes the `settings` to the `classic` recipe or to the `default` networks, and returns a
`fit`. A region is trained on `fitted` patches. A grid makes `passes` by `steady` or `marching`
until it meets its `targets`, and the best becomes the `outcome`. Both find a first solution by
`branches`, work within the `limits`, and fail in the words of `findings`. `loop` steps every
optimiser and shows its `progress`. `warm` lays an earlier solution over a new problem.

Each of `adaptation`, `newton`, `collocation`, `algebra` and `spaces` builds on those after it.
"""
