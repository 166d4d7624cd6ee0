"""Jenkins & Tupper's three conditions: a few cues, all cues, and all cues with compensation.

Their corpus of English fricatives is not public. Four Swedish fricatives by 20 talkers stand in for it, so nothing here
replicates their figures. The few cues are the mean and spread of the spectrum.
"""

import pandas as pd
from matplotlib.axes import Axes

import dnfsim as dnf
from examples.other_tables import fricatives
from examples.study import effort, run, some_talkers

NOISE = 0.3


def one_split(few: dnf.Tokens, every: dnf.Tokens, seed: int) -> pd.DataFrame:
    is_test = every.held_out_third(seed)
    train, test = every[~is_test], every[is_test]
    heard = {
        name: dnf.Listener.train(tokens[~is_test], compensate=False).hear(tokens[is_test], identify="given")
        for name, tokens in (("few cues", few), ("all cues", every))
    }
    heard["compensated"] = dnf.Listener.train(train).hear(test)
    if effort(True, quick=False):
        heard["by the paper's rule"] = dnf.Listener.train(train, rule="paper").hear(test, blocks=test.talkers)
        heard["in noise"] = dnf.Listener.train(train, noise=NOISE).hear(test, seed=seed)
    scores = {name: each.summary() | each.by_category()["accuracy"].to_dict() for name, each in heard.items()}
    return pd.concat([pd.DataFrame(scores).T, dnf.cue_baselines(train, test)])


def study(splits: int) -> pd.DataFrame:
    """Mean accuracies over seeded splits, in all and for each fricative."""
    few, every = (some_talkers(tokens, effort(1, quick=3)) for tokens in (fricatives(["M1", "M2"]), fricatives()))
    return pd.concat([one_split(few, every, seed) for seed in range(splits)]).groupby(level=0, sort=False).mean()


def draw(scores: pd.DataFrame, ax: Axes) -> None:
    errors = 1 - scores.iloc[:3, 2:].T
    errors.plot.bar(ax=ax, rot=0, xlabel="fricative", ylabel="share heard wrongly")


if __name__ == "__main__":
    run(
        __doc__,
        "fricatives",
        study,
        draw,
        report=lambda table: table.round(3).to_string(na_rep=""),
        splits=effort(4, quick=1),
    )
