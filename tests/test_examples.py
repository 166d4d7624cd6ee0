"""The simulated studies show their effects with a few participants too."""

from examples import a_not_b, change_detection, coarticulation, field_to_pool, ganong, word_learning, word_superiority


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


def test_a_pool_reads_a_field_and_draws_its_peak():
    table = field_to_pool.study(4)
    assert (table["b"] > table["p"]).tolist() == [True, True, False, False]
    assert table["shift"].iloc[1] < -1 < 1 < table["shift"].iloc[2]


def test_letters_are_seen_best_in_words():
    accuracy = word_superiority.study(10).loc[15]
    assert accuracy["word"] > accuracy["alone"] + 0.03 > accuracy["nonword"] + 0.03


def test_all_three_models_show_the_ganong_effect():
    shifts = ganong.shifts(ganong.study(5))
    assert (shifts.xs("decision", level=1) > 0.1).all()
    assert shifts.drop("decision", level=1).abs().max() < 0.01


def test_a_restored_fricative_shifts_the_next_boundary_only_with_feedback():
    shifts = coarticulation.shifts(coarticulation.study(5))
    assert abs(shifts["no feedback", "ambiguous"]) < 0.02
    assert shifts.drop(("no feedback", "ambiguous")).min() > 0.1
