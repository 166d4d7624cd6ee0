"""The two back ends: which one a request may have, and which one it had."""

import functools
from concurrent.futures import ThreadPoolExecutor
from typing import Any, Literal, NamedTuple

import jax
import jax.extend.core

from dnfsim.core.errors import ModelError, suggestion
from dnfsim.engine.adaptive import Adaptive
from dnfsim.engine.devices import Footprint, lanes, on_cpu, on_nvidia
from dnfsim.engine.protocol import Protocol

Choice = Literal["auto", "fused", "xla"]
"""`"fused"` is our own native code, and `"xla"` is JAX's compiler. `"auto"` takes the first if it can, on a CPU."""

_CHOICES = ("auto", "fused", "xla")
_LARGE_ARRAY = 2**16
_IDLE = 4  # on two cores, the fused back end is still as fast on one


class Backend(NamedTuple):
    """What is asked for; or in a result, what ran. `reason` says why that was XLA."""

    name: str
    reason: str = ""

    def without_fusion(self, lacking: object) -> "Backend":
        """What is left if the fused back end does not serve something."""
        if self.name == "fused":
            raise ModelError(f"The fused back end does not serve {lacking}. Choose the back end 'auto' or 'xla'.")
        return self if self.name == "xla" else Backend("xla", f"the fused back end does not serve {lacking}")

    def for_runs(self, count: int, run: Footprint) -> "Backend":
        """Native code gives a run one core, whereas XLA can share each operation on a large array among them all."""
        if self.name == "auto" and run.array >= _LARGE_ARRAY and lanes() >= _IDLE * count:
            return Backend("xla", "it shares a few large runs among many cores")
        return self

    def record(self) -> dict[str, str]:
        """For a result's attributes."""
        return {"backend": self.name, "backend_reason": self.reason}


UNTOLD = Backend("")
"""Inside a compiled program, which cannot know."""


def backend_for(choice: str, *protocols: Protocol, adaptive: bool = False) -> Backend:
    """A user's choice, as far as it can be settled before anything is traced."""
    if choice not in _CHOICES:
        raise ModelError(f"There is no back end {choice!r}. {suggestion(choice, _CHOICES)}")
    backend = Backend(choice, "it was asked for" * (choice == "xla"))
    if is_traced():
        return backend.without_fusion("a jit, vmap or grad of your own")
    if not on_cpu() and not on_nvidia():
        return backend.without_fusion("this kind of accelerator")
    if not on_cpu() and choice == "auto":
        return backend.without_fusion("a GPU unless it is chosen by name")
    if adaptive or any(isinstance(protocol.stepper, Adaptive) for protocol in protocols):
        return backend.without_fusion("adaptive solvers")
    return backend


def is_traced() -> bool:
    """Whether this runs under a transformation, or one of JAX's aids to debugging, which only `jax.jit` heeds."""
    settings: Any = jax.config
    debugging = settings.jax_disable_jit or settings.jax_debug_nans or settings.jax_debug_infs
    return debugging or jax.extend.core.get_opaque_trace_state() != _untraced()


@functools.cache
def _untraced() -> Any:
    with ThreadPoolExecutor(1) as pool:  # a new thread is under no transformation
        return pool.submit(jax.extend.core.get_opaque_trace_state).result()
