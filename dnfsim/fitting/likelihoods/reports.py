"""The likelihood of a continuous report, on a line or a ring."""

import dataclasses
from collections.abc import Collection, Iterator, Sequence
from typing import Any, ClassVar, Self

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax.scipy.special import i0e

from dnfsim.core.axes import Axis, as_names, describe
from dnfsim.core.errors import DataError, ModelError, advice, suggestion
from dnfsim.core.model import Model
from dnfsim.core.parameters import Accepts, Parameter, parameter
from dnfsim.engine.probes import ProbeLike, as_probe
from dnfsim.engine.recorders import Recorder
from dnfsim.engine.run import Run
from dnfsim.fitting.likelihoods.base import TINY, Likelihood, Observed, Responses, Statistic, Terms, pick
from dnfsim.fitting.likelihoods.swaps import KINDS, mixture, wrapped
from dnfsim.io.cells import Table

_GRID = 720
_BINS = 25
_SMOOTHING = 0.45  # times the runs' standard deviation, and their number to the power of -1/5
_FAR = 1e-3  # the share of reports that smoothing spreads far and wide, so that none is out of the runs' reach


class Reports(Likelihood):
    """A value that was reported, such as a remembered colour, read from the model at the end of a run.

    Give either `activation` or `position`. Normal noise is added to the model's report, or von Mises noise on a ring.

    Args:
        report: The column of reports, in the units of the model's axis.
        activation: A signal whose last axis is what is reported. Each site is reported with the softmax of this over
            `temperature`, so a peak's dying, or losing to another, has a gradient. Another axis may hold items.
        position: Or one number, such as a `PeakPosition`. Where it is NaN the model guesses.
        period: For a `position` on a ring, the ring's length, if the read-out does not know it.
        target: The column of what should have been reported. `predictions` then describes the errors.
        non_targets: The columns of the other items, empty where there is none. It then describes swaps too.
        relative: Whether the model has every item at 0, so that trials with other values can share their runs. Its
            report is then added to the target. With an axis of items, each row belongs to the target or a
            non-target, in that order; a report from a row that has no item is a guess.
        temperature: The lower, the more surely the most active site is reported.
        sd: The standard deviation of that noise; no less than 0.6 sites. By default none is added, but for a
            `position`: a noisy model's is smoothed without changing its variance, and otherwise `sd` is estimated.
        lapse: The share of trials with a guess: anywhere on the ring, or between the least and greatest report.
    """

    after_runs: ClassVar[tuple[str, ...]] = ("sd", "lapse")

    report: str
    _: dataclasses.KW_ONLY
    activation: str | None = None
    position: Accepts[ProbeLike | Recorder | None] = eqx.field(default=None)
    period: float | None = None
    target: str | None = None
    non_targets: str | Sequence[str] = ()
    relative: bool = False
    temperature: Parameter = parameter(1.0, "positive")
    sd: Parameter = parameter(None, "non-negative")
    lapse: Parameter = parameter(0.0, "probability")
    grid: Any = None

    def __check_init__(self) -> None:
        if (self.activation is None) == (self.position is None):
            raise ModelError("Reports needs either activation= or position=, to say how the model responds.")
        if (self.relative or self.non_targets) and self.target is None:
            raise ModelError(f"Name the column of targets too, with {advice('target=', '--target')}.")

    def columns(self) -> list[str]:
        return [self.report]

    def read(self, table: Table, model: Model) -> tuple[Self, Responses]:
        reports, names = table.numbers(self.report), [*filter(None, [self.target]), *as_names(self.non_targets)]
        items = np.column_stack([table.numbers(name) for name in names] or [np.zeros(len(reports))])
        left_out = {"a missing report": np.isnan(reports), "a missing target": np.isnan(items[:, 0])}
        used = ~np.any(list(left_out.values()), 0)
        if np.unique(given := reports[used]).size < 2:
            raise DataError(f"{self.report!r} needs at least two different reports.")
        grid = self._grid(model, given - items[used, 0] * self.relative)
        length = grid.size * grid.spacing
        if grid.circular:
            _check_units({self.report: given} | dict(zip(names, items[used].T, strict=False)), length)
        temperature = None if self.activation is None else self.temperature
        edges = np.broadcast_to([given.min(), length if grid.circular else np.ptp(given)], (len(reports), 2))
        observed = {"report": reports, "low": edges[:, 0], "span": edges[:, 1]}
        observed |= {"items": np.nan_to_num(items), "shown": ~np.isnan(items)}
        return dataclasses.replace(self, period=None, temperature=temperature, grid=grid), Responses(observed, left_out)

    def _grid(self, model: Model, given: np.ndarray) -> Axis:
        """The values that the model can report."""
        signals, low, span = model.signals(), given.min(), np.ptp(given) or 1.0
        if self.activation is None:
            period = self.period or as_probe(self.position).period(signals)
            return Axis("report", _GRID, bool(period), (0, period) if period else (low - span, low + 2 * span))
        if self.activation not in signals:
            raise ModelError(f"The model has no signal {self.activation!r}. {suggestion(self.activation, signals)}")
        if len(axes := signals[self.activation]) not in (1, 2):
            raise ModelError(f"{self.activation!r} is on {describe(axes)}. A report needs one axis, or items and one.")
        return axes[-1]

    def completed(self, observed: Observed, noisy: bool, varied: Collection[str]) -> tuple[Self, dict[str, Any]]:
        if self.sd is not None or ("sd" not in varied and (noisy or self.position is None)):
            return self, {}
        return dataclasses.replace(self, sd=observed["span"][0] / 20), {"sd": (0.0, observed["span"][0])}

    def request(self) -> dict[str, Any]:
        return {"measure": {"report": self.position if self.activation is None else self.activation}}

    def shares(self, values: jax.Array) -> jax.Array:
        """From several measures, the probability of each site of the grid, item after item. The rest is guessed."""
        if self.activation is not None:
            shares = jax.nn.softmax(values.reshape(len(values), -1) / self.temperature)
            return shares if self.relative else shares.reshape(len(values), -1, self.grid.size).sum(1)
        if values[0].size != 1:
            raise ModelError(f"The position has shape {values.shape[1:]}. A report is one number.")
        found = ~jnp.isnan(values.ravel())
        distances = jnp.abs(self.grid.displacement(jnp.where(found, values.ravel(), 0.0)))
        return found[:, None] * jax.nn.relu(1 - distances / self.grid.spacing)

    def predict(self, runs: Run) -> dict[str, jax.Array]:
        smoothing = jnp.full((), _SMOOTHING * len(runs["report"]) ** -0.2)
        return {"masses": self.shares(runs["report"]).mean(0), "smoothing": smoothing}

    def _by_item(self, prediction: tuple[Any, ...], observed: Observed) -> tuple[jax.Array, jax.Array, Any]:
        """The masses by item and site, for the items that there were; what each item's sites count from; and those."""
        masses, sites = prediction[0], self.grid.sites if prediction[1] is None else prediction[1]
        if not self.relative:
            return masses[None], jnp.zeros(1), sites
        rows = masses.reshape(-1, self.grid.size)[: len(observed["items"])]
        return rows * observed["shown"][: len(rows), None], observed["items"][: len(rows)], sites

    def prepared(self, prediction: dict[str, Any]) -> tuple[Any, ...]:
        """The masses; where their sites count as lying; the width of the noise; and their mean, if that matters.

        By default a position is blurred a little, and drawn towards its mean to make up for that (Jones 1991).
        """
        masses, smoothing = prediction["masses"], prediction["smoothing"]
        least, sites = 0.6 * self.grid.spacing, self.grid.sites  # any less, and the grid would show
        if self.sd is not None or self.position is None:
            return masses, None, jnp.maximum(0.0 if self.sd is None else self.sd, least), None
        shares = masses / (masses.sum() + 1e-12)
        if self.grid.circular:
            turn = 2 * np.pi / (self.grid.size * self.grid.spacing)
            sine, cosine = ((shares * wave(turn * sites)).sum() for wave in (np.sin, np.cos))
            mean = jnp.arctan2(sine, cosine + 1e-6) / turn
        else:
            mean = (shares * sites).sum()
        away = self.grid.displacement(mean)
        width = jnp.sqrt(smoothing**2 * (shares * away**2).sum() + least**2)
        return masses, mean + jnp.sqrt(1 - smoothing**2) * away, width, mean

    def density(self, prediction: tuple[Any, ...], observed: Observed) -> jax.Array:
        """That of the report, given the probability of each site. It is in proportion to those, if they are all."""
        (masses, _, width, mean), (rows, origins, sites) = prediction, self._by_item(prediction, observed)
        reports, span = observed["report"] - origins, observed["span"]
        distances, turn = sites[None] - reports[:, None], 2 * np.pi / span
        if self.grid.circular:
            kappa = (width * turn) ** -2
            kernel = jnp.exp(-2 * kappa * jnp.sin(turn * distances / 2) ** 2) / (i0e(kappa) * span)
        else:
            kernel = jax.scipy.stats.norm.pdf(distances, scale=width)
        own = (rows * kernel).sum()
        if mean is not None:
            if self.grid.circular:
                far = (1 + 0.9 * jnp.cos(turn * (reports[0] - mean))) / span
            else:
                far = jax.scipy.stats.cauchy.pdf(reports[0], mean, span / 10)
            own = (1 - _FAR) * own + _FAR * rows.sum() * far
        whole = masses.sum() if self.position is None else 1.0
        return (1 - self.lapse) * (own + jax.nn.relu(whole - rows.sum()) / span) + self.lapse * whole / span

    def terms(self, prediction: tuple[Any, ...], observed: Observed) -> Terms:
        return Terms(jnp.log(self.density(prediction, observed) + TINY))

    def draw(self, prediction: tuple[Any, ...], observed: Observed, key: jax.Array) -> Observed:
        (rows, origins, sites), keys = self._by_item(prediction, observed), jax.random.split(key, 3)
        site = pick((1 - self.lapse) * rows.ravel(), keys[0])
        report = (origins[:, None] + sites[None]).ravel()[site] + prediction[2] * jax.random.normal(keys[1])
        guess = observed["low"] + observed["span"] * jax.random.uniform(keys[2])
        return {"report": jnp.where(site < rows.size, report, guess)}

    def statistics(self, observed: Observed, frequencies: np.ndarray) -> Iterator[Statistic]:
        low, span, shown = observed["low"][0], observed["span"][0], observed["shown"]
        period = span if self.grid.circular else None

        def densities(measure: str, series: str, values: Any, weights: Any, low: float) -> Iterator[Statistic]:
            inside = wrapped(values - low - span / 2, period) + span / 2
            counts, edges = np.histogram(inside, _BINS, (0, span), weights=weights / weights.sum() * _BINS / span)
            for middle, count in zip((edges[1:] + edges[:-1]) / 2, counts, strict=True):
                yield Statistic(measure, series, low + middle, count)

        if self.target is None:
            if period:  # from 0 or around it, as the reports are
                low = -period / 2 if low < 0 else low - low % period
            yield from densities("density", self.report, observed["report"], frequencies, low)
            return
        errors = observed["report"][:, None] - observed["items"]
        yield from densities("density of errors", "error", errors[:, 0], frequencies, -span / 2)
        if shown[:, 1:].any():
            weights = frequencies[:, None] * shown[:, 1:]
            yield from densities("density around non-targets", "distance", errors[:, 1:], weights, -span / 2)
        for kind, share in zip(KINDS, mixture(errors, shown, frequencies, span, self.grid.circular), strict=True):
            yield Statistic("share of reports", kind, np.nan, share)


def _check_units(columns: dict[str, np.ndarray], length: float) -> None:
    for name, values in ((name, own[~np.isnan(own)]) for name, own in columns.items() if not np.isnan(own).all()):
        span, radians = np.ptp(values), np.abs(values).max() <= 2 * np.pi + 0.01
        # On a short ring, values that few could as well be a narrow peak, unless they fill a circle.
        if span > 2 * length or (radians and (span > 0 if length >= 90 else 5.8 < span < 6.3 < length / 2)):
            raise DataError(
                f"{name!r} runs from {values.min():g} to {values.max():g}, but the model's ring is {length:g} long. "
                f"Is it in {'radians' if radians else 'degrees'}? Give both the same units."
            )
