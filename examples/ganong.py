"""The Ganong (1980) effect in TRACE, Merge B and multinomial IA.

The first sound runs from b to p, before "lood" (only "blood" is a word) or "lug" (only "plug" is).
"""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

import dnfsim as dnf
from examples.study import effort, run

CONTEXTS = {"blood": "l^d", "plug": "l^g"}


def study(steps: int) -> pd.DataFrame:
    """The probability of answering p, by model, context and step."""
    lexicon, continuum = dnf.trace_lexicon(), f"bp{steps}"
    texts = [f"{step}{rest}-" for rest in CONTEXTS.values() for step in range(steps)]
    model = dnf.trace(lexicon, continuum=continuum).watching(["p", "b"], layer="phoneme", choice="forced", k=7)
    grid = {"alpha_wp": [0.03, 0], "input": [f"-{text}" for text in texts]}
    on, off = dnf.sweep(model, grid, 60, measure={"p": "readout/probability"})["p"].values[..., 0]
    answers = {("TRACE", "decision"): on, ("TRACE", "no feedback"): off}

    evidence = [dnf.phoneme_evidence(text, dnf.trace_phonology(), continuum=continuum) for text in texts]
    for name, make, signals in [
        ("Merge B", dnf.merge_b, {"decision": "decision", "phoneme layer": "phoneme"}),
        ("multinomial IA", dnf.multinomial_phonemes, {"decision": "phoneme"}),
    ]:
        result = dnf.sweep(make(lexicon, evidence[0]), {"evidence.values": evidence}, 3, measure=signals)
        for label in signals:
            p, b = (result[label].sel(position=0, symbol=symbol).values for symbol in "pb")
            answers[name, label] = p / (p + b)
    return pd.DataFrame(answers, pd.MultiIndex.from_product([list(CONTEXTS), range(steps)], names=["word", "step"]))


def shifts(answers: pd.DataFrame) -> pd.Series:
    """The area between the two contexts' curves, which is the shift of the boundary in steps."""
    return pd.Series(np.trapezoid(answers.loc["plug"] - answers.loc["blood"], axis=0), answers.columns)


def report(answers: pd.DataFrame) -> str:
    return f"The boundary's shift towards the word, in steps:\n{shifts(answers).round(2).to_string()}"


def draw(answers: pd.DataFrame, *panels: Axes) -> None:
    for ax, name in zip(panels, answers.columns.unique(0), strict=True):
        for style, (label, curve) in zip(("o-", ":"), pd.DataFrame(answers[name]).items(), strict=False):
            for colour, word in enumerate(CONTEXTS):
                ax.plot(
                    curve[word],
                    style,
                    color=f"C{colour}" if label == "decision" else "0.4",
                    label=word if label == "decision" else label if colour else None,
                )
        ax.set(title=name, xlabel="step from b to p", ylabel="P(p)", ylim=(-0.03, 1.03))
        ax.legend(fontsize="small", frameon=False)


if __name__ == "__main__":
    run(__doc__, "ganong", study, draw, report=report, panels=3, steps=effort(9, quick=5))
