"""A box for the march: waves along its periodic `axes`, and polynomials between its walls.

`space` holds the functions, and starts as fine as the `data` need. `equations` gives their
residuals, and `diagonal` solves the linearised ones mode by mode. `tails` sizes the next space.
"""
