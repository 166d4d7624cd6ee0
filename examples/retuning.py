"""Lexically guided retuning in three models (Norris, McQueen & Cutler 2003; Jesse & McQueen 2011).

One group hears a sound between s and sh in words that need s, and another in words that need sh. The shift is the
difference between the groups, in the log odds of hearing that sound as s in a new context.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

import dnfsim as dnf
from examples.study import effort, run

# Made-up words in TRACE's phonemes. Each frame has one of the two fricatives, and is no word with the other.
FRAMES = {"s": ["bal^", "dugi", "kr^p", "tiba"], "S": ["gad^", "puli", "br^k", "lita"]}
# These match no word more than another, since TRACE would learn from a partial match.
NONWORDS = {"s": ["ipra", "atra", "igra", "^dka"], "S": ["ikra", "abra", "itka", "^gra"]}
NEW_WORDS = ["las", "laS"]
BLEND, CYCLES = "{s?S}", 70
WORDS = [word for own, frames in FRAMES.items() for frame in frames for word in (frame + own, own + frame[::-1])]
LEXICON = dnf.Lexicon([*WORDS, *NEW_WORDS, "-"])


def hebb_trace() -> dnf.Model:
    return dnf.hebb_trace(LEXICON, f_slices=48).watching(["s", "S"], layer="phoneme", choice="forced", slice=8, k=7)


MODELS: dict[str, Callable[[], dnf.Model]] = {
    "Hebbian TRACE": hebb_trace,
    "belief updating": lambda: dnf.belief_updating(LEXICON, ("s", "S")),
    "error learning": lambda: dnf.error_learning(LEXICON, ("s", "S")),
}


def exposure(kind: str, group: str, count: int) -> list[str]:
    frames = (NONWORDS if kind == "nonwords" else FRAMES)[group]
    inputs = [f"-{BLEND}{frame[::-1]}-" if kind == "start of words" else f"-{frame}{BLEND}-" for frame in frames]
    return [inputs[i % len(inputs)] for i in range(count)]


def response(model: Any) -> tuple[float, str]:
    """How long a trial lasts, and the signal with the probabilities of s and sh."""
    return (CYCLES, "readout/probability") if isinstance(model, dnf.Trace) else (model.cycles, "heard")


def log_odds(model: dnf.Model, kinds: list[str], count: int) -> pd.DataFrame:
    """Of hearing s in `la?`, which is a word either way and was never heard, by kind of exposure and group."""
    groups = [(kind, group) for kind in kinds for group in FRAMES]
    inputs = [text for group in groups for text in [f"-la{BLEND}-", *exposure(*group, count), f"-la{BLEND}-"]]
    trials = {"sound": inputs, "teaching": np.tile([0, *[1] * count, 0], len(groups))}
    duration, signal = response(model)
    phase = dnf.Phase(duration, {"input": "sound", "learning": "teaching"}, measure={"heard": signal})
    order = np.arange(len(inputs)).reshape(len(groups), -1)
    table = dnf.run_experiment(model, dnf.Experiment([phase], trials, participants=len(groups), order=order))
    odds = np.log(np.stack(table["heard"].tolist())).dot([1, -1]).reshape(len(groups), -1)
    return pd.Series(odds[:, -1] - odds[:, 0], pd.MultiIndex.from_tuples(groups)).unstack().loc[kinds]


def study(count: int) -> pd.DataFrame:
    kinds = ["end of words", "start of words", "nonwords"]
    return pd.concat({name: log_odds(make(), kinds, count) for name, make in MODELS.items()})


def shifts(changes: pd.DataFrame) -> pd.DataFrame:
    return (changes["s"] - changes["S"]).unstack(sort=False)


def report(changes: pd.DataFrame) -> str:
    return f"Change in the log odds of s, by group:\n{changes.round(2)}\n\nShift:\n{shifts(changes).round(2)}"


def draw(changes: pd.DataFrame, ax: Axes) -> None:
    shifts(changes).plot.bar(ax=ax, rot=0, ylabel="shift (log odds)")


if __name__ == "__main__":
    run(__doc__, "retuning", study, draw, report=report, count=effort(10, quick=8))
