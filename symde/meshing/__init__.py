"""From a shape to curved triangles or tetrahedra, without torch.

A region is a tree (`regions`) whose leaves are `levels`, or `solids` that are `placed`. `pipeline`
meshes it, or `parts` if a solid takes part, and hands over a `coarse` mesh:

1. A `straight` mesh. `exact` makes it of `figures`, with `contours` for other curves and `flats`
   for polyhedra. `traced` makes it of other surfaces, after `cutting` and `skinning`. `ready` takes
   the cells of a file as they are.
2. After `mending`, `curving` bends it onto the levels, or `following` onto a CAD part's `charts`.

Later, `seams` makes a mesh periodic by its `opposites`, `cracks` cuts it open, `bisection` refines
it, and `location` finds points in it. `simplex` has the polynomials.

A solid is read by `cad`, or by `meshfiles` with `volfiles`, `cells` and `polyhedra`. It gets a
`hull`, which `sampling` flattens and `closure` checks.

Those readers, and all else that calls Netgen (`cascade`, `bodies`), run only in the `worker`.
"""
