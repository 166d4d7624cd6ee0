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
    Otherwise they are mean residuals from each category's expected value, as random effects: a shift that rests on
    few tokens is drawn towards 0.
    """
    groups = [categories * (rule == "residual"), *factors]
    edges = np.cumsum([0, *(group.max() + 1 for group in groups)])
    design = scipy.sparse.csr_array(
        scipy.sparse.hstack([scipy.sparse.identity(g.max() + 1, format="csr")[g] for g in groups])
    )
    effects, influence = np.zeros((edges[-1], values.shape[1])), np.zeros(values.shape)
    for cue, own in enumerate(values.T):
        present = ~np.isnan(own)
        effects[:, cue], counts = _effects(design[present], own[present], edges, random=rule == "residual")
        influence[present, cue] = (rule == "residual") / counts[edges[1] + factors[0][present]]
    shifts = np.split(-effects, edges[1:-1])[1:]
    return [each - each[factor].mean(0) for each, factor in zip(shifts, factors, strict=True)], influence


def _effects(design: Any, values: np.ndarray, edges: np.ndarray, random: bool) -> tuple[np.ndarray, np.ndarray]:
    """Least squares, and the number of values behind each effect. A random one also gets some that are 0.

    How many is the ratio of the residuals' variance to the effects', which are estimated in turn with them.
    """
    products, sums = design.T @ design, design.T @ values
    real = products.diagonal()
    zeros = np.where(random & (np.arange(edges[-1]) >= edges[1]), 1.0, _NO_PULL)
    for _ in range(_ROUNDS if random else 1):
        counts = real + zeros
        effects = scipy.sparse.linalg.spsolve((products + scipy.sparse.diags(zeros)).tocsc(), sums)
        freedom = len(values) - (real / counts).sum()
        variance = ((values - design @ effects) ** 2).sum() / max(freedom, 1) + _LEAST_VARIANCE
        for own in map(slice, edges[1:-1], edges[2:]):
            repeated = real[own] > 1  # one value cannot tell an effect from a residual
            spread = (effects[own] ** 2 + variance / counts[own]) @ repeated / max(repeated.sum(), 1)
            zeros[own] = variance / (spread + _NO_PULL)
    return effects, counts


def left_out(values: np.ndarray, shifts: np.ndarray, categories: np.ndarray, influence: np.ndarray) -> np.ndarray:
    """Each token's shift as its talker's other tokens would give it, as a test token gets it."""
    shifted = pd.DataFrame(values + shifts)
    residuals = np.nan_to_num(shifted - shifted.groupby(categories).transform("mean"))
    return np.where(influence < 1, shifts + residuals * influence / np.maximum(1 - influence, 1e-9), 0.0)
