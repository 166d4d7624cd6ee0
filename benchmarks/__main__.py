"""Check and time the workloads on whatever device is there. Writes results.json and results.png."""

import argparse
import functools
import json
import multiprocessing
import sys
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

from benchmarks import fields, growth, machine, models, report, stability, trace, wolves
from benchmarks.workload import Builder, measure

WORKLOADS: dict[str, Builder] = {
    "noisy-sweep": functools.partial(fields.sweep, "noisy-ring"),
    "noisy-gradient": fields.gradients,
    "ring": functools.partial(fields.one_run, "ring"),
    "ring-sweep": functools.partial(fields.sweep, "ring"),
    "sheet": functools.partial(fields.one_run, "sheet"),
    "sheet-sweep": functools.partial(fields.sweep, "sheet"),
    "million": fields.million,
    "trace": functools.partial(trace.every_word, ()),
    "trace-gradient": functools.partial(trace.every_word, models.TRACE_FREE),
    "wolves": wolves.participants,
}
OTHERS = {"tenfold": growth.tenfold, "gradients": growth.gradients, "starts": growth.starts}
OTHERS |= {"folds": stability.folds, "eigenvalues": stability.eigenvalues}


def _options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    names = [*WORKLOADS, *OTHERS]
    parser.add_argument("names", nargs="*", help=f"of {', '.join(names)}; by default all, but no million on a CPU")
    parser.add_argument("--rounds", type=int, default=7, help="timings of each contestant")
    parser.add_argument("--quick", action="store_true", help="tiny sweeps, to try the benchmark itself")
    parser.add_argument("--out", type=Path, default=Path("benchmark-results"), help="the folder for the results")
    parser.add_argument("--lexicon", type=Path, default=models.LEXICON, help="for TRACE")
    parser.add_argument("--wolves", type=Path, default=models.WOLVES)
    parser.add_argument("--cosivina", type=Path, metavar="FOLDER", help="a checkout of cosivina_python")
    parser.add_argument("--cosivina-python", default=sys.executable, help="a Python that has numba and SciPy")
    parser.add_argument("--c-trace", type=Path, metavar="PROGRAM", help="C TRACE, for 33 slices and a spread of 6")
    options = parser.parse_args()
    for name in set(options.names) - set(names):
        parser.error(f"There is no benchmark {name!r}.")
    for path in (path for path in (options.cosivina, options.c_trace) if path and not path.exists()):
        parser.error(f"There is no {path}.")
    return options


def _alone(function: Callable[..., Any], *arguments: Any) -> Any:
    """In a process of its own, so that nothing is compiled already, and the peak of memory is its own."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def main() -> None:
    options, hardware = _options(), _alone(machine.describe)
    print(
        f"{hardware['device']}, jax {hardware['jax']}: {hardware['operations_per_second'] / 1e9:,.0f} GFLOP/s in a "
        f"float32 product, {hardware['bytes_per_second'] / 1e9:,.0f} GB/s through memory"
    )
    results: dict[str, Any] = {"machine": hardware, "workloads": {}, "others": {}}
    options.out.mkdir(parents=True, exist_ok=True)
    for name in options.names or [n for n in (*WORKLOADS, *OTHERS) if n != "million" or not hardware["cpu"]]:
        needed = {"trace": options.lexicon, "wolves": options.wolves}.get(name.partition("-")[0])
        if needed and not needed.exists():
            print(f"{name}: not measured, since there is no {needed}. See --help.")
        elif name in WORKLOADS:
            results["workloads"][name] = _alone(measure, WORKLOADS[name], options, hardware)
            print(report.table(name, results["workloads"][name]), flush=True)
        else:
            results["others"][name] = _alone(OTHERS[name], min(options.rounds, 3))
            print(name, *(f"  {value:8.3g}  {what}" for what, value in results["others"][name].items()), sep="\n")
        (options.out / "results.json").write_text(json.dumps(results, indent=1))
    if results["workloads"]:
        report.figure(results).savefig(options.out / "results.png", dpi=120)


if __name__ == "__main__":
    main()
