"""Each stage of the cue circuit does its job, on made-up talkers."""

import dataclasses

import numpy as np
import pytest

import dnfsim as dnf
from dnfsim.models.cues import circuit
from dnfsim.models.cues.classifier import Layer
from dnfsim.models.cues.knowledge import Knowledge
from dnfsim.models.cues.shifts import StoredShifts

VOWELS = np.array([[0.0, 0.0], [1.0, 0.2], [0.3, 1.0], [1.2, 1.3]])
VOICES = {"low": (-1.1, -0.5), "mid": (0.1, 0.45), "high": (1.8, 0.9)}


def speech(seed, voices=VOICES):
    rng = np.random.default_rng(seed)
    rows = [
        (VOWELS[v] + voice + rng.normal(0, 0.05, 2), "aeio"[v], name)
        for name, voice in voices.items()
        for v in [0, 1, 2, 3] * 2
    ]
    return dnf.Tokens(*map(np.array, zip(*rows, strict=True)), ("F1", "F2"))


TRAIN, TEST = speech(0), speech(1)


@pytest.fixture(scope="module")
def listener():
    return dnf.Listener.train(TRAIN)


def test_fields_add_the_shift_that_moves_each_talkers_mean_to_the_populations(listener):
    means = {name: TRAIN.values[TRAIN.talkers == name].mean(0) for name in VOICES}
    expected = (TEST.values - [means[name] for name in TEST.talkers]) / TRAIN.values.std(0)
    for identify in ("given", "block"):
        responses = listener.hear(TEST, identify=identify)
        np.testing.assert_allclose(responses.compensated, expected, atol=0.03)
        assert responses.accuracy == responses.talker_identification == 1


def test_the_transform_is_precise_over_its_whole_range():
    rng = np.random.default_rng(0)
    shifts, values = rng.uniform(-4, 4, (2, 60, 2))
    shifts[:2] = values[:2] = [[4, -4], [-4, 4]]
    layer = Layer(np.eye(2), np.zeros((2, 2)), np.zeros(2), np.zeros((2, 2)))
    network = circuit.circuit(Knowledge(np.zeros((2, 101, 61, 1)), np.ones(1), [StoredShifts.of(shifts)], layer))
    conditions = {
        "sound.position": values,
        "sound.amplitude": np.full((60, 2), circuit.SOUND),
        "told.values": np.eye(60),
    }
    error = dnf.sweep(network, {}, 40, conditions=conditions, measure="categories")["categories"] - (values + shifts)
    assert error.std() < 0.012
    assert abs(error).max() < 0.035


@pytest.mark.parametrize(
    "cut",
    [
        "sound to input",
        "input to attention",
        "attention to transform",
        "adjustment to transform",
        "transform to normalised",
    ],
)
def test_nothing_gets_through_without_the_fields(listener, cut):
    assert np.isnan(listener.set({f"{cut}.strength": 0}).hear(TEST).compensated).all()


@pytest.mark.parametrize(
    "cut", ["working memory to long-term memory", "long-term memory to recent", "recent to talkers"]
)
def test_without_the_memory_fields_no_talker_wins_and_the_adjustment_is_zero(listener, cut):
    responses = listener.set({f"{cut}.strength": 0}).hear(TEST)
    assert (responses.winner == -1).all()
    np.testing.assert_allclose(responses.compensated, listener.standardise(TEST), atol=0.03)


@pytest.mark.parametrize("identify", ["block", "running"])
def test_no_label_of_a_test_token_changes_a_response(listener, identify):
    expected = listener.hear(TEST, identify=identify).activations
    for talkers in (np.roll(TEST.talkers, 5), np.char.add(TEST.talkers, "?"), np.arange(24), np.zeros(24)):
        relabelled = dataclasses.replace(TEST, talkers=talkers, categories=TEST.categories[::-1])
        np.testing.assert_array_equal(listener.hear(relabelled, identify=identify).activations, expected)


def test_a_token_that_two_talkers_could_have_said_is_settled_by_the_speech_around_it():
    voices = {"near": (0.0, 0.0), "far": VOWELS[1]}  # so the one's "e" is the other's "a"
    listener, test = dnf.Listener.train(speech(0, voices)), speech(1, voices)
    for order, talker, vowel in (([1, 2, 3, 0, 5], 0, 1), ([8, 10, 11, 9, 12], 1, 0)):
        block, running = (listener.hear(test[order], identify=way) for way in ("block", "running"))
        assert (block.winner == talker).all() and block.shares[[0, 4]].argmax(1).tolist() == [vowel] * 2
        assert 0.1 < running.talker_nodes[0, talker] < running.talker_nodes[4, talker] - 0.3
        np.testing.assert_allclose(running.adjustment, running.talker_nodes @ listener.knowledge.shifts, atol=0.02)


def test_running_identification_is_the_whole_circuit_hearing_one_token_after_another(listener):
    tokens = TEST[np.random.default_rng(0).permutation(24)]
    tokens = dataclasses.replace(tokens, values=np.add(tokens.values, [0.25, 0.1]))  # so that it is often in doubt
    inputs = listener.inputs(tokens, given=False)
    phase = dnf.Phase(listener.duration, {path: path for path in inputs}, measure={"nodes": "talkers/output"})
    whole = dnf.Experiment([phase], inputs).outcome(listener.network)["nodes"][0]
    nodes = listener.hear(tokens, identify="running").talker_nodes
    assert ((nodes > 0.1) & (nodes < 0.9)).any()
    np.testing.assert_allclose(nodes, whole, atol=0.02)  # the nodes lag, where a peak is still widening
    assert np.median(abs(nodes - whole).max(1)) < 1e-3


def test_announced_blocks_are_heard_together_and_as_if_alone(listener):
    mixed = TEST[np.random.default_rng(0).permutation(24)]
    together = listener.hear(mixed, identify="running", blocks=mixed.talkers)
    others_moved = np.where((mixed.talkers == "mid")[:, None], mixed.values, 1.0)
    changed = listener.hear(dataclasses.replace(mixed, values=others_moved), identify="running", blocks=mixed.talkers)
    np.testing.assert_array_equal(*(each.activations[mixed.talkers == "mid"] for each in (together, changed)))
    assert listener.hear(mixed, blocks=mixed.talkers).talker_identification == 1
    assert len(set(listener.hear(mixed, blocks=np.zeros(24)).winner)) == 1
    with pytest.raises(dnf.DataError, match="a label for each of 24 tokens"):
        listener.hear(mixed, blocks="talker")


@pytest.mark.parametrize("identify", ["given", "block"])
def test_a_stranger_gets_the_shift_of_the_talker_that_they_sound_like(listener, identify):
    responses = listener.hear(dataclasses.replace(TEST, talkers=np.char.add(TEST.talkers, "?")), identify=identify)
    np.testing.assert_allclose(responses.compensated, listener.exactly_shifted(TEST), atol=0.03)
    assert (responses.accuracy, responses.talker_identification) == (1, 0)


def test_an_uncompensated_cue_stays_as_it_was_heard(listener):
    responses = dnf.Listener.train(TRAIN, uncompensated="f2").hear(TEST)
    np.testing.assert_allclose(responses.compensated[:, 0], listener.exactly_shifted(TEST)[:, 0], atol=0.03)
    np.testing.assert_allclose(responses.cues_by_stage()["compensated"][:, 1], TEST.values[:, 1], atol=0.01)


def test_noise_is_seeded_and_correlated_along_a_cues_values_only():
    noisy = dnf.Listener.train(TRAIN, noise=0.3)
    first, again, other = (noisy.hear(TEST, identify="given", seed=seed).compensated for seed in (1, 1, 2))
    np.testing.assert_array_equal(first, again)
    assert 0.01 < (first - other).std() < 0.3
    assert abs((first - noisy.exactly_shifted(TEST)).mean()) < 0.05
    at_rest = dnf.simulate(dnf.Network({"input": noisy.network.parts["input"]}), 4000)["input"]
    assert np.corrcoef(at_rest[:, 0, 50], at_rest[:, 0, 54])[0, 1] == pytest.approx(np.exp(-(0.4**2) / 0.36), abs=0.05)
    assert abs(np.corrcoef(at_rest[:, 0, 50], at_rest[:, 1, 50])[0, 1]) < 0.08


def test_the_circuit_can_be_saved(listener, tmp_path):
    dnf.save(listener.network, tmp_path / "listener.dnf")
    loaded = dataclasses.replace(listener, network=dnf.load(tmp_path / "listener.dnf"))
    np.testing.assert_array_equal(loaded.hear(TEST).activations, listener.hear(TEST).activations)


def test_a_missing_cue_makes_no_peak_and_a_far_one_is_held_at_the_edge(listener):
    values = TEST.values.copy()
    values[0, 0], values[1, 1], values[2, 1] = np.nan, 1e6, -50
    tokens = dataclasses.replace(TEST, values=values)
    responses = listener.hear(tokens, identify="given")
    assert np.argwhere(np.isnan(responses.compensated)).tolist() == np.argwhere(responses.missing).tolist() == [[0, 0]]
    assert np.argwhere(responses.out_of_range).tolist() == [[1, 1], [2, 1]]
    np.testing.assert_allclose(responses.compensated[1:3, 1], listener.knowledge.shifts[0, 1] + [4, -4], atol=0.03)
    np.testing.assert_allclose(responses.activations[0], responses.exact_activations[0], atol=0.3)
    run = dnf.simulate(listener.network.set({path: v[0] for path, v in listener.inputs(tokens).items()}), 40)
    for field in ("input", "attention", "working memory", "transform", "normalised"):
        assert run[field][:, 0].max() < 0 < run[field][-1, 1].max()


def test_attention_selects_one_of_two_voices_and_working_memory_outlasts_it(listener):
    network = listener.network.set({"sound.position": -2.0, "sound.amplitude": 6.0, "sound.offset": 60})
    other = dnf.GaussInput(circuit.VALUE, 2.0, 0.3, 5.0, offset=60)
    both = dnf.Network(
        network.parts | {"other": other}, network.connections | {"second": dnf.Connection("other", "input")}
    )
    run = dnf.simulate(both, 300, times=[60, 300])
    active = {name: (run[name][:, 0, [30, 70]] > 0).tolist() for name in ("input", "attention", "working memory")}
    assert active["input"] == [[True, True], [False, False]]
    assert active["attention"] == [[True, False], [False, False]]
    assert active["working memory"] == [[True, False], [True, False]]


def test_renaming_talkers_and_relabelling_test_tokens_changes_no_activation(listener):
    rename = np.vectorize({"low": "z", "mid": "007", "high": "7"}.get)
    renamed = dnf.Listener.train(dataclasses.replace(TRAIN, talkers=rename(TRAIN.talkers)))
    relabelled = dataclasses.replace(TEST, talkers=rename(TEST.talkers), categories=TEST.categories[::-1])
    np.testing.assert_array_equal(renamed.hear(relabelled).activations, listener.hear(TEST).activations)


def test_the_held_out_third_is_seeded_and_stratified():
    tokens = dnf.Tokens(np.zeros((60, 1)), np.repeat(list("abc"), [30, 21, 9]), np.zeros(60), ("F1",))
    mask = tokens.held_out_third(1)
    assert np.unique(tokens.categories[mask], return_counts=True)[1].tolist() == [10, 7, 3]
    assert (mask == tokens.held_out_third(1)).all()
    assert (mask != tokens.held_out_third(2)).any()
    balanced = speech(0)[np.arange(36) % 3 * 8]
    balanced = dataclasses.replace(balanced, categories=np.repeat(list("aeio"), 9))
    held = balanced[balanced.held_out_third(3)]
    assert len(set(zip(held.talkers, held.categories, strict=True))) == len(held) == 12
