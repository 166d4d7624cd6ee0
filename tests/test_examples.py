"""The simulated studies show their effects with a few participants too."""

from examples import a_not_b, change_detection, word_learning


def test_only_young_infants_make_the_a_not_b_error():
    correct = a_not_b.study(40)
    assert correct.loc["A6"].min() > 0.7
    assert correct.loc["B1", "young"] < 0.4 < 0.8 < correct.loc["B1", "old"]


def test_change_detection_gets_worse_with_set_size():
    correct = change_detection.study(6).mean(axis=1)
    assert correct[1] > 0.9
    assert correct[6] < correct[1] - 0.15


def test_words_are_learned_across_situations():
    correct = word_learning.study(12).mean(axis=1)
    assert correct.iloc[0] < 0.6
    assert correct.iloc[-1] > correct.iloc[0] + 0.25
