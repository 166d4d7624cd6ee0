"""The loss near a point, from differences between the terms at points around it.

With noise, the differences span a few standard errors on the same draws. The derivative of a single run can be huge
near a bifurcation, and misses a run's jump to another outcome; a difference does neither. What the noise still adds
is measured and taken out by the jackknife (Quenouille 1956).
"""

import dataclasses
import functools
from collections.abc import Iterator

import jax.numpy as jnp
import numpy as np
import scipy  # its parts load on first use

from dnfsim.fitting.likelihoods.base import Terms
from dnfsim.fitting.search.arrow import Arrow
from dnfsim.fitting.search.blocks import losses
from dnfsim.fitting.search.objective import Noise, Objective
from dnfsim.fitting.search.posterior import Posterior


def epsilon() -> float:
    """The working precision."""
    return float(np.finfo(jnp.result_type(float)).eps)


def unbiased(values: np.ndarray) -> np.ndarray:
    """From values for all groups and then for all but each, an estimate for infinitely many runs."""
    return values[0] + (len(values) - 2) * (values[0] - values[1:].mean(0)) if len(values) > 1 else values[0]


def scatter(values: np.ndarray) -> np.ndarray:
    """From the same, rows whose products add up to the covariance of the first."""
    others = values[1:]
    return (others - others.mean(0)) * np.sqrt(1 - 1 / len(others)) if len(others) else others


def totals(objective: Objective, terms: Terms) -> np.ndarray:
    """The loss for all groups, and for all but each. It is infinite if a run fails."""
    return np.nan_to_num(losses(terms, objective.squares) @ objective.responses.frequencies, nan=np.inf, posinf=np.inf)


def directions(objective: Objective) -> np.ndarray:
    """A row for each coordinate that enters the runs. One row serves all the participants at once."""
    idle = np.array([slot.is_of_population for slot in objective.space.each()], bool)
    units = objective.layout.units()
    return units[~units[:, idle].any(1)]


@dataclasses.dataclass(frozen=True)
class Local:
    """The data's part of the loss near a point, in nats. Where there is noise, arrays begin as those of `terms` do.

    Attributes:
        here: The terms at the point.
        slopes: Theirs, by response, term and direction.
        variance: For least squares, the variance of the errors that it assumes; otherwise 1.
        moves: The steps from the point, by side and direction.
        rises: How much the loss rose at each.
    """

    objective: Objective
    point: np.ndarray
    here: Terms
    slopes: np.ndarray
    variance: float
    moves: np.ndarray
    rises: np.ndarray

    def nats(self, terms: Terms) -> np.ndarray:
        """The loss of some terms."""
        return totals(self.objective, terms) / (2 * self.variance if self.objective.squares else 1)

    def _summed(self, values: np.ndarray) -> np.ndarray:
        """Values by response, added up by block."""
        blocks, frequencies = _blocks(self.objective), self.objective.responses.frequencies
        shape = len(self.objective.layout.own), len(blocks)
        sums = scipy.sparse.csr_array((frequencies, (blocks, np.arange(len(blocks)))), shape)
        return (sums @ values.reshape(len(blocks), -1)).reshape(shape[0], *values.shape[1:])

    @functools.cached_property
    def gradients(self) -> np.ndarray:
        """The gradient."""
        weights = self.here.weights * (self.here.values / self.variance if self.objective.squares else -1)
        return self._weighted_slopes(weights)

    def along_slopes(self, changes: np.ndarray) -> np.ndarray:
        """What some changes of the terms would add to the gradient. For those of a short step, information times it."""
        return self._weighted_slopes(changes[None] * self.here.expected[:1] / self.variance)[0]

    def _weighted_slopes(self, weights: np.ndarray) -> np.ndarray:
        found = np.zeros((len(weights), len(self.point)))
        by_block = self._summed(np.einsum("grt,grtd->rdg", weights, self.slopes[: len(weights)]))
        np.add.at(found.T, _seen(self.objective), by_block)
        return found

    def witnesses(self, move: np.ndarray) -> float:
        """How many responses the information along a move rests on, in effect."""
        along = (self.slopes[0] * move[_seen(self.objective)][_blocks(self.objective), None]).sum(-1)
        shares, frequencies = (self.here.expected[0] * along**2).sum(1), self.objective.responses.frequencies
        return float((frequencies @ shares) ** 2 / (frequencies @ shares**2))

    def _information(self, group: int) -> Arrow:
        layout, seen = self.objective.layout, _seen(self.objective)
        weighted = self.slopes[group] * np.sqrt(self.here.expected[group] / self.variance)[..., None]
        if len(seen) == 1:
            rows = weighted * np.sqrt(self.objective.responses.frequencies)[:, None, None]
            products = np.tensordot(rows, rows, ((0, 1), (0, 1)))[None]
        else:
            products = self._summed(weighted.mT @ weighted)
        edge, shared = np.zeros((layout.size, len(layout.shared))), seen.shape[1] - layout.own.shape[1]
        np.add.at(edge, (seen[..., None], np.searchsorted(layout.shared, seen[0, :shared])), products[..., :shared])
        return Arrow(layout, edge, products[:, shared:, shared:])

    @functools.cached_property
    def apparent_information(self) -> Arrow:
        """The weighted products of the terms' slopes, in which their noise passes for information."""
        return self._information(0)

    @functools.cached_property
    def information(self) -> Arrow:
        """Fisher's. Unlike the loss's own curvature, it is singular wherever two parameters do the same thing."""
        every = [self.apparent_information, *map(self._information, range(1, len(self.slopes)))]
        edges, blocks = np.array([each.edge for each in every]), np.array([each.blocks for each in every])
        return Arrow(self.objective.layout, unbiased(edges), unbiased(blocks))


def _blocks(objective: Objective) -> np.ndarray:
    """The block that each response depends on."""
    data = objective.responses
    return data.design.cells.groups[objective.blocked[0]].ravel()[data.cells] if objective.blocked else 0 * data.cells


def _seen(objective: Objective) -> np.ndarray:
    """By block and direction, the coordinate that its responses depend on."""
    own = objective.layout.own
    shared = np.intersect1d(objective.layout.shared, np.flatnonzero(directions(objective).any(0)))
    return np.hstack([np.tile(shared, (len(own), 1)), own])


def _terms_at(objective: Objective, points: np.ndarray, noise: Noise, after_runs: np.ndarray) -> Iterator[Terms]:
    """A point that differs from the first only in the coordinates `after_runs` shares its runs."""
    new = (points != points[0])[:, ~after_runs].any(1)
    predictions = objective.predictions(np.vstack([points[0], points[new]]), noise)
    first = next(predictions)
    for point, is_new in zip(points, new, strict=True):
        yield objective.terms(point, next(predictions) if is_new else first)


def _variance(posterior: Posterior, here: Terms) -> tuple[float, float]:
    """That of least squares' errors, and the typical size of the values."""
    objective = posterior.objective
    if not objective.squares:
        return 1.0, 1.0
    data, weights = objective.responses, objective.responses.frequencies[:, None] * here.expected[0]
    size = np.sqrt(np.sum(weights * data.observed["values"] ** 2) / objective.count) or 1.0
    # A perfect fit still has rounding, and the error of simulating.
    least = (30 * epsilon() * size) ** 2 + np.sum(weights * (scatter(here.values) ** 2).sum(0)) / objective.count
    return max(totals(objective, here)[0] / posterior.freedom, least), size


def measure(posterior: Posterior, point: np.ndarray, moves: np.ndarray, noise: Noise, after_runs: np.ndarray) -> Local:
    """From steps by side and direction. A side on which runs fail is left out."""
    objective, space = posterior.objective, posterior.objective.space
    places = np.clip(point + moves, space.low, space.high)
    every = _terms_at(objective, np.vstack([point, *places]), noise, after_runs)
    here, moves = next(every), places - point
    changes, rises = np.zeros((*here.values.shape, moves.shape[1])), np.zeros((len(here.values), *moves.shape[:2]))
    with np.errstate(invalid="ignore"):
        for (side, direction), terms in zip(np.ndindex(moves.shape[:2]), every, strict=True):
            rises[:, side, direction] = totals(objective, terms) - totals(objective, here)
            if not np.isfinite(rises[:, side, direction]).all():
                moves[side, direction] = rises[:, side, direction] = 0
                continue
            change = terms.values - here.values
            if not objective.squares:
                # Changes of the probabilities add up to 0 however long the step, so slopes taken from them have no
                # bias. Their logarithms take over where one response would outweigh the rest.
                near = np.clip(change, -1, 1)
                change += np.expm1(near) - near
            changes[..., direction] += change * (1, -1)[side]
    spans = (moves[0] - moves[1])[:, _seen(objective)].transpose(1, 0, 2)
    inverses = np.linalg.pinv(spans).mT
    slopes = changes @ (inverses[0] if len(inverses) == 1 else inverses[_blocks(objective)])
    variance = _variance(posterior, here)[0]
    return Local(objective, point, here, slopes, variance, moves, rises / (2 * variance if objective.squares else 1))


def measure_closely(posterior: Posterior, point: np.ndarray) -> Local:
    """For a model without noise: from short steps, each of which changes the terms by about as much."""
    objective, units = posterior.objective, directions(posterior.objective)
    nothing, trial = np.zeros(len(point), bool), np.where(point + 1e-3 <= objective.space.high, 1e-3, -1e-3)
    rough = measure(posterior, point, np.array([units * trial, 0 * units]), Noise(), nothing)
    effects = np.sqrt(rough.apparent_information.diagonal() * rough.variance)
    share = np.where(np.isin(np.arange(len(point)), objective.layout.own), 1 / len(objective.layout.own), 1)
    wanted = np.sqrt(objective.count * share) * _variance(posterior, rough.here)[1] * epsilon() ** (1 / 3) / 2
    steps = units * np.clip(wanted / (effects + 1e-30), 30 * epsilon(), 0.01)
    return measure(posterior, point, np.array([steps, -steps]), Noise(), nothing)
