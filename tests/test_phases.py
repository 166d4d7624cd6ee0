"""Like phases that share their code, and fits to trials with phases, against the same runs made one by one."""

import jax
import numpy as np
import pandas as pd
import pytest
from scipy.special import softmax

import dnfsim as dnf
from dnfsim.engine import phases as engine
from dnfsim.engine.backends import backend_for
from dnfsim.engine.programs import call
from dnfsim.fitting.fit import objective_for
from tests.models import chain, leaky_node, small_field


def by_hand(model, steps, start=None, **last):
    """The runs of some pairs of a duration and new values."""
    runs = []
    for duration, values in steps:
        model = model.set(values)
        runs.append(dnf.simulate(model, duration, start=runs[-1].final if runs else start, **last))
    return runs


@pytest.fixture
def traced(monkeypatch):
    """The steps of each run that is traced for a trial's phases."""
    steps, execute = [], engine.execute
    monkeypatch.setattr(engine, "execute", lambda *given: steps.append(given[1].steps) or execute(*given))
    return steps


@pytest.mark.parametrize(
    ("durations", "programs"),
    [
        ([3] * 12, [3, 3]),
        ([3, 4, 2, 0, 4, 3, 4], [3, 4]),
        ([3, 4, 2, 4], [3, 4, 2, 4]),
        ([3, 2, 2, 40, 3, 2, 3, 2, 2], [3, 2, 40, 3]),
    ],
)
def test_like_phases_share_their_code_and_keep_their_own_values_lengths_and_labels(x64, traced, durations, programs):
    phases = [
        dnf.Phase(n, {"s.amplitude": i} if i % 3 else {"u.tau": 5 + i}, measure={f"u {i}": dnf.RunningMean("u")})
        for i, n in enumerate(durations)
    ]
    outcome = dnf.Experiment(phases).outcome(leaky_node())
    u, drive, tau = -5.0, float(leaky_node().get("s.amplitude")), 10.0
    for i, n in enumerate(durations):
        drive, tau = (i, tau) if i % 3 else (drive, 5 + i)
        course = drive - 5 + (u - drive + 5) * (1 - 1 / tau) ** np.arange(n + 1)
        np.testing.assert_allclose(outcome[f"u {i}"], np.trapezoid(course) / n if n else u, rtol=1e-12)
        u = course[-1]
    assert traced == programs


def test_shared_phases_give_the_noise_events_and_gradients_of_separate_ones(x64, monkeypatch, traced):
    def phase(i):
        level = (lambda trial: trial["top 2"] + 7) if i == 3 else (lambda trial: trial["drive"] + i)
        options = {"until": "u", "ends_trial": True, "name": f"took {i}", "measure": {f"top {i}": "u"}}
        return dnf.Phase(4 if i % 2 else "wait", {"s.amplitude": level}, **options)

    experiment = dnf.Experiment(list(map(phase, range(5))), {"drive": [-4, 8], "wait": [1, 4]}, participants=2)
    model = chain(s=dnf.Boost(), u=dnf.Node(resting_level=-5.0, noise=dnf.Noise(0.5)))

    def results():
        def loss(tau):
            values = experiment.outcome(model.set({"u.tau": tau})).values
            return values["top 4"].sum(), values

        return call(jax.grad(loss, has_aux=True), (np.array(10.0),), backend_for("auto"))[0]

    shared = results()
    assert len(traced) == 3
    monkeypatch.setattr(engine, "_groups", lambda like: ([each] for each in like))
    jax.tree.map(lambda ours, theirs: np.testing.assert_allclose(ours, theirs, rtol=1e-10), shared, results())
    assert len(traced) == 3 + 5
    assert shared[0] != 0 and shared[1]["took 4"][0].tolist() == [1, 0]


SIDE = dnf.Categories("side", ["left", "right"])
PHASES = [dnf.Phase("shown", {"cue.amplitude": "contrast"}), dnf.Phase(6, {"cue.amplitude": lambda t: t["mask"] / 2})]
TABLE = pd.DataFrame(
    {
        "contrast": [1.0, -0.5, 1.0, 1.0, 1.0],
        "shown": [8, 8, 3, 8, 8],
        "mask": [0, 1, 1, 0, -1],
        "key": ["right", "left", "left", "left", "right"],
        "subject": list("aabab"),
        "irrelevant": [1, 2, 3, 4, None],
    }
)


def two_choices():
    parts = {"cue": dnf.ArrayInput(SIDE, [-6, 6]), "u": dnf.Field(SIDE, tau=5.0, resting_level=-1.0)}
    links = {"see": ("cue", "u"), "learn": ("u", "habit"), "bias": ("habit", "u", 3.0)}
    parts["habit"] = dnf.MemoryTrace(SIDE, 20.0)
    return dnf.Network(parts, {name: dnf.Connection(*link) for name, link in links.items()})


def loss_at_start(model, trials, free):
    objective = objective_for(model, trials, free)
    return objective(objective.space.start[None])[0][0], objective.data


@pytest.mark.parametrize("memory", [False, True])
def test_choices_are_read_after_the_phases_of_each_trial(x64, memory):
    model, kept, expected = two_choices(), {}, 0.0
    for row in TABLE.itertuples():
        steps = [(row.shown, {"cue.amplitude": row.contrast}), (6, {"cue.amplitude": row.mask / 2})]
        state = by_hand(model, steps, kept.get(row.subject), measure="u")[-1].final.state
        kept[row.subject] = dnf.Snapshot({"habit": state["habit"]}) if memory else None
        expected -= np.log(softmax(state["u"])[SIDE.index(row.key)])
    options = {"participant": "subject"} if memory else {"keep": ()}
    trials = dnf.Trials(TABLE, dnf.Choices("key", activation="u"), phases=PHASES, **options)
    loss, data = loss_at_start(model, trials, {"see.strength": (0, 2)})
    assert loss == pytest.approx(expected, rel=1e-10)
    assert data.design.shape == ((2, 3) if memory else (4, 1))
    assert data.columns == ("shown", "contrast", "mask")


def test_a_report_is_read_after_the_last_phase(x64):
    table = pd.DataFrame({"at": [8.0, 20.0], "report": [9.0, 18.5]})
    reports = dnf.Reports("report", activation="u", sd=1.5)
    phases = [dnf.Phase(6, {"cue.position": "at"}), dnf.Phase(6, {"cue.amplitude": 0})]
    switched_off = dnf.Trials(table, reports, 12, conditions={"cue.position": "at"})
    expected = loss_at_start(small_field().set({"cue.offset": 6}), switched_off, {"u.tau": (5, 20)})[0]
    ours = loss_at_start(small_field(), dnf.Trials(table, reports, phases=phases), {"u.tau": (5, 20)})[0]
    assert ours == pytest.approx(expected, rel=1e-10)


def test_time_courses_count_from_the_last_phase_and_give_back_its_time_constant():
    table = pd.DataFrame([(wait, t) for wait in (4, 15) for t in range(0, 21, 4)], columns=["wait", "t"])
    table["u"] = -5 + 3 * (1 - (6 / 7) ** table["wait"]) * (6 / 7) ** table["t"]
    phases = [dnf.Phase("wait", {"s.amplitude": 3}), dnf.Phase(20, {"s.amplitude": 0})]
    trials = dnf.Trials(table, dnf.TimeCourses("t", {"u": "u"}), phases=phases)
    result = dnf.fit(leaky_node(), trials, {"u.tau": (2, 20)}, starts=1, progress=False)
    assert result.estimates["u.tau"] == pytest.approx(7, rel=1e-3)
    np.testing.assert_allclose(dnf.predictions(result)["predicted"], table["u"], atol=1e-3)


def test_reaction_times_from_an_experiment_give_back_its_drive():
    model = chain(s=dnf.Boost(0), u=dnf.Node(tau=10.0, resting_level=-5.0, noise=dnf.Noise(1.0)))
    phases = [
        dnf.Phase("wait", {"s.amplitude": 3}),
        dnf.Phase(30, {"s.amplitude": 8}, measure={"at": dnf.ThresholdTime("u")}),
    ]
    table = dnf.run_experiment(model, dnf.Experiment(phases, {"wait": [2, 20]}, participants=200), progress=False)
    table = table.assign(key="go", rt=200 + 20 * (table["at"] - table["wait"]))
    timed = dnf.ReactionTimes(
        "key", "rt", activation={"go": "u"}, threshold=0, ms_per_unit=20, non_decision=200, between_steps=False
    )
    trials, free = dnf.Trials(table, timed, phases=phases), {"s to u.strength": (0.7, 1.5)}
    result = dnf.fit(model.set({"s to u.strength": 1.3}), trials, free, starts=1, progress=False)
    assert result.estimates["s to u.strength"] == pytest.approx(1, abs=0.02)
    assert result.settings["repeats"] > 500


def test_recovery_with_phases_and_memory():
    table = pd.concat([TABLE.assign(subject=i, contrast=TABLE["contrast"] / 4) for i in range(60)])
    trials = dnf.Trials(table, dnf.Choices("key", activation="u", temperature=4), phases=PHASES, participant="subject")
    found = dnf.recover(two_choices(), trials, {"see.strength": (0, 4)}, 1, starts=1, progress=False).iloc[0]
    assert abs(found["estimate"] - 1) < 3 * found["standard_error"] < 0.7


TIMED = dnf.TimeCourses("shown", {"contrast": "max:u"})


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"duration": 5}, "both a duration and phases"),
        ({"phases": []}, "a list of one Phase or more"),
        ({"phases": [dnf.Phase(5, {"see.strength": 2})]}, "first phase sets see.strength"),
        ({"conditions": {"cue.amplitude": "mask"}}, "first phase sets cue.amplitude"),
        ({"phases": [dnf.Phase("shwon")]}, "no column 'shwon'. Did you mean 'shown'"),
        ({"phases": [dnf.Phase("key")]}, "no column of numbers 'key'"),
        ({"phases": [dnf.Phase(5, {"cue.amplitude": "key"})]}, "takes numbers, but got"),
        ({"phases": [dnf.Phase(5, {"cue.amplitude": lambda t: t["maks"]})]}, "Did you mean 'mask'"),
        ({"phases": [dnf.Phase(5, {"cue.amplitude": lambda t: t["irrelevant"]})]}, "line 5.*a phase reads it"),
        ({"likelihood": TIMED, "phases": [dnf.Phase("shown")]}, "must always run to its end"),
        ({"likelihood": TIMED, "phases": [dnf.Phase(9, until="max:u")]}, "must always run to its end"),
        ({"likelihood": TIMED, "phases": [dnf.Phase(9, until="max:u", ends_trial=True), dnf.Phase(9)]}, "to its end"),
    ],
)
def test_mistakes(options, message):
    given = {"likelihood": dnf.Choices("key", activation="u"), "phases": PHASES, "keep": ()} | options
    with pytest.raises((dnf.ModelError, dnf.DataError), match=message):
        dnf.fit(two_choices(), dnf.Trials(TABLE, **given), {"see.strength": (0, 2)}, progress=False)
