"""The cue-compensation model, with its defaults, on five sets of measurements, each in the order of its file.

Known talkers are tested on a third of their tokens. Then a third of the talkers are left out of training, and tested as
strangers. docs/studies.md says whose the measurements are.
"""

import dataclasses
from collections.abc import Callable

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

import dnfsim as dnf
from examples.study import effort, run

FORMANTS = ["f0", "F1", "F2", "F3"]
FRICATIVE_CUES = ["duration", "fric_intensity", "M1", "M2", "M3", "M4", "peak"]


def peterson_barney(talker: str = "talker") -> dnf.Tokens:
    return dnf.Tokens.from_table(dnf.peterson_barney(), category="vowel", talker=talker, cues=FORMANTS, log=True)


def hillenbrand(talker: str = "talker") -> dnf.Tokens:
    """The file is sorted by vowel, so the talker changes on every token."""
    table = dnf.dataset("hillenbrand1995").assign(group=lambda table: table["talker"].str[0])
    return dnf.Tokens.from_table(table, category="vowel", talker=talker, cues=FORMANTS, log=True)


def idahoans(talker: str = "speaker") -> dnf.Tokens:
    cues = ["F1", "F2", "F3", "F4"]
    return dnf.Tokens.from_table(dnf.dataset("idahoans"), category="vowel", talker=talker, cues=cues, log=True)


def fricatives(cues: list[str] = FRICATIVE_CUES) -> dnf.Tokens:
    return dnf.Tokens.from_table(dnf.dataset("swedish_fricatives"), category="fricative", talker="speaker", cues=cues)


def stops(talker: str = "talker") -> dnf.Tokens:
    """Six stops in isolated words."""
    table, cues = dnf.dataset("chodroff_wilson2018").query("speechstyle == 'isolated'"), ["VOT", "f0", "vowel_duration"]
    return dnf.Tokens.from_table(table, category="category", talker=talker, cues=cues, log=True)


TABLES: dict[Callable[..., dnf.Tokens], str | None] = {
    idahoans: "sex",
    peterson_barney: "group",
    hillenbrand: "group",
    fricatives: None,
    stops: "gender",
}


def known(tokens: dnf.Tokens, groups: np.ndarray | None, seed: int) -> dict[str, float]:
    is_test = tokens.held_out_third(seed)
    train, test = tokens[~is_test], tokens[is_test]
    listener = dnf.Listener.train(train)
    scores = {
        "none": dnf.Listener.train(train, compensate=False).hear(test, identify="given"),
        "default": listener.hear(test),
        "talker given": listener.hear(test, identify="given"),
    }
    if effort(True, quick=False):
        scores["speech so far"] = listener.hear(test, identify="running")
        scores["blocked by talker"] = listener.hear(test, blocks=test.talkers)
        scores["paper's rule, blocked"] = dnf.Listener.train(train, rule="paper").hear(test, blocks=test.talkers)
        if groups is not None:
            grouped = dataclasses.replace(tokens, talkers=groups)
            scores["groups"] = dnf.Listener.train(grouped[~is_test]).hear(grouped[is_test])
    return {name: responses.accuracy for name, responses in scores.items()}


def strangers(tokens: dnf.Tokens, seed: int) -> dict[str, float]:
    is_new = np.isin(tokens.talkers, np.random.default_rng(seed).permutation(pd.unique(tokens.talkers))[2::3])
    return {
        name: dnf.Listener.train(tokens[~is_new], compensate=on).hear(tokens[is_new]).accuracy
        for name, on in (("strangers, none", False), ("strangers, default", True))
    }


def study(splits: int) -> pd.DataFrame:
    """Mean accuracies over seeded splits."""
    means = {}
    for load, group in list(TABLES.items())[: effort(None, quick=1)]:
        tokens, groups = load(), load(group).talkers if group else None
        rows = [
            known(tokens, groups, s) | (strangers(tokens, s) if effort(True, quick=False) else {})
            for s in range(splits)
        ]
        means[load.__name__] = pd.DataFrame(rows).mean()
    return pd.concat(means, axis=1)


def draw(table: pd.DataFrame, ax: Axes) -> None:
    gains = table.loc[["default", "talker given"]] - table.loc["none"]
    if "strangers, none" in table.index:
        gains.loc["strangers"] = table.loc["strangers, default"] - table.loc["strangers, none"]
    (100 * gains).T.plot.bar(ax=ax, rot=20, ylabel="points gained over no compensation")


if __name__ == "__main__":
    run(
        __doc__, "other_tables", study, draw, report=lambda table: table.round(3).to_string(), splits=effort(4, quick=1)
    )
