"""States, decoders and the predictive model."""

import jax
import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import dnfsim as dnf
from tests.models import chain

RNG = np.random.default_rng(0)
EVENTS = pd.DataFrame({"utterance": np.repeat(range(9), 20), "onset": np.tile(0.05 * np.arange(20), 9)})
EVENTS = EVENTS.assign(phone=RNG.choice(list("abc"), 180), side=RNG.choice(["left", "right"], 180))
CODES = RNG.normal(size=(3, 5, 6))
STATES = [
    (CODES[own["phone"].map("abc".index)].reshape(100, 6) + RNG.normal(0, 1.5, (100, 6))) * [1, 10, 100, 1, 1, 0]
    for _, own in EVENTS.groupby("utterance")
]


def scikit_learn(train, test, fold, sides=("left right", "left right")):
    def part(lag, held_out, side):
        frames = (EVENTS["onset"] * 100).round().astype(int) + lag // 10
        rows = EVENTS[((EVENTS["utterance"] % 3 == fold) == held_out) & frames.between(0, 99)]
        rows = rows[rows["side"].isin(side.split())]
        return [STATES[u][f] for u, f in zip(rows["utterance"], frames[rows.index], strict=True)], rows["phone"]

    decoder = make_pipeline(StandardScaler(), RidgeClassifier(30)).fit(*part(train, False, sides[0]))
    return decoder.score(*part(test, True, sides[1]))


def test_all_three_analyses_equal_scikit_learn():
    lags, folds, sides = [-60, 0, 20, 70], range(3), ["left", "right"]
    matrix = dnf.temporal_generalisation(STATES, EVENTS, lags, penalty=30)
    np.testing.assert_allclose(matrix, [[[scikit_learn(a, b, f) for f in folds] for b in lags] for a in lags])
    curve = dnf.decodability(STATES, EVENTS, lags, penalty=30)
    np.testing.assert_allclose(curve, np.diagonal(matrix).T)
    assert curve.sel(lag=20).mean() > curve["chance"] + 0.2 > matrix.loc[20, 0].mean() - 0.1
    contexts = dnf.context_generalisation(STATES, EVENTS, [20], "side", penalty=30).sel(lag=20)
    np.testing.assert_allclose(
        contexts, [[[scikit_learn(20, 20, f, (a, b)) for f in folds] for b in sides] for a in sides]
    )


def test_probabilities_equal_scikit_learn():
    values, labels = np.concatenate([own[2::5] for own in STATES]), EVENTS["phone"]
    theirs = make_pipeline(StandardScaler(), LogisticRegression(C=0.2, tol=1e-8)).fit(values, labels)
    ours = dnf.Decoder.train(values, labels, penalty=5)
    np.testing.assert_allclose(np.exp(ours.log_probabilities(values)), theirs.predict_proba(values), atol=2e-3)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((STATES[:5], EVENTS, [0]), "do not fit"),
        (([own[:50] for own in STATES], EVENTS, [0]), "do not fit"),
        ((STATES, EVENTS, [0.04]), "milliseconds"),
        ((STATES, EVENTS, [5000]), "no events to train on"),
        ((STATES, EVENTS.drop(columns="phone"), [0]), "no column 'phone'"),
    ],
)
def test_mistakes(arguments, message):
    with pytest.raises(dnf.DataError, match=message):
        dnf.decodability(*arguments)


def test_the_log_mel_curve_matches_the_reference(shared):
    recordings = dnf.read_corpus(shared / "data" / "spoken_prompts")
    phones, lags = dnf.phone_table(recordings), [-200, -120, -40, 0, 40, 80, 120, 200, 320]
    curve = dnf.decodability([dnf.log_mel(each) for each in recordings], phones, lags).sel(fold=0)
    assert len(phones) == 7611
    np.testing.assert_allclose(curve, [0.102, 0.131, 0.191, 0.260, 0.400, 0.337, 0.228, 0.142, 0.102], atol=0.03)


def test_articulatory_features_tell_all_phonemes_apart():
    features = dnf.articulatory_features()
    assert {*features.index, "-"} == set(dnf.english_phonology().symbols)
    assert not features.duplicated().any()


def test_states_follow_each_frame_of_inputs_of_any_length():
    model = chain(s=dnf.ArrayInput((), np.zeros(1), frame_duration=4, onset=2), u=dnf.Node(tau=8.0, resting_level=0.0))
    inputs = [RNG.normal(size=count) for count in (3, 70, 64)]
    for frames, states in zip(inputs, dnf.frame_states(model, "s.values", inputs, "u"), strict=True):
        kept = (7 / 8) ** 4
        expected = np.convolve(frames, (1 - kept) * kept ** np.arange(len(frames)))[: len(frames)]
        np.testing.assert_allclose(states[:, 0], expected, atol=1e-5)


def test_the_lstm_follows_its_equations_and_survives_saving(tmp_path):
    frames = RNG.normal(3, 2, (9, 5))
    model = dnf.predictive_lstm([frames], units=6)
    dnf.save(model, tmp_path / "m.dnf")
    codes = (
        np.maximum((frames - frames.mean(0)) / frames.std(0) @ model.encoder[0].weights, 0) @ model.encoder[1].weights
    )
    hidden = cell = np.zeros(6)
    for code, state in zip(codes, dnf.load(tmp_path / "m.dnf").states([frames])[0], strict=True):
        take, forget, give, new = np.split(code @ model.gates.weights + hidden @ model.recurrent, 4)
        cell = cell / (1 + np.exp(-forget - 1)) + np.tanh(new) / (1 + np.exp(-take))
        hidden = np.tanh(cell) / (1 + np.exp(-give))
        np.testing.assert_allclose(state, hidden, atol=1e-5)


def test_training_learns_what_can_be_predicted():
    def circling(seed):
        phase = np.cumsum(np.full(400, 0.06)) + seed
        return np.column_stack([np.sin(k * phase + shift) for k in (1, 2, 3) for shift in (0, np.pi / 2)])

    model = dnf.predictive_lstm([circling(0)], units=16)
    trained, losses = model.train([circling(0), circling(1)], steps=60, learning_rate=0.03)
    surprise = jax.jit(lambda model, frames: model.surprise(frames))
    unheard = circling(2)[:96] / model.scale
    assert losses[0] == pytest.approx(np.log(96), abs=0.1)
    assert surprise(trained, unheard) < np.log(96) - 1 < surprise(trained, RNG.permutation(unheard))
