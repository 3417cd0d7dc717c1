"""A `Problem` to a `Program` of generated torch functions."""
