"""How the time to an experiment's first result grows with its like phases: `python -m benchmarks.phases`."""

import os
import subprocess
import sys
import tempfile
import time
from typing import Any

import dnfsim as dnf
from dnfsim.models import standard

FEW, MANY = 3, 30


def first_result(count: int, backend: Any, lengths: int) -> float:
    """CPU seconds for phases with values and labels of their own, and that many different durations."""
    model = standard.ring()
    path = next(path for path in model.parameters() if path.endswith(".amplitude"))
    phases = [dnf.Phase(20 + i % lengths, {path: 3 + i % 7}, measure={f"peak {i}": "max:u"}) for i in range(count)]
    experiment, run = dnf.Experiment(phases, 4, participants=8), dnf.run_experiment
    start = time.process_time()
    table = run(model, experiment, backend=backend, progress=False)
    if not (table["status"] == "ok").all():
        raise ArithmeticError("A trial failed.")
    return time.process_time() - start


def in_new_process(count: int, backend: Any, lengths: int) -> float:
    """`first_result`, with nothing compiled before."""
    code = f"from benchmarks.phases import first_result; print(first_result({count}, {backend!r}, {lengths}))"
    with tempfile.TemporaryDirectory() as folder:
        environment = os.environ | {"XDG_CACHE_HOME": folder}
        return float(subprocess.check_output([sys.executable, "-c", code], env=environment))


def main() -> None:
    """Print the ratio for each back end, with one duration and with a duration for each phase."""
    for backend in ("fused", "xla"):
        for words, lengths in (("one duration", 1), ("other durations", MANY)):
            few, many = (in_new_process(count, backend, lengths) for count in (FEW, MANY))
            print(f"{backend}, {words}: {FEW} phases {few:.1f} s, {MANY} phases {many:.1f} s, ratio {many / few:.2f}")


if __name__ == "__main__":
    main()
