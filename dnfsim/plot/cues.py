"""Pictures of the cue-compensation model."""

from collections.abc import Sequence
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogFormatter

from dnfsim.engine.simulate import simulate
from dnfsim.io.labelled import to_xarray
from dnfsim.models.cues.categorisation import Categorisation
from dnfsim.models.cues.listener import Listener
from dnfsim.models.cues.tokens import Tokens
from dnfsim.plot.fields import activation_map, profile


def circuit_figure(listener: Listener, token: Tokens, cue: str) -> Figure:
    """One cue's fields as the listener hears a single token from a given talker."""
    network = listener.network.set({path: values[0] for path, values in listener.inputs(token).items()})
    fields = to_xarray(simulate(network, listener.duration)).isel(cue=listener.cues.index(cue))
    figure, axes = plt.subplots(2, 3, figsize=(12, 6.5), layout="constrained")
    for ax, name in zip(axes[0], ("input", "attention", "working memory"), strict=True):
        activation_map(fields[name], ax)
    end = fields.isel(time=-1)
    profile(end["adjustment"], axes[1, 0])
    activation_map(end["transform"], axes[1, 1])
    profile(end["normalised"], axes[1, 2])
    figure.suptitle(f"{cue} of '{token.categories[0]}' by talker {token.talkers[0]}", parse_math=False)
    return figure


def cue_space(x: np.ndarray, y: np.ndarray, categories: np.ndarray, ax: Axes | None = None) -> Axes:
    """Tokens by two cues, with each category's name at its centre."""
    ax = ax or plt.gca()
    for name, points in pd.DataFrame({"x": x, "y": y}).groupby(categories, sort=False):
        ax.scatter(points["x"], points["y"], s=10, alpha=0.6, linewidths=0)
        centre = points.median()
        ax.text(centre["x"], centre["y"], str(name), ha="center", va="center", weight="bold", parse_math=False)
    return ax


def cue_histograms(
    responses: Categorisation, cue: str | None = None, categories: Sequence[Any] | None = None
) -> Figure:
    """One cue of two categories, as it was heard and as the normalised field held it.

    Args:
        responses: From `Listener.hear`.
        cue: By default the one that, compensated, best separates the first and the last of the categories.
        categories: By default the two that were most often taken for each other.
    """
    tokens = responses.tokens
    categories = _most_confused(responses) if categories is None else categories
    masks = tokens.of_categories(categories)
    after = _separations(responses.compensated, masks)
    column = int(np.nan_to_num(after).argmax()) if cue is None else tokens.column(cue)
    stages = {stage: values[:, column] for stage, values in responses.cues_by_stage().items()}
    drawn = pd.Series(np.concatenate([values[mask] for values in stages.values() for mask in masks])).dropna()
    low, high = (drawn.min(), drawn.max()) if drawn.nunique() > 1 else (1, 2)
    is_wide = tokens.log and high > 5 * low
    edges = (np.geomspace if is_wide else np.linspace)(low, high, 31)

    figure = Figure(figsize=(6, 4.5), layout="constrained")
    axes = figure.subplots(2, sharex=True, sharey=True)
    for ax, (stage, values), apart in zip(
        axes, stages.items(), (_separations(tokens.values, masks), after), strict=True
    ):
        bars = [ax.stairs(np.histogram(values[mask], edges)[0], edges, fill=True, alpha=0.55) for mask in masks]
        separation = f": d\N{PRIME} = {apart[column]:.2f}" if np.isfinite(apart[column]) else ""
        ax.set(title=stage + separation, ylabel="tokens")
    for label in axes[0].legend(bars, list(map(str, categories)), frameon=False).get_texts():
        label.set_parse_math(False)
    axes[1].set_xlabel(tokens.cues[column], parse_math=False)
    if is_wide:
        axes[1].set_xscale("log")
        axes[1].xaxis.set(major_formatter=LogFormatter(), minor_formatter=LogFormatter(minor_thresholds=(2, 0.6)))
    return figure


def _most_confused(responses: Categorisation) -> list[Any]:
    """Among those with tokens, by how much of the output each takes from the other."""
    shares = pd.DataFrame(responses.shares, columns=responses.categories).groupby(responses.tokens.categories).mean()
    taken = shares.reindex(columns=shares.index, fill_value=0.0).to_numpy()
    both = np.triu(taken + taken.T + 1, 1)
    return list(shares.index[np.unique(np.unravel_index(both.argmax(), both.shape))])


def _separations(values: np.ndarray, masks: Sequence[np.ndarray]) -> np.ndarray:
    first, last = (pd.DataFrame(values[mask]) for mask in (masks[0], masks[-1]))
    return ((first.mean() - last.mean()).abs() / ((first.var() + last.var()) / 2) ** 0.5).to_numpy()
