"""A run together with the derivatives of its results."""

import dataclasses
import math
from collections.abc import Mapping
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np

from dnfsim.core import paths
from dnfsim.core.errors import ModelError
from dnfsim.engine.adaptive import Adaptive
from dnfsim.engine.batch import Batch
from dnfsim.engine.run import Run

_BACKWARD_COST = 3


class Sensitivity(eqx.Module):
    """Differentiates forwards, once for each path, or backwards, once for each number in the results.

    Attributes:
        cost: About how many plain runs' memory that takes.
    """

    batch: Batch
    paths: tuple[str, ...] = eqx.field(static=True)
    backwards: bool = eqx.field(static=True)
    cost: int = eqx.field(static=True)

    @classmethod
    def of(cls, batch: Batch, wanted: tuple[str, ...], results: int) -> "Sensitivity":
        """For runs that each give `results` numbers."""
        for path in wanted:
            if np.size(batch.model.get(path)) != 1:
                raise ModelError(f"{path} is an array. Ask for the sensitivity to one element, such as {path}[0].")
        # Diffrax's adaptive loop has no forward derivative.
        backwards = isinstance(batch.protocol.stepper, Adaptive) or _BACKWARD_COST * results < len(wanted)
        cost = results + math.isqrt(batch.protocol.steps) if backwards else 1 + len(wanted)
        return cls(batch, tuple(dict.fromkeys(wanted)), backwards, cost)

    def run(self, values: Mapping[str, Any], number: jax.Array) -> Run:
        """The run of `Batch.run`, with the derivatives among its values. They hold its noise fixed."""
        model = paths.replace(self.batch.model, values)

        def results(point: dict[str, jax.Array]) -> tuple[dict[str, jax.Array], Run]:
            run = self.batch.run({**values, **point}, number)
            return {name: own for name, own in run.values.items() if eqx.is_inexact_array(own)}, run

        point = {path: jnp.reshape(paths.get(model, path), ()) for path in self.paths}
        slopes, run = (jax.jacrev if self.backwards else jax.jacfwd)(results, has_aux=True)(point)
        names = {f"d({name})/d({path})": (name, path) for name, _ in run.axes if name in slopes for path in self.paths}
        # A result that does not exist, such as a crossing that never came, has no derivative.
        derivatives = {new: jnp.where(jnp.isnan(run[n]), jnp.nan, slopes[n][p]) for new, (n, p) in names.items()}
        return dataclasses.replace(
            run,
            values=run.values | derivatives,
            axes=(*run.axes, *((new, dict(run.axes)[name]) for new, (name, _) in names.items())),
            recorded=(*run.recorded, *(new for new, (name, _) in names.items() if name in run.recorded)),
        )
