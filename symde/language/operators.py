"""The built-ins whose arguments are not plain numbers, with how many they take."""

OPERATORS: dict[str, int | None] = {
    "diff": None,
    "lap": 1,
    "grad": 1,
    "div": 1,
    "dot": 2,
    "where": 3,
}
INTEGRALS = {"integral": 4, "mean": 1, "caputo": 3}
SERIES = {"sum": 4, "prod": 4}
OPERATORS |= INTEGRALS | SERIES
# These are built in only where the text has no other use for the name.
ALGEBRA = {"cross": 2, "outer": 2} | dict.fromkeys(
    ["curl", "transpose", "trace", "det", "inv", "eye"], 1
)
