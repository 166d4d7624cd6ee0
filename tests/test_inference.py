"""What is said of a fit, against logistic and linear regression, where the answers are known."""

import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest
from scipy import optimize, special, stats
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss

import dnfsim as dnf
from dnfsim.fitting.search.objective import Objective
from tests.models import small_field
from tests.test_likelihoods import BOUNDS, Accumulator


class Line(dnf.DiscreteModel):
    x: dnf.Parameter = dnf.parameter(0.0)
    intercept: dnf.Parameter = dnf.parameter(0.0)
    slope: dnf.Parameter = dnf.parameter(0.5)
    gain: dnf.Parameter = dnf.parameter(1.0)
    idle: dnf.Parameter = dnf.parameter(1.0)

    def initial_state(self):
        return {"y": self.intercept + self.gain * self.slope * self.x, "zero": jnp.zeros(())}

    def step(self, now):
        return now.state


RNG = np.random.default_rng(0)
X = RNG.integers(-3, 4, 240)
YES = RNG.random(240) < special.expit(0.4 + 0.9 * X)
TABLE = pd.DataFrame({"x": X, "key": np.where(YES, "yes", "no"), "who": np.arange(240) % 4})
ODDS = {"no": "zero", "yes": "y"}
TRIALS = dnf.Trials(TABLE, dnf.Choices("key", activation=ODDS), 0, conditions={"x": "x"})
FREE = {"intercept": (-5, 5), "slope": (-5, 5)}


def surprise(intercept, slope):
    return -special.log_expit((2 * YES - 1) * (intercept + slope * X)).sum()


@pytest.fixture(scope="module")
def logistic():
    return dnf.fit(Line(), TRIALS, FREE)


def test_estimates_errors_and_criteria_are_those_of_logistic_regression(logistic):
    exact = optimize.minimize(lambda both: surprise(*both), [0, 0])
    design, p = np.column_stack([np.ones(240), X]), special.expit(exact.x[0] + exact.x[1] * X)
    errors = np.sqrt(np.diag(np.linalg.inv(design.T * p * (1 - p) @ design)))
    np.testing.assert_allclose(
        logistic.table[["estimate", "standard_error"]], np.column_stack([exact.x, errors]), rtol=2e-3
    )
    assert (logistic.aic, logistic.bic) == pytest.approx((2 * exact.fun + 4, 2 * exact.fun + 2 * np.log(240)), abs=1e-3)
    assert logistic.converged and logistic.solution.posterior.objective.data.design.shape == (7, 1)


def test_counts_give_the_same_fit_as_their_trials(logistic):
    counts = pd.crosstab(TABLE["x"], TABLE["key"]).reset_index()
    wide = dnf.fit(
        Line(),
        dnf.Trials(counts, dnf.Choices({"no": "no", "yes": "yes"}, activation=ODDS), 0, conditions={"x": "x"}),
        FREE,
    )
    assert wide.estimates == pytest.approx(logistic.estimates, rel=2e-3)
    assert wide.standard_errors == pytest.approx(logistic.standard_errors, rel=2e-3)
    p = special.expit(wide.estimates["intercept"] + wide.estimates["slope"] * counts["x"])
    assert wide.loss == pytest.approx(
        -stats.binom.logpmf(counts["yes"], counts["yes"] + counts["no"], p).sum(), abs=1e-3
    )
    shown = dnf.predictions(wide).query("series == 'yes'")
    np.testing.assert_allclose(
        shown[["observed", "predicted"]].T, [counts["yes"] / (counts["yes"] + counts["no"]), p], atol=1e-5
    )
    assert len(dnf.plot.fit_check(shown).lines) == 2


def test_profile_intervals_end_where_the_deviance_is_critical(logistic):
    for slope in dnf.profile_intervals(logistic, "slope").loc["slope", ["low", "high"]]:
        best = optimize.minimize_scalar(surprise, args=(slope,)).fun
        assert 2 * (best - logistic.loss) == pytest.approx(stats.chi2.ppf(0.95, 1), abs=0.1)


def test_the_bootstrap_agrees_with_the_standard_errors(logistic):
    resampled = dnf.bootstrap_intervals(logistic, 150)
    np.testing.assert_allclose(resampled["standard_error"], logistic.table["standard_error"], rtol=0.25)
    assert logistic.table["estimate"].between(resampled["low"], resampled["high"]).all()


def test_cross_validation_equals_refitting_by_hand(logistic):
    scores = dnf.cross_validate(logistic, by="who")
    for who in range(4):
        test = TABLE["who"] == who
        theirs = LogisticRegression(C=1e9).fit(X[~test, None], YES[~test]).predict_proba(X[test, None])
        assert scores.loc[str(who), "loss"] == pytest.approx(log_loss(YES[test], theirs), abs=2e-3)


def test_a_participants_own_value_says_nothing_about_other_participants():
    result = dnf.fit(Line(), TRIALS, FREE | {"slope": dnf.Free(-5, 5, by="who")})
    with pytest.raises(dnf.ModelError, match="Pool it"):
        dnf.cross_validate(result, by="who")
    assert dnf.bootstrap_intervals(result, 5, by="who")["low"].isna().tolist() == [False] + [True] * 4


def test_nuts_draws_from_the_posterior(logistic):
    import arviz

    draws = dnf.sample_posterior(logistic, 600, chains=2, warmup=300)
    grid = np.meshgrid(np.linspace(-1, 2, 60), np.linspace(0, 2, 60))
    weights = special.softmax(-np.vectorize(surprise)(*grid))
    assert draws["slope"].dims == ("chain", "draw") and not draws["diverging"].any()
    assert list(arviz.summary(draws).index) == list(FREE)
    assert arviz.convert_to_dataset(draws, group="sample_stats")["diverging"].shape == (2, 600)
    for name, values in zip(FREE, grid, strict=True):
        mean = (weights * values).sum()
        assert float(draws[name].mean()) == pytest.approx(mean, abs=0.03)
        assert float(draws[name].std()) == pytest.approx(np.sqrt((weights * (values - mean) ** 2).sum()), rel=0.15)


def test_parameters_without_an_error_are_named(logistic):
    result = dnf.fit(Line(), TRIALS, FREE | {"gain": (0.1, 4), "idle": (0, 2)})
    assert (result.undetermined, result.without_effect, result.estimates["idle"]) == (("slope", "gain"), ("idle",), 1)
    assert "cannot be told apart from gain" in str(result)
    assert result.table["standard_error"].isna().tolist() == [False, True, True, True]
    assert result.standard_errors["intercept"] == pytest.approx(logistic.standard_errors["intercept"], rel=0.01)

    bounded = dnf.fit(Line(), TRIALS, FREE | {"slope": (-5, 0.5)})
    assert bounded.on_bound == ("slope",) and np.isnan(bounded.standard_errors["slope"])
    assert dnf.compare({"bounded": bounded, "free": logistic}).index.tolist() == ["free", "bounded"]
    assert dnf.profile_intervals(bounded, "slope").loc["slope", "remark"] == "not limited above"
    hurried = dnf.fit(Line(slope=-4), TRIALS, FREE, starts=1, steps=2, errors=False)
    assert "NOT converged" in str(hurried) and hurried.table["standard_error"].isna().all()


def test_pooling_and_priors_equal_the_normal_model():
    rng, people, each = np.random.default_rng(1), 12, 8
    values = rng.normal(1, 0.6, (people, 1)) + rng.normal(0, 1, (people, each))
    table = {"t": 0, "y": values.ravel(), "who": np.repeat(np.arange(people), each)}
    trials, means = dnf.Trials(table, dnf.TimeCourses("t", {"y": "y"})), values.mean(1)

    apart = dnf.fit(Line(), trials, {"intercept": dnf.Free(-5, 5, by="who")})
    within = values.var(1, ddof=1).mean()
    np.testing.assert_allclose(
        apart.table[["estimate", "standard_error"]].T, [means, [np.sqrt(within / each)] * people], atol=2e-3
    )

    pooled = dnf.fit(Line(), trials, {"intercept": dnf.Free(-5, 5, by="who", pooled=True)})
    between = means.var(ddof=1) - within / each  # the analysis of variance's estimate
    assert pooled.spreads["intercept"] == pytest.approx(np.sqrt(between), rel=0.05)
    shrunk = means.mean() + between / means.var(ddof=1) * (means - means.mean())
    np.testing.assert_allclose(list(pooled.estimates["intercept"].values()), shrunk, atol=0.04)
    assert f"mean {means.mean():.4g} +- {means.std(ddof=1) / np.sqrt(people):.2f}" in str(pooled)
    assert pooled.parameters < apart.parameters - 1

    prior = dnf.fit(Line(), TRIALS, {"slope": dnf.Free(-5, 5, prior=(0, 0.1))})
    assert prior.estimates["slope"] == pytest.approx(
        optimize.minimize_scalar(lambda b: surprise(0, b) + 50 * b**2).x, abs=2e-3
    )


def test_least_squares_intervals_are_students_and_need_a_spare_point():
    table = pd.DataFrame({"t": 0, "x": [0, 1, 2, 3], "y": [0.1, 0.9, 2.2, 2.9]})
    few, two = (
        dnf.fit(Line(), dnf.Trials(rows, dnf.TimeCourses("t", {"y": "y"}), conditions={"x": "x"}), FREE)
        for rows in (table, table[:2])
    )
    exact = stats.linregress(table["x"], table["y"])
    ends = exact.slope + exact.stderr * stats.t.ppf([0.025, 0.975], 2)
    for intervals in (few.table, dnf.profile_intervals(few, "slope")):
        np.testing.assert_allclose(intervals.loc["slope", ["low", "high"]].astype(float), ends, atol=0.01)
    assert two.table["standard_error"].isna().all() and "too few observations" in str(two)


@pytest.mark.parametrize("start", [3.0, 5.3])
def test_other_starts_get_out_of_a_local_minimum(start):
    """The data have a second, weaker bump on the far side of the ring, and the search begins on its slope."""
    model = small_field(kernel=None).set({"cue.position": start, "cue.width": 2.0})
    strong, weak = (dnf.simulate(model.set({"cue.position": at}), 30, measure="u")["u"] for at in (20, 4.5))
    seen = dnf.Observations({"u": strong + 0.6 * (weak + 5)}, 30)
    one, many = (dnf.fit(model, seen, {"cue.position": (0, 30)}, starts=starts) for starts in (1, 8))
    assert one.estimates["cue.position"] == pytest.approx(4.5, abs=0.01)
    assert many.estimates["cue.position"] == pytest.approx(20, abs=0.01) and many.loss < one.loss


def test_an_interrupted_fit_resumes_and_ends_the_same(logistic, tmp_path, monkeypatch):
    path, evaluate, calls = tmp_path / "progress.npz", Objective.__call__, []

    def counted(self, points):
        calls.append(len(points))
        if len(calls) == 50:
            raise KeyboardInterrupt
        return evaluate(self, points)

    monkeypatch.setattr(Objective, "__call__", counted)
    with pytest.raises(KeyboardInterrupt):
        dnf.fit(Line(), TRIALS, FREE, checkpoint=path)
    resumed = dnf.fit(Line(), TRIALS, FREE, checkpoint=path)
    assert resumed.estimates == logistic.estimates and np.array_equal(resumed.history, logistic.history)
    assert sum(calls[50:]) < len(logistic.history) - sum(calls[:49]) + 5

    kept = path.read_bytes()
    with pytest.raises(dnf.DnfsimError, match="another model, data or settings"):
        dnf.fit(Line(gain=2), TRIALS, FREE, checkpoint=path)
    assert path.read_bytes() == kept
    path.write_text("notes")
    with pytest.raises(dnf.DnfsimError, match="not a fit's checkpoint"):
        dnf.fit(Line(), TRIALS, FREE, checkpoint=path)


def test_a_saved_fit_has_its_model_and_provenance(logistic, tmp_path):
    dnf.save(logistic, tmp_path / "fit.dnf")
    again = dnf.load_fit(tmp_path / "fit.dnf", classes=[Line])
    assert (str(again), again.settings, again.estimates) == (str(logistic), logistic.settings, logistic.estimates)
    assert len(again.settings["data sha256"]) == 64 and "jax" in again.settings["versions"]
    assert dnf.load(tmp_path / "fit.dnf", classes=[Line]).get("slope") == logistic.estimates["slope"]


def test_choices_with_times_are_recovered():
    """A small version of benchmarks/recovery.py."""
    likelihood = dnf.ReactionTimes(
        "key",
        "rt",
        activation=BOUNDS,
        threshold=0.7,
        deadline=1300,
        ms_per_unit=1000,
        non_decision=250,
        non_decision_sd=50,
    )
    trials = dnf.Trials({"key": ["up"], "rt": 500, "n": 1000}, likelihood, 1.2, count="n", dt=0.025, repeats=1500)
    free = {"drift": (-3, 3), "likelihood.threshold": (0.2, 2), "likelihood.non_decision": (0, 500)}
    table = dnf.recover(Accumulator(), trials, free, 8, truth={"drift": (-1, 1)}, starts=2, steps=60)
    assert table["covers"].sum() >= 21
    z = (table["estimate"] - table["true"]) / table["standard_error"]
    assert 0.5 < z.std() < 1.5
    assert len(dnf.plot.recovery(table).axes) == 3
