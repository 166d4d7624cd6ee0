"""Timing that a drifting machine cannot bias."""

import statistics
import time
from collections.abc import Callable
from typing import Any

import jax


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
