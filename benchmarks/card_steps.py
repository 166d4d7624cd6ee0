"""What `benchmarks.card` measures. On a CPU everything is small, and only shows that it runs."""

import argparse
import contextlib
import functools
import math
from collections.abc import Callable, Iterator
from typing import Any
from unittest import mock

import jax
import numpy as np

import dnfsim as dnf
from benchmarks import machine, models, trace, wolves
from benchmarks.timing import race, timed
from benchmarks.workload import checked
from dnfsim.core import convolution, convolution_methods, projection
from dnfsim.engine.devices import on_cpu
from dnfsim.models import standard

Results = Iterator[dict[str, Any]]
Call = Callable[..., np.ndarray]
"""Takes a back end, and gives a row for each run."""

_ROUNDS = 3
_SPLIT = ("TF32_TF32_F32_X3", "BF16_BF16_F32_X6", "BF16_BF16_F32_X9")


def results(step: str, options: argparse.Namespace) -> Results:
    """Of one step, as they come."""
    if step == "machine":
        yield machine.describe()
    elif step == "chunks":
        yield from _chunks()
    elif step == "convolutions":
        yield from _convolutions()
    elif step == "trace":
        yield from _with_file(options.lexicon or models.LEXICON, _trace)
    elif step == "wolves":
        yield from _with_file(options.wolves or models.WOLVES, _wolves)
    else:
        yield from _both(*_field_sweep(step))


def _with_file(path: Any, workload: Callable[[Any], tuple[Call, int]]) -> Results:
    if not path.exists():
        return iter([{"not measured": f"there is no {path.name}; see --help"}])
    try:
        return _both(*workload(path))
    except ImportError as error:
        return iter([{"not measured": f"reading {path.name} needs {error.name}"}])


def _trace(path: Any) -> tuple[Call, int]:
    lexicon = dnf.read_lexicon(path)
    return trace.batch(
        lexicon, [word for word in lexicon.words if word != "-"][: 4 if on_cpu() else None]
    ), trace.CYCLES


def _wolves(path: Any) -> tuple[Call, int]:
    model, steps = dnf.load(path).set(models.WOLVES_STIMULI), 2 if on_cpu() else 49
    return functools.partial(wolves.memories, model, steps, 1 if on_cpu() else 300), steps


def _field_sweep(name: str) -> tuple[Call, int]:
    decision, small = models.decision_field().set({"u.noise.strength": 2.5}), 64 if on_cpu() else 1
    strengths = {"drive.strength": np.linspace(4, 5, 16)}
    squares = {"measure": {"value": lambda view: (view["u"] ** 2).mean()}, "sensitivities": models.DECISION_PATHS}
    workloads: dict[str, Any] = {
        "noisy-ring": (models.noisy_ring(), models.kernels(256 // small), 500, {"measure": {"value": "u"}}),
        "decision": (decision, strengths, 200, {"measure": {"value": "u"}, "repeats": 16384 // small}),
        "gradient": (decision, strengths, 200, squares | {"repeats": 128}),
        "million": (standard.ring(), models.kernels(1000 // small), 500, {"measure": {"value": "max:u"}}),
    }
    model, grid, steps, options = workloads[name]
    wanted = f"d(value)/d({models.DECISION_PATHS[0]})" if name == "gradient" else "value"
    count = math.prod(map(len, grid.values())) * options.get("repeats", 1)

    def call(backend: Any, **more: Any) -> np.ndarray:
        runs = dnf.sweep(model, grid, steps, backend=backend, progress=False, **options, **more)
        return runs[wanted].to_numpy().reshape(count, -1)

    return call, steps


def _both(call: Call, steps: int) -> Results:
    """XLA comes first, so that its figures are kept whatever follows. The CPU comes last, since it can take long."""
    given, warm = {}, {}
    for backend in ("xla", "fused"):
        first, result = timed(own := functools.partial(call, backend))
        given[backend], warm[backend] = result, own
        seconds = {name: each["median"] for name, each in race(warm, _ROUNDS).items()}
        yield {
            "back end": backend,
            "runs": len(result),
            "steps": steps,
            "first call": first,
            "seconds": seconds[backend],
            "times as fast as XLA": seconds["xla"] / seconds[backend],
        }
    with jax.default_device("cpu"):
        truth = call("auto")
    for backend, result in given.items():
        try:
            yield {"back end": backend, "from the CPU's": checked(backend, result, np.arange(len(truth)), truth)}
        except ArithmeticError as error:
            yield {"failed": str(error)}


def _chunks() -> Results:
    call, _ = _field_sweep("million")
    for backend in ("xla", "fused"):
        for size in (None, 16) if on_cpu() else (None, 2**14, 2**16, 2**18, 10**6):
            timed(own := functools.partial(call, backend, chunk_size=size))
            yield {"back end": backend, "chunk": size, "seconds": timed(own)[0]}


def _convolutions() -> Results:
    """Each method for a batch of fields, and products with split precision. The error is from float64."""
    for shape in [(40,), (20, 30)] if on_cpu() else [(101,), (512,), (2048,), (101, 101), (100, 306), (512, 512)]:
        axes = tuple(dnf.Axis(name, size, circular=True) for name, size in zip("xy", shape, strict=False))
        values = np.random.default_rng(0).random((2 ** (12 if on_cpu() else 23) // math.prod(shape), *shape), "f4")
        with jax.enable_x64(), jax.default_device("cpu"), _method("fft"):
            truth = np.asarray(_operator(axes)(values[0].astype(float)))
        for method in ("matrix", "fft", "bands", *_SPLIT[: 3 * (len(shape) - 1)]):
            with _method(method):
                found = _timed(_operator(axes, method == "bands"), values, truth)
            yield {"shape": shape, "fields": len(values), "method": method} | found


def _operator(axes: Any, banded: bool = False) -> Any:
    operator: Any = dnf.MexicanHat(15.0, 4.0, 10.0, 10.0).operator(axes, per_run=False)
    return operator.tuned(tuple(operator.needs().tolist())) if banded else operator


def _timed(operator: Any, values: np.ndarray, truth: np.ndarray) -> dict[str, Any]:
    convolve, placed = jax.jit(lambda batch: jax.vmap(operator)(batch)), jax.device_put(values)

    def twenty() -> Any:
        return [convolve(placed) for _ in range(20)]

    try:
        error = float(abs(np.asarray(twenty()[0][0]) - truth).max() / abs(truth).max())
    except (ValueError, jax.errors.JaxRuntimeError):
        return {"not measured": "this device lacks it"}
    return {"seconds": race({"": twenty}, _ROUNDS)[""]["median"] / 20, "error": error}


@contextlib.contextmanager
def _method(name: str) -> Iterator[None]:
    precision = getattr(jax.lax.DotAlgorithmPreset, name, projection.FULL_PRECISION)
    with (
        mock.patch.object(projection, "FULL_PRECISION", precision),
        mock.patch.object(convolution_methods, "FULL_PRECISION", precision),
        mock.patch.object(convolution, "LONGEST_MATRIX_AXIS", 0 if name == "fft" else math.inf),
        mock.patch.object(convolution, "_bands_pay", lambda *_: True),
    ):
        yield
