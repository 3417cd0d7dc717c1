"""Build or check the module, train it, and measure its error."""

from collections.abc import Sequence
from math import inf, isfinite

import torch
from torch import nn

from symde.compiler.program import Program
from symde.compiler.residuals import Residuals
from symde.errors import ProblemError
from symde.networks.mlp import ACTIVATIONS, MLP
from symde.training.classic.eigen import find_mode
from symde.training.classic.gauge import Gauge, Gauged
from symde.training.classic.moving import Moving, start_of
from symde.training.classic.plain import plain_descent
from symde.training.classic.rows import trainable
from symde.training.classic.scales import begin
from symde.training.fit import Fit
from symde.training.loop import Ledger, Optimiser, minimise
from symde.training.settings import Recipe, Settings
from symde.training.targets import GOOD

NEWTON = "gauss-newton"
# Training points in one variable, and in more. Fewer are faster, and leave gaps.
LINE_POINTS, BOX_POINTS = 256, {"adam": 1024, "lbfgs": 1024, NEWTON: 2048}
EPOCHS = {"adam": 1000, "lbfgs": 100, NEWTON: 500}
# A step of Gauss-Newton costs the square of the weights, and depth buys the most with few.
NEWTON_DEPTH, PLAIN_WIDTHS = 6, (32, 32)
# With more weights, such a step takes seconds, and the default is Adam.
MOST_WEIGHTS = 10_000
# The steps of each search for an eigenfunction's shape.
SHAPING_STEPS = 12


# Training needs autograd, whatever mode the caller is in.
@torch.inference_mode(False)
@torch.enable_grad()
def train_classic(program: Program, settings: Settings, ledger: Ledger) -> Fit:
    """Train the module, and measure it against a patch network."""
    if any(field.cuts for field in program.fields):
        raise ProblemError(
            "A smooth network cannot hold the kink at a jump or a point load. Leave out `network`."
        )
    recipe, terms = settings.recipe, Residuals(program)
    bounds = tuple((axis.low, axis.high) for axis in program.axes)
    model = settings.network
    if not isinstance(model, nn.Module):
        model = _mlp(bounds, len(program.fields), recipe, settings.device)
    # Dropout and batch statistics would make the module something other than a function of a point.
    _check(model.to(settings.device).eval(), terms, bounds)
    is_small = sum(own.numel() for own in trainable(model)) <= MOST_WEIGHTS
    kind = recipe.stated_optimizer or (NEWTON if is_small else "adam")
    count = recipe.points or (LINE_POINTS if len(bounds) == 1 else BOX_POINTS[kind])
    epochs, weight = recipe.epochs or EPOCHS[kind], recipe.condition_weight

    def shape(own: Program) -> None:
        minimise(Moving(Residuals(own), model, count, weight, SHAPING_STEPS), ledger)

    gauge, notes = None, tuple[str, ...]()
    with ledger.stoppable():
        optimiser: Optimiser
        if kind == NEWTON:
            start = None
            if isinstance(model, MLP) and model is not settings.network:
                begin(model, terms)
                start = start_of(program, settings.device)
            if program.eigenvalue is not None:
                program, notes = find_mode(program, model, shape)
            optimiser = Moving(Residuals(program), model, count, weight, epochs, start)
        else:
            optimiser = plain_descent(kind, terms, model, count, recipe, epochs)
        gauge = Gauge(model, program, settings.tol, ledger, unsized=bool(notes))
        gauge.find_witness()
        aim = settings.tol or (max(GOOD, 2 * gauge.doubt) if kind == NEWTON else 0.0)
        aim = 0.0 if gauge.fault or (recipe.epochs and not settings.tol) else aim
        minimise(Gauged(optimiser, gauge, aim), ledger, len(ledger.history) + epochs)
        if isfinite(ledger.history[-1]):
            gauge.follow_branch()
    model.zero_grad()
    shortfall = _shortfall(gauge, ledger, kind)
    error = gauge.error() if gauge and not shortfall else inf
    return Fit(model, error, tuple(ledger.history), bounds, shortfall, notes)


def _shortfall(gauge: Gauge | None, ledger: Ledger, kind: str) -> str | None:
    if not gauge or not ledger.history or (ledger.stop and gauge.fault):
        return ledger.reason
    if not isfinite(ledger.history[-1]):
        cause, remedy = "", "a guess at which it is defined"
        if kind != NEWTON:
            cause, remedy = "the steps are too long, or ", "a smaller learning_rate"
        return (
            f"The loss is not finite in epoch {len(ledger.history)}: {cause}the equation is "
            f"undefined at the network's values. Try {remedy}, or the default network."
        )
    return gauge.fault and f"The trained network could not be checked. {gauge.fault}"


def _mlp(
    bounds: Sequence[tuple[float, float]], fields: int, recipe: Recipe, device: torch.device
) -> MLP:
    widths = recipe.widths
    if widths is None and recipe.stated_optimizer in (None, NEWTON):
        # Each variable and each field needs some room to pass through the layers.
        widths = (max(12, 7 + len(bounds) + 2 * fields),) * NEWTON_DEPTH
    activation = recipe.activation
    activation = activation if callable(activation) else ACTIVATIONS[activation]
    return MLP(bounds, [*(PLAIN_WIDTHS if widths is None else widths), fields], activation, device)


def _check(model: nn.Module, terms: Residuals, bounds: Sequence[tuple[float, float]]) -> None:
    weights = trainable(model)
    if not weights:
        raise ProblemError("The module has no parameters to train.")
    if any(parameter.is_inference() for parameter in weights):
        raise ProblemError("The module was built under inference_mode, so it cannot be trained.")
    wanted = (
        f"The module must map points with a column for each of {', '.join(terms.variables)} "
        f"to values with a column for each of {', '.join(terms.outputs)}"
    )
    corners = weights[0].new_tensor(bounds).T
    try:
        shape = tuple(model(corners).shape)
    except (AttributeError, IndexError, RuntimeError, TypeError) as error:
        raise ProblemError(f"{wanted}, and fails on them: {error}") from error
    if (*shape, 1)[:2] != (2, len(terms.outputs)) or len(shape) > 2:
        raise ProblemError(f"{wanted}, and gives the shape {shape} for 2 points.")
