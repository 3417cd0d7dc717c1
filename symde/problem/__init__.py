"""Statements to a `Problem`: names, domain, conditions, and whether it is well posed.

`build.parse` is `read`, which a saved problem goes through too, and then `vet`. Reading runs the
stages in order, and each folder uses only those above it:

- `naming`: what each name stands for, from the syntax trees alone;
- `geometry`: the box, the region in it, and their sides;
- `expressions`: a syntax tree to a SymPy expression, or to the pieces of a place;
- `reading`: statements to ranges, relations and guesses;
- `checks`: whether the whole is well posed, and what it implies without saying so.

`model` holds the result, `display` prints it, and `revision` reads it again with other values.
`given` and `data`, with `sheets` and `decoding` for CSV files, read what is passed beside the text.
`demands` notes what roots and logarithms need in order to be real.
`effort` stops a SymPy routine that does not end.
"""
