"""The phones of labelled recordings, as events to decode."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from dnfsim.core.errors import DataError
from dnfsim.datasets.articulation import OTHER, articulatory_features
from dnfsim.datasets.phonology import SILENCE, VOWELS, as_arpabet
from dnfsim.io.audio import Recording

_PAUSES = {SILENCE, "sil", "sp", "pau", "h#", "<sil>", "<eps>", "<p:>"}
_TOUCHING = 1e-3  # seconds


def phone_table(
    recordings: Sequence[Recording], *, phones: str = "phones", words: str | None = "words"
) -> pd.DataFrame:
    """A row for each phone. Aligners' labels for a pause are left out, and ARPAbet loses its marks of stress.

    The columns are `utterance` (the recording's place in the list), `onset` and `offset` in seconds, `phone`,
    `previous` and `next` (`-` at a pause), `word`, `token` (its number in the utterance) and `position` (in the
    word, from 0). For ARPAbet, those of `articulatory_features` follow, with `"other"` for any stray label.

    Args:
        recordings: With their TextGrids.
        phones: The name of the tier of phones.
        words: That of the tier of words; `None` if there is none.
    """
    if isinstance(recordings, Recording) or not all(isinstance(each, Recording) for each in recordings):
        raise DataError("Give a list of recordings, as read_corpus gives.")
    labels = [label for each in recordings for label in _spoken(each, phones)["label"]]
    features = articulatory_features()
    if not labels:
        raise DataError(f"The recordings have no labelled interval in the tier {phones!r}.")
    # IPA and SAMPA share the letters of many consonants with ARPAbet, but none of its vowels.
    known = [symbol for symbol in map(as_arpabet, labels) if symbol in features.index]
    arpabet = len(known) > len(labels) / 2 and (len(known) == len(labels) or not VOWELS.isdisjoint(known))
    tables = [_phones(each, phones, words, arpabet).assign(utterance=i) for i, each in enumerate(recordings)]
    table = pd.concat(tables, ignore_index=True)
    table = table[["utterance", *table.columns[:-1]]]
    return table.join(features, on="phone").fillna(dict.fromkeys(features.columns, OTHER)) if arpabet else table


def _spoken(recording: Recording, tier: str) -> pd.DataFrame:
    intervals = recording.intervals(tier)
    return intervals[~intervals["label"].map(str.lower).isin(_PAUSES)]


def _phones(recording: Recording, phones: str, words: str | None, arpabet: bool) -> pd.DataFrame:
    own = _spoken(recording, phones).reset_index(drop=True)
    labels = own["label"].map(as_arpabet) if arpabet else own["label"]
    table = pd.DataFrame({"onset": own["start"], "offset": own["end"], "phone": labels})
    table["previous"] = labels.shift(1).where(own["start"] - own["end"].shift(1) < _TOUCHING, SILENCE)
    table["next"] = labels.shift(-1).where(own["start"].shift(-1) - own["end"] < _TOUCHING, SILENCE)
    if words is None:
        return table
    said, middles = _spoken(recording, words), ((own["start"] + own["end"]) / 2).to_numpy(float)
    tokens = np.searchsorted(said["end"].to_numpy(float), middles)
    for row in np.flatnonzero(np.append(said["start"].to_numpy(float), np.inf)[tokens] > middles)[:1]:
        raise DataError(
            f"The TextGrid of {recording.name} has the phone {labels[row]!r} at {middles[row]:.2f} s in no word."
        )
    table = table.assign(word=said["label"].to_numpy()[tokens], token=tokens)
    return table.assign(position=table.groupby("token").cumcount())
