"""Fits of noisy models at default settings, against exact likelihoods."""

import dataclasses
import sys

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest
from scipy import stats

import dnfsim as dnf
from benchmarks import fits
from dnfsim.fitting.search import noisy
from tests.test_likelihoods import BOUNDS, Accumulator, probabilities


class Gauss(dnf.DiscreteModel):
    """One normal number. With `ripple`, its derivative is wild and its distribution hardly changed."""

    mean: dnf.Parameter = dnf.parameter(0.0)
    more: dnf.Parameter = dnf.parameter(0.0)
    sd: dnf.Parameter = dnf.parameter(1.0)
    ripple: dnf.Parameter = dnf.parameter(0.0)

    def initial_state(self):
        return {"x": jnp.zeros(())}

    def step(self, now):
        x = self.mean + self.more + self.sd * jax.random.normal(now.key)
        return {"x": x + self.ripple * jnp.sin(1e4 * x)}


VALUES = np.random.default_rng(0).normal(1, 2, 300)
REPORTS = dnf.Trials({"r": VALUES, "who": np.arange(300) % 5}, dnf.Reports("r", position="x"), 1)
FREE = {"mean": (-5, 5), "sd": (0.1, 8)}
EXACT, ERRORS = [VALUES.mean(), VALUES.std()], VALUES.std() / np.sqrt([300, 600])


def is_exact(result, exact=EXACT, errors=ERRORS):
    away, ratios = (result.table["estimate"] - exact) / errors, result.table["standard_error"] / errors
    return result.converged and (abs(away) < 0.4).all() and ratios.between(0.8, 1.2).all()


@pytest.fixture(scope="module")
def normal():
    return dnf.fit(Gauss(), REPORTS, FREE)


def test_an_accumulator_gets_the_exact_estimates_and_errors_on_any_seed():
    table = fits.wiener_trials(600, 1.2, 0.7, 20, seed=7)
    exact = fits.exact_fit(table, 20)
    assert all(is_exact(fits.our_fit(table, 20, seed), *exact) for seed in range(2))


def test_wild_gradients_do_not_mislead_it():
    assert all(
        is_exact(dnf.fit(Gauss(ripple=0.02), dataclasses.replace(REPORTS, seed=seed), FREE, starts=1))
        for seed in (1, 2)
    )


def test_too_few_runs_are_told_apart_from_parameters_that_do_the_same():
    few = dnf.fit(Gauss(), dataclasses.replace(REPORTS, repeats=20), FREE)
    assert "too few runs" in str(few) and few.undetermined == () and few.settings["repeats"] == 20
    tangled = dnf.fit(Gauss(), REPORTS, FREE | {"more": (-5, 5)})
    assert tangled.undetermined == ("mean", "more") and "too few runs" not in str(tangled)
    assert tangled.standard_errors["sd"] == pytest.approx(ERRORS[1], rel=0.2)


def test_errors_are_widened_where_responses_scatter_more_than_the_model():
    result = dnf.fit(Gauss(sd=1), dnf.Trials({"r": VALUES}, dnf.Reports("r", position="x", sd=1), 1), {"mean": (-5, 5)})
    assert result.standard_errors["mean"] == pytest.approx(ERRORS[0], rel=0.25)  # the model's own would give 0.7 of it


def test_a_stimulus_for_each_trial():
    rng = np.random.default_rng(1)
    shown, errors = rng.uniform(-3, 3, 200), rng.normal(0.5, 1, 200)
    trials = dnf.Trials({"r": shown + errors, "s": shown}, REPORTS.likelihood, 1, conditions={"more": "s"})
    result = dnf.fit(Gauss(), trials, FREE, starts=1, steps=50)
    assert is_exact(result, [errors.mean(), errors.std()], errors.std() / np.sqrt([200, 400]))
    assert dnf.predictions(result)["s"].nunique() == 8


def test_a_model_is_scored_with_nothing_free():
    score = dnf.fit(Gauss(mean=1, sd=2), REPORTS)
    assert score.loss == pytest.approx(-stats.norm.logpdf(VALUES, 1, 2).sum(), abs=1)
    assert (score.parameters, len(score.table)) == (0, 0) and "with nothing free" in str(score)


def test_intervals_and_cross_validation_of_a_noisy_fit(normal, monkeypatch):
    monkeypatch.setitem(sys.modules, "arviz", None)
    profile = dnf.profile_intervals(normal, "mean").loc["mean", ["low", "high"]].astype(float)
    np.testing.assert_allclose(profile, EXACT[0] + 1.96 * ERRORS[0] * np.array([-1, 1]), atol=0.4 * ERRORS[0])
    np.testing.assert_allclose(dnf.bootstrap_intervals(normal, 150)["standard_error"], ERRORS, rtol=0.25)
    train, test = VALUES[np.arange(300) % 5 != 2], VALUES[2::5]
    held_out = dnf.cross_validate(normal, by="who").loc["2", "loss"]
    assert held_out == pytest.approx(-stats.norm.logpdf(test, train.mean(), train.std()).mean(), abs=0.005)
    draws = dnf.sample_posterior(normal, 400, chains=1, warmup=200)
    np.testing.assert_allclose([draws["posterior"][name].std() for name in FREE], ERRORS, rtol=0.25)
    assert draws["sample_stats"]["diverging"].shape == (1, 400)


def test_an_interrupted_finish_resumes_and_ends_the_same(normal, tmp_path, monkeypatch):
    measure, rounds = noisy.measure, []

    def counted(*arguments):
        rounds.append(arguments[3].stream)
        if len(rounds) == 2:
            raise KeyboardInterrupt
        return measure(*arguments)

    monkeypatch.setattr(noisy, "measure", counted)
    with pytest.raises(KeyboardInterrupt):
        dnf.fit(Gauss(), REPORTS, FREE, checkpoint=tmp_path / "c.npz")
    resumed = dnf.fit(Gauss(), REPORTS, FREE, checkpoint=tmp_path / "c.npz")
    assert resumed.estimates == normal.estimates and np.array_equal(resumed.history, normal.history)
    assert rounds[1] == rounds[2]


def test_where_angles_begin_makes_no_difference():
    angles = np.random.default_rng(0).normal(0, 0.3, 20)
    reports = dnf.Reports("r", position="x", period=2 * np.pi)
    centred, positive = (
        probabilities(Gauss(sd=0.3), dnf.Trials({"r": own}, reports, 1, repeats=50_000), "mean")
        for own in (angles, angles % (2 * np.pi))
    )
    np.testing.assert_allclose(centred, positive, rtol=1e-4)
    np.testing.assert_allclose(centred, stats.norm.pdf(angles, 0, 0.3), rtol=0.05)


def test_radians_on_a_ring_of_degrees_are_refused():
    with pytest.raises(dnf.DataError, match="Is it in radians"):
        dnf.fit(Gauss(), dnf.Trials({"r": [-0.3, 0.2]}, dnf.Reports("r", position="x", period=360), 1), FREE)


def test_threshold_times_are_those_of_continuous_time():
    measure = {"t": dnf.ThresholdTime("x", 1), "steps": dnf.ThresholdTime("x", 1, between_steps=False)}
    times = dnf.sweep(Accumulator(1.0), {}, 12, dt=0.04, measure=measure, repeats=20_000)
    assert stats.kstest(times["t"].fillna(12), stats.invgauss(1).cdf).statistic < 0.015
    assert times["steps"].mean() > times["t"].mean() + 0.06


def test_of_two_that_cross_in_one_step_the_sooner_wins():
    side = dnf.Categories("side", "ab")
    field = dnf.Field(side, tau=10, resting_level=-5, noise=dnf.Noise(2))
    model = dnf.Network({"s": dnf.ArrayInput(side, [12, 11]), "u": field}, {"in": dnf.Connection("s", "u")})
    times = dnf.sweep(model, {}, 20, measure={"t": dnf.ThresholdTime("u")}, repeats=40_000)["t"].values
    grid = np.arange(0.5, 200)
    likelihood = dnf.ReactionTimes("key", "rt", activation="u", threshold=0, ms_per_unit=10, contaminant=0)
    density = probabilities(model, dnf.Trials({"key": "a", "rt": grid}, likelihood, 20, repeats=40_000), "s.amplitude")
    assert density.sum() == pytest.approx(np.mean(times[:, 0] < times[:, 1]), abs=0.012)


def go_no_go(**options):
    return dnf.ReactionTimes("key", "rt", activation=BOUNDS, threshold=0.8, ms_per_unit=1000, contaminant=0, **options)


def test_the_bound_that_never_shows_ends_a_trial_with_no_response():
    table, times = {"key": ["", "up"], "rt": [1500, 500]}, np.arange(0.0005, 1.5, 0.001)
    trials = dnf.Trials(table, go_no_go(deadline=1500), 1.6, dt=0.025, repeats=50_000)
    silent = 1 - 0.001 * fits.wiener(times, 1, -0.5, 0.8).sum()
    assert probabilities(Accumulator(-0.5), trials, "drift")[0] == pytest.approx(silent, abs=0.01)
    with pytest.raises(dnf.DataError, match=r"go/no-go.*deadline="):
        dnf.fit(Accumulator(), dnf.Trials(table | {"rt": [np.nan, 500]}, go_no_go()), {"drift": (-1, 1)})


def test_contaminants_are_estimated_and_runs_grow_to_the_fitted_pace():
    rng, table = np.random.default_rng(0), fits.wiener_trials(600, 1.2, 0.7, 20, seed=7)
    strays = pd.DataFrame({"key": rng.choice(["up", "down"], 60), "rt": rng.uniform(0, 3000, 60)})
    times = dnf.ReactionTimes("key", "rt", activation=BOUNDS, threshold=0.7, ms_per_unit=4000, non_decision=300)
    trials = dnf.Trials(pd.concat([table, strays]), times, dt=0.025, repeats=20_000)
    result = dnf.fit(Accumulator(1.2), trials, {"likelihood.ms_per_unit": (500, 5000)}, starts=1)
    assert result.settings["likelihood parameters"]["contaminant"] == pytest.approx(60 / 660, abs=0.03)
    assert abs(result.estimates["likelihood.ms_per_unit"] - 1000) < 3 * result.standard_errors["likelihood.ms_per_unit"]
    assert result.settings["duration"] > 2.5 and list(result.estimates) == ["likelihood.ms_per_unit"]
