"""The command line that the simulated studies share."""

import argparse
from collections.abc import Callable
from pathlib import Path

import matplotlib.pyplot as plt
import pandas as pd
from matplotlib.axes import Axes


def run(
    description: str | None, name: str, study: Callable[[int], pd.DataFrame], label: Callable[[Axes], object]
) -> None:
    """Print a study's summary, and plot each of its columns against its index."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--participants", type=int, default=300)
    parser.add_argument("--out", type=Path, default=f"{name}.png", help="the figure")
    options = parser.parse_args()
    summary = study(options.participants)
    print(summary.round(2))
    figure, ax = plt.subplots(figsize=(5.5, 3.6), layout="constrained")
    label(summary.rename(index=str).plot(ax=ax, marker="o", ylim=(-0.03, 1.03), xticks=range(len(summary))))
    figure.savefig(options.out)
