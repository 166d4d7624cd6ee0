"""Training many weights on random batches, where `fit`'s search of a whole loss would be too slow."""

import functools
import math
from collections.abc import Callable
from typing import Any

import jax
import numpy as np
import optax

from dnfsim.core.errors import ModelError
from dnfsim.engine import devices, hosts
from dnfsim.engine.backends import backend_for
from dnfsim.engine.chunks import RowProgram, progress_bar, stacked

_LONGEST_GRADIENT = 1.0


def train(
    weights: Any,
    loss: Callable[[Any, jax.Array], jax.Array],
    batch: Callable[[int], np.ndarray],
    steps: int,
    learning_rate: float,
    progress: bool,
) -> tuple[Any, np.ndarray]:
    """The weights after some steps of Adam, and the loss at each. Every core and device takes a share of a batch.

    Args:
        weights: A tree of arrays.
        loss: Of the weights and one example.
        batch: Gives the examples for the step with that number.
        steps: How many to take.
        learning_rate: The highest. It rises over the first twentieth of the steps, and then falls to 0.
        progress: Whether to show a progress bar.
    """
    schedule = optax.warmup_cosine_decay_schedule(0.0, learning_rate, steps // 20 + 1, steps + 2)
    optimiser = optax.chain(optax.clip_by_global_norm(_LONGEST_GRADIENT), optax.adam(schedule))
    program, state = RowProgram(_mean_with_gradient, loss, backend_for("auto")), optimiser.init(weights)
    lanes = int(hosts.gather(np.array(devices.lanes())).sum())

    @jax.jit
    def update(weights: Any, state: Any, gradients: Any) -> tuple[Any, Any]:
        changes, state = optimiser.update(jax.tree.map(lambda shares: shares.mean(0), gradients), state)
        return optax.apply_updates(weights, changes), state

    losses = []
    with progress_bar(steps, "training", "step", progress) as bar:
        for step in range(steps):
            examples = batch(step)
            shares = np.array(np.split(examples, math.gcd(len(examples), lanes)))
            rows = functools.partial(_rows, jax.device_get(weights), shares)
            values, gradients = stacked(program.chunks(rows, len(shares), 1), len(shares))
            if not np.isfinite(values).all():
                raise ModelError(f"The loss is not finite at step {step}. Lower the learning rate.")
            weights, state = update(weights, state, gradients)
            losses.append(values.mean())
            bar.update()
    return jax.device_get(weights), np.array(losses)


def _rows(weights: Any, shares: np.ndarray, numbers: np.ndarray) -> tuple[Any, np.ndarray]:
    return jax.tree.map(lambda own: own[None], weights), shares[numbers]


def _mean_with_gradient(loss: Any, row: tuple[Any, jax.Array]) -> Any:
    return jax.value_and_grad(lambda weights: jax.vmap(loss, (None, 0))(weights, row[1]).mean())(row[0])
