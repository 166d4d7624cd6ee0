"""What a summary says below its table, apart from the likelihood's own remarks."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from dnfsim.core.errors import advice
from dnfsim.fitting.search.minimise import SearchResult
from dnfsim.fitting.search.objective import Objective
from dnfsim.fitting.uncertainty.standard_errors import (
    TOO_FEW_RUNS,
    Errors,
)

_NOTICEABLE = 1.2


def about_runs(found: SearchResult, errors: Errors) -> Iterator[str]:
    """If there were too few."""
    if errors.widening > _NOTICEABLE or TOO_FEW_RUNS in errors.remarks:
        widens = f": simulating makes the errors up to {errors.widening:.1f} times as wide" * (
            errors.widening > _NOTICEABLE
        )
        more = advice("Give more repeats", "Give more --repeats")
        chosen = found.solution.posterior.objective.responses.repeats is not None
        yield f"These are too few runs{widens}. {more}{', or leave the number to the fit' * chosen}."


def about_parameters(objective: Objective, values: Any, errors: Errors, spreads: dict[str, float]) -> Iterator[str]:
    """On those that were implied, pooled or linear."""
    data, space = objective.responses, objective.space
    sizes = space.split(errors.values * space.scale)
    if errors.dispersion > 1:
        yield f"Neighbouring times are alike, so the errors are made {np.sqrt(errors.dispersion):.2g} times as wide."
    for path in (path for path, own in data.implied.items() if values[path] > own.low + 1e-6 * (own.high - own.low)):
        yield f"{path} was not given, and is estimated at {values[path]:.3g}."
        if values[path] > 0.999 * data.implied[path].high:
            yield "That is the most allowed: the model misses these responses. Check its onset, pace and duration."
    for path, spread in spreads.items():
        free, name = objective.free[path], next(iter(data.variations[path].means))
        if free.within or values[name].size > 1:
            yield f"Over each {free.by}, {path} has the SD {spread:.3g} about its mean."
        else:
            mean = f"{values[name].item():.4g}" + f" +- {sizes[name].item():.3g}" * bool(np.isfinite(sizes[name]))
            yield f"Over each {free.by}, {path} has the mean {mean} and the SD {spread:.3g}."
    for path, varied in ((path, own) for path, own in data.variations.items() if own.slopes):
        yield f"{path} is given at {varied.centre}."
        own = values[path][varied.levels] if varied.labels else values[path]
        own = own + sum(np.multiply.outer(column, values[name]) for name, column in varied.slopes.items())
        beyond = (own < objective.free[path].low) | (own > objective.free[path].high)
        if count := beyond.reshape(len(own), -1).any(1).sum():
            yield f"In {count} row(s), {path} is held at a bound, and so is not linear. Try wider bounds."
