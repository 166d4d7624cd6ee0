"""Two predictions of the cue-compensation model.

Two voices whose cues lie close together make one peak between them, and further apart the louder wins. And if the
adjustment field leaves a trace, as fields do in most models, a talker's shift lingers into the next talker's speech.
"""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

import dnfsim as dnf
from dnfsim.models.cues.axes import VALUE
from dnfsim.models.cues.circuit import SOUND, circuit, duration
from dnfsim.models.cues.classifier import Layer
from dnfsim.models.cues.knowledge import Knowledge
from dnfsim.models.cues.shifts import StoredShifts
from examples.study import effort, run

SHIFT = 1.0
HEARD = dnf.PeakPosition("normalised", "compensated")


def two_talkers() -> dnf.Network:
    """One cue. The first talker needs a shift of 1 SD, and the second none."""
    shifts, none = StoredShifts.of(np.array([[SHIFT], [0.0]])), np.zeros((1, 2))
    layer = Layer(none, none, np.zeros(2), none)
    return circuit(Knowledge(np.zeros((1, VALUE.size, 3, 1)), np.ones(1), [shifts], layer))


def merging(points: int) -> pd.Series:
    """Where attention settles, with one voice at 0 and a slightly softer one some way off."""
    plain = two_talkers().set({"sound.amplitude": SOUND})
    parts = plain.parts | {"other": plain.parts["sound"]}
    model = dnf.Network(parts, plain.connections | {"other to input": dnf.Connection("other", "input", 0.85)})
    peak = {"peak": dnf.PeakPosition("attention", "value")}
    return dnf.sweep(model, {"other.position": np.linspace(0, 3, points)}, 200, measure=peak)["peak"].to_series()


def after_effect(points: int) -> pd.DataFrame:
    """How far off the second talker's cue is heard, by the silence before it and the strength of the trace."""
    plain = two_talkers()
    trace = dnf.MemoryTrace(plain.parts["adjustment"].axes, tau_build=50, tau_decay=100)
    links = {"marking": dnf.Connection("adjustment", "trace"), "lingering": dnf.Connection("trace", "adjustment")}
    model = dnf.Network(plain.parts | {"trace": trace}, plain.connections | links)
    phases = [
        dnf.Phase(200, {"told.values": [1, -1], "sound.amplitude": SOUND}),
        dnf.Phase("gap", {"told.values": [-1, -1], "sound.amplitude": 0}),
        dnf.Phase(duration(False), {"told.values": [-1, 1], "sound.amplitude": SOUND}, measure={"error": HEARD}),
    ]
    gaps, strengths = {"gap": 200 // (points - 1) * np.arange(points)}, {"lingering.strength": [0, 2, 4]}
    table = dnf.run_experiment(model, dnf.Experiment(phases, gaps, participants=3, individual=strengths, keep=()))
    return table.pivot(index="gap", columns="lingering.strength", values="error")


def study(points: int) -> tuple[pd.Series, pd.DataFrame]:
    return merging(points), after_effect(points)


def draw(result: tuple[pd.Series, pd.DataFrame], left: Axes, right: Axes) -> None:
    left.plot(result[0].index, result[0].index / 2, color="0.6", linewidth=0.8, label="midway")
    result[0].plot(ax=left, marker="o", label="attention", xlabel="the softer voice's cue (SD)", ylabel="peak (SD)")
    left.legend(frameon=False)
    result[1].plot(ax=right, marker="o", xlabel="steps of silence", ylabel="error of the next talker's cue (SD)")


if __name__ == "__main__":
    run(
        __doc__,
        "merging_and_after_effect",
        study,
        draw,
        report=lambda r: f"{r[0].round(2)}\n{r[1].round(2)}",
        panels=2,
        points=effort(21, quick=11),
    )
