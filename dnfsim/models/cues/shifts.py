"""What to add to each cue for a talker or a context. Values are by token and cue, with NaN where one is missing."""

import dataclasses
from collections.abc import Sequence
from typing import Any, Literal

import numpy as np
import pandas as pd
import scipy

from dnfsim.models.cues.axes import COMPENSATED, REACH, SHIFT_WIDTH, bumps, shares

Rule = Literal["residual", "paper"]

_ROUNDS = 12  # of estimating the shifts and the variances in turn
_POOLED_TOKENS = 5  # how many tokens' worth of the common variance a category's own begins with
_LEAST_VARIANCE = 1e-4
_NO_PULL = 1e-8  # only settles what the data leave open


@dataclasses.dataclass(frozen=True)
class StoredShifts:
    """Hebbian weights whose centres of mass are shifts.

    Attributes:
        weights: By talker or context, cue and site of `COMPENSATED`. Each pattern sums to 1.
        zero: For each cue, the centre that stands for no shift.
        limit: The greatest shift that each cue can get.
    """

    weights: np.ndarray
    zero: Any = 0.0
    limit: Any = REACH

    @classmethod
    def of(cls, shifts: np.ndarray) -> "StoredShifts":
        """With one bump for each shift."""
        return cls(shares(bumps(COMPENSATED, shifts, SHIFT_WIDTH)))

    @property
    def wanted(self) -> np.ndarray:
        """The shifts, were there no limit."""
        return self.weights @ COMPENSATED.sites - self.zero

    @property
    def values(self) -> np.ndarray:
        """The shifts."""
        return np.clip(self.wanted, -self.limit, self.limit)

    @property
    def neutral(self) -> np.ndarray:
        """The pattern for no shift, by cue and site."""
        return self.of(np.broadcast_to(self.zero, self.weights.shape[1])).weights


def estimate(
    values: np.ndarray, categories: np.ndarray, factors: Sequence[np.ndarray], rule: Rule
) -> tuple[list[np.ndarray], np.ndarray]:
    """The shifts of each factor, such as talker and context, and the share that each value has in its talker's.

    By the paper's rule they come from a regression on the factors, so a talker's mean moves to the population's.
    Otherwise they are what is left beside each category's expected value, in a random-effects model: values of a
    tight category count for more, and a shift that rests on few is drawn towards 0.
    """
    groups = [categories * (rule == "residual"), *factors]
    edges = np.cumsum([0, *(group.max() + 1 for group in groups)])
    design = scipy.sparse.hstack([scipy.sparse.eye_array(g.max() + 1, format="csr")[g] for g in groups], format="csr")
    effects, influence = np.zeros((edges[-1], values.shape[1])), np.zeros(values.shape)
    for cue, own in enumerate(values.T):
        present = ~np.isnan(own)
        given = design[present], own[present]
        if rule == "paper":
            effects[:, cue] = _solve(*given, np.ones(present.sum()), np.full(edges[-1], _NO_PULL))[0]
        else:
            effects[:, cue], weights, precisions = _random_effects(*given, categories[present], edges)
            influence[present, cue] = weights / precisions[edges[1] + factors[0][present]]
    shifts = np.split(-effects, edges[1:-1])[1:]
    return [each - each[factor].mean(0) for each, factor in zip(shifts, factors, strict=True)], influence


def _solve(design: Any, values: np.ndarray, weights: np.ndarray, pulls: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Weighted least squares with each effect pulled towards 0, and the precision of each given the others."""
    weighted = design.T.multiply(weights[None])
    normal = weighted @ design + scipy.sparse.diags_array(pulls)
    return scipy.sparse.linalg.spsolve(normal.tocsc(), weighted @ values), normal.diagonal()


def _random_effects(
    design: Any, values: np.ndarray, categories: np.ndarray, edges: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    weights, pulls = np.ones(len(values)), np.where(np.arange(edges[-1]) < edges[1], _NO_PULL, 1.0)
    effects, precisions = _solve(design, values, weights, pulls)
    for _ in range(_ROUNDS):
        squares = (values - design @ effects) ** 2 + design @ (1 / precisions)
        sums, counts = np.bincount(categories, squares), np.bincount(categories)
        variances = (sums + _POOLED_TOKENS * squares.mean()) / (counts + _POOLED_TOKENS)
        weights = 1 / (variances[categories] + _LEAST_VARIANCE)
        for own in map(slice, edges[1:-1], edges[2:]):
            pulls[own] = 1 / np.mean(effects[own] ** 2 + 1 / precisions[own])
        effects, precisions = _solve(design, values, weights, pulls)
    return effects, weights, precisions


def left_out(values: np.ndarray, shifts: np.ndarray, categories: np.ndarray, influence: np.ndarray) -> np.ndarray:
    """Each token's shift as its talker's other tokens would give it, as a test token gets it."""
    shifted = pd.DataFrame(values + shifts)
    residuals = np.nan_to_num(shifted - shifted.groupby(categories).transform("mean"))
    return np.where(influence < 1, shifts + residuals * influence / np.maximum(1 - influence, 1e-9), 0.0)
