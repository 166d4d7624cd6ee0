import io
import json
import zipfile
from pathlib import Path

import equinox as eqx
import jax
import numpy as np
import pytest

import dnfsim as dnf
from tests.cosivina_reference import Simulator, random_document
from tests.models import Autoregression, small_field
from tests.test_experiments import with_trace
from tests.test_gradients import MODELS

SAMPLES = Path(__file__).with_name("samples")


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.dnf"


def rewritten(path, change):
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    change(members)
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return path


@pytest.mark.parametrize("name", MODELS)
def test_every_part_comes_back_as_it_was(path, name):
    model = MODELS[name]()
    dnf.save(model, path)
    assert eqx.tree_equal(dnf.load(path), model, typematch=True)


@pytest.mark.parametrize(
    "make",
    [
        lambda: dnf.trace(
            dnf.Lexicon({"bark": "bark"}).add({"barque": "bark"}),
            "-?ark-",
            continuum="pb3",
            contexts=[dnf.Context("k", "t", 0.2, after="r")],
            modalities={"visual": dnf.Phonology({"b": [0]})},
        ).watching(["barque"]),
        lambda: dnf.iac(probe="Ken"),
        lambda: dnf.letter_word_model("CAT", ["cat"]),
        lambda: dnf.GibbsSampler(dnf.multinomial_letters("CAT", ["cat"])),
        lambda: dnf.shortlist_b(["bar"], "bar"),
        lambda: dnf.two_layer_network({"sound": [0.1, 0.9]}, "bd"),
    ],
)
def test_every_published_model_comes_back_as_it_was(path, make):
    dnf.save(make(), path)
    assert eqx.tree_equal(dnf.load(path), make(), typematch=True)


def test_learned_state_is_kept_and_fast_state_is_not(path):
    run = dnf.simulate(with_trace(), 60)
    dnf.save(with_trace().having_learned(run.final), path)
    again = dnf.simulate(dnf.load(path), 1)
    np.testing.assert_array_equal(again["trace"][0], run["trace"][-1])
    assert again["trace"].max() > 0.3
    assert (again["u"][0] == -5).all()


def test_a_users_classes_are_handed_to_load(path):
    dnf.save(Autoregression(0.5), path)
    with pytest.raises(dnf.ModelError, match=r"classes=\[Autoregression\]"):
        dnf.load(path)
    assert dnf.simulate(dnf.load(path, classes=[Autoregression]), 2)["y"][-1, 0] == 0.25


def test_samples_of_format_1_still_open_and_run(x64):
    """Never write these files again: they stand for what users have saved."""
    expected = np.load(SAMPLES / "format1_final_states.npz")
    for stem in ("format1_converted", "format1_cosivina", "format1_network"):
        model = dnf.load(SAMPLES / f"{stem}.dnf")
        for name, values in dnf.simulate(model, 8, times=[8]).values.items():
            np.testing.assert_allclose(values, expected[f"{stem} {name}"], atol=1e-10)


def test_an_imported_architecture_keeps_its_order(x64, path, tmp_path):
    (tmp_path / "m.json").write_text(json.dumps(random_document(4)))
    dnf.save(jax.tree.map(lambda leaf: leaf, dnf.load(tmp_path / "m.json")), path)
    truth = Simulator(random_document(4)).run(5)
    for name, values in dnf.simulate(dnf.load(path), 5).values.items():
        np.testing.assert_allclose(values, truth[name], atol=1e-10)


@pytest.mark.parametrize("share", [0, 0.001, 0.5, 0.99])
def test_a_truncated_file(path, share):
    dnf.save(small_field(), path)
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
    with pytest.raises(dnf.ModelError, match=r"model\.dnf: It is truncated"):
        dnf.load(path)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (b'"version": 2', b'"version": 3', "format 3, from a newer dnfsim"),
        (b"dnfsim.Field", b"subprocess.Popen", "not one of ours"),
    ],
)
def test_a_newer_version_or_a_foreign_class(path, old, new, message):
    dnf.save(small_field(), path)
    with pytest.raises(dnf.ModelError, match=message):
        dnf.load(
            rewritten(path, lambda members: members.update({"model.json": members["model.json"].replace(old, new)}))
        )


def test_a_pickled_array_is_not_unpickled(path):
    dnf.save(small_field(), path)
    np.save(pickled := io.BytesIO(), np.array([{}], object))
    with pytest.raises(dnf.ModelError, match="allow_pickle"):
        dnf.load(rewritten(path, lambda members: members.update({"arrays/0.npy": pickled.getvalue()})))


def test_a_failed_save_leaves_the_old_file_and_nothing_else(path, monkeypatch):
    def full(*arguments, **options):
        raise OSError(28, "No space left on device")

    dnf.save(small_field(), path)
    before = path.read_bytes()
    monkeypatch.setattr(np, "save", full)
    with pytest.raises(dnf.DnfsimError, match="No space left"):
        dnf.save(with_trace(), path)
    assert path.read_bytes() == before
    assert list(path.parent.iterdir()) == [path]


def test_samples_of_published_models_and_of_a_fit_still_open():
    """Never write these files again either."""
    expected = np.load(SAMPLES / "format1_published_states.npz")
    for name, signal in [("trace", "word"), ("letters", "word"), ("multinomial", "letter")]:
        final = dnf.simulate(dnf.load(SAMPLES / f"format1_{name}.dnf"), 30, measure=signal)[signal]
        np.testing.assert_allclose(final, expected[name], atol=1e-5)
    result = dnf.load_fit(SAMPLES / "format1_fit.dnf")
    assert result.estimates["a.supports"] == pytest.approx([0.75], abs=1e-3) and "95%" in str(result)
