"""The points of each axis at which a problem's text breaks or changes quickly.

`search.find_edges` walks the expressions. It compiles each `known` part and looks along it with
`scanning`, then adds the kinks that `delays` carry on.
`layers` refuses what is too thin and too crooked for any edges.
"""
