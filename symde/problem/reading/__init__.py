"""Whole statements, read with an `expressions.reader.Reader`.

`ranges` gives the shape of the domain, `relations` the equations and conditions, `coverage` the
sides that those leave for `rest`, `homes` the parts that unknowns live on, and `guesses` what
follows `~`. `ordering` settles the order of the unknowns.
"""
