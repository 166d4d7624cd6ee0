"""The output layer by itself: one sigmoid unit for each category, which reads the cues and their shifts."""

import dataclasses
from typing import Any

import numpy as np
import scipy
import threadpoolctl

_DECAY = 0.001  # times the number of cues, since each of many needs a smaller weight
_SHIFT_DECAY = 0.3  # stronger, since there are only as many different shifts as talkers
_DEPTH = 10.0
_EVENING_ROUNDS = 200


def log_shares(activations: np.ndarray) -> np.ndarray:
    """The logarithm of each unit's share of the layer's output."""
    return scipy.special.log_softmax(scipy.special.log_expit(activations), axis=-1)


@dataclasses.dataclass(frozen=True)
class Layer:
    """Weights by cue and category, and a bias for each category.

    Attributes:
        weights: From the compensated cues.
        shift_weights: From their shifts.
        biases: By category.
        absences: What a cue adds when it is missing. With nothing, it would count as average, and favour the
            categories in the middle.
    """

    weights: np.ndarray
    shift_weights: np.ndarray
    biases: np.ndarray
    absences: np.ndarray

    def __call__(self, compensated: np.ndarray, shifts: np.ndarray) -> np.ndarray:
        """The activations."""
        present = np.nan_to_num(compensated) @ self.weights + shifts @ self.shift_weights
        return present + np.isnan(compensated) @ self.absences + self.biases

    def __sub__(self, other: "Layer") -> "Layer":
        return Layer(*(a - b for a, b in zip(dataclasses.astuple(self), dataclasses.astuple(other), strict=True)))


def train_layer(
    compensated: np.ndarray,
    shifts: np.ndarray,
    categories: np.ndarray,
    count: int,
    gains: Any = 1.0,
    beside: Any = 0.0,
    copies: int = 1,
) -> Layer:
    """The layer for `count` categories, whose activations are multiplied by `gains` and added to those `beside` it.

    The loss rewards the right unit's share of the output, not each unit's own error: a unit trained by itself cannot
    pick out a category that lies between others, as a central vowel does. The biases keep all units far down
    their lower tails, where their shares are a softmax. Each token has `copies` rows.
    """
    missing, cues = np.isnan(compensated), shifts.shape[1]
    gaps = np.flatnonzero(missing.any(0))
    values, right = (
        np.hstack([np.nan_to_num(compensated), shifts, missing[:, gaps]]),
        np.eye(count)[:, categories].copy(),
    )
    decay = copies * np.repeat([_DECAY * cues, _SHIFT_DECAY, _DECAY * cues], [cues, cues, len(gaps)])[:, None]
    with threadpoolctl.threadpool_limits(1, "blas"):  # on such small products, threads only wait for each other
        weights, biases = _regression(values, right, decay, gains, beside)
        # Few values are really missing, so what a cue's absence adds is found by taking it from every token.
        activations, owners = values @ weights + biases, np.concatenate([np.arange(cues), np.full(cues, -1), gaps])
        others = (activations - values[:, owners == cue] @ weights[owners == cue] for cue in range(cues))
        absences = np.array([_evening(own, right.sum(1)) for own in others])
    return Layer(weights[:cues], weights[cues : 2 * cues], biases - activations.max() - _DEPTH, absences)


def _evening(activations: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """What to add to the activations, so that each category's shares sum to its count. None is positive."""
    odds, factors = scipy.special.softmax(activations, axis=1) + 1e-200, np.ones(len(counts))
    for _ in range(_EVENING_ROUNDS):
        factors = np.maximum(counts, 0.1) / (odds.T @ (1 / (odds @ factors)))
        factors /= factors.max()
    return np.log(factors)


def _regression(
    values: np.ndarray, right: np.ndarray, decay: np.ndarray, gains: Any, beside: Any
) -> tuple[np.ndarray, np.ndarray]:
    """Weights and biases. `right` is 1 at each token's category, by category and token."""
    count = len(right)
    # Cues are strongly correlated, and the search is far quicker along their principal components.
    variances, components = np.linalg.eigh((values.T @ values + 30 * np.diagflat(decay)) / len(values))
    whitening = components / np.sqrt(variances + 1e-3)
    inputs = gains * np.column_stack([values @ whitening, np.ones(len(values))])
    inputs, beside = inputs.T.copy(), np.transpose(beside).copy()  # sums over categories are quick with tokens last

    def loss(flat: np.ndarray) -> tuple[float, np.ndarray]:
        layer = flat.reshape(-1, count)
        own, weights = scipy.special.log_softmax(layer.T @ inputs + beside, axis=0), whitening @ layer[:-1]
        gradient = inputs @ (np.exp(own) - right).T
        gradient[:-1] += whitening.T @ (decay * weights)
        return ((decay * weights**2).sum() / 2 - np.vdot(own, right)) / len(values), gradient.ravel() / len(values)

    start, options = np.zeros(len(inputs) * count), {"maxiter": 300, "maxcor": 30, "ftol": 1e-8}
    layer = scipy.optimize.minimize(loss, start, jac=True, method="L-BFGS-B", options=options).x.reshape(-1, count)
    weights = whitening @ layer[:-1]
    return weights, layer[-1]
