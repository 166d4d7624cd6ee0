"""The eigenvalues of a linear function that have the largest real parts."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from dnfsim.engine.roots import LARGEST_MATRIX, Linear

UNCONVERGED = "The search for the leading eigenvalues did not converge. Try fewer sites, or a shorter delay."
_STIFF_STEPS = 12
_ROUGH = 1e-3
"""Of a real part. An eigenvalue among many like ones, such as those of sites at rest, may never get more exact."""
_KEPT, _BLOCKS, _EXACT_RESTARTS, _RESTARTS = 3, 11, 20, 60


def leading(
    linear: Linear, like: jax.Array, count: int, stiff: bool, exact: bool = True
) -> tuple[jax.Array, jax.Array]:
    """The eigenvalues in order, and their vectors in rows. They are NaN where the search did not converge.

    A small function gives them all. A large one gives `count`, or at least 4. It is `stiff` if some of its modes are
    far faster than any that is wanted. Unless they are to be `exact`, eigenvalues are so only where they are near 0.
    """
    if len(like) <= LARGEST_MATRIX or len(like) < 2 * _BLOCKS * count:
        values, columns = jnp.linalg.eig(jax.vmap(linear, out_axes=1)(jnp.eye(len(like), dtype=like.dtype)))
        vectors = columns.T
    else:
        vectors, converged = _dominant(_flow(linear, like, stiff), like, max(count, 4), exact)
        values = jnp.where(converged, (vectors.conj() * applied(linear, vectors)).sum(1), jnp.nan)
    order = jnp.lexsort([-values.imag, -values.real])
    return values[order], vectors[order]


def applied(linear: Linear, rows: jax.Array) -> jax.Array:
    """To complex vectors."""
    return jax.lax.complex(*jax.vmap(jax.vmap(linear))(jnp.stack([rows.real, rows.imag])))


def _flow(linear: Linear, like: jax.Array, stiff: bool) -> Linear:
    """Steps of the classic Runge-Kutta method. Under it, the modes with the largest real parts grow most."""
    vector = jnp.asarray(np.random.default_rng(0).normal(size=like.shape), like.dtype)
    vector = jax.lax.fori_loop(0, 24, lambda _, own: linear(own / jnp.linalg.norm(own)), vector)
    step = (1 + stiff) / jnp.linalg.norm(vector)

    def one(_: Any, first: jax.Array) -> jax.Array:
        return jax.lax.fori_loop(0, 4, lambda i, own: first + step / (4 - i) * linear(own), first)

    return lambda first: jax.lax.fori_loop(0, _STIFF_STEPS if stiff else 2, one, first)


def _dominant(linear: Linear, like: jax.Array, block: int, exact: bool) -> tuple[jax.Array, jax.Array]:
    """Arnoldi's method with thick restarts. It works on blocks, since a bump's modes come in like pairs."""
    random, kept, size = np.random.default_rng(0), _KEPT * block, _BLOCKS * block
    precision = 10 * float(jnp.finfo(like.dtype).eps) ** 0.75
    mixing, linear = random.normal(size=(block, kept)).astype(like.dtype), jax.vmap(linear)
    spare = jax.random.normal(jax.random.key(0), (kept, len(like)), like.dtype)

    def extended(number: Any, so_far: Any) -> Any:
        basis, images, new = so_far
        for _ in range(3):  # a block that was almost within the basis is all rounding after one pass
            new = jnp.linalg.qr((new - new @ basis.T @ basis).T)[0].T
        put = lambda rows, own: jax.lax.dynamic_update_slice_in_dim(rows, own, number * block, 0)  # noqa: E731
        return put(basis, new), put(images, image := linear(new)), image

    def restarted(so_far: Any) -> Any:
        number, basis, images, *_ = so_far
        new = mixing @ (images - images @ basis.T @ basis) + 1e-3 * precision * spare[:block] / len(like)
        basis, images = (jnp.pad(own, [(0, size - kept), (0, 0)]) for own in (basis, images))
        basis, images, _ = jax.lax.fori_loop(_KEPT, _BLOCKS, extended, (basis, images, new))
        values, columns = jnp.linalg.eig(basis @ images.T)
        order = jnp.lexsort([-values.imag, -jnp.abs(values)])[:kept]
        values, rows = values[order], columns.T[order]
        vectors = rows[:block] @ basis
        errors = jnp.linalg.norm(rows[:block] @ images - values[:block, None] * vectors, axis=1)
        real = jnp.linalg.qr(jnp.where(values.imag[:, None] < 0, rows.imag, rows.real).T)[0].T
        errors, sizes = errors / jnp.abs(values[0]), jnp.abs(values[:block])
        rough = errors < jnp.maximum(_ROUGH * jnp.abs(sizes - 1), precision)
        done = (errors.max() < precision) | (rough.all() & (number >= _EXACT_RESTARTS * exact))
        return number + 1, real @ basis, real @ images, vectors, (rough | (errors < precision**0.5)).all(), done

    basis = jnp.linalg.qr(spare.T)[0].T
    first = 0, basis, linear(basis), jax.lax.complex(basis, basis)[:block], False, False
    *_, vectors, converged, _ = jax.lax.while_loop(lambda own: (own[0] < _RESTARTS) & ~own[-1], restarted, first)
    return vectors, jnp.asarray(converged)
