"""Comparing models: information criteria and cross-validation."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from dnfsim.core.errors import ModelError, positive_count
from dnfsim.engine.chunks import progress_bar
from dnfsim.fitting.likelihoods.base import Terms
from dnfsim.fitting.result import Fit, Solution
from dnfsim.fitting.search.blocks import losses
from dnfsim.fitting.search.minimise import refit
from dnfsim.fitting.uncertainty.intervals import reweighted, units_of


def compare(fits: Mapping[str, Fit]) -> pd.DataFrame:
    """A row for each fit, by name, the lowest AIC first. They must be fits to the same responses."""
    if not isinstance(fits, Mapping):
        raise ModelError("Give the fits names: compare({'simple': first, 'full': second}).")
    kinds = {
        name: (own.settings.get("data sha256"), own.settings.get("likelihood"), own.observations)
        for name, own in fits.items()
    }
    if len(set(kinds.values())) != 1 or not all(np.isfinite(own.log_likelihood) for own in fits.values()):
        raise ModelError(f"To be compared, {', '.join(fits)} must be fits to the same table and kind of response.")
    rows = {name: (own.parameters, own.log_likelihood, own.aic, own.bic, own.converged) for name, own in fits.items()}
    table = pd.DataFrame(rows.values(), list(rows), ["parameters", "log likelihood", "AIC", "BIC", "converged"])
    return table.assign(**{f"delta {name}": table[name] - table[name].min() for name in ("AIC", "BIC")}).sort_values(
        "AIC"
    )


def cross_validate(
    result: Fit, folds: int | None = None, *, by: str | None = None, seed: int = 0, progress: bool = True
) -> pd.DataFrame:
    """The loss on rows that a refit did not see, on fresh noise. There is a row for each fold.

    `loss` is per observation, and `.attrs["loss"]` is that over all folds. One seed gives all models the same folds.

    Args:
        result: A fit to all the data. Each refit starts from it.
        folds: How many parts to split the rows into; by default 5, or with `by` one for each label.
        by: A column whose labels, such as participants, are held out whole.
        seed: For the split.
        progress: Whether to show a progress bar.
    """
    solution = result.live()
    objective, units = solution.posterior.objective, units_of(solution, by)
    data, space, count = objective.responses, objective.space, units.max() + 1
    folds = (count if by else 5) if folds is None else positive_count("folds", folds)
    if not 2 <= folds <= count:
        raise ModelError(f"There are {count} to split, so folds must be from 2 to that.")
    fold_of = units if folds == count else np.random.default_rng(seed).permutation(count)[units] % folds
    rows = []
    with progress_bar(folds, "cross-validation", "fold", progress) as bar:
        for fold in range(folds):
            held_out = fold_of == fold
            _require_training(solution, held_out)
            training = reweighted(solution, data.frequencies * ~held_out)
            place = refit(solution, training, solution.point.place, space.low, space.high).place
            terms = Terms(*(own[0] for own in objective.terms_at(place, solution.fresh_noise)))
            weights = data.frequencies * held_out
            observations = weights @ terms.weights.sum(1)
            labels = dict.fromkeys(data.table.labels(by)[data.rows[held_out]]) if by and data.table else [str(fold + 1)]
            rows.append((", ".join(labels), observations, weights @ losses(terms, objective.squares) / observations))
            bar.update()
    table = pd.DataFrame(rows, columns=["held out", "observations", "loss"]).set_index("held out")
    table.attrs["loss"] = float(np.average(table["loss"], weights=table["observations"]))
    return table


def _require_training(solution: Solution, held_out: np.ndarray) -> None:
    """A value with no training rows would stay where the held-out rows had put it."""
    objective = solution.posterior.objective
    for path, groups in objective.responses.design.cells.groups.items():
        own = groups.ravel()[objective.responses.cells]
        if (unseen := set(own[held_out]) - set(own[~held_out])) and not objective.free[path].pooled:
            label = objective.responses.variations[path].labels[min(unseen)]
            raise ModelError(
                f"{path} has a value of its own for {label!r}, all of whose rows are held out. "
                "Pool it, or split by another column."
            )
