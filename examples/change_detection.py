"""Visual change detection with three layers, in the spirit of Johnson, Spencer & Schoener (2009).

Colours make peaks in working memory, which inhibit the same colours in a contrast layer through a shared
inhibitory layer. At test only a colour that is not held makes a contrast peak, and that answers "different".
Peaks inhibit each other, so with more colours some are lost, and an old colour then looks new.
The parameters are ours.
"""

import jax.numpy as jnp
import numpy as np
import pandas as pd

import dnfsim as dnf
from examples.study import effort, proportions, run

SET_SIZES, COLOURS, REPEATS = (1, 2, 3, 4, 5, 6), 9, 2


def observer() -> dnf.Network:
    hue, item = dnf.Axis("hue", 120, circular=True), dnf.Axis("item", max(SET_SIZES))
    noise, nothing = dnf.Noise(0.8, width=1), np.zeros(item.size)
    return dnf.Network(
        {
            "display": dnf.GaussInput([item, hue], position=nothing, width=2, amplitude=nothing, over="hue"),
            "contrast": dnf.Field(hue, tau=8, resting_level=-7, kernel=dnf.GaussKernel(2, 4), noise=noise),
            "inhibition": dnf.Field(hue, tau=3, resting_level=-5),
            "memory": dnf.Field(hue, tau=8, resting_level=-4, kernel=dnf.GaussKernel(2, 20), noise=dnf.Noise(1.5, 1)),
            "asked": dnf.Boost(0),
            "same": dnf.Node(tau=30, self_excitation=2),
            "different": dnf.Node(tau=5, self_excitation=2),
        },
        {
            "see": dnf.Connection("display", "contrast"),
            "glimpse": dnf.Connection("display", "memory", 0.1),
            "encode": dnf.Connection("contrast", "memory", 6, kernel=dnf.GaussKernel(2)),
            "contrast to inhibition": dnf.Connection("contrast", "inhibition", 3, kernel=dnf.GaussKernel(2)),
            "memory to inhibition": dnf.Connection("memory", "inhibition", 10, kernel=dnf.GaussKernel(2)),
            "suppress": dnf.Connection("inhibition", "contrast", -12, kernel=dnf.GaussKernel(3)),
            "bound": dnf.Connection("inhibition", "memory", -13, kernel=dnf.GaussKernel(4)),
            "crowd": dnf.Connection("inhibition", "memory", -0.18, sum_over="hue"),
            "notice": dnf.Connection("contrast", "different", 3, gate="asked"),
            "wait": dnf.Connection("asked", "same", 7),
        },
    )


def displays(participants: int) -> pd.DataFrame:
    """Each participant's own random colours. On a change trial the first item takes a colour that was not shown."""
    rng = np.random.default_rng(0)
    rows = []
    for _ in range(participants * REPEATS):
        for size in SET_SIZES:
            for changed in (False, True):
                *sample, new = (rng.permutation(COLOURS)[: max(SET_SIZES) + 1] + rng.random()) * 120 / COLOURS
                shown = 10.0 * (np.arange(len(sample)) < size)
                rows.append((size, changed, shown, sample, [new if changed else sample[0], *sample[1:]]))
    return pd.DataFrame(rows, columns=["set size", "changed", "shown", "sample", "test"])


def study(participants: int) -> pd.DataFrame:
    """The share of correct answers, by set size."""
    trials = displays(participants)
    experiment = dnf.Experiment(
        [
            dnf.Phase(50, {"display.position": "sample", "display.amplitude": "shown"}),
            dnf.Phase(100, {"display.amplitude": 0}),
            dnf.Phase(
                60,
                {"display.position": "test", "display.amplitude": "shown", "asked.amplitude": 1},
                until=lambda view: jnp.maximum(view["same"], view["different"]),
                measure={"answer": lambda view: view["different"] > 0},
                name="reaction time",
            ),
        ],
        trials,
        participants=participants,
        order=np.arange(len(trials)).reshape(participants, -1),
    )
    table = dnf.run_experiment(observer(), experiment)
    table["correct"] = table["answer"] == table["changed"]
    table["display"] = table["changed"].map({False: "same", True: "changed"})
    return table.pivot_table("correct", index="set size", columns="display")


if __name__ == "__main__":
    run(
        __doc__,
        "change_detection",
        study,
        lambda table, ax: proportions(table, ax).set(ylabel="correct answers", title="Change detection"),
        participants=effort(300, quick=6),
    )
