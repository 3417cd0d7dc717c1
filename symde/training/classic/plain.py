"""Torch's own optimisers, on the residuals as they are written, at points drawn once."""

from collections.abc import Sequence
from math import ceil, isfinite

import torch
from torch import Tensor, nn

from symde.compiler.residuals import Residuals
from symde.training.classic.rows import trainable
from symde.training.settings import Recipe


class Sampled:
    """A module's residuals at fixed points, one tensor of them per term."""

    def __init__(
        self, terms: Residuals, model: nn.Module, points: Sequence[Tensor], condition_weight: float
    ) -> None:
        self.terms, self.model, self.points = terms, model, points
        self.condition_weight, self.parameters = condition_weight, trainable(model)

    def batch(self, index: int, count: int) -> "Sampled":
        """One of `count` parts of the points; a term with too few of them is in every part."""
        points = [own[index::count] if len(own) >= count else own for own in self.points]
        return Sampled(self.terms, self.model, points, self.condition_weight)

    def residuals(self) -> Tensor:
        parts = []
        for term, own in zip(self.terms.terms, self.points, strict=True):
            weight = (self.condition_weight if term.is_condition else 1.0) / len(own)
            parts.append(self.terms.of_term(term, self.model, own).flatten() * weight**0.5)
        return torch.cat(parts)


class Descent:
    """One of torch's optimisers; a step is an epoch, one pass over the batches."""

    def __init__(
        self, optimiser: torch.optim.Optimizer, batches: Sequence[Sampled], epochs: int
    ) -> None:
        self.optimiser, self.batches, self.epochs = optimiser, batches, epochs
        self.finished = False

    def step(self) -> float:
        loss = sum(self._descend(batch) for batch in self.batches) / len(self.batches)
        self.epochs -= 1
        self.finished = not self.epochs or not isfinite(loss)
        return loss

    def _descend(self, batch: Sampled) -> float:
        def closure() -> Tensor:
            self.optimiser.zero_grad()
            loss = batch.residuals().square().sum()
            loss.backward(inputs=batch.parameters)
            return loss.detach()

        return float(self.optimiser.step(closure))  # type: ignore[arg-type]


def plain_descent(
    kind: str, terms: Residuals, model: nn.Module, count: int, recipe: Recipe, epochs: int
) -> Descent:
    like = next(model.parameters())
    points = terms.sample(count, dtype=like.dtype, device=like.device)
    whole = Sampled(terms, model, points, recipe.condition_weight)
    if kind == "lbfgs":
        lbfgs = torch.optim.LBFGS(
            whole.parameters, line_search_fn="strong_wolfe", tolerance_grad=0, tolerance_change=0
        )
        return Descent(lbfgs, [whole], epochs)
    batches = ceil(max(len(own) for own in points) / (recipe.batch_size or 64))
    adam = torch.optim.Adam(whole.parameters, lr=recipe.learning_rate or 1e-3)
    return Descent(adam, [whole.batch(index, batches) for index in range(batches)], epochs)
