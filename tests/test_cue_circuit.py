"""Each stage of the cue circuit does its job, on made-up talkers."""

import dataclasses

import jax
import numpy as np
import pytest

import dnfsim as dnf
from dnfsim.models.cues import circuit

VOWELS = np.array([[0.0, 0.0], [1.0, 0.2], [0.3, 1.0], [1.2, 1.3]])
VOICES = {"low": (-1.1, -0.5), "mid": (0.1, 0.45), "high": (1.5, 0.9)}


def speech(seed, voices=VOICES):
    rng = np.random.default_rng(seed)
    rows = [
        (VOWELS[v] + voice + rng.normal(0, 0.05, 2), "aeio"[v], name)
        for v in [0, 1, 2, 3] * 2
        for name, voice in voices.items()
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
    network = circuit.circuit(circuit.Knowledge(np.zeros((2, 101, 60)), shifts, np.eye(2), np.zeros(2)))
    conditions = {
        "sound.position": values,
        "sound.amplitude": np.full((60, 2), circuit.SOUND),
        "told.values": np.eye(60),
    }
    error = dnf.sweep(network, {}, circuit.DURATION, conditions=conditions, measure="categories")["categories"] - (
        values + shifts
    )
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


@pytest.mark.parametrize("cut", ["working memory to recent", "long-term memory to talkers"])
def test_without_the_memory_fields_no_talker_wins_and_the_adjustment_is_zero(listener, cut):
    responses = listener.set({f"{cut}.strength": 0}).hear(TEST)
    assert (responses.winner == -1).all()
    np.testing.assert_allclose(responses.compensated, listener.standardise(TEST), atol=0.03)


def test_the_talker_is_identified_by_voice_not_by_label(listener):
    swapped = dataclasses.replace(TEST, talkers=np.roll(TEST.talkers, 1))
    np.testing.assert_array_equal(listener.hear(swapped).winner, listener.hear(TEST).winner)
    assert listener.hear(swapped).talker_identification == 0


def test_running_identification_never_uses_later_tokens_and_a_block_does(listener):
    changed = dataclasses.replace(TEST, values=np.concatenate([TEST.values[:6], np.roll(TEST.values[6:], 1, 0)]))
    before, after = (listener.hear(tokens, identify="running").activations[:6] for tokens in (TEST, changed))
    np.testing.assert_array_equal(before, after)
    assert (listener.hear(changed).winner[:6] != listener.hear(TEST).winner[:6]).all()


def test_blocks_of_unequal_length_are_heard_as_if_alone(listener):
    uneven = TEST[(TEST.talkers == "mid") | (np.arange(len(TEST)) < 9)]
    together = listener.hear(uneven, identify="running")
    for name in ("low", "high"):
        alone = listener.hear(uneven[uneven.talkers == name], identify="running")
        np.testing.assert_allclose(together.compensated[uneven.talkers == name], alone.compensated, atol=1e-4)


def test_a_weak_match_falls_back_to_zero(listener):
    far = dataclasses.replace(TEST, values=TEST.values * 0.1 + [3.9, -1.8])
    assert (listener.hear(far).winner == -1).all()


@pytest.mark.parametrize("identify", ["given", "block", "running"])
def test_an_unknown_talker_gets_the_zero_adjustment(listener, identify):
    strangers = dataclasses.replace(TEST, talkers=np.char.add(TEST.talkers, "?"))
    responses = listener.hear(strangers, identify=identify)
    np.testing.assert_allclose(responses.compensated, listener.standardise(TEST), atol=0.03)
    assert responses.talker_identification == 0


def test_a_missing_cue_makes_no_peak_and_a_far_one_is_held_at_the_edge(listener):
    values = TEST.values.copy()
    values[0, 0], values[1, 1], values[2, 1] = np.nan, 1e6, -50
    tokens = dataclasses.replace(TEST, values=values)
    responses = listener.hear(tokens, identify="given")
    assert np.argwhere(np.isnan(responses.compensated)).tolist() == np.argwhere(responses.missing).tolist() == [[0, 0]]
    assert np.argwhere(responses.out_of_range).tolist() == [[1, 1], [2, 1]]
    np.testing.assert_allclose(responses.compensated[1:3, 1], listener.knowledge.shifts[1:3, 1] + [4, -4], atol=0.03)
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


def test_hearing_teaches_nothing(listener):
    before = jax.tree.map(np.copy, listener.network)
    wild = dataclasses.replace(TEST, values=np.where((TEST.talkers == "mid")[:, None], TEST.values, 9.0))
    same = TEST.talkers == "mid"
    np.testing.assert_array_equal(listener.hear(wild).activations[same], listener.hear(TEST).activations[same])
    jax.tree.map(np.testing.assert_array_equal, before, listener.network)


def test_the_held_out_third_is_seeded_and_stratified():
    tokens = dnf.Tokens(np.zeros((60, 1)), np.repeat(list("abc"), [30, 21, 9]), np.zeros(60), ("F1",))
    mask = tokens.held_out_third(1)
    assert np.unique(tokens.categories[mask], return_counts=True)[1].tolist() == [10, 7, 3]
    assert (mask == tokens.held_out_third(1)).all()
    assert (mask != tokens.held_out_third(2)).any()
    balanced = speech(0)[np.arange(36) % 24]
    balanced = dataclasses.replace(balanced, categories=np.repeat(list("aeio"), 9))
    held = balanced[balanced.held_out_third(3)]
    assert len(set(zip(held.talkers, held.categories, strict=True))) == len(held) == 12
