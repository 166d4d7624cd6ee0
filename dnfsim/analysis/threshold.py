"""When a signal first reaches a threshold: the model's reaction time."""

import contextlib
from typing import Any, ClassVar, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp

from dnfsim.core.parameters import Parameter, parameter
from dnfsim.core.random import name_number, uniform
from dnfsim.engine.own_probes import TracedFunction
from dnfsim.engine.probes import Function, Signal, View, threshold_for
from dnfsim.engine.recorders import Recorder
from dnfsim.fields.output_functions import NoDerivativeError

_MEMORY = 16  # steps over which the noise's variance is averaged
_TURN = 0.233  # of white noise's SD: the mean of the smaller of two steps in a row, as 0 unless they are opposite
_BY_CHANCE = 4  # SDs of the noise that has added up since a signal rose


def share_before_crossing(before: jax.Array, after: jax.Array, sd: Any) -> jax.Array:
    """The mean share of a step that has gone when a Brownian bridge first crosses, given that it does.

    The arguments are its distances from the threshold at both ends, and the noise's SD in a step. The mean is
    `before / sd` times Mills' ratio at `(before + after) / sd`, which this meets to 1%.
    """
    both = before + after
    return before / (both + sd**2 / (1.2533 * sd + 0.7 * both))


class _Rise(NamedTuple):
    """What tells a fall from the wavering of a noisy signal on its way up.

    Attributes:
        height: How far above the threshold it got before it fell; infinite if it began there.
        above: For how many looks it was above.
        change: From the look before to the latest.
        turns: The sum, over the times that it turned round, of the smaller change. A smooth signal has next to none.
        looks: How many there were.
    """

    height: jax.Array
    above: jax.Array
    change: jax.Array
    turns: jax.Array
    looks: jax.Array

    def seeing(self, before: jax.Array, now: jax.Array, fallen: jax.Array) -> tuple["_Rise", jax.Array]:
        """After one more look, given two heights; and whether that shows an earlier fall to have been wavering."""
        change = now - before
        turn = jnp.where(change * self.change < 0, jnp.minimum(jnp.abs(change), jnp.abs(self.change)), 0.0)
        turns, looks = self.turns + turn, self.looks + 1
        by_chance = self.height < _BY_CHANCE * turns / (_TURN * looks) * jnp.sqrt(self.above)
        wavered = fallen & by_chance & (now > 2 * self.height)
        is_up = (wavered | ~fallen) & (before > 0)
        highest = jnp.where(is_up, jnp.maximum(self.height, before), self.height)
        return jax.lax.stop_gradient(_Rise(highest, self.above + is_up, change, turns, looks)), wavered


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
        falling: If true, the time at which it first comes down to the threshold from above, as when a peak decays. A
            noisy signal crosses both ways as it rises. So a fall is passed over if noise alone could have taken the
            signal as high as it had been, and it later gets twice as far above the threshold.
    """

    threshold: Parameter = parameter(None)
    between_steps: bool = eqx.field(static=True, default=True, kw_only=True)
    falling: bool = eqx.field(static=True, default=False, kw_only=True)
    takes_any_times: ClassVar[bool] = True

    @property
    def _name(self) -> str:
        return self.probe.name if isinstance(self.probe, Signal) else ""

    def look(self, view: View) -> jax.Array:
        """The value; and with white noise, how far that moves it, and a uniform number."""
        value, noise = self.probe(view), None
        with contextlib.suppress(NoDerivativeError):  # a step does not move a little
            noise = view.jitter(self.probe) if self.between_steps else None
        if noise is None:
            return value[None]
        chance = uniform(jax.random.fold_in(noise[1], name_number(f"bridge {self._name}")), value.size).reshape(
            value.shape
        )
        return jnp.stack([value, noise[0], chance])

    def start(self, value: jax.Array, time: jax.Array) -> Any:
        noise = (jnp.zeros(value.shape[1:]), jnp.zeros(())) if len(value) > 1 else None
        zeros, began_above = jnp.zeros(value.shape[1:]), value[0] > threshold_for(self._name, self.threshold)
        rise = (
            _Rise(jnp.where(began_above, jnp.inf, zeros), zeros, zeros, zeros, jnp.zeros(())) if self.falling else None
        )
        return jnp.full(value.shape[1:], jnp.nan), value[0], time, noise, rise

    def update(self, memory: Any, value: jax.Array, time: jax.Array, step: jax.Array) -> Any:
        (crossing, before, then, noise, rise), now = memory, value[0]
        threshold = threshold_for(self._name, self.threshold)
        if self.falling:
            rise, wavered = rise.seeing(before - threshold, now - threshold, ~jnp.isnan(crossing))
            crossing, before, now, threshold = jnp.where(wavered, jnp.nan, crossing), -before, -now, -threshold
        # A function may rest at 0 exactly, as one that says yes or no does.
        passing = self.threshold is None and isinstance(self.probe, Function | TracedFunction)
        reached = now > threshold if passing and not self.falling else now >= threshold
        sd: Any = 0.0
        if noise is not None:
            count = jnp.minimum(noise[1] + 1, _MEMORY)
            noise = noise[0] + (value[1] ** 2 - noise[0]) / count, count
            sd = jnp.sqrt(noise[0] + 1e-30) * (1 + 0.25 / count)  # the root of a mean of few squares is too small
            reached |= (step > 0) & (2 * (threshold - before) * (threshold - now) < -(sd**2) * jnp.log(value[2]))
        crosses = jnp.isnan(crossing) & (reached & (before < threshold) if self.falling else reached)
        rises, beyond = crosses & (before < threshold), jnp.abs(now - threshold)
        share = share_before_crossing(jnp.where(rises, threshold - before, 1.0), jnp.where(rises, beyond, 0.0), sd)
        crossing = jnp.where(crosses, time - jnp.where(rises, 1 - share, 0.0) * (time - then), crossing)
        return crossing, value[0], time, noise, rise

    def finish(self, memory: Any, value: jax.Array) -> jax.Array:
        return memory[0]
