"""Priors and partial pooling, and the whole of what a search minimises."""

import dataclasses
import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import numpy as np

from dnfsim.fitting.search.arrow import Arrow, Inverse
from dnfsim.fitting.search.objective import Objective

_LEAST_SPREAD = 1e-3


class Population(NamedTuple):
    """Where a pooled path's values and the terms of their mean lie, and each term's weight for each value."""

    values: slice
    means: slice
    weights: np.ndarray

    def residuals(self, points: Any) -> Any:
        """The values less their means, by level and element. It serves NumPy and JAX."""
        first, (levels, terms) = points.shape[:-1], self.weights.shape
        means = points[..., self.means].reshape(*first, 1, terms, -1) * self.weights.reshape(
            *(1,) * len(first), -1, terms, 1
        )
        return points[..., self.values].reshape(*first, levels, -1) - means.sum(-2)

    def pull(self, points: np.ndarray) -> np.ndarray:
        """The gradient of half the sum of their squares."""
        residuals, found = self.residuals(points), np.zeros_like(points)
        found[:, self.values] = residuals.reshape(len(points), -1)
        found[:, self.means] = -(self.weights.T @ residuals).reshape(len(points), -1)
        return found


@dataclasses.dataclass(frozen=True)
class Posterior:
    """An objective with its priors and pooling.

    Attributes:
        spreads: For each pooled path, the standard deviation of its values, in coordinates.
        used: The effective number of parameters. Least squares' errors have that many fewer degrees of freedom.
        populations: For each pooled path.
        priors: The log density of the priors, and its gradient, at some points; `None` if there are none.
    """

    objective: Objective
    spreads: dict[str, float]
    used: float
    populations: dict[str, Population]
    priors: Callable[[np.ndarray], Any] | None

    @classmethod
    def of(cls, objective: Objective) -> "Posterior":
        """With the spreads that were given, and wide ones where they are to be estimated."""
        space, spreads, populations = objective.space, {}, {}
        for path, own in ((path, own) for path, own in objective.free.items() if own.pooled):
            values, *means = (slot for slot in space.slots if slot.path == path and slot.role != "slope")
            weights = np.column_stack(list(objective.responses.variations[path].means.values()))
            populations[path] = Population(values.places, slice(means[0].first, means[-1].places.stop), weights)
            spreads[path] = 0.25 if own.pooled is True else own.pooled / space.scale[values.first]
        priors = None
        if any(own.prior is not None for own in objective.free.values()):
            priors = jax.jit(jax.vmap(jax.value_and_grad(functools.partial(log_prior, objective))))
        return cls(objective, spreads, sum(not slot.is_of_population for slot in space.each()), populations, priors)

    @property
    def freedom(self) -> float:
        """The degrees of freedom of least squares' errors."""
        return max(self.objective.count - self.used, 1)

    @property
    def is_penalised(self) -> bool:
        """Whether there is more to it than the objective."""
        return self.priors is not None or bool(self.spreads)

    @property
    def estimated_spreads(self) -> list[str]:
        """The paths whose spread was not given."""
        return [path for path in self.spreads if self.objective.free[path].pooled is True]

    def pooling(self, points: Any) -> Any:
        """What pooling costs. It serves NumPy and JAX."""
        return sum(
            ((own.residuals(points) / self.spreads[path]) ** 2).sum((-2, -1)) / 2
            for path, own in self.populations.items()
        )

    def _pull(self, points: np.ndarray) -> np.ndarray:
        pulls = (own.pull(points) / self.spreads[path] ** 2 for path, own in self.populations.items())
        return sum(pulls, np.zeros_like(points))

    def penalty(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """What priors and pooling cost at each point, in nats, and the gradient of that."""
        density, slope = jax.device_get(self.priors(points)) if self.priors else (0, 0)
        return np.zeros(len(points)) + self.pooling(points) - density, self._pull(points) - slope

    def curvature(self, point: np.ndarray) -> Arrow:
        """The penalty's second derivatives."""
        return Arrow.of(self.objective.layout, self._pull) + self._prior_curvature(point)

    def _prior_curvature(self, point: np.ndarray) -> Arrow:
        def product(rows: np.ndarray) -> np.ndarray:
            if self.priors is None:
                return np.zeros_like(rows)
            return -np.asarray(jax.jvp(self.priors, [np.broadcast_to(point, rows.shape)], [rows])[1][1], np.float64)

        return Arrow.of(self.objective.layout, product)

    def __call__(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """What is minimised, and its gradient: the negative log posterior, or plain least squares' mean."""
        values, gradients = self.objective(points)
        if self.objective.squares:
            values, gradients = values / self.objective.count, gradients / self.objective.count
        if not self.is_penalised:
            return values, gradients
        if self.objective.squares:  # the errors' unknown variance is at its best for each point
            half = self.freedom / 2
            values, gradients = half * np.log(values), half * gradients / values[:, None]
        cost, slope = self.penalty(points)
        return values + cost, gradients + slope

    def nat(self, variance: float) -> float:
        """How much the value changes for one nat, where least squares' errors have this variance."""
        return 2 * variance / self.objective.count if self._is_mean_square else 1.0

    @property
    def _is_mean_square(self) -> bool:
        return self.objective.squares and not self.is_penalised

    def in_nats(self, value: float) -> float:
        """A value as a negative log density, up to a constant."""
        return self.objective.count / 2 * np.log(max(value, 1e-300)) if self._is_mean_square else value

    def from_total(self, total: float, point: np.ndarray) -> float:
        """What is minimised, given the objective's value."""
        value = total / self.objective.count if self.objective.squares else total
        if not self.is_penalised:
            return value
        return (self.freedom / 2 * np.log(value) if self.objective.squares else value) + self.penalty(point[None])[0][0]

    def with_likeliest_spreads(self, point: np.ndarray, gradient: np.ndarray, information: Arrow) -> "Posterior":
        """Empirical Bayes: the spreads under which the data are likeliest, if the loss is quadratic around `point`.

        The joint maximum would not do, since it lies at a spread of 0. This is MacKay's (1992) fixed point.
        """
        layout, everything = self.objective.layout, np.ones(len(point), bool)
        unpooled, slope = information + self._prior_curvature(point), gradient - self._pull(point[None])[0]
        poolings = {path: Arrow.of(layout, own.pull) for path, own in self.populations.items()}
        posterior = self
        for _ in range(50):
            before, curvature = posterior.spreads, unpooled
            for path, own in poolings.items():
                curvature += own * before[path] ** -2
            inverse = Inverse(curvature, everything, least=1e-12)
            best, covariance = point - inverse @ (slope + posterior._pull(point[None])[0]), inverse.entries()
            spreads = dict(before)
            for path in self.estimated_spreads:
                residuals = self.populations[path].residuals(best)
                determined = residuals.size - covariance.trace_with(poolings[path]) / before[path] ** 2
                spreads[path] = max(np.sqrt((residuals**2).sum() / max(determined, 1e-9)), _LEAST_SPREAD)
            posterior = dataclasses.replace(self, spreads=spreads, used=covariance.trace_with(information))
            if np.allclose(list(spreads.values()), list(before.values()), rtol=1e-4):
                break
        return posterior


def log_prior(objective: Objective, point: Any) -> Any:
    """The log density of the priors, as a JAX function. Each label's value has the prior to itself."""
    values = objective.space.values(point)
    return sum(
        jax.vmap(own.log_prior)(values[path]).sum() if own.by else own.log_prior(values[path])
        for path, own in objective.free.items()
        if own.prior is not None
    )
