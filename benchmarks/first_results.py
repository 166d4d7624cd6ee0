"""The time to a first result, for a few like fields or phases and for ten times as many. Each has a fresh process."""

import itertools
import multiprocessing
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from typing import Any

import dnfsim as dnf
from dnfsim.models import standard


def fields(count: int, backend: Any) -> bool:
    """A chain of noisy fields, built, run and all recorded."""
    x, names = dnf.Axis("x", 50, circular=True), ["cue", *(f"u{i}" for i in range(count))]
    parts: dict[str, dnf.Part] = {"cue": dnf.GaussInput(x, 20, 3, 7)}
    for i, name in enumerate(names[1:]):
        parts[name] = dnf.Field(x, tau=10 + i % 7, kernel=dnf.MexicanHat(12, 3, 8, 7), noise=dnf.Noise(0.5))
    links = {f"to {b}": dnf.Connection(a, b, 6, kernel=dnf.GaussKernel(3)) for a, b in itertools.pairwise(names)}
    return bool(dnf.simulate(dnf.Network(parts, links), 100, backend=backend).ok)


def phases(count: int, backend: Any) -> bool:
    """Each with a duration, a value and a label of its own."""
    own = [dnf.Phase(20 + i, {"left.amplitude": 3 + i % 7}, measure={f"peak {i}": "max:u"}) for i in range(count)]
    table = dnf.run_experiment(standard.ring(), dnf.Experiment(own, 4, participants=8), backend=backend, progress=False)
    return bool((table["status"] == "ok").all())


def _seconds(work: Callable[[int, Any], bool], count: int, backend: str) -> float:
    for name in dir(dnf):  # so that the work imports nothing
        getattr(dnf, name)
    start = time.perf_counter()
    if not work(count, backend):
        raise ArithmeticError("A run failed.")
    return time.perf_counter() - start


def main() -> None:
    for backend in ("fused", "xla"):
        for work, count in ((fields, 10), (fields, 30), (phases, 3)):
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), max_tasks_per_child=1) as pool:
                few, many = (pool.submit(_seconds, work, own, backend).result() for own in (count, 10 * count))
            print(f"{backend}, {count} and {10 * count} {work.__name__}: {few:.1f} s, {many:.1f} s, {many / few:.1f} x")


if __name__ == "__main__":
    main()
