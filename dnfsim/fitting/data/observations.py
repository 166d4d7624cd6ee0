"""Observed values, and the squared error between them and a model."""

import dataclasses
import hashlib
from collections.abc import Mapping
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np

from dnfsim.core.errors import DataError, ModelError, positive_count, suggestion
from dnfsim.core.model import Model
from dnfsim.core.parameters import Numbers, as_array
from dnfsim.engine.batch import Batch, condition_count, encoded, value_lists
from dnfsim.engine.protocol import plan
from dnfsim.engine.run import Run, Snapshot
from dnfsim.engine.simulate import Seed, as_key, as_start
from dnfsim.engine.solvers import Solver
from dnfsim.fitting.data.design import Cells, Data, Design
from dnfsim.fitting.free import Free
from dnfsim.fitting.likelihoods.base import Observed, Scoring, Terms


@dataclasses.dataclass(frozen=True)
class Observations:
    """Arrays for `fit` to match by least squares, and the runs that should produce them. For tables, see `Trials`.

    Args:
        values: Arrays by label: conditions first, then times, then the signal's own axes. NaN is missing.
        duration: How long each run lasts.
        times: The times of the observations. Without them, each is a measure of a whole run.
        measure: What to compare with, by label, where the label is not itself a signal such as `"max:u"`.
        conditions: Lists of equal length by path. The model runs once for each row.
        repeats: How many runs of a noisy model to average before comparing. By default, `fit` chooses.
        dt: The step.
        solver: As in `simulate`.
        start: Where every run starts from.
        seed: For the noise.
    """

    values: Mapping[str, Any]
    duration: float
    _: dataclasses.KW_ONLY
    times: Numbers | None = None
    measure: Mapping[str, Any] = dataclasses.field(default_factory=dict)
    conditions: Mapping[str, Any] = dataclasses.field(default_factory=dict)
    repeats: int | None = None
    dt: float | None = None
    solver: Solver | None = None
    start: Snapshot | None = None
    seed: Seed = 0

    def prepare(self, model: Model, free: Mapping[str, Free]) -> Data:
        """The values and the runs that they call for, all checked."""
        if twice := free.keys() & self.conditions.keys():
            raise ModelError(f"{min(twice)} is both free and set by conditions. Keep it in one.")
        for label in self.measure.keys() - self.values.keys():
            raise ModelError(f"There are no values for the measure {label!r}. {suggestion(label, self.values)}")
        observed = {label: np.asarray(as_array(values)) for label, values in self.values.items()}
        if not any(np.isfinite(values).any() for values in observed.values()):
            raise DataError("There is nothing to fit: every observed value is missing.")
        model, conditions = encoded(model, self.conditions)
        probes = {label: self.measure.get(label, label) for label in observed}
        kept = {"measure": probes} if self.times is None else {"record": probes, "times": self.times}
        tried = {path: [own.low, own.high] for path, own in free.items()} | conditions
        protocol = plan(model, self.duration, dt=self.dt, solver=self.solver, values=tried, **kept)
        conditions = value_lists(model, conditions, protocol.solver_step)
        batch, count = Batch(model, protocol, as_start(self.start), as_key(self.seed)), condition_count(conditions)
        for label, shape in eqx.filter_eval_shape(Batch.run, batch, {}, np.int32(0)).values.items():
            if observed[label].shape != (wanted := (count,) * bool(conditions) + shape.shape):
                raise DataError(
                    f"The values of {label!r} have shape {observed[label].shape}, but the model gives {wanted}. "
                    "Put conditions first, then times, then the signal's axes."
                )
        signals = model.signals()
        squares = _Squares(tuple((label, protocol.recorders[label].probe.period(signals)) for label in observed))
        cells = Cells({path: values[:, None] for path, values in conditions.items()})
        design = Design(batch, squares, cells, {}, {path: own.ends() for path, own in free.items()}, (count, 1), 1, ())
        noisy = model.is_noisy(design.bounds | conditions)
        repeats = None if self.repeats is None else positive_count("repeats", self.repeats)
        flat = np.concatenate([values.reshape(count, -1) for values in observed.values()], axis=1)
        rows = {"values": np.nan_to_num(flat), "present": ~np.isnan(flat)}
        digest = hashlib.sha256(flat.tobytes()).hexdigest()
        return Data(design, rows, np.arange(count), np.ones(count), digest, noisy, repeats)


class _Squares(Scoring):
    """The differences from the mean of the runs. Positions on a ring are averaged and compared the short way round."""

    periods: tuple[tuple[str, float | None], ...] = eqx.field(static=True)

    @property
    def squares(self) -> bool:
        return True

    def predict(self, runs: Run) -> dict[str, jax.Array]:
        means = {}
        for label, period in self.periods:
            values = runs[label].reshape(len(runs[label]), -1)
            if period is not None:
                values = jnp.stack([wave(2 * jnp.pi / period * values) for wave in (jnp.sin, jnp.cos)], axis=-1)
            means[label] = values.mean(0)
        return means

    def terms(self, prediction: dict[str, jax.Array], observed: Observed) -> Terms:
        residuals, first = [], 0
        for label, period in self.periods:
            values = observed["values"][first : (first := first + len(prediction[label]))]
            if period is None:
                residuals.append(prediction[label] - values)
            else:
                difference = jnp.arctan2(*prediction[label].T) * period / (2 * jnp.pi) - values
                residuals.append(difference - period * jnp.round(difference / period))
        return Terms(jnp.where(observed["present"], jnp.concatenate(residuals), 0.0), observed["present"])
