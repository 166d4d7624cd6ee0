"""TRACE's input: from segments to feature values in time, and their delivery slice by slice."""

import dataclasses
from typing import Any, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np

from dnfsim.core.axes import Axes
from dnfsim.core.gain import Gain
from dnfsim.core.parameters import Parameter, parameter
from dnfsim.core.part import Part, PartMoment
from dnfsim.core.projection import contract
from dnfsim.core.random import normal
from dnfsim.pools.pool import clip

_ROUNDING = 1e-5  # a product that is whole on paper must round the same way in float32


class Segments(NamedTuple):
    """An utterance. `packed` makes it one array, with a row for each segment; rows of zeros are no segments.

    Attributes:
        shares: Each phoneme's share, by segment, side of the splice and phoneme.
        splices: The place of each segment's splice; below 0 if it has none.
    """

    shares: Any
    splices: Any

    @classmethod
    def unpack(cls, packed: Any) -> "Segments":
        """The inverse of `packed`. Several utterances may come first."""
        return cls(packed[..., :-1].reshape(*packed.shape[:-1], 2, packed.shape[-1] // 2), packed[..., -1])

    def packed(self) -> np.ndarray:
        """The utterance as a parameter's value."""
        return np.concatenate([self.shares[:, 0], self.shares[:, 1], self.splices[:, None]], axis=1)

    def timing(self, durations: tuple[float, ...], delta: int) -> tuple[Any, Any]:
        """The slice on which each segment is centred, and its duration on either side of the splice."""
        lengths = (self.shares * np.array(durations, ndmin=self.shares.ndim)).sum(-1)
        spliced = self.splices >= 0
        advance = spliced * delta + ~spliced * ((delta * lengths[..., 0] + 0.5 + _ROUNDING) // 1)
        return delta + advance.cumsum(-1) - advance, lengths


@dataclasses.dataclass(frozen=True)
class Context:
    """Coarticulation: next to one phoneme, another sounds more like a third.

    Args:
        phoneme: The phoneme that changes.
        towards: The one that it becomes more like.
        share: How far it goes, from 0 to 1.
        after: The phoneme before it that has this effect.
        before: Or the phoneme after it that has.
    """

    phoneme: str
    towards: str
    share: float
    after: str | None = None
    before: str | None = None


def context_shifts(contexts: tuple[Context, ...], symbols: tuple[str, ...]) -> np.ndarray:
    """By side (before, after), neighbour and phoneme: the change in the share of each phoneme that is heard."""
    shifts = np.zeros((2, *[len(symbols)] * 3))
    for context in contexts:
        side, neighbour = (0, context.after) if context.before is None else (1, context.before)
        changed = shifts[side, symbols.index(neighbour), symbols.index(context.phoneme)]
        changed[symbols.index(context.towards)] += context.share
        changed[symbols.index(context.phoneme)] -= context.share
    return shifts


class _Derived(NamedTuple):
    clean: jax.Array
    noise: Gain


class Speech(Part):
    """The input to one feature layer, on its axes: dimension, level and slice.

    `heard` is the whole input with its noise. The output is the slices that are due, as a pulse of one update.
    The arguments are those of `Trace`.
    """

    spread: tuple[int, ...] = eqx.field(static=True)
    durations: tuple[float, ...] = eqx.field(static=True)
    delta: int = eqx.field(static=True)
    nreps: int = eqx.field(static=True)
    segments: Parameter = parameter()
    features: Parameter = parameter()
    shifts: Parameter = parameter()
    gain: Parameter = parameter()
    noise_sd: Parameter = parameter()
    minimum: Parameter = parameter()
    maximum: Parameter = parameter()

    def ports(self) -> dict[str, Axes]:
        return {}

    def noise_levels(self) -> dict[str, float]:
        return {"noise_sd": 0.0}

    def outputs(self) -> dict[str, Axes]:
        return {"output": self.axes, "heard": self.axes}

    def derive(self, varied: frozenset[str]) -> _Derived:
        segments, slices = Segments.unpack(jnp.asarray(self.segments)), self.shape[-1]
        # Timing goes in whole slices, so it has no gradient.
        centres, lengths = jax.lax.stop_gradient(segments.timing(self.durations, self.delta))
        offsets = np.arange(slices)[None] - centres[:, None]
        early = offsets < (segments.splices - jnp.ceil(lengths[:, 0] * max(self.spread) - _ROUNDING))[:, None]
        sides = jnp.stack([early, ~early], axis=1) & (centres < slices)[:, None, None]
        # By segment, side, dimension and slice.
        reach = jnp.maximum(lengths, _ROUNDING)[..., None, None] * np.reshape(self.spread, (1, 1, -1, 1))
        distance = jnp.abs(offsets)[:, None, None]
        triangle = self.maximum - (self.maximum - jnp.maximum(self.minimum, 0)) * distance / reach
        envelopes = jnp.where((distance < (reach + _ROUNDING) // 1) & sides[:, :, None], triangle, 0.0)
        patterns = contract(self._coarticulated(segments.shares), "nsp", self.features, "pdv", "nsdv")
        return _Derived(contract(patterns, "nsdv", envelopes, "nsdt", "dvt"), Gain(self.noise_sd))

    def _coarticulated(self, shares: jax.Array) -> jax.Array:
        if self.shifts is None:
            return shares
        padded = jnp.pad(shares, [(1, 1), (0, 0), (0, 0)])
        neighbours = jnp.stack([padded[:-2, 1], padded[2:, 0]])
        return shares + contract(shares, "nsp", contract(neighbours, "cnq", self.shifts, "cqpr", "npr"), "npr", "nsr")

    def at(self, now: PartMoment, slices: jax.Array) -> jax.Array:
        """Some slices of the input. Each has the same noise whenever it is asked for."""

        def draw(number: jax.Array) -> jax.Array:
            return normal(jax.random.fold_in(now.fixed_key, number), self.shape[:-1])

        clean = jnp.take(now.derived.clean, slices, axis=-1, mode="clip")
        return clip(clean + now.derived.noise(lambda: jax.vmap(draw, out_axes=-1)(slices)), self.minimum, self.maximum)

    def heard(self, now: PartMoment) -> jax.Array:
        """The whole input."""
        return self.at(now, jnp.arange(self.shape[-1]))

    def output(self, now: PartMoment) -> jax.Array:
        at_once, updates = max(self.nreps, 1), max(-self.nreps, 1)
        cycle, update = jnp.divmod(jnp.floor(now.midway).astype(int), updates)
        due = cycle * at_once + 1 + jnp.arange(at_once)
        pulses = jnp.where(update == 0, clip(self.gain * self.at(now, due), self.minimum, self.maximum), 0.0)
        slices = np.arange(self.shape[-1])
        return sum((jnp.where(slices == due[i], pulses[..., i, None], 0.0) for i in range(at_once)), jnp.zeros(()))

    def jump_times(self) -> list[jax.Array]:
        return [jnp.arange(self.shape[-1] * max(-self.nreps, 1) + 1.0)]
