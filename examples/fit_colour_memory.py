"""A noisy working-memory field, fitted to the colour reports of Bays, Catalao & Husain (2009).

Each location holds a peak over hue, and all share one pool of inhibition. The cue reads out its own location, and the
others weakly. Set size is only the number of colours shown. The fit is to the errors, with the other colours drawn at
random, whereas the mixture model beside it is fitted to each set size and knows each trial's other colours.
"""

import numpy as np
import pandas as pd
import scipy.optimize
from matplotlib.axes import Axes
from scipy.special import softmax
from scipy.stats import circstd, vonmises

import dnfsim as dnf
from examples.study import effort, run

HUE, LOCATION = dnf.Axis("hue", 36, circular=True, bounds=(-np.pi, np.pi), unit="rad"), dnf.Axis("location", 6)
DURATION, SIZES = 30, (1, 2, 4, 6)
SHOWN = {size: np.arange(LOCATION.size) < size for size in SIZES}
FREE = {
    "seeing.strength": (2, 15),
    "memory.noise.strength": (0.1, 10),
    "memory.kernel.excitation": (0, 15),
    "crowding.strength": (-6, 0),
    "confusion.strength": (0, 1),
    "likelihood.temperature": (0.02, 1),
    "likelihood.sd": (0.11, 0.4),
}


def model() -> dnf.Network:
    nothing, axes = np.zeros(LOCATION.size), (LOCATION, HUE)
    kernel, noise = dnf.GaussKernel(0.25, 6, over=("hue",)), dnf.Noise(2, width=0.25, over=("hue",))
    return dnf.Network(
        {
            "display": dnf.GaussInput(axes, position=nothing, width=0.3, amplitude=nothing, over=("hue",), offset=10),
            "memory": dnf.Field(axes, tau=4, resting_level=-3, beta=2, kernel=kernel, noise=noise),
            "report": dnf.Field((HUE,), tau=2, resting_level=0),
        },
        {
            "seeing": dnf.Connection("display", "memory", 7),
            "crowding": dnf.Connection("memory", "memory", -0.5, sum_over=("location", "hue")),
            "cue": dnf.Connection("memory", "report", weights=dnf.Weights(SHOWN[1], source=("location",))),
            "confusion": dnf.Connection("memory", "report", 0.2, weights=dnf.Weights(~SHOWN[1], source=("location",))),
        },
    )


def colours(count: int, seed: int) -> np.ndarray:
    """Displays, turned so that the target's hue is 0."""
    return np.random.default_rng(seed).uniform(-np.pi, np.pi, (count, LOCATION.size)) * ~SHOWN[1]


def wrapped(angles: np.ndarray) -> np.ndarray:
    return (angles + np.pi) % (2 * np.pi) - np.pi


def mixture(errors: np.ndarray, others: np.ndarray) -> dict[str, float]:
    """Bays et al.'s mixture of reports of the target, reports of another colour, and guesses."""

    def shares(x: np.ndarray) -> np.ndarray:
        return softmax([0, x[1] if others.size else -np.inf, x[2]])

    def surprise(x: np.ndarray) -> float:
        swaps = vonmises.pdf(errors[:, None] - others, np.exp(x[0])).mean(1) if others.size else 0
        target, swap, guess = shares(x)
        return -np.log(target * vonmises.pdf(errors, np.exp(x[0])) + swap * swaps + guess / (2 * np.pi)).mean()

    best = scipy.optimize.minimize(surprise, [2.0, -2.0, -2.0], method="Nelder-Mead")
    return {
        "error SD": circstd(errors),
        "swap rate": shares(best.x)[1],
        "mixture's NLL": best.fun,
        "trials": len(errors),
    }


def study(repeats: int) -> tuple[dnf.Fit, pd.DataFrame]:
    table = dnf.dataset("bays2009")[:: effort(1, quick=40)].copy()
    table["error"] = wrapped((table["response"] - table["target"]).to_numpy())
    data = dnf.Trials(
        table,
        dnf.Reports("error", activation="report", temperature=0.15, sd=0.15),
        DURATION,
        conditions={"display.amplitude": ("set_size", SHOWN)},
        items={"display.position": colours(repeats, 0)},
        repeats=repeats,
    )
    result = dnf.fit(model(), data, FREE, starts=4, steps=effort(150, quick=2), errors=effort(True, quick=False))

    rng, displays, rows = np.random.default_rng(1), colours(effort(4000, quick=200), 1), {}
    temperature, sd = (result.estimates[f"likelihood.{name}"] for name in ("temperature", "sd"))
    for size in SIZES:
        own = table[table["set_size"] == size]
        others = own.filter(like="non_target").to_numpy()[:, : size - 1] - own[["target"]].to_numpy()
        rows[size, "people"] = mixture(own["error"].to_numpy(), others)
        shown = result.model.set({"display.amplitude": SHOWN[size]})
        final = dnf.sweep(shown, {"display.position": displays}, DURATION, measure="report", seed=size)["report"].values
        reports = HUE.sites[(final / temperature + rng.gumbel(size=final.shape)).argmax(1)]
        rows[size, "field"] = mixture(wrapped(reports + rng.vonmises(0, sd**-2, len(reports))), displays[:, 1:size])
    return result, pd.DataFrame(rows).T.rename_axis(["set size", ""])


def report(result: tuple[dnf.Fit, pd.DataFrame]) -> str:
    fit, table = result
    people = table.xs("people", level=1)
    reference = np.average(people["mixture's NLL"], weights=people["trials"])
    scores = f"NLL for a trial: the field {fit.loss / fit.observations:.3f}, the mixture {reference:.3f}"
    return f"{fit}\n\n{scores}\n{table[['error SD', 'swap rate']].unstack().round(3)}"


def draw(result: tuple[dnf.Fit, pd.DataFrame], *panels: Axes) -> None:
    for ax, (size, rows) in zip(panels, dnf.predictions(result[0]).groupby("set_size"), strict=True):
        dnf.plot.fit_check(rows.drop(columns="set_size"), ax).set(
            title=f"set size {size:g}", xlabel="error (rad)", ylim=(0, 2)
        )


if __name__ == "__main__":
    run(__doc__, "fit_colour_memory", study, draw, report=report, panels=4, repeats=effort(500, quick=4))
