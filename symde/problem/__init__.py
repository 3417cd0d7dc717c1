"""Statements to a `Problem`: names, domain, conditions, and whether it is well posed."""
