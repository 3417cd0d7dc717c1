"""A problem that the cells cannot take has only a brief try if it is likely to jump."""

from collections.abc import Callable
from dataclasses import replace
from math import inf

import torch

from symde.compiler.laws.form import Likeness
from symde.errors import ConvergenceError
from symde.training.fit import Fit
from symde.training.laws.data import data_jump
from symde.training.laws.frame import Frame
from symde.training.laws.measures import stands_still
from symde.training.laws.method import Ladder
from symde.training.loop import Ledger
from symde.training.targets import SHORT_WORK

# A likeness can mislead. More work finds that out more often, and makes each refusal slower.
BRIEF_WORK = SHORT_WORK


def train_warily(
    likeness: Likeness,
    tol: float | None,
    device: torch.device,
    ledger: Ledger,
    smooth: Callable[[], Fit],
) -> Fit:
    """With a time limit, and so none of work, the user has asked for a long try."""
    assert likeness.program.laws
    frame, limits = Frame(likeness.program, likeness.program.laws, device), ledger.limits
    ladder = Ladder(frame, tol, ledger)
    with torch.no_grad():
        jumps = data_jump(frame) if likeness.only_data else ladder.jumps()
    if not jumps:
        return smooth()
    # Patches can close in on a layer that stands still.
    if limits.work < inf and not (ladder.runs and stands_still(ladder.runs[-1])):
        brief = replace(limits, work=min(limits.work, BRIEF_WORK), is_modest=False)
        ledger.work, ledger.limits = 0.0, brief
    cause = f"The solution has a shock or carries a jump. {likeness.reason}"
    try:
        fit = smooth()
    except ConvergenceError:
        raise ConvergenceError(cause) from None
    finally:
        ledger.limits = limits
    is_short = fit.shortfall or not fit.error <= (tol or fit.passable)
    return replace(fit, shortfall=cause) if is_short else fit
