"""Other simulators, where the user has installed them. In a batch each gets one process for every core."""

import contextlib
import dataclasses
import pickle
import subprocess
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import jax
import numpy as np

import dnfsim as dnf
from benchmarks.baselines import STEPS, Field
from dnfsim.engine.devices import lanes


def _cores() -> int:
    with jax.default_device("cpu"):
        return lanes()


def cosivina(
    python: str, folder: Path, field: Field, pairs: np.ndarray, stack: contextlib.ExitStack
) -> Callable[[], np.ndarray]:
    """Final states for rows of excitation and width. The processes stay up, so that numba compiles once."""
    command = [python, str(Path(__file__).with_name("cosivina_worker.py")), str(folder)]
    shares = np.array_split(pairs, min(_cores(), len(pairs)))
    workers: list[Any] = [
        stack.enter_context(subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)) for _ in shares
    ]

    def run() -> np.ndarray:
        for worker, share in zip(workers, shares, strict=True):
            pickle.dump((dataclasses.asdict(field) | {"steps": STEPS}, share.tolist()), worker.stdin)
            worker.stdin.flush()
        return np.array([np.frombuffer(state) for worker in workers for state in pickle.load(worker.stdout)])

    return run


def c_trace(
    program: Path, lexicon: dnf.Lexicon, words: list[str], cycles: int, stack: contextlib.ExitStack
) -> Callable[[], None]:
    """webbp/trace, compiled with PSLICES 33 and a spread of 6. Its file `params` must lie beside the program."""
    listed = Path(stack.enter_context(tempfile.TemporaryDirectory())) / "lexicon"
    entries = zip(lexicon.words, lexicon.frequencies, strict=True)
    listed.write_text("".join(f"{word} {frequency:.0f}\n" for word, frequency in entries))
    cores = _cores()
    scripts = [f"nreps {cycles} {' '.join(f'test {w}' for w in words[core::cores])} quit y\n" for core in range(cores)]
    command: list[str | Path] = [program.resolve(), "-b", "-p", program.with_name("params"), "-l", listed]

    def run() -> None:
        processes = [subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL) for _ in scripts]
        for process, script in zip(processes, scripts, strict=True):
            assert process.stdin is not None
            with process.stdin:
                process.stdin.write(script.encode())
        if any([process.wait() for process in processes]):  # noqa: C419
            raise ChildProcessError(f"{program} failed.")

    return run
