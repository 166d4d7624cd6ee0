"""Standard errors from the Fisher information, and the reasons for which a parameter has none."""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np

from dnfsim.fitting.objective import Objective, losses

ON_BOUND, NO_EFFECT, UNDETERMINED = "on a bound", "no effect on the loss: not fitted", "the data leave it open"
TANGLED = "cannot be told apart from"
_DRAWS = 16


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


def information(objective: Objective, point: np.ndarray, noisy: bool) -> Information:
    """The weighted products of the terms' slopes.

    Unlike the loss's own curvature, this is singular wherever two parameters do the same thing. Slopes are central
    differences, which serve any solver and, for a noisy model, span the small bumps in one draw's loss. The two
    factors then come from different draws, since the noise in a slope would otherwise pass for information.
    """
    space, data, draws = objective.space, objective.responses, [objective.draw + 1 + i for i in range(1 + noisy)]

    def terms(place: np.ndarray, draw: int) -> np.ndarray:
        return objective.terms(place, objective.predict(place, [draw])).values.ravel()

    here = objective.terms(point, objective.predict(point, draws[:1]))
    weights, variance, size = (data.frequencies[:, None] * here.expected).ravel(), 1.0, 1.0
    if objective.squares:
        size = np.sqrt(weights @ data.observed["values"].ravel() ** 2 / objective.count) or 1.0
        residual = data.frequencies @ losses(here, True) / max(objective.count - len(point), 1)
        variance = max(residual, (30 * _epsilon() * size) ** 2)  # a perfect fit still has rounding
    change = max(0.02, objective.count**-0.5) * np.sqrt(variance) if noisy else size * _epsilon() ** (1 / 3) / 2

    slopes = np.zeros((len(draws), len(point), len(weights)))
    for i, unit in enumerate(np.eye(len(point))):
        first = 1e-3 if point[i] + 1e-3 <= space.high[i] else -1e-3
        slope = (
            np.sqrt(weights @ (terms(point + first * unit, draws[0]) - here.values.ravel()) ** 2 / objective.count)
            / 1e-3
        )
        step = (
            np.clip(change / max(slope, 1e-30), 30 * _epsilon(), 0.05 if noisy else 0.01)
            if np.isfinite(slope)
            else 1e-4
        )
        down, up = (np.clip(point + way * step * unit, space.low, space.high) for way in (-1, 1))
        slopes[:, i] = [(terms(up, draw) - terms(down, draw)) / (up - down)[i] for draw in draws]
    products = np.nan_to_num((slopes[0] * weights) @ slopes[-1].T) / variance
    return Information((products + products.T) / 2, variance)


def simulation_variance(objective: Objective, point: np.ndarray, variance: float) -> np.ndarray:
    """The covariance of the log likelihood's gradient between draws of the noise."""
    _, gradients = objective(np.tile(point, (_DRAWS, 1)), range(objective.draw + 3, objective.draw + 3 + _DRAWS))
    gradients = gradients[np.isfinite(gradients).all(1)] / (2 * variance if objective.squares else 1)
    return np.atleast_2d(np.cov(gradients.T))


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
