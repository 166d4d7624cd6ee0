"""Regimes that move: oscillating, travelling and unsettled runs, and noisy ones that are none of those."""

import json

import jax
import matplotlib.pyplot as plt
import numpy as np
import pytest

import dnfsim as dnf
from dnfsim.sweeping.regimes import regimes_in
from tests.cosivina_reference import document
from tests.models import chain

MOVING = ["travelling", "oscillating", "unsettled"]


def tiring(axes, kernel, **inputs):
    parts = inputs | {"u": dnf.Field(axes, kernel=kernel, noise=dnf.Noise(0.5)), "a": dnf.Adaptation(axes, 50)}
    links = {f"from {name}": dnf.Connection(name, "u") for name in inputs}
    return dnf.Network(parts, links | {"tire": dnf.Connection("u", "a"), "back": dnf.Connection("a", "u", -1)})


def test_a_node_oscillates_beyond_its_hopf_point_in_whatever_phase_it_stops():
    """The fixed point is u = 0, where g has the slope 1. It is unstable once (c - 1) / tau exceeds 1 / tau_a."""

    class Shaky(dnf.Node):
        """With noise that it does not declare."""

        def draw_noise(self, now):
            return 0.005 * jax.random.normal(now.key)

    parts = {"s": dnf.ArrayInput((), 1.0), "u": Shaky(), "a": dnf.Adaptation((), 40), "go": dnf.Boost()}
    links = {"in": ("s", "u"), "tire": ("u", "a"), "back": ("a", "u", -6), "boost": ("go", "u")}
    model = dnf.Network(parts, {name: dnf.Connection(*link) for name, link in links.items()})
    excitation, onset = (own.ravel() for own in np.meshgrid([0.5, 0.9, 1.5, 2.5], np.arange(0, 100, 10)))
    points = {"u.self_excitation": excitation, "s.amplitude": 7 - excitation / 2, "go.onset": onset}
    result = dnf.regime_map(model, dnf.Paired(points), 400, "u", threshold=-0.5, dt=0.5)
    assert result["regime"].values.tolist() == np.where(excitation > 1.25, "oscillating", "input-driven").tolist()


def test_a_run_is_unsettled_if_it_ends_before_its_peak_comes_or_goes():
    """With the input 6 the node crosses at 1.8 tau, and with 4 it never does."""
    model = chain(s=dnf.ArrayInput((), 1.0), u=dnf.Node(noise=dnf.Noise(0.2)))
    result = dnf.regime_map(model, {"s.amplitude": [4, 6], "u.tau": [5, 20, 200, 5000]}, 100, "u")
    assert result["regime"].values.tolist() == [
        ["no peak"] * 2 + ["unsettled"] * 2,
        ["input-driven"] * 2 + ["unsettled"] * 2,
    ]
    with pytest.raises(dnf.ModelError, match="steady inputs"):
        dnf.regime_map(model.set({"s.amplitude": dnf.Schedule([0, 9], [0, 6])}), {"u.tau": [5]}, 10, "u")


def test_peaks_that_travel_take_turns_or_only_diffuse():
    x = dnf.Axis("x", 41, circular=True)
    model = tiring(x, dnf.GaussKernel(3), s=dnf.GaussInput(x, 10, 3), r=dnf.GaussInput(x, 30, 3))
    paths = ["s.amplitude", "r.amplitude", "u.kernel.excitation", "u.kernel.global_inhibition", "back.strength"]
    rows = {
        "travelling": [8, 0, 20, 0.5, -1.8],
        "oscillating": [9, 9.1, 6, 0.9, -8],
        "self-sustained": [8, 0, 20, 0.5, 0],
        "selective": [7, 7, 18, 1.0, 0],
        "no peak": [3, 3, 6, 0.5, -1],
    }
    points = dnf.Paired(zip(paths, np.transpose(list(rows.values())), strict=True))
    result = dnf.regime_map(model, points, 200, "u", repeats=6)
    assert result.attrs["backend"] == "fused"
    assert result["regime"].values.tolist() == [[name] * 6 for name in rows]

    # In long, quieter runs, the first peak goes round the ring once its input has gone, and the second two take turns.
    offsets = {"s.offset": [200, np.inf, 200, 200, 200], "u.noise.strength": [0.05] * 5}
    late = dnf.sweep(model, dnf.Paired(points | offsets), 3000, record="u", times=np.arange(1500, 3001, 5))["u"] > 0
    assert late[0].any("x").all() and late[0].any("time").all()
    assert (late[1].sel(x=10) & ~late[1].sel(x=30)).any() and (late[1].sel(x=30) & ~late[1].sel(x=10)).any()
    assert not late[1].sel(x=[0, 20]).any() and late[2].all("time").any()

    # This one sways while its input is on, and would die if that went at the wrong moment.
    rows = [[8, 0, 28, 0.5, strength] for strength in np.linspace(-12, -8, 5)]
    result = dnf.regime_map(model, dnf.Paired(zip(paths, np.transpose(rows), strict=True)), 200, "u", repeats=6)
    assert (result["regime"] == "travelling").all() and result["oscillating"].all() and not result["sustained"].all()


def test_a_noisy_peak_that_travels_to_the_end_of_a_bounded_sheet():
    axes = [dnf.Axis("x", 40), dnf.Axis("y", 7, circular=True)]
    lean = dnf.FreeKernel([-1.0, 0.0, 1.0], over="x")
    model = dnf.Network(
        {
            "s": dnf.GaussInput(axes, [6, 3], 2, 8),
            "u": dnf.Field(axes, kernel=dnf.GaussKernel(2, 25, 0.15), noise=dnf.Noise(0.5)),
        },
        {"in": dnf.Connection("s", "u"), "lean": dnf.Connection("u", "u", kernel=lean)},
    )
    result = dnf.regime_map(model, {"lean.strength": [0, 2]}, 200, "u", repeats=2)
    assert result["regime"].values.tolist() == [["self-sustained"] * 2, ["travelling"] * 2]


def test_a_cosivina_ring_with_noise(tmp_path):
    """Its axis does not say that it is a ring, and its noise is an element."""
    size = {"size": [1, 31]}
    lateral = {"sigmaExc": 3, "amplitudeExc": 20, "amplitudeGlobal": -0.5}
    elements = [
        ("s", "GaussStimulus1D", size | {"sigma": 3, "amplitude": 8, "position": 1}),
        ("n", "NormalNoise", size | {"amplitude": 1}),
        ("u", "NeuralField", size | {"tau": 10, "h": -5, "beta": 4}, "s", "n", "k", "back"),
        ("k", "LateralInteractions1D", size | lateral, "u"),
        ("a", "NeuralField", size | {"tau": 50, "h": 0, "beta": 4}, "u"),
        ("back", "ScaleInput", size | {"amplitude": -1}, "a/activation"),
    ]
    (tmp_path / "m.json").write_text(json.dumps(document(*elements)))
    result = dnf.regime_map(dnf.load(tmp_path / "m.json"), {"back.amplitude": [0, -1.8, -12]}, 200, "u", repeats=2)
    assert result["regime"].values.tolist() == [[name] * 2 for name in ("self-sustained", "travelling", "oscillating")]


def test_a_store_from_before_the_tests_of_motion_still_has_its_regimes():
    model = chain(s=dnf.ArrayInput((), 1.0), u=dnf.Node(noise=dnf.Noise(0.2)))
    new = dnf.regime_map(model, {"s.amplitude": [4, 6], "u.tau": [5, 20, 200, 5000]}, 100, "u")
    old = new.drop_vars(["regime", *MOVING])
    assert regimes_in(old).values.tolist() == [["no peak"] * 4, ["input-driven"] * 2 + ["no peak"] * 2]
    for data, more in ((old, []), (new, ["unsettled"])):
        keys = dnf.plot.regimes(data, plt.figure().gca()).get_legend().get_texts()
        assert [key.get_text() for key in keys] == ["no peak", "input-driven", *more]
