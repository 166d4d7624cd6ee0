"""Linear decoders. They are worked out in float64, since states are often nearly collinear."""

import dataclasses
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import scipy

from dnfsim.core.errors import DataError


def _standardising(values: Any, included: Any) -> tuple[Any, Any]:
    """The mean and scale of each unit over the included rows. A unit that never varies is left as it is."""
    mean = included @ values / included.sum()
    deviation = (included @ (values - mean[None]) ** 2 / included.sum()) ** 0.5
    return mean, jnp.where(deviation > 1e-6 * abs(mean) + 1e-12, deviation, 1.0)


@jax.jit
def _ridges(values: jax.Array, targets: jax.Array, sets: jax.Array, penalty: float) -> tuple[jax.Array, jax.Array]:
    def one(included: jax.Array) -> tuple[jax.Array, jax.Array]:
        mean, scale = _standardising(values, included)
        scaled, shares = included[:, None] * (values - mean[None]) / scale[None], included @ targets / included.sum()
        weights = (
            jnp.linalg.solve(scaled.T @ scaled + penalty * jnp.eye(len(mean)), scaled.T @ targets) / scale[:, None]
        )
        return weights, jnp.where(shares > 0, shares - mean @ weights, -jnp.inf)  # an unseen class is never chosen

    return jax.vmap(one)(sets.astype(float))


def ridges(values: np.ndarray, classes: np.ndarray, sets: np.ndarray, penalty: float) -> tuple[np.ndarray, np.ndarray]:
    """The weights and biases of a ridge classifier on standardised units, for each mask of training rows."""
    with jax.enable_x64():
        return jax.device_get(_ridges(values.astype(float), np.eye(classes.max() + 1)[classes], sets, penalty))


@dataclasses.dataclass(frozen=True)
class Decoder:
    """Multinomial logistic regression on standardised units, for when probabilities are needed.

    Attributes:
        labels: The classes.
        shares: Each one's share of the training rows.
    """

    labels: np.ndarray
    shares: np.ndarray
    weights: np.ndarray
    biases: np.ndarray

    @classmethod
    def train(cls, values: Any, labels: Any, *, penalty: float = 1.0, steps: int = 200) -> "Decoder":
        """From values by row and unit, and a label for each row. `penalty` is `1 / C` in scikit-learn."""
        values, (names, classes, counts) = np.asarray(values, float), np.unique(labels, False, True, True)
        if values.ndim != 2 or len(values) != len(classes) or not np.isfinite(values).all() or len(names) < 2:
            raise DataError("A decoder needs finite values by row and unit, a label for each row, and two classes.")
        with jax.enable_x64():
            mean, scale = map(np.asarray, _standardising(values, np.ones(len(values))))
        scaled = (values - mean) / scale
        # The search is far quicker along the principal components.
        variances, components = np.linalg.eigh(scaled.T @ scaled / len(scaled))
        whitening = components / np.sqrt(variances + 10 * (penalty + 1e-3) / len(scaled))
        fixed = jax.device_put((scaled @ whitening, whitening, classes, penalty))

        def loss(flat: np.ndarray) -> tuple[float, np.ndarray]:
            value, gradient = _cross_entropy(flat.reshape(-1, len(names)), *fixed)
            return float(value), np.asarray(gradient, float).ravel()

        start = np.vstack([np.zeros((len(mean), len(names))), np.log(counts / counts.max())]).ravel()
        best = scipy.optimize.minimize(loss, start, jac=True, method="L-BFGS-B", options={"maxiter": steps}).x
        layer = best.reshape(-1, len(names))
        weights = whitening @ layer[:-1] / scale[:, None]
        return cls(names, counts / counts.sum(), weights, layer[-1] - mean @ weights)

    def log_probabilities(self, values: Any) -> np.ndarray:
        """By row and class."""
        return scipy.special.log_softmax(np.asarray(values) @ self.weights + self.biases, axis=-1)

    def predict(self, values: Any) -> np.ndarray:
        """The most probable label of each row."""
        return self.labels[self.log_probabilities(values).argmax(-1)]


@jax.jit
@jax.value_and_grad
def _cross_entropy(layer: jax.Array, values: jax.Array, whitening: jax.Array, classes: jax.Array, penalty: Any) -> Any:
    with jax.default_matmul_precision("highest"):
        scores, weights = values @ layer[:-1] + layer[-1:], whitening @ layer[:-1]
    right = jnp.take_along_axis(jax.nn.log_softmax(scores), classes[:, None], axis=1)
    return penalty / 2 * (weights**2).sum() / len(values) - right.mean()
