# /// script
# dependencies = ["pocketsphinx==5.1.1"]
# ///
"""Writes dnfsim/datasets/english.csv, from which the embedded lexicons are taken.

    uv run scripts/derive_dictionary.py

A row is a word of the CMU Pronouncing Dictionary, as PocketSphinx ships it, that is spelt with the letters a to z
alone and that PocketSphinx's US English language model knows. It has the word's first pronunciation, and its unigram
probability as a frequency per million words. The most frequent word comes first.
"""

import csv
import re
from pathlib import Path

import pocketsphinx

OUT = Path(__file__).resolve().parents[1] / "dnfsim" / "datasets" / "english.csv"
LOG_BASE = 1.0001


def main() -> None:
    decoder = pocketsphinx.Decoder(loglevel="FATAL")
    language = decoder.get_lm()
    rows = []
    for line in Path(decoder.config["dict"]).read_text().splitlines():
        word, pronunciation = line.split(" ", 1)
        if re.fullmatch("[a-z]+", word) and (frequency := 1e6 * LOG_BASE ** language.prob([word])) > 0:
            rows.append((word, pronunciation, float(f"{frequency:.3g}")))
    with OUT.open("w", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(["word", "pronunciation", "frequency"])
        writer.writerows((word, sounds, f"{f:g}") for word, sounds, f in sorted(rows, key=lambda row: -row[2]))


if __name__ == "__main__":
    main()
