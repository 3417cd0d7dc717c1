"""Epidemiology: an SEIR outbreak, and the share of the population that it reaches."""

import numpy as np
from scipy.special import lambertw

import symde

sol = symde.solve("""
    S' = -βSI,  E' = βSI - σE,  I' = σE - γI,  R' = γI
    β = R0*γ,  R0 = 2.5,  σ = 1/5,  γ = 1/7    # per day
    S(0) = 0.9999,  E(0) = 0.0001,  I(0) = R(0) = 0,  0 < t < 300
""")

peak, at = sol.max("I")
attack_rate = sol["R(300)"]
final_size = 1 + lambertw(-2.5 * 0.9999 * np.exp(-2.5)).real / 2.5
print(f"peak: {peak:.1%} infectious on day {at['t']:.0f}")
print(f"attack rate: {attack_rate:.5f} (final-size relation: {final_size:.5f})")
sol.plot(of=["S", "E", "I", "R"]).savefig("epidemic.png")
