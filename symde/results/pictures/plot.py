"""From the arguments of `sol.plot` to a figure."""

import difflib
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from matplotlib.figure import Figure

from symde.errors import ProblemError, mention
from symde.results.comparisons import Comparisons
from symde.results.pictures.deformed import deformed
from symde.results.pictures.fields import fields, slices
from symde.results.pictures.flow import flow_scene, streamlines
from symde.results.pictures.formulas import with_exact
from symde.results.pictures.history import history
from symde.results.pictures.kinds import KINDS
from symde.results.pictures.overview import curves, overview
from symde.results.pictures.patches import patches
from symde.results.pictures.phase import phase_scene, portrait
from symde.results.pictures.residual import equations, residuals
from symde.results.pictures.scene import Scene
from symde.results.pictures.series import Of
from symde.results.pictures.sheet import Rows, in_rows, is_inline, lay_out, show_once
from symde.results.pictures.surface import solid, surfaces
from symde.results.solved import Solved

if TYPE_CHECKING:
    from symde.results.comparison import Exact


@dataclass(frozen=True)
class Kind:
    """`fit` gives the scene to `draw`, or None if it lacks what the kind `needs`."""

    needs: str
    fit: Callable[[Scene], Scene | None]
    draw: Callable[[Scene], Rows]
    shows_exact: bool = False


def _with_free(count: int) -> Callable[[Scene], Scene | None]:
    return lambda scene: scene if len(scene.free) >= count else None


def _with_patches(scene: Scene) -> Scene | None:
    return scene if scene.free and scene.solved.patches else None


def _fields(scene: Scene) -> Rows:
    rows = fields(scene)
    return rows if any(row[1:] for row in rows) else in_rows([row[0] for row in rows])


AT, OF, OF_LIST = mention("at", "at="), mention("of", "of="), mention("of", "of=[...]")
FREE = f"a variable that {AT} does not hold"
RECIPES = {
    "auto": Kind(FREE, _with_free(1), overview, shows_exact=True),
    "curves": Kind(FREE, _with_free(1), curves, shows_exact=True),
    "phase": Kind(
        f"one free variable, and two or three coordinates, which {OF_LIST} can name",
        phase_scene,
        lambda scene: [[portrait(scene)]],
    ),
    "field": Kind("two free variables", _with_free(2), _fields, shows_exact=True),
    "slices": Kind("three free variables", _with_free(3), slices, shows_exact=True),
    "surface": Kind("a solid on fitted patches, with none of its variables held", solid, surfaces),
    "flow": Kind(
        f"two free variables in space, and two components of a velocity, which {OF_LIST} can name",
        flow_scene,
        lambda scene: [[streamlines(scene)]],
    ),
    "deformed": Kind(
        f"two free variables in space, and a displacement, which {OF} can name",
        flow_scene,
        lambda scene: [[deformed(scene)]],
    ),
    "patches": Kind(
        f"the default network for up to four variables, as no other has patches, and {FREE}",
        _with_patches,
        patches,
    ),
    "residual": Kind(
        f"{FREE}, and no {OF}",
        lambda scene: equations(scene) if scene.free and not scene.is_chosen else None,
        residuals,
    ),
    "history": Kind(
        f"a record of the loss, and neither {OF} nor {AT}",
        lambda s: s if s.solved.fit.history and not (s.is_chosen or s.held or s.zoomed) else None,
        lambda scene: [[history(scene.solved.fit)]],
    ),
}


def plot(
    solved: Solved,
    comparisons: Comparisons,
    kind: str,
    of: Of,
    at: Mapping[str, Any] | None,
    exact: "Exact | bool | None",
) -> Figure:
    asked = Scene.of(solved, of, at)
    if not isinstance(kind, str) or kind not in KINDS:
        close = difflib.get_close_matches(str(kind).lower(), KINDS, n=1)
        advice = f'Did you mean "{close[0]}"?' if close else "A formula goes in of= or exact=."
        raise ProblemError(f"{kind!r} is not a kind of picture. {advice} {_suitable(asked)}")
    recipe = RECIPES[kind]
    if (scene := recipe.fit(asked)) is None:
        raise ProblemError(
            f'A picture of the kind "{kind}" needs {recipe.needs}. {_suitable(asked)}'
        )
    scene, notes = (scene, []) if kind == "history" else scene.abridged(len(scene.free))
    if recipe.shows_exact:
        scene = with_exact(scene, comparisons, exact)
    figure = lay_out(solved, recipe.draw(scene), notes)
    if is_inline():
        show_once(figure)
    return figure


def _suitable(scene: Scene) -> str:
    kinds = [f'"{kind}"' for kind in KINDS if RECIPES[kind].fit(scene)]
    if not kinds:
        return f"For values, {mention('evaluate', 'call the solution')}."
    return f"These kinds suit: {', '.join(kinds)}."
