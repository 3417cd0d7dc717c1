"""What one call of `solve` does with the pipeline.

`single` runs it once. `templates` saves reading and compiling a text again for new numbers, and
`gradients` ties a solution to the tensors in `given`. `modes` and `each` give several solutions.
"""
