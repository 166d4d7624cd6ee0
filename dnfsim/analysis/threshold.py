"""When a signal first reaches a threshold: the model's reaction time."""

from typing import Any, ClassVar

import equinox as eqx
import jax
import jax.numpy as jnp

from dnfsim.core.parameters import Parameter, parameter
from dnfsim.core.random import name_number, uniform
from dnfsim.engine.own_probes import TracedFunction
from dnfsim.engine.probes import Function, Signal, View, threshold_for
from dnfsim.engine.recorders import Recorder

_MEMORY = 16  # steps over which the noise's variance is averaged


def share_before_crossing(before: jax.Array, after: jax.Array, sd: Any) -> jax.Array:
    """The mean share of a step that has gone when a Brownian bridge first crosses, given that it does.

    The arguments are its distances from the threshold at both ends, and the noise's SD in a step. The mean is
    `before / sd` times Mills' ratio at `(before + after) / sd`, which this meets to 1%.
    """
    both = before + after
    return before / (both + sd**2 / (1.2533 * sd + 0.7 * both))


class ThresholdTime(Recorder):
    """The time at which a signal first reaches `threshold`, site by site; NaN if it never does.

    The time is interpolated between steps, so it has a gradient. White noise, as in a field, can cross and come back
    between two steps. Such a crossing is drawn with the probability that a Brownian bridge has of it, so the times
    hardly depend on `dt`, and are those that `ReactionTimes` fits.

    Args:
        probe: What to watch, such as `"max:u"` for a field's first peak.
        threshold: The level to reach. By default 0, as suits activation. An output needs one, such as 0.5.
            Without one, a function counts once it is above 0, or true.
        between_steps: If false, only a crossing that shows at a step counts.
    """

    threshold: Parameter = parameter(None)
    between_steps: bool = eqx.field(static=True, default=True, kw_only=True)
    takes_any_times: ClassVar[bool] = True

    @property
    def _name(self) -> str:
        return self.probe.name if isinstance(self.probe, Signal) else ""

    def look(self, view: View) -> jax.Array:
        """The value; and with white noise, how far that moves it, and a uniform number."""
        value = self.probe(view)
        if not self.between_steps or (noise := view.jitter(self.probe)) is None:
            return value[None]
        chance = uniform(jax.random.fold_in(noise[1], name_number(f"bridge {self._name}")), value.size).reshape(
            value.shape
        )
        return jnp.stack([value, noise[0], chance])

    def start(self, value: jax.Array, time: jax.Array) -> Any:
        noise = (jnp.zeros(value.shape[1:]), jnp.zeros(())) if len(value) > 1 else None
        return jnp.full(value.shape[1:], jnp.nan), value[0], time, noise

    def update(self, memory: Any, value: jax.Array, time: jax.Array, step: jax.Array) -> Any:
        (crossing, before, then, noise), now = memory, value[0]
        threshold = threshold_for(self._name, self.threshold)
        # A function may rest at 0 exactly, as one that says yes or no does.
        passing = self.threshold is None and isinstance(self.probe, Function | TracedFunction)
        reached = now > threshold if passing else now >= threshold
        sd: Any = 0.0
        if noise is not None:
            count = jnp.minimum(noise[1] + 1, _MEMORY)
            noise = noise[0] + (value[1] ** 2 - noise[0]) / count, count
            sd = jnp.sqrt(noise[0] + 1e-30) * (1 + 0.25 / count)  # the root of a mean of few squares is too small
            reached |= (step > 0) & (2 * (threshold - before) * (threshold - now) < -(sd**2) * jnp.log(value[2]))
        crosses = jnp.isnan(crossing) & reached
        rises, beyond = crosses & (before < threshold), jnp.abs(now - threshold)
        share = share_before_crossing(jnp.where(rises, threshold - before, 1.0), jnp.where(rises, beyond, 0.0), sd)
        return jnp.where(crosses, time - jnp.where(rises, 1 - share, 0.0) * (time - then), crossing), now, time, noise

    def finish(self, memory: Any, value: jax.Array) -> jax.Array:
        return memory[0]
