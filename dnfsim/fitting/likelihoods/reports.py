"""The likelihood of a continuous report, on a line or a ring."""

import dataclasses
from collections.abc import Iterator
from typing import Any, Self

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax.scipy.special import i0e

from dnfsim.core.axes import Axis, describe
from dnfsim.core.errors import DataError, ModelError, suggestion
from dnfsim.core.model import Model
from dnfsim.core.parameters import Accepts, Parameter, parameter
from dnfsim.engine.probes import ProbeLike, as_probe
from dnfsim.engine.recorders import Recorder
from dnfsim.engine.run import Run
from dnfsim.fitting.likelihoods.base import TINY, Likelihood, Observed, Responses, Statistic, Terms, pick
from dnfsim.io.cells import Table

_GRID = 720
_BINS = 25


class Reports(Likelihood):
    """A value that was reported, such as a remembered colour, read from the model at the end of a run.

    Give either `activation` or `position`. Normal noise is added to the model's report, or von Mises noise on a ring.

    Args:
        report: The column of reports, in the units of the model's axis.
        activation: A signal on one axis. Each site is reported with the softmax of this over `temperature`, so
            a peak's dying, or losing to another, has a gradient.
        position: Or one number, such as a `PeakPosition`. Where it is NaN the model guesses.
        period: For a `position` on a ring, the ring's length, if the read-out does not know it.
        temperature: The lower, the more surely the most active site is reported.
        sd: The standard deviation of that noise. By default 0.15 times that of the reports, which only smooths.
        lapse: The share of trials with a guess: anywhere on the ring, or between the least and greatest report.
    """

    report: str
    _: dataclasses.KW_ONLY
    activation: str | None = None
    position: Accepts[ProbeLike | Recorder | None] = eqx.field(default=None)
    period: float | None = None
    temperature: Parameter = parameter(1.0, "positive")
    sd: Parameter = parameter(None, "non-negative")
    lapse: Parameter = parameter(0.0, "probability")
    grid: Any = None

    def __check_init__(self) -> None:
        if (self.activation is None) == (self.position is None):
            raise ModelError("Reports needs either activation= or position=, to say how the model responds.")

    def columns(self) -> list[str]:
        return [self.report]

    def read(self, table: Table, model: Model) -> tuple[Self, Responses]:
        reports, signals = table.numbers(self.report), model.signals()
        given = reports[~np.isnan(reports)]
        if np.unique(given).size < 2:
            raise DataError(f"{self.report!r} needs at least two different reports.")
        low, span = given.min(), np.ptp(given)
        if self.activation is None:
            period = self.period or as_probe(self.position).period(signals)
            bounds = (low, low + period) if period else (low - span, low + 2 * span)
            grid = Axis("report", _GRID, circular=bool(period), bounds=bounds)
        elif self.activation not in signals:
            raise ModelError(f"The model has no signal {self.activation!r}. {suggestion(self.activation, signals)}")
        elif len(signals[self.activation]) != 1:
            raise ModelError(
                f"{self.activation!r} is on {describe(signals[self.activation])}. A report needs one axis."
            )
        else:
            (grid,) = signals[self.activation]
        length = grid.size * grid.spacing
        if grid.circular and span > 2 * length:
            raise DataError(f"{self.report!r} spans {span:g}, but the model's ring is {length:g} long. Use its units.")
        ready = dataclasses.replace(
            self,
            period=None,
            temperature=None if self.activation is None else self.temperature,
            sd=0.15 * given.std() if self.sd is None else self.sd,
            grid=grid,
        )
        edges = np.broadcast_to([low, length if grid.circular else span], (len(reports), 2))
        observed = {"report": reports, "low": edges[:, 0], "span": edges[:, 1]}
        return ready, Responses(observed, {"a missing report": np.isnan(reports)})

    def request(self) -> dict[str, Any]:
        return {"measure": {"report": self.position if self.activation is None else self.activation}}

    def predict(self, runs: Run) -> jax.Array:
        """The probability of each site of the grid. What is left over is guessed."""
        if self.activation is not None:
            return jax.nn.softmax(runs["report"] / self.temperature).mean(0)
        if runs["report"][0].size != 1:
            raise ModelError(f"The position has shape {runs['report'].shape[1:]}. A report is one number.")
        found = ~jnp.isnan(runs["report"].ravel())
        distances = jnp.abs(self.grid.displacement(jnp.where(found, runs["report"].ravel(), 0.0)))
        return (found[:, None] * jax.nn.relu(1 - distances / self.grid.spacing)).mean(0)

    def _width(self) -> jax.Array:
        return jnp.maximum(self.sd, 0.6 * self.grid.spacing)  # any less, and the grid would show

    def terms(self, prediction: jax.Array, observed: Observed) -> Terms:
        distances, width = self.grid.displacement(observed["report"]), self._width()
        if self.grid.circular:
            turn = 2 * np.pi / observed["span"]
            kappa = (width * turn) ** -2
            kernel = jnp.exp(-2 * kappa * jnp.sin(turn * distances / 2) ** 2) / (i0e(kappa) * observed["span"])
        else:
            kernel = jax.scipy.stats.norm.pdf(distances, scale=width)
        masses = (1 - self.lapse) * prediction
        guesses = self.lapse if self.activation else self.lapse + (1 - self.lapse) * jax.nn.relu(1 - prediction.sum())
        return Terms(jnp.log((masses * kernel).sum() + guesses / observed["span"] + TINY))

    def draw(self, prediction: jax.Array, observed: Observed, key: jax.Array) -> Observed:
        keys = jax.random.split(key, 3)
        site = pick((1 - self.lapse) * prediction, keys[0])
        report = self.grid.sites[0] + self.grid.spacing * site + self._width() * jax.random.normal(keys[1])
        guess = observed["low"] + observed["span"] * jax.random.uniform(keys[2])
        return {"report": jnp.where(site < len(prediction), report, guess)}

    def statistics(self, observed: Observed, frequencies: np.ndarray) -> Iterator[Statistic]:
        low, span = observed["low"][0], observed["span"][0]
        reports = (observed["report"] - low) % span + low if self.grid.circular else observed["report"]
        counts, edges = np.histogram(reports, _BINS, (low, low + span), weights=frequencies)
        for middle, count in zip((edges[1:] + edges[:-1]) / 2, counts, strict=True):
            yield Statistic("density", self.report, middle, count / frequencies.sum() * _BINS / span)
