"""cosivina's time, which is a running float64 sum, and the steps at which its windows are on and its samples due.

Adding 0.1 three times gives a little more than 0.3, so a window that ends at 0.3 misses the third step.
To agree in float32 too, windows are turned into step numbers, and ties are settled from a table.
"""

import functools

import jax
import jax.numpy as jnp
import numpy as np

_TABLE_STEPS = 2**18


def _running(start: float, dt: float) -> np.ndarray:
    return np.cumsum(np.concatenate([[start], np.full(_TABLE_STEPS, dt)]))


@functools.cache
def _drift(start: float, dt: float) -> np.ndarray:
    """For each step, whether the running sum is below, at or above the decimal number that it stands for."""
    signs = np.sign(_running(start, dt) - np.round(start + dt * np.arange(_TABLE_STEPS + 1), 10)).astype(np.int8)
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


@functools.lru_cache(maxsize=32)
def _multiples(start: float, dt: float, interval: float) -> tuple[float, float, np.ndarray]:
    """The first step whose decimal time is a multiple of `interval`, and the steps to the next.

    Last, for each step, whether the running sum says otherwise; one entry if it never does. As in MATLAB's `mod`,
    only an interval that is not whole forgives a rounding.
    """
    decimal = (start + dt * np.arange(_TABLE_STEPS + 1)) / interval
    meant = np.abs(decimal - np.round(decimal)) <= 1e-14 * (np.abs(decimal) + abs(start) / interval)
    first, second = np.append(np.flatnonzero(meant), (1e30, 2e30))[:2].tolist()
    running = _running(start, dt)
    ratio = running / interval
    found = running == interval * np.floor(ratio)
    if interval % 1:
        found |= np.abs(ratio - np.round(ratio)) < np.finfo(float).eps * np.abs(np.round(ratio))
    differs = np.append(found != meant, False)
    return first, second - first, differs if differs.any() else differs[-1:]


def is_multiple(number: jax.Array, start: float, dt: float, interval: float) -> jax.Array:
    """Whether the time after that many steps is a multiple of `interval`."""
    first, period, differs = _multiples(start, dt, interval)
    return (number % period == first) != jnp.asarray(differs)[jnp.clip(number, 0, len(differs) - 1).astype(int)]


def share_of_multiples(start: float, dt: float, interval: float) -> float:
    """The share of steps whose decimal time is a multiple of `interval`."""
    return 1 / _multiples(start, dt, interval)[1]
