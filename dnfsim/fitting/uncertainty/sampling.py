"""Draws from the posterior, by the No-U-Turn sampler of BlackJAX."""

import importlib.util
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import xarray as xr

from dnfsim.core.errors import ModelError, positive_count
from dnfsim.core.extras import extra
from dnfsim.core.parameters import in_working_precision
from dnfsim.engine.backends import Backend
from dnfsim.engine.chunks import RowProgram, map_rows
from dnfsim.engine.devices import Footprint
from dnfsim.fitting.result import Fit
from dnfsim.fitting.search.implied import implied
from dnfsim.fitting.search.posterior import log_prior
from dnfsim.fitting.search.slopes import unbiased


def sample_posterior(
    result: Fit, draws: int = 1000, *, chains: int = 4, warmup: int = 500, seed: int = 0, progress: bool = True
) -> Any:
    """NUTS draws by chain and draw, under each parameter's name. It needs the extra `blackjax`.

    The result is an xarray `DataTree` with the groups `posterior` and `sample_stats`; or where ArviZ before 1.0 is
    installed, its `InferenceData`. `diverging` marks draws that should not be trusted.

    A parameter with no prior is uniform between its bounds, which must be finite. The spread of
    a pooled one stays at its estimate. A noisy model's likelihood is too rough for NUTS, so the normal one with the
    fit's slope and information stands in for it; priors and bounds are exact.

    Args:
        result: A fit to `Trials` or `Observations`. The chains start around it.
        draws: How many to keep from each chain.
        chains: How many chains to run.
        warmup: The steps that each takes first, to tune itself.
        seed: For the sampler.
        progress: Whether to show a progress bar.
    """
    blackjax = extra("blackjax", "blackjax")
    posterior, best, local, noise = result.live()
    objective, space, count = posterior.objective, posterior.objective.space, posterior.objective.count
    if not (space.slots and np.isfinite(widths := space.high - space.low).all()):
        raise ModelError("Sampling needs free parameters, and finite bounds for each.")
    draws, warmup = positive_count("draws", draws), positive_count("warmup", warmup)
    held = implied(objective) & (best.place <= space.low)
    shares = np.clip((best.place - space.low) / widths, 0.01, 0.99)
    low, widths, shares = in_working_precision((space.low, widths * ~held, shares))

    def surprise(loss: Any, point: jax.Array) -> jax.Array:
        if noise and local:
            away, (shared, own), information = point - local.point, objective.layout, local.apparent_information
            across = (information.edge * away[:, None] * away[None, shared]).sum(1)
            inside = (information.blocks * away[own, None] * away[own][:, None]).sum()
            return (away * unbiased(local.gradients)).sum() + across.sum() + (inside - across[shared].sum()) / 2
        total = jax.lax.map(lambda block: loss(point, block, objective.stream), jnp.arange(objective.blocks)).sum()
        return count / 2 * jnp.log(total) if objective.squares else total

    def chain(loss: Any, number: jax.Array) -> tuple[jax.Array, dict[str, jax.Array]]:
        def log_density(logits: jax.Array) -> jax.Array:
            point = low + widths * jax.nn.sigmoid(logits)
            stretch = (jax.nn.log_sigmoid(logits) + jax.nn.log_sigmoid(-logits)).sum()
            return log_prior(objective, point) - posterior.pooling(point) - surprise(loss, point) + stretch

        keys = jax.random.split(jax.random.fold_in(jax.random.key(seed), number), 3)
        start = jax.scipy.special.logit(shares)
        start += 0.1 * jax.random.normal(keys[0], start.shape)
        tuning = blackjax.window_adaptation(blackjax.nuts, log_density, is_mass_matrix_diagonal=False)
        (state, tuned), _ = tuning.run(keys[1], start, num_steps=warmup)
        sampler = blackjax.nuts(log_density, **tuned)

        def step(state: Any, key: jax.Array) -> tuple[Any, Any]:
            state, own = sampler.step(key, state)
            statistics = {"diverging": own.is_divergent, "energy": own.energy, "acceptance_rate": own.acceptance_rate}
            return state, (low + widths * jax.nn.sigmoid(state.position), statistics | {"lp": state.logdensity})

        return jax.lax.scan(step, state, jax.random.split(keys[2], draws))[1]

    points, statistics = map_rows(
        RowProgram(chain, objective.loss, objective.backend if objective.backend.name == "xla" else Backend("auto")),
        np.asarray,
        positive_count("chains", chains),
        run=Footprint(1, 1),
        chunk_size=1,
        label="chains",
        progress=progress,
    )
    values, variables = space.origin + space.scale * points, {}
    coordinates: dict[str, Any] = {"chain": np.arange(chains), "draw": np.arange(draws)}
    about = xr.Dataset({name: (("chain", "draw"), own) for name, own in statistics.items()}, coordinates)
    for slot in (slot for slot in space.slots if not held[slot.first]):
        own = [f"{slot.name}_{i}" for i in range(len(slot.shape))]
        if slot.by:
            own[0], coordinates[slot.by] = slot.by, list(slot.levels)
        name = slot.name.replace("/", "_")  # which would make a group
        variables[name] = ["chain", "draw", *own], values[..., slot.places].reshape(chains, draws, *slot.shape)
    return _for_arviz(xr.Dataset(variables, coordinates), about)


def _for_arviz(posterior: xr.Dataset, statistics: xr.Dataset) -> Any:
    marked = posterior.assign_coords(diverging=statistics["diverging"])
    arviz = importlib.util.find_spec("arviz") and importlib.import_module("arviz")
    if not (arviz and arviz.__version__.startswith("0.")):
        return xr.DataTree.from_dict({"/": marked, "posterior": posterior, "sample_stats": statistics})

    class Draws(arviz.InferenceData):  # type: ignore[name-defined]
        def __getitem__(self, name: str) -> Any:
            return super().__getitem__(name) if name in self.groups() else marked[name]

    return Draws(posterior=posterior, sample_stats=statistics)
