"""The workloads `ring` and `sheet`: circular fields of 101 and of 101 x 101 sites, for 500 Euler steps."""

import argparse
import contextlib
import dataclasses
import functools
import importlib.util
from collections.abc import Callable

import numpy as np

import dnfsim as dnf
from benchmarks import baselines, machine, peers
from benchmarks.baselines import STEPS
from benchmarks.workload import OURS, Contestant, Workload, sample
from dnfsim.engine.devices import on_cpu
from dnfsim.models import standard

EXCITATION, WIDTH = "u.kernel.excitation", "u.kernel.excitation_width"

_FIELDS = {"ring": (standard.ring, baselines.RING), "sheet": (standard.sheet, baselines.SHEET)}
_SIDES = {"ring": (32, 256), "sheet": (4, 32)}  # of the grid, on a CPU and on an accelerator


def grid(side: int) -> dict[str, np.ndarray]:
    """The sweep's values: `side` strengths by `side` widths, so that each run has its own kernel."""
    return {EXCITATION: np.linspace(10, 20, side), WIDTH: np.linspace(3, 5, side)}


def _pairs(values: dict[str, np.ndarray]) -> np.ndarray:
    return np.array(np.meshgrid(*values.values(), indexing="ij")).reshape(2, -1)


def one_run(name: str, options: argparse.Namespace, stack: contextlib.ExitStack) -> Workload:
    """The public `simulate`, with its checks."""
    model = _FIELDS[name][0]()
    pairs = np.array([[model.get(EXCITATION)], [model.get(WIDTH)]])
    contestants = _beside_others(
        lambda: np.asarray(dnf.simulate(model, STEPS, measure="u")["u"])[None], name, pairs, options, stack
    )
    return Workload(contestants, STEPS, lambda: machine.cost(model, {}, STEPS, "u"), 20 if name == "ring" else 1)


def sweep(name: str, options: argparse.Namespace, stack: contextlib.ExitStack) -> Workload:
    """The public `sweep`, labelling and all. Every contestant ends with the final states on the host."""
    model, values = _FIELDS[name][0](), grid(2 if options.quick else _SIDES[name][not on_cpu()])
    pairs = _pairs(values)

    def ours() -> np.ndarray:
        return dnf.sweep(model, values, STEPS, progress=False)["u"].to_numpy().reshape(pairs.shape[1], -1)

    contestants = _beside_others(ours, name, pairs, options, stack)
    return Workload(contestants, STEPS, lambda: machine.cost(model, values, STEPS, "u"))


def million(options: argparse.Namespace, stack: contextlib.ExitStack) -> Workload:
    """A million runs of `ring`, keeping each one's highest activation."""
    model, values, rows = standard.ring(), grid(1000), sample(10**6, 1024)
    ours = Contestant(
        lambda: dnf.sweep(model, values, STEPS, measure="max:u", progress=False)["max:u"].to_numpy().ravel(),
        10**6,
        lambda: (rows, baselines.numpy_loop(baselines.RING, *_pairs(values)[:, rows]).max(1)),
    )
    return Workload({OURS: ours}, STEPS, lambda: machine.cost(model, values, STEPS, "max:u"))


def _beside_others(
    ours: Callable[[], np.ndarray],
    name: str,
    pairs: np.ndarray,
    options: argparse.Namespace,
    stack: contextlib.ExitStack,
) -> dict[str, Contestant]:
    field, count, batch = _FIELDS[name][1], pairs.shape[1], _SIDES[name][0] ** 2
    rows = sample(count, batch)
    truth = functools.cache(lambda: (rows, baselines.numpy_loop(field, *pairs[:, rows])))
    few = pairs[:, sample(count, batch // 8)]
    contestants = {
        OURS: Contestant(ours, count, truth),
        "plain JAX": Contestant(functools.partial(baselines.plain_jax(field), *pairs), count, truth),
        "NumPy loop": Contestant(functools.partial(baselines.numpy_loop, field, *few), few.shape[1], None),
    }
    if importlib.util.find_spec("torch") and not options.quick:
        contestants["PyTorch"] = Contestant(functools.partial(baselines.pytorch, field, *pairs), count, truth)
    if options.cosivina:
        # Its FFT kernel, which is its fastest in two dimensions, fails at 101 x 101.
        own = field if name == "ring" else dataclasses.replace(field, shape=(100, 100))
        call = peers.cosivina(options.cosivina_python, options.cosivina, own, pairs.T[rows], stack)
        contestants["cosivina_python"] = Contestant(
            call, len(rows), lambda: (np.arange(len(rows)), baselines.numpy_loop(own, *pairs[:, rows]))
        )
    return contestants
