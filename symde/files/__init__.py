"""Solutions as files: one versioned format that holds no code.

`saving` puts `problems` and `networks` into a `container`, which is written by `atomic`.
`fitted` holds the networks that have a mesh, and `migrations` brings the contents of an older file
up to the present version.
"""
