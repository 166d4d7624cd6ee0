"""Runs a field in the user's copy of cosivina_python, with numba. It needs nothing of dnfsim's.

Each request on standard input is a field with lists of excitations and widths. The answer is their final states.
"""

import importlib
import pickle
import sys
from typing import Any

import numpy as np


def simulator(cv: Any, field: dict[str, Any], excitation: float, width: float) -> Any:
    shape, sim = field["shape"], cv.Simulator()
    size, inhibition = (1, *shape)[-2:], -field["global_inhibition"]
    for site, height in field["inputs"].items():
        if len(shape) == 1:
            sim.addElement(cv.GaussStimulus1D(f"at {site}", size, 5.0, height, site + 1.0))
        else:
            sim.addElement(cv.GaussStimulus2D(f"at {site}", size, 5.0, 5.0, height, site + 1.0, site + 1.0))
    inputs = [f"at {site}" for site in field["inputs"]]
    if field["noise"]:
        sim.addElement(cv.NormalNoise("noise", size, field["noise"]))
        inputs.append("noise")
    sim.addElement(cv.NeuralField("u", size, 20.0, -5.0, 4.0), inputs)
    if len(shape) == 1:
        kernel = cv.LateralInteractions1D("lateral", size, width, excitation, 10.0, 10.0, inhibition)
    else:
        kernel = cv.KernelFFT("lateral", size, [width] * 2, excitation, [10.0] * 2, 10.0, inhibition, [True] * 2)
    sim.addElement(kernel, "u", "output", "u")
    return sim


def main() -> None:
    sys.path.insert(0, sys.argv[1])
    answers, sys.stdout = sys.stdout.buffer, sys.stderr
    cv, sim = importlib.import_module("cosivina.numba"), None
    if not importlib.import_module("cosivina.options").useNumba:
        raise SystemExit("cosivina_python needs numba for this comparison.")
    last = None
    while sys.stdin.buffer.peek(1):  # type: ignore[union-attr]
        field, pairs = pickle.load(sys.stdin.buffer)
        states = []
        for pair in pairs:
            if sim is None or (pair != last and len(field["shape"]) > 1):
                sim = simulator(cv, field, *pair)
            elif pair != last:
                sim.setElementParameters(["lateral"] * 2, ["amplitudeExc", "sigmaExc"], list(pair))
            last = pair
            sim.run(field["steps"], True)
            states.append(np.array(sim.getComponent("u", "activation")).tobytes())
        pickle.dump(states, answers)
        answers.flush()


if __name__ == "__main__":
    main()
