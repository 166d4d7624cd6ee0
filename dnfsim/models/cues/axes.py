"""The axes of the cue model's fields. Cues arrive in standard deviations, so these serve any table."""

import dataclasses

import numpy as np

from dnfsim.core.axes import Axis

REACH = 4.0
"""How far a cue or a shift may lie from 0, with its whole peak inside the field."""

VALUE = Axis("value", 101, bounds=(-5, 5), unit="SD")
HEARD = Axis("heard", 41, bounds=(-5, 5), unit="SD")  # coarser, because the transform has the square of it
SHIFT = Axis("shift", 41, bounds=(-5, 5), unit="SD")
CONTEXT_SHIFT = dataclasses.replace(SHIFT, name="context shift")
EXPECTED = dataclasses.replace(SHIFT, name="expected")
COMPENSATED = Axis("compensated", 81, bounds=(-10, 10), unit="SD")

SHIFT_WIDTH = 0.6
"""The width of the bump that stands for a shift."""


def bumps(axis: Axis, positions: np.ndarray, width: float) -> np.ndarray:
    """A Gaussian of height 1 at each position, with the sites as a new last dimension."""
    return np.exp(-0.5 * ((axis.sites - positions[..., None]) / width) ** 2)


def shares(patterns: np.ndarray) -> np.ndarray:
    """Patterns along the last dimension, each scaled to a sum of 1. Where there is none, all is 0."""
    return np.nan_to_num(patterns / np.maximum(patterns.sum(-1, keepdims=True), 1e-30))
