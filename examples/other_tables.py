"""The cue-compensation model, with its defaults, on two more sets of measurements.

Hillenbrand, Getty, Clark & Wheeler (1995), Acoustic characteristics of American English vowels, JASA 97(5).
Chodroff & Wilson (2018), Predictability of stop consonant phonetics across talkers, Linguistics Vanguard 4(s2).

    python -m examples.other_tables DATA

DATA is a folder with hillenbrand1995/vowdata.dat and chodroff_wilson2018/ChodroffWilson2018.csv.
"""

import argparse
from pathlib import Path

import pandas as pd

import dnfsim as dnf


def hillenbrand(data: Path) -> dnf.Tokens:
    """Twelve vowels by 139 talkers, with every measure but F4. The file has no header, and 0 for missing."""
    contours = [f"F{formant} at {percent}%" for percent in (20, 50, 80) for formant in (1, 2, 3)]
    names = ["token", "duration", "f0", "F1", "F2", "F3", "F4", *contours]
    table = pd.read_csv(data / "hillenbrand1995" / "vowdata.dat", sep=r"\s+", skiprows=30, names=names)
    table["talker"], table["vowel"] = table["token"].str[:3], table["token"].str[3:]
    return dnf.Tokens.from_table(table, category="vowel", talker="talker", exclude=["F4"], missing=0)


def isolated_stops(data: Path) -> dnf.Tokens:
    """Six stops in isolated words by 24 talkers, with three cues on a log scale."""
    table = dnf.read_table(data / "chodroff_wilson2018" / "ChodroffWilson2018.csv", ["category", "talker"])
    cues = ["VOT", "f0", "vowel_duration"]
    tokens = dnf.Tokens.from_table(table, category="category", talker="talker", cues=cues, log=True)
    return tokens[table.labels("speechstyle") == "isolated"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    data = parser.parse_args().data
    print(f"{'table':16}{'compensation':14}accuracy  exact shift  talker right")
    for load in (hillenbrand, isolated_stops):
        tokens = load(data)
        is_test = tokens.held_out_third()
        raw, listener = (dnf.Listener.train(tokens[~is_test], compensate=on) for on in (False, True))
        for name, who, identify in (("none", raw, "given"), ("given", listener, "given"), ("block", listener, "block")):
            heard = who.hear(tokens[is_test], identify=identify)
            scores = f"{heard.accuracy:8.3f}{heard.arithmetic_accuracy:13.3f}{heard.talker_identification:14.3f}"
            print(f"{load.__name__:16}{name:14}{scores}")


if __name__ == "__main__":
    main()
