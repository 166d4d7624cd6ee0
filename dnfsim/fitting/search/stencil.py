"""Where to look around a point of a noisy fit."""

from typing import Any

import numpy as np

from dnfsim.fitting.search.arrow import Arrow, Inverse
from dnfsim.fitting.search.objective import Objective
from dnfsim.fitting.search.posterior import Posterior
from dnfsim.fitting.search.slopes import Local, directions, unbiased

_SPAN, _CLOSE_SPAN = 3.0, 1.0  # standard errors that a difference reaches: where it needs runs, and where not
_FIRST_STEP, _LONGEST_STEP = 0.03, 0.3  # the same, as shares of the distance between the bounds
_REACH = 0.45  # that share, for a step along a direction that the data leave open


def after_runs(objective: Objective) -> np.ndarray:
    """A mask of the coordinates that predictions do not depend on."""
    needs_runs = objective.responses.design.likelihood.needs_runs
    return np.array([slot.is_of_population or not needs_runs(slot.path) for slot in objective.space.each()], bool)


def _widths(objective: Objective, place: np.ndarray) -> np.ndarray:
    spans = objective.space.high - objective.space.low
    return np.where(np.isfinite(spans), spans, np.maximum(np.abs(place), 1))


def steadied_curvature(posterior: Posterior, local: Local, reach: float = _REACH) -> Arrow:
    """With a prior that keeps steps along flat directions to about that share of the bounds."""
    ridge = Arrow.with_diagonal(posterior.objective.layout, (reach * _widths(local.objective, local.point)) ** -2)
    return local.apparent_information + posterior.curvature(local.point) + ridge


def moves_from(posterior: Posterior, local: Local, place: np.ndarray, cheap: np.ndarray, reach: Any) -> np.ndarray:
    """Steps to both sides that each raise the loss as much, and follow its valleys.

    Each moves one coordinate, and lets those before it make up for that. Those that need no runs come first.
    """
    objective, curvature = local.objective, steadied_curvature(posterior, local, _LONGEST_STEP / _SPAN)
    space, (shared, own), units = objective.space, objective.layout, directions(objective)
    rooms = np.array([space.high - place, place - space.low])
    roomy = rooms.min(0) > curvature.diagonal() ** -0.5
    order = sorted(range(len(units)), key=lambda i: (not cheap[units[i] > 0].all(), units[i, shared].any()))
    moves, before = np.zeros((2, *units.shape)), ~units.any(0)
    for i in order:
        lead, is_shared = units[i] > 0, units[i, shared].any()
        helpers = before & roomy & (is_shared | np.isin(np.arange(len(place)), own))
        along = units[i] - Inverse(curvature, helpers) @ (curvature @ units[i])
        span = _CLOSE_SPAN if cheap[along != 0].all() else _SPAN
        lengths = reach[i] * span / np.sqrt(np.abs(curvature @ along)[lead] + 1e-300)
        limits = np.where(along == 0, np.inf, np.where(along > 0, rooms, rooms[::-1]) / (np.abs(along) + 1e-300))
        sides = np.minimum(lengths, limits[:, shared].min(1, keepdims=True) if is_shared else limits[:, own].min(2))
        sides = np.where(sides.min(0) > 0.3 * sides.max(0), sides.min(0), sides)  # even ones cancel a valley's bend
        if is_shared:
            moves[:, i] = sides * along
        else:
            moves[:, i, own] = sides[..., None] * along[own]
        before |= lead
    return moves * np.array([1, -1])[:, None, None]


def overreach(local: Local) -> np.ndarray:
    """For each direction, how many times more the loss bent than a move should make it. A bending valley does that."""
    lengths, counts = np.linalg.norm(local.moves, axis=2), directions(local.objective).sum(1)
    bends = (unbiased(local.rises) * lengths[::-1]).sum(0) / (lengths.sum(0) + 1e-300)
    return np.maximum(bends / (_SPAN**2 / 2 * counts), 1e-3)


def first_moves(objective: Objective, place: np.ndarray) -> np.ndarray:
    """Before anything is known of the loss: along each coordinate."""
    steps = _FIRST_STEP * _widths(objective, place) * directions(objective)
    return np.array([steps, -steps])
