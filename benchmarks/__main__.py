"""Time the `ring` workload on whatever device is there. Exits with status 1 if a target is missed."""

import argparse
import json
import statistics
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

import dnfsim as dnf
from benchmarks import ring

LEAST_SPEED_UP, LARGEST_ERROR, DEAREST_GRADIENT = 3.0, 1e-3, 5.0


def race(contestants: dict[str, Callable[[], Any]], rounds: int) -> dict[str, dict[str, float]]:
    """Seconds per call. The contestants take turns, so that a machine's drift touches all alike."""
    seconds: dict[str, list[float]] = {name: [] for name in contestants}
    for _ in range(rounds + 1):
        for name, contestant in contestants.items():
            start = time.perf_counter()
            jax.block_until_ready(contestant())
            seconds[name].append(time.perf_counter() - start)
    return {
        name: {"first": first, "median": statistics.median(rest), "fastest": min(rest), "slowest": max(rest)}
        for name, (first, *rest) in seconds.items()
    }


def sweep_against_plain_jax(side: int, rounds: int) -> dict[str, Any]:
    """The public `sweep`, labelling and all, against the baseline. Both end with their results on the host."""
    model, grid, baseline = ring.network(), ring.grid(side), ring.plain_jax()
    pairs = [values.ravel() for values in np.meshgrid(*grid.values(), indexing="ij")]
    contestants = {
        "dnfsim": lambda: dnf.sweep(model, grid, ring.STEPS, progress=False)["u"].to_numpy(),
        "plain JAX": lambda: np.asarray(baseline(*pairs)).reshape(side, side, -1),
    }
    seconds = race(contestants, rounds)
    with jax.enable_x64():
        truth = contestants["plain JAX"]()
    return {
        "runs": side**2,
        "seconds": seconds,
        "error": {name: float(np.abs(run() - truth).max()) for name, run in contestants.items()},
        "speed_up": seconds["plain JAX"]["median"] / seconds["dnfsim"]["median"],
    }


def gradient_against_forward(runs: int, rounds: int) -> dict[str, Any]:
    """A loss and its gradient with respect to every parameter, against the loss alone."""
    amplitudes = np.linspace(5, 7, runs)

    def loss(model: dnf.Network) -> jax.Array:
        def final(amplitude: jax.Array) -> jax.Array:
            return dnf.simulate(model.set({"left.amplitude": amplitude}), ring.STEPS, measure="u")["u"]

        return jnp.mean((jax.vmap(final)(amplitudes) if runs > 1 else final(amplitudes[0])) ** 2)

    model, forward, both = jax.device_put(ring.network()), jax.jit(loss), jax.jit(jax.value_and_grad(loss))
    seconds = race({"forward": lambda: forward(model), "gradient": lambda: both(model)}, rounds)
    return {"runs": runs, "seconds": seconds, "cost": seconds["gradient"]["median"] / seconds["forward"]["median"]}


def main() -> None:
    device = jax.devices()[0]
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("--side", type=int, default=32 if device.platform == "cpu" else 256, help="of the grid")
    parser.add_argument("--rounds", type=int, default=9, help="timed calls of each contestant")
    parser.add_argument("--json", type=Path, help="a file for all the figures")
    options = parser.parse_args()

    swept = sweep_against_plain_jax(options.side, options.rounds)
    gradients = [gradient_against_forward(runs, 5 * options.rounds) for runs in (1, 64)]
    print(f"{device.device_kind}, jax {jax.__version__}; milliseconds: median (fastest to slowest), first call")
    for title, result in [("sweep", swept), *(("loss", gradient) for gradient in gradients)]:
        for name, seconds in result["seconds"].items():
            first, median, fastest, slowest = (1000 * value for value in seconds.values())
            label = f"{title} of {result['runs']}, {name}"
            print(f"  {label:28}{median:9.2f} ({fastest:.2f} to {slowest:.2f}), {first:.0f}")
    verdicts = {
        f"sweep is {swept['speed_up']:.1f} times as fast as plain JAX": swept["speed_up"] >= LEAST_SPEED_UP,
        f"sweep is within {swept['error']['dnfsim']:.1e} of float64": swept["error"]["dnfsim"] <= LARGEST_ERROR,
    } | {f"gradient of {g['runs']} costs {g['cost']:.1f} forward runs": g["cost"] <= DEAREST_GRADIENT for g in gradients}
    for claim, met in verdicts.items():
        print(f"{'met   ' if met else 'MISSED'} {claim}")
    if options.json:
        figures = {"device": device.device_kind, "jax": jax.__version__, "sweep": swept, "gradients": gradients}
        options.json.write_text(json.dumps(figures, indent=1))
    sys.exit(not all(verdicts.values()))


if __name__ == "__main__":
    main()
