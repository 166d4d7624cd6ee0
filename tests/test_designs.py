"""Designs, sensitivities and regime maps."""

import json

import matplotlib.image
import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import dnfsim as dnf
from dnfsim.cli import sweep as sweep_command
from dnfsim.cli.main import main
from tests.cosivina_reference import document
from tests.models import chain, leaky_node, small_field

BOUNDS = {"s.amplitude": (1.0, 5.0), "u.tau": (5.0, 21.0)}


def relaxed(amplitude, tau, steps=10):
    return -5 + amplitude * (1 - (1 - 1 / tau) ** steps)


@pytest.mark.parametrize("sampler", [dnf.sobol, dnf.latin_hypercube])
def test_samples_have_one_point_in_each_stratum_and_follow_the_seed(sampler):
    points = sampler(BOUNDS, 16, seed=3)
    for path, (low, high) in BOUNDS.items():
        assert sorted(np.floor(16 * (points[path] - low) / (high - low))) == list(range(16))
        assert np.array_equal(points[path], sampler(BOUNDS, 16, seed=3)[path])
        assert not np.array_equal(points[path], sampler(BOUNDS, 16, seed=4)[path])
    with pytest.raises(dnf.ModelError, match=r"bounds of u\.tau"):
        sampler({"u.tau": (9, 5)}, 4)


def test_points_are_crossed_with_conditions_and_repeats():
    result = dnf.sweep(leaky_node(), dnf.sobol(BOUNDS, 7), 10, conditions={"s.onset": [0, 4]}, repeats=2)
    assert result["u"].sizes == {"point": 7, "condition": 2, "repeat": 2}
    expected = relaxed(result["s.amplitude"], result["u.tau"], 10 - result["s.onset"])
    assert abs(result["u"] - expected).max() < 1e-5
    with pytest.raises(dnf.ModelError, match="one length"):
        dnf.sweep(leaky_node(), dnf.Paired({"u.tau": [5, 6], "u.beta": [1, 2, 3]}), 10)


def test_an_uneven_last_chunk_and_new_values_do_not_compile(compilations):
    model = small_field(tau=7.0)
    dnf.sweep(model, {"u.beta": np.linspace(1, 4, 11)}, 13, chunk_size=4)
    assert len([each for each in compilations if "run" in each["fun_name"]]) == 1
    compilations.clear()
    dnf.sweep(model.set({"u.tau": 9}), {"u.beta": np.linspace(2, 3, 6)}, 13, chunk_size=4, seed=5)
    assert compilations == []


def test_sensitivities_equal_the_closed_form(x64):
    result = dnf.sweep(leaky_node(amplitude=3.0), {"u.tau": [5, 20]}, 10, record="u", sensitivities=list(BOUNDS))
    tau, steps = result["u.tau"], result["time"]
    assert abs(result["d(u)/d(s.amplitude)"] - (1 - (1 - 1 / tau) ** steps)).max() < 1e-12
    assert abs(result["d(u)/d(u.tau)"] + 3 * steps * (1 - 1 / tau) ** (steps - 1) / tau**2).max() < 1e-12


def test_many_sensitivities_go_backwards_and_equal_finite_differences(x64):
    model = small_field(noise=dnf.Noise(0.5))
    paths = ["u.beta", "u.kernel.excitation_width", "u.noise.strength", "cue.position"]
    result = dnf.sweep(model, {}, 30, measure="sum:u", sensitivities=paths)
    for path in paths:
        up, down = (dnf.sweep(model.set({path: model.get(path) + d}), {}, 30, measure="sum:u") for d in (1e-6, -1e-6))
        slope = float(up["sum:u"] - down["sum:u"]) / 2e-6
        assert float(result[f"d(sum:u)/d({path})"]) == pytest.approx(slope, rel=1e-4, abs=1e-6)


def test_a_crossing_that_never_comes_has_no_sensitivity():
    measure = {"rt": dnf.ThresholdTime("u")}
    result = dnf.sweep(leaky_node(), {"s.amplitude": [1, 9]}, 30, measure=measure, sensitivities="s.amplitude")
    assert np.isnan(result["d(rt)/d(s.amplitude)"][0])
    assert result["d(rt)/d(s.amplitude)"][1] < 0


def test_a_nodes_regimes_follow_from_its_fixed_points():
    """With a steep sigmoid a node turns on if h + s > 0, and stays on if h + c > 0."""
    model = chain(s=dnf.ArrayInput((), 1.0, onset=5, offset=6), u=dnf.Node(beta=100.0))
    grid = {"u.resting_level": [-5, 1], "s.amplitude": [2, 4.5, 5.5], "u.self_excitation": [0, 4.5, 5.5]}
    result = dnf.regime_map(model, grid, 200, "u")
    assert result["regime"][0].values.tolist() == [["no peak"] * 3] * 2 + [["input-driven"] * 2 + ["self-sustained"]]
    assert (result["regime"][1] == "active at rest").all()


def test_global_inhibition_makes_a_field_selective():
    x = dnf.Axis("x", 60, circular=True)
    parts = {"a": dnf.GaussInput(x, 15, 3, 7), "b": dnf.GaussInput(x, 45, 3, 6)}
    parts["u"] = dnf.Field(x, kernel=dnf.GaussKernel(3, 5))
    model = dnf.Network(parts, {"from a": dnf.Connection("a", "u"), "from b": dnf.Connection("b", "u")})
    kernels = dnf.Paired({"u.kernel.excitation": [3, 18, 15], "u.kernel.global_inhibition": [0, 0.1, 1.0]})
    assert dnf.regime_map(model, kernels, 300, "u")["regime"].values.tolist() == [
        "input-driven",
        "self-sustained",
        "selective",
    ]
    ends = dnf.sweep(model, kernels, 300)["u"].isel(x=[15, 45]) > 0
    assert ends.values.tolist() == [[True, True], [True, True], [True, False]]
    with pytest.raises(dnf.ModelError, match="held on"):
        dnf.regime_map(model, {"a.onset": [0, 1]}, 10, "u")


@pytest.fixture
def command(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    dnf.save(leaky_node(), "node.dnf")
    return lambda line: CliRunner().invoke(main, line.split())


@pytest.mark.parametrize(
    ("design", "count"),
    [
        ("--vary s.amplitude=1:5:3 --vary u.tau=5,8,20,21,22", 30),
        ("--design paired --vary s.amplitude=1:5:3 --vary u.tau=5,8,20", 6),
        ("--design sobol --points 5 --vary s.amplitude=1:5 --vary u.tau=5:21", 10),
        ("--design latin --points 5 --vary s.amplitude=1:5 --vary u.tau=5:21", 10),
    ],
)
def test_designs_on_the_command_line(command, design, count, monkeypatch):
    monkeypatch.setattr(sweep_command, "_PIECE", 4)
    command(f"sweep node.dnf --steps 10 {design} --measure u --sensitivity s.amplitude --repeats 2 --out s.csv")
    table = pd.read_csv("s.csv")
    assert list(table.columns) == ["s.amplitude", "u.tau", "repeat", "u", "d(u)/d(s.amplitude)", "status"]
    assert table["repeat"].tolist() == [0, 1] * (count // 2)
    assert not table.duplicated().any()
    np.testing.assert_allclose(table["u"], relaxed(table["s.amplitude"], table["u.tau"]), atol=1e-5)


def test_a_regime_map_of_a_cosivina_file_on_the_command_line(command):
    stimulus = {"size": [1, 21], "sigma": 2, "amplitude": 6, "position": 9, "onTimes": [3, 4]}
    field = ("u", "NeuralField", {"size": [1, 21], "tau": 5, "h": -5, "beta": 20}, "cue", "lateral")
    kernel = ("lateral", "GaussKernel1D", {"size": [1, 21], "sigma": 1, "amplitude": 0}, "u")
    with open("m.json", "w") as file:
        json.dump(document(("cue", "TimedGaussStimulus1D", stimulus), field, kernel), file)
    vary = "--vary cue.amplitude=3,7 --vary lateral.amplitude=0,12"
    result = command(f"sweep m.json --steps 100 {vary} --regime u --out r.csv --plot r.png")
    assert result.exit_code == 0, result.output
    assert pd.read_csv("r.csv")["regime"].tolist() == ["no peak", "no peak", "input-driven", "self-sustained"]
    assert matplotlib.image.imread("r.png").std() > 0.05


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--vary u.tau=5:9:3", "--measure"),
        ("--vary u.tau=5:9 --measure u --design sobol", "--points"),
        ("--vary u.tau=5:9:3 --measure u --design sobol --points 4", "bounds"),
        ("--vary u.tau=5:9:3 --measure u --plot p.png", "two --vary"),
        ("--vary u.tau=5:9:3 --measure u --sensitivity u.tua", "u.tau"),
        ("--vary u.tau=5:9:3 --regime u", "no input"),
    ],
)
def test_mistakes(command, options, message):
    result = command(f"sweep node.dnf --steps 10 {options} --out s.csv")
    assert (result.exit_code, message in result.stderr) == (2, True), result.stderr
