"""Problems that are solved on the whole domain at once."""

import numpy as np
import torch

from symde.compiler.program import Program
from symde.training import diagnosis
from symde.training.attempt import Attempt, Order
from symde.training.checking import check
from symde.training.loop import Ledger
from symde.training.mesh import Mesh
from symde.training.newton import Effort
from symde.training.reading import Reading
from symde.training.refinement import first_mesh, refined, split
from symde.training.solver import Solver, TooLargeError
from symde.training.space import Space
from symde.training.starts import starts
from symde.training.transfer import transfer

# How often the first mesh is halved in the hope that Gauss-Newton then converges.
BLIND_SPLITS = {1: 5, 2: 2}


class Steady:
    """Refines one mesh, and goes on from it when it is asked for more."""

    axis = 0

    def __init__(self, program: Program, device: torch.device, ledger: Ledger) -> None:
        self.program, self.device, self.ledger = program, device, ledger
        self.solver = Solver(ledger, program)
        self.reading: Reading | None = None

    def attempt(self, order: Order) -> Attempt:
        effort = Effort(order.residual, factorisations=40, shortest_step=1e-3)
        reading = self.reading or self._begin(effort)
        if not reading.solved.converged:
            return Attempt([], diagnosis.unconverged(reading))
        readings = [reading]
        while self.ledger.work < order.budget and (mesh := self._finer(readings[-1], order)):
            start = transfer(readings[-1].solved.state, reading.space.on(mesh))
            try:
                finer = Reading(self.solver.solve(self.program.terms, start, effort, check=True))
            except TooLargeError:
                break
            if not finer.solved.converged:
                return Attempt([], diagnosis.unconverged(finer))
            readings = [readings[-1], finer]
        try:
            slab, wide = check(readings[-1], self.program.terms, self.solver, effort)
        except TooLargeError:
            slab, wide = check(readings[0], self.program.terms, self.solver, effort)
        self.reading = readings[-1]
        failure = (
            diagnosis.ill_posed(wide) if wide.solved.converged else diagnosis.unconverged(wide)
        )
        return Attempt([slab], failure)

    def _begin(self, effort: Effort) -> Reading:
        program, mesh = self.program, first_mesh(self.program, None)
        failures = []
        for _ in range(1 + BLIND_SPLITS.get(len(program.axes), 0)):
            for start in starts(
                Space(program, mesh, self.device), program.terms, None, self.ledger
            ):
                reading = Reading(self.solver.solve(program.terms, start, effort, check=True))
                if reading.solved.converged:
                    return reading
                failures.append(reading)
            for axis, count in enumerate(mesh.counts):
                mesh = split(mesh, axis, np.ones(count, dtype=bool))
        return failures[0]

    def _finer(self, reading: Reading, order: Order) -> Mesh | None:
        weight = np.sqrt(reading.space.mesh.shares)
        tails = reading.tails(order.tolerance, np.zeros(1))
        return refined(reading, {axis: tail * weight for axis, tail in enumerate(tails)}, True)
