"""Observed values, and the squared error between them and a model."""

import dataclasses
from collections.abc import Mapping
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np

from dnfsim.core.errors import DataError, ModelError, positive_count, suggestion
from dnfsim.core.model import Model
from dnfsim.core.parameters import as_array
from dnfsim.engine.batch import Batch, condition_count, value_lists
from dnfsim.engine.protocol import plan
from dnfsim.engine.run import Snapshot
from dnfsim.engine.simulate import Seed, as_key, as_start
from dnfsim.engine.steppers import Solver


@dataclasses.dataclass(frozen=True)
class Observations:
    """Values for `fit` to match by least squares, and the runs that should produce them.

    Args:
        values: Arrays by label: conditions first, then times, then the signal's own axes. NaN is missing.
        duration: How long each run lasts.
        times: The times of the observations. Without them, each is a measure of a whole run.
        measure: What to compare with, by label, where the label is not itself a signal such as `"max:u"`.
        conditions: Lists of equal length by path. The model runs once for each row.
        repeats: How many noisy runs to average before comparing. Their noise stays the same during a fit.
        dt: The step.
        solver: As in `simulate`.
        start: Where every run starts from.
        seed: For the noise.
    """

    values: Mapping[str, Any]
    duration: float
    _: dataclasses.KW_ONLY
    times: Any = None
    measure: Mapping[str, Any] = dataclasses.field(default_factory=dict)
    conditions: Mapping[str, Any] = dataclasses.field(default_factory=dict)
    repeats: int = 1
    dt: float | None = None
    solver: Solver | None = None
    start: Snapshot | None = None
    seed: Seed = 0

    def loss(self, model: Model, bounds: Mapping[str, np.ndarray]) -> "SquaredError":
        """The loss as a function of the model, checked for free parameters within these bounds."""
        if twice := bounds.keys() & self.conditions.keys():
            raise ModelError(f"{min(twice)} is both free and set by conditions. Keep it in one.")
        for label in self.measure.keys() - self.values.keys():
            raise ModelError(f"There are no values for the measure {label!r}. {suggestion(label, self.values)}")
        observed = {label: as_array(values) for label, values in self.values.items()}
        if not any(np.isfinite(values).any() for values in observed.values()):
            raise DataError("There is nothing to fit: every observed value is missing.")
        probes = {label: self.measure.get(label, label) for label in observed}
        kept = {"measure": probes} if self.times is None else {"record": probes, "times": self.times}
        protocol = plan(model, self.duration, dt=self.dt, solver=self.solver, **kept)
        value_lists(model, bounds, protocol.solver_step)
        conditions = value_lists(model, self.conditions, protocol.solver_step)
        runs = condition_count(conditions) * positive_count("repeats", self.repeats)
        batch = Batch(model, protocol, as_start(self.start), as_key(self.seed))
        return SquaredError(batch, observed, conditions, np.arange(runs).reshape(-1, self.repeats))


class SquaredError(eqx.Module):
    """The mean squared error over all observed values; NaN if a run fails. Positions on a ring wrap.

    Attributes:
        numbers: Each run's number, by condition and repeat.
    """

    batch: Batch
    observed: dict[str, Any]
    conditions: dict[str, Any]
    numbers: Any

    def __call__(self, model: Model) -> jax.Array:
        batch = dataclasses.replace(self.batch, model=model)
        runs = jax.vmap(jax.vmap(batch.run, (None, 0)))(self.conditions, self.numbers)
        squares, count = jnp.zeros(()), jnp.zeros((), int)
        for label, observed in self.observed.items():
            period = batch.protocol.recorders[label].probe.period(model.signals())
            predicted = _mean_of_repeats(runs[label], period)
            predicted = predicted if self.conditions else predicted[0]
            if predicted.shape != observed.shape:
                raise DataError(
                    f"The values of {label!r} have shape {observed.shape}, but the model gives "
                    f"{predicted.shape}. Put conditions first, then times, then the signal's axes."
                )
            present = ~jnp.isnan(observed)
            residuals = jnp.where(present, predicted - observed, 0.0)
            if period is not None:
                residuals -= period * jnp.round(residuals / period)
            squares += (residuals**2).sum()
            count += present.sum()
        return jnp.where(runs.ok.all(), squares / count, jnp.nan)


def _mean_of_repeats(values: jax.Array, period: float | None) -> jax.Array:
    if period is None:
        return values.mean(1)
    angles = 2 * jnp.pi / period * values
    return jnp.arctan2(jnp.sin(angles).mean(1), jnp.cos(angles).mean(1)) * period / (2 * jnp.pi)
