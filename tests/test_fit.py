import jax.numpy as jnp
import numpy as np
import pytest

import dnfsim as dnf
from tests.models import leaky_node, runaway, small_field


def test_recovers_field_parameters_from_time_courses_with_gaps():
    truth = {"u.tau": 14.0, "u.resting_level": -4.2, "u.kernel.excitation": 9.0, "u.kernel.excitation_width": 2.6}
    conditions, times = {"cue.amplitude": [3.0, 5.0, 7.0]}, np.arange(0, 81, 10)
    courses = dnf.sweep(small_field().set(truth), {}, 80, conditions=conditions, record="u", times=times)["u"].values
    courses[1, 3:5] = np.nan
    free = dict(zip(truth, [(5, 30), (-8, -1), (2, 20), (0.5, 5)], strict=True))
    result = dnf.fit(small_field(), dnf.Observations({"u": courses}, 80, times=times, conditions=conditions), free)
    assert result.estimates == pytest.approx(truth, rel=2e-3)
    assert result.model.get("u.tau") == result.estimates["u.tau"]
    assert (result.converged, result.on_bound, result.without_effect) == (True, (), ())
    assert result.loss == np.nanmin(result.history) < 1e-5 * result.history[0]


def test_fits_reaction_times_and_an_onset():
    amplitudes = np.array([7.0, 10.0, 20.0])
    times = dnf.Observations(
        {"rt": 4.4 + 8 * np.log(amplitudes / (amplitudes - 5))},
        50,
        dt=0.25,
        solver="heun",
        measure={"rt": dnf.ThresholdTime("u")},
        conditions={"s.amplitude": amplitudes},
    )
    result = dnf.fit(leaky_node(onset=1), times, {"u.tau": (2, 20), "s.onset": (0, 10)})
    assert result.estimates == pytest.approx({"u.tau": 8, "s.onset": 4.4}, abs=0.02)


def test_says_which_estimates_are_on_a_bound_or_were_never_informed():
    result = dnf.fit(
        leaky_node(), dnf.Observations({"u": 10.0}, 50), {"s.amplitude": (0, 3), "u.beta": (1, 9)}, steps=40
    )
    assert result.estimates == pytest.approx({"s.amplitude": 3, "u.beta": 4})
    assert (result.on_bound, result.without_effect) == (("s.amplitude",), ("u.beta",))
    assert "on a bound" in str(result)
    assert "not fitted" in str(result)


def rosenbrock(model):
    a, b = model.get("s.amplitude"), model.get("u.resting_level")
    return (2 - a) ** 2 + 100 * (b - a**2) ** 2


def test_a_loss_of_ones_own_with_infinite_bounds_and_too_few_steps():
    free = {"s.amplitude": (0, np.inf), "u.resting_level": (-np.inf, np.inf)}
    assert list(dnf.fit(leaky_node(), rosenbrock, free).estimates.values()) == pytest.approx([2, 4], abs=5e-3)
    hurried = dnf.fit(leaky_node(), rosenbrock, free, steps=6)
    assert not hurried.converged
    assert "NOT converged" in str(hurried)


def test_backs_away_from_runs_that_diverge():
    result = dnf.fit(runaway(), dnf.Observations({"u": 5.0}, 400), {"u.self_excitation": (0, 30)})
    assert np.isnan(result.history).any()
    assert result.estimates["u.self_excitation"] == pytest.approx(0.8, abs=1e-3)


def test_repeats_average_over_noise():
    model = dnf.Network({"u": dnf.Node(tau=2.0, resting_level=0.0, noise=dnf.Noise(1.0))})
    power = dnf.Observations({"power": 3.0}, 20, measure={"power": lambda view: jnp.square(view["u"])}, repeats=4000)
    result = dnf.fit(model, power, {"u.noise.strength": (0, 10)}, steps=40)
    assert result.estimates["u.noise.strength"] == pytest.approx(3, rel=0.04)  # variance q**2 / (2 tau - dt)


def test_positions_on_a_ring_are_averaged_and_compared_the_short_way_round():
    model = small_field(noise=dnf.Noise(1.0)).set({"cue.position": 4})
    report = dnf.Observations({"at": 30.9}, 60, measure={"at": dnf.PeakPosition("u")}, repeats=40)
    result = dnf.fit(model, report, {"cue.position": (-8, 8)}, steps=60)
    assert result.estimates["cue.position"] == pytest.approx(-0.1, abs=0.15)
    assert result.search_loss < 1e-3


def test_a_search_that_the_duration_cuts_short_has_not_converged():
    slow = dnf.Observations({"rt": 200.0}, 100, measure={"rt": dnf.ThresholdTime("u")})
    result = dnf.fit(leaky_node(amplitude=7), slow, {"u.tau": (2, 400)})
    assert (result.converged, result.blocked) == (False, True)
    assert "longer duration" in str(result)
