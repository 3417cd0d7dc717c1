"""Closed-form solutions: found by SymPy, checked by substitution. Nothing here uses torch."""
