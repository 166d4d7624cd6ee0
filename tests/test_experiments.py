import json

import jax
import numpy as np
import pandas as pd
import pytest

import dnfsim as dnf
from tests.cosivina_reference import Simulator, document
from tests.models import X, leaky_node, runaway, small_field
from tests.test_cosivina import FIELD, OTHERS, ROW


def with_trace(**options):
    model = small_field(**options)
    links = {"learn": dnf.Connection("u", "trace"), "bias": dnf.Connection("trace", "u", 2.0)}
    return dnf.Network(model.parts | {"trace": dnf.MemoryTrace(X, 40.0)}, model.connections | links)


PHASES = [
    dnf.Phase(25, {"cue.position": "at"}),
    dnf.Phase(10, {"cue.amplitude": 0}, measure={"u": "u", "m": "sum:trace"}),
]
TRIALS = pd.DataFrame({"at": [5, 5, 20], "kind": ["A", "A", "B"]})


def test_an_experiment_equals_the_same_trials_scripted_by_hand(x64):
    order, levels = [[0, 1, 2], [2, 0, 0]], [-5.0, -4.0]
    experiment = dnf.Experiment(PHASES, TRIALS, participants=2, order=order, individual={"u.resting_level": levels})
    table = dnf.run_experiment(with_trace(), experiment)
    assert list(table.columns) == ["participant", "trial", "at", "kind", "u.resting_level", "m", "u", "status"]
    assert table["kind"].tolist() == list("AABBAA")
    for person, rows in enumerate(order):
        start = None
        for trial, row in enumerate(rows):
            model = with_trace().set({"u.resting_level": levels[person], "cue.position": TRIALS["at"][row]})
            end = dnf.simulate(model.set({"cue.amplitude": 0}), 10, start=dnf.simulate(model, 25, start=start).final)
            np.testing.assert_allclose(table["u"][3 * person + trial], end["u"][-1], atol=1e-11)
            start = dnf.Snapshot({"trace": end.final.state["trace"]})
    assert table["m"][1] > 1.3 * table["m"][0] > 0


def test_keep_and_reset_decide_what_carries_over():
    forgetful = dnf.run_experiment(with_trace(), dnf.Experiment(PHASES, TRIALS, keep=[]))
    assert forgetful["m"][0] == forgetful["m"][1]
    phases = [dnf.Phase(10, measure={"before": "u"}), dnf.Phase(1, reset=["u"], measure={"after": "u"})]
    table = dnf.run_experiment(leaky_node(), dnf.Experiment(phases, 2, keep=["u"]))
    np.testing.assert_allclose(table["before"], -4 - 0.9 ** np.array([10, 11]), rtol=1e-6)
    np.testing.assert_allclose(table["after"], -4.9)


def test_cosivina_trials_match_the_interpreter(x64, tmp_path):
    trace = ("trace", "MemoryTrace", ROW | {"tauBuild": 9, "tauDecay": 30, "threshold": 0.5}, "u")
    architecture = document((*FIELD, "trace"), *OTHERS, trace)
    (tmp_path / "m.json").write_text(json.dumps(architecture))
    phases = [dnf.Phase(8, {"cue.position": "at"}), dnf.Phase(6, {"lateral.sigmaExc": 0.7}, measure={"u": "u"})]
    table = dnf.run_experiment(dnf.load(tmp_path / "m.json"), dnf.Experiment(phases, TRIALS))
    memory = np.zeros((1, 20))
    for at, ours in zip(TRIALS["at"], table["u"], strict=True):
        peer = Simulator(architecture)
        peer.values["trace"]["output"] = memory
        peer.set("cue", "position", at)
        peer.run(8)
        peer.set("lateral", "sigmaExc", 0.7)
        np.testing.assert_allclose(ours, peer.run(6)["u/activation"][-1], atol=1e-12)
        memory = peer.values["trace"]["output"]
    assert memory.max() > 0.3


@pytest.mark.parametrize("solver", ["euler", "tsit5"])
def test_an_event_ends_a_phase_and_sets_later_inputs_or_ends_the_trial(solver):
    def table(ends_trial):
        phases = [
            dnf.Phase(
                30, {"s.amplitude": "drive"}, until="u", ends_trial=ends_trial, name="waited", measure={"top": "u"}
            ),
            dnf.Phase(
                "delay", {"s.amplitude": lambda known: 7.0 * (known["top"] > 0)}, name="then", measure={"reward": "s"}
            ),
        ]
        trials = {"drive": [1, 8, 20], "delay": [4, 0, 9]}
        return dnf.run_experiment(leaky_node(), dnf.Experiment(phases, trials, solver=solver))

    going_on = table(False)
    waited = [30, 10, 3] if solver == "euler" else [30, *np.ceil(100 * np.log([8 / 3, 20 / 15])) / 10]
    np.testing.assert_allclose(going_on[["waited", "then", "reward"]].T, [waited, [4, 0, 9], [0, 7, 7]], rtol=1e-6)
    assert going_on["top"][2] == pytest.approx(15 - 20 * (0.9**3 if solver == "euler" else np.exp(-0.29)), abs=1e-3)
    assert table(True)["then"].tolist() == [4, 0, 0]


def test_noise_and_order_are_each_participants_own_whatever_the_chunks():
    model = with_trace(noise=dnf.Noise(1.0))

    def table(participants, chunk_size):
        experiment = dnf.Experiment(PHASES, TRIALS, participants=participants, order="shuffled", keep=[])
        return dnf.run_experiment(model, experiment, chunk_size=chunk_size)

    many, few = table(12, 5), table(3, 3)
    np.testing.assert_allclose(many["m"][:9], few["m"], atol=1e-4)
    assert many["m"].nunique() == 36
    orders = many.groupby("participant")["kind"].sum()
    assert set(orders) == {"AAB", "ABA", "BAA"}


def test_gradients_pass_through_memory_and_events(x64):
    phases = [
        dnf.Phase(
            40,
            {"cue.position": "at"},
            until=lambda view: view["u"].max() - 6,
            measure={"rt": dnf.ThresholdTime("max:u")},
        )
    ]
    experiment = dnf.Experiment(phases, TRIALS, participants=2)
    model = with_trace(noise=dnf.Noise(0.2))
    loss = jax.jit(lambda value: experiment.outcome(model.set({"trace.tau_build": value}))["rt"][:, 1].mean())
    expected = float(loss(40 + 1e-5) - loss(40 - 1e-5)) / 2e-5
    assert float(jax.grad(loss)(40.0)) == pytest.approx(expected, rel=1e-5)
    assert expected > 0.01


def test_new_values_and_orders_compile_nothing(compilations):
    def run(level):
        experiment = dnf.Experiment(
            PHASES, TRIALS.assign(at=TRIALS["at"] - int(level)), order="shuffled", seed=int(-level)
        )
        return dnf.run_experiment(with_trace(resting_level=level), experiment)["m"]

    first = run(-5.0)
    compilations.clear()
    assert (run(-4.0) != first).all()
    assert not compilations


def test_a_participant_who_diverges_spoils_no_other():
    experiment = dnf.Experiment(
        [dnf.Phase(99, measure="u")], 2, participants=2, individual={"u.self_excitation": [9, 0]}
    )
    table = dnf.run_experiment(runaway(), experiment)
    assert table["status"].tolist() == ["diverged", "diverged", "ok", "ok"]
    np.testing.assert_array_equal(table["u"], [np.nan, np.nan, 1, 1])


@pytest.mark.parametrize(
    ("phase", "options", "message"),
    [
        (dnf.Phase(5, {"cue.positon": 1}), {}, "Did you mean 'cue.position'"),
        (dnf.Phase(5, {"cue.position": "att"}), {}, "no column of numbers 'att'. Did you mean 'at'"),
        (dnf.Phase(5, {"cue.position": "kind"}), {}, "position takes numbers, but got 'A'"),
        (dnf.Phase(5, {"cue.position": lambda known: known["rt"]}), {}, "'rt' is no numeric column or measure"),
        (dnf.Phase(5, {"u.tau": 0.5}), {}, "too large for u.tau"),
        (dnf.Phase(5, measure={"at": "max:u"}), {}, "'at' would head two columns"),
        (dnf.Phase(5, until="max:u/output"), {}, "above 0 at rest"),
        (dnf.Phase(5, {"cue.position": lambda known: 1 if known["at"] else 0}), {}, "'cue.position'.*jnp.where"),
        (dnf.Phase(5, reset=["v"]), {}, "'v' is not a part with a state"),
        (dnf.Phase(5, ends_trial=True), {}, "needs an event"),
        (dnf.Phase(5), {"order": [[0, 3]]}, "the trials are 0 to 2"),
        (dnf.Phase(5), {"order": "random"}, "'shuffled'"),
        (dnf.Phase(5), {"individual": {"u.tau": [5, 6]}}, "one for each participant"),
    ],
)
def test_mistakes(phase, options, message):
    with pytest.raises(dnf.ModelError, match=message):
        dnf.run_experiment(small_field(), dnf.Experiment([phase], TRIALS, **options))
