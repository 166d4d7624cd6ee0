"""Whether parameter values are allowed: as an error on the host, or as a flag inside a compiled run."""

from collections.abc import Mapping
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from dnfsim.core.errors import ModelError
from dnfsim.core.parameters import RANGES
from dnfsim.core.paths import entries, resolve

_ROUNDING = 1 - 1e-6  # a step equal to a time constant passes in float32 too


def check_values(model: Any, values: Mapping[str, Any] | None = None, *, step: float = 0.0) -> None:
    """Raise if a parameter is out of its range, or is a time constant shorter than `step`.

    `values` holds candidates by path, in any number, that stand in for the model's own.
    Traced values cannot be seen from here: `values_are_valid` covers them.
    """
    known = entries(model)
    candidates = {path: entry.value for path, entry in known.items()} | dict(values or {})
    for path, candidate in candidates.items():
        _, kind, _, most = resolve(known, path)[0]
        if kind is None or isinstance(candidate, jax.core.Tracer):
            continue
        value = np.asarray(candidate)
        wrong = value[~RANGES[kind].holds(value)]
        if wrong.size:
            raise ModelError(f"{path} is {wrong[0]:g}, which is not allowed. Make it {RANGES[kind].words}.")
        if most is not None and (wrong := value[(value % 1 != 0) | (value > most)]).size:
            raise ModelError(f"{path} is {wrong[0]:g}, which is not allowed. Make it a whole number from 0 to {most}.")
        if kind == "time constant" and value.min() < step * _ROUNDING:
            raise ModelError(
                f"The step dt={step:g} is too large for {path} = {value.min():g}: no step may be longer "
                f"than the fastest time constant. Try dt={value.min() / 10:g}, or a longer {path}."
            )


def values_are_valid(model: Any, step: float) -> jax.Array:
    """The test of `check_values`, for traced values."""
    groups: dict[tuple[str, str], list[jax.Array]] = {}
    for path, entry in entries(model).items():
        if entry.kind is not None:
            # Single numbers are tested together: a chain of a thousand tests takes XLA a minute to fuse.
            groups.setdefault((entry.kind, path if entry.value.size > 1 else ""), []).append(jnp.ravel(entry.value))
    tests = [jnp.array(True)]
    for (kind, _), group in groups.items():
        values = jnp.concatenate(group)
        long_enough = values >= step * _ROUNDING if kind == "time constant" else True
        tests.append(jnp.all(RANGES[kind].holds(values) & long_enough))
    return jnp.stack(tests).all()
