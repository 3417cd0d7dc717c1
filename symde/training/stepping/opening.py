"""The start of a march: cheap steps through its opening find the first space and the first slab."""

import numpy as np
import torch

from symde.compiler.form import UnfitError
from symde.networks.features import Array
from symde.training.stepping import endings
from symde.training.stepping.changes import Paired
from symde.training.stepping.course import Course
from symde.training.stepping.lengths import foreseen
from symde.training.stepping.space import Space
from symde.training.stepping.stages import Aim, Step, Stepper
from symde.training.stepping.tape import Taped

# So many equal steps of two stages damp all that a jump in the data leaves, with one factor.
PROBES = 8
# The opening shrinks by this much, at most so often, if they do not converge.
SHORTER, TRIES = 30.0, 7
# One correction over this part of the range shows how large a field gets that starts at zero.
GLANCE = 0.4
# Nothing turns or grows by more than this in an opening that is not resolved.
TURN = 2.0
# The first slab is at most this part of the range, and at least that part of the opening.
LONGEST, SHORTEST = 1 / 8, 1 / 4
# A constraint that moves the initial values by more than this part of them is reported.
JUMP = 1e-3


def probed(course: Course, space: Space) -> tuple[Stepper, float] | None:
    """The lead solve, on a space that resolves the end of the opening; and the first length.

    None if the tolerance has become so much looser that another space should be the first.
    """
    course.plan_stages(space)
    first, scales = stepper_at_start(course, space, course.stages), course.scales
    vet(course, first)
    if course.earlier is not None:
        scales.foresee(course.earlier * (scales.last == 0))
    if course.sources or (course.earlier is None and not scales.last[course.orders > 0].all()):
        _glance(course, first)
    tries, has_layer = 0, False
    while True:
        length = course.direction * course.opening_time / PROBES
        probe = first.with_stages(2)
        if not (steps := _steps(course, probe, length)):
            course.opening, tries = course.opening / SHORTER, tries + 1
            if tries > TRIES:
                raise endings.stuck(course, probe.worst)
            continue
        scales.learn(probe.slopes, course.duration)
        scales.foresee(sizes := probe.space.sizes(probe.state[:1])[0])
        ends = torch.stack([first.state[0], probe.state[0]])
        course.note_decay(probe.space.sizes(ends), len(steps) * length)
        floors, space = scales.of(sizes, course.tolerance), probe.space
        while (better := _better(course, probe, floors)) is space:
            if course.is_much_looser:
                return None
        has_layer |= bool(better)
        if not better:
            has_layer |= first.tails(0.0, floors, course.tolerance).excess > 1
            course.has_layer &= has_layer
            course.first_tolerance = course.tolerance
            relative = probe.relative(steps[0], space.sizes(steps[0].series), floors)
            return first.with_stages(course.stages), _first_length(course, relative)
        first = stepper_at_start(course, better, course.stages)


def _better(course: Course, probe: Stepper, floors: Array) -> Space | None:
    tolerance = course.local(course.start + course.direction * course.opening_time)
    return course.better(probe.space, probe.tails(course.opening_time, floors, tolerance))


def stepper_at_start(course: Course, space: Space, stages: int, is_lead: bool = True) -> Stepper:
    """At the nearest state to the initial values that meets the constraints."""
    course.ledger.limits.require(space.size, stages * space.cost.memory)
    tolerance = max(course.tolerance / 100, 1e-14)
    state = space.initial(int(course.orders.max()), tolerance)
    if not state.isfinite().all():
        raise endings.no_start()
    kind = (Paired if is_lead else Taped) if course.sources else Stepper
    (stepper := kind(space, stages, state, course)).begin(tolerance)
    if not course.scales.last.any():
        course.scales.begin(space.sizes(state[:1])[0])
        if not all(not own or 1e-100 < own < 1e100 for own in state.abs().amax(1).tolist()):
            raise UnfitError("The initial values are too small or too large. Change their unit.")
    if course.orders[: course.shown].min() == 0:
        length = course.direction * course.opening_time
        if course.has_loose_fields:
            stepper.balance(course.start, length)
        stepper.settle(course.start, 100 * length, course.aim(length))
        moves, before = space.sizes(torch.stack([stepper.state[0] - state[0], state[0]]))
        has_rate = course.orders > 0
        is_jump = moves[has_rate].max() > max(JUMP, 30 * course.tolerance) * before[has_rate].max()
        course.notes = [endings.JUMPED] * bool(is_jump)
    return stepper


def vet(course: Course, stepper: Stepper) -> None:
    """At the start, and after each break: refuse what is ill posed, and see what fades."""
    time = course.time + course.direction * course.opening_time
    slopes = stepper.space.slopes(time, [*stepper.state])
    course.scales.learn(slopes, course.duration)
    if (axis := slopes.symbol.unstable_axis(course.end - course.start)) is not None:
        raise endings.ill_posed(course.program, axis)
    course.is_fading = course.has_layer = slopes.symbol.swiftness(course.opening_time) < np.inf
    while (
        course.is_fading
        and slopes.symbol.swiftness(course.opening_time) * course.opening_time > TURN
    ):
        course.opening /= 4


def _glance(course: Course, first: Stepper) -> None:
    # One stage has a pole at some rate of growth, and no second solve checks the size of a change.
    probe, length = (
        first.with_stages(1 + bool(course.sources)),
        GLANCE * (course.end - course.start),
    )
    guess = probe.guess(None, length)
    if step := probe.solve(course.start, length, guess, Aim(course.aim(0.0).floors, np.inf, 0.0)):
        course.scales.foresee(first.space.sizes(step.state[:1])[0] * (course.scales.last == 0))


def _steps(course: Course, probe: Stepper, length: float) -> list[Step]:
    """Through the opening, or only one if nothing sudden happens in it. Empty if one fails."""
    steps, aim = list[Step](), course.aim(length)
    aim = Aim(aim.floors, aim.rounding / 10, aim.rounding)
    while len(steps) < PROBES:
        guess = probe.guess(None, length)
        if not (step := probe.solve(course.start + len(steps) * length, length, guess, aim)):
            return []
        steps.append(step)
        probe.advance(step)
        sizes = probe.space.sizes(step.series)
        bend = probe.relative(step, sizes, np.maximum(sizes[0], aim.floors))[2]
        if (bend <= 30 * aim.rounding)[course.orders > 0].all():
            break
    return steps


def _first_length(course: Course, sizes: Array) -> float:
    """From the relative sizes (polynomial, field) on the first probe."""
    sizes, probe = sizes[:, course.orders > 0].max(axis=1), course.opening_time / PROBES
    length = probe * foreseen(sizes, [1, 2], course.stages + 1, course.tolerance) / 2
    return float(np.clip(length, SHORTEST * course.opening_time, LONGEST * course.duration))
