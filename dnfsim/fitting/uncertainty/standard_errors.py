"""Standard errors from the Fisher information, and the reasons for which a parameter has none."""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np

from dnfsim.fitting.search.objective import Objective, losses
from dnfsim.fitting.search.posterior import Posterior

ON_BOUND, NO_EFFECT, UNDETERMINED = "on a bound", "no effect on the loss: not fitted", "the data leave it open"
TOO_FEW = "too few observations for an error"
TANGLED = "cannot be told apart from"
_SPAN = 2.0  # standard errors
_LONGEST_STEP = 0.15


def _epsilon() -> float:
    return float(np.finfo(jnp.result_type(float)).eps)


class Information(NamedTuple):
    """How sharply the data fix the coordinates.

    Attributes:
        matrix: The Fisher information.
        variance: For least squares, the variance of the errors that it assumes; otherwise 1.
    """

    matrix: np.ndarray
    variance: float


def information(posterior: Posterior, point: np.ndarray, noisy: bool) -> Information:
    """The weighted products of the terms' slopes.

    Unlike the loss's own curvature, this is singular wherever two parameters do the same thing. Slopes are central
    differences, which serve any solver.

    A noisy model's slopes are noisy, and that would pass for information, most of all along the directions that have
    least. So they are taken again along the principal directions, over a few standard errors each, and the two
    factors come from different draws.
    """
    objective = posterior.objective
    space, data, count = objective.space, objective.responses, objective.count
    draw, other = objective.other_draws("slopes")
    here = objective.terms(point, objective.predict(point, [draw]))
    roots, variance, size = np.sqrt(data.frequencies[:, None] * here.expected), 1.0, 1.0
    if objective.squares:
        size = np.sqrt(np.sum((roots * data.observed["values"]) ** 2) / count) or 1.0
        residual = data.frequencies @ losses(here, True) / posterior.freedom
        variance = max(residual, (30 * _epsilon() * size) ** 2)  # a perfect fit still has rounding

    def change(move: np.ndarray, draw: int) -> np.ndarray:
        place = np.clip(point + move, space.low, space.high)
        return (roots * (objective.terms(place, objective.predict(place, [draw])).values - here.values)).ravel()

    def slopes(moves: np.ndarray, draw: int) -> np.ndarray:
        """By coordinate and term, from steps to both sides along each of the moves."""
        spans = np.clip(point + moves, space.low, space.high) - np.clip(point - moves, space.low, space.high)
        return np.linalg.solve(spans, np.nan_to_num([change(move, draw) - change(-move, draw) for move in moves]))

    # Each step is chosen to change the terms by about as much as the others do.
    wanted = np.sqrt(variance) if noisy else np.sqrt(count) * size * _epsilon() ** (1 / 3) / 2
    trials = np.diag(np.where(point + 1e-3 <= space.high, 1e-3, -1e-3))
    effects = np.nan_to_num([np.linalg.norm(change(move, draw)) / 1e-3 for move in trials], nan=np.inf)
    steps = np.clip(wanted / (effects + 1e-30), 30 * _epsilon(), 0.05 if noisy else 0.01)
    first = second = slopes(np.diag(steps), draw)
    if noisy:
        room = np.minimum(point - space.low, space.high - point)
        inside, moves = np.flatnonzero(room > steps), np.diag(steps)
        scaled = first[inside] * steps[inside, None]
        strengths, directions = np.linalg.eigh(scaled @ scaled.T / variance)
        along = directions.T * steps[inside]
        longest = (np.minimum(room[inside], _LONGEST_STEP) / (np.abs(along) + 1e-30)).min(1, initial=np.inf)
        moves[np.ix_(inside, inside)] = (
            along * np.minimum(_SPAN * np.maximum(strengths, 1e-12) ** -0.5, longest)[:, None]
        )
        first, second = slopes(moves, draw), slopes(moves, other)
    products = first @ second.T / variance
    return Information((products + products.T) / 2, variance)


def simulation_variance(objective: Objective, point: np.ndarray, variance: float) -> np.ndarray:
    """The covariance of the log likelihood's gradient that is due to simulating."""
    _, (gradients,) = objective.by_draw(point[None], objective.other_draws("variance"))
    gradients = gradients[np.isfinite(gradients).all(1)] / (2 * variance if objective.squares else 1)
    return np.atleast_2d(np.cov(gradients.T)) / len(objective.draws)


def covariance(
    curvature: np.ndarray, noise: np.ndarray, remarks: list[str], names: list[str], widths: np.ndarray
) -> tuple[np.ndarray, list[str]]:
    """The coordinates' covariance, which is NaN for any with a remark; and the remarks, with those found here.

    Args:
        curvature: The information, with that of any priors.
        noise: What `simulation_variance` gave, or zeros.
        remarks: For each coordinate, why it is held fixed, or nothing.
        names: The coordinates' names.
        widths: The distance between each one's bounds.
    """
    remarks = [
        remark or (UNDETERMINED if own <= 0 else "") for remark, own in zip(remarks, np.diag(curvature), strict=True)
    ]
    free = np.flatnonzero([not remark for remark in remarks])
    scale = np.sqrt(np.diag(curvature)[free])
    strengths, directions = np.linalg.eigh(curvature[np.ix_(free, free)] / np.outer(scale, scale))
    flat = strengths < max(10 * _epsilon(), 1e-10)
    firm = directions[:, ~flat] / scale[:, None]
    inverse = firm / strengths[~flat] @ firm.T
    inverse += inverse @ noise[np.ix_(free, free)] @ inverse

    # Coordinates that share a flat direction can stand in for each other.
    shared = np.abs(directions[:, flat] @ directions[:, flat].T)
    for place, own in enumerate(free):
        if shared[place, place] > 1e-3:
            others = [
                names[free[other]]
                for other in np.argsort(-shared[place])[:4]
                if other != place and shared[place, other] > 1e-3
            ]
            remarks[own] = f"{TANGLED} {', '.join(others)}" if others else UNDETERMINED
        elif np.sqrt(inverse[place, place]) > widths[own]:
            remarks[own] = UNDETERMINED
    result, sound = np.full(curvature.shape, np.nan), np.array([not remark for remark in remarks])
    result[np.ix_(free, free)] = inverse
    return np.where(np.outer(sound, sound), result, np.nan), remarks
