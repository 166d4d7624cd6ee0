"""TRACE: every word of a lexicon beside C TRACE, and how time and memory grow with the lexicon.

C TRACE is webbp/trace, compiled with PSLICES 33 and a spread of 6. Its file `params` must lie beside the program.
"""

import argparse
import os
import subprocess
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import jax
import numpy as np

import dnfsim as dnf
from benchmarks.timing import race

CYCLES = 100
SIZES = (2_000, 20_000)


def batch(lexicon: dnf.Lexicon, words: list[str]) -> Callable[[], Any]:
    """The final activations of the words, for each of some inputs."""
    model = dnf.trace(lexicon)
    inputs = [model.say(word) for word in words]
    return lambda: dnf.sweep(model, {"input": inputs}, CYCLES, measure="word", progress=False)["word"].values


def c_trace(program: Path, lexicon: dnf.Lexicon, words: list[str], folder: Path) -> Callable[[], Any]:
    """One process for each core, which share the words between them."""
    entries = zip(lexicon.words, lexicon.frequencies, strict=True)
    (folder / "lexicon").write_text("".join(f"{word} {frequency:.0f}\n" for word, frequency in entries))
    cores = len(os.sched_getaffinity(0))
    scripts = [f"nreps {CYCLES} {' '.join(f'test {w}' for w in words[core::cores])} quit y\n" for core in range(cores)]
    command: list[str | Path] = [program, "-b", "-p", program.with_name("params"), "-l", folder / "lexicon"]

    def run() -> None:
        processes = [subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL) for _ in scripts]
        for process, script in zip(processes, scripts, strict=True):
            assert process.stdin is not None
            with process.stdin:
                process.stdin.write(script.encode())
        if any([process.wait() for process in processes]):  # noqa: C419
            raise SystemExit(f"{program} failed.")

    return run


def per_word(seconds: dict[str, float], words: int) -> str:
    median, fastest, slowest = (1000 * seconds[key] / words for key in ("median", "fastest", "slowest"))
    return f"{median:.3g} ms a word ({fastest:.3g} to {slowest:.3g})"


def working_memory(lexicon: dnf.Lexicon) -> float:
    """The megabytes that XLA sets aside for one run."""
    run = jax.jit(lambda model: dnf.simulate(model, CYCLES, measure="word")["word"])
    memory: Any = run.lower(dnf.trace(lexicon)).compile().memory_analysis()
    return (memory.temp_size_in_bytes + memory.output_size_in_bytes) / 1e6


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.trace", description=__doc__)
    parser.add_argument("lexicon", type=Path, help="such as slex.jt")
    parser.add_argument("--c-trace", type=Path, help="the compiled program")
    options = parser.parse_args()
    print(f"{jax.devices()[0].device_kind}, jax {jax.__version__}")

    lexicon = dnf.read_lexicon(options.lexicon)
    words = [word for word in lexicon.words if word != "-"]
    contestants = {"dnfsim": batch(lexicon, words)}
    with jax.enable_x64():
        exact = contestants["dnfsim"]()
    print(f"{len(words)} words; float32 is within {np.abs(contestants['dnfsim']() - exact).max():.1g} of float64")
    with tempfile.TemporaryDirectory() as folder:
        if options.c_trace:
            contestants["C TRACE"] = c_trace(options.c_trace.resolve(), lexicon, words, Path(folder))
        times = race(contestants, 9)
    for name, seconds in times.items():
        print(
            f"  {name}: {per_word(seconds, len(words))}; {seconds['median'] / times['dnfsim']['median']:.2f} times ours"
        )

    lexicons = {f"{size:,} English words": dnf.english_lexicon(size) for size in SIZES}
    sample = list(dnf.english_lexicon(SIZES[0]).words[1000:1016])
    contestants = {name: batch(own, sample) for name, own in lexicons.items()}
    alone = f"{SIZES[-1]:,}, one word alone"
    times = race(contestants | {alone: batch(dnf.english_lexicon(SIZES[-1]), sample[:1])}, 5)
    for name, own in lexicons.items():
        phonemes = sum(map(len, own.forms))
        print(
            f"{name}, {phonemes:,} phonemes: {per_word(times[name], len(sample))}, {working_memory(own):.1f} MB a run"
        )
    print(f"{alone}: {per_word(times[alone], 1)}")


if __name__ == "__main__":
    main()
