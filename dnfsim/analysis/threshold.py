"""When a signal first reaches a threshold: the model's reaction time."""

from typing import Any, ClassVar

import jax
import jax.numpy as jnp

from dnfsim.core.parameters import Parameter, parameter
from dnfsim.engine.own_probes import TracedFunction
from dnfsim.engine.probes import Function, Signal, threshold_for
from dnfsim.engine.recorders import Recorder


class ThresholdTime(Recorder):
    """The time at which a signal first reaches `threshold`, site by site; NaN if it never does.

    The time is interpolated between steps, so it has a gradient.

    Args:
        probe: What to watch, such as `"max:u"` for a field's first peak.
        threshold: The level to reach. By default 0, as suits activation. An output needs one, such as 0.5.
            Without one, a function counts once it is above 0, or true.
    """

    threshold: Parameter = parameter(None)
    takes_any_times: ClassVar[bool] = True

    def start(self, value: jax.Array, time: jax.Array) -> Any:
        return jnp.full(value.shape, jnp.nan), value, time

    def update(self, memory: Any, value: jax.Array, time: jax.Array, step: jax.Array) -> Any:
        crossing, before, then = memory
        threshold = threshold_for(self.probe.name if isinstance(self.probe, Signal) else "", self.threshold)
        # A function may rest at 0 exactly, as one that says yes or no does.
        passing = self.threshold is None and isinstance(self.probe, Function | TracedFunction)
        crosses = jnp.isnan(crossing) & (value > threshold if passing else value >= threshold)
        rises = crosses & (value > before) & (before < threshold)
        overshoot = jnp.where(rises, value - threshold, 0.0) / jnp.where(rises, value - before, 1.0)
        return jnp.where(crosses, time - overshoot * (time - then), crossing), value, time

    def finish(self, memory: Any, value: jax.Array) -> jax.Array:
        return memory[0]
