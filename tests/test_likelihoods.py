"""Each likelihood against a closed form, and the tables that they read."""

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest
from scipy import integrate, stats

import dnfsim as dnf
from dnfsim.fitting.fit import objective_for
from dnfsim.fitting.search.objective import Noise
from tests.models import leaky_node


class Accumulator(dnf.Flow):
    drift: dnf.Parameter = dnf.parameter(1.0)
    noise_sd: dnf.Parameter = dnf.parameter(1.0)

    def initial_state(self):
        return {"x": jnp.zeros(())}

    def rate(self, now):
        return {"x": self.drift}

    def noise(self, now):
        return {"x": self.noise_sd * jax.random.normal(now.key)}


BOUNDS = {"up": "x", "down": "-x"}


def probabilities(model, trials, path):
    """The probability or density of each row under the model as it is."""
    objective = objective_for(model, trials, {path: (-np.inf, np.inf)})
    start = objective.space.start
    noise = Noise(draws=(objective.data.repeats or 1) // objective.runs(Noise()) or 1)
    terms = objective.terms_at(start, noise)
    return np.exp((terms.values * terms.weights)[0].sum(1))


def wiener(t, drift, bound):
    """The density of first reaching +bound, from 0 and before -bound (Feller 1968)."""
    k = np.arange(-20, 21)[:, None]
    distances = bound + 4 * k * bound
    return np.exp(drift * bound - drift**2 * t / 2) * (distances * stats.norm.pdf(distances / np.sqrt(t)) / t**1.5).sum(
        0
    )


def test_an_accumulators_times_have_the_wiener_density():
    times = np.tile([0.15, 0.3, 0.5, 0.8, 1.2, 1.8], 2)
    table = {"key": ["up"] * 6 + ["down"] * 6 + [""], "rt": [*(times + 0.25), -1]}
    likelihood = dnf.ReactionTimes(
        "key",
        "rt",
        activation=BOUNDS,
        threshold=0.8,
        unit="s",
        deadline=2.1,
        ms_per_unit=1000,
        non_decision=250,
        non_decision_sd=30,
        contaminant=0,
    )
    ours = probabilities(Accumulator(0.7), dnf.Trials(table, likelihood, 2, dt=0.02, repeats=200_000), "drift")
    fine = np.arange(0.0005, 2.1, 0.001)
    blur = 0.001 * stats.norm.pdf(times[:6, None] - fine, scale=0.03)
    exact = np.append(blur @ wiener(fine, 0.7, 0.8), blur @ wiener(fine, -0.7, 0.8))
    np.testing.assert_allclose(1000 * ours[:12], exact, rtol=0.04, atol=0.002)
    later = integrate.quad(lambda t: (wiener(t, 0.7, 0.8) + wiener(t, -0.7, 0.8))[0], 1.85, 20)[0]
    assert ours[12] == pytest.approx(later, rel=0.04)


def test_a_pools_times_are_those_of_its_own_cycles():
    model = dnf.Network({"u": dnf.Pool(dnf.Categories("key", ["go"]), bias=0.02, noise=0.05)})
    times = dnf.sweep(model, {}, 60, measure={"t": dnf.ThresholdTime("u", 0.25)}, repeats=20_000)["t"].values
    deadlines = np.array([150, 300, 550])
    likelihood = dnf.ReactionTimes(
        "key", "rt", activation="u", threshold=0.25, deadline="by", ms_per_unit=10, contaminant=0
    )
    trials = dnf.Trials({"key": "", "rt": np.nan, "by": deadlines}, likelihood, 60, repeats=20_000)
    later = [1 - np.mean(10 * times < deadline) for deadline in deadlines]
    np.testing.assert_allclose(probabilities(model, trials, "u.bias"), later, atol=0.03)


def test_runs_that_never_cross_keep_their_probability():
    table = pd.DataFrame({"rt": np.arange(5.0, 1500, 10), "key": "up"})
    options = {"threshold": 1, "ms_per_unit": 1000, "non_decision": 300, "non_decision_sd": 40, "contaminant": 0.1}
    likelihood = dnf.ReactionTimes("key", "rt", activation={"up": "x"}, **options)
    density = probabilities(Accumulator(0.0), dnf.Trials(table, likelihood, 1, dt=0.05, repeats=50_000), "drift")
    assert 10 * density.sum() == pytest.approx(0.9 * 2 * stats.norm.sf(1) + 0.1, abs=0.006)


def test_the_gradient_goes_through_a_noisy_choice_and_its_time(x64):
    table = {"key": ["up", "down", "up"], "rt": [500, 700, 900]}
    likelihood = dnf.ReactionTimes("key", "rt", activation=BOUNDS, threshold=0.8, ms_per_unit=1000, non_decision_sd=50)
    free = {"drift": (-2, 2), "noise_sd": (0, 2), "likelihood.threshold": (0, 2), "likelihood.ms_per_unit": (500, 1500)}
    objective = objective_for(Accumulator(), dnf.Trials(table, likelihood, 1, dt=0.02, repeats=200), free)
    point, steps = objective.space.start, 1e-7 * np.eye(5)
    differences = (objective(point + steps)[0] - objective(point - steps)[0]) / 2e-7
    np.testing.assert_allclose(objective(point[None])[1][0], differences, rtol=1e-4)


def test_a_model_without_noise_fits_reaction_times():
    rng, amplitudes = np.random.default_rng(0), np.repeat([7.0, 10.0, 20.0], 100)
    times = 200 + 10 * 12 * np.log(amplitudes / (amplitudes - 5)) + rng.normal(0, 20, 300)
    likelihood = dnf.ReactionTimes("key", "rt", activation={"go": "u"}, threshold=0, ms_per_unit=10, contaminant=1e-3)
    trials = dnf.Trials(
        {"key": "go", "rt": times, "a": amplitudes}, likelihood, conditions={"s.amplitude": "a"}, dt=0.25
    )
    result = dnf.fit(
        leaky_node(),
        trials,
        {"u.tau": (2, 30), "likelihood.non_decision": (0, 300), "likelihood.non_decision_sd": (5, 80)},
    )
    assert result.settings["repeats"] == 1
    assert (abs(result.table["estimate"] - [12, 200, 20]) < 3 * result.table["standard_error"]).all()


def test_a_noisy_choice_is_averaged_over_runs():
    choices = dnf.Choices("key", activation=BOUNDS, temperature=0.01, lapse=0.1)
    trials = dnf.Trials({"key": ["up", "DOWN"], "v": 0.3}, choices, 4, conditions={"drift": "v"}, repeats=50_000)
    up = 0.9 * stats.norm.cdf(0.3 * 2) + 0.05
    np.testing.assert_allclose(probabilities(Accumulator(), trials, "noise_sd"), [up, 1 - up], atol=0.005)


def test_codes_can_be_matched_to_labels():
    model, coded = dnf.flmp({"a": [0.8]}, "bd"), dnf.Choices("key", probability="response", options={1: "b", 0: "d"})
    trials = dnf.Trials({"key": [0, None, 1]}, coded, 1, repeats=1)
    np.testing.assert_allclose(probabilities(model, trials, "response.prior"), [0.8, 0.2], rtol=1e-5)


def test_reports_on_a_line():
    reports = np.linspace(-2, 4, 13)
    trials = dnf.Trials({"r": reports}, dnf.Reports("r", position="x", sd=0.5, lapse=0.2), 1, repeats=20_000)
    exact = 0.8 * stats.norm.pdf(reports, 1, np.hypot(1, 0.5)) + 0.2 / 6
    np.testing.assert_allclose(probabilities(Accumulator(), trials, "drift"), exact, rtol=0.03)


@pytest.mark.parametrize("amplitude", [20, 0])
@pytest.mark.parametrize("reading", [{"position": dnf.PeakPosition("u")}, {"activation": "u", "temperature": 1e-3}])
def test_reports_on_a_ring_wrap_and_no_peak_is_a_guess(reading, amplitude):
    hue = dnf.Axis("hue", 72, circular=True, bounds=(0, 360))
    model = dnf.Network(
        {"s": dnf.GaussInput(hue, 355, 20, amplitude), "u": dnf.Field(hue)}, {"in": dnf.Connection("s", "u")}
    )
    reports = np.array([-170, -20, 0, 15, 340])
    ours = probabilities(model, dnf.Trials({"r": reports}, dnf.Reports("r", sd=30, **reading), 20), "s.position")
    exact = stats.vonmises.pdf(np.radians(reports - 355), np.radians(30) ** -2) * np.pi / 180 if amplitude else 1 / 360
    np.testing.assert_allclose(ours, exact, rtol=1e-3, atol=1e-7)


def test_time_courses_with_a_lag_a_scale_and_items():
    times = np.arange(0, 400, 25.0)
    rise = 1 - (1 - 0.1) ** np.maximum((times - 50) / 5, 0)
    table = {"ms": times, "Height": np.where(times == 100, np.nan, -5 + 4 * rise)}
    trials = dnf.Trials(table, dnf.TimeCourses("ms", {"height": "u"}), 80, items={"s.amplitude": [2, 6]})
    result = dnf.fit(leaky_node(), trials, {"likelihood.lag": (0, 150), "likelihood.time_scale": (2, 20)})
    assert list(result.estimates.values()) == pytest.approx([50, 5], rel=1e-3)
    assert (result.observations, result.left_out) == (15, {"no observed value": [5]})


class Habit(dnf.DiscreteModel):
    gain: dnf.Parameter = dnf.parameter(0.5)
    push: dnf.Parameter = dnf.parameter(0.0)

    def initial_state(self):
        return {"x": jnp.zeros(())}

    def memory(self):
        return ["x"]

    def step(self, now):
        return {"x": self.gain * now.state["x"] + self.push}


def test_a_memory_follows_each_participant_through_rows_that_are_left_out():
    table = {"who": list("abaab"), "push": [1, 2, 4, -1, 0], "key": ["up", "up", None, "down", "up"]}
    trials = dnf.Trials(table, dnf.Choices("key", activation=BOUNDS), 1, conditions={"push": "push"}, participant="who")
    np.testing.assert_allclose(probabilities(Habit(), trials, "gain"), stats.logistic.cdf([2, 4, -2.5, 2]), rtol=1e-5)


def test_unusable_rows_are_counted_and_reported(tmp_path):
    lines = ["Session 1", "Key;RT", "up;450,5", ";500", "down;-20", "up;NA", "Up;900", "NA;-1", "down;620"]
    (tmp_path / "t.csv").write_text("\n".join(lines))
    likelihood = dnf.ReactionTimes("key", "rt", activation=BOUNDS, threshold=0.8, ms_per_unit=1000, non_decision_sd=80)
    result = dnf.fit(
        Accumulator(), dnf.Trials(tmp_path / "t.csv", likelihood, 0.5, dt=0.05), {"drift": (-3, 3)}, starts=1, steps=20
    )
    assert result.left_out == {"a negative RT": [5, 8], "a missing response": [4], "a missing RT": [6]}
    assert result.observations == 3
    for words in (
        "2 row(s) with a negative RT: line 5, 8",
        "never reach the threshold",
        "1 trials outlast",
        f"{result.settings['repeats']:,} fresh runs",
    ):
        assert words in str(result)
    assert result.loss != result.search_loss


def timed(**options):
    return dnf.ReactionTimes("key", "rt", activation=BOUNDS, threshold=1, **options)


CHOICE = dnf.Choices("key", activation=BOUNDS)


@pytest.mark.parametrize(
    ("table", "likelihood", "options", "message"),
    [
        ({"key": ["up", "sideways"]}, CHOICE, {}, "line 2.*no response 'sideways'"),
        ({"key": [None, None]}, CHOICE, {}, "every row has a missing response"),
        ({"key": ["up"]}, CHOICE, {"duration": None}, "Give Trials a duration"),
        ({"key": ["up"], "v": [None]}, CHOICE, {"conditions": {"noise_sd": "v"}}, "line 1.*'v'"),
        ({"key": ["up"], "v": ["hard"]}, CHOICE, {"conditions": {"noise_sd": "v"}}, "takes numbers, but got 'hard'"),
        ({"key": ["up"], "v": ["hard"]}, CHOICE, {"conditions": {"noise_sd": ("v", {"easy": 1})}}, "'hard' has no"),
        ({"key": ["up"], "v": [1]}, CHOICE, {"conditions": {"drift": "v"}}, "both free and set"),
        ({"key": ["up"], "n": [0.4]}, CHOICE, {"count": "n"}, "0.4 is not a count"),
        ({"n": [3]}, dnf.Choices({"up": "n"}, activation=BOUNDS), {}, "'down' has no column"),
        ({"key": ["up"], "rt": [0.45]}, timed(unit="s", deadline=1100), {}, "Give it in s too"),
        ({"n": [3]}, dnf.Choices({"left": "n"}, activation=BOUNDS), {}, "no response 'left'"),
        ({"key": ["up"]}, dnf.Choices("key", activation="x"), {}, "does not name the responses"),
        ({"key": ["up"], "rt": [0.45]}, timed(), {}, "Then say unit='s'"),
        ({"key": ["up"], "rt": [450]}, timed(contaminant=2), {}, "likelihood.contaminant is 2"),
        ({"t": [-1], "y": [0]}, dnf.TimeCourses("t", {"y": "x"}), {"duration": None}, "before the model does"),
    ],
)  # fmt: skip
def test_mistakes_are_named(table, likelihood, options, message):
    with pytest.raises(dnf.DnfsimError, match=message):
        dnf.fit(
            Accumulator(), dnf.Trials(table, likelihood, **{"duration": 5, "repeats": 1} | options), {"drift": (-1, 1)}
        )


def test_noise_in_any_one_condition_calls_for_repeats():
    model = dnf.Network({"u": dnf.Field(dnf.Categories("key", "ab"), noise=dnf.Noise(0.0))})
    table = {"level": [1, 2, 3], "noise": [0, 1, 0], "key": list("aba")}
    conditions = {"u.resting_level": "level", "u.noise.strength": "noise"}
    for noise, noisy in (([0, 1, 0], True), ([0, 0, 0], False)):
        trials = dnf.Trials(table | {"noise": noise}, dnf.Choices("key", activation="u"), 3, conditions=conditions)
        assert trials.prepare(model, {}).noisy == noisy
