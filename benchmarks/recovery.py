"""Recovery of seven parameters of a noisy decision field, its time constant among them, from 2,000 timed choices.

Each data set has true values of its own, and each trial is a run of its own, timed by `ThresholdTime`. The fits have
default settings. A parameter's 95% interval should cover the truth in 38 of 40, give or take.
"""

import argparse
import dataclasses
import time
from pathlib import Path

import numpy as np
import pandas as pd

import dnfsim as dnf
from benchmarks.models import DECISION_FREE, decision_field, decision_trials

FREE = DECISION_FREE | {"u.tau": (4.0, 40.0)}
RANGES = [(0.8, 1.6), (4.5, 5.5), (2.0, 3.0), (-0.3, 0.3), (250.0, 350.0), (35.0, 60.0), (12.0, 18.0)]


def experiment(truth: dict[str, float], seed: int) -> dnf.Trials:
    """The trials of `decision_trials`, with the responses that the field gives."""
    plan, rng = decision_trials(2000, None), np.random.default_rng(seed)
    cells, likelihood = pd.DataFrame(plan.table), plan.likelihood  # type: ignore[arg-type]
    assert isinstance(likelihood, dnf.ReactionTimes)
    runs = dnf.sweep(
        decision_field().set({path: value for path, value in truth.items() if not path.startswith("likelihood")}),
        {},
        100,
        conditions={path: cells[column] for path, column in plan.conditions.items()},
        measure={side: dnf.ThresholdTime(own, likelihood.threshold) for side, own in likelihood.activation.items()},
        repeats=int(cells["trials"][0]),
        seed=10**6 + seed,
        progress=False,
    )
    left, right = (np.nan_to_num(runs[side].values.ravel(), nan=np.inf) for side in ("left", "right"))
    delays = rng.normal(truth["likelihood.non_decision"], truth["likelihood.non_decision_sd"], len(left))
    times = np.minimum(likelihood.ms_per_unit * np.minimum(left, right) + delays, likelihood.deadline)
    table = cells.loc[cells.index.repeat(cells["trials"])].assign(response=np.where(left < right, "left", "right"))
    return dataclasses.replace(plan, table=table.assign(rt=times), count=None, seed=seed)


def recovered(seed: int) -> pd.DataFrame:
    """The estimates for one data set, beside the truth."""
    truth = dict(zip(FREE, np.random.default_rng([seed, 1]).uniform(*np.transpose(RANGES)).tolist(), strict=True))
    midway = {path: np.mean(bounds) for path, bounds in FREE.items() if not path.startswith("likelihood")}
    result = dnf.fit(decision_field().set(midway), experiment(truth, seed), FREE, seed=seed, progress=False)
    table = result.tidy.assign(true=list(truth.values()), runs=result.settings["repeats"], **{"data set": seed})
    return table.assign(covers=table["true"].between(table["low"], table["high"]))


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.recovery", description=__doc__)
    parser.add_argument("--sets", type=int, default=40)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--out", type=Path, default="recovery.png")
    options, began = parser.parse_args(), time.perf_counter()
    table = pd.concat(map(recovered, range(options.seed, options.seed + options.sets)))
    table = table.assign(width=table["high"] - table["low"], error=table["estimate"] - table["true"])
    summary = (
        table.assign(z=table["error"] / table["standard_error"])
        .groupby("parameter", sort=False)
        .agg(
            covered=("covers", "sum"),
            without_interval=("width", lambda widths: widths.isna().sum()),
            mean_truth=("true", "mean"),
            median_width=("width", "median"),
            mean_z=("z", "mean"),
            sd_of_z=("z", "std"),
        )
    )
    seconds, runs = time.perf_counter() - began, table["runs"].median()
    print(f"{options.sets} data sets in {seconds:.0f} s, as a rule on {runs:,.0f} runs\n{summary.round(3).to_string()}")
    dnf.plot.recovery(table).savefig(options.out)


if __name__ == "__main__":
    main()
