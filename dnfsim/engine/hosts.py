"""Several processes under `jax.distributed`. All make the same calls, share the work and get the same results."""

from collections.abc import Callable

import jax
import numpy as np
from jax.experimental import multihost_utils

from dnfsim.core.errors import DnfsimError
from dnfsim.engine.identity import Identity


def gather(values: np.ndarray) -> np.ndarray:
    """Every process's values, stacked. They travel as bytes, since JAX would round float64."""
    if jax.process_count() == 1:
        return values[None]
    gathered = multihost_utils.process_allgather(np.frombuffer(values.tobytes() + b"\0", np.uint8))
    return np.frombuffer(gathered[:, :-1].tobytes(), values.dtype).reshape(len(gathered), *values.shape)


def require_same(work: Callable[[], Identity]) -> None:
    """Raise in every process unless all were given the same work."""
    if jax.process_count() > 1 and len(set(gather(np.array(work().digest, "S")))) > 1:
        raise DnfsimError(
            "The processes were given different models or settings. Under jax.distributed they share one sweep "
            "or fit, so make the same call in each. For separate jobs, leave jax.distributed out."
        )


def require_success(error: DnfsimError | None) -> None:
    """Wait for all processes, and raise in each if any has an error."""
    failed = gather(np.array(error is not None))
    if error is not None:
        raise error
    if failed.any():
        raise DnfsimError(f"Process {failed.argmax()} has stopped. Its output says why.")
