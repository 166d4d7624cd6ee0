"""The eigenvalues at each point of a branch. Those of a small model come from a matrix that is made smaller still."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from dnfsim.core.errors import ModelError
from dnfsim.engine.roots import LARGEST_MATRIX
from dnfsim.stability.family import Family
from dnfsim.stability.linearised import Limits, Linearised, Scheme, slide
from dnfsim.stability.spectrum import UNCONVERGED, leading

_LEADERS = 6
_UNCOUPLED, _NEGLIGIBLE = 1e-7, 1e-10


class _Jacobians(NamedTuple):
    """Of the rate: with no delayed signal, with each one alone, and with all."""

    matrices: Any
    schemes: list[Scheme]
    slides: list[Any]
    limits: Limits


def spectrum_of(family: Family) -> Callable[[np.ndarray], np.ndarray]:
    """From a place to its leading eigenvalues, in order."""
    jacobians, leaders, speed = family.compiled(_jacobians), family.compiled(_leaders), family.frame.speeds.max()

    def eigenvalues(place: np.ndarray) -> np.ndarray:
        own = jacobians(place) if len(family.frame.held) <= LARGEST_MATRIX else None
        matrix = None if own is None else _with_pasts(own, speed)
        found, limits = leaders(place) if own is None or matrix is None else (_eigenvalues(matrix), own.limits)
        if np.isnan(found).any():
            raise ModelError(UNCONVERGED)
        found = found[limits.admit(found)]
        return found[np.lexsort([-found.imag, -found.real])]

    return eigenvalues


def _without_slides(rates: Any, changes: Any, slides: list[Any], speed: Any) -> Any:
    """The shifts of a bump die away, and every other eigenvalue is as it was. The changes are columns."""
    return rates - sum(own[:, None] @ (own[None] @ (rates + speed * changes)) for own in slides)


def _leaders(family: Family, place: jax.Array) -> tuple[jax.Array, Limits]:
    equations, vector = family.at(place)
    linear = Linearised(equations, vector, family.degrees)
    slides = [slide(equations, vector, axis, linear.expanded) for axis in family.shifts]

    def deflated(change: jax.Array) -> jax.Array:
        return _without_slides(linear(change)[:, None], change[:, None], slides, family.frame.speeds.max())[:, 0]

    return leading(deflated, linear.point, _LEADERS, bool(family.degrees), exact=False)[0], linear.limits


def _jacobians(family: Family, place: jax.Array) -> _Jacobians:
    equations, vector = family.at(place)
    linear, count = Linearised(equations, vector, family.degrees), len(family.degrees)

    def jacobian(shares: jax.Array) -> jax.Array:
        def read(_: Any, path: str, present: jax.Array, delay: Any) -> jax.Array:
            share, still = dict(zip(linear.schemes, shares, strict=True)).get(path, 1), jax.lax.stop_gradient(present)
            return still + share * (present - still)

        return jax.jacfwd(lambda own: equations.rate(own, past=read))(vector)

    shares = np.vstack([np.zeros(count), np.eye(count), np.ones((int(count > 1), count))])
    slides = [slide(equations, vector, axis) for axis in family.shifts]
    return _Jacobians(jax.vmap(jacobian)(jnp.asarray(shares)), list(linear.schemes.values()), slides, linear.limits)


def _with_pasts(own: _Jacobians, speed: Any) -> np.ndarray | None:
    """`Linearised` as a matrix, with a past for only those few patterns that pass through each delay.

    It is `None` if they are many, or if one delay feeds straight into another.
    """
    matrix, size, slides = own.matrices[0], own.matrices.shape[1], own.slides
    delayed = own.matrices[1 : 1 + len(own.schemes)] - matrix
    if np.abs(matrix + delayed.sum(0) - own.matrices[-1]).max() > _NEGLIGIBLE * speed:
        return None
    for through, (weights, slopes) in zip(delayed, own.schemes, strict=True):
        effects, gains, patterns = np.linalg.svd(through)
        passes = gains > _NEGLIGIBLE * speed
        effects, patterns, before = effects[:, passes] * gains[passes], patterns[passes], len(matrix)
        if before + len(slopes) * len(patterns) > 2 * LARGEST_MATRIX:
            return None
        matrix = np.pad(matrix, (0, len(slopes) * len(patterns)))
        matrix[:size, :size] += weights[0] * through
        matrix[:size, before:] = np.kron(weights[None, 1:], effects)
        matrix[before:, :size] = np.kron(slopes[:, :1], patterns)
        matrix[before:, before:] = np.kron(slopes[:, 1:], np.eye(len(patterns)))
        slides = [np.r_[each, np.tile(patterns @ each[:size], len(slopes))] for each in slides]
    return _without_slides(matrix, np.eye(len(matrix)), [each / np.linalg.norm(each) for each in slides], speed)


def _eigenvalues(matrix: np.ndarray) -> np.ndarray:
    """A site far below threshold acts on nothing else, so its own rate is an eigenvalue."""
    own = matrix.diagonal()
    acts = np.abs(matrix - np.diag(own)).sum(0) > _UNCOUPLED * np.abs(own)
    return np.concatenate([np.linalg.eigvals(matrix[np.ix_(acts, acts)]), own[~acts]])
