"""A steady problem in two or three dimensions as a `Form`, for fitted patches.

`lower` first rewrites the problem: `sweeps` fixes its parameters, `boxes` turns nested integrals
into those of a mesh, `plates` lowers a fourth order, and `remote` makes fields of what is read
elsewhere. Then `writer` writes the form. It calls:

- `constants`: integrals and values at points as unknown constants;
- `fluxes`: each equation as a divergence and a rest, and `pairing`: the unknown that tests it;
- `rows`: the kernels, and the `peaks` in them that a mesh could miss;
- `places`: the surfaces that the mesh must follow, some through `poles` or along `ridges`.

What has no such form goes to `squares`, as one of the `systems` of first order. `whole` makes time
and parameters axes of the mesh.

On infinite ranges, `infinite` states the problem on a `core` and a shell, and the form is
`stretched`. `integrals` does the same for one integral of a solution.
"""
