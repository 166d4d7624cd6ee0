import jax
import numpy as np
import pytest
import xarray as xr

import dnfsim as dnf
from benchmarks import models
from dnfsim.models import standard
from tests.models import X, chain, leaky_node, runaway, small_field


def test_a_grid_equals_separate_runs(x64):
    grid = {"u.kernel.excitation_width": [0.0, 1.5, 3.0], "cue.amplitude": [4.0, 7.0]}
    result = dnf.sweep(small_field(), grid, 40, measure="u", record="max:u", times=[0, 20], chunk_size=4)
    assert result["u"].dims == (*grid, "x")
    assert result["max:u"].dims == (*grid, "time")
    for width in grid["u.kernel.excitation_width"]:
        for amplitude in grid["cue.amplitude"]:
            values = dict(zip(grid, (width, amplitude), strict=True))
            alone = dnf.simulate(small_field().set(values), 40)["u"]
            np.testing.assert_allclose(result["u"].sel(values), alone[-1], atol=1e-11)  # float64 on every thread
            assert result["max:u"].sel(values).sel(time=20) == pytest.approx(float(alone[20].max()), abs=1e-11)


def test_float32_agrees_with_float64_on_the_ring_workload():
    single = dnf.sweep(standard.ring(), models.kernels(12), 500)["u"]
    with jax.enable_x64():
        double = dnf.sweep(standard.ring(), models.kernels(12), 500)["u"]
    assert (single.dtype, double.dtype) == (np.float32, np.float64)
    assert abs(single - double).max() < 1e-3


def test_noise_is_each_runs_own_and_does_not_depend_on_chunks():
    model = small_field(noise=dnf.Noise(1.0))
    whole, chunked, other = (
        dnf.sweep(model, {"u.tau": [10, 10]}, 15, repeats=5, chunk_size=size, seed=seed)
        for size, seed in ((10, 1), (3, 1), (3, 2))
    )
    xr.testing.assert_allclose(whole, chunked, atol=1e-5)
    assert len(np.unique(np.concatenate([whole["u"][..., 0], other["u"][..., 0]]))) == 20


def test_conditions_are_taken_row_by_row():
    conditions = {"s.amplitude": [1, 2, 3], "s.onset": [0, 5, 10]}
    result = dnf.sweep(leaky_node(), {"u.resting_level": range(-2, 0)}, 10, conditions=conditions)
    expected = result["u.resting_level"] + result["s.amplitude"] * (1 - 0.9 ** (10 - result["s.onset"]))
    np.testing.assert_allclose(result["u"], expected, atol=1e-5)


def test_elements_and_whole_arrays_can_be_swept():
    y = dnf.Axis("y", 21)
    model = chain(s=dnf.GaussInput([X, y], (5, 9), 2.0))
    measure = {"along x": dnf.PeakPosition("s", "x"), "along y": dnf.PeakPosition("s", "y")}
    result = dnf.sweep(model, {"s.position": [(5, 9), (12, 9)], "s.position[1]": [7, 8, 11]}, 0, measure=measure)
    np.testing.assert_allclose(result["along x"], [[5] * 3, [12] * 3], atol=1e-4)
    np.testing.assert_allclose(result["along y"], [[7, 8, 11]] * 2, atol=1e-4)


def test_a_run_that_diverges_spoils_no_other():
    result = dnf.sweep(runaway(), {"u.self_excitation": [0.5, 50.0, 0.0]}, 200, chunk_size=3)
    assert result["status"].values.tolist() == ["ok", "diverged", "ok"]
    np.testing.assert_allclose(result["u"], [2, np.nan, 1], rtol=1e-5)
    field = small_field(output_function="rectified")
    result = dnf.sweep(field, {"u.kernel.excitation": [1.0, 1e4]}, 200, chunk_size=2)
    assert result["status"].values.tolist() == ["ok", "diverged"]
    alone = dnf.simulate(field.set({"u.kernel.excitation": 1.0}), 200)["u"][-1]
    np.testing.assert_allclose(result["u"][0], alone, atol=1e-4)


def test_progress_goes_to_standard_error_and_can_be_turned_off(capsys, monkeypatch):
    monkeypatch.setattr("dnfsim.engine.chunks._QUIET_SECONDS", 0)
    dnf.sweep(leaky_node(), {"u.tau": [5, 6, 7]}, 5)
    shown = capsys.readouterr()
    assert "/3" in shown.err
    dnf.sweep(leaky_node(), {"u.tau": [5, 6, 7]}, 5, progress=False)
    assert shown.out == capsys.readouterr().err == ""


@pytest.mark.parametrize("noise", [[0.0, 0.0], [0.0, 0.05]])
def test_a_large_sweep_leaves_out_only_what_no_run_uses(noise, monkeypatch):
    model, grid = dnf.Network({"p": dnf.Pool(X, noise=0.0, bias=0.1)}), {"p.noise": noise}
    plain = dnf.sweep(model, grid, 5)["p"]
    monkeypatch.setattr("dnfsim.sweeping.survey._LEAST_WORK", 0)
    np.testing.assert_allclose(dnf.sweep(model, grid, 5)["p"], plain, atol=1e-7)
    assert (plain[1].std() > 0.01) == (noise[1] > 0)
