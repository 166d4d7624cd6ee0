"""From an objective to its minimum."""

import dataclasses
import functools
import os
from typing import NamedTuple

import jax
import numpy as np

from dnfsim.core.errors import ModelError, positive_count
from dnfsim.core.limits import require_memory
from dnfsim.engine.chunks import progress_bar
from dnfsim.engine.identity import Identity, identity
from dnfsim.fitting.result import Solution
from dnfsim.fitting.search import noisy, scoring
from dnfsim.fitting.search.checkpoint import Checkpoint
from dnfsim.fitting.search.implied import implied, without_needless
from dnfsim.fitting.search.objective import Noise, Objective
from dnfsim.fitting.search.optimiser import Point, Search
from dnfsim.fitting.search.posterior import Posterior, log_prior
from dnfsim.fitting.search.slopes import measure_closely

_CLOSE = 0.005  # nats that may be left to gain: a tenth of a standard error
_ROUNDS = 6
_FINALISTS = 3
_NO_START = (
    "The loss or its gradient is not finite at any start. Simulate the model as it is: a run may diverge, have too "
    "long a step, or lack the peak or crossing that a read-out needs. A probability must not be negative. Onsets and "
    "offsets have a gradient only with fixed steps."
)
_NUMBERS_A_START = 1000


@dataclasses.dataclass(frozen=True)
class Settings:
    """How to search. `fit` documents these."""

    starts: int = 8
    steps: int = 300
    learning_rate: float = 0.05
    errors: bool = True
    seed: int = 0

    def __post_init__(self) -> None:
        require_memory({f"{self.starts} starts": positive_count("starts", self.starts)}, _NUMBERS_A_START)
        positive_count("steps", self.steps)


class SearchResult(NamedTuple):
    """A solution, and how the search for it went.

    Attributes:
        has_mattered: For each coordinate, whether it has ever changed the loss.
        total: For a noisy model, the objective's value on the noise of the last round.
    """

    solution: Solution
    history: list[float]
    has_mattered: np.ndarray
    converged: bool
    blocked: bool
    total: float | None = None


def solve(
    objective: Objective, settings: Settings, checkpoint: str | os.PathLike[str] | None, progress: bool
) -> SearchResult:
    """Search from several starts, finish from the best, and check that it is a minimum."""
    space, posterior, data = objective.space, Posterior.of(objective), objective.data

    def problem() -> Identity:
        free = {path: dataclasses.replace(own, prior=None) for path, own in objective.free.items()}
        priors = jax.make_jaxpr(functools.partial(log_prior, objective))(space.start)
        groups = [own.weights.tolist() for own in posterior.populations.values()]
        return identity((objective.identity(), priors, repr((free, settings, groups, data and data.repeats))))

    with Checkpoint(checkpoint, problem) as file, progress_bar(settings.steps, "fit", "step", progress) as bar:
        search = Search(file.remembering(posterior), space.low, space.high, bar)
        starts = found = [Point(space.start, np.nan, space.start)]
        if space.slots:
            starts = search.starts(space, settings.starts, settings.seed)
            if not starts:
                raise ModelError(_NO_START)
            found = search.descend(starts, settings.steps // 5, settings.learning_rate)
        if data is not None and _shows_noise(objective, [found[0], *starts]):
            end = noisy.finish(posterior, found[:_FINALISTS], settings.steps // 5, file, bar)
            has_mattered = search.has_mattered | end.stage.has_mattered
            best = end.point._replace(place=np.where(has_mattered, end.point.place, space.start))
            history = [*search.history, *np.where(np.isfinite(end.stage.history), end.stage.history, np.nan)]
            solution = Solution(end.posterior, best, end.local, end.noise)
            return SearchResult(solution, history, has_mattered, end.converged, best.value == np.inf, end.total)
        if data is not None and data.noisy:  # its noise does not reach the responses
            posterior = Posterior.of(objective.with_data(dataclasses.replace(data, noisy=False), objective.stream))
            search.function = file.remembering(posterior)
            found = [search.at(point.place) for point in found[:2]] if space.slots else found
        if not space.slots:
            return SearchResult(Solution(posterior, found[0], None, None), [], search.has_mattered, True, False)
        return _finish_without_noise(search, posterior, found, settings, file)


def _shows_noise(objective: Objective, points: list[Point]) -> bool:
    """Whether two draws of the noise predict anything else, at any of the points."""
    for point in points if objective.responses.noisy else []:
        (predictions,) = objective.predictions(point.place[None], Noise(groups=2))
        if not all(np.array_equal(leaf[0], leaf[1], equal_nan=True) for leaf in jax.tree.leaves(predictions)):
            return True
    return False


def _finish_without_noise(
    search: Search, posterior: Posterior, found: list[Point], settings: Settings, file: Checkpoint
) -> SearchResult:
    """L-BFGS-B, and then steps on the Fisher information."""
    objective, exploring = posterior.objective, settings.steps // 5
    best, at_rest = search.polish(found[0], settings.steps - exploring)
    # The runner-up may be in a deeper valley, and is followed further only if it shows that soon.
    if found[1:] and (rival := search.polish(found[1], exploring // 2)[0]).value < best.value:
        best, at_rest = search.polish(rival, settings.steps - exploring)
    best = best._replace(place=np.where(search.has_mattered, best.place, objective.space.start))

    estimating, local = bool(posterior.estimated_spreads), None
    for turn in range(
        _ROUNDS if objective.data is not None and (settings.errors or estimating or objective.data.implied) else 0
    ):
        local = measure_closely(posterior, best.place)
        if estimating and turn < _ROUNDS - 1:
            posterior = posterior.with_likeliest_spreads(best.place, best.gradient, local.information)
            search.function = file.remembering(posterior)
            best = search.at(best.place)
        nat = posterior.nat(local.variance)
        curvature, before = (local.information + posterior.curvature(best.place)) * nat, best
        if turn == 0 and objective.responses.implied:
            moved, search.high = without_needless(objective, best.place, best.gradient / nat, curvature * (1 / nat))
            before = best = best if moved is None else search.at(moved)
        best = search.newton(best, curvature, _CLOSE * nat, max(exploring, 10))
        # The curvature predicts too much at a kink and where the loss is rough, so failing to gain counts too.
        gained, close = (before.value - best.value) / nat, search.predicted_gain(best, curvature) < 0.1 * nat
        at_rest = close or gained < 0.03
        if at_rest and gained < 0.5 and not (estimating and turn == 0):
            break
    blocked, solution = search.is_blocked(best), Solution(posterior, best, local, None)
    return SearchResult(solution, search.history, search.has_mattered, at_rest and not blocked, blocked)


def refit(solution: Solution, posterior: Posterior, start: np.ndarray, low: np.ndarray, high: np.ndarray) -> Point:
    """The minimum within a smaller box, or with other frequencies. With noise, that has no value."""
    local, held = solution.local, implied(posterior.objective) & (solution.point.place <= low)
    high = np.where(held, low, high)
    if local is not None and solution.noise is not None:
        if posterior is solution.posterior:
            return scoring.within(posterior, local, solution.noise, start, low, high)
        return solution.point._replace(
            place=np.clip(start + scoring.shift(solution.posterior, posterior, local, start, high), low, high)
        )
    if not len(start):
        return solution.point
    search = Search(posterior, low, high)
    best = search.at(start)
    if local is not None:
        nat = posterior.nat(solution.point.value)
        curvature = (local.information + posterior.curvature(start)) * solution.posterior.nat(local.variance)
        # A loss on other rows changes in proportion to what is left of the step, so go closer than a fit needs to.
        best = search.newton(best, curvature, _CLOSE * nat / 50)
        if search.predicted_gain(best, curvature) < 10 * _CLOSE * nat:
            return best
    return search.polish(best, 200)[0] if best.value < np.inf else best
