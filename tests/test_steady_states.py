"""Steady states and their eigenvalues."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import scipy

import dnfsim as dnf
from tests.steady import bump, delayed_node, node, oscillator

pytestmark = pytest.mark.usefixtures("quick_xla")


def sigmoid(u):
    return scipy.special.expit(4 * u)


@pytest.mark.parametrize(("guess", "bracket"), [(-4.0, (-4, -1)), (0.1, (-0.5, 0.5)), (5.0, (1, 5))])
def test_a_bistable_nodes_three_states_and_eigenvalues(guess, bracket):
    exact = scipy.optimize.brentq(lambda u: -u - 5 + 2.2 + 6 * sigmoid(u), *bracket, xtol=1e-14)
    found = dnf.steady_state(node(2.2), start=dnf.Snapshot({"u": guess}))
    eigenvalue = (-1 + 24 * sigmoid(exact) * sigmoid(-exact)) / 10
    assert (float(found.state["u"]), *found.eigenvalues.tolist()) == pytest.approx((exact, eigenvalue), rel=1e-6)
    assert found.stable == (eigenvalue < 0)
    assert repr(found).startswith("Stable" if found.stable else "Unstable")


def test_it_is_where_a_run_goes_and_the_inputs_are_those_at_the_end():
    model = node(0).set({"s.amplitude": dnf.Schedule([0, 10, 60], [0, 5, 2], stepwise=True)})
    final = dnf.simulate(model, 400).final
    assert dnf.steady_state(model).state["u"] == pytest.approx(float(final.state["u"]), abs=1e-5)
    assert final.state["u"] > 2.9
    assert dnf.steady_state(model, time=5).state["u"] == pytest.approx(-5)
    during = dnf.steady_state(model, start=dnf.simulate(model, 50).final)
    assert (float(during.state["u"]), float(during.time)) == pytest.approx((6, 50))
    assert dnf.simulate(model, 5, start=during)["u"] == pytest.approx(6)


def test_a_bump_on_a_ring_is_stable_though_it_can_shift(x64):
    for position in (6.0, 3.337):
        found = dnf.steady_state(bump(200, 4).set({"cue.position": position}))
        assert found.stable
        assert found.neutral.tolist() == [True] + [False] * 5
        assert abs(found.eigenvalues[0]) < 1e-6 < 1e-2 < -found.eigenvalues[1].real
        slope = np.gradient(found.state["u"])
        assert abs(found.modes["u"][0] @ slope) > 0.999 * np.linalg.norm(slope)
        run = dnf.simulate(bump(200, 4), 0, start=found, measure={"at": dnf.PeakPosition("u")})
        assert run["at"] == pytest.approx(position, abs=0.04)


def test_gradients_of_a_bump_and_its_eigenvalue_are_those_of_finite_differences(x64):
    model, paths = bump(60, 2), ["u.resting_level", "u.kernel.excitation", "u.kernel.inhibition_width", "u.tau"]

    def both(values):
        found = dnf.steady_state(model.set(dict(zip(paths, values, strict=True))))
        return jnp.stack([found.state["u"].max(), found.eigenvalues[1].real])

    values = np.array([model.get(path) for path in paths])
    differences = np.array([(both(values + step) - both(values - step)) / 2e-4 for step in 1e-4 * np.eye(4)])
    assert pytest.approx(differences, rel=1e-5, abs=1e-8) == jax.jit(jax.jacrev(both))(values).T
    assert np.abs(differences[:3]).min() > 1e-4


def test_a_large_field_has_the_eigenvalues_of_its_whole_jacobian(x64):
    axes = [dnf.Axis(name, 26, circular=True) for name in "yx"]
    field = dnf.Field(axes, kernel=dnf.GaussKernel(2, 6, global_inhibition=0.02), beta=2)
    model = dnf.Network({"s": dnf.GaussInput(axes, 13, 3, 7), "u": field}, {"c": dnf.Connection("s", "u")})
    found, offsets = dnf.steady_state(model), (np.arange(26) + 13) % 26 - 13
    taps = scipy.linalg.circulant(np.exp(-(offsets**2) / 8) / np.exp(-(offsets**2) / 8).sum())
    weights, u = 6 * np.kron(taps, taps) - 0.02, np.ravel(found.state["u"])
    output, drive = scipy.special.expit(2 * u), 7 * np.exp(-((np.indices((26, 26)) - 13) ** 2).sum(0) / 18).ravel()
    assert u == pytest.approx(-5 + drive + weights @ output, abs=1e-9)
    jacobian = (weights * 2 * output * (1 - output) - np.eye(26**2)) / 10
    assert found.eigenvalues == pytest.approx(np.sort(np.linalg.eigvals(jacobian).real)[::-1][:6], abs=1e-8)
    modes = np.asarray(found.modes["u"]).reshape(6, -1)
    assert modes @ jacobian.T == pytest.approx(np.asarray(found.eigenvalues)[:, None] * modes, abs=1e-7)


def test_an_oscillator_has_an_unstable_state_with_complex_eigenvalues():
    found = dnf.steady_state(oscillator(40))
    assert not found.stable
    assert found.eigenvalues[0] == pytest.approx(max(np.roots([1, -0.1 + 1 / 40, 7 / 400]), key=np.imag), rel=1e-5)


@pytest.mark.parametrize("delay", [0.2, 7.3, 25.0])
def test_a_delayed_node_has_lamberts_roots(delay):
    found = dnf.steady_state(delayed_node(delay), modes=2)
    roots = [scipy.special.lambertw(-0.2 * delay * np.exp(delay / 10), k) / delay - 0.1 for k in (0, -1)]
    assert found.eigenvalues == pytest.approx(np.array(roots[: len(found.eigenvalues)]), rel=1e-5)
    assert found.stable == (delay < 12)


def test_memories_that_stand_still_are_held_and_others_settle():
    x = dnf.Axis("x", 9)
    parts = {"s": dnf.GaussInput(x, 4, 1, 0), "u": dnf.Field(x, noise=dnf.Noise(1)), "trace": dnf.MemoryTrace(x)}
    links = {"a": dnf.Connection("s", "u"), "b": dnf.Connection("u", "trace"), "c": dnf.Connection("trace", "u")}
    model = dnf.Network(parts, links).having_learned(dnf.Snapshot({"trace": np.full(9, 0.5)}))
    assert dnf.steady_state(model).state["u"] == pytest.approx(-4.5)
    driven = model.set({"s.amplitude": 8})
    long = dnf.simulate(driven.set({"u.noise.strength": 0}), 20_000, measure="trace")["trace"]
    assert dnf.steady_state(driven).state["trace"] == pytest.approx(np.asarray(long), abs=1e-5)


def test_a_hand_goes_round_the_ring_to_a_peak_and_stays_put_without_one():
    x = dnf.Axis("x", 36, circular=True, bounds=(0, 360))
    parts = {"s": dnf.GaussInput(x, 300, 20, 8), "u": dnf.Field(x), "hand": dnf.Attractor(x, 0.002, 10)}
    model = dnf.Network(parts, {"a": dnf.Connection("s", "u"), "b": dnf.Connection("u", "hand")})
    assert dnf.steady_state(model).state["hand"] == pytest.approx(300)
    assert dnf.steady_state(model.set({"s.amplitude": 0})).state["hand"] == pytest.approx(10)


def test_a_run_is_left_to_settle_even_beside_an_unstable_state():
    beside = dnf.simulate(node(2), 1, start=dnf.Snapshot({"u": 0.01})).final
    assert dnf.steady_state(node(2), start=beside).state["u"] == pytest.approx(3, abs=1e-4)
    with pytest.raises(dnf.ModelError, match="no times"):
        dnf.simulate(node(9), 1, solver="steady", measure={"rt": dnf.ThresholdTime("u")})


def test_a_delayed_field_has_its_uniform_modes_roots():
    link = dnf.Connection("u/state", "u", -2, kernel=dnf.GaussKernel(3), delay=13)
    found = dnf.steady_state(dnf.Network({"u": dnf.Field(dnf.Axis("x", 50, circular=True))}, {"c": link}))
    assert complex(found.eigenvalues[0]) == pytest.approx(scipy.special.lambertw(-2.6 * np.exp(1.3)) / 13 - 0.1)
    assert not found.stable


def test_the_solver_sweeps_and_fits_steady_states():
    inputs = np.array([0, 3.9, 4.0, 6])
    found = dnf.sweep(node(0), {"s.amplitude": inputs}, 1, solver="steady", progress=False)["u"].values
    assert found == pytest.approx(-5 + inputs + 6 * sigmoid(found), abs=1e-4)
    assert (found > 0).tolist() == [False, False, True, True]
    target = dnf.Observations({"u": found[[0, 3]]}, 1, conditions={"s.amplitude": inputs[[0, 3]]}, solver="steady")
    free = {"u.resting_level": (-5.5, -4), "u.self_excitation": (3, 7)}
    result = dnf.fit(node(0).set(dict.fromkeys(free, 4)), target, free, starts=1, errors=False, progress=False)
    assert result.estimates == pytest.approx({"u.resting_level": -5, "u.self_excitation": 6}, abs=0.01)


def test_a_large_sweep_of_steady_states_ends():
    """Batches of matrices this large, solved on every core at once, can leave XLA's threads waiting for each other."""
    grid = {"u.resting_level": np.linspace(-2, -1, 256)}
    found = dnf.sweep(bump(100, 2), grid, 60, solver="steady", measure="max:u", progress=False)
    assert (found["max:u"].diff("u.resting_level") > 0).all()


class Drift(dnf.Flow):
    speed: dnf.Parameter = dnf.parameter()

    def initial_state(self):
        return {"x": jnp.ones(())}

    def rate(self, now):
        return {"x": jnp.asarray(self.speed)}


@pytest.mark.parametrize(
    ("model", "message"),
    [(Drift(1), "No steady state was found: 'x'"), (Drift(0), "Jacobian is singular: 'x'"), (dnf.Node(), "Network")],
)
def test_mistakes(model, message):
    with pytest.raises(dnf.ModelError, match=message):
        dnf.steady_state(model)
