"""What a model's states hold about events such as phones, at each lag from their onsets.

All three analyses take the same arguments, which `decodability` documents.
"""

import dataclasses
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from dnfsim.analysis.linear import ridges
from dnfsim.core.errors import DataError, positive_count, suggestion
from dnfsim.core.parameters import HasArray, Numbers


@dataclasses.dataclass(frozen=True)
class _Problem:
    """Events, with their onsets and their utterances' ends as rows of all frames."""

    frames: np.ndarray
    onsets: np.ndarray
    spans: tuple[np.ndarray, np.ndarray]
    classes: np.ndarray
    held_out: np.ndarray
    lags: np.ndarray
    hop: float
    penalty: float

    @classmethod
    def of(
        cls, states: Sequence[Any], events: pd.DataFrame, lags: Any, target: str, folds: int, hop: float, penalty: float
    ) -> "_Problem":
        for column in (column for column in ("utterance", "onset", target) if column not in events):
            raise DataError(f"The events have no column {column!r}. {suggestion(column, events.columns)}")
        lengths, lags = np.array([len(each) for each in states]), np.atleast_1d(lags)
        utterances, onsets = events["utterance"].to_numpy(), np.round(events["onset"].to_numpy(float) * 1000 / hop)
        if not np.isin(utterances, np.arange(len(states))).all() or np.any(onsets > lengths[utterances]):
            raise DataError(
                f"The events do not fit the {len(states)} arrays of states. Give one array for each utterance, in the "
                f"same order, with a frame every {hop:g} ms."
            )
        if not lags.size or np.abs(lags / hop - np.round(lags / hop)).max() > 1e-6:
            raise DataError(f"Give lags in milliseconds, as multiples of the hop of {hop:g}.")
        if events[target].isna().any():
            raise DataError(f"Some events have no value in {target!r}. Leave them out.")
        if not penalty > 0:
            raise DataError(f"penalty is {penalty}. Make it more than 0.")
        held_out = utterances % positive_count("folds", folds) == np.arange(folds)[:, None]
        if folds < 2 or not held_out.any(1).all():
            raise DataError(
                "Utterance i is held out in fold i % folds. There must be 2 folds or more, each with events."
            )
        frames = np.concatenate([np.reshape(each, (len(each), -1)) for each in states])
        if not np.isfinite(frames).all():
            raise DataError("The states hold NaN or infinity.")
        ends = np.cumsum(lengths)[utterances]
        firsts, classes = ends - lengths[utterances], pd.factorize(events[target], sort=True)[0]
        return cls(frames, firsts + onsets.astype(int), (firsts, ends), classes, held_out, lags, hop, penalty)

    def at(self, lag: float) -> tuple[np.ndarray, np.ndarray]:
        """Each event's state at a lag, and whether that lies within its utterance."""
        rows = self.onsets + round(lag / self.hop)
        return self.frames[np.clip(rows, 0, len(self.frames) - 1)], (rows >= self.spans[0]) & (rows < self.spans[1])

    def trained(self, lag: float, group: Any = True) -> tuple[np.ndarray, np.ndarray]:
        """For each fold, a decoder of the other folds' events in a group."""
        values, inside = self.at(lag)
        sets = ~self.held_out & inside & group
        if not sets.any(1).all():
            raise DataError(f"At a lag of {lag:g} ms, a fold has no events to train on. Use shorter lags or more data.")
        return ridges(values, self.classes, sets, self.penalty)

    def accuracy(self, weights: np.ndarray, biases: np.ndarray, lag: float, groups: np.ndarray) -> np.ndarray:
        """By group, decoder and fold, given weights by decoder and fold."""
        values, inside = self.at(lag)
        scores = np.full((len(groups), *biases.shape[:2]), np.nan)
        for fold, rows in enumerate(self.held_out & inside):
            chosen = (values[rows] @ weights[:, fold].astype(values.dtype) + biases[:, fold, None]).argmax(-1)
            counts = groups[:, rows].sum(1, keepdims=True)
            right = groups[:, rows].astype(float) @ (chosen == self.classes[rows]).T
            scores[..., fold] = right / np.where(counts > 0, counts, np.nan)
        return scores

    def chance(self, group: Any = True) -> float:
        """The share of the commonest class."""
        classes = self.classes[np.broadcast_to(group, self.classes.shape)]
        return float(np.bincount(classes).max() / len(classes))

    def labelled(self, values: Any, coordinates: dict[str, Any]) -> xr.DataArray:
        data = xr.DataArray(np.array(values), coordinates | {"fold": np.arange(len(self.held_out))}, name="accuracy")
        for name in (name for name in coordinates if name.endswith("lag")):
            data[name].attrs["units"] = "ms"
        return data


def decodability(
    states: Sequence[HasArray],
    events: pd.DataFrame,
    lags: Numbers,
    *,
    target: str = "phone",
    folds: int = 3,
    hop: float = 10.0,
    penalty: float = 1.0,
) -> xr.DataArray:
    """The accuracy of a ridge classifier that is trained anew at each lag, by lag and fold.

    Its coordinate `chance` is the share of the commonest class. An event is left out at lags beyond its utterance.

    Args:
        states: For each utterance, an array with the frames first: acoustics, or what `frame_states` gives.
        events: A table, such as `phone_table` gives, with each event's `utterance` (its place in the list), its
            `onset` in seconds, and the target.
        lags: In milliseconds from the onset.
        target: The column to decode, such as `"phone"` or `"place"`.
        folds: Utterance `i` is held out in fold `i % folds`.
        hop: The milliseconds from one frame to the next.
        penalty: Of the ridge, on units that are standardised within the training set.
    """
    problem = _Problem.of(states, events, lags, target, folds, hop, penalty)
    everything = np.ones((1, len(events)), bool)
    scores = []
    for lag in problem.lags:
        weights, biases = problem.trained(lag)
        scores.append(problem.accuracy(weights[None], biases[None], lag, everything)[0, 0])
    return problem.labelled(scores, {"lag": problem.lags}).assign_coords(chance=problem.chance())


def temporal_generalisation(
    states: Sequence[HasArray],
    events: pd.DataFrame,
    lags: Numbers,
    *,
    target: str = "phone",
    folds: int = 3,
    hop: float = 10.0,
    penalty: float = 1.0,
) -> xr.DataArray:
    """The accuracy of each lag's decoder at every lag, by `training lag`, `test lag` and fold."""
    problem = _Problem.of(states, events, lags, target, folds, hop, penalty)
    everything = np.ones((1, len(events)), bool)
    weights, biases = map(np.array, zip(*map(problem.trained, problem.lags), strict=True))
    scores = np.stack([problem.accuracy(weights, biases, lag, everything)[0] for lag in problem.lags], axis=1)
    coordinates = {"training lag": problem.lags, "test lag": problem.lags}
    return problem.labelled(scores, coordinates).assign_coords(chance=problem.chance())


def context_generalisation(
    states: Sequence[HasArray],
    events: pd.DataFrame,
    lags: Numbers,
    by: str,
    *,
    target: str = "phone",
    folds: int = 3,
    hop: float = 10.0,
    penalty: float = 1.0,
) -> xr.DataArray:
    """The accuracy of decoders that are trained in one context and tested in each, at the same lag.

    The contexts are the values in the column `by`, such as `"position"`; select the events first to leave out rare
    ones. The dimensions are `trained on`, `tested on`, `lag` and `fold`. `chance` is the accuracy of always naming
    the commonest class of the one context in the other.
    """
    problem = _Problem.of(states, events, lags, target, folds, hop, penalty)
    if by not in events:
        raise DataError(f"The events have no column {by!r}. {suggestion(by, events.columns)}")
    numbers, contexts = pd.factorize(events[by], sort=True)
    groups, scores = numbers == np.arange(len(contexts))[:, None], []
    for context, group in zip(contexts, groups, strict=True):
        if (problem.held_out & group).any(1).sum() < 2:
            raise DataError(f"Too few utterances have events whose {by} is {context}. Leave those events out.")
    for lag in problem.lags:
        weights, biases = map(np.array, zip(*(problem.trained(lag, group) for group in groups), strict=True))
        scores.append(problem.accuracy(weights, biases, lag, groups))
    commonest = [np.bincount(problem.classes[group]).argmax() for group in groups]
    chance = [[np.mean(problem.classes[group] == guess) for group in groups] for guess in commonest]
    coordinates = {"trained on": np.asarray(contexts), "tested on": np.asarray(contexts), "lag": problem.lags}
    data = problem.labelled(np.transpose(scores, (2, 1, 0, 3)), coordinates)
    return data.assign_coords(chance=(("trained on", "tested on"), chance))
