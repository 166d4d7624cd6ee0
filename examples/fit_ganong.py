"""A field and an IA network, fitted to the Ganong effect in Luthra et al.'s (2021) word-nonword pilot.

The last sound of a word runs from a front to a back consonant, and the word needs one of them. No parameter belongs
to an item or a listener. Each model is scored by leaving one listener out, with and without its lexical input, beside
logistic regression on the same folds. Then the field gets noise, and its choices are fitted together with their times.
There each listener has a pace and a non-decision time. The logged times begin at 1 ms, so that may be negative.
"""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss

import dnfsim as dnf
from examples.study import effort, run

PLACE, SOUND = dnf.Axis("place", 33, bounds=(-8, 8)), dnf.Categories("sound", ["back", "front"])
SIDES = np.array([-1, 1])


def trials() -> pd.DataFrame:
    table = dnf.dataset("ganong").query("condition == 'word-nonword' and endpoint_ok == 1")
    word = np.where(table["word_end"] == "front", 1, -1)
    return table.assign(
        word=word,
        frontness=word * (6 - table["step"]),
        heard=table["front_response"].map(dict(enumerate(SOUND.labels))),
    )


def field(table: pd.DataFrame) -> tuple[dnf.Network, dict[str, Any], dict[str, Any]]:
    """The sound and the word are inputs to a field over place, whose two halves drive competing response nodes."""
    model = dnf.Network(
        {
            "sound": dnf.GaussInput((PLACE,), position=0, width=3, amplitude=4),
            "word": dnf.GaussInput((PLACE,), position=0, width=3, amplitude=1),
            "place": dnf.Field((PLACE,), tau=4, resting_level=-3, beta=1, kernel=dnf.GaussKernel(1, 2)),
            "response": dnf.Field(
                (SOUND,), tau=20, resting_level=[-1, -1], beta=2, kernel=dnf.GlobalKernel(1), noise=dnf.Noise(0)
            ),
        },
        {
            "hearing": dnf.Connection("sound", "place"),
            "lexical": dnf.Connection("word", "place", 0.5),
            "vote": dnf.Connection("place", "response", 0.2, weights=(1 + np.sign(PLACE.sites[:, None] * SIDES)) / 2),
        },
    )
    free = {
        "sound.width": (1, 12),
        "vote.strength": (0.01, 2),
        "response.resting_level[1]": (-2, 0),
        "lexical.strength": (0, 3),
    }
    return model, {"sound.position": "frontness", "word.position": 4 * table["word"].to_numpy()}, free


def network(table: pd.DataFrame) -> tuple[dnf.Network, dict[str, Any], dict[str, Any]]:
    """Two phonemes compete. Each excites its word and is excited by it, and the context supports one of the words."""
    model = dnf.Network(
        {
            "sound": dnf.ArrayInput((SOUND,), [0, 0]),
            "context": dnf.ArrayInput((SOUND,), [0, 0]),
            "response": dnf.Pool((SOUND,), decay=0.05, inhibition=0.05, bias=[0.02, 0.02]),
            "words": dnf.Pool((SOUND,), inhibition=0.2),
        },
        {
            "hearing": dnf.Connection("sound", "response", 0.003),
            "up": dnf.Connection("response", "words", 0.02),
            "fit": dnf.Connection("context", "words", 0.2),
            "lexical": dnf.Connection("words", "response", 0.01),
        },
    )
    conditions = {
        "sound.values": np.outer(table["frontness"], SIDES),
        "context.values": np.outer(table["word"], SIDES) > 0,
    }
    return (
        model,
        conditions,
        {"hearing.strength": (0, 0.02), "response.bias[1]": (0, 0.05), "lexical.strength": (0, 0.05)},
    )


def regression(table: pd.DataFrame, columns: list[str]) -> float:
    total = 0.0
    for _, own in table.groupby("subject"):
        others = table.drop(own.index)
        fitted = LogisticRegression(C=1e9).fit(others[columns], others["front_response"])
        total += log_loss(own["front_response"], fitted.predict_proba(own[columns]), normalize=False)
    return total / len(table)


def choices(table: pd.DataFrame) -> pd.DataFrame:
    scores = {"logistic regression": [regression(table, ["frontness", "word"]), regression(table, ["frontness"])]}
    for make, temperature in ((field, 0.3), (network, 0.1))[effort(0, quick=1) :]:
        model, conditions, free = make(table)
        data = dnf.Trials(
            table, dnf.Choices("heard", activation="response", temperature=temperature), 30, conditions=conditions
        )
        without = (
            model.set({"lexical.strength": 0}),
            {path: own for path, own in free.items() if path != "lexical.strength"},
        )
        results = [dnf.fit(start, data, own, steps=effort(300, quick=10)) for start, own in ((model, free), without)]
        scores[make.__name__] = [dnf.cross_validate(result, by="subject").attrs["loss"] for result in results]
    return pd.DataFrame(scores, ["with the word", "without"]).T


def timed(table: pd.DataFrame) -> dnf.Fit:
    """The noise is fixed, since it trades off against the pace and the vote."""
    model, conditions, free = field(table)
    likelihood = dnf.ReactionTimes(
        "heard", "rt_ms", activation="response", threshold=0, deadline=3000, ms_per_unit=10, non_decision_sd=50
    )
    free |= {
        "likelihood.ms_per_unit": dnf.Free(1, 40, by="subject", pooled=True),
        "likelihood.non_decision": dnf.Free(-600, 600, by="subject", pooled=True),
        "likelihood.non_decision_sd": (5, 200),
    }
    data = dnf.Trials(
        table, likelihood, effort(320, quick=80), dt=2, conditions=conditions, repeats=effort(None, quick=40)
    )
    noisy = model.set({"response.noise.strength": 2.5, "vote.strength": 0.1})
    return dnf.fit(noisy, data, free, starts=effort(4, quick=1), steps=effort(200, quick=2))


def study() -> tuple[pd.DataFrame, dnf.Fit, pd.DataFrame]:
    table = trials()
    table = table[table["subject"].isin(table["subject"].unique()[: effort(None, quick=2)])]
    fit = timed(table)
    return choices(table), fit, dnf.predictions(fit, "step")


def report(result: tuple[pd.DataFrame, dnf.Fit, pd.DataFrame]) -> str:
    medians = result[2].query("measure == 'RT (ms)' and series == '50%'").set_index("step")[["observed", "predicted"]]
    return (
        f"Held-out NLL for a trial:\n{result[0].round(4)}\n\nWith times: {result[1]}\n"
        f"On a bound: {', '.join(result[1].on_bound) or 'nothing'}\n\nMedian RT:\n{medians.T.round()}"
    )


def draw(result: tuple[pd.DataFrame, dnf.Fit, pd.DataFrame], left: Axes, right: Axes) -> None:
    dnf.plot.fit_check(dnf.predictions(result[1], ["frontness", "word_end"]).query("series == 'front'"), left)
    dnf.plot.fit_check(result[2], right, measure="RT (ms)")


if __name__ == "__main__":
    run(__doc__, "fit_ganong", study, draw, report=report, panels=2)
