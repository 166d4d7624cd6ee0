"""A program, a store or a checkpoint serves only the request that it was made for."""

import functools
import gc
import os
import subprocess
import sys
import types
import weakref

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest
from scipy.interpolate import interp1d

import dnfsim as dnf
from dnfsim.engine.packing import pack
from tests.models import chain, leaky_node, small_field


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def hiding_places():
    """Pairs of functions: one reads a gain, and the other changes it."""
    curve, series = interp1d([0, 1], [1.0, 1.0]), pd.Series([1.0, 10.0], ["gain", "other"])
    space, array = types.SimpleNamespace(w=np.ones(2000)), np.ones(2000, np.float32)
    yield lambda: float(curve(0.5)), lambda: curve.y.fill(10) or curve._y.fill(10)
    yield lambda: series["gain"], lambda: setattr(series, "index", ["other", "gain"])
    yield lambda: space.w[1000], lambda: space.w.put(1000, 10)
    yield lambda: (jnp.ones(2000) * array).max(), lambda: array.put(1000, 10)


class Scaled(dnf.Part):
    gain: object = eqx.field(static=True)

    def output(self, now):
        return self.gain() * jnp.ones(())


@pytest.mark.parametrize("place", range(4))
@pytest.mark.parametrize("where", ["measure", "part"])
def test_a_value_that_changes_anywhere_is_seen(place, where):
    gain, change = list(hiding_places())[place]
    if where == "part":
        model, measure = chain(s=Scaled((), gain), u=dnf.Node(tau=1, resting_level=0)), "u"
    else:
        model = chain(s=dnf.Boost(1), u=dnf.Node(tau=1, resting_level=0))
        measure = {"u": functools.wraps(abs)(lambda view: gain() * view["u"])}
    experiment = dnf.Experiment([dnf.Phase(2, measure=measure)])

    def results():
        def one(level):
            return dnf.simulate(model.set({"u.resting_level": level}), 2, measure=measure)["u"]

        swept = dnf.sweep(model, {"u.tau": [1]}, 2, measure=measure)
        found = [one(0.0), jax.vmap(one)(jnp.zeros(1)), swept["u"], experiment.outcome(model)["u"]]
        return [np.asarray(each).item() for each in (*found, dnf.run_experiment(model, experiment)["u"])]

    def stored():
        return dnf.sweep(model, {"u.tau": [1]}, 2, measure=measure, store="s.zarr")["u"].item()

    assert results() == [1] * 5 and stored() == stored() == 1
    change()
    assert results() == [10] * 5
    with pytest.raises(dnf.DnfsimError, match="another model"):
        stored()


def test_a_store_knows_which_measure_is_which():
    def stored(last):
        measure = {"a": dnf.RunningMax("u"), "b": dnf.RunningMin("u"), "c": last("u")}
        return dnf.sweep(leaky_node(amplitude=6), {"u.tau": [5]}, 50, measure=measure, store="s.zarr")

    stored(dnf.RunningMax)
    with pytest.raises(dnf.DnfsimError, match="another model"):
        stored(dnf.RunningMin)


def test_a_changed_derivative_rule_is_seen():
    slope = [1.0]
    step = jax.custom_jvp(lambda x: jnp.heaviside(x, 0.0))
    step.defjvps(lambda tangent, *_: slope[0] * tangent)

    def output(level):
        return dnf.simulate(leaky_node().set({"u.resting_level": level}), 1, measure={"y": lambda v: step(v["u"])})["y"]

    assert jax.grad(output)(1.0) == 1
    slope[0] = 10.0
    assert jax.grad(output)(1.0) == 10


def test_python_that_is_called_during_a_run_is_never_taken_on_trust():
    def measure(gain):
        like = jax.ShapeDtypeStruct((), jnp.float32)
        return {"y": lambda v: jax.pure_callback(lambda u: np.float32(gain), like, v["u"], vmap_method="sequential")}

    assert [dnf.simulate(leaky_node(), 1, measure=measure(gain))["y"] for gain in (1, 10)] == [1, 10]
    assert dnf.sweep(leaky_node(), {}, 1, measure=measure(1), store="s.zarr")["y"] == 1
    with pytest.raises(dnf.DnfsimError, match="call back into Python"):
        dnf.sweep(leaky_node(), {}, 1, measure=measure(10), store="s.zarr")


@pytest.mark.parametrize("changed", ["loss", "prior"])
def test_a_checkpoint_sees_what_a_loss_or_prior_reads(changed):
    wanted = types.SimpleNamespace(loss=8.0, prior=8.0)

    def fit():
        free = {"u.tau": dnf.Free(5, 20, prior=lambda tau: -((tau - wanted.prior) ** 2))}
        return dnf.fit(leaky_node(), lambda m: (m.get("u.tau") - wanted.loss) ** 2, free, starts=1, checkpoint="c.npz")

    assert fit().estimates == fit().estimates
    setattr(wanted, changed, 12.0)  # the loss at the start, 10, is as before
    with pytest.raises(dnf.DnfsimError, match="another model"):
        fit()


@pytest.mark.parametrize("solver", ["euler", "tsit5"])
def test_a_new_function_that_does_the_same_compiles_nothing_and_is_not_kept(solver, compilations):
    def run():
        def middle(view):
            return view["u"][10]

        dnf.simulate(small_field(), 10, measure={"y": dnf.RunningMax(middle)}, solver=solver)
        return weakref.ref(middle)

    run()
    compilations.clear()
    functions = [run() for _ in range(3 if solver == "tsit5" else 10)]
    gc.collect()
    assert not compilations
    assert solver == "tsit5" or not any(each() for each in functions)


def test_built_in_models_are_not_traced_again():
    models = [small_field(), dnf.trace(input="-bark-"), dnf.letter_word_model("WORK"), dnf.iac()]
    assert all(pack(model).layout.is_closed for model in models)
    assert not pack(Scaled((), abs)).layout.is_closed


def test_a_store_resumes_in_another_process():
    script = """
import dnfsim as dnf
from dnfsim.models.standard import ring
grid = {"u.tau": [5, 9], "u.beta": [2], "u.kernel.excitation": [3], "u.resting_level": [-5]}
for solver in ("euler", "tsit5"):
    measure = {"top": dnf.RunningMax("max:u"), "own": lambda view: view["u"][3], "at": dnf.PeakPosition("u")}
    print(dnf.sweep(ring(), grid, 9, measure=measure, solver=solver, store=f"{solver}.zarr").attrs["backend"])
"""
    printed = [
        subprocess.check_output([sys.executable, "-c", script], env=os.environ | {"PYTHONHASHSEED": seed}).split()
        for seed in "12"
    ]
    assert printed == [[b"fused", b"xla"], [b"none", b"none"]]


def test_numpys_random_numbers_are_refused_in_a_part():
    class Shaky(dnf.Part):
        def output(self, now):
            return np.random.default_rng().normal(size=self.shape)

    for axes in ((), dnf.Axis("x", 3)):
        with pytest.raises(dnf.ModelError, match="outside JAX"):
            dnf.Network({"s": Shaky(axes)})


def test_arrivals_keep_their_declared_order():
    class First(dnf.Part):
        def output(self, now):
            return now.arrivals()[0]

    parts = {"one": dnf.Boost(1), "two": dnf.Boost(2), "first": First(())}
    for names in ("za", "az"):
        links = {name: dnf.Connection({"z": "two", "a": "one"}[name], "first") for name in names}
        dnf.save(dnf.Network(parts, links).set({"a.strength": 1}), "m.dnf")
        model = dnf.load("m.dnf", classes=[First])
        assert dnf.simulate(model, 1, measure="first")["first"] == {"za": 2, "az": 1}[names]


def test_numpys_random_numbers_are_refused_in_a_function():
    draw = np.random.default_rng(0).normal
    with pytest.raises(dnf.ModelError, match="outside JAX"):
        dnf.simulate(leaky_node(), 1, measure={"y": lambda view: view["u"] + draw()})
    with pytest.raises(dnf.ModelError, match="outside JAX"):
        dnf.run_experiment(leaky_node(), dnf.Experiment([dnf.Phase(1, {"s.amplitude": lambda _: draw()})]))


def test_the_time_at_which_a_function_says_yes():
    measure = {
        "yes": dnf.ThresholdTime(lambda view: view["max:u"] > 0),
        "up": dnf.ThresholdTime(lambda view: view["u"]),
    }
    run = dnf.simulate(leaky_node(amplitude=10), 20, measure=measure)
    assert run["yes"] == 7 and run["up"] == pytest.approx(np.log(0.5) / np.log(0.9), abs=0.02)
