"""The figures and the plot of a calibration run."""

from collections.abc import Sequence
from pathlib import Path

from matplotlib.figure import Figure

from benchmarks.calibration.trials import ROUNDING, TOLERANCES, Trial


def describe(trial: Trial) -> str:
    errors = "no answer"
    if trial.error is not None:
        errors = f"true {trial.error:.1e}, estimate {trial.estimate:.1e}"
    lines = [f"{trial.kind}, tol={trial.tol}: {errors}", trial.text, trial.failure]
    return "\n    ".join(filter(None, lines))


def summary(trials: Sequence[Trial]) -> str:
    measured = [trial for trial in trials if trial.error is not None]
    short = sum(trial.failure is not None for trial in measured)
    over = sum(trial.ratio > 3 for trial in measured)
    lines = [
        f"{len(trials)} problems in {sum(trial.seconds for trial in trials):.0f} s: "
        f"{short} fell short with a best try, {len(trials) - len(measured)} gave no answer",
        f"over 3 times the estimate: {over} ({over / max(len(measured), 1):.1%})",
        f"over 10 times the estimate: {sum(trial.ratio > 10 for trial in measured)}",
        f"\n{'kind':16}{'count':>6}{'raised':>8}{'worst ratio':>13}{'seconds':>9}",
    ]
    for kind in dict.fromkeys(trial.kind for trial in trials):
        own = [trial for trial in trials if trial.kind == kind]
        lines.append(
            f"{kind:16}{len(own):6}{sum(one.failure is not None for one in own):8}"
            f"{max(one.ratio for one in own):13.2g}{sum(one.seconds for one in own):9.1f}"
        )
    worst = sorted(measured, key=lambda trial: -trial.ratio)[:5]
    return "\n".join([*lines, "\nThe worst:", *map(describe, worst)])


def plot(trials: Sequence[Trial], path: Path) -> None:
    figure = Figure(figsize=(5, 4), layout="constrained")
    axes = figure.subplots()
    for tol in TOLERANCES:
        own = [trial for trial in trials if trial.tol == tol and trial.error is not None]
        label = f"tol={tol:.0e}" if tol else "default"
        axes.loglog([one.estimate for one in own], [one.error for one in own], ".", label=label)
    for factor, style in (1, "k-"), (10, "k:"):
        label = f"{factor} × estimate"
        axes.plot([1e-16, 1e-2], [factor * 1e-16, factor * 1e-2], style, lw=0.8, label=label)
    axes.axhspan(1e-17, ROUNDING, color="0.93", zorder=0, label="rounding")
    axes.set(xlabel="estimated error", ylabel="true error", ylim=(1e-17, None))
    axes.legend(fontsize="small")
    figure.savefig(path, dpi=110)
