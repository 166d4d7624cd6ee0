"""Preshaped movement preparation, in the spirit of Erlhagen & Schoener (2002). The parameters are ours.

Two targets preshape a field over the direction of a movement, each as strongly as it is likely. The signal to move
adds an input at one of them, and the reaction time is when the field first makes a peak. Near targets share their
preshape, so both are fast. Far ones have only their own, so a rare one is slow. The peak then pulls the heading round.
"""

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.axes import Axes

import dnfsim as dnf
from examples.study import effort, run

SIGNAL, DURATION = 300, 1000  # in ms
SEPARATIONS = [5, 10, 20, 30, 45, 60, 90, 120]
CHANCES = [0.2, 0.5, 0.8]
PRESHAPE = 3.0


def mover() -> dnf.Network:
    direction = dnf.Axis("direction", 120, circular=True, bounds=(-180, 180), unit="deg")
    kernel = dnf.GaussKernel(width=12, excitation=14, global_inhibition=0.2)
    return dnf.Network(
        {
            "this target": dnf.GaussInput(direction, position=0, width=15),
            "other target": dnf.GaussInput(direction, position=0, width=15),
            "signal": dnf.GaussInput(direction, position=0, width=15, amplitude=5, onset=SIGNAL),
            "plan": dnf.Field(direction, tau=100, resting_level=-6, beta=2, kernel=kernel, noise=dnf.Noise(2, width=6)),
            "heading": dnf.Attractor(direction, gain=5e-4, position=-60),
        },
        {
            "expect this": dnf.Connection("this target", "plan"),
            "expect other": dnf.Connection("other target", "plan"),
            "specify": dnf.Connection("signal", "plan"),
            "pull": dnf.Connection("plan", "heading"),
        },
    )


def study(trials: int) -> xr.Dataset:
    """Each trial's reaction time and heading, by the targets' separation and the signalled one's chance."""
    chances = np.array(CHANCES)
    runs = dnf.sweep(
        mover(),
        {"other target.position": SEPARATIONS},
        DURATION,
        conditions={"this target.amplitude": PRESHAPE * chances, "other target.amplitude": PRESHAPE * (1 - chances)},
        repeats=trials,
        dt=5,
        measure={"rt": dnf.ThresholdTime("max:plan")},
        record="heading",
        times=np.arange(0, DURATION + 1, 20),
    )
    runs = runs.rename({"other target.position": "separation", "condition": "chance"})
    return runs.assign(rt=runs["rt"] - SIGNAL).assign_coords(chance=CHANCES, time=runs["time"] - SIGNAL)


def mean_times(runs: xr.Dataset) -> pd.DataFrame:
    return runs["rt"].mean("repeat").to_series().unstack()


def draw(runs: xr.Dataset, times: Axes, headings: Axes) -> None:
    dnf.plot.sweep_curves(runs["rt"], times).set(xlabel="between the targets (deg)", ylabel="reaction time (ms)")
    rare = runs["heading"].sel(chance=CHANCES[0], separation=[SEPARATIONS[0], 30, SEPARATIONS[-1]]).mean("repeat")
    for own in rare:
        headings.plot(own["time"], own, label=f"{own['separation']:g} deg apart")
    headings.set(xlabel="time from the signal (ms)", ylabel="heading (deg)", title="To a rare target at 0")
    headings.legend(frameon=False)


if __name__ == "__main__":
    run(
        __doc__,
        "movement_preparation",
        study,
        draw,
        report=lambda runs: f"Mean reaction time in ms\n{mean_times(runs).round().to_string()}",
        panels=2,
        trials=effort(500, quick=30),
    )
