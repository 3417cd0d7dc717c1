"""What the rewriting of a text leaves for that of its trees.

Each mark is a kind of space, which messages show as one and which users' text has lost by then.
"""

# After "if", "else" and "|", it makes tokens of the grammar.
KEY = "\u2002"
# After a ";" that stands for a comma or a joining word, and for the word "for".
JOINED, FOR = "\u2009", "\u2003"
# In a range that was written with dots, and so may be the run of an index.
DOTTED = "\u202f"
