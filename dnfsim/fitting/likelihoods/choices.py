"""The likelihood of choices, and of counts of them."""

import dataclasses
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, ClassVar, Self

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from scipy.special import gammaln

from dnfsim.core.errors import DataError, ModelError, suggestion
from dnfsim.core.model import Model
from dnfsim.core.parameters import Accepts, Parameter, parameter
from dnfsim.engine.probes import ProbeLike
from dnfsim.engine.recorders import Recorder
from dnfsim.engine.run import Run
from dnfsim.fitting.likelihoods.base import TINY, Likelihood, Observed, Responses, Statistic, Terms, options_of, pick
from dnfsim.io.cells import Table


def counts_in(table: Table, column: str) -> np.ndarray:
    """A column of whole numbers that are not negative, with NaN where one is missing."""
    counts = table.numbers(column)
    for row in np.flatnonzero((counts < 0) | (counts % 1 > 0))[:1]:
        raise DataError(f"{table.where(column, row)}: {counts[row]:g} is not a count. Give numbers of trials.")
    return counts


class Choices(Likelihood):
    """Which of several responses was given, read from the model at the end of a run.

    Give either `activation` or `probability`. Each is a signal on an axis of `Categories`, or a dict from each
    response to a signal or function with one number. A noisy model's probabilities are averaged over its runs.

    Args:
        response: The column of responses. Or for counts, a dict from each response to the column that counts
            it; the loss then includes the multinomial coefficient.
        activation: A response's probability is the softmax of this over `temperature`.
        probability: Or it is in proportion to this.
        options: The responses, if they are only some of the signal's labels, or if the signal has no labels. Or
            a dict from the table's responses to the signal's labels.
        temperature: The lower, the more surely the most active option wins.
        lapse: The share of trials on which the response is a pure guess.
    """

    after_runs: ClassVar[tuple[str, ...]] = ("lapse",)

    response: str | Mapping[str, str]
    _: dataclasses.KW_ONLY
    activation: Accepts[ProbeLike | Recorder | Mapping[str, Any] | None] = eqx.field(default=None)
    probability: Accepts[ProbeLike | Recorder | Mapping[str, Any] | None] = eqx.field(default=None)
    options: Sequence[str] | Mapping[Any, str] | None = None
    temperature: Parameter = parameter(1.0, "positive")
    lapse: Parameter = parameter(0.0, "probability")

    def __check_init__(self) -> None:
        if (self.activation is None) == (self.probability is None):
            raise ModelError("Choices needs either activation= or probability=, to say how the model responds.")

    @property
    def _signal(self) -> Any:
        return self.activation if self.probability is None else self.probability

    def columns(self) -> list[str]:
        return [self.response] if isinstance(self.response, str) else list(self.response.values())

    def read(self, table: Table, model: Model) -> tuple[Self, Responses]:
        options = options_of(self._signal, self.options, model)
        each = np.eye(len(options.labels))
        if self.probability is None:
            ready = dataclasses.replace(self, activation=options, options=None)
        else:
            ready = dataclasses.replace(self, probability=options, options=None, temperature=None)
        if isinstance(self.response, str):
            chosen = options.numbers(table, self.response)
            return ready, Responses({"chosen": each[chosen]}, {"a missing response": chosen < 0})
        counts = np.zeros((len(table.cells), len(each)))
        for label, column in self.response.items():
            if str(label) not in options.labels:
                raise DataError(f"The model has no response {label!r}. {suggestion(label, options.labels)}")
            counts[:, options.labels.index(str(label))] = counts_in(table, column)
        for label in (label for label in options.labels if label not in map(str, self.response)):
            raise DataError(f"The response {label!r} has no column of counts. Give it one, or leave it out of options.")
        missing = np.isnan(counts.sum(1))
        whole, (rows, chosen) = counts[~missing], np.nonzero(counts != 0)
        constant = gammaln(whole + 1).sum() - gammaln(whole.sum(1) + 1).sum()
        left_out = {"a missing count": missing[rows]}
        return ready, Responses({"chosen": each[chosen]}, left_out, rows, counts[rows, chosen], constant)

    def request(self) -> dict[str, Any]:
        return {"measure": {"options": self._signal}}

    def predict(self, runs: Run) -> jax.Array:
        if self.probability is None:
            return jax.nn.softmax(runs["options"] / self.temperature).mean(0)
        strengths = jnp.where(runs["options"] < 0, jnp.nan, runs["options"])
        return (strengths / strengths.sum(-1, keepdims=True)).mean(0)

    def _probabilities(self, prediction: jax.Array) -> jax.Array:
        return (1 - self.lapse) * prediction + self.lapse / len(prediction)

    def terms(self, prediction: jax.Array, observed: Observed) -> Terms:
        probabilities = self._probabilities(prediction)
        return Terms(jnp.log(probabilities + TINY), observed["chosen"], probabilities)

    def draw(self, prediction: jax.Array, observed: Observed, key: jax.Array) -> Observed:
        return {"chosen": jax.nn.one_hot(pick(self._probabilities(prediction)[:-1], key), len(prediction))}

    def expect(self, prediction: jax.Array, observed: Observed, key: jax.Array) -> Observed:
        return {"chosen": self._probabilities(prediction)}

    def statistics(self, observed: Observed, frequencies: np.ndarray) -> Iterator[Statistic]:
        for label, share in zip(self._signal.labels, np.average(observed["chosen"], 0, frequencies), strict=True):
            yield Statistic("proportion", label, np.nan, share)
