"""Models without fields, to set the circuit beside."""

import numpy as np
import pandas as pd
import scipy

from dnfsim.analysis.linear import Decoder
from dnfsim.core.errors import DataError
from dnfsim.models.cues import preloading
from dnfsim.models.cues.tokens import Tokens

_PENALTY = 0.01
_SENSITIVITIES = 2.0 ** np.arange(-1, 6.5, 0.5)
_ROWS = 256


def cue_baselines(train: Tokens, test: Tokens) -> pd.DataFrame:
    """`accuracy` and `accuracy_probabilistic` on the test tokens, for three models of the training tokens.

    - `raw cues`: logistic regression.
    - `C-CuRE` (McMurray & Jongman 2011): the same on what is left of each cue after regressing it on the talker
      and any second context. It is told both.
    - `exemplars`: every training token votes with `exp(-c distance)`, on raw cues in standard deviations (Nosofsky
      1986). `c` is the one that best predicts up to 1,000 training tokens from the others.
    """
    centre, spread = np.nanmean(train.values, 0), np.nanstd(train.values, 0)
    known, heard = ((each.values - centre) / np.where(spread > 0, spread, 1.0) for each in (train, test))
    categories, names = pd.factorize(pd.Index(train.categories))
    if train.cues != test.cues or (train.contexts is None) != (test.contexts is None):
        raise DataError("The training and test tokens need the same cues, and a second context in both or neither.")
    factors = [(train.talkers, test.talkers)]
    if train.contexts is not None and test.contexts is not None:
        factors.append((train.contexts, test.contexts))
    levels = [pd.Index(own).unique() for own, _ in factors]
    numbers = [[level.get_indexer(pd.Index(own)) for own in pair] for level, pair in zip(levels, factors, strict=True)]
    shifts = preloading.shifts(known, numbers[0][0], numbers[1][0] if len(numbers) > 1 else None)
    # An unknown talker or context has the number -1, and so takes an added row of zeros.
    moves = [sum(np.pad(s, [(0, 1), (0, 0)])[n[i]] for s, n in zip(shifts, numbers, strict=True)) for i in (0, 1)]

    def regression(first: np.ndarray, second: np.ndarray) -> np.ndarray:
        decoder = Decoder.train(np.nan_to_num(first), categories, penalty=_PENALTY, steps=1000)
        return np.exp(decoder.log_probabilities(np.nan_to_num(second)))

    probabilities = {
        "raw cues": regression(known, heard),
        "C-CuRE": regression(known + moves[0], heard + moves[1]),
        "exemplars": _exemplars(np.nan_to_num(known), categories, np.nan_to_num(heard)),
    }
    right = names.get_indexer(pd.Index(test.categories))[:, None] == np.arange(len(names))
    scores = {
        name: (right[np.arange(len(p)), p.argmax(1)].mean(), p[right].sum() / len(p))
        for name, p in probabilities.items()
    }
    return pd.DataFrame(scores, ["accuracy", "accuracy_probabilistic"]).T


def _exemplars(known: np.ndarray, categories: np.ndarray, heard: np.ndarray) -> np.ndarray:
    votes = np.eye(categories.max() + 1)[categories]

    def shares(distances: np.ndarray, sensitivity: float) -> np.ndarray:
        return scipy.special.softmax(-sensitivity * distances, axis=1) @ votes

    rows = np.arange(len(known))[:: -(-len(known) // 1000)]
    others = scipy.spatial.distance.cdist(known[rows], known)
    others[np.arange(len(rows)), rows] = np.inf
    best = max(_SENSITIVITIES, key=lambda c: np.log((shares(others, c) * votes[rows]).sum(1) + 1e-6).sum())
    pieces = (scipy.spatial.distance.cdist(heard[i : i + _ROWS], known) for i in range(0, len(heard), _ROWS))
    return np.concatenate([shares(distances, best) for distances in pieces])
