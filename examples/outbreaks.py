"""Epidemiology: 10,000 outbreaks, for draws of the contact rate and of the day of a lockdown."""

import numpy as np

import symde

random = np.random.default_rng(0)
draws = {"R0": random.lognormal(np.log(2.5), 0.15, 10_000), "day": random.uniform(40, 70, 10_000)}
sols = symde.solve(
    """
    S' = -beta*S*I;  E' = beta*S*I - E/5;  I' = E/5 - I/7
    beta = R0/7 if t < day else R0/14
    S(0) = 0.9999;  E(0) = 0.0001;  I(0) = 0
    t in [0, 300]
    """,
    each=draws,
    tol=1e-5,
)

low, median, high = np.quantile(sols["1 - S(300)"], [0.05, 0.5, 0.95])
print(f"share infected: {median:.1%}, and nine in ten between {low:.1%} and {high:.1%}")
sols.plot(of="I").savefig("outbreaks.png")
