"""Sweeps that carry their state up and down."""

import numpy as np
import pytest
import xarray as xr

import dnfsim as dnf
from tests.models import chain, leaky_node, runaway


def test_a_node_jumps_at_its_two_folds():
    """The folds are where c g'(u) = 1, and there the input is u - h - c g(u)."""
    model, inputs = chain(s=dnf.Boost(), u=dnf.Node(self_excitation=4.0)), np.linspace(0, 6, 61)
    g = (1 + np.array([-1, 1]) * np.sqrt(1 - 4 / 16)) / 2
    on, off = np.log(g / (1 - g)) / 4 + 5 - 4 * g
    result = dnf.sweep(model, {"u.self_excitation": [0, 4], "s.amplitude": inputs}, 500, hysteresis="s.amplitude")
    assert result["u"].dims == result["status"].dims == ("u.self_excitation", "s.amplitude", "direction")
    assert result.attrs["backend"] == "fused"
    np.testing.assert_array_equal(result["u"][1].sel(direction="up") > 0, inputs > on)
    np.testing.assert_array_equal(result["u"][1].sel(direction="down") > 0, inputs > off)
    np.testing.assert_allclose(result["u"][0], np.c_[inputs, inputs] - 5, atol=1e-4)

    ax = dnf.plot.sweep_curves(result["u"])
    assert ax.get_xlabel() == "s.amplitude"
    assert ax.get_legend().get_texts()[3].get_text() == "u.self_excitation = 4, down"
    np.testing.assert_array_equal(ax.lines[3].get_ydata(), result["u"][1, :, 1])


@pytest.mark.parametrize("backend", ["fused", "xla"])
def test_each_value_has_its_own_onset_and_they_go_by_size(backend):
    values, taus = [2.0, 3.0, 1.0], np.array([10.0, 20.0])
    result = dnf.sweep(
        leaky_node(onset=2, offset=6),
        {"s.amplitude": values},
        8,
        conditions={"u.tau": taus},
        hysteresis="s.amplitude",
        start=dnf.Snapshot({"u": -3.0}),
        record="u",
        times=[0, 8],
        backend=backend,
    )
    above, keep = np.full(2, 2.0), 1 - 1 / taus
    for way, value in zip(["up"] * 3 + ["down"] * 3, [1, 2, 3, 3, 2, 1], strict=True):
        before, above = above, above * keep**8 + value * (1 - keep**4) * keep**2
        found = result["u"].sel({"direction": way, "s.amplitude": value})
        np.testing.assert_allclose(found + 5, np.c_[before, above], atol=1e-5)


def test_noise_is_new_at_every_value_and_a_store_holds_the_same(tmp_path):
    model, grid = dnf.Network({"u": dnf.Node(tau=1.0, noise=dnf.Noise(1.0))}), {"u.resting_level": [0, 1]}
    result, stored, again = (
        dnf.sweep(model, grid, 1, hysteresis="u.resting_level", repeats=2000, store=store)
        for store in (None, tmp_path / "s.zarr", tmp_path / "s.zarr")
    )
    np.testing.assert_allclose(np.cov(result["u"].values.reshape(4, -1)), np.eye(4), atol=0.1)
    xr.testing.assert_equal(result, stored)
    xr.testing.assert_equal(result, again)
    assert again.attrs["backend"] == "none"


def test_a_delayed_signal_carries_over():
    links = {"late": dnf.Connection("s", "u", delay=4.0)}
    model = dnf.Network({"s": dnf.Boost(), "u": dnf.Node(tau=1.0, resting_level=0.0)}, links)
    result = dnf.sweep(model, {"s.amplitude": [1, 2, 3]}, 3, hysteresis="s.amplitude")
    assert result["u"].values.T.tolist() == [[0, 1, 2], [2, 3, 3]]


def test_all_that_follows_a_failure_fails():
    result = dnf.sweep(runaway(), {"u.self_excitation": [0, 0.5, 2]}, 60, hysteresis="u.self_excitation")
    assert result["status"].values.T.tolist() == [["ok", "ok", "diverged"], ["diverged"] * 3]
    np.testing.assert_array_equal(result["u"].isnull(), result["status"] != "ok")


@pytest.mark.parametrize(
    ("grid", "options", "message"),
    [
        ({"s.values": [[1, 2]]}, {}, "single numbers"),
        ({"s.amplitude": [1, 2]}, {}, "grid's paths"),
        (dnf.Paired({"s.values": [1, 2]}), {}, "plain grid"),
        ({"s.values": [1, 2]}, {"sensitivities": "u.tau"}, "no sensitivities"),
    ],
)
def test_mistakes(grid, options, message):
    model = chain(s=dnf.ArrayInput(dnf.Axis("x", 2), [1, 1]), u=dnf.Node())
    with pytest.raises(dnf.ModelError, match=message):
        dnf.sweep(model, grid, 5, hysteresis="s.values", **options)
