"""What a solve hands back: the solution, its exact counterpart and its pictures.

`solution` is the user's side of what `solved` holds: the network, with its `constants` put in, its
`domain` and the `window` that is worth showing. A call sorts its `arguments` and goes through
`evaluation`; a `quantity` is an expression, which also checks the `places` that it reads.

`answers` finds its zeros and extremes, and writes it for ParaView. `vectors` joins components,
and `wholes` reads them together.
`grid`, `dataset`, `summary` and `pictures` present it. `comparisons` keeps each `comparison` with a
formula from `exact`, measured at the points of `sampling`.
"""
