"""Steps of Fisher scoring for a noisy model, each tried on the loss itself."""

import dataclasses
from typing import Any, NamedTuple

import numpy as np

from dnfsim.fitting.likelihoods.base import Terms
from dnfsim.fitting.search.arrow import Inverse
from dnfsim.fitting.search.objective import Noise
from dnfsim.fitting.search.optimiser import Point, newton_step
from dnfsim.fitting.search.posterior import Posterior
from dnfsim.fitting.search.slopes import Local, measure, scatter, totals, unbiased
from dnfsim.fitting.search.stencil import after_runs, moves_from, steadied_curvature

_MOST_ROUNDS = 16


class Plan(NamedTuple):
    """A step to the minimum; what it should gain, and what noise alone would promise; and the error of simulating."""

    step: np.ndarray
    gain: float
    luck: float
    error: float
    inverse: Inverse
    low: np.ndarray
    high: np.ndarray


class Try(NamedTuple):
    """A step; how much it raises the loss with its penalty, in nats; and the objective's value there, if known."""

    step: np.ndarray
    rise: np.ndarray
    total: float | None = None


def plan_step(posterior: Posterior, local: Local, gradient: np.ndarray, low: np.ndarray, high: np.ndarray) -> Plan:
    curvature, space = steadied_curvature(posterior, local), local.objective.space
    whole = gradient + posterior.penalty(local.point[None])[1][0]
    step, inverse = newton_step(local.point, whole, curvature, low, high)
    # The jackknife takes out only the first order of the bias, so a part of that counts as an error.
    noises = np.vstack([scatter(local.gradients), (unbiased(local.gradients) - local.gradients[0]) / 3])
    shifts, variances = np.array([inverse @ noise for noise in noises]), inverse.entries().diagonal()
    implied = local.objective.responses.implied
    shares = space.split((shifts**2).sum(0) / np.where(variances > 0, variances, 1))
    errors = [np.sqrt(own.mean()) for name, own in shares.items() if name not in implied]
    if not errors:  # only the loss is asked for
        errors.append(np.linalg.norm(scatter(local.nats(local.here))) / 2)
    return Plan(
        step, -step @ (whole + curvature @ step / 2), np.sum(shifts * noises) / 2, max(errors), inverse, low, high
    )


def _tried(posterior: Posterior, local: Local, plan: Plan, factor: float, noise: Noise) -> Try:
    """A multiple of the planned step. If that leaves a bending valley, a second step goes back down its side."""
    objective, found = local.objective, []
    step = factor * plan.step
    for _ in range(2):
        places = np.array([local.point, np.clip(local.point + step, plan.low, plan.high)])
        step, terms = places[1] - places[0], objective.terms_at(places[1], noise)
        rise = local.nats(terms) - local.nats(local.here) + np.diff(posterior.penalty(places)[0])
        found.append(Try(step, rise, totals(objective, terms)[0]))
        if not np.isfinite(rise).all():
            break
        astray = local.along_slopes(terms.values[0] - local.here.values[0]) - local.apparent_information @ step
        back = plan.inverse @ astray
        if back @ astray < 0.2:
            break
        step = step - back
    return min(found, key=lambda own: own.rise[0])


def checked(posterior: Posterior, local: Local, plan: Plan, noise: Noise) -> tuple[Try, bool]:
    """As much of a short step as the loss itself allows, and whether little can be left after it."""
    for factor in (1, 0.4, 0.15):
        found = _tried(posterior, local, plan, factor, noise)
        if np.isfinite(found.rise).all():
            gain, doubt = -float(unbiased(found.rise)), min(float(np.linalg.norm(scatter(found.rise))), 2 * plan.luck)
            if gain > -0.1 - doubt:
                return found, gain < 0.1 or (factor == 1 and gain < 1.5 * plan.gain + 0.1 + doubt)
    return Try(0 * plan.step, 0 * found.rise, totals(local.objective, local.here)[0]), True


def downhill(posterior: Posterior, local: Local, noise: Noise, high: np.ndarray) -> Try | None:
    """The best of some steps along the planned one, and of those that were measured; if it gains anything."""
    space = local.objective.space
    plan = plan_step(posterior, local, local.gradients[0], space.low, high)
    best = _tried(posterior, local, plan, 1, noise)
    for factor in (2, 4, 8, 16) if best.rise[0] < -0.7 * plan.gain else (0.4, 0.15, 0.05):
        found = _tried(posterior, local, plan, factor, noise)
        if best.rise[0] < 0 and not found.rise[0] < best.rise[0]:
            break
        best = found
    moves = local.moves.reshape(-1, len(plan.step))
    costs = posterior.penalty(np.vstack([local.point, local.point + moves]))[0]
    rises = local.rises[0].ravel() + costs[1:] - costs[0]
    inside = (local.point + moves <= high).all(1)
    best = min([best, *map(Try, moves[inside], rises[inside, None])], key=lambda own: own.rise[0])
    return best if best.rise[0] < -0.3 else None


def within(posterior: Posterior, local: Local, noise: Noise, start: np.ndarray, low: Any, high: Any) -> Point:
    """The minimum in a smaller box, on the noise of a finished fit."""
    objective, start = posterior.objective, np.clip(start, low, high)
    curvature, cheap = steadied_curvature(posterior, local), after_runs(objective)
    place = start + newton_step(start, curvature @ (start - local.point), curvature, low, high)[0]
    reach = np.ones(local.moves.shape[1])
    for _ in range(_MOST_ROUNDS):
        local = measure(
            posterior, np.clip(place, low, high), moves_from(posterior, local, place, cheap, reach), noise, cheap
        )
        total = totals(objective, local.here)[0]
        if not np.isfinite(total):
            break
        plan = plan_step(posterior, local, local.gradients[0], low, high)
        taken, whole = checked(posterior, local, plan, noise)
        place, total = local.point + taken.step, taken.total
        if whole and plan.gain < 0.5 + 3 * plan.luck:
            break
    return Point(place, posterior.from_total(total, place), np.zeros_like(place))


def shift(posterior: Posterior, other: Posterior, local: Local, start: np.ndarray, high: np.ndarray) -> np.ndarray:
    """How far the minimum moves if the responses count as often as in `other`. It needs no further runs."""
    here, space = Terms(*(own[:1] for own in local.here)), posterior.objective.space
    old, new = (
        dataclasses.replace(local, objective=own.objective, here=here, slopes=local.slopes[:1])
        for own in (posterior, other)
    )
    inside = (start > space.low) & (start < high)  # elsewhere the gradient is no error, but a push against the bound
    # Rows that are held out take their information with them. That of a resample differs only by chance.
    fewer = (other.objective.responses.frequencies <= posterior.objective.responses.frequencies).all()
    curvature, change = (
        steadied_curvature(posterior, new if fewer else old),
        new.gradients[0] - inside * old.gradients[0],
    )
    return newton_step(start, change, curvature, space.low, high)[0]
