"""From an objective to its minimum."""

import dataclasses
import os
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np

from dnfsim.core.errors import ModelError, positive_count
from dnfsim.engine.batching import progress_bar
from dnfsim.fitting.checkpoint import Checkpoint
from dnfsim.fitting.objective import Objective
from dnfsim.fitting.posterior import Posterior
from dnfsim.fitting.result import Solution
from dnfsim.fitting.search import Point, Search
from dnfsim.fitting.uncertainty import Information, information

_CLOSE = 0.005  # nats that may be left to gain: a tenth of a standard error
_ROUNDS = 4


@dataclasses.dataclass(frozen=True)
class Settings:
    """How to search. `fit` documents these."""

    starts: int = 8
    steps: int = 300
    learning_rate: float = 0.05
    errors: bool = True
    seed: int = 0

    def __post_init__(self) -> None:
        positive_count("starts", self.starts)
        positive_count("steps", self.steps)


class Outcome(NamedTuple):
    """A solution, and how the search for it went."""

    solution: Solution
    search: Search
    information: Information | None
    converged: bool
    blocked: bool


def solve(
    objective: Objective, settings: Settings, checkpoint: str | os.PathLike[str] | None, progress: bool
) -> Outcome:
    """Search from several starts, polish the best, and check that it is a minimum."""
    space, posterior = objective.space, Posterior.of(objective)
    problem = objective.loss, repr(objective.free), settings, str(jnp.result_type(float))
    with Checkpoint(checkpoint, problem) as file, progress_bar(settings.steps, "fit", "step", progress) as bar:
        search = Search(file.remembering(posterior), space.low, space.high, bar)
        starts = search.starts(space.start, settings.starts, settings.seed)
        if not starts:
            raise ModelError(
                "The loss or its gradient is not finite at any start. Simulate the model as it is: a run may "
                "diverge, have too long a step, or lack the peak or crossing that a read-out needs. A probability "
                "must not be negative. Onsets and offsets have a gradient only with fixed steps."
            )
        exploring = settings.steps // 5
        first, *others = search.descend(starts, exploring, settings.learning_rate)
        best, at_rest = search.polish(first, settings.steps - exploring)
        # The runner-up may be in a deeper valley, and is followed further only if it shows that soon.
        if others and (rival := search.polish(others[0], exploring // 2)[0]).value < best.value:
            best, at_rest = search.polish(rival, settings.steps - exploring)
        best = best._replace(place=np.where(search.has_mattered, best.place, space.start))

        noisy = objective.data is not None and len(set(objective(np.tile(best.place, (2, 1)), [1, 2])[0])) > 1
        estimating = any(own.pooled is True for own in objective.free.values())
        known = curvature = None
        for turn in range(_ROUNDS if objective.data is not None and (settings.errors or estimating) else 0):
            known = information(objective, best.place, noisy)
            if estimating and turn < _ROUNDS - 1:
                posterior = posterior.with_likeliest_spreads(best.place, best.gradient, known.matrix)
                search.function = file.remembering(posterior)
                best = search.at(best.place)
            nat = 2 * known.variance / objective.count if objective.squares and not posterior.is_penalised else 1.0
            curvature, before = nat * (known.matrix + posterior.curvature(best.place)), best
            best = search.newton(best, curvature, _CLOSE * nat)
            at_rest = _is_minimum(search, best, curvature, (1.0 if noisy else 0.1) * nat, at_rest)
            if before.value - best.value < 0.5 * nat and not (estimating and turn == 0):
                break
        blocked = search.is_blocked(best)
    return Outcome(Solution(posterior, best, curvature, noisy), search, known, at_rest and not blocked, blocked)


def _is_minimum(search: Search, point: Point, curvature: np.ndarray, enough: float, at_rest: bool) -> bool:
    """Whether less than `enough` is left to gain: by the curvature, or else by trying the step that it suggests.

    The curvature promises too much at a kink, where the loss is rough, and along a valley that bends.
    """
    step = search.newton_step(point, curvature)
    if -step @ point.gradient / 2 < enough:
        return True
    return at_rest and all(
        search.at(point.place + share * step).value > point.value - enough / 10 for share in (1, 0.1)
    )


def refit(solution: Solution, posterior: Posterior, start: np.ndarray, low: np.ndarray, high: np.ndarray) -> Point:
    """The minimum of a problem close to one that is solved, within a box."""
    search = Search(posterior, low, high)
    best = search.at(start)
    if solution.curvature is not None:
        gain = (
            2 * solution.point.value / posterior.objective.count
            if posterior.objective.squares and not posterior.is_penalised
            else 1.0
        )
        best = search.newton(best, solution.curvature, _CLOSE * gain)
        if -search.newton_step(best, solution.curvature) @ best.gradient / 2 < 10 * _CLOSE * gain:
            return best
    return search.polish(best, 200)[0] if best.value < np.inf else best
