import jax
import numpy as np
import pytest
from scipy import stats

import dnfsim as dnf
from dnfsim.core import random
from tests.models import X, chain, small_field


@pytest.mark.parametrize("solver", ["euler", "heun"])
@pytest.mark.parametrize("dt", [1.0, 0.25, 0.05])
def test_variance_at_rest_does_not_depend_on_the_step(solver, dt):
    q, tau = 2.0, 10.0
    model = dnf.Network({"u": dnf.Field(dnf.Axis("x", 40_000), tau=tau, noise=dnf.Noise(q))})
    u = np.asarray(dnf.simulate(model, 50, dt=dt, solver=solver, measure="u")["u"])
    # Euler-Maruyama's own stationary variance is known too; Heun's is the true one to second order.
    expected = q**2 / (2 * tau - (dt if solver == "euler" else 0))
    assert u.var() == pytest.approx(expected, rel=0.025)  # 3.5 standard errors
    assert u.mean() == pytest.approx(-5, abs=0.01)
    assert abs(np.corrcoef(u[1:], u[:-1])[0, 1]) < 0.02


@pytest.mark.parametrize("circular", [True, False])
def test_correlated_noise_has_the_stated_variance_and_correlation(circular):
    axes = [dnf.Axis("copy", 20_000), dnf.Axis("x", 40, circular, bounds=(0, 20))]
    model = dnf.Network({"u": dnf.Field(axes, tau=1.0, noise=dnf.Noise(3.0, width=1.0, over="x"))})
    u = np.asarray(dnf.simulate(model, 1, measure="u")["u"])
    np.testing.assert_allclose(u.var(0), 9.0, rtol=0.04)
    np.testing.assert_allclose(
        np.corrcoef(u.T)[20, 20:28], np.exp(-((axes[1].spacing * np.arange(8)) ** 2) / 4), atol=0.025
    )
    assert (np.corrcoef(u.T)[0, -1] > 0.5) == circular
    assert abs(np.corrcoef(u[1:, 5], u[:-1, 5])[0, 1]) < 0.03


def test_noise_follows_the_seed_and_the_parts_name():
    model = small_field(noise=dnf.Noise(1.0))
    first, again, other = (dnf.simulate(model, 20, seed=seed)["u"] for seed in (1, 1, 2))
    np.testing.assert_array_equal(first, again)
    assert abs(first - other).max() > 0.1
    twins = dnf.Network(model.parts | {name: dnf.Field(X, noise=dnf.Noise(1.0)) for name in "ab"}, model.connections)
    run = dnf.simulate(twins, 20, seed=1)
    np.testing.assert_allclose(run["u"], first, atol=1e-5)
    assert abs(run["a"] - run["b"]).max() > 0.1


def test_our_generator_gives_jaxs_bits_and_the_same_draws_in_both_precisions():
    key = jax.random.key(7)
    np.testing.assert_array_equal(random.random_bits(key, 1001), jax.random.bits(key, (1001,), np.uint32))
    single = np.asarray(random.normal(key, (100_000,)))
    with jax.enable_x64():
        np.testing.assert_allclose(random.normal(key, (100_000,)), single, atol=1e-4)
    assert stats.kstest(single, "norm").pvalue > 0.01


def test_how_fast_a_peak_diffuses_on_four_times_the_sites():
    def variances(size):
        x = dnf.Axis("x", size, circular=True, bounds=(0, 30))
        field = dnf.Field(x, beta=1.0, kernel=dnf.GaussKernel(3, 25, 0.6), noise=dnf.Noise(1.0, width=0.0))
        noises = dnf.Paired({"u.noise.strength": [1, x.spacing**-0.5, 1], "u.noise.width": [0, 0, 2]})
        start = dnf.Snapshot({"u": 15 * np.exp(-((x.sites - 15) ** 2) / 50) - 8})
        runs = dnf.sweep(chain(u=field), noises, 100, start=start, measure={"at": dnf.PeakPosition("u")}, repeats=1500)
        return runs["at"].var("repeat")

    np.testing.assert_allclose(variances(180) / variances(45), [0.25, 1, 1], rtol=0.15)  # 3 standard errors
