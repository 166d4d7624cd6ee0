"""`dnfsim demo`: the cue-compensation model on Peterson & Barney's vowels, swept and fitted."""

from pathlib import Path
from typing import Any

import click
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.figure import Figure

from dnfsim import plot
from dnfsim.cli.command import Report
from dnfsim.cli.cues import scores
from dnfsim.core.errors import DnfsimError
from dnfsim.datasets.vowels import peterson_barney
from dnfsim.engine.backends import Choice
from dnfsim.fitting.result import Fit
from dnfsim.io.atomic import require_writable
from dnfsim.io.results import write_png
from dnfsim.models.cues.categorisation import Categorisation
from dnfsim.models.cues.listener import Identify, Listener
from dnfsim.models.cues.studies import fit_transform, sweep_accuracy
from dnfsim.models.cues.tokens import Tokens
from dnfsim.plot.cues import circuit_figure, cue_space

_CREDIT = "Vowels measured by Peterson & Barney (1952): first repetition for training, second for testing."
_IDENTIFY: tuple[Identify, ...] = ("block", "running", "given")
_WORDS = {"none": "none", "given": "talker given", "block": "default", "running": "speech so far"}
_GRID = {"transform.resting_level": np.linspace(-18, -4, 8), "transform.kernel.excitation": np.linspace(0, 21, 8)}
_POOR_START = {"transform.resting_level": -5.0, "transform.beta": 0.7, "normalised.resting_level": -1.5}
_BOUNDS = {"transform.resting_level": (-16, -4), "transform.beta": (0.5, 4), "normalised.resting_level": (-12, -1)}


def run_demo(out: Path, seed: int, backend: Choice) -> Report:
    """Run the demonstration, and save its figures in `out`."""
    try:
        out.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise DnfsimError(f"Cannot make the folder {out}: {error.strerror}. Choose another with --out.") from None
    require_writable(out / "figure.png")
    plt.switch_backend("agg")

    rows: list[dict[str, Any]] = []
    for cues in (("f0", "F1", "F2", "F3"), ("F1", "F2")):
        click.echo(f"Hearing log {', '.join(cues)} with and without compensation", err=True)
        train, test = _split(cues)
        listener = Listener.train(train, backend=backend)
        heard = {
            "none": Listener.train(train, compensate=False, backend=backend).hear(
                test, identify="given", backend=backend
            )
        }
        heard |= {identify: listener.hear(test, identify=identify, backend=backend) for identify in _IDENTIFY}
        rows += [{"cues": list(cues), "talker": way, **scores(responses)} for way, responses in heard.items()]

    # What follows uses the last listener, for F1 and F2, and tunes on training tokens alone.
    sample = train[np.random.default_rng(seed).permutation(len(train))]
    click.echo("Sweeping the transform field", err=True)
    swept = sweep_accuracy(listener, sample[:100], _GRID, backend)
    click.echo("Fitting three field parameters from a poor start", err=True)
    mistuned = listener.set(_POOR_START)
    fitted = fit_transform(mistuned, sample[:24], _BOUNDS, steps=200, backend=backend)
    tuned = listener.set(fitted.estimates)
    before, after = (model.hear(test, identify="given", backend=backend).accuracy for model in (mistuned, tuned))

    figures = {
        "fields.png": circuit_figure(listener, test[-1], "F2"),
        "vowel_space.png": _vowel_spaces({_WORDS[way]: heard[way] for way in ("none", "block", "given")}),
        "sweep.png": _sweep_figure(swept),
        "loss.png": _loss_figure(fitted),
    }
    for name, figure in figures.items():
        write_png(figure, out / name)
        plt.close(figure)

    data = {
        "data": _CREDIT,
        "results": rows,
        "sweep": {"grid": {path: list(v) for path, v in _GRID.items()}, "accuracy": swept.to_numpy().tolist()},
        "fit": {
            "start": _POOR_START,
            "estimates": {path: float(value) for path, value in fitted.estimates.items()},
            "loss_before": fitted.history[0],
            "loss": fitted.loss,
            "accuracy_before": before,
            "accuracy": after,
        },
        "figures": [str(out / name) for name in figures],
        "backend": fitted.settings["backend"],
        "backend_reason": fitted.settings["backend_reason"],
    }
    text = [
        _CREDIT,
        _table(rows),
        f"Sweep of {' x '.join(_GRID)}: {swept.size} settings,\n"
        f"with accuracy from {swept.min():.2f} to {swept.max():.2f} on 100 training tokens.",
        f"Fit through the dynamics: {fitted}\nTest accuracy on F1 and F2 went from {before:.3f} to {after:.3f}.",
        f"Figures in {out}: {', '.join(figures)}",
    ]
    return data, "\n\n".join(text)


def _split(cues: tuple[str, ...]) -> tuple[Tokens, Tokens]:
    vowels = peterson_barney()
    tokens = Tokens.from_table(vowels, category="vowel", talker="talker", cues=cues, log=True)
    return tokens[vowels["repetition"] == 1], tokens[vowels["repetition"] == 2]


def _table(rows: list[dict[str, Any]]) -> str:
    table = pd.DataFrame(rows)
    table["cues"] = table["cues"].str.join(" ")
    table["talker_identification"] = table["talker_identification"].where(table["talker"].isin(["block", "running"]))
    table["talker"] = table["talker"].map(_WORDS)
    table.columns = pd.Index(["log cues", "compensation", "accuracy", "probabilistic", "exact shift", "talker right"])
    return table.to_string(index=False, float_format="{:.3f}".format, na_rep="")


def _vowel_spaces(heard: dict[str, Categorisation]) -> Figure:
    figure, axes = plt.subplots(1, len(heard), figsize=(13, 4.6), sharex=True, sharey=True, layout="constrained")
    for ax, (title, responses) in zip(axes, heard.items(), strict=True):
        f1, f2 = responses.cues_by_stage()["compensated"].T
        cue_space(f2, f1, responses.tokens.categories, ax)
        ax.set(title=f"Compensation: {title}. {responses.accuracy:.1%} right", xlabel="F2 (Hz)", xscale="log")
    axes[0].set(ylabel="F1 (Hz)", yscale="log", xlim=(3900, 500), ylim=(1400, 180))
    for axis, ticks in ((axes[0].xaxis, [600, 1000, 2000, 3000]), (axes[0].yaxis, [200, 300, 500, 800, 1200])):
        axis.set_ticks(ticks, labels=map(str, ticks))
        axis.set_ticks([], minor=True)
    figure.suptitle("Test vowels as the normalised fields hold them (data: Peterson & Barney 1952)")
    return figure


def _sweep_figure(swept: xr.DataArray) -> Figure:
    figure, ax = plt.subplots(layout="constrained")
    plot.sweep_map(swept, ax).set_title("Accuracy on 100 training tokens, talker given")
    return figure


def _loss_figure(fitted: Fit) -> Figure:
    figure, ax = plt.subplots(layout="constrained")
    plot.loss_curve(fitted, ax).set(title="Fitting the fields", ylabel="squared error of compensated cues (SD²)")
    return figure
