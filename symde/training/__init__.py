"""The one trainer: place points, step, refine, estimate the error."""
