"""The picture that suits a scene, when the user names none."""

from symde.results.pictures.curves import Curves, family
from symde.results.pictures.deformed import deformed
from symde.results.pictures.fields import fields, slices
from symde.results.pictures.flow import flow_scene, is_flow, streamlines
from symde.results.pictures.history import history
from symde.results.pictures.members import by_index, parted
from symde.results.pictures.periods import resolved_plane
from symde.results.pictures.phase import is_dynamical, phase_scene, portrait
from symde.results.pictures.scene import Scene
from symde.results.pictures.sheet import MOST_ACROSS, Rows, in_rows
from symde.results.pictures.surface import solid, surfaces


def overview(scene: Scene) -> Rows:
    rows = [row for part in scene.parts() for row in _rows(part)]
    fit = scene.solved.fit
    # For a network that is trained by descent, the loss tells whether more epochs would help.
    if fit.history and not scene.solved.patches and len(scene.free) <= 2:
        rows.append([history(fit)])
    panels = [panel for row in rows for panel in row]
    is_small = len(panels) <= 4 and len(scene.free) <= 2
    return in_rows(panels) if is_small else rows


def curves(scene: Scene) -> Rows:
    """Against the first free variable; with more, a family for each swept one or for the next."""
    if len(scene.free) == 1:
        drawn = Curves(scene)
        return in_rows(drawn.panels() + drawn.error_panels())
    _, *others = scene.free
    overs = others[:MOST_ACROSS] if _is_sweep(scene) else [_next(scene)]
    rows = [[family(scene, one, over) for over in overs] for one in scene.series]
    return rows if len(overs) > 1 else in_rows([row[0] for row in rows])


def _rows(scene: Scene) -> Rows:
    if len(scene.free) == 1:
        families, scene = parted(scene)
        panels = [*map(by_index, families)]
        if scene.series:
            drawn = Curves(scene)
            phase = phase_scene(scene) if is_dynamical(scene) and not families else None
            panels += [
                *drawn.panels(),
                *([portrait(phase)] if phase else []),
                *drawn.error_panels(),
            ]
        return in_rows(panels)
    if _is_sweep(scene):
        return curves(scene)
    if is_flow(scene):
        return _flow(resolved_plane(scene.keeping(scene.free[:2])))
    if len(scene.free) > 2:
        return [*(surfaces(scene) if solid(scene) else []), *slices(scene)]
    scene = resolved_plane(scene)
    return [
        [field, family(scene, one, scene.free[1]), *error]
        for one, (field, *error) in zip(scene.series, fields(scene), strict=True)
    ]


def _flow(scene: Scene) -> Rows:
    """The streamlines or the deformed shape, the field of each other unknown, and the errors."""
    velocity = flow_scene(scene)
    assert velocity is not None
    rows = fields(scene)
    others = [
        row for one, row in zip(scene.series, rows, strict=True) if one not in velocity.series
    ]
    errors = [panel for row in rows for panel in row[1:]]
    is_solid = scene.roles.is_displacement(str(velocity.series[0].source))
    first = deformed(velocity) if is_solid else streamlines(velocity)
    return in_rows([first, *(row[0] for row in others)]) + in_rows(errors)


def _is_sweep(scene: Scene) -> bool:
    first, *others = scene.free
    return first not in scene.roles.swept and {*others} <= {*scene.roles.swept}


def _next(scene: Scene) -> int:
    """Time, if that is left."""
    time = scene.roles.time
    return time if time is not None and time in scene.free[1:] else scene.free[1]
