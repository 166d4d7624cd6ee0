"""Priors and partial pooling, and the whole of what a search minimises."""

import dataclasses
import functools
from collections.abc import Callable
from typing import Any

import jax
import numpy as np

from dnfsim.fitting.free import Slot
from dnfsim.fitting.search.objective import Objective

_LEAST_SPREAD = 1e-3


@dataclasses.dataclass(frozen=True)
class Posterior:
    """An objective with its priors and pooling.

    Attributes:
        spreads: For each pooled path, the standard deviation of its values, in coordinates.
        used: The effective number of parameters. Least squares' errors have that many fewer degrees of freedom.
    """

    objective: Objective
    spreads: dict[str, float]
    used: float

    @classmethod
    def of(cls, objective: Objective) -> "Posterior":
        """With the spreads that were given, and wide ones where they are to be estimated."""
        scales = {slot.path: objective.space.scale[slot.first] for slot in objective.space.slots}
        pooled = {path: own.pooled for path, own in objective.free.items() if own.pooled}
        spreads = {path: 0.25 if own is True else own / scales[path] for path, own in pooled.items()}
        return cls(objective, spreads, len(objective.space.start))

    @property
    def freedom(self) -> float:
        """The degrees of freedom of least squares' errors."""
        return max(self.objective.count - self.used, 1)

    @property
    def has_priors(self) -> bool:
        """Whether any parameter has a prior."""
        return any(own.prior is not None for own in self.objective.free.values())

    @property
    def is_penalised(self) -> bool:
        """Whether there is more to it than the objective."""
        return self.has_priors or bool(self.spreads)

    def log_prior(self, point: Any) -> Any:
        """The log density of the priors, as a JAX function."""
        return sum(self.objective.free[p].log_prior(v) for p, v in self.objective.space.values(point).items())

    @functools.cached_property
    def _priors(self) -> Callable[[np.ndarray], Any]:
        return jax.jit(jax.vmap(jax.value_and_grad(self.log_prior)))

    def _centring(self, slot: Slot) -> np.ndarray:
        """The matrix that takes a path's values to their distances from their mean, and all else to 0."""
        matrix, levels = np.zeros((len(self.objective.space.start),) * 2), len(slot.levels)
        matrix[slot.places, slot.places] = np.kron(np.eye(levels) - 1 / levels, np.eye(int(np.prod(slot.shape[1:]))))
        return matrix

    @functools.cached_property
    def pooling(self) -> np.ndarray:
        """Pooling costs `x @ pooling @ x / 2`."""
        slots = [slot for slot in self.objective.space.slots if slot.path in self.spreads]
        none = np.zeros((len(self.objective.space.start),) * 2)
        return sum((self._centring(slot) / self.spreads[slot.path] ** 2 for slot in slots), none)

    def curvature(self, point: np.ndarray) -> np.ndarray:
        """The penalty's second derivatives."""
        return self.pooling - (np.asarray(jax.hessian(self.log_prior)(point)) if self.has_priors else 0)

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
        pull = points @ self.pooling
        density, slope = jax.device_get(self._priors(points)) if self.has_priors else (0, 0)
        return values + (pull * points).sum(1) / 2 - density, gradients + pull - slope

    def nat(self, variance: float) -> float:
        """How much the value changes for one nat, where least squares' errors have this variance."""
        return 2 * variance / self.objective.count if self._is_mean_square else 1.0

    @property
    def _is_mean_square(self) -> bool:
        return self.objective.squares and not self.is_penalised

    def in_nats(self, value: float) -> float:
        """A value as a negative log density, up to a constant."""
        return self.objective.count / 2 * np.log(max(value, 1e-300)) if self._is_mean_square else value

    def with_likeliest_spreads(self, point: np.ndarray, gradient: np.ndarray, information: np.ndarray) -> "Posterior":
        """Empirical Bayes: the spreads under which the data are likeliest, if the loss is quadratic around `point`.

        The joint maximum would not do, since it lies at a spread of 0. This is MacKay's (1992) fixed point.
        """
        slots = [slot for slot in self.objective.space.slots if self.objective.free[slot.path].pooled is True]
        unpooled, slope = information + self.curvature(point) - self.pooling, gradient - self.pooling @ point
        posterior = self
        for _ in range(50):
            covariance = np.linalg.pinv(unpooled + posterior.pooling, hermitian=True)
            best = point - covariance @ (slope + posterior.pooling @ point)
            spreads = dict(posterior.spreads)
            for slot, centring in ((slot, self._centring(slot)) for slot in slots):
                determined = np.trace(centring) - np.sum(centring * covariance) / spreads[slot.path] ** 2
                spreads[slot.path] = max(np.sqrt(best @ centring @ best / max(determined, 1e-9)), _LEAST_SPREAD)
            posterior = Posterior(self.objective, spreads, np.sum(covariance * information))
        return posterior
