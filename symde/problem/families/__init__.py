"""Large families of ODEs, read once for all their members.

`rows` evaluates indices in NumPy, and `templates` turns each statement into trees whose members and
numbers are slots. `reading` passes those through the usual reader, to a `System` (`system`).
Whatever is `Irregular` for this is written out member by member instead.
"""
