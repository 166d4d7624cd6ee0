"""The workloads `ring` and `sheet`: circular fields of 101 and of 101 x 101 sites, for 500 Euler steps."""

import argparse
import contextlib
import dataclasses
import functools
import importlib.util
from collections.abc import Callable
from typing import Any

import numpy as np

import dnfsim as dnf
from benchmarks import baselines, machine, peers
from benchmarks.baselines import STEPS
from benchmarks.models import EXCITATION, WIDTH, kernels, noisy_ring
from benchmarks.workload import OURS, Contestant, Workload, exactly, sample
from dnfsim.engine.devices import on_cpu
from dnfsim.models import standard

_FIELDS = {
    "ring": (standard.ring, baselines.RING),
    "noisy-ring": (noisy_ring, baselines.NOISY_RING),
    "sheet": (standard.sheet, baselines.SHEET),
}
_SIDES = {"ring": (32, 256), "noisy-ring": (32, 256), "sheet": (4, 32)}  # of the grid, on a CPU and on an accelerator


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
    model, values = _FIELDS[name][0](), kernels(2 if options.quick else _SIDES[name][not on_cpu()])
    pairs = _pairs(values)

    def ours(backend: Any = "auto") -> np.ndarray:
        return (
            dnf.sweep(model, values, STEPS, backend=backend, progress=False)["u"].to_numpy().reshape(pairs.shape[1], -1)
        )

    contestants = _beside_others(ours, name, pairs, options, stack)
    return Workload(contestants, STEPS, lambda: machine.cost(model, values, STEPS, "u"))


def gradients(options: argparse.Namespace, stack: contextlib.ExitStack) -> Workload:
    """Each noisy run's highest activation, with its derivatives for the kernel's strength and width."""
    model, values = noisy_ring(), kernels(2 if options.quick else 16)
    pairs = _pairs(values)

    def ours(backend: Any = "auto") -> np.ndarray:
        runs = dnf.sweep(
            model, values, STEPS, measure="max:u", sensitivities=list(values), backend=backend, progress=False
        )
        return runs[f"d(max:u)/d({EXCITATION})"].to_numpy().ravel()

    rows = np.arange(pairs.shape[1])
    contestants = {OURS: Contestant(ours, len(rows), lambda: (rows, exactly(ours)))}
    if options.cosivina:  # by differences, for which it runs once more for each parameter
        moved = np.concatenate([pairs.T + step for step in ([0, 0], [1e-3, 0], [0, 1e-3])])
        call = peers.cosivina(options.cosivina_python, options.cosivina, baselines.NOISY_RING, moved, stack)
        contestants["cosivina_python"] = Contestant(call, len(rows), None)
    return Workload(contestants, STEPS)


def million(options: argparse.Namespace, stack: contextlib.ExitStack) -> Workload:
    """A million runs of `ring`, keeping each one's highest activation."""
    model, values, rows = standard.ring(), kernels(1000), sample(10**6, 1024)
    ours = Contestant(
        lambda: dnf.sweep(model, values, STEPS, measure="max:u", progress=False)["max:u"].to_numpy().ravel(),
        10**6,
        lambda: (rows, baselines.numpy_loop(baselines.RING, *_pairs(values)[:, rows]).max(1)),
    )
    return Workload({OURS: ours}, STEPS, lambda: machine.cost(model, values, STEPS, "max:u"))


def _beside_others(
    ours: Callable[..., np.ndarray],
    name: str,
    pairs: np.ndarray,
    options: argparse.Namespace,
    stack: contextlib.ExitStack,
) -> dict[str, Contestant]:
    field, count, batch = _FIELDS[name][1], pairs.shape[1], _SIDES[name][0] ** 2
    rows = sample(count, batch)
    exact = functools.cache(lambda: (rows, baselines.numpy_loop(field, *pairs[:, rows])))
    # The others draw noise of their own, so with noise only ours can be checked.
    truth = None if field.noise else exact
    few = pairs[:, sample(count, batch // 8)]
    contestants = {
        OURS: Contestant(ours, count, truth or (lambda: (rows, exactly(ours)[rows]))),
        "plain JAX": Contestant(functools.partial(baselines.plain_jax(field), *pairs), count, truth),
        "NumPy loop": Contestant(functools.partial(baselines.numpy_loop, field, *few), few.shape[1], None),
    }
    if importlib.util.find_spec("torch") and not options.quick:
        contestants["PyTorch"] = Contestant(functools.partial(baselines.pytorch, field, *pairs), count, truth)
    if options.cosivina:
        # Its FFT kernel, which is its fastest in two dimensions, fails at 101 x 101.
        own = field if len(field.shape) == 1 else dataclasses.replace(field, shape=(100, 100))
        call = peers.cosivina(options.cosivina_python, options.cosivina, own, pairs.T[rows], stack)
        contestants["cosivina_python"] = Contestant(
            call, len(rows), truth and (lambda: (np.arange(len(rows)), baselines.numpy_loop(own, *pairs[:, rows])))
        )
    return contestants
