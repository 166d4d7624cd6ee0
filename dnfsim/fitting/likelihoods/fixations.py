"""Looks to pictures while a word is heard: the visual world."""

import dataclasses
from collections.abc import Callable, Mapping, Sequence
from typing import Any, ClassVar, Self

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd

from dnfsim.core.errors import DataError, ModelError, advice
from dnfsim.core.model import Model
from dnfsim.core.parameters import Parameter, parameter
from dnfsim.engine.run import Run
from dnfsim.fitting.likelihoods.base import TINY, Observed, Responses, Terms, options_of, pick
from dnfsim.fitting.likelihoods.time_courses import TimeCourses
from dnfsim.io.cells import Table

_MOST_TIMES = 40
_NOWHERE = 1e-4  # the share of looks that may go anywhere, so that no look is impossible


class Fixations(TimeCourses):
    """Looks to pictures over time, from their activations, by the rule of Allopenna, Magnuson & Tanenhaus (1998).

        P(picture) = (1 - lapse) looking softmax(activation / temperature) + lapse / pictures
        looking = heard + (1 - heard) early (1 - exp(-time / early_time))

    `heard` is how far the highest activation has risen since the start, as a share of the most that it does in the
    run. The fit is by least squares, unless the number of looks is known: then it is binomial, or for several
    pictures in a row multinomial. Standard errors are widened for the likeness of neighbouring times.

    Args:
        time: The column of times, from the word's onset.
        observe: The activations: a signal on an axis of `Categories`, or a dict from each picture to a signal or
            function with one number. It is NaN for a picture that is not shown. A wide table has a column for each
            picture that is observed.
        picture: For a long table, the column that names the row's picture.
        looks: For that, the column of proportions or counts. Without it a row is one sample of the gaze, and
            `picture` is empty where that was on none.
        total: How many trials are behind a proportion or count: a column, or one number.
        since: A column with the time of the word's onset, if `time` counts from something else.
        options: The pictures, if they are only some of the signal's labels. Or a dict from the table's to those.
        onset: The model's time at which the word begins.
        lag: How far the eyes are behind the model, in the units of `time`.
        time_scale: How many of those make one of the model's.
        temperature: The lower, the more surely the most active picture is looked at.
        early: The share of trials with a look at some picture before the word has any effect.
        early_time: How long those looks take to build up. At 0 they are there from the start.
        lapse: The share of looks that go to any picture, whatever is heard.
        noise: For least squares, the size of the errors in data that `recover` simulates.
    """

    after_runs: ClassVar[tuple[str, ...]] = (*TimeCourses.after_runs, "early", "early_time", "lapse")

    _: dataclasses.KW_ONLY
    picture: str | None = None
    looks: str | None = None
    total: str | float | None = None
    since: str | None = None
    options: Sequence[str] | Mapping[Any, str] | None = None
    temperature: Parameter = parameter(1.0, "positive")
    early: Parameter = parameter(0.0, "probability")
    early_time: Parameter = parameter(0.0, "non-negative")
    lapse: Parameter = parameter(0.0, "probability")

    def __check_init__(self) -> None:
        if self.looks and not self.picture:
            raise ModelError(
                f"Name the column that says whose looks those are, with {advice('picture=', '--picture')}."
            )

    @property
    def _sampled(self) -> bool:
        return bool(self.picture and not self.looks)

    @property
    def squares(self) -> bool:
        return self.total is None and not self._sampled

    def columns(self) -> list[str]:
        return [self.time, *filter(None, [self.looks])]

    def read(self, table: Table, model: Model) -> tuple[Self, Responses]:
        options = options_of(self.observe, self.options, model)
        ready, each = dataclasses.replace(self, observe=options, options=None), np.eye(len(options.labels) + 1)[:, :-1]
        if self.picture:
            values = each[options.numbers(table, self.picture)]
            values = np.where(values, table.numbers(self.looks)[:, None], np.nan) if self.looks else values
        else:
            table.name(next(filter(table.has, options.labels), options.labels[0]))
            nothing = np.full(len(table.cells), np.nan)
            values = np.column_stack([table.numbers(own) if table.has(own) else nothing for own in options.labels])
        times = table.numbers(self.time) - (table.numbers(self.since) if self.since else 0)
        present, values = ~np.isnan(values), np.nan_to_num(values)
        totals = table.numbers(self.total) if isinstance(self.total, str) else np.full(len(times), self.total or 1.0)
        left_out = {"a missing time": np.isnan(times), "no observed value": ~present.any(1) | ~(totals > 0)}
        counts = self._counts(table, values, totals)
        if self.squares:
            return ready, Responses({"time": times, "values": values, "present": present}, left_out)
        ready = dataclasses.replace(ready, total=self.total and "known")
        counts = np.nan_to_num(np.column_stack([counts, np.maximum(totals - counts.sum(1), 0)]), nan=1)
        rows, seen = np.nonzero(counts + np.any(list(left_out.values()), 0)[:, None] > 0)
        observed = {"time": times[rows], "values": each[seen], "present": present[rows]}
        return ready, Responses(observed, {why: own[rows] for why, own in left_out.items()}, rows, counts[rows, seen])

    def _counts(self, table: Table, values: np.ndarray, totals: np.ndarray) -> np.ndarray:
        are_counts = not self.squares and not (values % 1).any()
        counts = values if are_counts else values * totals[:, None]
        sums = counts.max(1) if self.squares else counts.sum(1)
        for row in np.flatnonzero((values < 0).any(1) | (sums > 1.02 * totals))[:1]:
            raise DataError(
                f"{table.source}, line {table.lines[row]}: the looks come to {values[row].sum():g}. Give proportions "
                f"from 0 to 1; or counts, with the number of trials as {advice('total=', '--total')}."
            )
        return counts

    def duration(self, observed: Observed, model: Model) -> float:
        """Looks that come before the run see its start. The run is long enough for any lag that is not negative."""
        heard = (observed["time"].max() - min(self.lag, 0)) / self.time_scale
        if heard < 3 * model.clock()[1]:
            raise DataError(
                f"{self.time!r} ends at {observed['time'].max():g}, after {heard:.2g} units of the model's time. "
                "Is it in seconds? Give likelihood.time_scale and likelihood.lag in its units."
            )
        return float(self.onset + heard - model.clock()[0])

    def predict(self, runs: Run) -> dict[str, jax.Array]:
        shown = ~jnp.isnan(runs["values"])
        activations = jnp.where(shown, runs["values"], 0.0)
        choices = jax.nn.softmax(activations / self.temperature, where=shown)
        highest = activations.max(-1, where=shown, initial=-jnp.inf)
        risen = jax.nn.relu(highest - highest[:, :1])
        heard = (risen / (risen.max(1, keepdims=True) + 1e-9))[..., None]
        parts = jnp.stack([heard * choices, (1 - heard) * choices, shown / shown.sum(-1, keepdims=True)], 2)
        return super().predict(dataclasses.replace(runs, values={"values": parts}))

    def _at(self, prediction: dict[str, jax.Array], time: jax.Array) -> jax.Array:
        heard, unheard, any_picture = super()._at(prediction, time)
        built_up = -jnp.expm1(-jnp.maximum(time, 0) / jnp.maximum(self.early_time, 1e-9))
        looking = heard + self.early * jnp.where(self.early_time > 0, built_up, 1.0) * unheard
        return (1 - self.lapse) * looking + self.lapse * any_picture

    def _probabilities(self, prediction: dict[str, jax.Array], observed: Observed) -> jax.Array:
        """Of each picture that the row is about, and of a look elsewhere."""
        own = self._at(prediction, observed["time"])
        own = observed["present"] * ((1 - _NOWHERE) * own + _NOWHERE / (len(own) + 1))
        return jnp.append(own, 1 - own.sum())

    def terms(self, prediction: dict[str, jax.Array], observed: Observed) -> Terms:
        if self.squares:
            return super().terms(prediction, observed)
        probabilities, seen = self._probabilities(prediction, observed), observed["values"]
        return Terms(jnp.log(probabilities + TINY), jnp.append(seen, 1 - seen.sum()), probabilities)

    def draw(self, prediction: dict[str, jax.Array], observed: Observed, key: jax.Array) -> Observed:
        if self.squares:
            return super().draw(prediction, observed, key)
        probabilities = self._probabilities(prediction, observed)[:-1]
        return {"values": jax.nn.one_hot(pick(probabilities, key), len(probabilities))}

    def remarks(self, predictions: Mapping[str, np.ndarray], observed: Observed) -> list[str]:
        """No value is missing for a picture that a row, or the whole table, is not about."""
        present = observed["present"] | ~observed["present"].any(0) | bool(self.picture)
        unseen = ", ".join(np.array(self.observe.labels)[~observed["present"].any(0)])
        absent = [f"The table has no looks for {unseen}, so those are not compared."] * bool(unseen)
        return absent + super().remarks(predictions, observed | {"present": present})

    def dispersion(self, expected: Callable[[], Observed], observed: Observed, cells: Any, frequencies: Any) -> float:
        """As if each curve's residuals were autoregressive, of the first order."""
        predicted, weights = expected()["values"], observed["present"] * frequencies[:, None]
        variances: Any = np.maximum(predicted * (1 - predicted), 0.01)
        times = observed["time"]
        if len(np.unique(times)) > _MOST_TIMES:  # samples, which seldom fall at the very same times
            times = np.round((times - times.min()) / np.ptp(times) * _MOST_TIMES)
        if self.squares:
            variances = np.average((observed["values"] - predicted) ** 2, weights=weights) + 1e-300
        sums, sizes = (
            pd.DataFrame(own).groupby([cells, times]).sum()
            for own in (weights * (observed["values"] - predicted), weights * variances)
        )
        residuals = sums / sizes.where(sizes > 0) ** 0.5
        variance = np.nanmean(residuals**2)
        likeness = np.nansum(residuals * residuals.groupby(level=0).shift()) / (np.nansum(residuals**2) + 1e-300)
        return max(1.0, variance * (1 + likeness) / (1 - likeness))
