"""Talkers learned while listening, beside preloaded ones and models without fields. The talker is given in the test.

Peterson & Barney's vowels are heard talker by talker, and then with a new talker on nearly every token. Chodroff &
Wilson's (2018) isolated stops are compensated for the talker, and then for the following vowel as well.
"""

import dataclasses
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

import dnfsim as dnf
from examples.study import effort, run, some_talkers

CIRCUITS: dict[str, dict[str, Any]] = {
    "no shifts": {"compensate": False},
    "preloaded": {},
    "online": {"memory": "online"},
}


def splits() -> dict[str, tuple[dnf.Tokens, dnf.Tokens]]:
    table = dnf.peterson_barney()
    vowels = dnf.Tokens.from_table(table, category="vowel", talker="talker", cues=["F1", "F2"], log=True)
    first, second = vowels[table["repetition"] == 1], vowels[table["repetition"] == 2]
    table = dnf.dataset("chodroff_wilson2018").query("speechstyle == 'isolated'")
    cues = ["VOT", "f0", "vowel_duration"]
    both = dnf.Tokens.from_table(table, category="category", talker="Talker", context="Vowel", cues=cues, log=True)
    stops, is_test = dataclasses.replace(both, contexts=None), both.held_out_third()
    return {
        "vowels": (first, second),
        "vowels, shuffled": (first[np.random.default_rng(0).permutation(len(first))], second),
        "stops": (stops[~is_test], stops[is_test]),
        "stops, with the vowel": (both[~is_test], both[is_test]),
    }


def study(every: int) -> pd.DataFrame:
    """Accuracies, with one talker in `every`."""
    scores: dict[str, dict[Any, float]] = {}
    for name, (train, test) in list(splits().items())[: effort(None, quick=1)]:
        train, test = some_talkers(train, every), some_talkers(test, every)
        listeners = {kind: dnf.Listener.train(train, **options) for kind, options in CIRCUITS.items()}
        scores[name] = {kind: listener.hear(test, identify="given").accuracy for kind, listener in listeners.items()}
        scores[name] |= dnf.cue_baselines(train, test)["accuracy"].to_dict()
    return pd.DataFrame(scores).T


def draw(scores: pd.DataFrame, left: Axes, right: Axes) -> None:
    for ax, rows in ((left, scores[:2]), (right, scores[2:])):
        if len(rows):
            limits = rows.min().min() - 0.04, rows.max().max() + 0.04
            rows.T[::-1].plot.barh(ax=ax, xlim=limits).set(xlabel="accuracy")
            ax.legend(loc="lower left", bbox_to_anchor=(0, 1), frameon=False)


if __name__ == "__main__":
    run(
        __doc__,
        "online_learning",
        study,
        draw,
        report=lambda scores: scores.round(3).to_string(),
        panels=2,
        every=effort(1, quick=6),
    )
