"""The cue-compensation model, with its defaults, on two more sets of measurements.

Hillenbrand, Getty, Clark & Wheeler (1995), Acoustic characteristics of American English vowels, JASA 97(5).
Chodroff & Wilson (2018), Predictability of stop consonant phonetics across talkers, Linguistics Vanguard 4(s2).
"""

import dnfsim as dnf
from dnfsim.datasets.public import VOWELS


def hillenbrand() -> dnf.Tokens:
    """Twelve vowels by 139 talkers, with every measure but F4."""
    table = dnf.dataset("hillenbrand1995")
    return dnf.Tokens.from_table(table, category="vowel", talker="talker", exclude=["F4", *VOWELS])


def isolated_stops() -> dnf.Tokens:
    """Six stops in isolated words by 24 talkers, with three cues on a log scale."""
    table, cues = dnf.dataset("chodroff_wilson2018").query("speechstyle == 'isolated'"), ["VOT", "f0", "vowel_duration"]
    return dnf.Tokens.from_table(table, category="category", talker="talker", cues=cues, log=True)


def main() -> None:
    print(f"{'table':16}{'compensation':14}accuracy  exact shift  talker right")
    for load in (hillenbrand, isolated_stops):
        tokens = load()
        is_test = tokens.held_out_third()
        raw, listener = (dnf.Listener.train(tokens[~is_test], compensate=on) for on in (False, True))
        for name, who, identify in (("none", raw, "given"), ("given", listener, "given"), ("block", listener, "block")):
            heard = who.hear(tokens[is_test], identify=identify)
            scores = f"{heard.accuracy:8.3f}{heard.arithmetic_accuracy:13.3f}{heard.talker_identification:14.3f}"
            print(f"{load.__name__:16}{name:14}{scores}")


if __name__ == "__main__":
    main()
