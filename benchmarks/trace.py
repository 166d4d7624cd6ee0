"""The TRACE workload: every word of a lexicon as `-word-`, for 100 cycles."""

import argparse
import contextlib
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

import dnfsim as dnf
from benchmarks import peers
from benchmarks.workload import OURS, Contestant, Workload, exactly, sample

CYCLES = 100


def batch(
    lexicon: dnf.Lexicon, words: list[str], measure: str = "word", paths: Sequence[str] = ()
) -> Callable[..., np.ndarray]:
    """A measure of the words at the end, or its derivative for the first path, for each of some inputs."""
    model, name = dnf.trace(lexicon), f"d({measure})/d({paths[0]})" if paths else measure
    inputs, options = (
        {"input": [model.say(word) for word in words]},
        dict[str, Any](measure=measure, sensitivities=paths, progress=False),
    )
    return lambda backend="auto": dnf.sweep(model, inputs, CYCLES, backend=backend, **options)[name].to_numpy()


def every_word(paths: Sequence[str], options: argparse.Namespace, stack: contextlib.ExitStack) -> Workload:
    """With paths, the gradient of the highest activation, for which C TRACE runs once more for each.

    C TRACE prints nothing in its batch mode, so it alone goes unchecked.
    """
    lexicon, measure = dnf.read_lexicon(options.lexicon), "max:word" if paths else "word"
    words = [word for word in lexicon.words if word != "-"]
    rows = sample(len(words), 64)
    checked = batch(lexicon, [words[i] for i in rows], measure, paths)
    contestants = {
        OURS: Contestant(batch(lexicon, words, measure, paths), len(words), lambda: (rows, exactly(checked)))
    }
    if options.c_trace:
        call = peers.c_trace(options.c_trace, lexicon, words * (1 + len(paths)), CYCLES, stack)
        contestants["C TRACE"] = Contestant(call, len(words), None)
    return Workload(contestants, CYCLES)
