"""Recovery of six parameters of a noisy decision field, from 2,000 choices with their times.

Each data set has true values of its own. A parameter's 95% interval should cover the truth in 38 of 40, give or take.
"""

import argparse
import time
from pathlib import Path

import numpy as np
import pandas as pd

import dnfsim as dnf

PLACE = dnf.Axis("place", 12, circular=True)
FREE = {
    "evidence.strength": (0.0, 4.0),
    "drive.strength": (2.0, 9.0),
    "u.noise.strength": (0.5, 6.0),
    "bias.strength": (-1.5, 1.5),
    "likelihood.non_decision": (100.0, 500.0),
    "likelihood.non_decision_sd": (10.0, 120.0),
}
TRUTH = dict(zip(FREE, [(0.8, 1.6), (4.5, 5.5), (2.0, 3.0), (-0.3, 0.3), (250.0, 350.0), (35.0, 60.0)], strict=True))


def decision_field() -> dnf.Network:
    """Two targets drive a ring with local excitation and global inhibition. Evidence and a bias favour one."""
    left, right = (np.exp(-0.5 * ((PLACE.sites - centre) / 1.2) ** 2) for centre in (3, 9))
    return dnf.Network(
        {
            "targets": dnf.ArrayInput((PLACE,), left + right),
            "cue": dnf.ArrayInput((PLACE,), left - right),
            "habit": dnf.ArrayInput((PLACE,), left - right),
            "u": dnf.Field(
                (PLACE,), tau=15, resting_level=-4, beta=1.5, kernel=dnf.GaussKernel(1, 3, 0.5), noise=dnf.Noise(1)
            ),
        },
        {
            "drive": dnf.Connection("targets", "u"),
            "evidence": dnf.Connection("cue", "u"),
            "bias": dnf.Connection("habit", "u"),
        },
    )


def experiment(trials: int, repeats: int) -> dnf.Trials:
    """Evidence for either side at two strengths of the targets, with a deadline. The responses are placeholders."""
    cells = pd.DataFrame({"coherence": [-0.8, 0.3, -0.3, 0.8], "salience": [0.9, 0.9, 2.0, 2.0]})
    table = cells.assign(response="left", rt=500.0, trials=trials // len(cells))
    activation = {"left": lambda view: view["u"][3], "right": lambda view: view["u"][9]}
    likelihood = dnf.ReactionTimes(
        "response", "rt", activation=activation, threshold=1.0, ms_per_unit=20, deadline=1400
    )
    conditions = {"cue.amplitude": "coherence", "targets.amplitude": "salience"}
    return dnf.Trials(table, likelihood, 64, conditions=conditions, count="trials", repeats=repeats)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.recovery", description=__doc__)
    parser.add_argument("--sets", type=int, default=40)
    parser.add_argument("--repeats", type=int, default=300)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--out", type=Path, default="recovery.png")
    options, began = parser.parse_args(), time.perf_counter()
    trials = experiment(2000, options.repeats)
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
