"""Neuroscience: Hodgkin and Huxley's squid axon fires once a steady current is switched on."""

import symde

sol = symde.solve("""
    C*V' = I - 120*m^3*h*(V - 50) - 36*n^4*(V + 77) - 0.3*(V + 54.387)
    m' = 0.1*(V + 40)/(1 - exp(-(V + 40)/10))*(1 - m) - 4*exp(-(V + 65)/18)*m
    h' = 0.07*exp(-(V + 65)/20)*(1 - h) - h/(1 + exp(-(V + 35)/10))
    n' = 0.01*(V + 55)/(1 - exp(-(V + 55)/10))*(1 - n) - 0.125*exp(-(V + 65)/80)*n
    C = 1;  I = 10*heaviside(t - 5)    # uF/cm^2, uA/cm^2
    V(0) = -65;  m(0) = 0.053;  h(0) = 0.596;  n(0) = 0.318
    t in [0, 50]
""")

spikes, (peak, _) = sol.roots("V")[::2], sol.max("V")
print(f"spikes at {spikes.round(2)} ms, up to {peak:.1f} mV")
print(f"firing rate: {1000 / (spikes[-1] - spikes[-2]):.1f} Hz")
sol.plot(of="V").savefig("neuron.png")
