"""Fitting a model's parameters by gradient."""

import dataclasses
from collections.abc import Callable, Mapping
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np

from dnfsim.core import paths
from dnfsim.core.checks import check_values
from dnfsim.core.errors import ModelError, positive_count
from dnfsim.core.parameters import in_working_precision
from dnfsim.engine.batching import progress_bar
from dnfsim.fitting.bounds import Bounds, finite_ends
from dnfsim.fitting.observations import Observations
from dnfsim.fitting.search import Search


@dataclasses.dataclass(frozen=True)
class Fit:
    """The result of `fit`. Print it for a summary.

    Attributes:
        model: The model with the estimates in place.
        estimates: The best values found, by path.
        loss: The loss at those values.
        history: The loss at each evaluation, the start first; NaN where a run failed.
        converged: Whether the search came to rest before it ran out of steps. The minimum may be local.
        blocked: Whether it stopped because runs fail just beyond the estimates, as when one outlasts `duration`.
        on_bound: The paths whose estimate is on a bound.
        without_effect: The paths whose gradient was 0 throughout, so that they were not fitted at all.
    """

    model: Any
    estimates: dict[str, Any]
    loss: float
    history: np.ndarray
    converged: bool
    blocked: bool
    on_bound: tuple[str, ...]
    without_effect: tuple[str, ...]

    def __repr__(self) -> str:
        ending = "converged" if self.converged else "NOT converged: try more steps"
        if self.blocked:
            ending = "NOT converged: further on, runs diverge or a read-out is NaN. Try a longer duration"
        lines = [f"loss {self.history[0]:.4g} -> {self.loss:.4g} in {len(self.history)} evaluations, {ending}"]
        width = max(map(len, self.estimates))
        for path, value in self.estimates.items():
            remark = "  (on a bound)" if path in self.on_bound else ""
            remark = "  (no effect on the loss: not fitted)" if path in self.without_effect else remark
            lines.append(f"  {path:{width}}  {np.array2string(np.asarray(value), precision=4)}{remark}")
        return "\n".join(lines)


def fit(
    model: Any,
    target: Observations | Callable[[Any], jax.Array],
    free: Mapping[str, tuple[float, float]],
    *,
    steps: int = 200,
    learning_rate: float = 0.05,
    progress: bool = True,
) -> Fit:
    """Find the values of the free parameters that minimise a loss, starting from the model's own.

    Half of the steps go to Adam, and up to half to L-BFGS-B. No value outside the bounds is ever tried.

    Args:
        model: Any model.
        target: `Observations`, or a loss of your own: a JAX function from the model to one number.
        free: `(low, high)` by path. A bound may be infinite.
        steps: About how many times the loss and its gradient may be evaluated.
        learning_rate: Adam's first step, as a share of the distance between the bounds.
        progress: Whether to show a progress bar.
    """
    check_values(model)
    bounds, steps = Bounds(model, free), positive_count("steps", steps)
    if isinstance(target, Observations):
        target = target.loss(model, {path: finite_ends(pair) for path, pair in free.items()})
    if not callable(target):
        raise ModelError(f"Cannot fit to a {type(target).__name__}. Pass Observations, or a loss function.")
    arrays, static = eqx.partition(in_working_precision((model, target, bounds)), eqx.is_array)
    problem = eqx.combine(jax.device_put(arrays), static)

    def evaluate(point: np.ndarray) -> tuple[float, np.ndarray]:
        loss, gradient = jax.device_get(_value_and_gradient(in_working_precision(point), *problem))
        return float(loss), gradient.astype(np.float64)

    low, high = bounds.coordinates(bounds.low), bounds.coordinates(bounds.high)
    with progress_bar(steps, "fit", "step", progress) as bar:
        search = Search(evaluate, bounds.start(model), low, high, bar)
        if not np.isfinite(search.loss):
            raise ModelError(
                "The loss or its gradient is not finite at the start. Simulate the model as it is: a run may "
                "diverge, have too long a step, or lack the peak or crossing that a read-out needs. Onsets "
                "and offsets have a gradient only with fixed steps."
            )
        search.descend(steps // 2, learning_rate)
        converged = search.polish(steps - steps // 2)
        blocked = search.is_blocked()

    estimates = {path: value[()] for path, value in bounds.values(search.best).items()}
    on_bound = bounds.split((search.best <= low) | (search.best >= high))
    return Fit(
        model=paths.replace(model, estimates),
        estimates=estimates,
        loss=search.loss,
        history=np.array(search.history),
        converged=converged and not blocked,
        blocked=blocked,
        on_bound=tuple(path for path, flags in on_bound.items() if flags.any()),
        without_effect=tuple(path for path, flags in bounds.split(search.has_mattered).items() if not flags.any()),
    )


@eqx.filter_jit
@jax.value_and_grad
def _value_and_gradient(point: jax.Array, model: Any, loss: Callable[[Any], jax.Array], bounds: Bounds) -> jax.Array:
    value = loss(paths.replace(model, bounds.values(point)))
    if jnp.shape(value) != ():
        raise ModelError(f"The loss has shape {jnp.shape(value)}. Return one number, such as its mean.")
    return value
