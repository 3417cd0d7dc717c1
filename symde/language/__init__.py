"""Text to syntax trees that remember their place, and the SymPy pieces that they are read into.

`syntax.read_statements` has `pasted` notation rewritten, in a `source` that remembers what was
typed, and parses it with the grammar and `tokens` into a `tree`; `hints` explain syntax errors.
`book` rewrites sentences, bare functions and their kin as such trees.
`indices` writes out vectors and sums, and `derivatives` makes one node of every way to write one.

On SymPy's side, `nodes` adds unknowns and integrals, `functions` lists the built-ins, `slopes`
differentiates, and `printing` leads back to text. `limits` bounds the size of it all.
"""
