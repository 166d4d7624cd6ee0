"""cosivina's time, which is a running float64 sum, and the steps at which its time windows are on.

Adding 0.1 three times gives a little more than 0.3, so a window that ends at 0.3 misses the third step.
To agree in float32 too, windows are turned into step numbers, and ties are settled from a table.
"""

import functools

import jax
import jax.numpy as jnp
import numpy as np

_TABLE_STEPS = 2**18


@functools.cache
def _drift(start: float, dt: float) -> np.ndarray:
    """For each step, whether the running sum is below, at or above the decimal number that it stands for."""
    running = np.cumsum(np.concatenate([[start], np.full(_TABLE_STEPS, dt)]))
    signs = np.sign(running - np.round(start + dt * np.arange(_TABLE_STEPS + 1), 10)).astype(np.int8)
    return signs if signs.any() else signs[:1]


def window_steps(windows: jax.Array, start: float, dt: float) -> tuple[jax.Array, jax.Array]:
    """The first and last step that lie within each row `[from, to]`. Step 1 is at `start + dt`."""
    windows = jnp.clip(jax.lax.stop_gradient(jnp.asarray(windows)), -1e30, 1e30)
    position = (windows - start) / dt
    nearest = jnp.round(position)
    tie = jnp.abs(position - nearest) <= 4 * jnp.finfo(position.dtype).eps * (jnp.abs(windows) + abs(start)) / dt
    table = _drift(start, dt)
    drift = jnp.asarray(table)[jnp.clip(nearest, 0, len(table) - 1).astype(int)]
    first = jnp.where(tie, nearest + (drift < 0), jnp.ceil(position))[:, 0]
    last = jnp.where(tie, nearest - (drift > 0), jnp.floor(position))[:, 1]
    return first, last
