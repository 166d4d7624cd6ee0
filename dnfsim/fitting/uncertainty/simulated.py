"""Responses that a model gives: set beside the data, and refitted to see whether its parameters can be recovered."""

import dataclasses
import math
from collections.abc import Mapping, Sequence
from typing import Any

import jax
import numpy as np
import pandas as pd

from dnfsim.core.errors import ModelError, positive_count
from dnfsim.core.model import Model
from dnfsim.engine.backends import Choice
from dnfsim.engine.chunks import progress_bar
from dnfsim.fitting.data.trials import Trials
from dnfsim.fitting.fit import objective_for
from dnfsim.fitting.likelihoods.base import Observed, Statistic
from dnfsim.fitting.result import Fit
from dnfsim.fitting.search.minimise import Settings, solve
from dnfsim.fitting.search.objective import STREAMS_APART, Noise
from dnfsim.fitting.summary import report

_SIMULATED_RESPONSES = 200_000
_MOST_VALUES = 50
_TRUE_RUNS = 20  # for each response, so that simulated data are as good as from runs of their own


def predictions(result: Fit, by: Sequence[str] | str | None = None) -> pd.DataFrame:
    """The data beside the fitted model, as proportions, quantiles, densities or means. `plot.fit_check` draws it.

    Besides those of `by`, the columns are `measure`, `series`, `at` (a time or a report), `observed` and `predicted`.

    Args:
        result: A fit to `Trials`.
        by: The columns to split the rows by. By default, those that set conditions or that parameters vary with;
            one with over 50 different numbers is then cut into eighths, each labelled by its mean.
    """
    posterior, best, *_ = solution = result.live()
    objective, data = posterior.objective, posterior.objective.responses
    if data.table is None:
        raise ModelError("Predictions are set beside a table. Fit to Trials, or simulate result.model.")
    names = [data.table.name(name) for name in (data.columns if by is None else [by] if isinstance(by, str) else by)]
    numeric = data.table.numeric_columns()
    labels = pd.DataFrame(
        {name: (data.table.numbers if name in numeric else data.table.labels)(name)[data.rows] for name in names}
    )
    for name in (name for name in names if by is None and name in numeric and labels[name].nunique() > _MOST_VALUES):
        if name not in (data.table.name(own.by) for own in objective.free.values() if own.by):
            eighths = pd.qcut(labels[name], 8, labels=False, duplicates="drop")
            labels[name] = labels[name].groupby(eighths).transform("mean")
    predicted = objective.predict(best.place, solution.fresh_noise)
    copies = int(np.clip(_SIMULATED_RESPONSES // len(data.cells), 1, 200))
    simulated = objective.simulated("expect", best.place, predicted, copies)

    def described(observed: Observed, frequencies: np.ndarray, name: str) -> pd.DataFrame:
        rows = pd.DataFrame(data.design.likelihood.statistics(observed, frequencies), columns=Statistic._fields)
        return rows.rename(columns={"value": name})

    parts = []
    for label, rows in (
        labels.groupby(names, dropna=False).indices.items() if names else [((), np.arange(len(data.cells)))]
    ):
        seen = {name: own[rows] for name, own in data.observed.items()}
        made = {name: np.concatenate([own] * copies) for name, own in seen.items()}
        made |= {name: np.concatenate(own[:, rows]) for name, own in simulated.items()}
        theirs = described(made, np.tile(data.frequencies[rows], copies), "predicted")
        both = described(seen, data.frequencies[rows], "observed").merge(theirs, "left", ["measure", "series", "at"])
        where: dict[str, Any] = dict(zip(names, label if isinstance(label, tuple) else [label], strict=True))
        parts.append(both.assign(**where))
    table = pd.concat(parts, ignore_index=True)[[*names, "measure", "series", "at", "observed", "predicted"]]
    table.attrs["at"] = next(iter(result.settings["columns"]), "")
    return table


def recover(
    model: Model,
    trials: Trials,
    free: Mapping[str, Any],
    count: int = 20,
    *,
    truth: Mapping[str, tuple[float, float]] | None = None,
    backend: Choice = "auto",
    progress: bool = True,
    **settings: Any,
) -> pd.DataFrame:
    """Simulate the experiment, refit, and see whether the true values come back. `plot.recovery` draws the result.

    The trials give the conditions and the number of responses in each; the responses themselves are replaced. No
    fit starts at the truth: the first start is midway between the bounds. There is a row for each data set and
    number, with `true`, the columns of `Fit.table`, and whether the interval `covers` the truth.

    Args:
        model: The true model. The true likelihood is that of the trials.
        trials: The experiment.
        free: As for `fit`.
        count: How many data sets to simulate.
        truth: Ranges by free path, from which each data set draws true values of its own.
        backend: As in `fit`.
        progress: Whether to show a progress bar.
        settings: `starts`, `steps`, `learning_rate` and `seed`, as for `fit`.
    """
    how, objective = Settings(**settings), objective_for(model, trials, free, backend)
    data, space, rng = objective.responses, objective.space, np.random.default_rng(how.seed)
    for path in (truth or {}).keys() - {slot.name for slot in space.slots}:
        raise ModelError(f"{path} has a range in truth, but is not free.")
    # Every response is drawn by itself, so one that was counted becomes that many.
    each = np.repeat(np.arange(len(data.cells)), data.frequencies.astype(int))
    observed = jax.tree.map(lambda values: values[each], data.observed)
    data = dataclasses.replace(
        data, observed=observed, cells=data.cells[each], frequencies=np.ones(len(each)), constant=0.0
    )
    objective, tables = objective.with_data(data), []
    bounded = np.isfinite(space.high - space.low)
    midway = np.clip(
        np.where(bounded, space.low, 0.0) / 2 + np.where(bounded, space.high, 0.0) / 2, space.low, space.high
    )
    draws = (
        math.ceil(_TRUE_RUNS * np.bincount(data.cells // data.design.sharing).max() / objective.runs(Noise()))
        if data.noisy
        else 1
    )
    with progress_bar(count, "recovery", "fit", progress) as bar:
        for number in range(1, positive_count("count", count) + 1):
            true = space.origin + space.scale * space.start
            for slot in space.slots:
                if truth and slot.name in truth:
                    true[slot.places] = rng.uniform(*truth[slot.name], len(true[slot.places]))
                elif truth and slot.role == "mean" and slot.path in truth:
                    true[slot.places] = np.mean(truth[slot.path])
            place, stream = (true - space.origin) / space.scale, number * STREAMS_APART
            predicted = objective.predict(place, Noise(stream - 1, 1, draws))
            drawn = objective.simulated("draw", place, predicted, seed=int(rng.integers(2**31)))
            simulated = dataclasses.replace(data, observed=observed | {name: own[0] for name, own in drawn.items()})
            blind = objective.with_data(simulated, stream).starting_at(midway)
            result = report(solve(blind, dataclasses.replace(how, seed=how.seed + number), None, False), how)
            table = result.table.reset_index().assign(true=true[: len(result.table)], **{"data set": number})
            tables.append(table if result.converged else table.assign(remark="not converged"))
            bar.update()
    table = pd.concat(tables, ignore_index=True)
    table["covers"] = table["true"].between(table["low"], table["high"])
    return table[["data set", "parameter", "true", "estimate", "standard_error", "low", "high", "covers", "remark"]]
