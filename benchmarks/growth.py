"""How time grows with the work, what a gradient costs, and how long a start takes. Each gives figures by name."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

import dnfsim as dnf
from benchmarks import fields, models, trace
from benchmarks.timing import race, ratio, timed
from dnfsim.engine.devices import on_cpu
from dnfsim.models import standard


def tenfold(rounds: int) -> dict[str, float]:
    """The time for ten times the steps, runs and words, against the time for one; and a very large field."""
    model, side = standard.ring(), 32 if on_cpu() else 256

    def sweep(steps: int, repeats: int) -> Callable[[], Any]:
        return lambda: dnf.sweep(model, models.kernels(side), steps, measure="max:u", repeats=repeats, progress=False)

    words = list(dnf.english_lexicon(2000).words[1000:1016])
    small, large = (trace.batch(dnf.english_lexicon(size), words, "max:word") for size in (2000, 20_000))
    axes = dnf.Axis("y", 1024, circular=True), dnf.Axis("x", 1024, circular=True)
    parts = {"spot": dnf.GaussInput(axes, 512, 5, 6), "u": dnf.Field(axes, kernel=dnf.MexicanHat(15, 4, 10, 10))}
    wide = dnf.Network(parts, {"drive": dnf.Connection("spot", "u")})

    def peak() -> float:
        return float(dnf.simulate(wide, 50, measure="max:u")["max:u"])

    if not peak() > 0:
        raise ArithmeticError("The field of 1,024 x 1,024 sites has no peak.")
    return {
        "ten times the steps, as a ratio": ratio(sweep(5000, 1), sweep(500, 1), rounds),
        "ten times the runs, as a ratio": ratio(sweep(500, 10), sweep(500, 1), rounds),
        "ten times the lexicon, as a ratio": ratio(large, small, rounds),
        "seconds a word with 20,000 words": timed(large)[0] / len(words),
        "seconds a step of 1,024 x 1,024 sites": timed(peak)[0] / 50,
    }


def gradients(rounds: int) -> dict[str, float]:
    """A loss on `ring` with its gradient under a `jit` of one's own, in forward runs. Each run has its own kernel."""
    everything = list(standard.ring().parameters())
    return {
        f"gradient of {runs} run{'s' * (runs > 1)} for {len(paths)} parameters": _gradient(runs, paths, 5 * rounds)
        for paths in ([models.EXCITATION, models.WIDTH], everything)
        for runs in (1, 64 if on_cpu() else 4096)
    }


def _gradient(runs: int, paths: list[str], rounds: int) -> float:
    model = standard.ring()

    def one(values: dict[str, jax.Array]) -> jax.Array:
        run = dnf.simulate(model.set(values), fields.STEPS, measure="u", varied=paths if runs > 1 else ())
        return jnp.mean(run["u"] ** 2)

    def loss(values: dict[str, jax.Array]) -> jax.Array:
        return jnp.mean(jax.vmap(one)(values)) if runs > 1 else one(values)

    scale = np.linspace(0.8, 1.2, runs) if runs > 1 else 1.0
    values = jax.device_put({path: model.get(path) * scale for path in paths})
    forward, both = jax.jit(loss), jax.jit(jax.value_and_grad(loss))
    return ratio(lambda: both(values), lambda: forward(values), rounds)


def starts(rounds: int) -> dict[str, float]:
    """Seconds for whole processes. The first start fills an empty compilation cache, and the others reuse it."""
    with tempfile.TemporaryDirectory() as folder:
        environment = os.environ | {"XDG_CACHE_HOME": folder}

        def process(*arguments: str) -> Callable[[], Any]:
            command = [sys.executable, *arguments]
            return lambda: subprocess.run(command, env=environment, check=True, stdout=subprocess.DEVNULL)

        run = process("-m", "dnfsim", "run", "ring", "--steps=500", f"--out={Path(folder) / 'ring.npz'}")
        first = timed(run)[0]
        others = {"seconds for the imports alone": process("-c", "import dnfsim.cli.models")}
        others |= {
            "seconds for a later `dnfsim run ring`": run,
            "seconds for `--help`": process("-m", "dnfsim", "--help"),
        }
        later = {name: seconds["median"] for name, seconds in race(others, rounds).items()}
    return {"seconds for a first `dnfsim run ring`": first} | later
