"""Models without fields, to set the circuit beside."""

from collections.abc import Callable

import numpy as np
import pandas as pd
import scipy

from dnfsim.analysis.linear import Decoder
from dnfsim.core.errors import DataError
from dnfsim.models.cues import shifts
from dnfsim.models.cues.classifier import log_shares, train_layer
from dnfsim.models.cues.listener import require_one_of
from dnfsim.models.cues.scores import Scores
from dnfsim.models.cues.tokens import Tokens

_PENALTY = 0.01
_SENSITIVITIES = 2.0 ** np.arange(-1, 6.5, 0.5)
_ROWS = 256


def cue_baselines(train: Tokens, test: Tokens, rule: shifts.Rule = "residual") -> pd.DataFrame:
    """`accuracy` and `accuracy_probabilistic` on the test tokens, and any RMSE to listeners, for models with no fields.

    - `raw cues`: logistic regression.
    - `C-CuRE` (McMurray & Jongman 2011): the same on what is left of each cue after regressing it on the talker
      and any second context. It is told both.
    - `single layer`: the circuit's sigmoid units alone (Apfelbaum & McMurray 2015).
    - `exemplars`: every training token votes with `exp(-c distance)`, on cues in standard deviations (Nosofsky
      1986). `c` is the one that best predicts up to 1,000 training tokens from the others.
    - The last two again, `compensated` by a `Listener`'s `rule`, with talker and context given.

    With no shift for a talker who was not in training, a model that compensates answers as it does on raw cues.
    """
    require_one_of(shifts.Rule, "rule", rule)
    if train.cues != test.cues or (train.contexts is None) != (test.contexts is None):
        raise DataError("The training and test tokens need the same cues, and a second context in both or neither.")
    centre, scale = train.centre_and_scale()
    known, heard = ((each.values - centre) / scale for each in (train, test))
    categories, names = pd.factorize(pd.Index(train.categories))
    pairs = (train.talkers, test.talkers), (train.contexts, test.contexts)
    labels = [(first, second) for first, second in pairs if first is not None and second is not None]
    factors, levels = zip(*(pd.factorize(pd.Index(own)) for own, _ in labels), strict=True)
    asked = [level.get_indexer(pd.Index(own)) for level, (_, own) in zip(levels, labels, strict=True)]

    def compensated(by: shifts.Rule) -> tuple[np.ndarray, np.ndarray]:
        found, influence = shifts.estimate(known, categories, factors, by)
        # An unknown talker or context has the number -1, and so takes an added row of zeros.
        own, others = (
            sum(np.pad(each, [(0, 1), (0, 0)])[rows] for each, rows in zip(found, numbers, strict=True))
            for numbers in (factors, asked)
        )
        return known + shifts.left_out(known, np.asarray(own), categories, influence), heard + others

    def regression(first: np.ndarray, second: np.ndarray) -> np.ndarray:
        return np.exp(Decoder.train(first, categories, penalty=_PENALTY, steps=1000).log_probabilities(second))

    def layer(first: np.ndarray, second: np.ndarray) -> np.ndarray:
        return np.exp(log_shares(train_layer(first, 0 * first, categories, len(names))(second, 0 * second)))

    def exemplars(first: np.ndarray, second: np.ndarray) -> np.ndarray:
        return _exemplars(first, categories, second)

    def shares(model: Callable[..., np.ndarray], cues: tuple[np.ndarray, np.ndarray]) -> np.ndarray:
        return model(*map(np.nan_to_num, cues))

    scores, shifted = {}, compensated(rule)
    for plain, name, model, cues in (
        ("raw cues", "C-CuRE", regression, compensated("paper")),
        ("single layer", "single layer, compensated", layer, shifted),
        ("exemplars", "exemplars, compensated", exemplars, shifted),
    ):
        scores[plain] = Scores(test, names, shares(model, (known, heard)))
        scores[name] = Scores(test, names, np.where(asked[0][:, None] < 0, scores[plain].shares, shares(model, cues)))
    return pd.DataFrame({name: each.summary() for name, each in scores.items()}).T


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
