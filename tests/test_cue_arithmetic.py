"""What the cue model works out without fields: shifts, memories, the belief about the talker, and scores."""

import itertools

import jax
import numpy as np
import pandas as pd
import pytest
from scipy import special
from sklearn.linear_model import LogisticRegression

import dnfsim as dnf
from dnfsim.models.cues import hearing, shifts, voices
from dnfsim.models.cues.classifier import log_shares, train_layer
from dnfsim.models.cues.recent import RecentSpeech
from dnfsim.models.cues.scores import Scores


@pytest.mark.parametrize("seed", range(3))
def test_a_shift_does_not_depend_on_what_the_talker_said_but_the_papers_does(seed):
    rng = np.random.default_rng(seed)
    talkers, offsets = np.repeat(np.arange(12), 9), rng.normal(0, 0.5, (12, 1))
    categories = (talkers + np.tile([0, 1, 2], 36)) % 6
    values = categories[:, None] + offsets[talkers] + rng.normal(0, 0.02, (108, 1))
    (ours,), (papers,) = (shifts.estimate(values, categories, [talkers], rule)[0] for rule in ("residual", "paper"))
    np.testing.assert_allclose(ours, offsets.mean() - offsets, atol=0.04)
    np.testing.assert_allclose(papers[:, 0], values.mean() - values.reshape(12, 9).mean(1), atol=1e-6)
    assert abs(papers - ours).max() > 1


def test_a_shift_is_drawn_to_zero_as_the_variance_components_say():
    rng = np.random.default_rng(0)
    talkers, categories = np.indices((2000, 4)).reshape(2, -1)
    values = (categories + rng.normal(0, 0.5, 2000)[talkers] + rng.normal(0, 1, 8000))[:, None]
    (found,), influence = shifts.estimate(values, categories, [talkers], "residual")
    means = values.reshape(2000, 4).mean(1)
    assert found.std() / means.std() == pytest.approx(0.25 / (0.25 + 1 / 4), abs=0.04)
    # Without the token itself, a shift says nothing of that token's own noise.
    alone = shifts.left_out(values, found[talkers], categories, influence)[:, 0]
    assert np.cov(alone, values[:, 0] - categories)[0, 1] == pytest.approx(-0.25 * 3 / 7, abs=0.02)


@pytest.mark.parametrize(("quirks", "least", "most"), [(0.0, 64, np.inf), (0.5, 1, 2)])
def test_own_tokens_are_blended_in_as_far_as_they_predict_each_other(quirks, least, most):
    rng = np.random.default_rng(0)
    talkers, categories = np.indices((30, 3, 5)).reshape(3, -1)[:2]
    values = (categories - 1 + rng.normal(0, quirks, (30, 3))[talkers, categories] + rng.normal(0, 0.2, 450))[:, None]
    expected = voices.Voices.of(values, 0 * values, categories, np.zeros((30, 1)))
    assert least <= expected.worth(values, talkers, categories) <= most


def test_a_talkers_memory_has_categories_that_only_others_have_said():
    talkers, categories = np.repeat([0, 0, 1], 20), np.repeat([0, 1, 0], 20)
    moves = np.array([[0.5], [-0.8]])
    values = (2.0 * categories - 1)[:, None] - moves[talkers]
    memory = voices.Voices.of(values, moves[talkers], categories, moves).weights()
    np.testing.assert_allclose(voices.VALUE.sites[memory[0, :, :2].argmax(0)], [[-1.5, 0.5], [-0.2, 1.8]], atol=1e-9)


def test_the_belief_about_the_talker_is_that_of_enumerating_all_paths(x64):
    rng, count = np.random.default_rng(0), 4
    matches, frequencies = rng.normal(0, 1, (count, 3, 2)), np.array([0.5, 0.5])
    change, repeat, drift = np.array([0.1, 0.9]), np.array([0.0, 0.0]), 0.0
    axes = tuple(map(dnf.Axis, "abc", (2, 3, 2)))
    recent = RecentSpeech(axes, frequencies, change, repeat, drift, 1.0)
    likelihoods = np.exp(matches) @ frequencies

    def posterior(token, heard):
        total = np.zeros(3)
        for habit, path in itertools.product(range(2), itertools.product(range(3), repeat=heard)):
            steps = (1 - change[habit]) * (np.diff(path) == 0) + change[habit] / 3
            total[path[token]] += steps.prod() * likelihoods[np.arange(heard), path].prod()
        return np.log(total[:2] / total[2])

    for both_ways in (False, True):
        found = hearing._follow(jax.device_put(recent), matches, np.zeros(count, int), both_ways)
        np.testing.assert_allclose(
            found, [posterior(i, count if both_ways else i + 1) for i in range(count)], atol=1e-6
        )


def test_the_output_layer_has_the_shares_of_logistic_regression():
    rng = np.random.default_rng(0)
    categories = np.arange(300) % 3
    values = categories[:, None] * [1.0, 0.3] + rng.normal(0, 0.6, (300, 2))
    layer = train_layer(values, 0 * values, categories, 3)
    expected = LogisticRegression(C=500, tol=1e-8).fit(values, categories).predict_proba(values)
    np.testing.assert_allclose(np.exp(log_shares(layer(values, 0 * values))), expected, atol=1e-3)


@pytest.mark.parametrize("lost", [0.0, 0.3])
def test_a_missing_cue_leaves_the_evidence_of_the_others(lost):
    rng, means = np.random.default_rng(0), np.array([[-1.2, 0.8], [0.0, 0.0], [1.2, -0.8], [0.0, -1.0]])
    categories = np.arange(4000) % 4
    values = means[categories] + rng.normal(0, 0.5, (4000, 2))
    layer = train_layer(np.where(rng.random(values.shape) < lost, np.nan, values), 0 * values, categories, 4)
    probes = np.array([[np.nan, -1], [np.nan, 0.5], [0.7, np.nan], [np.nan, np.nan]])
    exact = special.softmax(-np.nansum((probes[:, None] - means) ** 2, axis=2) / (2 * 0.5**2), axis=1)
    np.testing.assert_allclose(np.exp(log_shares(layer(probes, np.zeros((4, 2))))), exact, atol=0.04)


def test_a_wild_value_does_not_squeeze_the_others():
    values = np.append(np.random.default_rng(0).normal(500, 100, 30), 99999)[:, None]
    found = dnf.Tokens(values, np.zeros(31), np.zeros(31), ("F1",)).centre_and_scale()
    np.testing.assert_allclose(np.ravel(found), [values[:30].mean(), values[:30].std()])


def test_baselines_that_compensate_answer_a_stranger_as_on_raw_cues():
    tokens = dnf.Tokens.from_table(dnf.peterson_barney()[:200], category="vowel", talker="talker", cues=["f0", "F1"])
    scores = dnf.cue_baselines(tokens[:180], tokens[180:])
    np.testing.assert_array_equal(scores[::2], scores[1::2])
    with pytest.raises(dnf.ModelError, match="Give True or False"):
        dnf.Listener.train(tokens, compensate="none")


TABLE = pd.DataFrame(
    {
        "sound": list("ssff"),
        "who": 1,
        "hiss": [4, 5, 1, 2],
        "S": [9, 7, 0, 0],
        "F": [1, 3, 5, 0],
        "right": [90, 70, 100, None],
    }
)


@pytest.mark.parametrize("options", [{"exclude": ["right"]}, {"listeners": "right"}])
def test_listeners_responses_are_no_cues_and_give_the_rmse(options):
    tokens = dnf.Tokens.from_table(TABLE, category="sound", talker="who", **options)
    assert tokens.cues == ("hiss",)
    scores = Scores(tokens, pd.Index(["f", "s"]), np.array([[0.2, 0.8], [0.6, 0.4], [0.9, 0.1], [0.7, 0.3]]))
    np.testing.assert_allclose(scores.by_category(), [[2, 0.5, 0.6, 0.8], [2, 1, 0.8, 1]])
    assert scores.summary() == pytest.approx(
        {"accuracy": 0.75, "accuracy_probabilistic": 0.7, "rmse": 0.3 / 2**0.5, "rmse_probabilistic": 0.2}
    )


def test_responses_are_no_cues_even_if_a_category_has_no_column():
    with pytest.warns(dnf.DnfsimWarning, match="No column counts the response 'x'"):
        tokens = dnf.Tokens.from_table(
            TABLE.assign(sound=list("ssfx")), category="sound", talker="who", exclude=["right"]
        )
    assert (tokens.cues, tokens.listeners) == (("hiss",), None)


def test_a_count_is_not_taken_for_listeners_accuracy():
    with pytest.raises(dnf.DataError, match="line 1, column 'S': 9 is no accuracy from 0 to 1"):
        dnf.Tokens.from_table(TABLE, category="sound", talker="who", listeners="S")
