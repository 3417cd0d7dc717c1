"""A `Problem` to a `Program` of generated torch functions, and that program on a model.

`lower.compile_problem` writes the `program`. It rescales unknown `ends`, numbers the axes and
fields in a `layout`, groups the relations by their `sites`, and adds the `measurements`, for
which an equation may be made `monic`. It calls:

- `edges`: where along each axis the text breaks or changes quickly;
- `interfaces`: the conditions across jumps and point loads;
- `codegen`: SymPy expressions to Python source, which calls `runtime`;
- `callables`: given functions and tables, made differentiable.

`residuals` runs a program, with its `implied` terms, on a model: `sampling` and `stars` draw the
points, and `evaluation` and `quadrature` read the model there. `compiled` is that for the user, and
`expression` is the same for one expression. `reality` holds the demands that only a solution can
settle.

For fitted patches, `tested` writes a program that holds a `form` in place of the equations' terms.
`choice` says which of the two programs is trained first.
"""
