"""The output layer by itself: one sigmoid unit for each category, trained on cue values."""

from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np

from dnfsim.core.projection import FULL_PRECISION
from dnfsim.engine.backends import Choice
from dnfsim.fitting.fit import fit

_WEIGHT_DECAY = 0.01  # keeps the weights finite where categories can be told apart perfectly


def log_shares(activations: Any) -> jax.Array:
    """The logarithm of each unit's share of the layer's output."""
    return jax.nn.log_softmax(jax.nn.log_sigmoid(activations))


class _CrossEntropy(eqx.Module):
    """The mean negative log share of the right category, with weight decay."""

    whitened: Any
    whitening: Any
    categories: Any

    def __call__(self, layer: dict[str, jax.Array]) -> jax.Array:
        activations = jnp.matmul(self.whitened, layer["weights"], precision=FULL_PRECISION) + layer["biases"][None]
        right = jnp.take_along_axis(log_shares(activations), self.categories[:, None], axis=1)
        weights = jnp.matmul(self.whitening, layer["weights"], precision=FULL_PRECISION)
        return (_WEIGHT_DECAY / 2 * (weights**2).sum() - right.sum()) / len(right)


def train_layer(
    values: np.ndarray, categories: np.ndarray, backend: Choice, progress: bool
) -> tuple[np.ndarray, np.ndarray]:
    """Weights, by cue and category, and biases. A missing cue is 0, and categories are numbered from 0.

    The loss rewards the right unit's share of the output, not each unit's own error: a unit trained by
    itself cannot pick out a category that lies between others, as a central vowel does.
    """
    count, cues = categories.max() + 1, values.shape[1]
    # Cues are strongly correlated, and the search is far quicker along their principal components.
    variances, components = np.linalg.eigh(values.T @ values / len(values))
    whitening = components / np.sqrt(variances + 1e-3)
    layer = {"weights": np.zeros((cues, count)), "biases": np.full(count, -5.0)}
    loss = _CrossEntropy(values @ whitening, whitening, categories)
    free = dict.fromkeys(layer, (-np.inf, np.inf))
    best = fit(layer, loss, free, starts=1, steps=1000, learning_rate=0.3, backend=backend, progress=progress).estimates
    return whitening @ best["weights"], best["biases"]
