"""A warm wall melts a block of ice. The water ends at s(t), which moves as heat arrives there."""

import symde

sol = symde.solve("""
    u_t = u_xx;  x in [0, s(t)];  t in [0, 1]
    u(0, t) = 1;  u(s(t), t) = 0;  s' = -u_x(s(t), t)
    s(0) = 0.01;  u(x, 0) = 1 - x/0.01
""")
depth = sol["s(1)"]
print(f"At t = 1 the ice has melted to a depth of {depth:.4f}.")
sol.plot().savefig("melting.png")
