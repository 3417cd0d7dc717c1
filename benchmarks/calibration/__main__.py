"""Solve generated problems with known solutions, and compare true errors with estimates."""

import json
from dataclasses import asdict

from benchmarks.calibration.report import describe, plot, summary
from benchmarks.calibration.trials import ROUND, WEIGHTS, run
from benchmarks.command import add_output, command

KINDS = {kind.__name__: kind for kind in WEIGHTS}


def main() -> int:
    parser = command("benchmarks.calibration", __doc__)
    add_output(parser, "build/calibration")
    parser.add_argument("--count", type=int, default=500, help="how many problems")
    parser.add_argument(
        "--kinds", nargs="+", choices=KINDS, metavar="NAME", help="only these kinds, in turn"
    )
    options = parser.parse_args()
    kinds = [KINDS[name] for name in options.kinds] if options.kinds else ROUND
    options.out.mkdir(parents=True, exist_ok=True)
    trials = []
    with (options.out / "calibration.jsonl").open("w") as records:
        for seed in range(options.count):
            trials.append(trial := run(seed, kinds))
            print(json.dumps(asdict(trial)), file=records, flush=True)
            if trial.failure or trial.ratio > 3:
                print(f"seed {seed}, {describe(trial)}", flush=True)
            if len(trials) % 50 == 0:
                print(f"{len(trials)} of {options.count}", flush=True)
    print(summary(trials))
    plot(trials, options.out / "calibration.png")
    return any(trial.error is None or trial.ratio > 10 for trial in trials)


if __name__ == "__main__":
    raise SystemExit(main())
