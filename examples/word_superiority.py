"""The word-superiority effect in the letter-word model (McClelland & Rumelhart 1981).

A letter is shown in a word, in a pseudoword (a word with one other letter changed), in a string that resembles no
word, or alone. A mask follows, and then a choice between that letter and another that would also make a word.
"""

import string

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

import dnfsim as dnf
from examples.study import effort, run

EXPOSURES = [4, 8, 12, 15, 20, 25]
VOWELS = "aeiou"


def trials(words: tuple[str, ...], count: int) -> pd.DataFrame:
    rng = np.random.default_rng(0)
    rows: list[tuple[object, ...]] = []
    for word in rng.permutation(words):
        place = rng.integers(4)
        other = (place + 2) % 4
        foils = [
            w[place] for w in words if w != word and w[:place] + w[place + 1 :] == word[:place] + word[place + 1 :]
        ]
        alike = [c for c in string.ascii_lowercase if (c in VOWELS) == (word[other] in VOWELS) and c not in "jqxyz"]
        pseudowords = [w for c in alike if (w := word[:other] + c + word[other + 1 :]) not in words]
        if foils and pseudowords and len(rows) < 4 * count:
            shown = {"word": word, "pseudoword": rng.choice(pseudowords)}
            shown |= {
                name: rest[:place] + word[place] + rest[place:] for name, rest in [("nonword", "qxj"), ("alone", "___")]
            }
            foil = rng.choice(foils)
            rows += [(name, f"{text} ####", place, word[place], foil) for name, text in shown.items()]
    return pd.DataFrame(rows, columns=["context", "display", "position", "correct", "foil"])


def study(words: int) -> pd.DataFrame:
    lexicon = dnf.written_lexicon(4)
    table = trials(lexicon.words, words)
    model = dnf.letter_word_model("READ ####", lexicon, onsets=[0, 15])
    grid, conditions = {"display.onsets[1]": EXPOSURES}, {"display.letters": table["display"]}
    reports = dnf.sweep(model, grid, 45, conditions=conditions, record="letter report")["letter report"]

    def probability(column: str) -> np.ndarray:
        letters = table[column].map(string.ascii_lowercase.index)
        return reports.values[:, table.index, :, table["position"], letters]

    accuracy = (0.5 + (probability("correct") - probability("foil")) / 2).max(-1)
    by_context = pd.DataFrame(accuracy, columns=pd.Index(EXPOSURES, name="cycles")).groupby(
        table["context"], sort=False
    )
    return by_context.mean().T


def report(accuracy: pd.DataFrame) -> str:
    gains = accuracy.sub(accuracy["alone"], axis=0).loc[15].drop("alone")
    listed = ", ".join(f"{context} {gain:+.3f}" for context, gain in gains.items())
    return f"{accuracy.round(3)}\n\nAgainst a letter alone, with a mask after 15 cycles: {listed}."


def draw(accuracy: pd.DataFrame, ax: Axes) -> None:
    accuracy.plot(ax=ax, marker="o", xlabel="cycles before the mask", ylabel="forced-choice accuracy")


if __name__ == "__main__":
    run(__doc__, "word_superiority", study, draw, report=report, words=effort(200, quick=10))
