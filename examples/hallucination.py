"""Hallucination as feedback grows (Norris, McQueen & Cutler 2016).

One late stop of a long word is clearly mispronounced, with the other voicing. A model hallucinates if its most
active phoneme there is the one that the word predicts. Exact multinomial IA has a feedback strength of 1.
"""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

import dnfsim as dnf
from examples.study import effort, proportions, run

OTHER = dict(zip("pbtdkg", "bpdtgk", strict=True))
TIMES_DEFAULT = [0, 0.5, 1, 2, 4, 8, 16]
LENGTH = 6


def study(words: int) -> pd.DataFrame:
    lexicon, phonology = dnf.trace_lexicon(), dnf.trace_phonology()
    forms = [form for form in map("".join, lexicon.forms) if 5 <= len(form) <= LENGTH]
    items = [
        (form[:i] + OTHER[form[i]] + form[i + 1 :], i, form[i]) for form in forms for i in (3, 4) if form[i] in OTHER
    ]
    texts, places, expected = zip(*[item for item in items if item[0] not in lexicon][:words], strict=True)
    each, wanted = np.arange(len(texts)), [phonology.symbols.index(symbol) for symbol in expected]
    said = [phonology.symbols.index(OTHER[symbol]) for symbol in expected]

    grid = {"alpha_wp": 0.03 * np.array(TIMES_DEFAULT), "input": [f"-{text}-" for text in texts]}
    phonemes = dnf.sweep(dnf.trace(lexicon, f_slices=66), grid, 100, measure="phoneme")["phoneme"].values
    heard = {"TRACE": phonemes.argmax(2)[:, each, 2 * np.array(places) + 4]}

    evidence = [dnf.phoneme_evidence(text.ljust(LENGTH + 1, "-"), phonology, sd=0.4) for text in texts]
    grid = {"feedback.strength": TIMES_DEFAULT, "evidence.values": evidence}
    phonemes = dnf.sweep(dnf.multinomial_phonemes(lexicon, evidence[0]), grid, 2, measure="phoneme")["phoneme"].values
    heard["multinomial IA"] = phonemes.argmax(3)[:, each, places]
    rates: dict[tuple[str, str], np.ndarray] = {}
    for name, winners in heard.items():
        as_said, as_predicted = (winners == said).mean(1), (winners == wanted).mean(1)
        rates |= {
            (name, "said"): as_said,
            (name, "predicted"): as_predicted,
            (name, "neither"): 1 - as_said - as_predicted,
        }
    return pd.DataFrame(rates, pd.Index(TIMES_DEFAULT, name="feedback, times the default"))


def report(rates: pd.DataFrame) -> str:
    lines = [rates.round(2).to_string(), ""]
    for name in rates.columns.unique(0):
        lost = rates.index[rates[name, "said"] < 0.5]
        lines.append(
            f"{name} mishears most " + (f"from {lost[0]:g} times its default." if len(lost) else "at no strength.")
        )
    return "\n".join(lines)


def draw(rates: pd.DataFrame, *panels: Axes) -> None:
    for ax, name in zip(panels, rates.columns.unique(0), strict=True):
        proportions(pd.DataFrame(rates[name]), ax).set(title=name, ylabel="the phoneme that is heard")


if __name__ == "__main__":
    run(__doc__, "hallucination", study, draw, report=report, panels=2, words=effort(100, quick=8))
