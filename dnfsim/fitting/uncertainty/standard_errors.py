"""Standard errors from the Fisher information, and the reasons for which a parameter has none."""

from typing import Any, NamedTuple

import numpy as np

from dnfsim.fitting.search.arrow import Arrow, Inverse
from dnfsim.fitting.search.posterior import Posterior
from dnfsim.fitting.search.slopes import Local, epsilon, scatter, unbiased

ON_BOUND, NO_EFFECT, UNDETERMINED = "on a bound", "no effect on the loss: not fitted", "the data leave it open"
TOO_FEW, TOO_FEW_RUNS = "too few observations for an error", "too few runs for an error"
TANGLED = "cannot be told apart from"
_FEW_WITNESSES = 20
_MOST_OPEN = 10  # whose partners are looked for


class Errors(NamedTuple):
    """For each coordinate its standard error, or NaN and a remark.

    Attributes:
        widening: The most that simulating has widened one.
        dispersion: What the likelihood gives as that.
    """

    values: np.ndarray
    remarks: list[str]
    widening: float = 1.0
    dispersion: float = 1.0


def standard_errors(posterior: Posterior, local: Local, remarks: list[str]) -> Errors:
    """Coordinates that have a remark are held fixed."""
    space, penalty, noisy = posterior.objective.space, posterior.curvature(local.point), len(local.slopes) > 1
    free, least = np.array([not remark for remark in remarks], bool), max(10 * epsilon(), 1e-10)
    # Noise only adds to the apparent information, so what that leaves open is open whatever the number of runs.
    apparent = Inverse(local.apparent_information + penalty, free, least=least)
    least_variances = apparent.entries().diagonal()
    is_open = free & (~apparent.moving | (np.sqrt(least_variances) > (space.high - space.low) / (1 + noisy)))
    found: dict[Any, str] = dict.fromkeys(np.flatnonzero(is_open), UNDETERMINED)

    # Coordinates that share a flat direction can stand in for each other.
    tangles, names = apparent.flat(), space.names()
    for place in np.flatnonzero(is_open & apparent.moving)[:_MOST_OPEN]:
        column = apparent @ (np.arange(len(free)) == place)
        tangles.append(np.flatnonzero(column**2 > 0.9 * column[place] * least_variances))
    for tangle in tangles:
        for place in tangle:
            others = [names[other] for other in tangle[:4] if other != place]
            found[place] = f"{TANGLED} {', '.join(others)}" if others else UNDETERMINED

    variances, widening = least_variances, np.ones(len(free))
    if noisy:
        curvature = local.information + penalty
        inverse = Inverse(curvature, free, least=least)
        sampling = inverse.entries().diagonal()
        simulating = sum((inverse @ noise) ** 2 for noise in scatter(local.gradients))
        variances = sampling + simulating + _unconfirmed(local, curvature)
        mostly_noise = ~inverse.moving | (sampling > 2 * least_variances)
        found = dict.fromkeys(np.flatnonzero(mostly_noise), TOO_FEW_RUNS) | found
        widening = np.sqrt(1 + simulating / np.where(sampling > 0, sampling, 1))
    remarks = [remark or found.get(place, "") for place, remark in enumerate(remarks)]
    sound = np.array([not remark for remark in remarks], bool)
    return Errors(np.where(sound, np.sqrt(variances), np.nan), remarks, float(widening[sound].max(initial=1.0)))


def _unconfirmed(local: Local, curvature: Arrow) -> np.ndarray:
    """The variance to add where the loss itself rose clearly less than the information promised.

    That happens where the responses scatter more than the model's do. This is the sandwich estimate, move by move.
    But where a few responses made the promise, as the very fastest can, the loss's own bend is the better measure.
    """
    added, bends = np.zeros(len(local.point)), local.rises.sum(1)
    doubts = np.linalg.norm(scatter(bends), axis=0)
    for ahead, back, bend, doubt in zip(*local.moves, unbiased(bends), doubts, strict=True):
        promised, whole = ahead @ (local.information @ ahead), ahead @ (curvature @ ahead)
        if np.allclose(ahead, -back) and whole > 0 and bend + 2 * doubt < 0.8 * promised:
            confirmed = max(whole - promised + bend + doubt, whole / 10)
            scattered = whole / confirmed if local.witnesses(ahead) > _FEW_WITNESSES else 1
            added += ahead**2 * (scattered / confirmed - 1 / whole)
    return added
