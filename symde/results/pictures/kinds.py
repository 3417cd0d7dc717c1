"""The names of the pictures. Importing this loads neither torch nor Matplotlib."""

KINDS = (
    "auto",
    "curves",
    "phase",
    "field",
    "slices",
    "surface",
    "flow",
    "deformed",
    "patches",
    "residual",
    "history",
)
