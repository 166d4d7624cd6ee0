"""Branches of steady states, against closed forms."""

import json

import numpy as np
import pandas as pd
import pytest
import scipy
from click.testing import CliRunner

import dnfsim as dnf
from dnfsim.cli.main import main
from tests.steady import bump, delayed_node, node, oscillator

pytestmark = pytest.mark.usefixtures("quick_xla")


def folds_of_node(excitation):
    """The inputs at which the sigmoid's slope times the excitation is 1."""
    output = 0.5 + np.multiply.outer([-0.5, 0.5], np.sqrt(np.maximum(1 - 1 / np.asarray(excitation), 0)))
    return scipy.special.logit(output) / 4 + 5 - excitation * output


def at(branch, kind):
    return branch.isel(point=np.flatnonzero(branch["bifurcation"] == kind))


@pytest.mark.parametrize(
    ("excitation", "bounds"), [(6, (-2, 8)), (1.01, (-1000, 1000)), (1.001, (-3, 7.7)), (30, (-40, 9))]
)
def test_a_nodes_folds(excitation, bounds):
    branch = dnf.continuation(node(0).set({"u.self_excitation": excitation}), "s.amplitude", bounds)
    assert at(branch, "fold")["s.amplitude"].values == pytest.approx(folds_of_node(excitation), abs=1e-10)
    assert branch["s.amplitude"].values[[0, -1]].tolist() == list(bounds)
    output = scipy.special.expit(4 * branch["u"].values)
    growth = (4 * excitation * output * (1 - output) - 1) / 10
    assert branch["growth_rate"].values == pytest.approx(growth, abs=1e-12)
    assert (branch["stable"] == (growth < -1e-7)).all()


def test_a_nodes_folds_meet_in_a_cusp():
    curve = dnf.continuation(node(0), "s.amplitude", (-5, 8), across={"u.self_excitation": (0, 8)})
    exact = folds_of_node(curve["u.self_excitation"].values)
    assert curve["s.amplitude"].values == pytest.approx(np.where(curve["u"] < 0, *exact), abs=1e-8)
    cusp = at(curve, "cusp")
    assert (cusp["s.amplitude"].item(), cusp["u.self_excitation"].item()) == pytest.approx((4.5, 1), abs=1e-9)
    assert not curve["curve"].any()
    assert [line.get_label() for line in dnf.plot.bifurcations(curve).lines][-1] == "cusp"


def width(view):
    """Between the crossings of 0, on a ring of length 12."""
    here, then = view["u"], view["u"][np.r_[1:400, 0]]
    return 0.03 * ((here.clip(0) + then.clip(0)) / (abs(here) + abs(then))).sum()


def test_amaris_stable_and_unstable_bumps_lie_on_one_branch():
    def integral(a):
        return 6 * (scipy.special.erf(a / 0.6 / 2**0.5) - scipy.special.erf(a / 1.5 / 2**0.5))

    def found(beta):
        branch = dnf.continuation(bump(400, beta), "u.resting_level", (-4, -2), measure={"width": width})
        fold = at(branch, "fold")
        assert (branch["stable"] == (branch["width"] > fold["width"].item())).all()
        return np.array(
            [*sorted(branch["width"].values[[0, -1]]), fold["width"].item(), fold["u.resting_level"].item()]
        )

    top = scipy.optimize.minimize_scalar(lambda a: -integral(a), bounds=(0, 3)).x
    widths = [scipy.optimize.brentq(lambda a: integral(a) - 2, *ends) for ends in ((0, top), (top, 6))]
    # Amari's output is a step, from which a sigmoid's results differ by about 1 / beta squared.
    assert (4 * found(16) - found(8)) / 3 == pytest.approx([*widths, top, -integral(top)], abs=0.01)


def test_the_hopf_point_of_two_fields():
    branch = dnf.continuation(oscillator(5), "v.tau", (2, 14))
    hopf = at(branch, "hopf")
    assert (hopf["v.tau"].item(), hopf["period"].item()) == pytest.approx((10, 2 * np.pi * 10 / 7**0.5), rel=1e-9)
    assert (branch["stable"] == (branch["v.tau"] < 9.999)).all()
    assert {line.get_label() for line in dnf.plot.bifurcations(branch).lines} == {"stable", "unstable", "Hopf"}


def test_a_hopf_point_right_beside_a_fold_is_found():
    """With `u' = -u + w g(u) - a` and `tau a' = -a + g(u)`, the determinant and the trace vanish at two slopes of g."""
    parts = {"s": dnf.Boost(0), "u": dnf.Node(self_excitation=6), "a": dnf.Adaptation((), tau=51)}
    links = {"in": dnf.Connection("s", "u"), "up": dnf.Connection("u", "a"), "down": dnf.Connection("a", "u", -1)}
    branch = dnf.continuation(dnf.Network(parts, links), "s.amplitude", (0, 8))
    for kind, slope in [("fold", 1 / 5), ("hopf", (1 + 10 / 51) / 6)]:
        output = scipy.special.expit(4 * at(branch, kind)["u"].values)
        assert 4 * output * (1 - output) == pytest.approx([slope] * 2, rel=1e-8)


def test_the_hopf_points_of_a_delayed_node():
    hopf, period = at(dnf.continuation(delayed_node(3), "c.delay", (0, 60)), "hopf"), 2 * np.pi * 10 / 3**0.5
    assert hopf["c.delay"].values == pytest.approx(period * np.array([1, 4]) / 3, rel=1e-9)
    assert hopf["period"].values == pytest.approx(period, rel=1e-9)


@pytest.mark.parametrize("through", ["field", "relay"])
def test_delays_round_a_loop_add_up(through):
    """Two like fields turn a uniform wave by twice `atan(10 w)`, and a relay without a state not at all."""
    x = dnf.Axis("x", 3, circular=True)
    other = (
        dnf.Field(x, resting_level=0)
        if through == "field"
        else dnf.HebbianMemory(x, dnf.Axis("y", 3), weights=np.eye(3), learning_rate=None)
    )
    back = (
        dnf.Connection("v/state", "u", -2, delay=4)
        if through == "field"
        else dnf.Connection("v", "u", -2, weights=np.eye(3), delay=4)
    )
    there = dnf.Connection("u/state", "v", kernel=dnf.GaussKernel(3), delay=1)
    model = dnf.Network({"u": dnf.Field(x), "v": other}, {"there": there, "back": back})
    exact = 5 * np.pi if through == "field" else 20 * np.pi / 3**1.5
    hopf = at(dnf.continuation(model, "there.delay", (exact - 5, exact - 3)), "hopf")
    assert hopf["there.delay"].item() + 4 == pytest.approx(exact, rel=1e-7)


def test_two_like_nodes_begin_to_compete_at_a_branch_point_while_their_input_is_on():
    field = dnf.Field(dnf.Axis("x", 2), kernel=dnf.GlobalKernel(3, 2))
    model = dnf.Network({"s": dnf.Boost(0, onset=10, offset=90), "u": field}, {"c": dnf.Connection("s", "u")})
    branch, output = dnf.continuation(model, "s.amplitude", (0, 14)), 0.5 + np.array([-0.5, 0.5]) / 2**0.5
    found = branch["s.amplitude"][branch["branch_point"]].values
    assert found == pytest.approx(scipy.special.logit(output) / 4 + 5 + 4 * output, abs=1e-8)
    assert set(branch["bifurcation"].values) == {""}
    assert 10 < branch.attrs["time"] < 90


def test_a_delay_that_changes_nothing_gives_a_flat_branch():
    model = dnf.Network(node(1).parts, {"c": dnf.Connection("s", "u", delay=1)})
    assert dnf.continuation(model, "c.delay", (0, 9))["stable"].all()


def test_a_schedules_value_is_followed_at_its_own_time():
    branch = dnf.continuation(node(dnf.Schedule([0, 100, 200], [0, 6, 0])), "s.amplitude.values[1]", (-1, 8))
    assert at(branch, "fold")["s.amplitude.values[1]"].values == pytest.approx(folds_of_node(6), abs=1e-8)


def test_a_branch_goes_round_a_rectifiers_corner():
    parts = {"s": dnf.Boost(0), "u": dnf.Node(self_excitation=3, output_function="rectified")}
    branch = dnf.continuation(dnf.Network(parts, {"c": dnf.Connection("s", "u")}), "s.amplitude", (0, 8))
    assert at(branch, "fold")["s.amplitude"].item() == pytest.approx(5, abs=1e-5)
    assert sorted(branch["u"].values[[0, -1]]) == pytest.approx([-5, 2.5])


class Relay(dnf.Flow):
    drive: dnf.Parameter = dnf.parameter(-1.0)

    def initial_state(self):
        return {"x": self.drive}

    def rate(self, now):
        return {"x": self.drive - now.state["x"] + (now.state["x"] > 0)}


def test_a_branch_that_breaks_off_says_where():
    with pytest.warns(dnf.DnfsimWarning, match="it breaks off"):
        assert dnf.continuation(Relay(), "drive", (-1, 1.3))["drive"].max() == pytest.approx(0, abs=1e-6)


def test_the_command_follows_a_cosivina_file_in_its_own_words(tmp_path, monkeypatch):
    def element(label, kind, source, **values):
        inputs = [{"label": source, "component": "output"}]
        return {"label": label, "class": kind, "param": {"size": [1, 1], **values}, "nInputs": 1, "input": inputs}

    monkeypatch.chdir(tmp_path)
    elements = [element("u.1", "NeuralField", "self", h=-5), element("self", "ScaleInput", "u.1", amplitude=6)]
    simulator = {"deltaT": 1, "tZero": 0, "nElements": 2, "elementLabels": ["u.1", "self"], "elements": elements}
    (tmp_path / "node.json").write_text(json.dumps({"simulator": simulator}))
    arguments = "continuation node.json --vary u.1.h=-7:0 --out branch.csv --plot branch.png --json"
    report = json.loads(CliRunner().invoke(main, arguments, catch_exceptions=False).stdout)
    assert [own["u.1.h"] for own in report["bifurcations"]] == pytest.approx(folds_of_node(6) - 5, abs=1e-9)
    table = pd.read_csv("branch.csv")
    assert list(table)[:4] == ["u.1.h", "max:u.1/activation", "stable", "bifurcation"]
    assert (len(table), (tmp_path / "branch.png").exists()) == (report["points"], True)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("s.amplitude", (3, 1)), "the lower first"),
        (("u.tau", (0, 5)), "u.tau is 0"),
        (("s.amplitud", (0, 5)), "Did you mean"),
        (("s.onset", (-9, -5)), "changes no steady state"),
    ],
)
def test_mistakes(arguments, message):
    with pytest.raises(dnf.ModelError, match=message):
        dnf.continuation(node(0), *arguments)
