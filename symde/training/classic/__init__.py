"""The classic recipe: an MLP or any module, trained on the residuals at random points."""

from symde.training.classic.method import train_classic

__all__ = ["train_classic"]
