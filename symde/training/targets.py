"""How accurate a solve tries to be, and how much work it may spend on that."""

# With no `tol`: the error aimed at, the one that is worth more than short work, the worst returned.
AIM, GOOD, PASSABLE = 1e-8, 1e-6, 1e-3
# The loosest tolerance on the tails from which a passable error can be hoped for.
LOOSEST = 2e-5
# Short work is spent without asking what it buys. Long work is the most that a solve may take.
SHORT_WORK, LONG_WORK = 3.0, 50.0
# An estimate this near the aim is worth only trifling work: it is that of the narrower network,
# and the one that is returned is better.
NEAR_AIM, TRIFLING_WORK = 3 * AIM, 1.0
# Where a solution jumps, in the L1 norm: the error aimed at, and the worst returned.
ROUGH_AIM, ROUGH_PASSABLE = 1e-4, 1e-2
