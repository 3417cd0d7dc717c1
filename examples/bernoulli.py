"""A Bernoulli equation, from text to a checked picture.

    u_t + u = t u^(2/3),  u(0) = -1.953125,  -3 <= t <= 3

u is negative, so the power is the real root. The condition sits inside the range. At t = 2.14,
u crosses zero, where the right side is not Lipschitz; the smooth continuation is the one found.
"""

import symde

sol = symde.solve("u_t + u = t*u**(2/3); u(0) = -1.953125; t in [-3, 3]")
print(sol.compare())
sol.plot().savefig("bernoulli.png")
