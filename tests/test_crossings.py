"""Steps in a field's output, and falls through a threshold."""

import numpy as np
import pytest
from scipy import stats

import dnfsim as dnf
from tests.models import assert_gradients_match, at_start, chain, leaky_node

FALL = {"fall": dnf.ThresholdTime("u", falling=True)}


@pytest.mark.parametrize(
    ("name", "expected"), [("heaviside", [0, 0, 1, 1]), ("abs-sigmoid", [0.1, 0.5, 0.75, 0.5 + 6 / 13])]
)
def test_output_functions(name, expected):
    field = dnf.Field(dnf.Axis("x", 4), resting_level=[-1, 0, 0.25, 3], output_function=name)
    np.testing.assert_allclose(at_start(chain(u=field), "u/output"), expected, atol=1e-7)


def test_derivatives_through_a_step_are_refused_and_those_after_it_are_right():
    step = dnf.Node(output_function="heaviside", noise=dnf.Noise(0.0))
    model = chain(s=dnf.Boost(7.0), u=step, v=dnf.Node(resting_level=0.0))
    with pytest.raises(dnf.ModelError, match="steep beta"):
        dnf.fit(model, dnf.Observations({"v": 0.5}, 20), {"s.amplitude": (5, 9)})
    with pytest.raises(dnf.ModelError, match="steep beta"):
        dnf.sweep(model, {}, 20, sensitivities="u.tau")
    measure = {"v": "v", "on": dnf.ThresholdTime("u/output", 0.5)}
    result = dnf.sweep(model, {}, 20, measure=measure, sensitivities="u to v.strength")
    assert result["on"] == 11.5  # 7 (1 - 0.9**n) passes 5 in the 12th step
    assert float(result["d(v)/d(u to v.strength)"]) == pytest.approx(1 - 0.9**8, rel=1e-5)


@pytest.mark.parametrize("options", [{"solver": "heun", "dt": 0.1}, {"solver": "tsit5"}])
def test_a_fall_is_the_first_crossing_from_above(options):
    """The input comes twice. The weaker one never takes the node above threshold."""
    model = leaky_node(onset=[0, 60], offset=[20, 150])
    measure = FALL | {"yes": dnf.ThresholdTime(lambda view: view["u"] > 0, falling=True)}
    result = dnf.sweep(model, {"s.amplitude": [4, 6.5]}, 200, measure=measure, **options)
    expected = [np.nan, 20 + 10 * np.log(6.5 * (1 - np.exp(-2)) / 5)]
    np.testing.assert_allclose(result["fall"], expected, atol=2e-3)
    np.testing.assert_allclose(result["yes"], expected, atol=0.2)


def test_a_falls_gradient(x64):
    def fall(model):
        return dnf.simulate(model, 40, measure=FALL)["fall"]

    assert_gradients_match(fall, leaky_node(amplitude=8.0, offset=20.3), ["s.amplitude", "s.offset", "u.tau"])


def test_a_noisy_fall_from_above_has_the_first_passage_times_of_a_drift():
    """So slow a node does not leak: it drifts by -0.1 and diffuses by 0.3² in a unit of time, in steps of 2."""
    model = chain(u=dnf.Node(tau=1e4, resting_level=-1e3, noise=dnf.Noise(3e3)))
    times = dnf.sweep(model, {}, 400, dt=2, start=dnf.Snapshot({"u": 3.0}), measure=FALL, repeats=8000)["fall"]
    truth = stats.invgauss(30 / 100, scale=100)
    np.testing.assert_allclose(times.quantile([0.1, 0.5, 0.9]), truth.ppf([0.1, 0.5, 0.9]), rtol=0.03)


@pytest.mark.parametrize("between_steps", [True, False])
def test_wavering_on_the_way_up_is_no_fall(between_steps):
    model = chain(s=dnf.Boost(7.0), u=dnf.Node(noise=dnf.Noise(1.0)))
    measure = {"fall": dnf.ThresholdTime("u", falling=True, between_steps=between_steps)}
    result = dnf.sweep(model, {"s.offset": [80, np.inf]}, 100, dt=0.1, measure=measure, repeats=500)["fall"]
    assert result[0].min() > 80
    assert float(result[0].mean()) == pytest.approx(80 + 10 * np.log(7 / 5), abs=0.1)
    assert result[1].isnull().all()
