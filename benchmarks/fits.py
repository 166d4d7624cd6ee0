"""Fits at default settings: an accumulator beside its exact fit and PyDDM; many participants; many stimuli.

uv run --with pyddm python -m benchmarks.fits
"""

import argparse
import logging
import time
import tracemalloc
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import scipy.optimize

import dnfsim as dnf

FREE = {"drift": (-3.0, 3.0), "likelihood.threshold": (0.4, 1.5), "likelihood.non_decision": (100.0, 500.0)}


class Accumulator(dnf.Flow):
    """Brownian motion with a drift."""

    drift: dnf.Parameter = dnf.parameter(1.0)

    def initial_state(self) -> dict[str, Any]:
        return {"x": jnp.zeros(())}

    def rate(self, now: dnf.Moment) -> dict[str, Any]:
        return {"x": self.drift}

    def noise(self, now: dnf.Moment) -> dict[str, Any]:
        return {"x": jax.random.normal(now.key)}


def wiener(times: Any, signs: Any, drift: float, bound: float) -> Any:
    """The density of first reaching the upper bound (sign 1) or the lower (-1), at times in seconds (Feller 1968)."""
    times = np.maximum(times, 1e-4)
    distances = bound * (1 + 4 * np.arange(-12, 13)).reshape(-1, *(1,) * np.ndim(times))
    images = (distances * np.exp(-(distances**2) / 2 / times)).sum(0) / np.sqrt(2 * np.pi * times**3)
    return np.exp(signs * drift * bound - drift**2 * times / 2) * images


def wiener_trials(count: int, drift: float, bound: float, sd: float, seed: int) -> pd.DataFrame:
    """Drawn from that density, with a non-decision time of 300 ms and this SD."""
    rng, times = np.random.default_rng(seed), np.arange(0.00025, 12, 0.0005)
    masses = np.maximum([wiener(times, sign, drift, bound) for sign in (1, -1)], 0)
    sides, steps = np.divmod(rng.choice(masses.size, count, p=masses.ravel() / masses.sum()), len(times))
    return pd.DataFrame(
        {"key": np.array(["up", "down"])[sides], "rt": 1000 * times[steps] + rng.normal(300, sd, count)}
    )


def exact_fit(table: pd.DataFrame, sd: float) -> tuple[np.ndarray, np.ndarray]:
    """The maximum of the exact likelihood, and standard errors from its curvature."""
    signs, (nodes, weights) = np.where(table["key"] == "up", 1, -1)[:, None], np.polynomial.hermite_e.hermegauss(21)

    def surprise(values: np.ndarray) -> float:
        times = (table["rt"].to_numpy()[:, None] - sd * nodes) / 1000 - values[2]
        return -np.log(1e-12 + np.maximum(wiener(times, signs, values[0], values[1]) @ weights, 0)).sum()

    best, steps = scipy.optimize.minimize(surprise, [1, 1, 0.25], method="Nelder-Mead").x, 1e-3 * np.eye(3)
    bends = [
        [sum(i * j * surprise(best + i * a + j * b) for i in (1, -1) for j in (1, -1)) for a in steps] for b in steps
    ]
    return best * [1, 1, 1000], np.sqrt(np.diag(np.linalg.inv(np.array(bends) / 4e-6))) * [1, 1, 1000]


def our_fit(table: pd.DataFrame, sd: float, seed: int) -> dnf.Fit:
    """In steps of 25 ms."""
    bounds = {"up": "x", "down": "-x"}
    times = dnf.ReactionTimes("key", "rt", activation=bounds, threshold=1, ms_per_unit=1000, non_decision_sd=sd)
    return dnf.fit(Accumulator(), dnf.Trials(table, times, dt=0.025, seed=seed), FREE, progress=False)


def _pyddm(table: pd.DataFrame) -> None:
    import pyddm

    logging.getLogger("pyddm").setLevel(logging.ERROR)
    own = pd.DataFrame({"rt": table["rt"] / 1000, "up": (table["key"] == "up").astype(int)})
    bounds = {"v": (-3, 3), "B": (0.4, 1.5), "t0": (0.1, 0.5)}
    model = pyddm.gddm(
        drift="v", bound="B", nondecision="t0", parameters=bounds, T_dur=np.ceil(10 * own["rt"].max()) / 10
    )
    model.fit(pyddm.Sample.from_pandas_dataframe(own, rt_column_name="rt", choice_column_name="up"), verbose=False)


def _timed(function: Callable[..., Any], *arguments: Any) -> tuple[Any, float]:
    began = time.perf_counter()
    return function(*arguments), time.perf_counter() - began


def accumulator() -> None:
    """Six seeds on each of four tables of 600 trials."""
    for number, (drift, bound) in enumerate([(0.8, 0.8), (1.5, 0.8), (0.3, 1.1), (2.0, 0.6)]):
        table = wiener_trials(600, drift, bound, 20, number)
        exact, errors = exact_fit(table, 20)
        cold = _timed(our_fit, table, 20, 6)[1]
        fits, ours, theirs = zip(
            *((*_timed(our_fit, table, 20, s), _timed(_pyddm, table)[1]) for s in range(6)), strict=True
        )
        away = np.abs([(own.table["estimate"] - exact) / errors for own in fits])
        ratios = np.array([own.table["standard_error"] / errors for own in fits])
        print(
            f"drift {drift}, bound {bound}: at most {away.max():.2f} exact errors away; errors {ratios.min():.2f} to "
            f"{ratios.max():.2f} of those; {np.median(ours):.2f} s ({cold:.1f} at first), "
            f"{np.median(ours) / np.median(theirs):.1f} times PyDDM's {np.median(theirs):.2f} s"
        )


def participants() -> None:
    """Two pooled parameters of a pool's choices, with 60 trials each."""
    side = dnf.Categories("side", ["left", "right"])
    model = dnf.Network(
        {"cue": dnf.ArrayInput(side, [-1, 1]), "choice": dnf.Pool(side, inhibition=0.2, bias=[0, 0])},
        {"drive": dnf.Connection("cue", "choice", 0.05)},
    )
    bounds = {"drive.strength": (0, 0.2), "choice.bias[1]": (-0.1, 0.1)}
    free = {path: dnf.Free(*own, by="subject", pooled=True) for path, own in bounds.items()}
    for count in (60, 600, 2000):
        rng, subject = np.random.default_rng(count), np.arange(60 * count) // 60
        contrast = np.tile([-1, -0.5, -0.1, 0.1, 0.5, 1], 10 * count)
        odds = rng.normal(3, 0.7, count)[subject] * contrast + rng.normal(0, 0.5, count)[subject]
        table = {"subject": subject, "contrast": contrast, "key": np.where(rng.logistic(odds) > 0, "right", "left")}
        choices = dnf.Choices("key", activation="choice", temperature=0.1)
        trials = dnf.Trials(table, choices, 20, conditions={"cue.amplitude": "contrast"})
        result, seconds = _timed(lambda trials=trials: dnf.fit(model, trials, free, progress=False))
        tracemalloc.start()
        dnf.fit(model, trials, free, progress=False)
        peak = tracemalloc.get_traced_memory()[1] / 2**20
        tracemalloc.stop()
        print(f"{count} participants: {seconds:.1f} s, {peak:.0f} MB of arrays, converged: {result.converged}")


def stimuli() -> None:
    """One noisy field that is shown each of the 7,271 displays of `bays2009`, with the target made stronger."""
    hue, item = dnf.Axis("hue", 24, circular=True, bounds=(-np.pi, np.pi)), dnf.Axis("item", 6)
    model = dnf.Network(
        {
            "colours": dnf.GaussInput((item, hue), np.zeros(6), 0.6, [1, *[0.5] * 5], over="hue"),
            "u": dnf.Field(hue, tau=3, noise=dnf.Noise(2, 0.3)),
        },
        {"seeing": dnf.Connection("colours", "u", 4, sum_over="item")},
    )
    others = [f"non_target_{number}" for number in range(1, 6)]
    reports = dnf.Reports("response", activation="u", target="target", non_targets=others, temperature=0.5)
    trials = dnf.Trials(dnf.dataset("bays2009"), reports, 10, conditions={"colours.position": ["target", *others]})
    free = {"seeing.strength": (1.0, 12.0), "colours.width": (0.1, 1.5), "colours.amplitude[0]": (0.5, 4.0)}
    result, seconds = _timed(lambda: dnf.fit(model, trials, free, progress=False))
    print(f"{result}\n{seconds:.0f} s")


def main() -> None:
    parts = {part.__name__: part for part in (accumulator, participants, stimuli)}
    parser = argparse.ArgumentParser(prog="python -m benchmarks.fits", description=__doc__)
    parser.add_argument("--only", choices=parts)
    only = parser.parse_args().only
    for part in [parts[only]] if only else parts.values():
        part()


if __name__ == "__main__":
    main()
