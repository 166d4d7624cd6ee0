"""The two back ends through the public calls: the same numbers, nothing built in left to XLA, and which one ran."""

import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from click.testing import CliRunner

import dnfsim as dnf
from benchmarks import models
from dnfsim.cli.main import main
from dnfsim.engine import programs
from dnfsim.fitting.fit import objective_for
from dnfsim.models import standard
from tests import test_gradients
from tests.models import Autoregression, X, chain, small_field

WORDS = dnf.Lexicon(["bas", "guS", "bark", "-"], [5, 3, 2, 100])
FRAMES = np.random.default_rng(0).normal(size=(20, 4))
FUSED = {"backend": "fused", "backend_reason": ""}


def vowels():
    return dnf.Tokens.from_table(dnf.peterson_barney()[:60], category="vowel", talker="talker", cues=["F1", "F2"])


PUBLISHED = {
    "ring": standard.ring,
    "sheet": standard.sheet,
    "decision": models.decision_field,
    "trace": lambda: dnf.trace(WORDS, "-bas-", stochasticity_sd=0.01, noise_sd=0.1, alpha_pf=0.02).watching(["bas"]),
    "hebb_trace": lambda: dnf.hebb_trace(WORDS, "-bas-"),
    "belief_updating": lambda: dnf.belief_updating(["bas", "guS"], ("s", "S")),
    "error_learning": lambda: dnf.error_learning(["bas", "guS"], ("s", "S")),
    "letters": lambda: dnf.letter_word_model("CAT", ["cat", "cot"]),
    "iac": lambda: dnf.iac(probe="Ken"),
    "multinomial": lambda: dnf.multinomial_letters("O*", ["ok", "or"]),
    "gibbs": lambda: dnf.GibbsSampler(dnf.multinomial_letters("O*", ["ok", "or"])),
    "merge_b": lambda: dnf.merge_b(WORDS, "bas"),
    "shortlist_b": lambda: dnf.shortlist_b(["bar", "ba"], "bar"),
    "flmp": lambda: dnf.flmp({"a": [0.2], "v": [0.7]}, "bd"),
    "two_layers": lambda: dnf.two_layer_network({"sound": [0.1, 0.9]}, "bd"),
    "lstm": lambda: dnf.predictive_lstm([FRAMES], units=6),
    "cues": lambda: dnf.Listener.train(vowels(), progress=False).network,
    "learning_cues": lambda: dnf.learning_circuit(1, 2, 2),
}
MODELS = PUBLISHED | {f"parts: {name}": make for name, make in test_gradients.MODELS.items()}


@pytest.mark.parametrize("name", MODELS)
def test_a_built_in_model_and_its_gradient_are_fused_and_equal_xlas(x64, quick_xla, name):
    model = MODELS[name]()
    paths = [path for path, value in model.parameters().items() if np.size(value) == 1 and np.isfinite(value).all()]
    state = model.main_state()

    def size(view):
        return sum(jnp.tanh(view[each] / 9).mean() for each in state)

    options = {"repeats": 5, "chunk_size": 5, "measure": {"size": size}, "sensitivities": paths[::-1][:12]}
    fused, xla = (dnf.sweep(model, {}, 4 * model.clock()[1], backend=own, **options) for own in ("auto", "xla"))
    assert (fused.attrs, xla.attrs["backend"]) == (FUSED, "xla")
    assert np.isfinite(fused["size"]).all()
    xr.testing.assert_allclose(fused, xla, rtol=1e-9, atol=1e-11)


@pytest.mark.parametrize("solver", ["euler", "heun"])
@pytest.mark.parametrize("double", [False, True])
def test_a_seed_gives_the_same_noise_recordings_and_reductions(solver, double):
    measure = {"top": dnf.RunningMax("u"), "mean": dnf.RunningMean("max:u"), "when": dnf.ThresholdTime("max:u")}
    options = {
        "repeats": 19,
        "solver": solver,
        "measure": measure,
        "record": "u",
        "times": [30, 0, 7],
        "seed": 2**40 + 3,
    }
    with jax.enable_x64(double):
        model = small_field(noise=dnf.Noise(1.0, 1.5))
        fused, xla = (dnf.sweep(model, {"u.tau": [8, 9]}, 30, backend=own, **options) for own in ("fused", "xla"))
    assert fused["u"].std("repeat").max() > 0.1
    xr.testing.assert_allclose(fused, xla, rtol=0, atol=1e-10 if double else 2e-4)


def test_a_seed_gives_the_noise_that_it_always_has():
    node = dnf.Network({"u": dnf.Node(tau=1.0, resting_level=0.0, noise=dnf.Noise(1.0))})
    np.testing.assert_allclose(
        dnf.sweep(node, {}, 3, repeats=4, seed=7)["u"], [-0.1385636, 0.3278953, 0.2737049, -2.36234], atol=2e-6
    )


def with_habit():
    field = small_field(noise=dnf.Noise(1.0))
    links = {"learn": dnf.Connection("u", "habit"), "use": dnf.Connection("habit", "u", 2.0)}
    return dnf.Network(field.parts | {"habit": dnf.MemoryTrace(X, tau_build=30.0)}, field.connections | links)


def test_trials_with_memory_and_events(x64):
    phases = [
        dnf.Phase(5, {"cue.position": "place"}),
        dnf.Phase(40, until="max:u", name="rt"),
        dnf.Phase(9, measure="habit"),
    ]
    experiment = dnf.Experiment(phases, {"place": [5, 20, 5]}, participants=11, order="shuffled")
    fused, xla = (dnf.run_experiment(with_habit(), experiment, backend=own) for own in ("auto", "xla"))
    assert fused.attrs == FUSED
    assert fused["rt"].nunique() > 2 and fused["rt"].equals(xla["rt"])
    np.testing.assert_allclose(np.stack(fused["habit"]), np.stack(xla["habit"]), atol=1e-10)


@pytest.mark.parametrize("memory", [False, True])
def test_a_noisy_fits_loss_and_gradient_equal_xlas(x64, quick_xla, memory):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"who": [0, 1, 2] * 4, "contrast": rng.choice([5.0, 6.0, 7.0], 12), "key": ["a", "b"] * 6})
    sites = {"a": lambda view: view["u"][10], "b": lambda view: view["u"][11]}
    likelihood = dnf.ReactionTimes("key", "rt", activation=sites, threshold=0.0, ms_per_unit=20, non_decision_sd=40)
    options = {"conditions": {"cue.amplitude": "contrast"}, "participant": "who", "keep": None if memory else ()}
    trials = dnf.Trials(table.assign(rt=rng.uniform(250, 500, 12)), likelihood, 26, repeats=37, **options)
    free = {"u.noise.strength": (0.5, 3), "u.kernel.excitation_width": (1, 3), "likelihood.non_decision": (-50, 90)}
    fused, xla = (objective_for(with_habit(), trials, free, own)(np.full((1, 4), 0.4)) for own in ("fused", "xla"))
    assert np.all(fused[1] != 0)
    np.testing.assert_allclose(np.column_stack(fused), np.column_stack(xla), rtol=1e-9)


def test_a_users_own_model_and_loss_are_fused():
    def loss(model):
        return (dnf.simulate(model, 5, measure="y")["y"].mean() - 0.1) ** 2

    model = Autoregression(noise=0.01)
    fused, xla = (dnf.fit(model, loss, {"gain": (0, 1)}, starts=2, backend=own) for own in ("auto", "xla"))
    assert (fused.settings["backend"], xla.settings["backend"]) == ("fused", "xla")
    assert fused.estimates["gain"] == pytest.approx(xla.estimates["gain"], abs=1e-4)


def median(view):
    return jnp.median(view["u"])


@pytest.mark.parametrize(
    ("model", "options", "reason"),
    [
        (small_field(), {"solver": "tsit5"}, "adaptive solvers"),
        (small_field(), {"measure": {"m": dnf.RunningMax(median)}}, "'sort' inside a loop"),
        (chain(u=dnf.Field(dnf.Axis("x", 600), kernel=dnf.GaussKernel(1.0))), {}, "'fft' inside a loop"),
    ],
)
def test_what_falls_back_says_why_and_is_refused_if_it_must_not(model, options, reason):
    run, runs = dnf.simulate(model, 3, **options), dnf.sweep(model, {}, 3, repeats=3, **options)
    assert run.backend.name == runs.attrs["backend"] == "xla"
    assert reason in run.backend.reason == runs.attrs["backend_reason"] == dnf.to_xarray(run).attrs["backend_reason"]
    with pytest.raises(dnf.ModelError, match=reason):
        dnf.sweep(model, {}, 3, backend="fused", **options)


def test_a_fit_that_falls_back_says_why():
    heights = dnf.Observations({"m": [-5.0, -4.0]}, 9, times=[0, 9], measure={"m": median})
    result = dnf.fit(small_field(), heights, {"cue.amplitude": (0, 9)}, starts=1, steps=5, errors=False)
    assert "'sort' inside a loop" in result.settings["backend_reason"]


def test_a_primitive_outside_the_loop_costs_no_fusion():
    fused, xla = (dnf.simulate(small_field(), 9, measure={"m": median}, backend=own) for own in ("auto", "xla"))
    assert fused.backend.name == "fused" and isinstance(fused["m"], jax.Array)
    assert fused["m"] == pytest.approx(float(xla["m"]), abs=1e-5)


def test_a_users_own_transformations_have_xla():
    run = jax.jit(lambda: dnf.simulate(small_field(), 3))()
    assert run.backend.name == "xla" and "of your own" in run.backend.reason
    with pytest.raises(dnf.ModelError, match="Did you mean 'fused'"):
        dnf.simulate(small_field(), 3, backend="fuse")


def test_a_fault_in_the_generator_costs_only_speed(monkeypatch):
    monkeypatch.setattr("dnfsim.fusion.program.make_plan", None)
    run = dnf.simulate(Autoregression(0.5), 17, measure="y")
    assert run["y"][0] == 0.5**17 and "TypeError" in run.backend.reason


@pytest.mark.parametrize("backend", ["auto", "xla"])
@pytest.mark.parametrize(
    "line",
    [
        "run ring --steps 3 --out r.npz",
        "sweep ring --steps 3 --vary u.tau=5,6 --measure max:u --out s.nc",
        "fit ring t.csv --free u.tau=5:30 --time t --observe y=max:u --starts 1 --evaluations 5",
        "trace --items t.csv --cycles 3 --out i.csv",
    ],
)
def test_commands_choose_and_report(line, backend, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("t.csv").write_text("t,y,target\n1,-4,bark\n3,-3,kar\n")
    result = CliRunner().invoke(main, [*line.split(), "--json", f"--backend={backend}"])
    assert json.loads(result.stdout)["backend"] == backend.replace("auto", "fused"), result.output


@pytest.mark.skipif(not Path("/proc/self/maps").exists(), reason="needs Linux")
@pytest.mark.parametrize("backend", ["fused", "xla"])
def test_memory_maps_do_not_pile_up(backend, monkeypatch):
    def maps_after(steps):
        for dt in steps:  # each has a program of its own
            dnf.simulate(small_field(), 36 * dt, dt=dt, backend=backend)
        return len(Path("/proc/self/maps").read_text().splitlines())

    monkeypatch.setattr(programs, "_KEPT_EQUATIONS", 0)
    before = maps_after(np.linspace(0.1, 0.2, 5))
    assert maps_after(np.linspace(0.3, 0.4, 10)) - before < 100  # XLA takes more than that for one program


@pytest.mark.parametrize(
    "call", ["dnf.simulate(model, 2 * 10**9, measure='u')", "dnf.sweep(model, {}, 2 * 10**9, repeats=9)"]
)
def test_ctrl_c_ends_native_code(call):
    script = f"""
import dnfsim as dnf, jax
from dnfsim.models.standard import ring
jax.monitoring.register_event_duration_secs_listener(
    lambda event, *_, **__: event.startswith("/dnfsim") and print(flush=True)
)
model = ring()
{call}
"""
    with subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        try:
            for _ in range(1 + ("sweep" in call)):  # a sweep compiles its survey first
                process.stdout.readline()
            time.sleep(1)
            os.kill(process.pid, signal.SIGINT)
            assert b"KeyboardInterrupt" in process.communicate(timeout=60)[1]
        finally:
            process.kill()


def test_xla_has_a_large_run_that_would_leave_many_cores_idle(monkeypatch):
    monkeypatch.setattr("dnfsim.engine.backends.lanes", lambda: 8)
    large = dnf.Network({"u": dnf.Field(dnf.Axis("x", 70_000))})
    assert "many cores" in dnf.simulate(large, 1).backend.reason
    assert (
        dnf.simulate(small_field(), 1).backend.name == dnf.simulate(large, 1, backend="fused").backend.name == "fused"
    )
    assert [dnf.sweep(large, {}, 1, repeats=count).attrs["backend"] for count in (2, 3)] == ["xla", "fused"]
