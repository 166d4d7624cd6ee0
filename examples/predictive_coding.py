"""Expected and unexpected words under predictive coding, and under activation feedback.

Both networks have the same words over the same phonemes, and the context favours one word. Feedback adds to the
phonemes of the expected word, so it evokes more activity. Prediction takes them away, so it evokes less.
"""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

import dnfsim as dnf
from examples.study import run

WORD = dnf.Categories("word", ["bat", "cup", "dog", "bag"])
PHONEME = dnf.Categories("phoneme", sorted({f"{i}{letter}" for word in WORD.labels for i, letter in enumerate(word)}))
SPELLING = np.array([[word[int(each[0])] == each[1] for each in PHONEME.labels] for word in WORD.labels], float)
CONTEXT = np.eye(WORD.size)[0]


def predictive_coding() -> dnf.Network:
    return dnf.Network(
        {
            "sound": dnf.ArrayInput((PHONEME,), SPELLING[0]),
            "phonemes": dnf.ErrorUnits((PHONEME,), (WORD,), SPELLING),
            "words": dnf.PredictionUnits((WORD,), prior_mean=0.7 * CONTEXT),
        },
        {
            "hearing": dnf.Connection("sound", "phonemes"),
            "prediction": dnf.Connection("words", "phonemes/causes"),
            "error": dnf.Connection("phonemes/upward", "words"),
        },
    )


def activation_feedback() -> dnf.Network:
    return dnf.Network(
        {
            "sound": dnf.ArrayInput((PHONEME,), SPELLING[0]),
            "phonemes": dnf.Pool((PHONEME,), inhibition=0.01),
            "words": dnf.Pool((WORD,), inhibition=0.2, bias=0.05 * CONTEXT),
        },
        {
            "hearing": dnf.Connection("sound", "phonemes", 0.05),
            "up": dnf.Connection("phonemes", "words", 0.05, weights=SPELLING.T),
            "feedback": dnf.Connection("words", "phonemes", 0.08, weights=SPELLING),
        },
    )


def study(steps: int) -> pd.DataFrame:
    """The summed size of the phoneme units' output, for the expected word and for another."""
    courses = {}
    for make in (predictive_coding, activation_feedback):
        total = {"total": lambda view: abs(view["phonemes/output"]).sum()}
        runs = dnf.sweep(make(), {"sound.values": SPELLING[:2]}, steps, record=total)["total"].to_numpy()
        courses[make.__name__.replace("_", " ")] = pd.DataFrame(runs.T, columns=["expected", "unexpected"])
    return pd.concat(courses, axis=1)


def draw(courses: pd.DataFrame, *panels: Axes) -> None:
    for name, ax in zip(courses.columns.unique(0), panels, strict=True):
        courses[name].plot(ax=ax, title=name, xlabel="step", ylabel="activity of the phoneme level")


if __name__ == "__main__":
    run(__doc__, "predictive_coding", study, draw, report=lambda t: t.mean().round(2).to_string(), panels=2, steps=100)
