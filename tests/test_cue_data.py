"""The cue model on real measurements, beside scikit-learn's logistic regression on the same split."""

import dataclasses

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression

import dnfsim as dnf
from examples.other_tables import fricatives, hillenbrand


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


@pytest.fixture(scope="module")
def four_cues():
    train, test = vowels("f0", "F1", "F2", "F3")
    return train, test, dnf.Listener.train(train)


def test_peterson_barney_with_four_cues(four_cues):
    _, test, listener = four_cues
    given, block, running = (listener.hear(test, identify=way) for way in ("given", "block", "running"))
    assert given.accuracy >= 0.912
    assert given.accuracy == pytest.approx(given.arithmetic_accuracy, abs=0.015)
    assert block.accuracy >= 0.886 + 0.6 * (0.912 - 0.886)
    assert block.talker_identification >= 0.65
    assert 0.4 < running.talker_identification < block.talker_identification
    assert not np.isnan(running.compensated).any()


def test_the_papers_rule_gives_the_figures_of_its_arithmetic(four_cues):
    """Matched by cosine with no fields, the talker is right in 0.76 of the blocks, and in 0.49 of them so far."""
    train, test, _ = four_cues
    listener = dnf.Listener.train(train, rule="paper")
    heard = [listener.hear(test, identify=way, blocks=test.talkers) for way in ("given", "block", "running")]
    assert [each.accuracy for each in heard] == pytest.approx([0.912, 0.900, 0.876], abs=0.008)
    assert [each.talker_identification for each in heard] == pytest.approx([1, 0.76, 0.49], abs=0.03)
    assert np.isin(heard[1].talker_nodes.round(2), [0, 1]).all()


def test_peterson_barney_gains_on_two_formants_and_loses_little_in_the_worst_order():
    train, test = vowels("F1", "F2")
    raw, listener = dnf.Listener.train(train, compensate=False).hear(test, identify="given"), dnf.Listener.train(train)
    assert raw.accuracy == pytest.approx(logistic(train, test, False), abs=0.015)
    assert listener.hear(test, identify="given").accuracy >= 0.895
    assert listener.hear(test).accuracy >= 0.770 + 0.6 * (0.895 - 0.770)
    by_vowel = np.lexsort((np.random.default_rng(0).random(len(test)), test.categories))
    assert listener.hear(test[by_vowel]).accuracy >= raw.accuracy - 0.02


def test_strangers_gain_too():
    train, test = vowels("F1", "F2")
    new = np.isin(test.talkers, pd.unique(test.talkers)[::4])
    assert dnf.Listener.train(train[~new]).hear(test[new]).accuracy > logistic(train[~new], test[new], False) + 0.08


def test_a_table_in_which_no_talker_comes_twice_loses_nothing(four_cues):
    train, test = (dataclasses.replace(own, talkers=np.arange(760) + 760 * i) for i, own in enumerate(four_cues[:2]))
    assert dnf.Listener.train(train[::3]).hear(test).accuracy > logistic(train[::3], test, False) - 0.015


@pytest.mark.parametrize("load", [hillenbrand, fricatives])
def test_the_same_defaults_serve_other_tables(shared, load):
    tokens = load()
    is_test = tokens.held_out_third()
    train, test = tokens[~is_test], tokens[is_test]
    listener, raw = dnf.Listener.train(train), logistic(train, test, False)
    given = listener.hear(test, identify="given")
    assert given.accuracy == pytest.approx(given.arithmetic_accuracy, abs=0.015)
    assert given.accuracy > raw + 0.01
    assert listener.hear(test).accuracy > raw - 0.005
    np.testing.assert_array_equal(np.isnan(given.compensated), given.missing)
