"""Text to SymPy statements that remember their place in the text."""
