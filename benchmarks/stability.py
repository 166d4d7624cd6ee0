"""Continuation against runs that settle, and the eigenvalues of a large field. Each gives figures by name."""

import functools
import math

import jax
import numpy as np

import dnfsim as dnf
from benchmarks import machine
from benchmarks.timing import race, timed
from dnfsim.models import standard

_PATH, _BOUNDS = "left.amplitude", (0.0, 8.0)
_PRECISIONS = (1e-4, 1e-6, 1e-8, 1e-10)
_STRETCH = 512


def folds(rounds: int) -> dict[str, float]:
    """The two folds of `ring` with one input. Bisection has to find them to a precision, and the branch has 1e-10."""
    model = standard.ring().set({"right.amplitude": 0})

    def followed() -> np.ndarray:
        branch = dnf.continuation(model, _PATH, _BOUNDS, measure="max:u")
        return branch[_PATH][branch["bifurcation"] == "fold"].values

    with jax.enable_x64():
        first, exact = timed(followed)
        start_up = timed(lambda: _bisected(model, 1.0))[0]
        figures = {"seconds for the first branch": first, "seconds for a first settling run": start_up}
        for precision in _PRECISIONS:
            ours = race({"ours": followed}, rounds)["ours"]["median"]
            runs, found = timed(functools.partial(_bisected, model, precision))
            if (error := np.abs(found - exact).max()) > precision:
                raise ArithmeticError(f"Settling runs put a fold {error:.2g} from where the branch has it.")
            figures["seconds for a later branch"] = ours
            figures[f"settling runs to {precision:g}, times as long"] = runs / ours
            figures[f"the same to {precision:g}, with compiling"] = (start_up + runs) / first
    return figures


def _bisected(model: dnf.Model, precision: float) -> np.ndarray:
    """As thrifty as settling can be: a run starts from the nearest state on its branch, and stops once it has jumped.

    Just beyond a fold, a run lingers for a time that grows as one over the root of the distance. So one that has become
    slower than the precision allows will never jump.
    """
    found = []
    for stays, jumps in (_BOUNDS, _BOUNDS[::-1]):
        kept = dnf.simulate(model.set({_PATH: stays}), _STRETCH, measure="max:u")
        for _ in range(math.ceil(math.log2(abs(jumps - stays) / precision))):
            trial, run = model.set({_PATH: (middle := (stays + jumps) / 2)}), kept
            while (run["max:u"] > 0) == (kept["max:u"] > 0):
                before, run = run, dnf.simulate(trial, _STRETCH, start=run.final, measure="max:u")
                change = np.abs(np.subtract(run.final.state["u"], before.final.state["u"])).max()
                if change < precision / 4 * _STRETCH / model.get("u.tau"):
                    stays, kept = middle, run
                    break
            else:
                jumps = middle
        found.append((stays + jumps) / 2)
    return np.array(found)


def eigenvalues(rounds: int) -> dict[str, float]:
    """The steady state of `sheet`, 101 x 101 sites, with six eigenvalues. Its Jacobian alone would take 0.83 GB."""
    model = standard.sheet()
    first, steady = timed(lambda: dnf.steady_state(model))
    later = race({"ours": lambda: dnf.steady_state(model)}, rounds)["ours"]["median"]
    with jax.enable_x64():
        steady = dnf.steady_state(model)
        nudged = dnf.Snapshot({"u": steady.state["u"] + 1e-6 * steady.modes["u"][0].real})
        moved = dnf.simulate(model, 1, start=nudged, measure="u")["u"] - steady.state["u"]
        if abs(np.linalg.norm(moved) / 1e-6 - 1 - steady.eigenvalues[0].real) > 1e-6:
            raise ArithmeticError("The leading mode does not die away at the rate of its eigenvalue.")
    return {"seconds at first": first, "seconds later": later, "GB at the peak": machine.peak_memory() / 1e9}
