"""A field wired to a pool: voice onset time is a place in a field, and the phonemes b and p compete for its peak.

The winning phoneme feeds back to its own range of the field, which draws the peak away from the boundary.
"""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

import dnfsim as dnf
from examples.study import effort, run

VOT = dnf.Axis("VOT", 61, bounds=(-30, 90), unit="ms")
PHONEME = dnf.Categories("phoneme", ["b", "p"])


def model() -> dnf.Network:
    ranges = np.exp(-0.5 * ((VOT.sites[:, None] - [5, 55]) / 15) ** 2)
    return dnf.Network(
        parts={
            "sound": dnf.GaussInput((VOT,), position=30, width=8, amplitude=6.5),
            "field": dnf.Field((VOT,), tau=10, kernel=dnf.MexicanHat(10, 6, 8, 15)),
            "phonemes": dnf.Pool((PHONEME,), inhibition=0.5, tau=4),
        },
        connections={
            "hearing": dnf.Connection("sound", "field"),
            "up": dnf.Connection("field", "phonemes", 0.04, weights=ranges),
            "down": dnf.Connection("phonemes", "field", 4.0, weights=ranges.T),
        },
    )


def study(sounds: int) -> pd.DataFrame:
    heard = np.linspace(5, 55, sounds)
    measure = {"phonemes": "phonemes", "peak": dnf.PeakPosition("field")}
    result = dnf.sweep(model(), {"sound.position": heard}, 200, measure=measure)
    table = pd.DataFrame(result["phonemes"].values, pd.Index(heard, name="VOT (ms)"), PHONEME.labels)
    return table.assign(shift=result["peak"].values - heard)


def draw(table: pd.DataFrame, left: Axes, right: Axes) -> None:
    table[["b", "p"]].plot(ax=left, marker="o", ylabel="activation")
    table["shift"].plot(ax=right, marker="o", color="C2", ylabel="peak less sound (ms)")


if __name__ == "__main__":
    run(__doc__, "field_to_pool", study, draw, panels=2, sounds=effort(20, quick=4))
