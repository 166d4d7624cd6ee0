"""A field and an IA network, fitted to the Ganong effect in Luthra et al.'s (2021) word-nonword pilot.

The last sound of a word runs from a front to a back consonant, and the word needs one of them. No parameter belongs
to an item or a listener. Each model is scored by leaving one listener out, with and without its lexical input, beside
logistic regression on the same folds. Then noise is added, and choices are fitted together with their times.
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
        "sound.width": (1, 6),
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
            "response": dnf.Pool((SOUND,), decay=0.05, inhibition=0.05, bias=[0.02, 0.02], noise=0.0),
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


def timed(table: pd.DataFrame, make: Any, repeats: int) -> dnf.Fit:
    model, conditions, free = make(table)
    noise, threshold = (
        ({"response.noise.strength": (0.1, 8)}, 0.0) if make is field else ({"response.noise": (0.005, 0.2)}, 0.3)
    )
    likelihood = dnf.ReactionTimes(
        "heard", "rt_ms", activation="response", threshold=threshold, ms_per_unit=25, non_decision_sd=80
    )
    timing = {
        "likelihood.threshold": (-0.5, 1.5) if make is field else (0.05, 0.6),
        "likelihood.non_decision": (0, 400),
        "likelihood.non_decision_sd": (20, 200),
        "likelihood.contaminant": (0, 0.2),
    }
    data = dnf.Trials(table, likelihood, 120, conditions=conditions, repeats=repeats)
    return dnf.fit(
        model, data, free | noise | timing, starts=4, steps=effort(200, quick=2), errors=effort(True, quick=False)
    )


def study(repeats: int) -> tuple[pd.DataFrame, dict[str, dnf.Fit]]:
    table = trials()
    table = table[table["subject"].isin(table["subject"].unique()[: effort(None, quick=2)])]
    return choices(table), {
        make.__name__: timed(table, make, repeats) for make in (field, network)[effort(0, quick=1) :]
    }


def report(result: tuple[pd.DataFrame, dict[str, dnf.Fit]]) -> str:
    summaries = [f"{name}, with times: {fit}" for name, fit in result[1].items()]
    return "\n\n".join(
        [f"Held-out NLL for a trial:\n{result[0].round(4)}", *summaries, dnf.compare(result[1]).round(1).to_string()]
    )


def draw(result: tuple[pd.DataFrame, dict[str, dnf.Fit]], *panels: Axes) -> None:
    for (name, fit), left, right in zip(result[1].items(), panels[::2], panels[1::2], strict=False):
        dnf.plot.fit_check(dnf.predictions(fit, ["frontness", "word_end"]).query("series == 'front'"), left).set(
            title=name
        )
        dnf.plot.fit_check(dnf.predictions(fit, "step"), right, measure="RT (ms)").set(title=name)


if __name__ == "__main__":
    run(__doc__, "fit_ganong", study, draw, report=report, panels=4, repeats=effort(300, quick=4))
