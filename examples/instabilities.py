"""The detection and memory instabilities of a field (Amari 1977; Schoener & Spencer 2016), as bifurcation diagrams.

As an input grows, the state without a peak vanishes in a fold: detection. As it fades, the peak vanishes in another:
reverse detection. With enough excitation that second fold passes an input of 0, and the peak is a memory.
"""

from typing import NamedTuple

import numpy as np
import xarray as xr
from matplotlib.axes import Axes

import dnfsim as dnf
from examples.study import run

INPUT, EXCITATION = "cue.amplitude", "u.kernel.excitation"


class Diagrams(NamedTuple):
    detection: xr.Dataset
    runs: xr.Dataset
    memory: xr.Dataset
    folds: xr.Dataset


def field() -> dnf.Network:
    x = dnf.Axis("x", 120, circular=True, bounds=(0, 40))
    return dnf.Network(
        {
            "cue": dnf.GaussInput(x, position=20, width=3, amplitude=6, offset=500),
            "u": dnf.Field(x, beta=2, kernel=dnf.GaussKernel(3, excitation=18, global_inhibition=0.9)),
        },
        {"drive": dnf.Connection("cue", "u")},
    )


def study() -> Diagrams:
    model = field()
    return Diagrams(
        dnf.continuation(model, INPUT, (0, 6), measure="max:u"),
        dnf.sweep(model, {INPUT: np.linspace(0, 6, 25)}, 500, hysteresis=INPUT, measure="max:u"),
        dnf.continuation(model.set({EXCITATION: 26}), EXCITATION, (8, 26), measure="max:u"),  # once the cue has gone
        dnf.continuation(model, INPUT, (0, 6), across={EXCITATION: (0, 26)}, measure="max:u"),
    )


def folds(branch: xr.Dataset, path: str) -> np.ndarray:
    return branch[path][branch["bifurcation"] == "fold"].values


def report(found: Diagrams) -> str:
    (on, off), (memory,) = folds(found.detection, INPUT), folds(found.memory, EXCITATION)
    cusp = found.folds.isel(point=np.flatnonzero(found.folds["bifurcation"] == "cusp")[0])
    return (
        f"Detection at an input of {on:.4f}, and reverse detection at {off:.4f}.\n"
        f"Memory from an excitation of {memory:.4f}. No instability below {cusp[EXCITATION]:.4f}."
    )


def draw(found: Diagrams, left: Axes, middle: Axes, right: Axes) -> None:
    for way, marker in (("up", ">"), ("down", "<")):
        own = found.runs["max:u"].sel(direction=way)
        left.plot(own[INPUT], own, marker, color="0.6", markersize=4, label=f"runs {way}")
    dnf.plot.bifurcations(found.detection, ax=left).set_title("detection")
    dnf.plot.bifurcations(found.memory, ax=middle).set_title("memory, with no input")
    dnf.plot.bifurcations(found.folds, ax=right).set_title("bistable between the folds")


if __name__ == "__main__":
    run(__doc__, "instabilities", study, draw, report=report, panels=3)
