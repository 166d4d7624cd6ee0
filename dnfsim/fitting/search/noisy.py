"""The finish of a noisy fit: Fisher scoring on fresh noise each round, with more runs until they hardly matter."""

import dataclasses
import math
from typing import Any, NamedTuple

import numpy as np
from tqdm.auto import tqdm

from dnfsim.engine.devices import footprint
from dnfsim.fitting.search.arrow import Arrow, Inverse
from dnfsim.fitting.search.checkpoint import Checkpoint
from dnfsim.fitting.search.implied import without_needless
from dnfsim.fitting.search.objective import GROUPS, Noise, Objective
from dnfsim.fitting.search.optimiser import Point, newton_step
from dnfsim.fitting.search.posterior import Posterior
from dnfsim.fitting.search.slopes import Local, directions, measure, scatter, totals, unbiased

FIRST_ROUND = 10
"""The stream of noise that it takes. Those before it are for other uses."""
_SPAN, _CLOSE_SPAN = 3.0, 1.0  # standard errors that a difference reaches: where it needs runs, and where not
_FIRST_STEP, _LONGEST_STEP = 0.03, 0.3  # shares of the distance between the bounds
_REACH = 0.45  # the same, for a step along a direction that the data leave open
_AIM, _ENOUGH = 0.12, 0.3  # the error of simulating, as a share of that of sampling
_MOST_NOISE = 0.2  # in the information
_CHEAP, _MOST_WORK = 4.5e9, 4e11  # numbers updated in a round: up to the first it goes for the aim
_MOST_RUNS = 2**21
_OVERHEAD = 8  # what a step costs beside the state's own numbers
_GROWTH = 16


class Stage(NamedTuple):
    """All that a round begins with, as a checkpoint keeps it.

    Attributes:
        high: The upper bounds.
        reach: For each direction, the share of the usual length that its moves have.
        turn: The number of rounds so far.
        spent: Those of them after which the runs were not raised.
        was_near: Whether any has found the minimum near.
        stalls: How many in a row have found it far, and yet no way down.
        needed: The square of the last round's error of simulating, times its draws, if it was near the minimum.
        history: What is minimised, at the start of each.
    """

    place: np.ndarray
    moves: np.ndarray
    reach: np.ndarray
    high: np.ndarray
    spreads: Any
    used: Any
    has_mattered: np.ndarray
    history: Any = ()
    draws: Any = 1
    turn: Any = 0
    spent: Any = 0
    was_near: Any = False
    stalls: Any = 0
    needed: Any = 0.0


class Finish(NamedTuple):
    """Where the rounds ended. `point` has what is minimised there on the last one's noise, and `total` the loss."""

    posterior: Posterior
    point: Point
    total: float
    local: Local
    noise: Noise
    stage: Stage
    converged: bool


class _Plan(NamedTuple):
    """A step to the minimum; what it should gain, and what noise alone would promise; and the error of simulating."""

    step: np.ndarray
    gain: float
    luck: float
    error: float
    inverse: Inverse
    low: np.ndarray
    high: np.ndarray


def after_runs(objective: Objective) -> np.ndarray:
    """A mask of the coordinates that predictions do not depend on."""
    needs_runs = objective.responses.design.likelihood.needs_runs
    return np.array([slot.is_of_population or not needs_runs(slot.path) for slot in objective.space.each()], bool)


def _widths(objective: Objective, place: np.ndarray) -> np.ndarray:
    widths = objective.space.high - objective.space.low
    return np.where(np.isfinite(widths), widths, np.maximum(np.abs(place), 1))


def _curvature(posterior: Posterior, local: Local, reach: float) -> Arrow:
    """With a prior that keeps steps along flat directions to about that share of the bounds."""
    ridge = Arrow.with_diagonal(posterior.objective.layout, (reach * _widths(local.objective, local.point)) ** -2)
    return local.apparent_information + posterior.curvature(local.point) + ridge


def _moves(posterior: Posterior, local: Local, place: np.ndarray, cheap: np.ndarray, reach: Any) -> np.ndarray:
    """Steps to both sides that each raise the loss as much, and follow its valleys.

    Each moves one coordinate, and lets those before it make up for that. Those that need no runs come first.
    """
    objective, curvature = local.objective, _curvature(posterior, local, _LONGEST_STEP / _SPAN)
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


def _overreach(local: Local) -> np.ndarray:
    """For each direction, how many times more the loss bent than a move should make it. A bending valley does that."""
    lengths, counts = np.linalg.norm(local.moves, axis=2), directions(local.objective).sum(1)
    bends = (unbiased(local.rises) * lengths[::-1]).sum(0) / (lengths.sum(0) + 1e-300)
    return np.maximum(bends / (_SPAN**2 / 2 * counts), 1e-3)


def _plan(posterior: Posterior, local: Local, gradient: np.ndarray, low: np.ndarray, high: np.ndarray) -> _Plan:
    curvature, space = _curvature(posterior, local, _REACH), local.objective.space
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
    return _Plan(
        step, -step @ (whole + curvature @ step / 2), np.sum(shifts * noises) / 2, max(errors), inverse, low, high
    )


class _Try(NamedTuple):
    """A step; how much it raises the loss with its penalty, in nats; and the objective's value there, if known."""

    step: np.ndarray
    rise: np.ndarray
    total: float | None = None


def _tried(posterior: Posterior, local: Local, plan: _Plan, factor: float, noise: Noise) -> _Try:
    """A multiple of the planned step. If that leaves a bending valley, a second step goes back down its side."""
    objective, found = local.objective, []
    step = factor * plan.step
    for _ in range(2):
        places = np.array([local.point, np.clip(local.point + step, plan.low, plan.high)])
        step, terms = places[1] - places[0], objective.terms(places[1], *objective.predictions(places[1:], noise))
        rise = local.nats(terms) - local.nats(local.here) + np.diff(posterior.penalty(places)[0])
        found.append(_Try(step, rise, totals(objective, terms)[0]))
        if not np.isfinite(rise).all():
            break
        astray = local.along_slopes(terms.values[0] - local.here.values[0]) - local.apparent_information @ step
        back = plan.inverse @ astray
        if back @ astray < 0.2:
            break
        step = step - back
    return min(found, key=lambda own: own.rise[0])


def _checked(posterior: Posterior, local: Local, plan: _Plan, noise: Noise) -> tuple[_Try, bool]:
    """As much of a short step as the loss itself allows, and whether little can be left after it."""
    for factor in (1, 0.4, 0.15):
        found = _tried(posterior, local, plan, factor, noise)
        if np.isfinite(found.rise).all():
            gain, doubt = -float(unbiased(found.rise)), min(float(np.linalg.norm(scatter(found.rise))), 2 * plan.luck)
            if gain > -0.1 - doubt:
                return found, gain < 0.1 or (factor == 1 and gain < 1.5 * plan.gain + 0.1 + doubt)
    return _Try(0 * plan.step, 0 * found.rise, totals(local.objective, local.here)[0]), True


def _downhill(posterior: Posterior, local: Local, noise: Noise, high: np.ndarray) -> _Try | None:
    """The best of some steps along the planned one, and of those that were measured; if it gains anything."""
    space = local.objective.space
    plan = _plan(posterior, local, local.gradients[0], space.low, high)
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
    best = min([best, *map(_Try, moves[inside], rises[inside, None])], key=lambda own: own.rise[0])
    return best if best.rise[0] < -0.3 else None


def _noise_in_information(posterior: Posterior, local: Local, plan: _Plan) -> float:
    """Where much of what seems to be known is noise, an error of simulating that calls for as many more runs."""
    clean = _curvature(posterior, local, _REACH) + local.apparent_information * -1 + local.information
    apparent, variances = (own.entries().diagonal() for own in (plan.inverse, Inverse(clean, plan.inverse.moving)))
    share = np.max(1 - apparent[variances > 0] / variances[variances > 0], initial=0)
    return _ENOUGH * np.sqrt(share / _MOST_NOISE) if share > _MOST_NOISE else 0.0


def _wanted_draws(objective: Objective, stage: Stage, error: float, cheap: np.ndarray) -> int:
    """In each group of the next round. They stay as they are if they are enough."""
    data, runs = objective.responses, objective.runs(Noise(0, GROUPS))
    if data.repeats is not None:
        return min(math.ceil(data.repeats / runs), _GROWTH * stage.draws)
    steps = sum(protocol.steps + 1 for protocol in data.design.batch.protocols)
    points = 3 + stage.moves[..., ~cheap].any(-1).sum()
    work = points * runs * data.design.simulated * steps * (footprint(objective.model).state + _OVERHEAD)
    aim, enough, halfway = (stage.draws * (error / share) ** 2 for share in (_AIM, _ENOUGH, 0.4))
    wanted = min(aim, max(enough, _CHEAP / work), _MOST_WORK / work, _MOST_RUNS / runs)
    if stage.draws > 0.6 * wanted:
        return stage.draws
    # Many runs are spent only where the estimates are close already, and the error has been measured well.
    return math.ceil(wanted if error < 0.7 else min(wanted, halfway, _GROWTH * stage.draws))


def finish(posterior: Posterior, starts: list[Point], rounds: int, file: Checkpoint, bar: tqdm) -> Finish:
    """From the best of some points, for that many rounds besides those that lead to more runs."""
    objective, space = posterior.objective, posterior.objective.space
    places, noise = np.array([start.place for start in starts]), Noise(FIRST_ROUND - 1, GROUPS)
    values = [
        posterior.from_total(totals(objective, objective.terms(place, own))[0], place)
        for place, own in zip(places, objective.predictions(places, noise), strict=True)
    ]
    place = places[np.argmin(values)]
    cheap, steps = after_runs(objective), _FIRST_STEP * _widths(objective, place) * directions(objective)
    first = Stage(
        place,
        np.array([steps, -steps]),
        np.ones(len(steps)),
        space.high,
        list(posterior.spreads.values()),
        posterior.used,
        place != place,
    )
    stage = Stage(**file.stage) if file.stage else first
    while True:
        file.keep(stage._asdict())
        spreads = dict(zip(posterior.spreads, stage.spreads, strict=True))
        posterior = dataclasses.replace(posterior, spreads=spreads, used=stage.used)
        noise = Noise(FIRST_ROUND + stage.turn, GROUPS, stage.draws)
        local = measure(posterior, stage.place, stage.moves, noise, cheap)
        total, step = totals(objective, local.here)[0], np.zeros_like(place)
        stage = stage._replace(history=[*stage.history, posterior.from_total(total, local.point)])
        bar.set_postfix_str(f"loss {stage.history[-1]:.6g} on {objective.runs(noise):,} runs", refresh=False)
        bar.update()
        if not np.isfinite(total):
            return Finish(posterior, Point(local.point, np.inf, step), total, local, noise, stage, False)

        gradient = unbiased(local.gradients)
        stage = stage._replace(has_mattered=stage.has_mattered | (local.apparent_information.diagonal() > 0))
        if stage.was_near and posterior.estimated_spreads:
            slope = gradient + posterior.penalty(local.point[None])[1][0]
            posterior = posterior.with_likeliest_spreads(local.point, slope, local.information)
        plan = _plan(posterior, local, gradient, space.low, stage.high)
        near, stalled = plan.gain < 0.5 + 0.1 * len(place) + 3 * plan.luck, False
        if near:
            taken, whole = _checked(posterior, local, plan, noise)
        elif (downhill := _downhill(posterior, local, noise, stage.high)) is not None:
            taken, whole = downhill, False
        else:  # the loss itself has the last word, where the slopes promise little more
            near, stalled = plan.gain < 3 + 0.3 * len(place) + 5 * plan.luck, True
            taken, whole = _Try(step, step, total), True
        over = _overreach(local) if stage.turn else np.ones(len(steps))
        reach, sound = np.minimum(stage.reach * np.clip((1.5 / over) ** (1 / 3), 0.3, 1.3), 1), np.all(over < 3)
        error = max(plan.error, _noise_in_information(posterior, local, plan))
        needed = error**2 * stage.draws
        error = np.sqrt(max(needed, (needed + stage.needed) / 2) / stage.draws)  # ten groups can agree by chance
        draws = _wanted_draws(objective, stage, error, cheap) if near or (stalled and sound) else stage.draws
        converged = near and whole and sound and draws == stage.draws and stage.turn > 0
        converged &= stalled or plan.gain < 0.5 + 0.1 * len(place) + 1.5 * plan.luck
        converged &= stage.was_near or not (posterior.estimated_spreads or objective.responses.implied)
        spent, stalls = (
            stage.spent + (draws == stage.draws),
            (stage.stalls + 1) * (stalled and sound and draws == stage.draws),
        )
        place = np.clip(local.point + taken.step, space.low, space.high)
        if converged or spent > rounds or stalls > 2:
            if (there := taken.total) is None:
                there = totals(objective, objective.terms(place, *objective.predictions(place[None], noise)))[0]
            point = Point(place, posterior.from_total(there, place), gradient)
            return Finish(posterior, point, there, local, noise, stage, bool(converged))
        high = stage.high
        if near and (draws > stage.draws or not stage.was_near):
            slope = gradient + posterior.penalty(local.point[None])[1][0]
            moved, high = without_needless(objective, local.point, slope, _curvature(posterior, local, _REACH))
            place, draws = (np.minimum(place, high), draws) if moved is None else (moved, stage.draws)
        stage = stage._replace(
            place=place,
            high=high,
            moves=_moves(posterior, local, place, cheap, reach),
            reach=reach,
            spreads=list(posterior.spreads.values()),
            used=posterior.used,
            draws=draws,
            turn=stage.turn + 1,
            spent=spent,
            was_near=stage.was_near or near,
            stalls=stalls,
            needed=needed * (near and error < 0.7),
        )


def within(posterior: Posterior, local: Local, noise: Noise, start: np.ndarray, low: Any, high: Any) -> Point:
    """The minimum in a smaller box, on the noise of a finished fit."""
    objective, start = posterior.objective, np.clip(start, low, high)
    curvature, cheap = _curvature(posterior, local, _REACH), after_runs(objective)
    place = start + newton_step(start, curvature @ (start - local.point), curvature, low, high)[0]
    reach = np.ones(local.moves.shape[1])
    for _ in range(_GROWTH):
        local = measure(
            posterior, np.clip(place, low, high), _moves(posterior, local, place, cheap, reach), noise, cheap
        )
        total = totals(objective, local.here)[0]
        if not np.isfinite(total):
            break
        plan = _plan(posterior, local, local.gradients[0], low, high)
        taken, whole = _checked(posterior, local, plan, noise)
        place, total = local.point + taken.step, taken.total
        if whole and plan.gain < 0.5 + 3 * plan.luck:
            break
    return Point(place, posterior.from_total(total, place), np.zeros_like(place))


def shift(posterior: Posterior, other: Posterior, local: Local, high: np.ndarray) -> np.ndarray:
    """How far the minimum moves if the responses count as often as in `other`. It needs no further runs."""
    space, here = posterior.objective.space, type(local.here)(*(own[:1] for own in local.here))

    def step(own: Posterior) -> np.ndarray:
        plain = dataclasses.replace(local, objective=own.objective, here=here, slopes=local.slopes[:1])
        return _plan(own, plain, plain.gradients[0], space.low, np.maximum(high, local.point)).step

    return step(other) - step(posterior)
