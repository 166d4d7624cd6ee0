"""The public calls on a card, against XLA on the CPU. With no card, the CPU plays one for the fused back end."""

import collections

import jax
import numpy as np
import pytest
import xarray as xr

import dnfsim as dnf
from benchmarks import models
from dnfsim.engine import devices, programs
from dnfsim.fitting.fit import objective_for
from dnfsim.models import standard
from tests.emulator import Emulator
from tests.models import small_field
from tests.test_backends import WORDS, with_habit

pytestmark = [pytest.mark.gpu, pytest.mark.usefixtures("quick_xla")]


@pytest.fixture(params=["xla", "fused"])
def backend(request, monkeypatch):
    if not devices.on_cpu():
        return request.param
    if request.param == "xla":
        pytest.skip("needs a GPU")
    monkeypatch.setattr(programs, "card_of", lambda device: Emulator())
    monkeypatch.setattr(programs, "_kept", collections.OrderedDict())
    return "fused"


def beside_the_cpu(call, backend):
    ours = call(backend)
    with jax.default_device("cpu"):
        return ours, call("xla")


def squares(signal):
    return {"size": lambda view: (view[signal] ** 2).mean()}


SWEEPS = {
    "ring": lambda: (standard.ring(), models.kernels(6), {"measure": ["u", "max:u"]}),
    "noisy ring": lambda: (models.noisy_ring(), models.kernels(2), {"repeats": 9, "record": "u", "solver": "heun"}),
    "sheet": lambda: (standard.sheet(), models.kernels(2), {}),
    "gradient": lambda: (
        models.decision_field(),
        {},
        {"repeats": 70, "measure": squares("u"), "sensitivities": ["u.tau", "u.noise.strength"]},
    ),
    "trace": lambda: (dnf.trace(WORDS, "-bas-"), {"alpha_wp": [0.02, 0.03, 0.04]}, {"measure": "word"}),
}


@pytest.mark.parametrize("name", SWEEPS)
def test_a_sweep(backend, name):
    model, grid, options = SWEEPS[name]()
    ours, theirs = beside_the_cpu(lambda own: dnf.sweep(model, grid, 12, backend=own, **options), backend)
    assert ours.attrs["backend"] == backend
    xr.testing.assert_allclose(ours, theirs, rtol=1e-4, atol=1e-4)


def test_one_run_in_float64(x64, backend):
    model = small_field(noise=dnf.Noise(1.0, 1.5))
    ours, theirs = beside_the_cpu(lambda own: dnf.simulate(model, 30, backend=own), backend)
    assert ours.backend.name == backend
    np.testing.assert_allclose(ours["u"], theirs["u"], atol=1e-9)


def test_trials_with_memory_and_events(x64, backend):
    phases = [dnf.Phase(5, {"cue.position": "place"}), dnf.Phase(40, until="max:u", name="rt", measure="habit")]
    experiment = dnf.Experiment(phases, {"place": [5, 20, 5]}, participants=5, order="shuffled")
    ours, theirs = beside_the_cpu(lambda own: dnf.run_experiment(with_habit(), experiment, backend=own), backend)
    assert ours["rt"].nunique() > 2 and ours["rt"].equals(theirs["rt"])
    np.testing.assert_allclose(np.stack(ours["habit"]), np.stack(theirs["habit"]), atol=1e-9)


def test_a_noisy_fits_loss_and_gradient(x64, backend):
    trials, points = models.decision_trials(40, 40), np.full((2, len(models.DECISION_FREE) + 1), [[0.4], [0.6]])
    ours, theirs = beside_the_cpu(
        lambda own: np.column_stack(objective_for(models.decision_field(), trials, models.DECISION_FREE, own)(points)),
        backend,
    )
    assert np.all(ours != 0)
    np.testing.assert_allclose(ours, theirs, rtol=1e-7)
