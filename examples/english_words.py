"""TRACE with all 39 phonemes and 20,000 English words: is a random word recognised, and when do its rivals rise?

A cohort competitor shares the word's first two phonemes and its length. A rhyme differs in the first phoneme alone.
The curves are for the words that have both, each rival drawn at random.
"""

import collections

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

import dnfsim as dnf
from examples.study import effort, run


def winner(view: dnf.View) -> object:
    return view["word"][:, 4].argmax()


def study(words: int, lexicon: int = 20_000) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Which word won for each one spoken; and by cycle, the activation of each role in each item."""
    rng, english = np.random.default_rng(0), dnf.english_lexicon(lexicon)
    model, spoken = dnf.trace(english), [english.words[w] for w in rng.choice(lexicon, words, replace=False)]
    model, inputs = model.encode("input", [model.say(word) for word in spoken])
    won = dnf.sweep(model, {"input": inputs}, model.cycles, measure={"won": winner})["won"].values
    heard = pd.DataFrame({"spoken": spoken, "won": [english.words[int(w)] for w in won]})

    cohorts, rhymes, items = collections.defaultdict(list), collections.defaultdict(list), []
    for word, form in zip(english.words, english.forms, strict=True):
        cohorts[form[:2], len(form)].append(word)
        rhymes[form[1:]].append(word)
    for word, form in ((word, english.form(word)) for word in spoken):
        rivals = [[w for w in group if w != word] for group in (cohorts[form[:2], len(form)], rhymes[form[1:]])]
        if len(form) > 2 and all(rivals):
            items.append([word, *map(rng.choice, rivals), rng.choice(english.words)])
    courses = dnf.run_items(model, pd.DataFrame(items, columns=["target", "cohort", "rhyme", "unrelated"]))
    return heard, courses.pivot_table("activation", "cycle", ["role", "item"])


def mean_curves(courses: pd.DataFrame) -> pd.DataFrame:
    return courses.T.groupby("role").mean().T


def report(result: tuple[pd.DataFrame, pd.DataFrame]) -> str:
    heard, courses = result
    missed, curves = heard[heard["spoken"] != heard["won"]], mean_curves(courses)
    above = curves.sub(curves["unrelated"], axis=0)[["cohort", "rhyme"]]
    timing = {"0.05 above unrelated from cycle": (above > 0.05).idxmax().where(above.max() > 0.05)}
    timing |= {"furthest above it at cycle": above.idxmax(), "by": above.max().round(2)}
    return (
        f"{1 - len(missed) / len(heard):.1%} of {len(heard)} words end up the most active at their position.\n"
        f"Missed: {', '.join(missed['spoken'] + ' (' + missed['won'] + ')')}\n\n"
        f"Rivals in {courses['target'].shape[1]} items:\n{pd.DataFrame(timing).to_string()}"
    )


def draw(result: tuple[pd.DataFrame, pd.DataFrame], ax: Axes) -> None:
    mean_curves(result[1])[["target", "cohort", "rhyme", "unrelated"]].plot(ax=ax, ylabel="mean activation")


if __name__ == "__main__":
    run(
        __doc__,
        "english_words",
        study,
        draw,
        report=report,
        words=effort(500, quick=20),
        lexicon=effort(20_000, quick=500),
    )
