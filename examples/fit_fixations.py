"""TRACE, fitted to the mean fixations of Allopenna, Magnuson & Tanenhaus (1998).

The eight displays were fixed before any fitting. They are after those of the paper, from memory. The lexicon is
their words and the 200 most frequent. A fixation's probability is the Luce choice among the four pictures, scaled
by the highest activation among them now over the highest that it ever reaches.
"""

import dataclasses
from typing import Any

import jax.numpy as jnp
import numpy as np
import pandas as pd
from matplotlib.axes import Axes

import dnfsim as dnf
from examples.study import effort, run

ROLES = ["Target", "Cohort", "Rhyme", "Unrelated"]
DISPLAYS = [
    "beaker, beetle, speaker, dolphin",
    "carrot, carriage, parrot, nickel",
    "candle, candy, handle, dollar",
    "pickle, picture, nickel, speaker",
    "casket, castle, basket, nickel",
    "paddle, padlock, saddle, dollar",
    "dollar, dolphin, collar, beaker",
    "sandal, sandwich, candle, parrot",
]
FREE = {
    "readout.k": (1, 30),
    "gamma_w": (0, 0.05),
    "gamma_p": (0, 0.1),
    "alpha_pw": (0.005, 0.1),
    "likelihood.lag": (-400, 400),
    "likelihood.time_scale": (5, 30),
}


class Fixations(dnf.TimeCourses):
    def request(self) -> dict[str, Any]:
        return {"record": {"values": self.observe, "highest": "max:readout/activation"}}

    def predict(self, runs: dnf.Run) -> Any:
        highest = jnp.maximum(runs["highest"], 0)
        scaled = runs["values"] * (highest / highest.max(1, keepdims=True))[..., None]
        return super().predict(dataclasses.replace(runs, values={"values": scaled}))


def study(starts: int) -> tuple[dnf.Fit, pd.DataFrame]:
    words = [display.split(", ") for display in DISPLAYS]
    model = dnf.trace(dnf.english_lexicon(effort(200, quick=5), include=np.ravel(words).tolist()), f_slices=66)
    model = model.watching(dict(zip(ROLES, words[0], strict=True)), choice="forced", k=7)
    items = {"input": [model.say(target) for target, *_ in words], "readout.items": DISPLAYS}
    data = dnf.Trials(
        dnf.dataset("allopenna1998"), Fixations("time_ms", "readout/probability", time_scale=12), 120, items=items
    )
    result = dnf.fit(model, data, FREE, starts=starts, steps=effort(300, quick=2), errors=effort(True, quick=False))
    return result, dnf.predictions(result)


def report(result: tuple[dnf.Fit, pd.DataFrame]) -> str:
    fit, curves = result
    squares = (curves["observed"] - curves["predicted"]) ** 2
    table = pd.DataFrame({"RMSD": squares.groupby(curves["series"]).mean() ** 0.5}).join(
        curves.groupby("series")[["observed", "predicted"]].max().add_suffix(" peak")
    )
    caution = "The standard errors assume independent errors, which the points of a smooth mean curve do not have."
    return f"{fit}\n{caution}\n\n{table.loc[ROLES].round(3)}\nRMSD over all: {squares.mean() ** 0.5:.4f}"


def draw(result: tuple[dnf.Fit, pd.DataFrame], ax: Axes) -> None:
    dnf.plot.fit_check(result[1], ax).set(xlabel="ms from the word's onset", ylabel="fixations")


if __name__ == "__main__":
    run(__doc__, "fit_fixations", study, draw, report=report, starts=effort(8, quick=1))
