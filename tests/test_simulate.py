import jax
import jax.numpy as jnp
import numpy as np
import pytest

import dnfsim as dnf
from tests.models import Autoregression, X, leaky_node, runaway, small_field


@pytest.mark.parametrize("steps", [0, 1, 2, 7, 36, 53])
def test_every_step_is_recorded_for_any_number_of_steps(steps):
    run = dnf.simulate(leaky_node(amplitude=2.0), steps)
    np.testing.assert_allclose(run["u"], -3 - 2 * 0.9 ** np.arange(steps + 1), rtol=1e-6)
    np.testing.assert_array_equal(run.times, np.arange(steps + 1))


def test_chosen_times_come_back_as_they_were_listed():
    whole = dnf.simulate(small_field(), 20, dt=0.5)["u"]
    run = dnf.simulate(small_field(), 20, dt=0.5, record=["u", "u/output", "u/input", "max:u"], times=[7.5, 0, 13, 7.5])
    np.testing.assert_allclose(run["u"], whole[np.array([15, 0, 26, 15])], atol=1e-5)
    np.testing.assert_allclose(run["u/output"], jax.nn.sigmoid(4 * run["u"]), atol=1e-6)
    np.testing.assert_allclose(run["max:u"], run["u"].max(1))
    assert run["u/input"][0, 10] == pytest.approx(6 * np.exp(-0.5 * 0.1**2))


def test_running_measures_equal_those_of_the_whole_recording():
    model = small_field(noise=dnf.Noise(2.0))
    measures = {"max": dnf.RunningMax("u"), "min": dnf.RunningMin("u"), "mean": dnf.RunningMean("u"), "end": "u"}
    run = dnf.simulate(model, 47, record="u", measure=measures | {"gap": lambda view: view["u"][10] - view["u"][0]})
    u = np.asarray(run["u"])
    expected = {"max": u.max(0), "min": u.min(0), "mean": np.trapezoid(u, axis=0) / 47, "end": u[-1]}
    for name, value in (expected | {"gap": u[-1, 10] - u[-1, 0]}).items():
        np.testing.assert_allclose(run[name], value, atol=1e-5)


def test_two_halves_equal_a_whole_run_with_noise_and_timed_input():
    model = small_field(noise=dnf.Noise(1.0)).set({"cue.onset": 5, "cue.offset": 25})
    first = dnf.simulate(model, 15, seed=3)
    second = dnf.simulate(model, 15, seed=3, start=first.final)
    np.testing.assert_allclose(second["u"], dnf.simulate(model, 30, seed=3)["u"][15:], atol=1e-5)
    assert (second.times[0], second.final.time, second.final.step) == (15, 30, 30)


@pytest.mark.parametrize("solver", ["euler", "heun", "tsit5"])
@pytest.mark.parametrize("double", [False, True])
def test_under_a_users_jit_vmap_and_grad(solver, double):
    def final(amplitude):
        return dnf.simulate(leaky_node().set({"s.amplitude": amplitude}), 5, dt=0.01, solver=solver, measure="u")["u"]

    with jax.enable_x64(double):
        values, slopes = jax.jit(jax.vmap(jax.value_and_grad(final)))(jnp.array([1.0, 2.0]))
    assert values.dtype == slopes.dtype == (np.float64 if double else np.float32)
    np.testing.assert_allclose(slopes, 1 - np.exp(-0.5), rtol=1e-3)
    np.testing.assert_allclose(values, -5 + np.array([1, 2]) * (1 - np.exp(-0.5)), rtol=1e-4)


def test_a_model_is_itself_an_argument_of_grad_and_can_be_built_inside_it():
    gradient = jax.grad(lambda model: dnf.simulate(model, 10, measure="u")["u"])(leaky_node())
    built = jax.jit(jax.grad(lambda a: dnf.simulate(leaky_node(amplitude=a), 10, measure="u")["u"]))(1.0)
    assert gradient.get("s.amplitude") == pytest.approx(1 - 0.9**10) == built


def test_discrete_models_run_sweep_and_fit_through_the_same_loop():
    run = dnf.simulate(Autoregression(), 10)
    np.testing.assert_allclose(run["y"][:, 0], 0.9 ** np.arange(11), rtol=1e-6)
    assert run["count"].tolist() == list(range(11))
    noisy = dnf.sweep(Autoregression(noise=1.0), {"gain": [0.0, 0.8]}, 40, repeats=3000)
    np.testing.assert_allclose(noisy["y"].var(["repeat", "y_0"]), [1, 1 / (1 - 0.64)], rtol=0.06)
    result = dnf.fit(Autoregression(), dnf.Observations({"mean:y": 0.5**3}, 3), {"gain": (0, 1)}, steps=60)
    assert result.estimates["gain"] == pytest.approx(0.5, abs=1e-3)


def test_new_values_compile_nothing(compilations):
    def work(value, seed):
        model = small_field(noise=dnf.Noise(value / 10), tau=5 * value).set({"u.kernel.excitation_width": value})
        run = dnf.simulate(model, 12, times=[value, 11], seed=seed)
        dnf.simulate(model, 12, times=[value, 11], start=run.final)
        dnf.sweep(model, {"cue.width": [value, 4, 5]}, 12, chunk_size=2, seed=seed)
        dnf.fit(model, dnf.Observations({"max:u": value}, 12, seed=seed), {"u.beta": (1, 4 + value)}, steps=4)
        return np.asarray(run["u"])

    first = work(2, 0)
    assert compilations
    compilations.clear()
    assert abs(work(3.0, 1) - first).max() > 0.01
    assert not compilations


@pytest.mark.parametrize(
    "keep", [{"measure": {"m": dnf.RunningMean("u")}}, {"record": {"m": "u"}, "times": range(0, 400, 10)}]
)
def test_the_memory_of_a_gradient_grows_as_the_square_root_of_the_steps(keep):
    keep = keep | ({"times": list(keep["times"])} if "times" in keep else {})

    def memory(steps):
        gradient = jax.grad(lambda model: (dnf.simulate(model, steps, **keep)["m"] ** 2).sum())
        return jax.jit(gradient).lower(small_field(noise=dnf.Noise(0.1))).compile().memory_analysis().temp_size_in_bytes

    assert memory(1_000_003) < 10.5 * memory(10_000)
    assert memory(1_000_003) < 20 * 1000 * X.size * 4  # twenty states for each of the 1,000 blocks


def test_divergence_is_flagged_even_while_the_numbers_are_finite(x64):
    statuses = [dnf.simulate(runaway().set({"u.self_excitation": c}), 100).status for c in (0.5, 2.0, 1e9)]
    assert statuses == [dnf.Status.OK, dnf.Status.DIVERGED, dnf.Status.DIVERGED]


def test_a_bad_value_that_is_traced_is_flagged_and_gives_no_numbers():
    runs = jax.vmap(lambda tau: dnf.simulate(leaky_node().set({"u.tau": tau}), 3, measure="u"))(
        jnp.array([10, 0.7, -4])
    )
    assert runs.status.tolist() == [dnf.Status.OK, dnf.Status.INVALID, dnf.Status.INVALID]
    assert np.isnan(runs["u"]).tolist() == [False, True, True]


def test_labelled_results_carry_axes_and_units():
    f = dnf.Axis("f", 5, bounds=(100, 500), unit="Hz")
    data = dnf.to_xarray(dnf.simulate(dnf.Network({"u": dnf.Field(f)}), 4, dt=2))
    assert data["u"].dims == ("time", "f")
    assert data["time"].values.tolist() == [0, 2, 4]
    assert (data["f"].values.tolist(), data["f"].units, data["status"]) == ([100, 200, 300, 400, 500], "Hz", "ok")


def test_one_model_and_request_serve_both_precisions_in_turn():
    model, kept = small_field(resting_level=np.full(31, -5.0)), []
    for precise in (False, True, False):
        with jax.enable_x64(precise):
            kept.append(jax.jit(lambda tau: dnf.simulate(model.set({"u.tau": tau}), 3, measure="max:u")["max:u"]))
            results = [kept[-1](10.0), dnf.simulate(model, 3, measure="max:u")["max:u"]]
            results.append(dnf.sweep(model, {}, 3)["u"].max())
            assert {np.asarray(each).dtype.name for each in results} == {"float64" if precise else "float32"}
            np.testing.assert_allclose(np.array(results), float(results[0]), atol=1e-5)
