"""Mutated texts through `parse`, which may only answer or refuse, and quickly."""
