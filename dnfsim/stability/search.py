"""Where to look for a steady state, and what to say if there is none."""

import contextlib
import dataclasses
import functools
import importlib
from collections.abc import Iterable, Iterator
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import threadpoolctl

from dnfsim.core.checks import check_values
from dnfsim.core.errors import ModelError, advice
from dnfsim.core.model import Flow, Model, State
from dnfsim.engine.equations import last_change, require_flow
from dnfsim.engine.execute import first_state
from dnfsim.engine.roots import Root, find_root
from dnfsim.engine.run import Snapshot
from dnfsim.engine.simulate import as_start


class Search(eqx.Module):
    """Where to look for a steady state. If `time` is NaN, the inputs are those after their last change.

    A run's end is left to settle. A guess, or another steady state, may be near an unstable one.
    """

    start: Snapshot
    time: Any
    is_guess: Any
    hold: tuple[str, ...] = eqx.field(static=True)

    @classmethod
    def checked(cls, model: Model, start: Snapshot | None, time: float | None, hold: Iterable[str] | str) -> "Search":
        """From a user's arguments."""
        require_flow(model)
        check_values(model)
        if (
            time is not None
            and not isinstance(time, jax.core.Tracer)
            and not (np.ndim(time) == 0 and np.isfinite(time))
        ):
            raise ModelError(f"time is {time!r}. Give one finite number, or leave it out.")
        plain = dataclasses.replace(as_start(start), past={})
        is_guess = (type(start) is not Snapshot or plain.time == 0) & np.bool_(bool(plain.state))
        return cls(plain, np.nan if time is None else 1.0 * time, is_guess, tuple(model.state_of(hold)))

    def root(self, model: Flow) -> Root:
        """Inside a traced function."""
        since = model.clock()[0] + self.start.time
        time = jnp.where(jnp.isnan(self.time), jnp.where(self.start.time > 0, since, last_change(model)), self.time)
        state = first_state(model, self.start)
        return find_root(model, state, since, jax.lax.stop_gradient(time), self.hold, self.is_guess)


@contextlib.contextmanager
def on_the_host() -> Iterator[None]:
    """In float64, and with one thread for LAPACK, which on small matrices and a busy machine is 20 times faster so."""
    with jax.enable_x64(), _libraries().limit(limits=1, user_api="blas"):
        yield


@functools.cache
def _libraries() -> Any:
    importlib.import_module("scipy.linalg")  # JAX uses its LAPACK
    return threadpoolctl.ThreadpoolController()


def require_found(found: Any, settled: Any, left: State) -> None:
    """Raise unless a search found a steady state. `left` has the largest residual in each array."""
    if not found:
        part = max(left, key=lambda name: np.nan_to_num(left[name], nan=np.inf))
        cause = "creeps on" if settled else "does not settle"
        raise ModelError(
            f"No steady state was found: {part!r} {cause}. Simulate it to see whether it grows, travels or oscillates. "
            f"A part that only keeps count can be held, by {advice('hold=', '--hold')}."
        )


def residuals(root: Root) -> State:
    """For `require_found`."""
    return {name: jnp.abs(own).max() for name, own in root.equations.frame.arrays(root.residual).items()}
