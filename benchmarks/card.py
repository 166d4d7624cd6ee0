"""Try a GPU: its tests, then both back ends, then the choices that suit it. With no GPU, this rehearses on the CPU.

Each step has a process and a time limit of its own, so that one which fails costs no other. Every result goes to
card.jsonl as it comes.
"""

import argparse
import contextlib
import json
import os
import signal
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

_STEPS = {
    "machine": 25,
    "tests-xla": 60,
    "tests-fused": 150,
    "noisy-ring": 45,
    "decision": 40,
    "gradient": 45,
    "million": 60,
    "trace": 60,
    "chunks": 45,
    "convolutions": 60,
    "wolves": 240,
}
"""The most informative first, each with the most seconds that it may take unless it is asked for by name."""
_GRACE = 5
_ROOT = Path(__file__).resolve().parents[1]


def _options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.card", description=__doc__)
    parser.add_argument("steps", nargs="*", help=f"of {', '.join(_STEPS)}; by default all")
    parser.add_argument("--minutes", type=float, default=8, help="for all the steps together")
    parser.add_argument("--out", type=Path, default=Path("benchmark-results"), help="the folder for the results")
    parser.add_argument("--lexicon", type=Path, help="jTRACE's slex.jt")
    parser.add_argument("--wolves", type=Path, help="cosivina's WOLVES file")
    parser.add_argument("--here", action="store_true", help="do the steps in this process, with no time limit")
    options = parser.parse_args()
    for name in set(options.steps) - set(_STEPS):
        parser.error(f"There is no step {name!r}.")
    return options


def _report(folder: Path, step: str, result: dict[str, Any]) -> None:
    with open(folder / "card.jsonl", "a") as file:
        print(json.dumps({"step": step} | result), file=file)
    cells = (f"{name} {value:.3g}" if isinstance(value, float) else f"{name} {value}" for name, value in result.items())
    print(f"{step}: {'; '.join(cells)}", flush=True)


def _tests(step: str, folder: Path) -> Iterator[dict[str, Any]]:
    chosen = "test_gpu.py and xla and not fused" if step == "tests-xla" else "not test_gpu.py or fused"
    files = [f"tests/test_{name}.py" for name in ("gpu", "fusion_gpu", "fusion_programs", "fusion_primitives")]
    workers = min(len(os.sched_getaffinity(0)), 12)
    command = [
        sys.executable,
        "-m",
        "pytest",
        *files,
        "-m",
        "gpu",
        "-k",
        chosen,
        "-n",
        str(workers),
        "-v",
        "--tb=short",
    ]
    with open(log := folder / f"{step}.log", "w") as file:
        own = os.environ | {"XLA_PYTHON_CLIENT_PREALLOCATE": "false", "PYTHONUNBUFFERED": "1"}
        signal.signal(signal.SIGINT, lambda *_: None)  # pytest gets it too, and then ends
        done = subprocess.run(command, cwd=_ROOT, env=own, stdout=file, stderr=subprocess.STDOUT)
    yield {"failed" if done.returncode else "tests": log.read_text().splitlines()[-1].strip("= ")}


def _results(step: str, options: argparse.Namespace) -> Iterator[dict[str, Any]]:
    if step.startswith("tests"):
        return _tests(step, options.out)
    from benchmarks import card_steps

    return card_steps.results(step, options)


def _apart(step: str, seconds: float, options: argparse.Namespace) -> str:
    """Why the step did not end well, if it did not."""
    given = [f"--{name}={path.resolve()}" for name in ("out", "lexicon", "wolves") if (path := getattr(options, name))]
    command = [sys.executable, "-m", "benchmarks.card", step, "--here", *given]
    with subprocess.Popen(command, cwd=_ROOT, start_new_session=True) as process:
        try:
            return f"it ended with status {process.returncode}" if process.wait(seconds) else ""
        except subprocess.TimeoutExpired:
            return f"it was stopped after {seconds:.0f} s"
        finally:
            for ending in (signal.SIGINT, signal.SIGKILL):  # the first lets pytest say what has failed so far
                with contextlib.suppress(ProcessLookupError, subprocess.TimeoutExpired):
                    os.killpg(process.pid, ending)
                    process.wait(_GRACE)


def main() -> None:
    options, failed = _options(), False
    end = time.monotonic() + 60 * options.minutes - _GRACE
    options.out.mkdir(parents=True, exist_ok=True)
    for step in options.steps or _STEPS:
        if options.here:
            for result in _results(step, options):
                _report(options.out, step, result)
                failed |= "failed" in result
        elif (left := end - time.monotonic()) < 1:
            _report(options.out, step, {"not measured": "no time was left"})
        elif fault := _apart(step, left if options.steps else min(_STEPS[step], left), options):
            _report(options.out, step, {"failed": fault})
            failed = True
    sys.exit(failed)


if __name__ == "__main__":
    main()
