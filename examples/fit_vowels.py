"""The cue-compensation model, fitted to what Hillenbrand et al.'s (1995) listeners heard, from 14 cues.

The output layer starts from a regression on what the untuned fields deliver. Then its weights and the fields'
parameters are trained together, by gradient through the dynamics. A third of the tokens are held out. A talker's shift
is the paper's, from all of that talker's tokens without their labels: the one way in which held-out tokens are used.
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
from dnfsim.models.cues.circuit import IDENTIFYING, cue_value, without
from examples.study import effort, run

DURATION = 25  # the talker is given, so the fields need not wait for one to be identified
LISTENERS = 20
FIELDS: dict[str, tuple[float, float] | dnf.Free] = {
    # From -10 to 10, the adjustment is the shift. Its two ends can scale that, or move every cue that is present.
    "stored shifts centre.span[0]": (-12, -3),
    "stored shifts centre.span[1]": (3, 12),
    "attention.kernel.excitation": (6, 18),
    "attention to transform.strength": (1, 2),
    "transform to normalised.strength": (20, 50),
    "normalised.beta": (0.5, 3),
}


class Relay(dnf.Part):
    def output(self, now: dnf.PartMoment) -> jax.Array:
        return now.input()


def regress(cues: np.ndarray, counts: np.ndarray, variance: float) -> LogisticRegression:
    """With a normal prior of that variance on each weight."""
    tokens, vowels = np.nonzero(counts)
    return LogisticRegression(C=variance, solver="newton-cg").fit(cues[tokens], vowels, counts[tokens, vowels])


def surprise(activations: np.ndarray, counts: np.ndarray) -> float:
    return -(counts * log_softmax(activations, axis=1)).sum() / counts.sum()


def best_variance(cues: np.ndarray, counts: np.ndarray) -> float:
    """By cross-validation within the training tokens."""
    folds = np.random.default_rng(0).permutation(len(cues)) % 4 == np.arange(4)[:, None]

    def loss(variance: float) -> float:
        return sum(
            surprise(regress(cues[~f], counts[~f], variance).decision_function(cues[f]), counts[f]) for f in folds
        )

    return min([0.15, 0.5, 1.5, 5], key=loss)


def circuit(listener: dnf.Listener, whitening: np.ndarray) -> dnf.Network:
    """The stages from sound to rate, and an output layer that reads the cues along their principal components."""
    fields = without(listener.network, [*IDENTIFYING, "categories", "adjustment rate"])
    component, vowel = dnf.Axis("component", len(whitening)), dnf.Categories("vowel", VOWELS)
    parts = {"components": Relay((component,)), "heard": dnf.Field((vowel,), tau=1, resting_level=np.zeros(vowel.size))}
    parts["bias"], none = dnf.ArrayInput((vowel,), np.zeros(vowel.size)), np.zeros((component.size, vowel.size))
    links = {
        "from rate": dnf.Connection("rate", "components", cue_value(1.0, 0.0), weights=whitening),
        "from total": dnf.Connection("rate/total", "components", cue_value(0.0, 1.0), weights=whitening),
        "deciding": dnf.Connection("components", "heard", weights=none),
        "learned": dnf.Connection("components", "heard", weights=none),
        "learned bias": dnf.Connection("bias", "heard"),
    }
    return dnf.Network(fields.parts | parts, fields.connections | links)


def study(steps: int) -> tuple[pd.DataFrame, dnf.Fit]:
    """NLL for a response, on training and on held-out tokens."""
    table = dnf.dataset("hillenbrand1995")
    table = table[table["talker"].isin(table["talker"].unique()[: effort(None, quick=3)])]
    tokens = dnf.Tokens.from_table(table, category="vowel", talker="talker", exclude=["F4"])
    test, counts = tokens.held_out_third(), table[list(VOWELS)].to_numpy()
    # Only the listener's fields and shifts are used, so it gets no true labels.
    listener = dnf.Listener.train(dataclasses.replace(tokens, categories=np.arange(len(tokens)) % 2), rule="paper")

    def hear(model: dnf.Network, signal: str) -> np.ndarray:
        return dnf.sweep(model, {}, DURATION, conditions=listener.inputs(tokens), measure=signal)[signal].values

    complete = ~np.isnan(tokens.values).any(1)
    sets = {"training": ~test, "held out": test, "held out, no cue missing": test & complete}

    def scores(activations: np.ndarray) -> dict[str, float]:
        return {name: surprise(activations[own], counts[own]) for name, own in sets.items()}

    delivered = hear(circuit(listener, np.eye(len(tokens.cues))), "components")
    spread = delivered[~test].std(0)
    cues = delivered / spread
    variance = best_variance(cues[~test], counts[~test]) if effort(True, quick=False) else 5
    weak, first = (regress(cues[~test], counts[~test], each) for each in (100 / LISTENERS, variance))

    variances, directions = np.linalg.eigh(np.corrcoef(cues[~test].T))
    model = circuit(listener, directions / np.sqrt(variances) / spread[:, None])
    start = (first.coef_ @ directions * np.sqrt(variances)).T
    model = model.set({"deciding.weights.values": start, "heard.resting_level": first.intercept_})

    def prior(change: jax.Array) -> jax.Array:
        return -((start + change) ** 2) / (2 * variance * variances[:, None])

    # Bounds set the search's scale. Only a change of the layer can have bounds as tight as the fields' own.
    free = FIELDS | {"learned.weights.values": dnf.Free(-3, 3, prior=prior), "bias.values": dnf.Free(-3, 3)}
    likelihood = dnf.Choices(dict(zip(VOWELS, VOWELS, strict=True)), activation="heard")
    data = dnf.Trials(table[~test], likelihood, DURATION, conditions=listener.inputs(tokens[~test]), repeats=1)
    result = dnf.fit(model, data, free, starts=1, steps=steps, learning_rate=0.005, errors=False)
    rows = {
        "untuned fields": scores(weak.decision_function(cues)),
        "with a prior": scores(first.decision_function(cues)),
        "trained through": scores(hear(result.model, "heard")),
    }
    return pd.DataFrame(rows).T, result


def report(found: tuple[pd.DataFrame, dnf.Fit]) -> str:
    scores, result = found
    values = "\n".join(f"{path}: {np.round(result.estimates[path], 3)}" for path in FIELDS)
    return f"{scores.round(4)}\n{str(result).splitlines()[0]}\n{values}"


def draw(found: tuple[pd.DataFrame, dnf.Fit], left: Axes, right: Axes) -> None:
    found[0].plot.bar(ax=left, rot=0, ylabel="NLL for a response", ylim=(0, 0.45))
    dnf.plot.loss_curve(found[1], right)


if __name__ == "__main__":
    run(__doc__, "fit_vowels", study, draw, report=report, panels=2, steps=effort(400, quick=2))
