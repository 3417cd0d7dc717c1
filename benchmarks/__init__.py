"""symde beside its peers, on the same problems and the same cores: `python -m benchmarks`."""
