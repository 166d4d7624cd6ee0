"""Additive against multiplicative integration, in Massaro's design of 7 vowel steps by 7 tone steps and four words.

His Mandarin data are not public, so each model is fitted to what the other predicts, with 14 free supports. FLMP
multiplies its sources. The two-layer network adds them, and cannot give any of four responses more than a half.
"""

import itertools

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from scipy.special import expit

import dnfsim as dnf
from examples.study import effort, run

MODELS = {"FLMP": dnf.flmp, "two-layer network": dnf.two_layer_network}
RESPONSES: dict[str, dict[str, str] | list[str]] = {
    "four": {"i, rising": "++", "i, falling": "+-", "u, rising": "-+", "u, falling": "--"},
    "two": ["u", "i"],
}
CELLS = pd.DataFrame(itertools.product(range(1, 8), repeat=2), columns=["vowel.level", "tone.level"])
LISTENER = {"vowel": expit(np.linspace(-4, 4, 7)), "tone": expit(np.linspace(-3, 3, 7))}


def predict(model: dnf.Model) -> np.ndarray:
    return dnf.sweep(model, {}, 1, conditions=dict(CELLS), measure="response")["response"].values


def study(steps: int) -> dict[tuple[str, str], tuple[np.ndarray, np.ndarray]]:
    """By the number of responses and the model that made the data: those data, and the other model's best fit."""
    results = {}
    for (count, responses), (maker, fitted) in itertools.product(RESPONSES.items(), itertools.permutations(MODELS)):
        data = predict(MODELS[maker](LISTENER, responses))
        start = MODELS[fitted](dict.fromkeys(LISTENER, np.linspace(0.3, 0.7, 7)), responses)
        free = {f"{source}.supports": (1e-3, 1 - 1e-3) for source in LISTENER}
        best = dnf.fit(
            start, dnf.Observations({"response": data}, 1, conditions=dict(CELLS)), free, steps=steps, errors=False
        )
        results[count, maker] = data, predict(best.model)
    return results


def report(results: dict[tuple[str, str], tuple[np.ndarray, np.ndarray]]) -> str:
    rows = {key: [np.sqrt(np.mean((data - fit) ** 2)), data.max(), fit.max()] for key, (data, fit) in results.items()}
    table = pd.DataFrame(rows, ["RMSD of the other's fit", "highest in the data", "highest in the fit"]).T
    return table.rename_axis(["responses", "data from"]).round(3).to_string()


def draw(results: dict[tuple[str, str], tuple[np.ndarray, np.ndarray]], *panels: Axes) -> None:
    for ax, count in zip(panels, RESPONSES, strict=True):
        data, fit = (values[:, 0].reshape(7, 7) for values in results[count, "FLMP"])
        for tone in range(7):
            ax.plot(range(1, 8), data[:, tone], "o", range(1, 8), fit[:, tone], "-", color=f"C{tone}")
        ax.set(
            title=f"{count} responses", xlabel="vowel step (a colour for each tone step)", ylabel="P(first response)"
        )
    panels[0].legend(panels[0].lines[:2], ["FLMP", "two-layer network, fitted"], frameon=False)


if __name__ == "__main__":
    run(__doc__, "integration", study, draw, report=report, panels=2, steps=effort(400, quick=100))
