"""Noisy fields, fitted to the colour reports of Bays, Catalao & Husain (2009), with their swaps.

Each item has a row of a memory field over hue. All rows share one pool of inhibition, so more items make each weaker.
A noisy report field reads them, and attention raises the cued row, less so when more places are filled. Set size is
only what is shown. Rows meet only through their sums, so each runs relative to its own colour, and four conditions
serve all 7,271 trials. The mixture model beside it is fitted to each set size, with 11 parameters in all.
"""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

import dnfsim as dnf
from examples.study import effort, run

HUE, ITEM = dnf.Axis("hue", 32, circular=True, bounds=(-np.pi, np.pi), unit="rad"), dnf.Axis("item", 6)
SHOWN = {size: np.arange(ITEM.size) < size for size in (1, 2, 4, 6)}
FREE = {
    "colours.width": (0.2, 2.5),
    "crowding.strength": (-12, 0),
    "recall.strength": (2, 100),
    "report.noise.width": (0.05, 1),
    "focus.strength": (0, 15),
    "distraction.strength": (-1.5, 0),
}


def model() -> dnf.Network:
    rows, everywhere = (ITEM, HUE), np.ones(ITEM.size)
    return dnf.Network(
        {
            "colours": dnf.GaussInput(rows, position=0 * everywhere, width=1.2, amplitude=everywhere, over="hue"),
            "places": dnf.ArrayInput(ITEM, everywhere),
            "cue": dnf.ArrayInput(ITEM, SHOWN[1]),
            "memory": dnf.Field(rows, tau=4, resting_level=-6, beta=1),
            "attention": dnf.Field(ITEM, tau=2, resting_level=-20, beta=1),
            "report": dnf.Field(rows, tau=2, resting_level=-20, noise=dnf.Noise(2, 0.3, over="hue")),
        },
        {
            "seeing": dnf.Connection("colours", "memory", 5),
            "crowding": dnf.Connection("memory", "memory", -4, sum_over=("item", "hue")),
            "cueing": dnf.Connection("cue", "attention", 22),
            "distraction": dnf.Connection("places", "attention", -0.3, sum_over="item"),
            "filled": dnf.Connection("places", "report", 20),
            "recall": dnf.Connection("memory", "report", 40),
            "focus": dnf.Connection("attention", "report", 4),
        },
    )


def study() -> tuple[dnf.Fit, pd.DataFrame, pd.DataFrame, float]:
    table = dnf.dataset("bays2009")[:: effort(1, quick=5)]
    others = [f"non_target_{number}" for number in range(1, 6)]
    reports = dnf.Reports(
        "response", activation="report", target="target", non_targets=others, relative=True, temperature=0.2
    )
    conditions = dict.fromkeys(["colours.amplitude", "places.values"], ("set_size", SHOWN))
    trials = dnf.Trials(table, reports, 16, conditions=conditions, repeats=effort(None, quick=320))
    result = dnf.fit(model(), trials, FREE, starts=effort(8, quick=1), steps=effort(300, quick=4))
    each = dnf.predictions(result, ["set_size", "id"][: effort(2, quick=1)]).query("series == 'swap'")
    held_out = dnf.cross_validate(result, effort(None, quick=2), by="id").attrs["loss"]
    return result, dnf.predictions(result), each, held_out


def report(result: tuple[dnf.Fit, pd.DataFrame, pd.DataFrame, float]) -> str:
    fit, beside, each, held_out = result
    shares = beside.query("measure == 'share of reports'").pivot(index="series", columns="set_size")
    errors = each.groupby("set_size")["observed"].sem().round(3).tolist()
    return (
        f"{fit}\n\nNLL for a trial: {fit.loss / fit.observations:.4f}; leaving one observer out, {held_out:.4f}\n"
        f"{shares[['observed', 'predicted']].round(3)}\nErrors of people's swap rates, over observers: {errors}"
    )


def draw(result: tuple[dnf.Fit, pd.DataFrame, pd.DataFrame, float], *panels: Axes) -> None:
    for ax, measure in zip(panels, result[1]["measure"].unique(), strict=True):
        dnf.plot.fit_check(result[1], ax, measure=measure)


if __name__ == "__main__":
    run(__doc__, "fit_colour_memory", study, draw, report=report, panels=3)
