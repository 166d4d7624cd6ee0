import dataclasses
import inspect
import io
import json
import zipfile
from pathlib import Path

import equinox as eqx
import jax
import numpy as np
import pytest

import dnfsim as dnf
from dnfsim.formats.classes import OURS
from tests.cosivina_reference import Simulator, random_document
from tests.models import Autoregression, X, chain, small_field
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


def edited(path, old, new):
    def change(members):
        assert old in members["model.json"]
        members["model.json"] = members["model.json"].replace(old, new)

    return rewritten(path, change)


class Scaled(dnf.DiscreteModel):
    """Its constructor's argument is not its field."""

    gain: dnf.Parameter = dnf.parameter()

    def __init__(self, percent):
        self.gain = percent / 100

    def initial_state(self):
        return {"y": jax.numpy.ones(3)}

    def step(self, now):
        return {"y": self.gain * now.state["y"]}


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
        lambda: dnf.viterbi(["ba"], dict.fromkeys("ba-", 3.0)),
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


def test_trace_as_a_network_comes_back_as_it_was(x64, path):
    phonology = dnf.Phonology({symbol: [i] for i, symbol in enumerate("-bakt")}, allophones=[("k", "t")])
    model = dnf.trace(["ba", "ka"], "-ba-", phonology=phonology, contexts=[dnf.Context("k", "t", 0.2, after="a")])
    dnf.save(network := model.network(), path)
    assert eqx.tree_equal(dnf.load(path), network)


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


def test_values_are_stored_under_their_paths(path):
    dnf.save(model := small_field(), path)
    with zipfile.ZipFile(path) as archive:
        values = json.loads(archive.read("model.json"))["values"]
    assert values.keys() == model.parameters().keys()
    assert values["u.kernel.excitation"] == 12


def test_values_whose_paths_coincide_stay_apart(path):
    model = chain(learned=dnf.Node(tau=7.0), tau=dnf.Node())
    dnf.save(model.having_learned(dnf.simulate(model, 1).final, ["tau"]), path)
    assert (dnf.load(path).parts["learned"].tau, dnf.load(path).learned["tau"]) == (7, -5)


def test_an_argument_that_a_file_lacks_gets_its_default(path):
    dnf.save(small_field(beta=1.5), path)
    assert eqx.tree_equal(dnf.load(edited(path, b'"beta": {"value": "u.beta"}, ', b"")), small_field(), typematch=True)


def test_every_argument_of_our_classes_can_be_read_back_from_a_field():
    for kind in OURS.values():
        _, *arguments = inspect.signature(kind.__init__).parameters
        assert set(arguments) <= {field.name for field in dataclasses.fields(kind)}, kind


def test_a_users_class_may_gain_optional_fields(path):
    grown = type("Scaled", (Scaled,), {"__annotations__": {"leak": dnf.Parameter}, "leak": dnf.parameter(0.25)})
    dnf.save(Scaled(50), path)
    assert dnf.load(path, classes=[grown]).parameters() == {"gain": 0.5, "leak": 0.25}


def test_a_users_constructor_does_not_convert_a_value_twice(path):
    class Halved(Autoregression):
        gain: float = eqx.field(default=1.0, converter=lambda gain: gain / 2)

    dnf.save(Halved(1.0), path)
    assert dnf.load(path, classes=[Halved]).gain == 0.5


def test_a_users_constructor_checks_what_is_loaded(path):
    class Stable(Autoregression):
        def __post_init__(self):
            if self.gain > 1:
                raise dnf.ModelError("It is unstable.")

    dnf.save(Stable(0.5), path)
    with pytest.raises(dnf.ModelError, match="unstable"):
        dnf.load(edited(path, b"0.5", b"2"), classes=[Stable])


@pytest.mark.parametrize("version", [2, 3])
def test_samples_of_later_formats_give_what_they_gave_when_saved(x64, version):
    """Never write these files again. Several of the models have learned, and `own` is a user's class."""
    expected = np.load(SAMPLES / f"format{version}_states.npz")
    for sample in SAMPLES.glob(f"format{version}_*.dnf"):
        model, stem = dnf.load(sample, classes=[Scaled]), sample.stem.partition("_")[2]
        names = [key.partition(" ")[2] for key in expected if key.startswith(f"{stem} ")]
        run = dnf.simulate(model, 20 * model.clock()[1], measure=names)
        assert names
        for name in names:
            np.testing.assert_allclose(run[name], expected[f"{stem} {name}"], atol=1e-10)
    result = dnf.load_fit(SAMPLES / f"format{version}_fit.dnf")
    assert result.converged and result.estimates["s.amplitude"] == pytest.approx(6.1414, abs=1e-4)
    assert "after 18 evaluations" in str(result)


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
        (b'"version": 3', b'"version": 4', "format 4, from a newer dnfsim"),
        (b'"version": 3', b'"version": 0', "damaged"),
        (b'"beta"', b'"gain"', r"'dnfsim.Field' \['gain'\], which that does not take. Upgrade"),
        (b'"size": 31, ', b"", r"lacks \['size'\]"),
        (b'"size": 31', b'"size": 0', "size is 0"),
        (b'"size": 31', b'"size": 1000000000000', "GB"),
        (b'"u.tau": 10.0', b'"u.tau": -1', "u.tau is -1"),
        (b'"cue to u": {', b'"cue.u": {', "cannot be a name"),
        (b'"arguments"', b'"fields"', "damaged"),
        (b'{"value": "u.beta"}', b'{"value": "u.tau"}', "damaged"),
        (b'"u.tau": 10.0', b'"u.tau": {"array": "arrays/0.npy"}', "damaged"),
        (b'"noise": null', b'"noise": ' + b'{"list": [' * 5000 + b"]}" * 5000, "nested far more deeply"),
        (b"dnfsim.Field", b"subprocess.Popen", "not one of ours"),
    ],
    ids=lambda value: value[:30],
)
def test_a_newer_altered_or_hostile_file_is_refused(path, old, new, message):
    dnf.save(small_field(), path)
    with pytest.raises(dnf.ModelError, match=message):
        dnf.load(edited(path, old, new))


def test_huge_weights_are_refused_before_a_constructor_makes_them(path):
    dnf.save(dnf.Network({"h": dnf.HebbianMemory(X, dnf.Axis("y", 31))}), path)
    edited(edited(path, b'"size": 31', b'"size": 10000000'), b'{"value": "h.weights"}', b"null")
    with pytest.raises(dnf.ModelError, match=r"GB.*'weights'"):
        dnf.load(path)


def test_an_array_that_claims_to_be_huge(path):
    dnf.save(small_field(), path)
    np.lib.format.write_array_header_1_0(
        header := io.BytesIO(), {"descr": "<f8", "fortran_order": False, "shape": (10**15,)}
    )
    with pytest.raises(dnf.ModelError, match="damaged"):
        dnf.load(rewritten(path, lambda members: members.update({"arrays/0.npy": header.getvalue()})))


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
