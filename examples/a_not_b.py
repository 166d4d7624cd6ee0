"""The A-not-B error, in the spirit of Thelen, Schoener, Scheier & Smith (2001). The parameters are ours.

A toy is hidden at A on six trials and then at B on two. After a delay the infant reaches for wherever the field
makes a peak. A young infant's peak fades during the delay, so the trace of earlier reaches wins; an older
infant's stronger excitation holds the cue.
"""

import numpy as np
import pandas as pd

import dnfsim as dnf
from examples.study import effort, proportions, run

A, B = -10.0, 10.0
EXCITATION = {"young": 9.0, "old": 19.0}


def infant() -> dnf.Network:
    direction, lid = dnf.Axis("direction", 61, bounds=(-30, 30)), dnf.Axis("lid", 2)
    kernel = dnf.GaussKernel(width=3, excitation=EXCITATION["young"], global_inhibition=0.9)
    return dnf.Network(
        {
            "lids": dnf.GaussInput([lid, direction], position=[A, B], width=3, amplitude=1.5, over="direction"),
            "cue": dnf.GaussInput(direction, position=A, width=3, amplitude=0),
            "box in reach": dnf.Boost(0),
            "plan": dnf.Field(direction, tau=10, beta=2, kernel=kernel, noise=dnf.Noise(1.2, width=2)),
            "habit": dnf.MemoryTrace(direction, tau_build=500, tau_decay=2000),
        },
        {
            "see lids": dnf.Connection("lids", "plan"),
            "see cue": dnf.Connection("cue", "plan"),
            "go": dnf.Connection("box in reach", "plan"),
            "learn": dnf.Connection("plan", "habit"),
            "preshape": dnf.Connection("habit", "plan", 2.0),
        },
    )


def study(participants: int) -> pd.DataFrame:
    """The share of correct reaches, by trial and age."""
    ages = np.resize(list(EXCITATION), participants)
    experiment = dnf.Experiment(
        [
            dnf.Phase(50, {"cue.amplitude": 7, "cue.position": "hidden at"}),
            dnf.Phase(100, {"cue.amplitude": 0}),
            dnf.Phase(80, {"box in reach.amplitude": 3.5}, measure={"reach": dnf.PeakPosition("plan")}),
        ],
        trials={"hidden at": [A] * 6 + [B] * 2, "name": ["A1", "A2", "A3", "A4", "A5", "A6", "B1", "B2"]},
        participants=participants,
        individual={"plan.kernel.excitation": [EXCITATION[age] for age in ages]},
    )
    table = dnf.run_experiment(infant(), experiment)
    table["correct"], table["age"] = (table["reach"] - table["hidden at"]).abs() < 10, ages[table["participant"]]
    return table.pivot_table("correct", index="name", columns="age")


if __name__ == "__main__":
    run(
        __doc__,
        "a_not_b",
        study,
        lambda table, ax: proportions(table, ax).set(xlabel="trial", ylabel="correct reaches", title="A-not-B"),
        participants=effort(300, quick=40),
    )
