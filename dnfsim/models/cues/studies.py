"""Sweeping and fitting a listener's fields, with the talkers given."""

from collections.abc import Mapping
from typing import Any

import jax
import pandas as pd
import xarray as xr

from dnfsim.engine.backends import Choice
from dnfsim.engine.probes import View
from dnfsim.fitting.data.observations import Observations
from dnfsim.fitting.fit import fit
from dnfsim.fitting.result import Fit
from dnfsim.models.cues.circuit import IDENTIFYING, cue_value, without
from dnfsim.models.cues.listener import Listener
from dnfsim.models.cues.tokens import Tokens
from dnfsim.sweeping.grid import sweep


def sweep_accuracy(
    listener: Listener, tokens: Tokens, grid: Mapping[str, Any], backend: Choice = "auto"
) -> xr.DataArray:
    """Accuracy on the tokens, for every combination of the values in `grid`."""
    runs = sweep(
        without(listener.network, IDENTIFYING),
        grid,
        listener.duration,
        conditions=listener.inputs(tokens),
        measure="categories",
        backend=backend,
    )
    intended = xr.DataArray(listener.categories.get_indexer(pd.Index(tokens.categories)), dims="condition")
    right = runs["categories"].fillna(0).argmax("category") == intended
    return right.where(runs["status"] == "ok").mean("condition", skipna=False).rename("accuracy")


def fit_transform(
    listener: Listener, tokens: Tokens, free: Mapping[str, tuple[float, float]], steps: int, backend: Choice = "auto"
) -> Fit:
    """Tune the fields, by gradient through their dynamics, until they give each cue plus its exact shift."""
    exact = Observations(
        {"compensated": listener.exactly_shifted(tokens)},
        listener.duration,
        measure={"compensated": _compensated},
        conditions=listener.inputs(tokens),
    )
    return fit(
        without(listener.network, IDENTIFYING), exact, free, starts=1, steps=steps, errors=False, backend=backend
    )


def _compensated(view: View) -> jax.Array:
    return cue_value(view["rate"], view["rate/total"])
