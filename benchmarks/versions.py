"""Time the public calls beside those of another checkout, cold and warm. Each has a fresh process; they take turns."""

import argparse
import contextlib
import multiprocessing
import sys
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.timing import race, timed

_LEAST_SECONDS = 0.2
_call: Callable[[], Any]


def _set_up(checkout: Path, name: str) -> None:
    global _call
    sys.path.insert(0, str(checkout))
    from benchmarks.calls import CALLS

    for public in (dnfsim := sys.modules["dnfsim"]).__all__:  # so that the first call imports nothing
        getattr(dnfsim, public)
    assert Path(dnfsim.__path__[0]).parent == checkout
    _call = CALLS[name]()


def _times(count: int) -> Any:
    return [_call() for _ in range(count)][-1]


def compare(name: str, checkouts: dict[str, Path], rounds: int) -> str:
    """A line of the table. The difference is the median one between the results, relative to their typical size."""
    with contextlib.ExitStack() as stack:
        spawn = multiprocessing.get_context("spawn")
        pools = {own: stack.enter_context(ProcessPoolExecutor(1, spawn)) for own in checkouts}

        def turn(own: str, count: int) -> Callable[[], Any]:
            return lambda: pools[own].submit(_times, count).result()

        for own, checkout in checkouts.items():
            pools[own].submit(_set_up, checkout.resolve(), name).result()
        (ours_cold, ours), (theirs_cold, theirs) = (timed(turn(own, 1)) for own in checkouts)
        count = max(round(_LEAST_SECONDS / timed(turn("ours", 1))[0]), 1)
        warm = [own["median"] / count for own in race({own: turn(own, count) for own in checkouts}, rounds).values()]
    difference = np.nanmedian(abs(1.0 * ours - theirs)) / np.nanmean(np.abs(1.0 * theirs))
    cells = [f"{b:9.3g}{a:9.3g}{b / a:7.2f}" for a, b in ((ours_cold, theirs_cold), warm)]
    return f"{name:20}{cells[0]}  {cells[1]}{difference:12.0e}"


def main() -> None:
    from benchmarks.calls import CALLS

    parser = argparse.ArgumentParser(prog="python -m benchmarks.versions", description=__doc__)
    parser.add_argument("checkout", type=Path, help="the other version's folder")
    parser.add_argument("names", nargs="*", help=f"of {', '.join(CALLS)}; by default all")
    parser.add_argument("--rounds", type=int, default=5, help="warm timings of each version")
    options = parser.parse_intermixed_args()
    for name in set(options.names) - set(CALLS):
        parser.error(f"There is no call {name!r}.")
    checkouts = {"ours": Path(__file__).parents[1], "theirs": options.checkout}
    print(f"{'seconds':20}{'first call':>25}{'later calls':>27}\n{'':20}", end="")
    print("  ".join([f"{'theirs':>9}{'ours':>9}{'ratio':>7}"] * 2) + f"{'difference':>12}")
    for name in options.names or CALLS:
        print(compare(name, checkouts, options.rounds), flush=True)


if __name__ == "__main__":
    main()
