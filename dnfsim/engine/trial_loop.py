"""The one trial loop: memory carries over from each trial to the next, and all else starts afresh."""

from collections.abc import Callable, Iterable
from typing import Any, TypeVar

import jax
import jax.numpy as jnp

from dnfsim.core.model import Model, State
from dnfsim.engine.execute import fresh_state
from dnfsim.engine.run import Run

Result = TypeVar("Result")


def run_trials(
    trial: Callable[[State, Any], tuple[Run, Result]],
    model: Model,
    keep: Iterable[str],
    turns: Any,
    runs: tuple[int, ...] = (),
) -> tuple[State, Result]:
    """The memory after the last trial, and the results by trial. A gradient holds one trial's steps at a time.

    Args:
        trial: From the memory so far and one of the turns, to the trial's run and what to keep of it.
        model: The memory begins as this model's.
        keep: The arrays of the state that are the memory.
        turns: Arrays with an entry for each trial, such as its row and its key.
        runs: The shape of the batch, if each trial is a batch of runs with a memory each.
    """

    @jax.checkpoint
    def turn(kept: State, own: Any) -> tuple[State, Result]:
        run, result = trial(kept, own)
        return {name: run.final.state[name] for name in kept}, result

    fresh = fresh_state(model)
    return jax.lax.scan(turn, {name: jnp.broadcast_to(fresh[name], runs + fresh[name].shape) for name in keep}, turns)
