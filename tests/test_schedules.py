"""Parameters that follow a `Schedule`."""

import jax
import numpy as np
import pytest
from click.testing import CliRunner

import dnfsim as dnf
from dnfsim.cli.main import main

RING = dnf.Axis("x", 36, circular=True, bounds=(0, 360))


def driven(source, tau=10):
    kind = dnf.Field(source.axes, tau=tau, resting_level=0) if source.axes else dnf.Node(tau=tau, resting_level=0)
    return dnf.Network({"s": source, "u": kind}, {"c": dnf.Connection("s", "u")})


@pytest.mark.parametrize(("solver", "dt", "error"), [("euler", 1, 0.02), ("heun", 0.5, 2e-4), ("tsit5", None, 1e-4)])
def test_a_node_lags_a_ramp_by_its_time_constant(solver, dt, error):
    run = dnf.simulate(driven(dnf.Boost(dnf.Schedule([0, 200], [0, 20]))), 200, solver=solver, dt=dt, times=[10, 200])
    time = np.array([10, 200])
    assert run["u"] == pytest.approx(0.1 * (time - 10 * (1 - np.exp(-time / 10))), abs=error)
    assert run["u"][-1] == pytest.approx(19, abs=1e-4)


@pytest.mark.parametrize("stepwise", [False, True])
def test_a_long_schedule_has_numpys_values_in_every_run_of_a_sweep(stepwise):
    random = np.random.default_rng(0)
    times, values = np.cumsum(random.integers(1, 5, (3, 30)), 1) + 2.0, random.normal(size=30)
    model = driven(dnf.Boost(dnf.Schedule(times[0], values, stepwise=stepwise)))
    found = dnf.sweep(model, {"s.amplitude.times": times}, 120, record="s", progress=False)
    assert found.attrs["backend"] == "fused"
    for own, seen in zip(times, found["s"].values, strict=True):
        held = values[np.maximum(np.searchsorted(own, np.arange(121), "right") - 1, 0)]
        assert seen == pytest.approx(held if stepwise else np.interp(np.arange(121), own, values), abs=1e-5)


@pytest.mark.parametrize(
    "schedule",
    [dnf.Schedule([0, 7.3, 7.8], [0, 2, 0], stepwise=True), dnf.Schedule([7.3, 7.3, 7.8, 7.8], [0, 2, 2, 0])],
)
def test_jumps_between_steps_act_as_an_onset_and_an_offset(schedule):
    models = driven(dnf.Boost(schedule)), driven(dnf.Boost(2, onset=7.3, offset=7.8))
    ours, theirs = (dnf.simulate(model, 20, solver="heun")["u"] for model in models)
    assert ours == pytest.approx(np.asarray(theirs), abs=1e-6)
    assert ours.max() > 0.05


def test_a_position_takes_the_short_way_round_a_ring_but_not_along_a_line():
    line = dnf.Axis("y", 37, bounds=(0, 360))
    model = driven(dnf.GaussInput([RING, line], dnf.Schedule([0, 10], [[340, 340], [20, 20]]), 15))
    run = dnf.simulate(model, 10, record={name: dnf.PeakPosition("s", name, 0.1) for name in "xy"}, times=[2, 5, 10])
    assert (run["x"] + 180) % 360 == pytest.approx([168, 180, 200], abs=0.5)
    assert run["y"] == pytest.approx([276, 180, 20], abs=0.5)


def test_a_bump_that_jumps_is_never_in_between():
    jumping = dnf.GaussInput(RING, dnf.Schedule([0, 4.25, 8], [90, 270, np.inf], stepwise=True), 10)
    seen = dnf.simulate(driven(jumping), 9, record="s")["s"]
    assert seen[4, np.array([9, 18, 27])] == pytest.approx([0.25, 0, 0.75], abs=1e-6)
    assert not seen[8:].any()


def test_any_parameter_can_follow_one_as_if_it_were_set_between_steps():
    model = dnf.Network(
        {"s": dnf.GaussInput(RING, 90, 20, 7), "u": dnf.Field(RING, kernel=dnf.GaussKernel(20, 4), noise=dnf.Noise(0))},
        {"c": dnf.Connection("s", "u")},
    )
    later = {"u.kernel.width": 40, "u.tau": 5, "u.resting_level": -3, "c.strength": 0.5, "u.noise.strength": 1}
    scheduled = model.set({p: dnf.Schedule([0, 20], [model.get(p), v], stepwise=True) for p, v in later.items()})
    expected = dnf.simulate(model.set(later), 20, start=dnf.simulate(model, 20).final)["u"]
    assert dnf.simulate(scheduled, 40)["u"][20:] == pytest.approx(np.asarray(expected), abs=1e-4)
    assert scheduled.is_noisy({})
    assert not model.is_noisy({})
    assert scheduled.set(later).parameters() == model.set(later).parameters()


class Leak(dnf.Flow):
    goal: dnf.Parameter = dnf.parameter()

    def initial_state(self):
        return {"x": self.goal}

    def rate(self, now):
        return {"x": self.goal - now.state["x"]}


def test_a_users_own_flow_follows_one():
    assert dnf.simulate(Leak(dnf.Schedule([0, 9], [2, 11])), 9, dt=0.5)["x"][-1] == pytest.approx(10, abs=1e-4)


@pytest.mark.parametrize("stepwise", [False, True])
def test_gradients_are_those_of_finite_differences(x64, stepwise):
    schedule = dnf.Schedule([0, 5, 9.4, 15, 22.7, 30], [330, 350, 20, 60, 40, 10], stepwise=stepwise)
    model = driven(dnf.GaussInput(RING, schedule, 30))

    @jax.jit
    def end(both):
        changed = model.set({"s.position.times": both[0], "s.position.values": both[1]})
        return dnf.simulate(changed, 32, solver="heun", measure="u")["u"][2]

    both = np.array([schedule.times, schedule.values])
    differences = [(end(both + step) - end(both - step)) / 2e-6 for step in 1e-6 * np.eye(12).reshape(12, 2, 6)]
    assert jax.grad(end)(both).ravel() == pytest.approx(np.array(differences), abs=1e-7)
    assert (np.abs(np.array(differences)) > 1e-5).sum() >= 10


def test_times_and_values_are_fitted_and_saved(tmp_path):
    truth = driven(dnf.Boost(dnf.Schedule([5, 23.4], [0, 3])))
    target = dnf.Observations({"u": dnf.simulate(truth, 40)["u"]}, 40, times=np.arange(41))
    free = {"s.amplitude.times[1]": (10, 40), "s.amplitude.values[1]": (0, 8)}
    result = dnf.fit(truth.set(dict.fromkeys(free, 7)), target, free, starts=1, errors=False, progress=False)
    dnf.save(result.model, tmp_path / "ramp.dnf")
    found = dnf.load(tmp_path / "ramp.dnf").parts["s"].amplitude
    assert [found.times[1], found.values[1]] == pytest.approx([23.4, 3], abs=0.01)


def test_a_table_gives_one(tmp_path):
    (tmp_path / "path.csv").write_text("Reach 1\nTime;X;Y\n0;1,5;2\n\n10;3;4\n")
    found = dnf.read_table(tmp_path / "path.csv", ["time"]).schedule("time", ["x", "y"])
    assert (found.times.tolist(), found.values.tolist()) == ([0, 10], [[1.5, 2], [3, 4]])


def test_a_command_takes_one_from_a_table(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "cue.csv").write_text("t,level\n0,0\n4,8\n")
    for ending, expected in [("", [0, 2, 4]), (":stepwise", [0, 0, 0])]:
        arguments = f"run ring --steps 2 --set left.amplitude=cue.csv:t,level{ending} --record max:left --out a.npz"
        assert CliRunner().invoke(main, arguments).exit_code == 0
        assert np.load("a.npz")["max:left"].tolist() == expected
    arguments = "sweep ring --steps 2 --set left.amplitude=cue.csv:t,level --vary u.tau=9 --measure max:u --out cue.csv"
    assert "own inputs" in CliRunner().invoke(main, arguments).stderr


RAMP = dnf.Schedule([0, 10], [1, -1])


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda: dnf.Schedule([0, 1], [1, 2, 3]), "one value for each"),
        (lambda: dnf.Schedule(np.array([0, 1], "timedelta64[s]"), [1, 2]), "no fixed unit"),
        (lambda: dnf.Schedule([0, 1], [1, np.inf]), "stepwise=True"),
        (lambda: driven(dnf.Boost(dnf.Schedule([0, 9, 5], [1, 2, 3]))), "has 5 after 9"),
        (lambda: driven(dnf.Boost(dnf.Schedule([0, 9], [1, np.nan]))), "s.amplitude.values is nan"),
        (lambda: driven(dnf.GaussInput(RING, 0, RAMP)), "s.width.values is -1"),
        (lambda: driven(dnf.Boost(onset=RAMP)), "s.onset cannot follow"),
        (lambda: dnf.sweep(driven(dnf.Boost(RAMP)), {"s.amplitude": [1, 2]}, 5), "s.amplitude.times and"),
        (lambda: dnf.sweep(driven(dnf.Boost()), {"s.amplitude": [RAMP]}, 5), "cannot stand here"),
        (lambda: dnf.simulate(driven(dnf.Boost()), 5, measure={"t": dnf.ThresholdTime("u", RAMP)}), "read-out's"),
        (
            lambda: dnf.fit(driven(dnf.Boost()), dnf.Trials({}, dnf.Choices("r", activation="u", lapse=RAMP))),
            "Only a",
        ),
    ],
)
def test_mistakes(mistake, message):
    with pytest.raises(dnf.ModelError, match=message):
        mistake()


def test_a_swept_time_that_passes_the_next_is_invalid():
    found = dnf.sweep(driven(dnf.Boost(RAMP)), {"s.amplitude.times[0]": [5, 15]}, 5, progress=False)
    assert found["status"].values.tolist() == ["ok", "invalid"]
