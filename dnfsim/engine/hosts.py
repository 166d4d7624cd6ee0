"""Several processes under `jax.distributed`. All make the same calls, share the work and get the same results."""

import functools
from collections.abc import Callable

import jax
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from dnfsim.core.errors import DnfsimError
from dnfsim.engine.identity import Identity


def gather(values: np.ndarray) -> np.ndarray:
    """Every process's values, stacked. They travel as bytes, since JAX would round float64."""
    if jax.process_count() == 1:
        return values[None]
    by_process, to_all = _exchange()
    own = np.frombuffer(values.tobytes() + b"\0", np.uint8)[None]
    gathered = np.asarray(to_all(jax.make_array_from_process_local_data(by_process, own)).addressable_data(0))
    return np.frombuffer(gathered[:, :-1].tobytes(), values.dtype).reshape(len(gathered), *values.shape)


@functools.cache
def _exchange() -> tuple[NamedSharding, Callable[[jax.Array], jax.Array]]:
    """Between one device of each process, since some may have more. It is a CPU, so that no card need see another."""
    platforms = jax.config.values["jax_platforms"]
    found = jax.devices("cpu" if not platforms or "cpu" in platforms else None)
    ones = {device.process_index: device for device in found}
    mesh = Mesh(np.array([ones[number] for number in sorted(ones)]), "process")
    to_all = jax.jit(lambda rows: rows, out_shardings=NamedSharding(mesh, PartitionSpec()))
    return NamedSharding(mesh, PartitionSpec("process")), to_all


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
