"""The cue model on real measurements, beside scikit-learn's logistic regression on the same split."""

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression

import dnfsim as dnf
from examples.other_tables import hillenbrand, isolated_stops


def logistic(train, test, compensate):
    means = pd.DataFrame(train.values).groupby(train.talkers).mean()
    a, b = (
        t.values - (means.loc[t.talkers].fillna(means.mean()).to_numpy() if compensate else 0) for t in (train, test)
    )
    a, b = (np.nan_to_num((values - np.nanmean(a, 0)) / np.nanstd(train.values, 0)) for values in (a, b))
    return LogisticRegression(C=100, max_iter=2000).fit(a, train.categories).score(b, test.categories)


def vowels(*cues):
    table = dnf.peterson_barney()
    tokens = dnf.Tokens.from_table(table, category="vowel", talker="talker", cues=cues, log=True)
    return tokens[table["repetition"] == 1], tokens[table["repetition"] == 2]


def test_embedded_table_gives_the_reference_figures():
    train, test = vowels("f0", "F1", "F2", "F3")
    assert (len(train), len(test), len(set(train.talkers))) == (760, 760, 76)
    assert (logistic(train, test, False), logistic(train, test, True)) == pytest.approx((0.886, 0.912), abs=0.002)


def test_peterson_barney_with_four_cues():
    train, test = vowels("f0", "F1", "F2", "F3")
    listener = dnf.Listener.train(train)
    given, block, running = (listener.hear(test, identify=way) for way in ("given", "block", "running"))
    assert given.accuracy >= 0.895
    assert given.accuracy == pytest.approx(given.arithmetic_accuracy, abs=0.015)
    assert block.accuracy >= 0.885
    assert block.talker_identification >= 0.65
    assert 0.4 < running.talker_identification < block.talker_identification
    assert not np.isnan(running.compensated).any()


def test_peterson_barney_gains_on_two_formants():
    train, test = vowels("F1", "F2")
    raw, shifted = (dnf.Listener.train(train, compensate=on).hear(test, identify="given") for on in (False, True))
    assert shifted.accuracy - raw.accuracy >= 0.09
    assert raw.accuracy == pytest.approx(logistic(train, test, False), abs=0.015)


@pytest.mark.parametrize("load", [hillenbrand, isolated_stops])
def test_the_same_defaults_serve_other_tables(shared, load):
    tokens = load()
    is_test = tokens.held_out_third()
    responses = dnf.Listener.train(tokens[~is_test]).hear(tokens[is_test], identify="given")
    assert responses.accuracy == pytest.approx(responses.arithmetic_accuracy, abs=0.015)
    assert responses.accuracy == pytest.approx(logistic(tokens[~is_test], tokens[is_test], True), abs=0.02)
    np.testing.assert_array_equal(np.isnan(responses.compensated), responses.missing)
