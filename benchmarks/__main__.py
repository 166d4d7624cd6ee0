"""Time the `ring` workload on whatever device is there."""

import argparse
import json
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

import dnfsim as dnf
from benchmarks import ring
from benchmarks.timing import race
from dnfsim.models import standard


def sweep_against_plain_jax(side: int, rounds: int) -> dict[str, Any]:
    """The public `sweep`, labelling and all, against the baseline. Both end with their results on the host."""
    model, grid, baseline = standard.ring(), ring.grid(side), ring.plain_jax()
    pairs = [values.ravel() for values in np.meshgrid(*grid.values(), indexing="ij")]
    contestants = {
        "dnfsim": lambda: dnf.sweep(model, grid, ring.STEPS, progress=False)["u"].to_numpy(),
        "plain JAX": lambda: np.asarray(baseline(*pairs)).reshape(side, side, -1),
    }
    seconds = race(contestants, rounds)
    with jax.enable_x64():
        truth = contestants["plain JAX"]()
    errors = {name: np.abs(run() - truth).max(-1) for name, run in contestants.items()}
    return {
        "runs": side**2,
        "seconds": seconds,
        "error": {
            name: {"median": float(np.median(e)), "largest": float(e.max()), "beyond_1e-3": int((~(e <= 1e-3)).sum())}
            for name, e in errors.items()
        },
        "speed_up": seconds["plain JAX"]["median"] / seconds["dnfsim"]["median"],
    }


def gradient_against_forward(runs: int, paths: list[str], rounds: int) -> dict[str, Any]:
    """A loss over a batch of runs with its gradient with respect to `paths`, against the loss alone.

    As in the sweep, each run has its own kernel.
    """
    model = standard.ring()

    def one(values: dict[str, jax.Array]) -> jax.Array:
        run = dnf.simulate(model.set(values), ring.STEPS, measure="u", varied=paths if runs > 1 else ())
        return jnp.mean(run["u"] ** 2)

    def loss(values: dict[str, jax.Array]) -> jax.Array:
        return jnp.mean(jax.vmap(one)(values)) if runs > 1 else one(values)

    scale = np.linspace(0.8, 1.2, runs) if runs > 1 else 1.0
    values = jax.device_put({path: model.get(path) * scale for path in paths})
    forward, both = jax.jit(loss), jax.jit(jax.value_and_grad(loss))
    seconds = race({"forward": lambda: forward(values), "gradient": lambda: both(values)}, rounds)
    cost = seconds["gradient"]["median"] / seconds["forward"]["median"]
    return {"runs": runs, "parameters": len(paths), "seconds": seconds, "cost": cost}


def main() -> None:
    device = jax.devices()[0]
    side, batch = (32, 64) if device.platform == "cpu" else (256, 4096)
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("--side", type=int, default=side, help="the number of strengths, and of widths")
    parser.add_argument(
        "--rounds", type=int, default=9, help="timed calls of each sweep; of each gradient, 3 times that"
    )
    parser.add_argument("--json", type=Path, help="a file for all the figures")
    options = parser.parse_args()

    swept = sweep_against_plain_jax(options.side, options.rounds)
    gradients = [
        gradient_against_forward(runs, paths, 3 * options.rounds)
        for paths in ([ring.EXCITATION, ring.WIDTH], list(standard.ring().parameters()))
        for runs in (1, batch)
    ]
    print(f"{device.device_kind}, jax {jax.__version__}. Milliseconds: median (fastest to slowest), first call")
    _show(f"Sweep of {swept['runs']} runs", swept, f"{swept['speed_up']:.1f} times as fast; the target is 3 or more")
    for name, error in swept["error"].items():
        print(
            f"  {name}: the median run is {error['median']:.1e} from float64 and the worst {error['largest']:.1e}; "
            f"{error['beyond_1e-3']} runs are beyond the target of 1e-3"
        )
    for gradient in gradients:
        title = f"Gradient of {gradient['runs']} runs for {gradient['parameters']} parameters"
        _show(title, gradient, f"{gradient['cost']:.1f} forward runs; the target is 5 or fewer")
    if options.json:
        figures = {"device": device.device_kind, "jax": jax.__version__, "sweep": swept, "gradients": gradients}
        options.json.write_text(json.dumps(figures, indent=1))


def _show(title: str, result: dict[str, Any], verdict: str) -> None:
    print(f"{title}: {verdict}")
    for name, seconds in result["seconds"].items():
        first, median, fastest, slowest = (1000 * value for value in seconds.values())
        print(f"  {name:10}{median:9.2f} ({fastest:.2f} to {slowest:.2f}), {first:.0f}")


if __name__ == "__main__":
    main()
