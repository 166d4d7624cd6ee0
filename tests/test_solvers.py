import diffrax
import jax
import numpy as np
import pytest
from scipy import integrate, special

import dnfsim as dnf
from tests.models import chain, leaky_node


def exact_pulse(t, onset, offset, amplitude=3.0):
    return -5 + amplitude * (np.exp(-np.maximum(t - offset, 0) / 10) - np.exp(-np.maximum(t - onset, 0) / 10))


@pytest.mark.parametrize(("solver", "order"), [("euler", 1), ("heun", 2), (diffrax.Bosh3(), 3), (diffrax.Tsit5(), 5)])
def test_each_solver_has_its_order_across_an_onset_and_an_offset(x64, solver, order):
    model = chain(s=dnf.Boost(2.0, onset=1, offset=4), u=dnf.Node(tau=2.0, resting_level=-1, beta=1, self_excitation=2))
    truth = [-1.0]
    for span, boost in (((0, 1), 0), ((1, 4), 2), ((4, 6), 0)):
        rate = lambda t, u, boost=boost: (-u - 1 + boost + 2 * special.expit(u)) / 2  # noqa: E731
        truth = integrate.solve_ivp(rate, span, truth, "DOP853", rtol=3e-14, atol=1e-15).y[:, -1]
    coarse, fine = (
        abs(dnf.simulate(model, 6, dt=dt, solver=solver, measure="u")["u"] - truth[0]) for dt in (0.1, 0.05)
    )
    assert float(np.log2(coarse / fine)) == pytest.approx(order, abs=0.25)


def test_adaptive_solver_finds_a_brief_pulse_and_records_at_any_time():
    times = np.array([0.0, 333.3, 700.2, 700.5, 712.34])
    run = dnf.simulate(leaky_node(amplitude=3, onset=700, offset=700.5), 1000, solver="tsit5", times=times)
    np.testing.assert_allclose(run["u"], exact_pulse(times, 700, 700.5), atol=2e-4)
    assert run.ok
    alone = dnf.simulate(leaky_node(amplitude=3, onset=700, offset=700.5), 705, solver="tsit5", measure="u")
    assert alone["u"] == pytest.approx(exact_pulse(705, 700, 700.5), abs=2e-4)


def test_adaptive_error_follows_the_tolerance(x64):
    model = leaky_node(amplitude=3, onset=2.5, offset=31.7)
    loose, tight = (
        abs(
            dnf.simulate(model, 50, solver=dnf.Adaptive(rtol=tol, atol=tol), measure="u")["u"]
            - exact_pulse(50, 2.5, 31.7)
        )
        for tol in (1e-4, 1e-11)
    )
    assert tight < 1e-10 < loose < 1e-3


def test_adaptive_solver_serves_running_measures_and_frames(x64):
    model = chain(s=dnf.ArrayInput((), [0.0, 8.0], frame_duration=12.5), u=dnf.Node())
    run = dnf.simulate(
        model, 30, dt=0.25, solver="tsit5", measure={"rt": dnf.ThresholdTime("u"), "top": dnf.RunningMax("u")}
    )
    assert run["rt"] == pytest.approx(12.5 + 10 * np.log(8 / 3), abs=1e-3)
    assert run["top"] == pytest.approx(exact_pulse(25, 12.5, 25, 8.0), abs=1e-5)


def test_adaptive_solver_that_runs_out_of_steps_says_so():
    run = dnf.simulate(leaky_node(), 1000, solver=dnf.Adaptive(max_steps=2), measure="u")
    assert run.status == dnf.Status.SOLVER_FAILED


def test_an_onset_between_steps_is_not_rounded(x64):
    run = dnf.simulate(leaky_node(amplitude=3, onset=2.3, offset=2.4), 5, solver="heun", measure="u")
    assert run["u"] == pytest.approx(exact_pulse(5, 2.3, 2.4), abs=1e-3)
    assert run["u"] > -4.98


def test_decimal_steps_neither_lose_nor_gain_a_step_of_input():
    run = dnf.simulate(leaky_node(onset=0.3, offset=0.7), 1, dt=0.1, record="s")
    np.testing.assert_allclose(run["s"], [0, 0, 0, 1, 1, 1, 1, 0, 0, 0, 0], atol=1e-5)


def test_adaptive_solver_gives_no_gradient_for_an_onset_rather_than_a_wrong_one():
    gradient = jax.grad(lambda model: dnf.simulate(model, 10, solver="tsit5")["u"][-1])(leaky_node(onset=3, offset=6))
    assert np.isnan([gradient.get("s.onset"), gradient.get("s.offset")]).all()
    assert gradient.get("s.amplitude") == pytest.approx(np.exp(-0.4) - np.exp(-0.7), rel=1e-4)
