"""The classic recipe: any module, random points, and Adam, L-BFGS or Gauss-Newton."""

from dataclasses import replace
from math import ceil

import torch
from torch import Tensor, nn

from symde.compiler.program import Kernel, Place, Program
from symde.compiler.residuals import Residuals
from symde.compiler.sampling import sample_place
from symde.errors import ProblemError
from symde.networks.mlp import ACTIVATIONS, MLP
from symde.training.descent import Descent, LevenbergMarquardt, Sampled
from symde.training.fit import Fit
from symde.training.loop import Ledger, Optimiser, minimise
from symde.training.march import origin
from symde.training.passes import train_patches
from symde.training.settings import Recipe, Settings

# The error is measured at this many random points.
TEST_POINTS = 20_000


def train_classic(program: Program, settings: Settings, ledger: Ledger) -> Fit:
    """Train the module, then measure it against a patch network that starts from it."""
    recipe, device = settings.recipe, settings.device
    bounds = tuple((axis.low, axis.high) for axis in program.axes)
    model = settings.network
    if not isinstance(model, nn.Module):
        activation = recipe.activation
        activation = activation if callable(activation) else ACTIVATIONS[activation]
        model = MLP(bounds, [*recipe.widths, len(program.fields)], activation, device)
    if not any(parameter.requires_grad for parameter in model.to(device).parameters()):
        raise ProblemError("The module has no parameters to train.")
    terms = Residuals(program)
    count = recipe.points or (256 if len(bounds) == 1 else 1024)
    points = terms.sample(count, dtype=next(model.parameters()).dtype, device=device)
    terms.residuals(model, [own[:2] for own in points])
    with torch.enable_grad():
        minimise(_optimiser(Sampled(terms, model, points, recipe.condition_weight), recipe), ledger)
    history = tuple(ledger.history)
    with torch.no_grad():
        witness = train_patches(_started_from(model, program), None, device, ledger)
        error = _distance(model, witness, program) if not witness.shortfall else float("inf")
    return Fit(model, error, history, bounds, witness.shortfall)


def _optimiser(objective: Sampled, recipe: Recipe) -> Optimiser:
    if recipe.optimizer == "gauss-newton":
        return LevenbergMarquardt(objective, recipe.epochs or 100)
    if recipe.optimizer == "lbfgs":
        lbfgs = torch.optim.LBFGS(
            objective.parameters, line_search_fn="strong_wolfe", tolerance_grad=0, tolerance_change=0
        )
        return Descent(lbfgs, [objective], recipe.epochs or 100)
    count = ceil(max(len(own) for own in objective.points) / (recipe.batch_size or 64))
    adam = torch.optim.Adam(objective.parameters, lr=recipe.learning_rate or 1e-3)
    return Descent(adam, [objective.batch(i, count) for i in range(count)], recipe.epochs or 1000)


def _values(model: nn.Module, points: Tensor) -> Tensor:
    return model(points.to(next(model.parameters()).dtype)).reshape(len(points), -1).double()


def _started_from(model: nn.Module, program: Program) -> Program:
    """The program with the model as its guess, which picks the branch that the model is near."""

    def guess(field: int) -> Kernel:
        def kernel(coordinates, _):  # type: ignore[no-untyped-def]
            points = torch.stack(torch.broadcast_tensors(*coordinates), dim=-1)
            values = _values(model, points.flatten(0, -2))[:, field].nan_to_num(0.0, 0.0, 0.0)
            return (values.view(points.shape[:-1]),)

        return kernel

    if origin(program):
        return program
    fields = [replace(f, guess=f.guess or guess(index)) for index, f in enumerate(program.fields)]
    return replace(program, fields=tuple(fields))


def _distance(model: nn.Module, witness: Fit, program: Program) -> float:
    assert witness.network
    everywhere = Place((None,) * len(program.axes))
    generator, device = torch.Generator("cpu").manual_seed(1), next(model.parameters()).device
    points = sample_place(everywhere, program.axes, TEST_POINTS, generator, dtype=torch.float64, device=device)
    right = witness.network(points)
    miss = _values(model, points) - right
    errors = []
    for unknown in {field.unknown for field in program.fields}:
        own = [index for index, field in enumerate(program.fields) if field.unknown == unknown]
        errors.append(miss[:, own].norm() / (float(right[:, own].norm()) or TEST_POINTS**0.5))
    return float(torch.stack(errors).max().nan_to_num(torch.inf, torch.inf)) + witness.error
