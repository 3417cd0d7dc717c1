"""The events whose conditions hold at the start, and so never become true there."""

from collections.abc import Sequence

import numpy as np

from symde.compiler.switched import Rule
from symde.training.stepping import endings
from symde.training.stepping.gauges import Gauge
from symde.training.stepping.sides import Turn


def at_start(
    gauge: Gauge, sides: np.ndarray, after: np.ndarray, acting: Sequence[Rule]
) -> tuple[list[Rule], list[str]]:
    """All rules that act there, beside notes, from the `sides` at the start and just `after` it."""
    switched, place = gauge.switched, endings.place(gauge.stepper.course)
    later, rules, notes = sides.copy(), list[Rule](), list[str]()
    later[[*switched.timed]] = after[[*switched.timed]]
    for rule in switched.rules:
        if any(rule is own for own in acting):
            rules.append(rule)
        elif rule.action not in ("change", "stop") or not rule.test(sides, ()):
            continue
        elif rule.action == "change" and not rule.test(later, ()):
            rules.append(rule)
            notes.append(
                f"`{rule.label}` acts at the start, {place}, on top of the initial values."
            )
        elif not rule.test(after, ()) or (rule.action == "change" and not _alters(gauge, rule)):
            continue
        elif rule.is_setting:
            rules.append(rule)
            notes.append(f"`{rule.label}` holds at the start, {place}, and so acts there.")
        else:
            notes.append(
                f"`{rule.label}` holds at the start, {place}, but acts only once it has been "
                "false. If it should act at once, change the initial values."
            )
    return rules, notes


def _alters(gauge: Gauge, rule: Rule) -> bool:
    old, changes = gauge.state(0.0, {}), Turn(0.0, np.zeros(0), rules=[rule]).changes()
    sizes, tolerance = gauge.stepper.space.sizes, gauge.stepper.course.tolerance
    return not (sizes(gauge.state(0.0, changes) - old) <= tolerance * sizes(old)).all()
