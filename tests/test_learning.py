"""Listeners that learn, and predictive coding."""

import json

import numpy as np
import pytest
from click.testing import CliRunner
from scipy import stats

import dnfsim as dnf
from dnfsim.cli.main import main
from dnfsim.models.cues import circuit, learning
from tests.models import assert_gradients_match


def test_online_memory_recovers_the_gain_of_preloaded_shifts(tmp_path):
    """No compensation scores 0.770, and the talker's exact shift 0.895."""
    dnf.peterson_barney().sample(frac=1, random_state=0).to_csv(tmp_path / "t.csv", index=False)
    options = "--category vowel --talker talker --cues F1,F2 --log --test-where repetition=2 --identify given --json"
    result = CliRunner().invoke(
        main, ["cues", str(tmp_path / "t.csv"), *options.split(), "--memory=online", "--baselines"]
    )
    scores = json.loads(result.stdout)
    assert scores["accuracy"] >= 0.770 + 0.8 * (0.895 - 0.770)
    assert [scores["baselines"][name]["accuracy"] for name in ("raw cues", "C-CuRE")] == pytest.approx(
        [0.770, 0.895], abs=0.003
    )
    for name in ("exemplars", "single layer"):
        assert (
            0.7 < scores["baselines"][name]["accuracy"] < 0.85 < scores["baselines"][f"{name}, compensated"]["accuracy"]
        )


@pytest.mark.parametrize("memory", ["preloaded", "online"])
def test_the_shifts_of_talkers_and_contexts_are_found_and_applied(memory):
    rng = np.random.default_rng(0)
    category, talker, context = rng.permutation(np.indices((3, 4, 3, 6)).reshape(4, -1), axis=1)[:3]
    talkers, contexts = np.array([-0.9, -0.3, 0.4, 0.8]), np.array([-0.6, 0.0, 0.6])
    values = (category + talkers[talker] + contexts[context] + rng.normal(0, 0.05, len(category)))[:, None]
    values[5] = np.nan
    tokens = dnf.Tokens(values, category, talker, ("cue",), context)
    listener = dnf.Listener.train(tokens, memory=memory)
    np.testing.assert_allclose(listener.knowledge.shifts[:, 0] * listener.scale, -talkers[listener.talkers], atol=0.08)
    np.testing.assert_allclose(
        listener.knowledge.context_shifts[:, 0] * listener.scale, -contexts[listener.contexts], atol=0.08
    )
    heard = listener.hear(tokens[10:70], identify="given")
    assert heard.accuracy == heard.talker_identification == 1
    np.testing.assert_allclose(heard.compensated, listener.exactly_shifted(tokens[10:70]), atol=0.05)
    assert listener.hear(tokens[10:70], blocks=talker[10:70]).accuracy > 0.95


def test_what_is_learned_online_is_what_the_whole_circuit_stores():
    talker, category = np.array([0, 0, 1, 1, 0, 1]), np.array([0, 1, 0, 1, 1, 0])
    values, network = (2.0 * category - 0.7 * talker - 0.6)[:, None], dnf.learning_circuit(1, 2, 2)
    trials = circuit.sound(values) | {"talker.values": np.eye(2)[talker], "category.values": np.eye(2)[category]}
    weights = dnf.Experiment([dnf.Phase(41, {path: path for path in trials})], trials).outcome(network).kept
    memories = learning.learn(network, values, category, [talker], 0, "auto", False)
    traces = np.moveaxis(weights["long-term memory"][0], 1, -1) / (1e-4 * circuit.PEAK_MASS)
    np.testing.assert_allclose(memories.traces, traces, atol=2e-3)
    stored = weights["stored shifts"][0]
    np.testing.assert_allclose(memories.stored[0].weights, stored / stored.sum(-1, keepdims=True), atol=1e-5)


def test_hebbian_trace_that_does_not_learn_is_trace(tmp_path):
    arguments = {"lexicon": ["bus", "ruS", "-"], "input": "-bu{s?S}-", "f_slices": 36}
    dnf.save(dnf.hebb_trace(**arguments, learning=0), tmp_path / "m.dnf")
    still, plain = (dnf.simulate(m, 60, measure="word") for m in (dnf.load(tmp_path / "m.dnf"), dnf.trace(**arguments)))
    np.testing.assert_allclose(still["word"], plain["word"], atol=1e-6)
    assert not still.final.state["change"].any()


def test_belief_updating_is_the_conjugate_update(x64):
    model = dnf.belief_updating(["bas", "guS"], ("s", "S"), continuum="sS5", kappa=3, nu=4, sd=0.3, unknown=0)
    cues = np.array([0.25, 0.5, 0.0, 0.5])
    for text in ("ba1", "ba2", "bas", "ba2"):
        model = model.having_learned(dnf.simulate(model.set({"input": text}), model.cycles).final)
    run = dnf.simulate(model.set({"input": "d3"}), 0, measure=["means", "variances", "heard"])
    mean = cues.sum() / 7
    variance = (4 * 0.09 + 4 * cues.var() + 3 * 4 / 7 * cues.mean() ** 2) / 8
    np.testing.assert_allclose([run["means"], run["variances"]], [[mean, 1], [variance, 0.09]], atol=1e-9)
    s, sh = stats.t.pdf(0.75, [8, 4], [mean, 1], np.sqrt([variance * 8 / 7, 0.09 * 4 / 3]))
    assert run["heard"][0] == pytest.approx(s / (s + sh))


def test_error_learning_moves_only_the_category_that_it_is_sure_of(x64):
    model = dnf.error_learning(["bas", "guS", "las", "laS"], ("s", "S"), learning_rate=0.2, softness=0.01, unknown=0)
    inputs = ["ba{s?S}", "gu{s?S}", "la{s?S}", "bas"]
    means = dnf.sweep(model, {"input": inputs}, model.cycles, measure="means")["means"]
    np.testing.assert_allclose(means, [[0.1, 1], [0, 0.9], [0, 1], [0, 1]], atol=1e-6)
    model = model.set({"input": "ba{s?S}", "unknown": 0.9, "softness": 0.1})
    paths = ["learning_rate", "confidence", "unknown"]
    assert_gradients_match(lambda m: dnf.simulate(m, 5, measure="heard")["heard"][0], model, paths)


@pytest.mark.parametrize("seed", range(2))
def test_two_levels_of_predictive_coding_settle_at_the_posterior_mean(x64, seed):
    rng = np.random.default_rng(seed)
    sound, low, high = dnf.Axis("sound", 5), dnf.Axis("low", 3), dnf.Axis("high", 2)
    lower, upper, heard, prior = (rng.normal(size=shape) for shape in ((3, 5), (2, 3), 5, 2))
    precise = rng.uniform(0.5, 2, 5)
    model = dnf.Network(
        {
            "x": dnf.ArrayInput(sound, heard),
            "e0": dnf.ErrorUnits(sound, low, lower, precision=precise),
            "r1": dnf.PredictionUnits(low, prior_precision=0),
            "e1": dnf.ErrorUnits(low, high, upper, precision=0.7),
            "r2": dnf.PredictionUnits(high, prior_mean=prior, prior_precision=1.5),
        },
        {
            f"{source} to {target}".replace("/", " "): dnf.Connection(
                source, target, -1 if target == "r1" and source == "e1" else 1
            )
            for source, target in map(
                str.split, ["x e0", "r1 e0/causes", "e0/upward r1", "r1 e1", "e1 r1", "r2 e1/causes", "e1/upward r2"]
            )
        },
    )
    run = dnf.simulate(model, 4000, measure=["r1", "r2"])
    # The joint normal distribution of both levels, conditioned on the input.
    middle = upper.T @ upper / 1.5 + np.eye(3) / 0.7
    surprise = np.linalg.solve(lower.T @ middle @ lower + np.diag(1 / precise), heard - prior @ upper @ lower)
    np.testing.assert_allclose(run["r1"], prior @ upper + middle @ lower @ surprise, atol=1e-8)
    np.testing.assert_allclose(run["r2"], prior + upper @ lower @ surprise / 1.5, atol=1e-8)
