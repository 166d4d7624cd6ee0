"""From runs that approach a threshold to the probability of first reaching it at each step."""

import functools
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from dnfsim.analysis.threshold import share_before_crossing
from dnfsim.core.errors import ModelError
from dnfsim.engine.probes import Probe, View

_NO_NOISE = 1e-12
_TAIL = 0.06  # the SD of the blur, as a share of the time beyond the mean
_PASSES = 6
_SOFTNESS = 0.12  # in SDs of a step's noise: the threshold then varies by a fifth of one


class Jitter(Probe):
    """How far the next step's white noise moves a probe's value."""

    probe: Probe

    def __call__(self, view: View) -> jax.Array:
        noise = view.jitter(self.probe)
        return jnp.zeros_like(self.probe(view)) if noise is None else noise[0]


def first_passages(gaps: jax.Array, white: Any, counted: jax.Array, shares: jax.Array | None = None) -> jax.Array:
    """The probability of each option's being first to cross, half a step before each time and after the last.

    Each run crosses in each step with the probability that a Brownian bridge would have, so that choices and times
    change smoothly with the parameters. Noise that acts only at the steps has no bridge, and softens the threshold.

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
    variances = jnp.concatenate([variances[:1], variances])
    white = variances if white is None else white[:-1, :, None] + _NO_NOISE
    softness = _SOFTNESS * jnp.sqrt(variances) * _positive(1 - white / variances) ** 2 + _NO_NOISE

    def step(waiting: jax.Array, here: tuple[Any, ...]) -> tuple[jax.Array, jax.Array]:
        first, second, sd, soft, share, outcomes = here
        before, after = _rounded(first, jnp.pi * soft), _rounded(second, jnp.pi * soft)
        crosses = share * jnp.exp(-before * after / (sd**2 / 2 + before * soft))
        still_waiting = waiting * jax.lax.reduce_prod(1 - crosses, (0,))
        late = share_before_crossing(_positive(first), jnp.abs(second), sd)
        wins = _first(crosses, late) if len(crosses) > 1 else crosses
        responds = wins * ((waiting - still_waiting) / (wins.sum(0) + _NO_NOISE))[None]
        # A quadratic spline shares the crossing between three times, with the same variance wherever it falls.
        masses = responds[None] * jnp.stack([(1 - late) ** 2 / 2, 0.5 + late * (1 - late), late**2 / 2])
        return still_waiting, (masses if outcomes is None else masses.sum(1, keepdims=True) * outcomes[None]).mean(-1)

    steps = gaps[:-1], gaps[1:], jnp.sqrt(white), softness, counted, None if shares is None else shares[1:]
    _, parts = jax.lax.scan(jax.checkpoint(step, prevent_cse=False), jnp.ones(gaps.shape[-1]), steps)
    return _with_smooth_tail(sum((jnp.pad(parts[:, i], [(i, 2 - i), (0, 0)]) for i in range(3)), jnp.zeros(()))).T


def _first(crosses: jax.Array, late: jax.Array) -> jax.Array:
    """The probability of crossing in a step, and sooner than any rival that does so too; for two, or in proportion."""
    early = (1.15 - late) ** 8  # a tenth of a step ahead makes it about three to one
    rivals, theirs = (_positive(own.sum(0, keepdims=True) - own) for own in (crosses, crosses * early))
    contested = jnp.minimum(rivals, 1)
    return crosses * (1 - contested * theirs / (contested * early + theirs + _NO_NOISE))


def _with_smooth_tail(masses: jax.Array) -> jax.Array:
    """Few runs are slow, and yet each slow trial counts in full. So late times share their probability."""
    steps, total = np.arange(len(masses)), masses.sum(1)
    left = (_TAIL * _positive(steps - (steps * total).sum() / (total.sum() + _NO_NOISE))) ** 2
    strides = [stride for stride in 2 ** np.arange(12) if stride == 1 or stride < 0.8 * _TAIL * len(steps)]
    for stride in map(int, strides):  # each diffuses as much of the variance as it stably can
        rates = jnp.minimum(left / (2 * _PASSES * stride**2), 0.35)
        left -= rates * (2 * _PASSES * stride**2)
        inside = (rates * (steps + stride < len(steps) - 2))[
            :-stride, None
        ]  # the last two times are only partly filled
        masses = jax.lax.fori_loop(0, _PASSES, functools.partial(_diffused, inside, stride), masses)
    return masses


def _diffused(rates: jax.Array, stride: int, _: Any, masses: jax.Array) -> jax.Array:
    flows = jnp.pad(rates * (masses[stride:] - masses[:-stride]), [(stride, stride), (0, 0)])
    return masses + flows[stride:] - flows[:-stride]


def _positive(values: jax.Array) -> jax.Array:
    return jnp.maximum(values, 0)  # `relu` has a derivative rule of its own, which is slow to trace


def _rounded(gaps: jax.Array, reach: jax.Array) -> jax.Array:
    """Their positive part, with its corner rounded off."""
    return _positive(gaps) + _positive(reach - jnp.abs(gaps)) ** 2 * (0.25 / reach)


def sharpened(masses: jax.Array, variance: jax.Array) -> jax.Array:
    """Probabilities by option and step, with so much variance, in steps, taken out. They stay positive."""
    padded = jnp.pad(masses, [(0, 0), (1, 1)], "edge")
    own = masses - variance / 2 * jnp.diff(padded, 2)
    own = jnp.maximum(own, masses / 4)
    return own * (masses.sum(1, keepdims=True) / (own.sum(1, keepdims=True) + _NO_NOISE))
