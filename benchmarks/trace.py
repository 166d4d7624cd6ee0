"""The TRACE workload: every word of a lexicon as `-word-`, for 100 cycles."""

import argparse
import contextlib
from collections.abc import Callable

import numpy as np

import dnfsim as dnf
from benchmarks import machine, peers
from benchmarks.workload import OURS, Contestant, Workload, exactly, sample

CYCLES = 100


def batch(lexicon: dnf.Lexicon, words: list[str], measure: str = "word") -> Callable[[], np.ndarray]:
    """The final activations of the words, for each of some inputs."""
    model = dnf.trace(lexicon)
    inputs = [model.say(word) for word in words]
    return lambda: dnf.sweep(model, {"input": inputs}, CYCLES, measure=measure, progress=False)[measure].to_numpy()


def every_word(options: argparse.Namespace, stack: contextlib.ExitStack) -> Workload:
    """C TRACE prints nothing in its batch mode, so it alone goes unchecked."""
    lexicon = dnf.read_lexicon(options.lexicon)
    words = [word for word in lexicon.words if word != "-"]
    rows, model = sample(len(words), 64), dnf.trace(lexicon)
    contestants = {
        OURS: Contestant(
            batch(lexicon, words), len(words), lambda: (rows, exactly(batch(lexicon, [words[i] for i in rows])))
        )
    }
    if options.c_trace:
        contestants["C TRACE"] = Contestant(
            peers.c_trace(options.c_trace, lexicon, words, CYCLES, stack), len(words), None
        )
    return Workload(
        contestants, CYCLES, lambda: machine.cost(model.set({"input": model.say(words[0])}), {}, CYCLES, "word")
    )
