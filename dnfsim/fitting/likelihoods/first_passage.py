"""From runs that approach a threshold to the probability of first reaching it at each step."""

from typing import Any

import jax
import jax.numpy as jnp

from dnfsim.analysis.threshold import share_before_crossing
from dnfsim.core.errors import ModelError
from dnfsim.engine.probes import Probe, View

_NO_NOISE = 1e-12
_OVERSHOOT = 0.5826  # looking only at the steps acts like a threshold this many noise SDs higher (Siegmund 1985)


class Jitter(Probe):
    """How far the next step's white noise moves a probe's value."""

    probe: Probe

    def __call__(self, view: View) -> jax.Array:
        noise = view.jitter(self.probe)
        return jnp.zeros_like(self.probe(view)) if noise is None else noise[0]


def first_passages(gaps: jax.Array, white: Any, counted: jax.Array, shares: jax.Array | None = None) -> jax.Array:
    """The probability of each option's being first to cross, half a step before each time and after the last.

    Each run crosses in each step with the probability that a Brownian bridge would have, so that choices and times
    change smoothly with the parameters. For noise that acts only at the steps, the threshold is raised to match.

    Args:
        gaps: The distances below the threshold, by time, option and run.
        white: The variance that white noise adds in a step, by time and option; `None` if all noise is white.
        counted: The share of each step in which a crossing counts.
        shares: If given, the result is by these outcomes of a crossing, which are by time, outcome and run.
    """
    if len(gaps) < 3:
        raise ModelError("Reaction times need a duration of at least two steps.")
    # Second differences leave out the drift, and so measure what the noise adds in one step.
    variances = jnp.diff(gaps, 2, axis=0).var(-1, keepdims=True, ddof=int(gaps.shape[-1] > 1)) / 2 + _NO_NOISE
    sds = jnp.sqrt(jnp.concatenate([variances[:1], variances]))
    stepwise = 0 * sds if white is None else sds - jnp.sqrt(white[:-1, :, None] + _NO_NOISE)

    def step(waiting: jax.Array, here: tuple[Any, ...]) -> tuple[jax.Array, jax.Array]:
        first, second, higher, sd, share, outcomes = here
        before, after = jax.nn.relu(first + higher), second + higher
        crosses = share * jnp.exp(-2 / sd**2 * before * jax.nn.relu(after))
        still_waiting = waiting * jax.lax.reduce_prod(1 - crosses, (0,))
        responds = crosses * ((waiting - still_waiting) / (crosses.sum(0) + _NO_NOISE))[None]
        late = share_before_crossing(before, jnp.abs(after), sd)
        # A quadratic spline shares the crossing between three times, with the same variance wherever it falls.
        masses = responds[None] * jnp.stack([(1 - late) ** 2 / 2, 0.5 + late * (1 - late), late**2 / 2])
        return still_waiting, (masses if outcomes is None else masses.sum(1, keepdims=True) * outcomes[None]).mean(-1)

    steps = gaps[:-1], gaps[1:], _OVERSHOOT * stepwise, sds, counted, None if shares is None else shares[1:]
    _, parts = jax.lax.scan(jax.checkpoint(step, prevent_cse=False), jnp.ones(gaps.shape[-1]), steps)
    return sum((jnp.pad(parts[:, i], [(i, 2 - i), (0, 0)]) for i in range(3)), jnp.zeros(())).T
