"""The finish of a noisy fit: rounds of Fisher scoring on fresh noise, with more runs until they hardly matter."""

import dataclasses
from typing import Any, NamedTuple

import numpy as np
from tqdm.auto import tqdm

from dnfsim.fitting.search.checkpoint import Checkpoint
from dnfsim.fitting.search.implied import without_needless
from dnfsim.fitting.search.objective import GROUPS, Noise
from dnfsim.fitting.search.optimiser import Point
from dnfsim.fitting.search.posterior import Posterior
from dnfsim.fitting.search.repeats import noise_in_information, wanted_draws
from dnfsim.fitting.search.scoring import Try, checked, downhill, plan_step
from dnfsim.fitting.search.slopes import Local, measure, totals, unbiased
from dnfsim.fitting.search.stencil import after_runs, first_moves, moves_from, overreach, steadied_curvature

_FIRST_ROUND = 10  # its stream of noise; those before it have other uses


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


def finish(posterior: Posterior, starts: list[Point], rounds: int, file: Checkpoint, bar: tqdm) -> Finish:
    """From the best of some points, for that many rounds besides those that lead to more runs."""
    objective, space = posterior.objective, posterior.objective.space
    places, noise = np.array([start.place for start in starts]), Noise(_FIRST_ROUND - 1, GROUPS)
    values = [
        posterior.from_total(totals(objective, objective.terms(place, own))[0], place)
        for place, own in zip(places, objective.predictions(places, noise), strict=True)
    ]
    place = places[np.argmin(values)]
    cheap, moves, spreads = after_runs(objective), first_moves(objective, place), list(posterior.spreads.values())
    usual, points = np.ones(moves.shape[1]), 3 + moves[..., ~cheap].any(-1).sum()
    first = Stage(place, moves, usual, space.high, spreads, posterior.used, np.zeros(len(place), bool))
    stage = Stage(**file.stage) if file.stage else first
    bar.total = None  # the number of rounds is not known
    while True:
        file.keep(stage._asdict())
        by_path = dict(zip(posterior.spreads, stage.spreads, strict=True))
        posterior = dataclasses.replace(posterior, spreads=by_path, used=stage.used)
        noise = Noise(_FIRST_ROUND + stage.turn, GROUPS, stage.draws)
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
        plan = plan_step(posterior, local, gradient, space.low, stage.high)
        near, stalled = plan.gain < 0.5 + 0.1 * len(place) + 3 * plan.luck, False
        if near:
            taken, whole = checked(posterior, local, plan, noise)
        elif (found := downhill(posterior, local, noise, stage.high)) is not None:
            taken, whole = found, False
        else:  # the loss itself has the last word, where the slopes promise little more
            near, stalled = plan.gain < 3 + 0.3 * len(place) + 5 * plan.luck, True
            taken, whole = Try(step, step, total), True
        over = overreach(local) if stage.turn else usual
        reach, sound = np.minimum(stage.reach * np.clip((1.5 / over) ** (1 / 3), 0.3, 1.3), 1), np.all(over < 3)
        error = max(plan.error, noise_in_information(posterior, local, plan))
        needed = error**2 * stage.draws
        error = np.sqrt(max(needed, (needed + stage.needed) / 2) / stage.draws)  # ten groups can agree by chance
        draws = wanted_draws(objective, stage.draws, error, points) if near or (stalled and sound) else stage.draws
        converged = near and whole and sound and draws == stage.draws and stage.turn > 0
        converged &= stalled or plan.gain < 0.5 + 0.1 * len(place) + 1.5 * plan.luck
        converged &= stage.was_near or not (posterior.estimated_spreads or objective.responses.implied)
        spent = stage.spent + (draws == stage.draws)
        stalls = stage.stalls + 1 if stalled and sound and draws == stage.draws else 0
        place = np.clip(local.point + taken.step, space.low, space.high)
        if converged or spent > rounds or stalls > 2:
            if (there := taken.total) is None:
                there = totals(objective, objective.terms_at(place, noise))[0]
            point = Point(place, posterior.from_total(there, place), gradient)
            return Finish(posterior, point, there, local, noise, stage, bool(converged))
        high = stage.high
        if near and (draws > stage.draws or not stage.was_near):
            slope = gradient + posterior.penalty(local.point[None])[1][0]
            moved, high = without_needless(objective, local.point, slope, steadied_curvature(posterior, local))
            place, draws = (np.minimum(place, high), draws) if moved is None else (moved, stage.draws)
        stage = stage._replace(
            place=place,
            high=high,
            moves=moves_from(posterior, local, place, cheap, reach),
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
