"""A ball that is thrown across a floor, against the drag of the air. It keeps four fifths of its
upward speed at each bounce, until it meets a wall."""

import symde

sol = symde.solve("""
    r'' = [0, -9.81] - 0.02*|r'|*r';  r(0) = [0, 2];  r'(0) = [3, 0];  t in [0, 10]
    when r[2] < 0: r[2]' = -0.8*r[2]'
    when r[1] > 10: stop
""")
*bounces, arrival = sol.events
print(f"It meets the wall at t = {arrival:.6f}, after {len(bounces)} bounces.")
sol.plot("phase").savefig("bouncing_ball.png")
