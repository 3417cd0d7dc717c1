"""Solutions as files: one versioned format that holds no code.

`saving` puts `problems` and `networks` into a `container`, which is written by `atomic`.
`migrations` brings the contents of an older file up to the present version.
"""
