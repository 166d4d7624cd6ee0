"""The time to reach the same loss by gradient, by CMA-ES and by Nelder-Mead, for 5, 20 and 100 free parameters.

The data are noisy time courses of a field, in two conditions. Five of its own parameters are free, and the rest are
the strengths of its input at single sites. The target is 10% above the loss of the true values. All start from the
same point and use the same simulator, which CMA-ES calls with a whole generation at once. Compiling is not timed.
"""

import argparse
import contextlib
import dataclasses
import statistics
import time
from collections.abc import Callable
from typing import Any

import cma
import numpy as np
import scipy.optimize

import dnfsim as dnf
from dnfsim.engine.chunks import RowProgram
from dnfsim.engine.devices import Footprint, even_chunk, on_cpu
from dnfsim.fitting.fit import objective_for
from dnfsim.fitting.search.minimise import Settings, solve
from dnfsim.fitting.search.objective import Objective

X = dnf.Axis("x", 101, circular=True)
DURATION, TIMES, NOISE = 100, np.arange(10, 101, 10), 0.05
OWN = {
    "u.tau": (5, 40),
    "u.resting_level": (-8, -1),
    "u.kernel.excitation": (2, 25),
    "u.kernel.excitation_width": (2, 8),
    "u.kernel.inhibition": (2, 20),
}


class Finished(Exception):
    """The target is reached, or the time is up."""


class Clock:
    """Stops a search at the target loss. `seconds` is infinite if it never got there."""

    def __init__(self, target: float, limit: float) -> None:
        self.target, self.limit, self.began, self.seconds = target, limit, time.perf_counter(), np.inf

    def see(self, losses: np.ndarray) -> np.ndarray:
        elapsed = time.perf_counter() - self.began
        if np.any(losses <= self.target):
            self.seconds = elapsed
        if self.seconds < np.inf or elapsed > self.limit:
            raise Finished
        return losses


def problem(count: int, seed: int) -> tuple[Objective, float]:
    """The objective, which starts midway between the bounds, and the target for its summed squares."""
    rng, sites = np.random.default_rng(seed), np.linspace(0, X.size, count - len(OWN), endpoint=False).astype(int)
    pattern = 6 * np.exp(-0.5 * ((X.sites - 30) / 5) ** 2) + 5 * np.exp(-0.5 * ((X.sites - 70) / 5) ** 2)
    field = dnf.Field((X,), beta=2, kernel=dnf.MexicanHat(15, 4, 10, 10))
    model = dnf.Network({"cue": dnf.ArrayInput((X,), pattern), "u": field}, {"drive": dnf.Connection("cue", "u")})
    free: dict[str, Any] = OWN | {f"cue.values[{site}]": (pattern[site] - 2, pattern[site] + 2) for site in sites}
    truth = model.set({path: low + (high - low) * rng.uniform(0.15, 0.85) for path, (low, high) in free.items()})
    conditions = {"cue.amplitude": [0.8, 1.3]}
    courses = dnf.sweep(truth, {}, DURATION, conditions=conditions, record="u", times=TIMES, progress=False)["u"].values
    errors = rng.normal(0, NOISE, courses.shape)
    data = dnf.Observations({"u": courses + errors}, DURATION, times=TIMES, conditions=conditions)
    return objective_for(model, data, free).starting_at(np.full(count, 0.5)), 1.1 * float((errors**2).sum())


def _loss(loss: Any, row: tuple[Any, Any]) -> Any:
    return loss(*row, 0)


def contestants(objective: Objective, seed: int) -> dict[str, Callable[[Clock], object]]:
    program, start, blocks = (
        RowProgram(_loss, objective.loss, objective.backend),
        objective.space.start,
        objective.blocks,
    )

    def losses(points: np.ndarray) -> np.ndarray:
        count = len(points) * blocks
        chunks = program.chunks(
            lambda rows: (points[rows // blocks], rows % blocks),
            count,
            even_chunk(count, Footprint(X.size, X.size), on_cpu()),
        )
        return np.concatenate(list(chunks)).reshape(-1, blocks).sum(1, dtype=float)

    def gradient(starts: int) -> Callable[[Clock], object]:
        def run(clock: Clock) -> None:
            class Watched(Objective):
                def __call__(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
                    values, gradients = objective(points)
                    return clock.see(values), gradients

            own = {field.name: getattr(objective, field.name) for field in dataclasses.fields(objective)}
            solve(Watched(**own), Settings(starts=starts, seed=seed, errors=False), None, False)

        return run

    def evolution(clock: Clock) -> None:
        strategy = cma.CMAEvolutionStrategy(start, 0.2, {"bounds": [0, 1], "seed": seed + 1, "verbose": -9})
        while not strategy.stop():
            generation = strategy.ask()
            strategy.tell(generation, clock.see(losses(np.array(generation))).tolist())

    def simplex(clock: Clock) -> None:
        options = {
            "adaptive": True,
            "maxfev": 10**9,
            "initial_simplex": np.vstack([start, start + 0.2 * np.eye(len(start))]),
        }
        scipy.optimize.minimize(
            lambda x: clock.see(losses(x[None]))[0],
            start,
            method="Nelder-Mead",
            bounds=[(0, 1)] * len(start),
            options=options,
        )

    return {
        "fit, 1 start": gradient(1),
        "fit, 8 starts (default)": gradient(8),
        "CMA-ES": evolution,
        "Nelder-Mead": simplex,
    }


def timed(contestant: Callable[[Clock], object], target: float, limit: float) -> float:
    clock = Clock(target, limit)
    with contextlib.suppress(Finished):
        contestant(clock)
    return clock.seconds


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.optimisers", description=__doc__)
    parser.add_argument("--problems", type=int, default=3, help="for each size")
    parser.add_argument("--limit", type=float, default=20, help="the seconds that a contestant may take")
    parser.add_argument("--sizes", type=int, nargs="+", default=[5, 20, 100])
    options = parser.parse_args()
    for count in options.sizes:
        seconds: dict[str, list[float]] = {}
        for seed in range(options.problems):
            objective, target = problem(count, seed)
            for name, contestant in contestants(objective, seed).items():
                timed(contestant, -1, 0)  # compiles
                timed(contestant, -1, 0.3)
                seconds.setdefault(name, []).append(timed(contestant, target, options.limit))
        print(f"{count} parameters: median seconds (each problem's); inf is not within {options.limit:g} s")
        for name, own in seconds.items():
            print(f"  {name:24}{statistics.median(own):7.2f}  ({', '.join(f'{each:.2f}' for each in own)})", flush=True)


if __name__ == "__main__":
    main()
