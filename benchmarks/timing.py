"""Timing that a drifting machine cannot bias."""

import statistics
import time
from collections.abc import Callable, Mapping
from typing import Any

import jax


def timed(call: Callable[[], Any]) -> tuple[float, Any]:
    """The seconds until a call's result is ready, and that result."""
    start = time.perf_counter()
    result = jax.block_until_ready(call())
    return time.perf_counter() - start, result


def race(contestants: Mapping[str, Callable[[], Any]], rounds: int, calls: int = 1) -> dict[str, dict[str, float]]:
    """Seconds per call, of contestants that are warm. They take turns, so that a machine's drift touches all alike."""
    seconds: dict[str, list[float]] = {name: [] for name in contestants}
    for _ in range(rounds):
        for name, contestant in contestants.items():
            seconds[name].append(statistics.mean(timed(contestant)[0] for _ in range(calls)))
    return {
        name: {"median": statistics.median(own), "fastest": min(own), "slowest": max(own)}
        for name, own in seconds.items()
    }


def ratio(slow: Callable[[], Any], fast: Callable[[], Any], rounds: int) -> float:
    """How many times as long one call takes as another, once both are warm."""
    jax.block_until_ready((slow(), fast()))
    seconds = race({"slow": slow, "fast": fast}, rounds)
    return seconds["slow"]["median"] / seconds["fast"]["median"]
