"""Type a differential equation, get a neural-network solution with a known error."""
