"""Unicode, LaTeX, NumPy and SymPy notation, rewritten as the plain language."""
