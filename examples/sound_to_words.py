"""Word error rates on held-out utterances, clean and in white noise, for two front ends and two searches.

The decoders, the lexicon and the bigram model all come from the other two thirds of the clean utterances, so a word
that those lack is always an error. One talker's recurring phrases make this far easier than speech at large.
"""

from typing import Any, cast

import pandas as pd
from matplotlib.axes import Axes

import dnfsim as dnf
from examples import speech
from examples.study import effort, run

SEARCHES: dict[str, dict[str, Any]] = {
    "Shortlist B": {"bigram": False},
    "Shortlist B, bigram": {},
    "the same, segments given": {"segments": True},
    "Viterbi": {"search": "viterbi", "bigram": False},
    "Viterbi, bigram": {"search": "viterbi"},
}


def study(corpus: str, snr: float, saved: str, utterances: int) -> pd.DataFrame:
    """With `saved`, the states are those of the LSTM in that file, and otherwise log-mel spectra."""
    recordings = dnf.read_corpus(corpus)[: utterances or None]
    test, training = recordings[::3], speech.training_part(recordings)
    known, unknown = dnf.phone_table(training), dnf.phone_table(test)

    def states(sounds: list[dnf.Recording]) -> list[Any]:
        spectra = [dnf.log_mel(each) for each in sounds]
        if saved:
            return cast(dnf.PredictiveLSTM, dnf.load(saved)).states(spectra)
        return [dnf.loudness(each, 50) for each in spectra]

    heard = {"clean": states(test), f"{snr:g} dB": states([each.with_noise(snr, i) for i, each in enumerate(test)])}
    said, rates = dnf.sentences(unknown), {}
    for units in ("phones", "articulation"):
        recogniser = dnf.Recogniser.train(states(training), known, units=units)
        for condition, own in heard.items():
            options = {n: o | {"segments": unknown} if "segments" in o else o for n, o in SEARCHES.items()}
            words = {name: recogniser.transcribe(own, **each) for name, each in options.items()}
            rates[units, condition] = {name: dnf.word_error_rate(said, each) for name, each in words.items()}
    table, spoken = pd.DataFrame(rates), [word for sentence in said for word in sentence]
    table.attrs = {"words": len(spoken), "unknown": sum(word not in recogniser.lexicon for word in spoken)}
    return table


def report(table: pd.DataFrame) -> str:
    return f"{table.round(3).to_string()}\n{table.attrs['unknown']} of {table.attrs['words']} words are unknown."


def draw(table: pd.DataFrame, *panels: Axes) -> None:
    for units, ax in zip(table.columns.unique(0), panels, strict=True):
        table[units].plot.barh(ax=ax, title=units, xlabel="word error rate", xlim=(0, table.max().max() * 1.3))
        ax.invert_yaxis()
    panels[1].set_yticklabels([])


if __name__ == "__main__":
    options = {"corpus": speech.CORPUS, "snr": 10.0, "saved": "", "utterances": effort(0, quick=5)}
    run(__doc__, "sound_to_words", study, draw, report=report, panels=2, **options)
