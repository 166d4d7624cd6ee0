"""Pictures of the cue-compensation model."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from dnfsim.engine.simulate import simulate
from dnfsim.io.labelled import to_xarray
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
