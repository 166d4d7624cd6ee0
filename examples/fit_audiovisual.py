"""Four models of audiovisual b and d, fitted to each of five observers in a 5 x 5 design with each source alone too.

Every model has a support for each level of each source. The data are teaching data of the Technical University of
Denmark (course 02458), whose collectors are not named.
"""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

import dnfsim as dnf
from examples.study import effort, run

SUPPORTS = dict.fromkeys(["auditory", "visual"], np.linspace(0.1, 0.9, 5))
FREE = {f"{source}.supports": (1e-6, 1 - 1e-6) for source in SUPPORTS}
ALTERNATIVE, MODALITY = dnf.Categories("alternative", "bd"), dnf.Categories("modality", SUPPORTS)


def with_features(signal: str, parts: dict[str, dnf.Part], connections: dict[str, dnf.Connection]) -> dnf.Network:
    """Each source drives its own row of the part `features`."""
    for (name, supports), row in zip(SUPPORTS.items(), np.eye(2), strict=True):
        parts[name] = dnf.Source((ALTERNATIVE,), supports, "-+")
        connections[f"from {name}"] = dnf.Connection(
            f"{name}/{signal}", "features", weights=dnf.Weights(row, target=("modality",))
        )
    return dnf.Network(parts, connections)


def interactive_activation() -> dnf.Network:
    return with_features(
        "output",
        {
            "features": dnf.Pool((MODALITY, ALTERNATIVE), decay=0.5, rest=0, inhibition=0.2, within=("alternative",)),
            "response": dnf.Pool((ALTERNATIVE,), decay=0.5, rest=0, inhibition=0.2),
        },
        {"up": dnf.Connection("features", "response", 0.2), "down": dnf.Connection("response", "features", 0.1)},
    )


def multinomial() -> dnf.Network:
    weights = dnf.Agreement([[0, 0], [1, 1]], 1.0)
    return with_features(
        "log",
        {
            "features": dnf.BayesianPool((MODALITY, ALTERNATIVE)),
            "response": dnf.BayesianPool((ALTERNATIVE,), below=(MODALITY, ALTERNATIVE), weights=weights, prior=[0, 0]),
        },
        {
            "up": dnf.Connection("features/evidence", "response"),
            "down": dnf.Connection("response/prediction", "features/feedback"),
        },
    )


def fits(table: pd.DataFrame) -> dict[str, dnf.Fit]:
    counts, conditions = {"b": "b", "d": "d"}, {f"{source}.level": source for source in SUPPORTS}
    direct = dnf.Choices(counts, probability="response")
    luce = dnf.Choices(counts, activation="response", temperature=0.05)
    models: dict[str, tuple[dnf.Network, dnf.Choices, int, dict[str, tuple[float, float]]]] = {
        "FLMP": (dnf.flmp(SUPPORTS, "bd"), direct, 1, {}),
        "two-layer network": (dnf.two_layer_network(SUPPORTS, "bd"), direct, 1, {}),
        "interactive activation": (
            interactive_activation(),
            luce,
            20,
            {"down.strength": (0, 0.5), "likelihood.temperature": (0.005, 0.2)},
        ),
        "multinomial IA": (multinomial(), direct, 2, {"response.prior[1]": (-5, 5)}),
    }
    return {
        name: dnf.fit(
            model, dnf.Trials(table, likelihood, cycles, conditions=conditions), FREE | more, steps=effort(600, quick=5)
        )
        for name, (model, likelihood, cycles, more) in models.items()
    }


def study(observers: int) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The comparison for each observer, and each model's predictions."""
    table = dnf.dataset("audiovisual_5x5")
    results = {number: fits(table[table["observer"] == number]) for number in range(1, observers + 1)}
    shown = {(n, name): dnf.predictions(fit) for n, own in results.items() for name, fit in own.items()}
    return pd.concat({n: dnf.compare(own) for n, own in results.items()}), pd.concat(shown, names=["observer", "model"])


def report(result: tuple[pd.DataFrame, pd.DataFrame]) -> str:
    nll, aic = -result[0]["log likelihood"].unstack(0), result[0]["AIC"].unstack(0)
    table = nll.assign(parameters=result[0]["parameters"].unstack(0).max(axis=1), **{"total AIC": aic.sum(axis=1)})
    failed = list(result[0].index[~result[0]["converged"]])
    return f"Negative log likelihood, by observer:\n{table.round(2).to_string()}\nNot converged: {failed or 'none'}"


def draw(result: tuple[pd.DataFrame, pd.DataFrame], *panels: Axes) -> None:
    for ax, (name, rows) in zip(panels, result[1].query("series == 'd'").groupby("model", sort=False), strict=True):
        ax.plot([0, 1], [0, 1], color="0.7")
        ax.scatter(rows["predicted"], rows["observed"], 12, rows.index.get_level_values("observer"))
        ax.set(title=str(name), xlabel="predicted P(d)", ylabel="observed P(d)")


if __name__ == "__main__":
    run(__doc__, "fit_audiovisual", study, draw, report=report, panels=4, observers=effort(5, quick=1))
