"""The command line that the studies share."""

import argparse
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.axes import Axes

import dnfsim as dnf

Size = TypeVar("Size")


def effort(full: Size, *, quick: Size) -> Size:
    """How much of something a study uses, without `--quick` and with it."""
    return quick if "--quick" in sys.argv else full


def some_talkers(tokens: dnf.Tokens, every: int) -> dnf.Tokens:
    """All the tokens of one talker in `every`."""
    return tokens[np.isin(tokens.talkers, np.unique(tokens.talkers)[::every])]


def run(
    description: str | None,
    name: str,
    study: Callable[..., Any],
    draw: Callable[..., object],
    *,
    report: Callable[[Any], str] = lambda table: table.round(2).to_string(),
    panels: int = 1,
    **options: Any,
) -> Any:
    """Print `report(result)` and save `draw(result, *panels)`, for `result = study(**options)`.

    Each option can be changed on the command line, and is given here with its default.
    """
    parser = argparse.ArgumentParser(description=description, allow_abbrev=False)
    for option, default in options.items():
        parser.add_argument(f"--{option}", type=type(default), default=default, help="default: %(default)s")
    parser.add_argument("--out", type=Path, default=f"{name}.png", help="the figure")
    parser.add_argument("--quick", action="store_true", help="a small version, whose numbers are rough")
    chosen = vars(parser.parse_args())
    out, _ = chosen.pop("out"), chosen.pop("quick")
    result = study(**chosen)
    print(report(result))
    figure, axes = plt.subplots(1, panels, figsize=(1.6 + 3.9 * panels, 3.6), layout="constrained", squeeze=False)
    draw(result, *axes[0])
    figure.savefig(out)
    return result


def proportions(table: pd.DataFrame, ax: Axes) -> Axes:
    """Each column against the rows, which are evenly spaced whatever their labels."""
    return table.rename(index=str).plot(ax=ax, marker="o", ylim=(-0.03, 1.03), xticks=range(len(table)))
