"""symde's march beside Exponax, NGSolve and SciPy: `python -m benchmarks.evolution`."""
