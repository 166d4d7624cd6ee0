"""WOLVES (360 elements), from its cosivina file: compile time, time per step with noise, and a gradient.

The file is WOLVES_PsychReview_2021/wolves_core/wolvesPaperPR.json in cosivina/cosivina_dft_projects.
"""

import argparse
from pathlib import Path

import jax
import jax.numpy as jnp

import dnfsim as dnf
from benchmarks.timing import race

STEPS = 200
STIMULI = {  # the file is saved with its inputs off
    "Feature_1_Left.amplitude": 8.0,
    "Feature_1_Left.positionX": 25.0,
    "Feature_1_Left.positionY": 60.0,
    "Word_Label_1.amplitude": 8.0,
    "Word_Label_1.position": 5.0,
}
CHECKED = ("Feature_1_Left.amplitude", "vis_f1.h", "vis_f1 -> vis_f1 (exc.).amplitude", "wm_f1.tau")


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
    parser.add_argument("--gradient", action="store_true", help="also check a gradient, which takes some minutes")
    options = parser.parse_args()
    model = dnf.load(options.file).set(STIMULI)
    first, median, fastest, slowest = race({"": lambda: dnf.simulate(model, STEPS, measure="wm_f1")}, 7)[""].values()
    print(f"{jax.devices()[0].device_kind}, jax {jax.__version__}")
    print(f"Compiles in {first - median:.0f} s; the target is under 60")
    print(
        f"A step takes {1000 * median / STEPS:.2f} ms ({1000 * fastest / STEPS:.2f} to {1000 * slowest / STEPS:.2f}); "
        "the target on 2 cores is 16 or less, a fifth of cosivina's 80 under Octave"
    )
    for path, (ours, difference) in gradient_errors(model).items() if options.gradient else ():
        print(f"d loss / d {path} = {ours:.8g}; by finite differences {difference:.8g}")


if __name__ == "__main__":
    main()
