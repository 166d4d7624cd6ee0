"""The cue-compensation model, fitted to what Hillenbrand et al.'s (1995) listeners heard, from 14 cues.

The output layer starts from a regression on what the untuned fields deliver. Then its weights and four of the fields'
parameters are trained together, by gradient through the dynamics. A third of the tokens are held out. A talker's
shift comes from all of that talker's tokens, without their labels: the one way in which held-out tokens are used.
"""

import dataclasses

import jax
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from scipy.special import log_softmax
from sklearn.linear_model import LogisticRegression

import dnfsim as dnf
from dnfsim.datasets.public import VOWELS
from dnfsim.models.cues.circuit import cue_value
from examples.study import effort, run

DURATION = 25  # the talker is given, so the fields need not wait for one to be identified
FIELDS = {
    "attention.kernel.excitation": (6, 18),
    "attention to transform.strength": (1, 2),
    "transform to normalised.strength": (20, 50),
    "normalised.beta": (0.5, 3),
}
LAYER = {"deciding.weights.values": (-60, 60), "heard.resting_level": (-60, 60)}


class Relay(dnf.Part):
    def output(self, now: dnf.PartMoment) -> jax.Array:
        return now.input()


def regress(cues: np.ndarray, counts: np.ndarray) -> LogisticRegression:
    tokens, vowels = np.nonzero(counts)
    return LogisticRegression(C=100, max_iter=2000).fit(cues[tokens], vowels, counts[tokens, vowels] / 20)


def surprise(activations: np.ndarray, counts: np.ndarray) -> float:
    return -(counts * log_softmax(activations, axis=1)).sum() / counts.sum()


def circuit(listener: dnf.Listener, whitening: np.ndarray) -> dnf.Network:
    """The stages from sound to rate, and an output layer that reads the cues along their principal components."""
    unused = ("working memory", "recent", "long-term memory", "categories")
    parts = {name: part for name, part in listener.network.parts.items() if name not in unused}
    links = {n: c for n, c in listener.network.connections.items() if c.source not in unused and c.target not in unused}
    component, vowel = dnf.Axis("component", len(whitening)), dnf.Categories("vowel", VOWELS)
    parts |= {
        "components": Relay((component,)),
        "heard": dnf.Field((vowel,), tau=1, resting_level=np.zeros(vowel.size)),
    }
    links |= {
        "from rate": dnf.Connection("rate", "components", cue_value(1.0, 0.0), weights=whitening),
        "from total": dnf.Connection("rate/total", "components", cue_value(0.0, 1.0), weights=whitening),
        "deciding": dnf.Connection("components", "heard", weights=np.zeros((component.size, vowel.size))),
    }
    return dnf.Network(parts, links)


def one_fit(table: pd.DataFrame, compensate: bool, steps: int) -> dict[str, float]:
    tokens = dnf.Tokens.from_table(table, category="vowel", talker="talker", exclude=["F4", *VOWELS])
    test, counts = tokens.held_out_third(), table[list(VOWELS)].to_numpy()
    cues = pd.DataFrame(tokens.values)
    cues -= cues.groupby(tokens.talkers).transform("mean") if compensate else 0
    standard = ((cues - cues[~test].mean()) / cues[~test].std()).fillna(0).to_numpy()
    scores = {
        "logistic regression": surprise(
            regress(standard[~test], counts[~test]).decision_function(standard[test]), counts[test]
        )
    }

    # Only the listener's fields and shifts are used, so it gets no true labels.
    unlabelled = dataclasses.replace(tokens, categories=np.arange(len(tokens)) % 2)
    listener = dnf.Listener.train(unlabelled if compensate else unlabelled[~test], compensate=compensate)

    def hear(model: dnf.Network, rows: np.ndarray, signal: str) -> np.ndarray:
        return dnf.sweep(model, {}, DURATION, conditions=listener.inputs(tokens[rows]), measure=signal)[signal].values

    delivered = hear(circuit(listener, np.eye(len(tokens.cues))), ~test, "components")
    spread, first = delivered.std(0), regress(delivered / delivered.std(0), counts[~test])
    variances, directions = np.linalg.eigh(np.corrcoef(delivered.T))
    model = circuit(listener, directions / np.sqrt(variances) / spread[:, None])
    model = model.set(
        dict(zip(LAYER, [(first.coef_ @ directions * np.sqrt(variances)).T, first.intercept_], strict=True))
    )
    scores["fields, untuned"] = surprise(hear(model, test, "heard"), counts[test])

    likelihood = dnf.Choices(dict(zip(VOWELS, VOWELS, strict=True)), activation="heard")
    data = dnf.Trials(table[~test], likelihood, DURATION, conditions=listener.inputs(tokens[~test]), repeats=1)
    result = dnf.fit(model, data, FIELDS | LAYER, starts=1, steps=steps, learning_rate=1e-4, errors=False)
    scores["fields, trained together"] = surprise(hear(result.model, test, "heard"), counts[test])
    scores |= {
        "training NLL, before": result.history[0] / result.observations,
        "after": np.nanmin(result.history) / result.observations,
    }
    return scores | {path: float(result.estimates[path]) for path in FIELDS}


def study(steps: int) -> pd.DataFrame:
    table = dnf.dataset("hillenbrand1995")
    table = table[table["talker"].isin(table["talker"].unique()[: effort(None, quick=3)])]
    kinds = effort({"uncompensated": False}, quick={}) | {"talker's shift": True}
    return pd.DataFrame({name: one_fit(table, compensate, steps) for name, compensate in kinds.items()})


def draw(scores: pd.DataFrame, ax: Axes) -> None:
    scores.iloc[:3].T.plot.bar(ax=ax, rot=0, ylabel="held-out NLL for a response", ylim=(0, 0.55))


if __name__ == "__main__":
    run(__doc__, "fit_vowels", study, draw, report=lambda scores: scores.round(4).to_string(), steps=effort(8, quick=1))
