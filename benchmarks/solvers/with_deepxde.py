"""DeepXDE on torch: Adam, then L-BFGS, with the error recorded along the way."""

import os
from collections.abc import Iterator
from functools import cache
from time import perf_counter

os.environ["DDE_BACKEND"] = "pytorch"

import deepxde as dde
import numpy as np
import torch

from benchmarks.measure import Limits, Run
from benchmarks.problems import PROBLEMS, Problem
from benchmarks.solvers.deepxde_setups import SETUPS

# The part of a capped run that Adam may use. L-BFGS gets the rest.
ADAM_SHARE = 0.5
# The error is recorded each time that the clock has grown by this factor.
SPACING = 1.05
# L-BFGS can be scored and stopped only between calls. Each call costs two more evaluations.
LBFGS_CALL_SECONDS = 1.0
LBFGS_CALL_ITERATIONS = 20


class Recorder(dde.callbacks.Callback):
    """Scores the network with the clock stopped, and ends a stage at its deadline."""

    def __init__(self, problem: Problem) -> None:
        super().__init__()
        self.problem = problem
        self.runs: list[Run] = []
        self.constants: list[torch.Tensor] = []
        self.origin = perf_counter()
        self.stage, self.deadline, self.capped = "", 0.0, False

    def train(self, model: dde.Model, stage: str, deadline: float, iterations: int | None) -> None:
        self.stage, self.deadline = stage, deadline
        model.train(iterations=iterations, callbacks=[self], verbose=0)

    def on_epoch_end(self) -> None:
        seconds = perf_counter() - self.origin
        if seconds > self.deadline:
            self.capped = self.model.stop_training = True
        elif not self.runs or seconds > SPACING * self.runs[-1].seconds:
            self._record()

    def on_train_end(self) -> None:
        self._record()

    def _record(self) -> None:
        seconds = perf_counter() - self.origin
        found = self.model.predict(self.problem.points.T).T
        constants = (np.full_like(found[0], one.item()) for one in self.constants)
        error = self.problem.error([*found, *constants])
        setting = f"{self.stage}, iteration {self.model.train_state.step}"
        self.runs.append(Run(setting, seconds, error, self.capped))
        self.origin = perf_counter() - seconds


def runs(problem: Problem, limits: Limits) -> Iterator[Run]:
    if problem.name in SETUPS:
        # DeepXDE sets torch's default precision, which the other solvers must not inherit.
        precision = torch.get_default_dtype()
        dde.config.set_default_float(limits.deepxde_precision)
        try:
            _warm_up()
            recorded = _train(problem, limits.deepxde_seconds)
        finally:
            torch.set_default_dtype(precision)
        yield from recorded


@cache
def _warm_up() -> None:
    _train(PROBLEMS["oscillator"], 0)


def _train(problem: Problem, cap: float) -> list[Run]:
    dde.config.set_random_seed(0)
    recorder = Recorder(problem)
    setup = SETUPS[problem.name](problem)
    recorder.constants = setup.constants
    options = {"loss_weights": setup.loss_weights, "external_trainable_variables": setup.constants}
    model = dde.Model(setup.data, setup.net)
    label = f"as {setup.example}, {dde.config.default_float()}"

    model.compile("adam", lr=1e-3, verbose=0, **options)
    recorder.train(model, f"{label}, Adam", ADAM_SHARE * cap, setup.iterations)

    pace = model.train_state.step / recorder.runs[-1].seconds
    wanted = max(LBFGS_CALL_ITERATIONS, pace * LBFGS_CALL_SECONDS)
    iterations = max(2, int(min(wanted, pace * (1 - ADAM_SHARE) * cap)))
    dde.optimizers.LBFGS_options.update(iter_per_step=iterations, fun_per_step=2 * iterations)
    model.compile("L-BFGS", verbose=0, **options)
    recorder.train(model, f"{label}, L-BFGS", cap, None)
    return recorder.runs
