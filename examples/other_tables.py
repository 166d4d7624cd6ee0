"""The cue-compensation model, with its defaults, on two more sets of measurements.

Hillenbrand, Getty, Clark & Wheeler (1995), Acoustic characteristics of American English vowels, JASA 97(5).
Chodroff & Wilson (2018), Predictability of stop consonant phonetics across talkers, Linguistics Vanguard 4(s2).
"""

import pandas as pd

import dnfsim as dnf
from dnfsim.datasets.public import VOWELS
from examples.study import effort, run, some_talkers


def hillenbrand() -> dnf.Tokens:
    """Twelve vowels by 139 talkers, with every measure but F4."""
    table = dnf.dataset("hillenbrand1995")
    return dnf.Tokens.from_table(table, category="vowel", talker="talker", exclude=["F4", *VOWELS])


def isolated_stops() -> dnf.Tokens:
    """Six stops in isolated words by 24 talkers, with three cues on a log scale."""
    table, cues = dnf.dataset("chodroff_wilson2018").query("speechstyle == 'isolated'"), ["VOT", "f0", "vowel_duration"]
    return dnf.Tokens.from_table(table, category="category", talker="talker", cues=cues, log=True)


def study(every: int) -> pd.DataFrame:
    """Accuracies, with one talker in `every`."""
    rows = {}
    for load in (hillenbrand, isolated_stops)[: effort(None, quick=1)]:
        tokens = some_talkers(load(), every)
        is_test = tokens.held_out_third()
        raw, listener = (dnf.Listener.train(tokens[~is_test], compensate=on) for on in (False, True))
        for name, who in (("none", raw), ("given", listener), ("block", listener)):
            heard = who.hear(tokens[is_test], identify="block" if name == "block" else "given")
            rows[load.__name__, name] = heard.accuracy, heard.arithmetic_accuracy, heard.talker_identification
    return pd.DataFrame(rows, ["accuracy", "exact shift", "talker right"]).T


if __name__ == "__main__":
    run(
        __doc__,
        "other_tables",
        study,
        lambda table, ax: table["accuracy"].unstack(sort=False).plot.bar(ax=ax, rot=0, ylabel="accuracy"),
        report=lambda table: table.round(3).to_string(),
        every=effort(1, quick=7),
    )
