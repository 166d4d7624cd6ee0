"""The `ring` workload: a 101-site circular field with two inputs, for 500 Euler steps."""

from collections.abc import Callable

import diffrax
import jax
import jax.numpy as jnp
import numpy as np

SITES, STEPS = 101, 500
EXCITATION, WIDTH = "u.kernel.excitation", "u.kernel.excitation_width"


def grid(side: int) -> dict[str, np.ndarray]:
    """The sweep's values: `side` strengths by `side` widths, so that each run has its own kernel."""
    return {EXCITATION: np.linspace(10, 20, side), WIDTH: np.linspace(3, 5, side)}


def plain_jax() -> Callable[[np.ndarray, np.ndarray], jax.Array]:
    """What one writes first without dnfsim: `jit(vmap(diffeqsolve))`, with FFTs and the spectrum made once."""

    def gaussian(centre: float, width: jax.Array | float) -> jax.Array:
        distance = jnp.abs(jnp.arange(SITES) - centre)
        return jnp.exp(-0.5 * (jnp.minimum(distance, SITES - distance) / width) ** 2)

    def final_state(excitation: jax.Array, width: jax.Array) -> jax.Array:
        near, far = gaussian(0, width), gaussian(0, 10.0)
        spectrum = jnp.fft.rfft(excitation * near / near.sum() - 10 * far / far.sum() - 0.1)
        drive = -5 + 6 * gaussian(29, 5.0) + 5.5 * gaussian(69, 5.0)

        def rate(t: object, u: jax.Array, args: object) -> jax.Array:
            return (drive - u + jnp.fft.irfft(spectrum * jnp.fft.rfft(jax.nn.sigmoid(4 * u)), SITES)) / 20

        term = diffrax.ODETerm(rate)
        solution = diffrax.diffeqsolve(term, diffrax.Euler(), 0, STEPS, 1, jnp.full(SITES, -5.0), max_steps=STEPS)
        return solution.ys[0]

    return jax.jit(jax.vmap(final_state))
