"""Draws from the posterior, by the No-U-Turn sampler of BlackJAX."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import xarray as xr

from dnfsim.core.errors import ModelError, positive_count
from dnfsim.core.extras import extra
from dnfsim.core.parameters import in_working_precision
from dnfsim.core.projection import FULL_PRECISION
from dnfsim.engine.backends import Backend
from dnfsim.engine.chunks import RowProgram, map_rows
from dnfsim.engine.devices import Footprint
from dnfsim.fitting.result import Fit


def sample_posterior(
    result: Fit, draws: int = 1000, *, chains: int = 4, warmup: int = 500, seed: int = 0, progress: bool = True
) -> xr.Dataset:
    """NUTS draws by chain and draw, as ArviZ reads them. It needs the extra `blackjax`.

    A parameter with no prior is uniform between its bounds, which must be finite. The spread of a pooled one stays at
    its estimate, and a noisy model keeps one draw of the noise. The coordinate `diverging` marks draws that
    should not be trusted.

    Args:
        result: A fit to `Trials` or `Observations`. The chains start around it.
        draws: How many to keep from each chain.
        chains: How many chains to run.
        warmup: The steps that each takes first, to tune itself.
        seed: For the sampler.
        progress: Whether to show a progress bar.
    """
    blackjax = extra("blackjax", "blackjax")
    posterior, best, *_ = result.live()
    objective, space, count = posterior.objective, posterior.objective.space, posterior.objective.count
    if not np.isfinite(space.high - space.low).all():
        raise ModelError("Sampling needs finite bounds for every parameter.")
    draws, warmup = positive_count("draws", draws), positive_count("warmup", warmup)

    def chain(loss: Any, number: jax.Array) -> tuple[jax.Array, jax.Array]:
        def log_density(logits: jax.Array) -> jax.Array:
            point = jax.nn.sigmoid(logits)
            total = jax.lax.map(
                lambda block: loss(point, block, objective.draws.start), jnp.arange(objective.blocks)
            ).sum()
            surprise = count / 2 * jnp.log(total) if objective.squares else total
            stretch = (jax.nn.log_sigmoid(logits) + jax.nn.log_sigmoid(-logits)).sum()
            pull = jnp.matmul(posterior.pooling, point, precision=FULL_PRECISION)
            return posterior.log_prior(point) - (point * pull).sum() / 2 - surprise + stretch

        keys = jax.random.split(jax.random.fold_in(jax.random.key(seed), number), 3)
        start = jax.scipy.special.logit(in_working_precision(np.clip(best.place, 0.01, 0.99)))
        start += 0.1 * jax.random.normal(keys[0], start.shape)
        tuning = blackjax.window_adaptation(blackjax.nuts, log_density, is_mass_matrix_diagonal=False)
        (state, tuned), _ = tuning.run(keys[1], start, num_steps=warmup)
        sampler = blackjax.nuts(log_density, **tuned)

        def step(state: Any, key: jax.Array) -> tuple[Any, tuple[jax.Array, jax.Array]]:
            state, information = sampler.step(key, state)
            return state, (jax.nn.sigmoid(state.position), information.is_divergent)

        return jax.lax.scan(step, state, jax.random.split(keys[2], draws))[1]

    points, diverging = map_rows(
        RowProgram(chain, objective.loss, objective.backend if objective.backend.name == "xla" else Backend("auto")),
        np.asarray,
        positive_count("chains", chains),
        run=Footprint(1, 1),
        chunk_size=1,
        label="chains",
        progress=progress,
    )
    values, variables = space.origin + space.scale * points, {}
    coordinates: dict[str, Any] = {
        "chain": np.arange(chains),
        "draw": np.arange(draws),
        "diverging": (("chain", "draw"), diverging),
    }
    for slot in space.slots:
        own = [f"{slot.path}_{i}" for i in range(len(slot.shape))]
        if slot.by:
            own[0], coordinates[slot.by] = slot.by, list(slot.levels)
        variables[slot.path] = ["chain", "draw", *own], values[..., slot.places].reshape(chains, draws, *slot.shape)
    return xr.Dataset(variables, coordinates)
