"""jTRACE's read-outs: the activation and the Luce choice probability of some watched words or phonemes."""

from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np

from dnfsim.core.errors import ModelError, suggestion
from dnfsim.core.parameters import Parameter, parameter

ALIGNMENTS = ("specified", "average", "max_post_hoc", "max_ad_hoc", "max_ad_hoc_2", "frauenfelder")


class Readout(eqx.Module):
    """What `Trace.watching` sets up. An item's number is below 0 where there is none, and its values are NaN."""

    labels: tuple[str, ...] = eqx.field(static=True)
    layer: str = eqx.field(static=True)
    alignment: str = eqx.field(static=True)
    choice: str = eqx.field(static=True)
    slice: int = eqx.field(static=True)
    items: Parameter = parameter()
    k: Parameter = parameter()

    def __check_init__(self) -> None:
        allowed = {"layer": ("word", "phoneme"), "alignment": ALIGNMENTS, "choice": ("normal", "forced")}
        for name, choices in allowed.items():
            if getattr(self, name) not in choices:
                raise ModelError(
                    f"There is no {name} {getattr(self, name)!r}. {suggestion(getattr(self, name), choices)}"
                )

    def __call__(
        self, layer: jax.Array, weights: jax.Array, extents: np.ndarray, peaks: jax.Array | None = None
    ) -> tuple[jax.Array, jax.Array]:
        """The watched items' activations and probabilities at one moment.

        Args:
            layer: The activations, by unit and slice.
            weights: What multiplies each unit's response strength.
            extents: How many slices each word covers.
            peaks: For `max_post_hoc`, the slice at which each unit was most active in the whole run.
        """
        present, items = self.items >= 0, jnp.maximum(jnp.round(self.items), 0).astype(int)
        rivals = items if self.choice == "forced" else np.arange(len(layer))
        own, others = layer[items], layer[rivals]
        # Taking out the top activation cancels in every ratio, and keeps a large k from overflowing.
        top = jax.lax.stop_gradient((self.k * others).max())
        strengths = (weights[rivals] * (present if self.choice == "forced" else 1))[:, None]
        strengths = strengths * jnp.exp(self.k * others - top)
        own_strengths = weights[items, None] * jnp.exp(self.k * own - top)

        read, pooled = self._slices(own, others, items, rivals, extents, peaks)
        total = jnp.where(pooled, strengths, 0.0).sum((-2, -1))
        if (self.alignment, self.layer, self.choice) == ("frauenfelder", "phoneme", "normal"):
            total = len(layer) * (own_strengths * pooled).sum(-1)  # jTRACE counts the item in place of each rival
        probability = (own_strengths * read).sum(-1) / total
        return jnp.where(present, (own * read).sum(-1), jnp.nan), jnp.where(present, probability, jnp.nan)

    def _slices(self, own: Any, others: Any, items: Any, rivals: Any, extents: Any, peaks: Any) -> tuple[Any, Any]:
        """The weight of each slice for each item; and for each item, rival and slice, whether it competes."""
        slices, here = np.arange(own.shape[-1])[None], self.slice

        def only(chosen: jax.Array) -> jax.Array:
            return slices == chosen[:, None]

        match self.alignment:
            case "specified":
                return slices == here, slices == here
            case "average":
                return 1 / slices.size, True
            case "max_post_hoc":
                return only(peaks[items]), only(peaks[rivals])
            case "max_ad_hoc_2" if self.choice == "normal":
                return only(own.argmax(-1)), only(others.argmax(-1))
            case "max_ad_hoc" | "max_ad_hoc_2":
                return only(own.argmax(-1)), only(own.argmax(-1))[:, None]
        read, extents = (slices == here) | (slices == here + 1), jnp.asarray(extents)
        if self.layer == "phoneme":
            return read, np.abs(slices - here) <= 1
        return read, (slices >= here - extents[rivals, None])[None] & (slices <= here + extents[items, None])[:, None]


def peak_slices(course: jax.Array) -> jax.Array:
    """From activations by cycle, unit and slice, each unit's best slice. Ties go to the earliest cycle."""
    return jnp.moveaxis(course, 1, 0).reshape(course.shape[1], -1).argmax(-1) % course.shape[-1]
