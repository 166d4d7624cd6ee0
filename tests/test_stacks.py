"""Like parts, stacked, against the same parts one by one."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import xarray as xr

import dnfsim as dnf
from benchmarks import models
from dnfsim.core import stacks
from dnfsim.engine import programs, tracing

X, UNITS = dnf.Axis("x", 15), dnf.Axis("unit", 4)


class Echo(dnf.Part):
    """A user's own, which answers at once and derives a function."""

    def derive(self, varied):
        return lambda values: 0.5 * values

    def output(self, now):
        return now.derived(now.input()) + 0.1 * jax.random.normal(now.key, self.shape)


def random_network(seed):
    rng = np.random.default_rng(seed)
    makers = {
        "cue": lambda: dnf.GaussInput(X, rng.uniform(0, 15), 2, rng.uniform(4, 8), onset=rng.uniform(0, 3)),
        "u": lambda: dnf.Field(
            X, tau=rng.uniform(3, 9), kernel=dnf.GaussKernel(rng.uniform(1, 3), 3), noise=dnf.Noise(rng.random(), 1.0)
        ),
        "node": lambda: dnf.Node(resting_level=rng.normal(), self_excitation=rng.random()),
        "pool": lambda: dnf.Pool(
            UNITS, inhibition=rng.random() / 9, noise=0.02, rule="grossberg", maximum=rng.random()
        ),
        "trace": lambda: dnf.MemoryTrace(X, tau_build=rng.uniform(5, 9)),
        "rate": lambda: dnf.PlaceToRate(X),
        "echo": lambda: Echo(X),
    }
    parts = {f"{kind}{i}": make() for kind, make in makers.items() for i in range(rng.integers(4, 7))}
    ways = [
        ("cue", "u", dict),
        ("u", "u", lambda: {"kernel": dnf.GaussKernel(rng.uniform(1, 3))}),
        ("u", "u", lambda: {"gate": f"node{rng.integers(4)}"}),
        ("u", "node", dict),
        ("node", "u", dict),
        ("u", "pool", lambda: {"weights": rng.normal(size=(15, 4)) / 9}),
        ("u", "trace", dict),
        ("trace", "rate", dict),
        ("rate", "node", dict),
        ("cue", "echo", dict),
        ("echo", "u", dict),
    ]
    links = [
        dnf.Connection(f"{source}{rng.integers(4)}", f"{target}{rng.integers(4)}", rng.uniform(0.1, 1), **more())
        for source, target, more in ways
        for _ in range(rng.integers(3, 8))
    ]
    return dnf.Network(
        dict(rng.permutation(np.array(list(parts.items()), object))), {f"c{i}": c for i, c in enumerate(links)}
    )


@pytest.fixture(autouse=True)
def small_stacks(monkeypatch):
    monkeypatch.setattr(stacks, "_FEWEST", 4)


@pytest.fixture
def both_ways(monkeypatch):
    def results(call):
        for fewest in (stacks._FEWEST, 10**6):
            monkeypatch.setattr(stacks, "_FEWEST", fewest)
            monkeypatch.setattr(programs, "_kept", type(programs._kept)())
            tracing._closed.cache_clear()
            yield call()
        tracing._closed.cache_clear()

    return lambda call: list(results(call))


@pytest.mark.parametrize(("seed", "solver"), [(0, "euler"), (1, "heun")])
def test_stacking_changes_no_signal_no_noise_and_no_gradient(x64, both_ways, seed, solver):
    model = random_network(seed)
    assert sum(len(stack.names) > 1 for stack in jax.eval_shape(lambda: _stacks(model))) >= 8
    options = {"record": [*model.parts, "c0", "c9", "u1/input"], "solver": solver, "sensitivities": ["u2.tau"]}
    stacked, apart = both_ways(lambda: dnf.sweep(model, {"u0.kernel.width": [1, 2]}, 4, **options))
    assert (stacked["status"] == "ok").all() and stacked["d(u2)/d(u2.tau)"].any()
    xr.testing.assert_allclose(stacked, apart, rtol=1e-9, atol=1e-11)


def _stacks(model):
    return [stacks.Stack(stack.names, None) for stack in model.derive(frozenset()).values()]


def chain(count):
    parts = {
        f"u{i}": dnf.Field(X, tau=5.0 + i, kernel=dnf.GaussKernel(2.5, 9), resting_level=0.1) for i in range(count)
    }
    return dnf.Network(parts, {f"c{i}": dnf.Connection(f"u{i}", f"u{i + 1}", 0.3) for i in range(count - 1)})


def test_a_program_does_not_grow_with_the_like_fields():
    def size(count):
        return programs._equations(jax.make_jaxpr(lambda: dnf.simulate(chain(count), 9, measure="u3"))())

    assert size(50) < 1.2 * size(5)


def test_a_stack_goes_on_from_a_snapshot_and_keeps_its_names():
    model = chain(6)
    whole, half = (dnf.simulate(model, duration) for duration in (8, 4))
    assert sorted(half.final.state) == sorted(model.parts)
    np.testing.assert_allclose(dnf.simulate(model, 4, start=half.final)["u5"], whole["u5"][4:], atol=1e-5)
    np.testing.assert_allclose(
        dnf.simulate(model, 8, solver="tsit5")["u5"], dnf.simulate(model, 8, dt=0.01)["u5"][::100], atol=0.02
    )


def test_a_survey_serves_the_narrowest_kernel_of_a_stack(monkeypatch):
    x = dnf.Axis("x", 101, circular=True)
    fields = {
        f"u{i}": dnf.Field(x, kernel=dnf.GaussKernel(w, 9), noise=dnf.Noise(3)) for i, w in enumerate([9, 8, 3, 7])
    }
    model = dnf.Network(fields).set({f"{name}.resting_level": 0 for name in fields})
    assert [own.tolist() for own in stacks.needs_of(model.derive(frozenset())).values()] == [[32]]
    plain = dnf.sweep(model, {}, 20, repeats=2)
    monkeypatch.setattr("dnfsim.sweeping.survey._LEAST_WORK", 0)
    tuned = dnf.sweep(model, {}, 20, repeats=2)
    assert 0 < abs(tuned["u2"] - plain["u2"]).max() < 1e-4


def test_wolves_has_far_fewer_stacks_than_elements(shared):
    model = dnf.load(models.WOLVES)
    assert len(model._levels(model.wiring(), frozenset())) < len(model.elements) / 2


@pytest.mark.parametrize(
    ("make", "values", "noisy"),
    [
        (lambda: chain(2), {"u0.tau": [1, 2]}, False),
        (lambda: dnf.Network({"u": dnf.Node(noise=dnf.Noise(1.0))}), {}, True),
        (lambda: dnf.Network({"u": dnf.Node(noise=dnf.Noise(0.0))}), {"u.noise.strength": [0, 0]}, False),
        (lambda: dnf.Network({"u": dnf.Node(noise=dnf.Noise(0.0))}), {"u.noise.strength": [0, 2]}, True),
        (lambda: dnf.Network({"u": dnf.Field(X), "echo": Echo(X)}), {}, True),
        (lambda: dnf.trace(dnf.Lexicon(["bas"]), "-bas-"), {}, False),
        (lambda: dnf.trace(dnf.Lexicon(["bas"]), "-bas-"), {"noise_sd": [0, 1]}, True),
        (lambda: dnf.letter_word_model("CAT", ["cat"]), {}, False),
        (lambda: dnf.letter_word_model("CAT", ["cat"]), {"display.visibility[0]": [0.5]}, True),
        (lambda: dnf.GibbsSampler(dnf.multinomial_letters("O*", ["ok", "or"])), {}, True),
        (lambda: dnf.shortlist_b(["bar", "ba"], "bar"), {}, False),
    ],
)
def test_a_model_says_whether_it_is_noisy(make, values, noisy):
    assert make().is_noisy(values) is noisy


def test_a_gain_of_0_has_its_gradient_and_the_same_value_under_it():
    def level(sd):
        return jnp.sum(
            dnf.simulate(dnf.Network({"p": dnf.Pool(UNITS, noise=0.0, bias=0.1)}).set({"p.noise": sd}), 3)["p"]
        )

    value, slope = jax.value_and_grad(level)(0.0)
    assert (
        value == level(0.0) and slope == pytest.approx(float(level(1e-3) - value) / 1e-3, rel=0.02) and abs(slope) > 0.1
    )
