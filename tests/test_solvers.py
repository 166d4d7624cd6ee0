import diffrax
import jax
import numpy as np
import pytest
from scipy import integrate, special

import dnfsim as dnf
from tests.models import chain, leaky_node

pytestmark = pytest.mark.usefixtures("quick_xla")

ORDERS = {
    "Euler": 1,
    "Heun": 2,
    "Midpoint": 2,
    "Ralston": 2,
    "ReversibleHeun": 2,
    "Bosh3": 3,
    "Tsit5": 5,
    "Dopri5": 5,
    "Dopri8": 8,
}
IMPLICIT = ["ImplicitEuler", "Kvaerno3", "Kvaerno4", "Kvaerno5"]


def exact_pulse(t, onset, offset, amplitude=3.0):
    return -5 + amplitude * (np.exp(-np.maximum(t - offset, 0) / 10) - np.exp(-np.maximum(t - onset, 0) / 10))


@pytest.mark.parametrize(
    ("solver", "order"),
    [
        ("euler", 1),
        ("heun", 2),
        *((getattr(diffrax, name)(), order) for name, order in ORDERS.items()),
        (diffrax.HalfSolver(diffrax.Heun()), 2),
    ],
)
def test_each_solver_has_its_order_across_an_onset_and_an_offset(x64, solver, order):
    model = chain(s=dnf.Boost(2.0, onset=1, offset=4), u=dnf.Node(tau=2.0, resting_level=-1, beta=1, self_excitation=2))
    truth = [-1.0]
    for span, boost in (((0, 1), 0), ((1, 4), 2), ((4, 6), 0)):
        rate = lambda t, u, boost=boost: (-u - 1 + boost + 2 * special.expit(u)) / 2  # noqa: E731
        truth = integrate.solve_ivp(rate, span, truth, "DOP853", rtol=3e-14, atol=1e-15).y[:, -1]
    coarse, fine = (
        abs(dnf.simulate(model, 6, dt=dt, solver=solver, measure="u")["u"] - truth[0])
        for dt in ((0.1, 0.05) if order < 8 else (1, 0.5))
    )
    assert float(np.log2(coarse / fine)) == pytest.approx(order, abs=0.25 if order < 8 else 1)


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


def test_every_other_solver_is_refused_by_name():
    kinds = {n: k for n, k in vars(diffrax).items() if isinstance(k, type) and issubclass(k, diffrax.AbstractSolver)}
    others = [name for name in kinds if not name.startswith(("Abstract", "Half")) and name not in ORDERS]
    assert {"LeapfrogMidpoint", "SemiImplicitEuler", "KenCarp4", "ShARK"} < set(others)
    for name in others:
        with pytest.raises(dnf.ModelError, match=name):
            dnf.simulate(leaky_node(), 1, solver=kinds[name]())
    for name in {*others, "Euler"} - set(IMPLICIT):
        with pytest.raises(dnf.ModelError, match=name):
            dnf.Adaptive(kinds[name]())


@pytest.mark.parametrize("name", ["Heun", "Dopri5", "ImplicitEuler", "Kvaerno3"])
def test_other_adaptive_solvers_serve_running_measures(name):
    solver = dnf.Adaptive(getattr(diffrax, name)())
    run = dnf.simulate(leaky_node(amplitude=8), 20, solver=solver, measure={"rt": dnf.ThresholdTime("u")})
    assert run["rt"] == pytest.approx(10 * np.log(8 / 3), rel=3e-3)


class Seconds(dnf.Flow):
    """It declares no time constant."""

    speed: dnf.Parameter = dnf.parameter(50.0)

    def initial_state(self):
        return {"u": -5.0}

    def rate(self, now):
        return {"u": self.speed * (2 - now.state["u"])}


def pulse_in_seconds(tau=0.02):
    return chain(s=dnf.Boost(7, onset=0.1, offset=0.4), u=dnf.Node(tau=tau, resting_level=-5))


def test_running_measures_see_between_the_looks_of_an_adaptive_run():
    measure = {
        "rt": dnf.ThresholdTime("u"),
        "top": dnf.RunningMax("u"),
        "low": dnf.RunningMin("-u"),
        "mean": dnf.RunningMean("u"),
    }
    tau = np.array([0.002, 0.02, 0.1])
    runs = dnf.sweep(pulse_in_seconds(10), {"u.tau": tau}, 2, solver="tsit5", measure=measure)
    np.testing.assert_allclose(runs["rt"], 0.1 + tau * np.log(7 / 2), atol=1e-4)
    np.testing.assert_allclose([runs["top"], -runs["low"]], [2 - 7 * np.exp(-0.3 / tau)] * 2, atol=1e-3)
    np.testing.assert_allclose(runs["mean"], -5 + 7 * 0.3 / 2, atol=1e-3)

    def time(speed):
        return dnf.simulate(Seconds(speed), 2, solver="tsit5", measure={"rt": dnf.ThresholdTime("u")})["rt"]

    np.testing.assert_allclose(jax.value_and_grad(time)(50.0), np.log(7 / 2) / np.array([50, -2500]), rtol=1e-2)


def test_recordings_events_and_fits_follow_a_model_in_seconds():
    model = pulse_in_seconds()
    assert dnf.simulate(model, 2, solver="tsit5")["u"].max() == pytest.approx(2, abs=1e-3)
    assert dnf.simulate(model.set({"u.tau": 10}), 2, solver="tsit5")["u"].shape == (3,)
    experiment = dnf.Experiment([dnf.Phase(2, until="u", name="rt")], solver="tsit5")
    assert dnf.run_experiment(model, experiment)["rt"][0] == pytest.approx(0.1 + 0.02 * np.log(7 / 2), abs=2e-3)
    times = np.arange(41) / 100
    table = {"t": times, "y": 2 - 7 * np.exp(-np.maximum(times - 0.1, 0) / 0.02)}
    trials = dnf.Trials(table, dnf.TimeCourses("t", {"y": "u"}), solver="tsit5")
    result = dnf.fit(model.set({"s.amplitude": 4}), trials, {"s.amplitude": (2, 15)}, starts=1, errors=False)
    assert result.estimates["s.amplitude"] == pytest.approx(7, abs=0.01)


@pytest.mark.parametrize("backend", ["fused", "xla"])
def test_float32_loses_nothing_in_a_long_run(backend):
    measure = {"mean": dnf.RunningMean("u")}
    run = dnf.simulate(leaky_node(amplitude=1, onset=5e6), 1e7, measure=measure, backend=backend)
    assert run["mean"] == pytest.approx(-4.5, abs=1e-5)
    slow = leaky_node(amplitude=1).set({"u.tau": 1e7})
    for solver in ("euler", "heun"):
        run = dnf.simulate(slow, 1e5, dt=0.1, measure="u", solver=solver, backend=backend)
        assert run["u"] + 5 == pytest.approx(-np.expm1(-0.01), abs=1e-6)


def test_nor_under_an_adaptive_solver_or_over_many_trials():
    slow = leaky_node(amplitude=1).set({"u.tau": 1e7})
    assert dnf.simulate(slow, 5000, solver="tsit5")["u"][-1] + 5 == pytest.approx(5e-4, abs=1e-6)
    table = dnf.run_experiment(slow, dnf.Experiment([dnf.Phase(500, measure="u")], 200, keep=["u"]))
    assert table["u"].iloc[-1] + 5 == pytest.approx(-np.expm1(-0.01), rel=0.01)


def test_a_slow_node_moves_in_short_runs_too():
    fast, slow = (leaky_node(amplitude=1).set({"u.tau": tau}) for tau in (10, 1e7))
    dnf.simulate(fast, 1000, measure="u")  # whose plan must not serve the slow one
    assert dnf.simulate(slow, 1000, measure="u")["u"] + 5 == pytest.approx(1e-4, abs=1e-6)
    assert dnf.sweep(fast, {"u.tau": [1e7]}, 1000)["u"].item() + 5 == pytest.approx(1e-4, abs=1e-6)


def test_adaptive_looks_heed_what_a_phase_sets_and_any_duration():
    phase = dnf.Phase(100, {"u.tau": "tau"}, until="u", name="rt")
    table = dnf.run_experiment(leaky_node(amplitude=10), dnf.Experiment([phase], {"tau": [0.02, 0.2]}, solver="tsit5"))
    np.testing.assert_allclose(table["rt"], np.log(2) * table["tau"], atol=1e-3)
    run = dnf.simulate(leaky_node(amplitude=10), 2.5, solver="tsit5", measure={"top": dnf.RunningMax("u")})
    assert run["top"] == pytest.approx(5 - 10 * np.exp(-0.25), abs=1e-4)
