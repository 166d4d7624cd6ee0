"""The expected values are what `loadSettings` gave under Octave."""

import json
import re
import warnings

import numpy as np
import pytest
from click.testing import CliRunner

import dnfsim as dnf
from dnfsim.cli.main import main
from tests.cosivina_reference import document

WIDE, NARROW = {"size": [1, 30]}, {"size": [1, 10]}
FILES = {
    "model": document(
        ("s", "GaussStimulus1D", WIDE | {"sigma": 2, "amplitude": 0, "position": 5}),
        ("lift", "BoostStimulus", {"amplitude": 2}),
        ("u", "NeuralField", WIDE | {"tau": 10, "h": -5}, "s", "lift"),
    ),
    "preset": document(
        ("u", "NeuralField", NARROW | {"h": -3}, "elsewhere"),
        ("s", "GaussStimulus1D", NARROW | {"amplitude": 6, "circular": 0}),
        ("plot", "History", {}),
    ),
    "later": document(("u", "NeuralField", {"h": -1}), deltaT=0.5, tZero=3),
    "strangers": document(
        ("u", "NeuralField", {}), ("lift", "TimedBoost", {"amplitude": 9}), ("eye", "ImageLoader", {})
    ),
    "half": document(("u", "NeuralField", NARROW)),
    "other": document(("v", "NeuralField", {})),
    "misspelt": document(("u", "NeuralField", {"bta": 1})),
    "bare": {"simulator": {"elements": [{"label": label, "class": "NeuralField", "param": {}} for label in "uv"]}},
}


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, content in FILES.items():
        (tmp_path / f"{name}.json").write_text(json.dumps(content))


@pytest.mark.parametrize(("changeable_only", "sites"), [(False, 10), (True, 30)])
def test_a_preset_gives_values_and_leaves_the_wiring(changeable_only, sites):
    with warnings.catch_warnings(action="error"):
        model = dnf.load("model.json", preset="preset.json", changeable_only=changeable_only)
    bump = 6 * np.exp(-((np.arange(1, sites + 1) - 5) ** 2) / 8)
    u = dnf.simulate(model, 100, measure="u")["u"]
    np.testing.assert_allclose(u, [-3 + (2 + bump) * (1 - 0.9**100)], atol=1e-5)


def test_presets_act_in_order_with_their_clock_on_a_saved_model_too(tmp_path):
    dnf.save(dnf.load("model.json"), "model.dnf")
    model = dnf.load("model.dnf", preset=["preset.json", tmp_path / "later.json"])
    assert (model.get("u.h"), model.get("s.amplitude"), model.clock()) == (-1, 6, (3, 0.5))
    model = dnf.load("model.dnf", preset=["later.json", "preset.json"])
    assert (model.get("u.h"), model.clock()) == (-3, (0, 1))


def test_what_a_model_has_learned_stays_unless_its_size_changes(tmp_path):
    for name, size in (("wide", WIDE), ("narrow", NARROW)):
        content = document(("b", "BoostStimulus", {"amplitude": 1}), ("m", "MemoryTrace", size | {"tauBuild": 4}, "b"))
        (tmp_path / f"{name}.json").write_text(json.dumps(content))
    model = dnf.load("wide.json")
    dnf.save(model.having_learned(dnf.simulate(model, 1).final), "taught.dnf")
    kept = dnf.load("taught.dnf", preset="narrow.json", changeable_only=True)
    np.testing.assert_array_equal(kept.learned["m/output"], np.full((1, 30), 0.25))
    with pytest.raises(dnf.ModelError, match=r"'m/output' has learned.*changeable_only=True"):
        dnf.load("taught.dnf", preset="narrow.json")


def test_an_entry_needs_both_the_label_and_the_class():
    with pytest.warns(dnf.DnfsimWarning, match="no TimedBoost 'lift', ImageLoader 'eye'") as caught:
        assert dnf.load("model.json", preset="strangers.json").get("lift.amplitude") == 2
    assert caught[0].filename == __file__


def test_commands_take_presets_before_set(tmp_path):
    def command(words):
        result = CliRunner().invoke(main, [*words.split(), "--preset", "preset.json", "--json"])
        assert result.exit_code == 0, result.output
        return json.loads(result.stdout)

    assert command("info model.json --changeable-only")["signals"]["u"] == [1, 30]
    command("run model.json --steps 100 --set u.h=-4 --out u.npz")
    assert np.load("u.npz")["u/activation"].max() == pytest.approx(3.99979, abs=1e-5)
    command("sweep model.json --steps 100 --vary u.h=-3,-4 --measure max:u --out u.csv")
    peaks = np.loadtxt("u.csv", delimiter=",", skiprows=1, usecols=1)
    np.testing.assert_allclose(peaks, [4.99979, 3.99979], atol=1e-5)
    (tmp_path / "peaks.csv").write_text("t,peak\n1,-2.1\n2,-1.58\n")  # 0.1 either side of the model's
    assert command("fit model.json peaks.csv --time t --observe peak=max:u")["loss"] == pytest.approx(0.01, rel=1e-3)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("preset.json", "'elsewhere' is not an element.*saveSettings.*model.json --preset FILE"),
        ("bare.json", 'no element has an "input".*--preset'),
        ("model.json --preset half.json", r"With half.json: NeuralField 'u'.*\[1, 30\].*--changeable-only"),
        ("model.json --preset other.json", "other.json: The model has none of its elements"),
        ("model.json --preset misspelt.json", "misspelt.json: NeuralField 'u': 'bta'.*'beta'"),
        ("model.json --preset absent.json", "Cannot read absent.json"),
        ("model.json --changeable-only", "needs a --preset"),
        ("ring --preset preset.json", "needs a cosivina architecture"),
        ("--preset preset.json", "needs a MODEL"),
    ],
)
def test_a_mistake_with_a_preset_says_what_to_do(arguments, message):
    result = CliRunner().invoke(main, ["info", *arguments.split()])
    assert result.exit_code == 2
    assert re.search(message, result.output), result.output
