"""Talkers who change, unannounced, every 10 tokens or on every token.

The listener has only the speech so far. The figure shows how far its adjustment field is from the true talker's shift,
as a share of the jump from the last talker's.
"""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

import dnfsim as dnf
from examples.other_tables import fricatives, idahoans, peterson_barney, stops
from examples.study import effort, run

TURN = 10


def in_turns(tokens: dnf.Tokens, length: int, rng: np.random.Generator) -> dnf.Tokens:
    """Each talker's tokens in random turns of that length, with the turns shuffled. What is left over is dropped."""
    owns = (rng.permutation(np.flatnonzero(tokens.talkers == name)) for name in pd.unique(tokens.talkers))
    turns = np.vstack([own[: len(own) // length * length].reshape(-1, length) for own in owns])
    return tokens[rng.permutation(turns).ravel()]


def one_split(tokens: dnf.Tokens, seed: int) -> tuple[pd.Series, pd.Series]:
    """Half of each talker's tokens are for training, so that Peterson & Barney's talkers have a whole turn left."""
    rng = np.random.default_rng(seed)
    order = rng.permutation(len(tokens))
    is_test = pd.Series(order, order).groupby([tokens.talkers[order], tokens.categories[order]]).cumcount() % 2 == 1
    train, test = tokens[np.sort(order[~is_test])], in_turns(tokens[order[is_test]], TURN, rng)
    listener = dnf.Listener.train(train)
    heard = {
        "none": dnf.Listener.train(train, compensate=False).hear(test, identify="given"),
        "speech so far": listener.hear(test, identify="running"),
        "default": listener.hear(test),
        "talker given": listener.hear(test, identify="given"),
        "a change on every token": listener.hear(in_turns(test, 1, rng), identify="running"),
    }
    true = listener.knowledge.shifts[heard["default"].talker].reshape(-1, TURN, len(tokens.cues))
    jumps = np.linalg.norm(true[1:, 0] - true[:-1, 0], axis=1)
    errors = np.linalg.norm(heard["speech so far"].adjustment.reshape(true.shape) - true, axis=2)[1:][jumps > 0]
    left = pd.Series(errors.mean(0) / jumps[jumps > 0].mean(), np.arange(TURN) + 1)
    return pd.Series({name: responses.accuracy for name, responses in heard.items()}), left


def study(splits: int) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Accuracies, and the error of the adjustment by a token's place in its turn."""
    accuracies, errors = {}, {}
    for load in (idahoans, peterson_barney, fricatives, stops)[: effort(None, quick=1)]:
        tokens = load()
        found = zip(*(one_split(tokens, seed) for seed in range(splits)), strict=True)
        accuracies[load.__name__], errors[load.__name__] = (pd.DataFrame(own).mean() for own in found)
    return pd.DataFrame(accuracies), pd.DataFrame(errors)


def draw(result: tuple[pd.DataFrame, pd.DataFrame], ax: Axes) -> None:
    result[1].plot(ax=ax, marker="o", xlabel="tokens since the change", ylabel="share of the jump left", ylim=(0, 1))


if __name__ == "__main__":
    run(
        __doc__,
        "changing_talkers",
        study,
        draw,
        report=lambda result: f"{result[0].round(3).to_string()}\n{result[1].round(2)}",
        splits=effort(4, quick=1),
    )
