"""The WOLVES workload: 360 elements from a cosivina file, with noise. Run by itself, this checks a gradient.

The file is WOLVES_PsychReview_2021/wolves_core/wolvesPaperPR.json in cosivina/cosivina_dft_projects.
"""

import argparse
import contextlib
import functools
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

import dnfsim as dnf
from benchmarks.models import WOLVES_STIMULI as STIMULI
from benchmarks.workload import OURS, Contestant, Workload, exactly
from dnfsim.engine.devices import on_cpu

STEPS = 200
CHECKED = ("Feature_1_Left.amplitude", "vis_f1.h", "vis_f1 -> vis_f1 (exc.).amplitude", "wm_f1.tau")


def memories(model: dnf.Model, steps: int, count: int, backend: Any = "auto") -> np.ndarray:
    """Each participant's working memory for the first feature, at the end."""
    experiment = dnf.Experiment([dnf.Phase(steps * model.clock()[1], measure="wm_f1")], participants=count)
    return np.stack(dnf.run_experiment(model, experiment, backend=backend, progress=False)["wm_f1"].tolist())


def participants(options: argparse.Namespace, stack: contextlib.ExitStack) -> Workload:
    """16 participants on a CPU, and 300 on an accelerator."""
    count, steps = 16 if on_cpu() else 300, STEPS // 2
    run = functools.partial(memories, dnf.load(options.wolves).set(STIMULI), steps)
    ours = Contestant(lambda: run(count), count, lambda: (np.arange(1), exactly(functools.partial(run, 1))))
    return Workload({OURS: ours}, steps)


def gradient_errors(model: dnf.Model) -> dict[str, tuple[float, float]]:
    """The gradient of a loss after 200 steps, and its central difference, in float64 and on the same noise."""

    def loss(values: dict[str, jax.Array]) -> jax.Array:
        run = dnf.simulate(model.set(values), STEPS, measure=["wm_f1", "atn_sa"])
        return jnp.mean(run["wm_f1"] ** 2) + jnp.mean(run["atn_sa"] ** 2)

    with jax.enable_x64():
        values = {path: jnp.asarray(model.get(path)) for path in CHECKED}
        gradient, forward = jax.jit(jax.grad(loss))(values), jax.jit(loss)
        moved = {p: [float(forward(values | {p: values[p] + step})) for step in (1e-7, -1e-7)] for p in CHECKED}
        return {path: (float(gradient[path]), (up - down) / 2e-7) for path, (up, down) in moved.items()}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.wolves", description=__doc__)
    parser.add_argument("file", type=Path)
    for path, (ours, difference) in gradient_errors(dnf.load(parser.parse_args().file).set(STIMULI)).items():
        print(f"d loss / d {path} = {ours:.8g}; by finite differences {difference:.8g}")


if __name__ == "__main__":
    main()
