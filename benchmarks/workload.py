"""Checking and timing one workload."""

import argparse
import contextlib
import dataclasses
from collections.abc import Callable
from typing import Any

import jax
import numpy as np

from benchmarks import machine
from benchmarks.timing import race, timed

OURS = "dnfsim"
TOLERANCE = 1e-3
NEAR_BIFURCATION = 0.01
"""The share of runs that may be beyond the tolerance. Near a bifurcation, rounding a parameter is enough for that."""


@dataclasses.dataclass(frozen=True)
class Contestant:
    """One way to do a workload.

    Attributes:
        call: Gives the results on the host, with a row for each run.
        runs: How many runs that is. A slow contestant takes a sample of them.
        truth: Gives some of those rows' numbers, and their results in float64; `None` if there is nothing to check.
    """

    call: Callable[[], Any]
    runs: int
    truth: Callable[[], tuple[np.ndarray, np.ndarray]] | None


@dataclasses.dataclass(frozen=True)
class Workload:
    """Contestants, with ours first.

    Attributes:
        steps: The steps in a run.
        cost: Gives our operations in matrix products for one run, and the bytes in its state. It is left out
            where products pass over many zeros.
        calls: How many calls make one timing.
    """

    contestants: dict[str, Contestant]
    steps: int
    cost: Callable[[], tuple[float, float]] | None = None
    calls: int = 1


Builder = Callable[[argparse.Namespace, contextlib.ExitStack], Workload]


def measure(build: Builder, options: argparse.Namespace, ceilings: dict[str, float]) -> dict[str, Any]:
    """The figures of every contestant. Raises if a result is wrong, before anything is timed."""
    with contextlib.ExitStack() as stack:
        return _figures(build(options, stack), options.rounds, ceilings)


def _figures(workload: Workload, rounds: int, ceilings: dict[str, float]) -> dict[str, Any]:
    figures: dict[str, Any] = {}
    for name, contestant in workload.contestants.items():
        first, result = timed(contestant.call)
        figures[name] = {"runs": contestant.runs, "first": first}
        if name == OURS:
            figures[name]["peak_bytes"] = machine.peak_memory()
        if contestant.truth is not None:
            figures[name]["error"] = checked(name, np.asarray(result), *contestant.truth())
    calls = {name: contestant.call for name, contestant in workload.contestants.items()}
    for name, seconds in race(calls, rounds, workload.calls).items():
        own = figures[name]
        own |= {"seconds": seconds, "start_up": max(own.pop("first") - seconds["median"], 0)}
        own["seconds_per_run"] = seconds["median"] / own["runs"]
        own["times_ours"] = own["seconds_per_run"] / figures[OURS]["seconds_per_run"]
    if workload.cost is not None:
        ours, (operations, state) = figures[OURS], workload.cost()
        ours["share_of_products"] = operations / ours["seconds_per_run"] / ceilings["operations_per_second"]
        ours["share_of_memory"] = 2 * state * workload.steps / ours["seconds_per_run"] / ceilings["bytes_per_second"]
    return {"steps": workload.steps, "contestants": figures}


def checked(name: str, result: np.ndarray, rows: np.ndarray, truth: np.ndarray) -> dict[str, float]:
    """How far some rows of a result are from the truth. Raises if that is too far."""
    errors = np.abs(result[rows].reshape(truth.shape) - truth).reshape(len(rows), -1).max(1)
    beyond = int((~(errors <= TOLERANCE)).sum())
    if beyond > NEAR_BIFURCATION * len(rows) or not np.isfinite(errors).all():
        raise ArithmeticError(f"{name}: {beyond} of {len(rows)} runs are up to {errors.max():.2g} from the truth.")
    return {"checked": len(rows), "median": float(np.median(errors)), "worst": float(errors.max()), "beyond": beyond}


def sample(count: int, most: int) -> np.ndarray:
    """The numbers of up to `most` runs, spread over all."""
    return np.sort(np.random.default_rng(0).permutation(count)[:most])


def exactly(call: Callable[[str], Any]) -> np.ndarray:
    """Our own result from XLA in float64 on the CPU, where the tests compare it with the peers' outputs."""
    with jax.enable_x64(), jax.default_device("cpu"):
        return np.asarray(call("xla"))
