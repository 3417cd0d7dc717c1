"""Netgen's own mesh files, in the older form that meshio reads."""

import gzip
import re
from io import StringIO
from pathlib import Path

# The sections that say what the shape is, and what its sides are called.
NEEDED = re.compile(r"mesh3d|dimension|points|materials|bcnames|(surface|volume)elements\w*")
OLD_EDGES = re.compile(r"edgesegments(gi2?)?")


def older_form(path: Path) -> StringIO:
    """Newer files have further sections, and list their edges in other columns."""
    with (gzip.open if path.suffix == ".gz" else open)(path, "rt") as file:
        text = file.read().partition("\nendmesh")[0]
    _, *parts = re.split(r"(?m)^([a-z]\w*)[ \t]*$", text)
    kept = []
    for name, body in zip(parts[::2], parts[1::2], strict=True):
        if name == "edgesegmentsgi3":
            count, *rows = filter(
                None, (own.split() for own in body.splitlines() if "#" not in own)
            )
            lines = (f"{int(row[-1]) + 1} 0 {row[0]} {row[1]}" for row in rows)
            kept.append("\n".join(["edgesegments", *count, *lines, ""]))
        elif NEEDED.fullmatch(name) or OLD_EDGES.fullmatch(name):
            kept.append(name + body)
    return StringIO("".join([*kept, "\nendmesh\n"]))
