"""Heat transfer: a cold front reaches a wall of 20 cm of brick, lined with 10 cm of insulation.
The material jumps between the layers, and the temperature and the heat flux stay continuous."""

import symde

sol = symde.solve("""
    rho_c*T_t/3600 = (k*T_x)_x                  # x in metres, t in hours
    k = 0.04 if x < 0.1 else 0.8;  rho_c = 5e4 if x < 0.1 else 1.5e6
    -k*T_x = 8*(20 - T) at x = 0                # the room
    -k*T_x = 25*(T - T_air) at x = 0.3          # outdoors
    T_air = 20 - 25*(1 - exp(-(t/6)^2))
    T(x, 0) = 20
    x in [0, 0.3];  t in [0, 96]
""")

loss = sol["-k*T_x"](x=0, t=96)
steady = 25 / (1 / 8 + 0.1 / 0.04 + 0.2 / 0.8 + 1 / 25)
print(f"heat loss after four days: {loss:.2f} W/m^2 (resistances in series: {steady:.2f})")
sol.plot("curves").savefig("wall.png")
