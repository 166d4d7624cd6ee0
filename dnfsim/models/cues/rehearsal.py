"""Training the output layer for the times when the listener is unsure of the talker, and so has a rough shift."""

import numpy as np
import pandas as pd
import scipy

from dnfsim.models.cues.classifier import Layer, train_layer
from dnfsim.models.cues.voices import peaks

_MOST_TOKENS = 10_000
_STRETCH = 8  # tokens
_STRONG_INFLUENCE = 0.1


def correction(
    layer: Layer,
    memory: np.ndarray,
    shifts: np.ndarray,
    values: np.ndarray,
    in_context: np.ndarray,
    talkers: np.ndarray,
    categories: np.ndarray,
    influence: np.ndarray,
) -> Layer:
    """What to add to the layer when there is no telling who talks.

    Training tokens are rehearsed three ways: alone, in a stretch as if by a stranger, and with no shift at all. So
    the layer learns how far a guessed shift can be trusted, and can at worst undo it.

    Args:
        layer: For a known talker.
        memory: The weights of long-term memory, without the talkers' own tokens.
        shifts: By talker and cue.
        values: The training tokens' cues.
        in_context: The same, compensated for any second context.
        talkers: Their numbers.
        categories: Likewise.
        influence: Each value's share in its talker's shift.
    """
    count, rng = categories.max() + 1, np.random.default_rng(0)
    frequencies, order = np.bincount(categories) / len(categories), rng.permutation(len(values))
    place = pd.Series(order).groupby(talkers[order]).cumcount().to_numpy()
    stretches = pd.factorize(place // _STRETCH * len(shifts) + talkers[order])[0]
    first = np.argsort(stretches, kind="stable")[:_MOST_TOKENS]
    rows, stretches = order[first], stretches[first]

    def matches(own: np.ndarray) -> np.ndarray:
        likelihoods = np.tensordot(peaks(values[own]), memory)
        return scipy.special.logsumexp(likelihoods, axis=2, b=frequencies)

    alone = np.concatenate([matches(own) for own in np.array_split(rows, -(-len(rows) // 256))])
    is_own = talkers[rows, None] == np.arange(len(shifts) + 1)
    strange = pd.DataFrame(alone).groupby(stretches).transform("sum").to_numpy()
    # A talker's shift would give away a token that it largely rests on.
    gives_away = is_own & (influence[rows].mean(1, keepdims=True) > _STRONG_INFLUENCE)
    odds = np.where(np.vstack([gives_away, is_own]), -np.inf, np.vstack([alone, strange]))
    nodes = np.vstack([scipy.special.softmax(odds, axis=1)[:, :-1], np.zeros((len(rows), len(shifts)))])
    guessed, sure = nodes @ shifts, (nodes**2).sum(1, keepdims=True)
    compensated, intended = np.tile(in_context[rows], (3, 1)) + guessed, np.tile(categories[rows], 3)
    return train_layer(compensated, guessed, intended, count, 1 - sure, sure * layer(compensated, guessed), 3) - layer
