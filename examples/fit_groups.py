"""A field over VOT, fitted to listeners who heard narrow or wide distributions (Clayards et al. 2008).

A sound is a bump on the field, whose two halves drive the responses b and p. Each listener has a strength of that drive
and a bias, drawn from those of their group. A weaker drive makes a shallower boundary.
"""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

import dnfsim as dnf
from examples.study import effort, run

VOT, SOUND = dnf.Axis("vot", 60, bounds=(-122.5, 172.5), unit="ms"), dnf.Categories("sound", ["b", "p"])
FREE: dict[str, Any] = {
    "vote.strength": dnf.Free(0, 4, by="subject", pooled=True, within="condition"),
    "response.resting_level[1]": dnf.Free(-6, 6, by="subject", pooled=True, within="condition"),
    "sound.width": (5, 100),
}


def model() -> dnf.Network:
    halves = (VOT.sites[:, None] > 25) == np.array([False, True])
    return dnf.Network(
        {
            "sound": dnf.GaussInput(VOT, position=0, width=20, amplitude=6),
            "heard": dnf.Field(VOT, tau=4, resting_level=-6, beta=1),
            "response": dnf.Field(SOUND, tau=4, resting_level=[0, 0]),
        },
        {
            "hearing": dnf.Connection("sound", "heard"),
            "vote": dnf.Connection("heard", "response", 0.3, weights=halves),
        },
    )


def study() -> tuple[dnf.Fit, pd.DataFrame]:
    choices = dnf.Choices("response", activation="response", options={0: "b", 1: "p"})
    trials = dnf.Trials(dnf.dataset("clayards2008"), choices, 30, conditions={"sound.position": "VOT"})
    result = dnf.fit(model(), trials, FREE, starts=effort(8, quick=1), steps=effort(300, quick=50))
    return result, dnf.predictions(result, ["VOT", "condition"])


def draw(result: tuple[dnf.Fit, pd.DataFrame], curves: Axes, drives: Axes) -> None:
    dnf.plot.fit_check(result[1], curves).set(ylabel="proportion of p")
    groups = dnf.dataset("clayards2008").astype(str).groupby("subject")["condition"].first()
    own = pd.Series(result[0].estimates["vote.strength"])
    drives.plot(groups[own.index], own, "o", alpha=0.6)
    drives.set(xlabel="condition", ylabel="a listener's drive", xlim=(-0.6, 1.6))


if __name__ == "__main__":
    run(__doc__, "fit_groups", study, draw, report=lambda result: str(result[0]), panels=2)
