"""The likelihood of a choice and its reaction time: the first passage of a threshold."""

import dataclasses
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Literal, Self

import jax
import jax.numpy as jnp
import numpy as np
from jax.scipy.stats import norm

from dnfsim.core.errors import DataError, ModelError, advice
from dnfsim.core.model import Flow, Model, first_moment
from dnfsim.core.parameters import Accepts, Parameter, parameter
from dnfsim.engine.probes import ProbeLike
from dnfsim.engine.run import Run
from dnfsim.fitting.likelihoods.base import TINY, Likelihood, Observed, Responses, Statistic, Terms, options_of, pick
from dnfsim.io.cells import Table

QUANTILES = (0.1, 0.3, 0.5, 0.7, 0.9)
_MILLISECONDS = {"ms": 1.0, "s": 1000.0}
_NO_NOISE = 1e-12
_OVERSHOOT = 0.5826  # looking only at the steps acts like a threshold this many noise SDs higher (Siegmund 1985)


def _has_white_noise(model: Model) -> bool:
    return isinstance(model, Flow) and bool(jax.eval_shape(lambda: model.noise(first_moment(model))))


class ReactionTimes(Likelihood):
    """Which option's activation first reaches a threshold, and when.

        RT = non_decision + ms_per_unit (time of the crossing) + normal noise

    A noisy activation may cross and come back between two steps. Each run therefore responds at each step with
    the probability that a Brownian bridge would have crossed. That removes the bias of a finite step, and makes
    choices and times change smoothly with the parameters. A run that never crosses keeps its probability: the
    densities are not scaled up to make good for it.

    Args:
        response: The column of responses.
        rt: The column of reaction times.
        activation: A signal on an axis of `Categories`, or a dict from each response to a signal or function with
            one number.
        threshold: The level to reach, for all options or for each.
        options: The responses, if they are only some of the signal's labels, or if the signal has no labels. Or
            a dict from the table's responses to the signal's labels.
        unit: `"ms"` or `"s"`, for the column of times and the deadline. The parameters are always in ms.
        deadline: A number, or a column. A trial with no response and no time above 0, or with a time from the
            deadline on, is censored: all that counts is that no response came before the deadline.
        ms_per_unit: The milliseconds in one unit of the model's time.
        non_decision: The mean time outside the decision.
        non_decision_sd: Its standard deviation. Less than about two thirds of a step has no effect.
        between_steps: Whether a crossing between two steps counts. By default it does for white noise, as in a field,
            and not for a pool or a discrete model. Without it, the times are those that `ThresholdTime` gives.
        contaminant: The share of trials with any response, at any time up to the deadline or the longest time.
    """

    response: str
    rt: str
    _: dataclasses.KW_ONLY
    activation: Accepts[ProbeLike | Mapping[str, Any]]
    threshold: Parameter = parameter()
    options: Sequence[str] | Mapping[Any, str] | None = None
    unit: Literal["ms", "s"] = "ms"
    deadline: Any = None
    ms_per_unit: Parameter = parameter(1.0, "positive")
    non_decision: Parameter = parameter(0.0)
    non_decision_sd: Parameter = parameter(0.0, "non-negative")
    between_steps: bool | None = None
    contaminant: Parameter = parameter(0.02, "probability")

    def columns(self) -> list[str]:
        return [self.response, self.rt]

    def read(self, table: Table, model: Model) -> tuple[Self, Responses]:
        if self.unit not in _MILLISECONDS:
            raise ModelError(f"unit is {self.unit!r}. Give 'ms' or 's'.")
        options, factor = options_of(self.activation, self.options, model), _MILLISECONDS[self.unit]
        if self.threshold.shape not in ((), (len(options.labels),)):
            raise ModelError(f"Give one threshold, or one for each of {', '.join(options.labels)}.")
        chosen, times = options.numbers(table, self.response), factor * table.numbers(self.rt)
        limit = table.numbers(self.deadline) if isinstance(self.deadline, str) else self.deadline
        deadline = np.broadcast_to(np.inf if limit is None else np.nan_to_num(factor * limit, nan=np.inf), len(times))
        self._check_units(times[times > 0], deadline[np.isfinite(deadline)])
        censored = (times >= deadline) | (np.isfinite(deadline) & (chosen < 0) & ~(times > 0))
        left_out = {
            "a negative RT": (times < 0) & ~censored,
            "a missing response": (chosen < 0) & ~censored,
            "a missing RT": np.isnan(times) & ~censored,
        }
        times = np.where(censored, deadline, times)
        usable = times[~np.any(list(left_out.values()), 0)]
        span = np.where(np.isfinite(deadline), deadline, usable.max(initial=1.0))
        observed = {"chosen": np.maximum(chosen, 0), "rt": times, "censored": censored, "span": span}
        between = _has_white_noise(model) if self.between_steps is None else self.between_steps
        ready = dataclasses.replace(self, activation=options, options=None, deadline=None, between_steps=between)
        return ready, Responses(observed | {"limited": np.isfinite(deadline)}, left_out)

    def _check_units(self, times: np.ndarray, deadlines: np.ndarray) -> None:
        if not times.size:
            return
        median, other = np.median(times), "s" if self.unit == "ms" else "ms"
        if not 20 <= median <= 1e5:
            raise DataError(
                f"The median of {self.rt!r} is {median / _MILLISECONDS[self.unit]:g} {self.unit}. "
                f"Are they in {other}? Then say " + advice(f"unit='{other}'.", f"--rt-unit {other}.")
            )
        if np.any((deadlines < median / 20) | (deadlines > 100 * times.max())):
            raise DataError(f"The deadline is far from every time in {self.rt!r}. Give it in {self.unit} too.")

    def duration(self, observed: Observed, model: Model) -> float:
        return float(observed["rt"].max() / self.ms_per_unit)

    def request(self) -> dict[str, Any]:
        return {"record": {"options": self.activation}}

    def predict(self, runs: Run) -> dict[str, jax.Array]:
        """The probability of each option's being first to cross, half a step before each time and after the last."""
        gaps = jnp.moveaxis(self.threshold - runs["options"], 0, -1)  # by step, option and run
        if len(gaps) < 3:
            raise ModelError("Reaction times need a duration of at least two steps.")
        # Second differences leave out the drift, and so measure what the noise adds in one step.
        variances = jnp.diff(gaps, 2, axis=0).var(-1, keepdims=True) / 2 + _NO_NOISE

        def step(waiting: jax.Array, here: tuple[jax.Array, ...]) -> tuple[jax.Array, jax.Array]:
            higher = 0.0 if self.between_steps else _OVERSHOOT * jnp.sqrt(here[2])
            before, after, variance = jax.nn.relu(here[0] + higher), here[1] + higher, here[2]
            crosses = jnp.exp(-2 * before * jax.nn.relu(after) / variance)
            still_waiting = waiting * jax.lax.reduce_prod(1 - crosses, (0,))
            responds = (waiting - still_waiting)[None] * crosses / (crosses.sum(0, keepdims=True) + _NO_NOISE)
            late = before / (before + jnp.abs(after) + _NO_NOISE)
            # A quadratic spline shares the crossing between three times, with the same variance wherever it falls.
            spline = jnp.stack([(1 - late) ** 2 / 2, 0.5 + late * (1 - late), late**2 / 2])
            return still_waiting, (responds[None] * spline).mean(-1)

        steps = gaps[:-1], gaps[1:], jnp.concatenate([variances[:1], variances])
        _, shares = jax.lax.scan(jax.checkpoint(step, prevent_cse=False), jnp.ones(gaps.shape[-1]), steps)
        masses = sum((jnp.pad(shares[:, i], [(i, 2 - i), (0, 0)]) for i in range(3)), jnp.zeros(()))
        return {"masses": masses.T, "step": runs.times[0, 1] - runs.times[0, 0]}

    def _timing(self, prediction: dict[str, jax.Array]) -> tuple[jax.Array, jax.Array]:
        """The mean RT for a crossing at each step, and the standard deviation around it."""
        step = self.ms_per_unit * prediction["step"]
        # The spline has added a variance of its own.
        variance = jnp.maximum(self.non_decision_sd**2 - step**2 / 4, step**2 / 4)
        return self.non_decision + step * (np.arange(prediction["masses"].shape[-1]) - 0.5), jnp.sqrt(variance)

    def terms(self, prediction: dict[str, jax.Array], observed: Observed) -> Terms:
        masses, (means, sd) = prediction["masses"], self._timing(prediction)
        z = (observed["rt"] - means) / sd
        density = (masses[observed["chosen"]] * jnp.exp(-(z**2) / 2)).sum() / (sd * np.sqrt(2 * np.pi))
        answered = (1 - self.contaminant) * density + self.contaminant / (len(masses) * observed["span"])
        # The small share keeps one late trial from costing without limit where no run is that slow.
        later = jnp.maximum(1 - (masses.sum(0) * norm.cdf(z)).sum(), 0) + 1e-6
        return Terms(jnp.log(jnp.where(observed["censored"], (1 - self.contaminant) * later, answered) + TINY))

    def draw(self, prediction: dict[str, jax.Array], observed: Observed, key: jax.Array) -> Observed:
        masses, (means, sd) = prediction["masses"], self._timing(prediction)
        keys = jax.random.split(key, 3)
        chosen, step = jnp.divmod(pick(masses.ravel(), keys[0]), masses.shape[1])
        time = jnp.where(chosen < len(masses), means[step] + sd * jax.random.normal(keys[1]), jnp.inf)
        stray, which, when = jax.random.uniform(keys[2], (3,))
        time = jnp.where(stray < self.contaminant, when * observed["span"], time)
        chosen = jnp.where(stray < self.contaminant, (which * len(masses)).astype(int), chosen % len(masses))
        limit = jnp.where(
            observed["limited"], observed["span"], jnp.where(jnp.isinf(time), means[-1] + 3 * sd, jnp.inf)
        )
        return {"chosen": chosen, "rt": jnp.minimum(time, limit), "censored": time >= limit}

    def statistics(self, observed: Observed, frequencies: np.ndarray) -> Iterator[Statistic]:
        answered = ~observed["censored"]
        own = {label: answered & (observed["chosen"] == i) for i, label in enumerate(self.activation.labels)}
        for label, rows in (own | ({} if answered.all() else {"no response": ~answered})).items():
            yield Statistic("proportion", label, np.nan, frequencies[rows].sum() / frequencies.sum())
        for measure, rows in ({"RT (ms)": answered} | {f"RT of {k} (ms)": v for k, v in own.items()}).items():
            if frequencies[rows].sum() >= len(QUANTILES):
                times = np.quantile(observed["rt"][rows], QUANTILES, weights=frequencies[rows], method="inverted_cdf")
                for quantile, time in zip(QUANTILES, times.tolist(), strict=True):
                    yield Statistic(measure, f"{quantile:.0%}", np.nan, time)

    def remarks(self, predictions: dict[str, np.ndarray], observed: Observed) -> list[str]:
        never = 1 - predictions["masses"].sum((1, 2)).mean()
        reach = self.non_decision + self.ms_per_unit * predictions["step"][0] * (predictions["masses"].shape[-1] - 2)
        late = int((observed["rt"] > reach + 2 * self.non_decision_sd).sum())
        remarks = [f"{observed['censored'].sum()} trials are censored at the deadline."] * bool(
            observed["censored"].any()
        )
        remarks += [f"{never:.1%} of the model's runs never reach the threshold."] * bool(never >= 0.005)
        return remarks + [
            f"{late} trials outlast the runs, which end at {reach:.0f} ms. Try a longer duration."
        ] * bool(late)
