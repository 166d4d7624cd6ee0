"""Groups, linear effects and conditions, against the t test and regression; and the matrices behind them."""

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import dnfsim as dnf
from dnfsim.fitting.search.arrow import Arrow, Inverse, Layout
from dnfsim.fitting.search.optimiser import newton_step
from tests.test_inference import ODDS, Line
from tests.test_likelihoods import probabilities

COURSE = dnf.TimeCourses("t", {"y": "y"})


def random_arrow(rng, blocks, each, shared):
    numbers = rng.permutation(blocks * each + shared)
    layout = Layout(np.sort(numbers[:shared]), numbers[shared:].reshape(blocks, each))
    dense = np.zeros((layout.size,) * 2)
    for own in layout.own:
        seen = np.append(own, layout.shared)
        slopes = rng.normal(size=(8, len(seen))) * (1 + seen)
        dense[np.ix_(seen, seen)] += slopes.T @ slopes
    return Arrow.of(layout, lambda rows: rows @ dense), dense


@pytest.mark.parametrize("shape", [(5, 2, 3), (1, 0, 4), (4, 3, 0)])
def test_arrows_behave_as_their_dense_matrices(shape):
    rng = np.random.default_rng(0)
    arrow, dense = random_arrow(rng, *shape)
    vector, moving = rng.normal(size=len(dense)), np.arange(len(dense)) != 1
    exact = np.zeros_like(dense)
    exact[np.ix_(moving, moving)] = np.linalg.inv(dense[np.ix_(moving, moving)])
    inverse = Inverse(arrow, moving)
    np.testing.assert_allclose(arrow @ vector, dense @ vector)
    np.testing.assert_allclose(inverse @ vector, exact @ vector)
    np.testing.assert_allclose(inverse.entries().diagonal(), exact.diagonal())
    assert inverse.entries().trace_with(arrow) == pytest.approx(len(dense) - 1)


@pytest.mark.parametrize("seed", range(10))
def test_a_step_within_a_box_ends_at_the_minimum(seed):
    rng = np.random.default_rng(seed)
    (arrow, dense), ones = random_arrow(rng, 1, 0, 4), np.ones(4)
    place, gradient = rng.choice([0, 0.5, 1], 4), 30 * rng.normal(size=4)
    step = newton_step(place, gradient, arrow, 0 * ones, ones)[0]
    np.testing.assert_allclose(np.clip(place + step - (gradient + dense @ step), 0, 1), place + step, atol=1e-6)


def test_a_group_difference_has_the_interval_of_the_t_test():
    rng, groups = np.random.default_rng(0), np.array(["a"] * 7 + ["b"] * 5)
    values = rng.normal(groups[:, None] == "b", 0.8) + rng.normal(0, 1, (12, 8))
    table = {"t": 0, "y": values.ravel(), "who": np.repeat(np.arange(12), 8), "g": np.repeat(groups, 8)}
    result = dnf.fit(Line(), dnf.Trials(table, COURSE), {"intercept": dnf.Free(-5, 5, "who", True, within="g")})
    exact = stats.ttest_ind(values[7:].mean(1), values[:7].mean(1)).confidence_interval()
    np.testing.assert_allclose(result.table.loc["intercept (g b - a)", ["low", "high"]].astype(float), exact, atol=0.03)
    assert result.tidy.loc[3, ["path", "by", "label"]].tolist() == ["intercept", "who", "3"]


def test_linear_effects_are_those_of_regression():
    rng = np.random.default_rng(0)
    age, hand = rng.uniform(60, 80, 50), np.tile(["left", "right"], 25)
    design = np.column_stack([np.ones(50), age - age.mean(), (hand == "right") - 0.5])
    y = design @ [1, 0.1, -0.5] + rng.normal(0, 0.3, 50)
    trials = dnf.Trials({"t": 0, "y": y, "age": age, "hand": hand}, COURSE)
    result = dnf.fit(Line(), trials, {"intercept": dnf.Free(-5, 5, linear=["age", "hand"])})
    exact, (squares,), *_ = np.linalg.lstsq(design, y)
    errors = np.sqrt(np.linalg.inv(design.T @ design).diagonal() * squares / 47)
    assert list(result.estimates) == ["intercept", "intercept (per age)", "intercept (hand right - left)"]
    np.testing.assert_allclose(result.table[["estimate", "standard_error"]].T, [exact, errors], rtol=5e-3)
    assert "held at a bound" in str(dnf.fit(Line(), trials, {"intercept": dnf.Free(0.5, 1.5, linear=["age", "hand"])}))


def test_a_likelihoods_conditions_share_runs_where_they_can():
    table = {"x": [1, 1, 2, 2], "guess": [0, 0.5, 0.2, 0], "heat": [1, 1, 2, 2], "key": "yes"}
    conditions = {"x": "x", "likelihood.lapse": "guess", "likelihood.temperature": "heat"}
    trials = dnf.Trials(table, dnf.Choices("key", activation=ODDS), 0, conditions=conditions)
    lapses = np.array(table["guess"])
    np.testing.assert_allclose(
        probabilities(Line(), trials, "slope"), (1 - lapses) * special.expit(0.5) + lapses / 2, 1e-5
    )
    assert trials.prepare(Line(), {}).design.simulated == 2


def test_each_condition_is_averaged_over_its_own_items():
    items = pd.DataFrame({"kind": list("abab" + "b"), "x": [0, 1, 2, 3, 8]})
    trials = dnf.Trials({"kind": list("ba"), "key": "yes"}, dnf.Choices("key", activation=ODDS), 0, items=items)
    exact = [special.expit(0.5 * np.array(own)).mean() for own in ([1, 3, 8], [0, 2])]
    np.testing.assert_allclose(probabilities(Line(), trials, "slope"), exact, rtol=1e-5)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"by": "who", "pooled": True, "within": "x"}, "line 2.*who '1' is in both"),
        ({"by": "who", "pooled": True, "within": "who"}, "only one who"),
        ({"within": "who"}, "need pooled values"),
        ({"linear": "t"}, "same in every row"),
        ({"linear": "gap"}, "line 3.*is missing"),
    ],
)
def test_mistakes_are_named(options, message):
    table = {"t": 0, "y": 1, "who": [1, 1, 2], "x": [1, 2, 1], "gap": [1, 2, None]}
    with pytest.raises(dnf.DnfsimError, match=message):
        dnf.fit(Line(), dnf.Trials(table, COURSE), {"intercept": dnf.Free(-5, 5, **options)})
