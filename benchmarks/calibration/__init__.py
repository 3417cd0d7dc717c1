"""The true error against the estimate, on generated problems with known solutions."""
