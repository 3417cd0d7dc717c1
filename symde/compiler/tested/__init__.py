"""A steady problem in two or three dimensions as a `Form`, for fitted patches.

`lower` writes it. `constants` turns integrals and values at points into unknown constants, `fluxes`
writes each equation as a divergence and a rest, `pairing` picks the unknown that tests it, and
`places` numbers the surfaces that the mesh must follow.
"""
