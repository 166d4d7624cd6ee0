"""The models of the benchmarks. Only public names are used, so that other versions of dnfsim can run them too."""

from pathlib import Path

import numpy as np
import pandas as pd

import dnfsim as dnf
from dnfsim.models import standard

REFERENCE = Path(__file__).resolve().parents[2] / "shared" / "reference"
LEXICON = REFERENCE / "trace/lexicons/slex.jt"
WOLVES = REFERENCE / "cosivina/presets/wolves/architecture.json"
THREE_LAYERS = REFERENCE / "cosivina/presets/three_layer_change_detection/architecture.json"

EXCITATION, WIDTH = "u.kernel.excitation", "u.kernel.excitation_width"
PLACE = dnf.Axis("place", 12, circular=True)
DECISION_FREE = {
    "evidence.strength": (0.0, 4.0),
    "drive.strength": (2.0, 9.0),
    "u.noise.strength": (0.5, 6.0),
    "bias.strength": (-1.5, 1.5),
    "likelihood.non_decision": (100.0, 500.0),
    "likelihood.non_decision_sd": (10.0, 120.0),
}
DECISION_PATHS = ["u.noise.strength", "u.tau", "evidence.strength"]
TRACE_FREE = ["alpha_wp", "gamma_w", "decay_w", "alpha_pw"]
WOLVES_STIMULI = {  # the file is saved with its inputs off
    "Feature_1_Left.amplitude": 8.0,
    "Feature_1_Left.positionX": 25.0,
    "Feature_1_Left.positionY": 60.0,
    "Word_Label_1.amplitude": 8.0,
    "Word_Label_1.position": 5.0,
}


def kernels(side: int) -> dict[str, np.ndarray]:
    """`side` strengths by `side` widths, so that each run has its own kernel."""
    return {EXCITATION: np.linspace(10, 20, side), WIDTH: np.linspace(3, 5, side)}


def noisy_ring() -> dnf.Network:
    """`ring`, with white noise of strength 1."""
    ring = standard.ring()
    field = ring.parts["u"]
    noisy = dnf.Field(field.axes, tau=20.0, kernel=field.kernel, noise=dnf.Noise(1.0))  # type: ignore[attr-defined]
    return dnf.Network({**ring.parts, "u": noisy}, ring.connections)


def decision_field() -> dnf.Network:
    """Two targets drive a ring with local excitation and global inhibition. Evidence and a bias favour one."""
    left, right = (np.exp(-0.5 * ((PLACE.sites - centre) / 1.2) ** 2) for centre in (3, 9))
    return dnf.Network(
        {
            "targets": dnf.ArrayInput((PLACE,), left + right),
            "cue": dnf.ArrayInput((PLACE,), left - right),
            "habit": dnf.ArrayInput((PLACE,), left - right),
            "u": dnf.Field(
                (PLACE,), tau=15, resting_level=-4, beta=1.5, kernel=dnf.GaussKernel(1, 3, 0.5), noise=dnf.Noise(1)
            ),
        },
        {
            "drive": dnf.Connection("targets", "u"),
            "evidence": dnf.Connection("cue", "u"),
            "bias": dnf.Connection("habit", "u"),
        },
    )


def decision_trials(trials: int, repeats: int | None) -> dnf.Trials:
    """Evidence for either side at two strengths of the targets, with a deadline. The responses are placeholders."""
    cells = pd.DataFrame({"coherence": [-0.8, 0.3, -0.3, 0.8], "salience": [0.9, 0.9, 2.0, 2.0]})
    table = cells.assign(response="left", rt=500.0, trials=trials // len(cells))
    activation = {"left": lambda view: view["u"][3], "right": lambda view: view["u"][9]}
    likelihood = dnf.ReactionTimes(
        "response", "rt", activation=activation, threshold=1.0, ms_per_unit=20, deadline=1400
    )
    conditions = {"cue.amplitude": "coherence", "targets.amplitude": "salience"}
    return dnf.Trials(table, likelihood, 64, conditions=conditions, count="trials", repeats=repeats)
