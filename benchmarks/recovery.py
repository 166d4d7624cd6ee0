"""Recovery of six parameters of a noisy decision field, from 2,000 choices with their times.

Each data set has true values of its own. A parameter's 95% interval should cover the truth in 38 of 40, give or take.
"""

import argparse
import time
from pathlib import Path

import dnfsim as dnf
from benchmarks.models import DECISION_FREE as FREE
from benchmarks.models import decision_field, decision_trials

TRUTH = dict(zip(FREE, [(0.8, 1.6), (4.5, 5.5), (2.0, 3.0), (-0.3, 0.3), (250.0, 350.0), (35.0, 60.0)], strict=True))


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.recovery", description=__doc__)
    parser.add_argument("--sets", type=int, default=40)
    parser.add_argument("--repeats", type=int, default=300)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--out", type=Path, default="recovery.png")
    options, began = parser.parse_args(), time.perf_counter()
    trials = decision_trials(2000, options.repeats)
    table = dnf.recover(
        decision_field(), trials, FREE, options.sets, truth=TRUTH, starts=2, steps=100, seed=options.seed
    )
    table = table.assign(width=table["high"] - table["low"], error=table["estimate"] - table["true"])
    summary = table.groupby("parameter", sort=False).agg(
        covered=("covers", "sum"),
        without_interval=("width", lambda widths: widths.isna().sum()),
        mean_truth=("true", "mean"),
        median_width=("width", "median"),
        mean_error=("error", "mean"),
        sd_of_error=("error", "std"),
    )
    print(f"{options.sets} data sets in {time.perf_counter() - began:.0f} s\n{summary.round(3).to_string()}")
    dnf.plot.recovery(table).savefig(options.out)


if __name__ == "__main__":
    main()
