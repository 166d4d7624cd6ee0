"""Compensation for coarticulation, with and without lexical feedback (after Elman & McClelland 1988).

After s a k sounds more like t, and after sh a t sounds more like k. TRACE's weights allow for that, so it hears an
ambiguous stop as k more often after s. Here the fricative is clear, or is halfway between the two at the end of a
word that needs one of them. Only feedback can carry the word's preference on to the stop.
"""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

import dnfsim as dnf
from examples.study import effort, run

CONTEXTS = [dnf.Context("k", "t", 0.5, after="s"), dnf.Context("t", "k", 0.5, after="S")]
STEMS = {"s": "k^pri", "S": "p^sti"}  # of "caprice" and "pastiche"
FEEDBACK = {"feedback": 0.03, "no feedback": 0.0}


def study(steps: int) -> pd.DataFrame:
    """The probability of answering k, by feedback, fricative, word and step."""
    lexicon = dnf.Lexicon([stem + end for end, stem in STEMS.items()] + ["bark", "plug", "slip", "Sip", "-"])
    # The stops are the same sounds in every context, as in an experiment, so only the weights change.
    model = dnf.trace(lexicon, continuum=f"tk{steps}", contexts=CONTEXTS, coarticulation=0)
    model = model.watching(["k", "t"], layer="phoneme", choice="forced", slice=16, k=7)
    index = pd.MultiIndex.from_product(
        [list(FEEDBACK), ["clear", "ambiguous"], list(STEMS), range(steps)],
        names=["model", "fricative", "word", "step"],
    )
    conditions = {
        "alpha_wp": [FEEDBACK[name] for name, *_ in index],
        "input": [f"-{STEMS[end]}{end if kind == 'clear' else '{s?S}'}{step}u-" for _, kind, end, step in index],
    }
    answers = dnf.sweep(model, {}, 90, conditions=conditions, measure={"k": "readout/probability"})["k"].values[:, 0]
    return pd.Series(answers, index).unstack(["model", "fricative", "word"])


def shifts(answers: pd.DataFrame) -> pd.Series:
    """The area between the curves after s and after sh, which is the shift of the boundary in steps."""
    after_s, after_sh = (pd.DataFrame(answers.xs(end, axis=1, level="word")) for end in STEMS)
    return pd.Series(np.trapezoid(after_s - after_sh, axis=0), after_s.columns)


def report(answers: pd.DataFrame) -> str:
    return f"More k after s than after sh, as a shift in steps:\n{shifts(answers).round(2).unstack()}"


def draw(answers: pd.DataFrame, *panels: Axes) -> None:
    for ax, name in zip(panels, FEEDBACK, strict=True):
        for kind, style in (("clear", ":"), ("ambiguous", "o-")):
            for colour, (end, label) in enumerate(zip(STEMS, ("s", "sh"), strict=True)):
                ax.plot(answers[name, kind, end], style, color=f"C{colour}", label=f"{label} word, {kind}")
        ax.set(title=name, xlabel="step from t to k", ylabel="P(k)")
    panels[0].legend(frameon=False, fontsize="small")


if __name__ == "__main__":
    run(__doc__, "coarticulation", study, draw, report=report, panels=2, steps=effort(9, quick=5))
