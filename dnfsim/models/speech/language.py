"""Sequences of words: a bigram model of them, and the errors between two."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from dnfsim.core.errors import DataError
from dnfsim.core.limits import require_memory
from dnfsim.datasets.lexicon import Lexicon, Words, as_lexicon

Sentence = str | Sequence[str]


def _words(sentence: Sentence) -> list[str]:
    return sentence.split() if isinstance(sentence, str) else list(sentence)


def bigram_model(lexicon: Words, sentences: Iterable[Sentence]) -> np.ndarray:
    """Log probabilities by previous word and word. The last row is for a word that has none before it.

    Counts are smoothed towards the lexicon's frequencies by Witten & Bell's (1991) method. Units with the same
    spelling share their counts. A word that is not in the lexicon is passed over, and clears the context.
    """
    lexicon = as_lexicon(lexicon)
    sentences = list(map(_words, [sentences] if isinstance(sentences, str) else sentences))
    said = [word for sentence in sentences for word in sentence]
    if 2 * sum(word in lexicon for word in said) < len(said):
        unknown = next(word for word in said if word not in lexicon)
        raise DataError(
            f"Most words of the sentences are not in the lexicon, such as {unknown!r}. Remove any punctuation."
        )
    require_memory({f"a bigram model of {len(lexicon):,} words": len(lexicon) ** 2}, 8)
    spelling = pd.factorize(pd.Index(lexicon.words))[0]
    units = np.exp(lexicon.log_frequencies())
    totals = np.bincount(spelling, units)
    counts = np.zeros((len(totals) + 1, len(totals)))
    for sentence in sentences:
        numbers = [-1 if (unit := lexicon.find(word)) is None else spelling[unit] for word in sentence]
        for before, word in zip([-1, *numbers], numbers, strict=False):
            counts[before, word] += word >= 0
    kinds = np.maximum((counts > 0).sum(1, keepdims=True), 1)
    smoothed = (counts + kinds * totals / totals.sum()) / (counts.sum(1, keepdims=True) + kinds)
    return np.log(smoothed[np.append(spelling, -1)][:, spelling] * units / totals[spelling])


def checked_bigram(bigram: Any, lexicon: Lexicon) -> np.ndarray | None:
    """A user's bigram model, if there is one."""
    if bigram is None:
        return None
    bigram, shape = np.asarray(bigram, float), (len(lexicon) + 1, len(lexicon))
    if bigram.shape != shape or not np.all(bigram <= 0):
        raise DataError(f"The bigram needs log probabilities of shape {shape}, as bigram_model gives for this lexicon.")
    return np.maximum(bigram, -1e4)


def word_error_rate(said: Sequence[Sentence], heard: Sequence[Sentence]) -> float:
    """The fewest substitutions, deletions and insertions that turn what was heard into what was said, per word said."""
    if isinstance(said, str) or len(said) != len(heard) or not any(map(_words, said)):
        raise DataError("Give two lists with a sentence for each utterance, and at least one word that was said.")
    errors = 0
    for truth, guess in zip(map(_words, said), map(_words, heard), strict=True):
        row = list(range(len(guess) + 1))
        for i, word in enumerate(truth, 1):
            above, row = row, [i]
            for j, other in enumerate(guess):
                row.append(min(above[j] + (word != other), above[j + 1] + 1, row[j] + 1))
        errors += row[-1]
    return errors / sum(len(_words(each)) for each in said)
