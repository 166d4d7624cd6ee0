import numpy as np
import pytest

import dnfsim as dnf
from tests.models import X, at_start, chain

A, B = dnf.Axis("a", 3), dnf.Axis("b", 2)


def test_gauss_input_wraps_on_a_ring_only_and_each_copy_has_its_own_bump():
    line = dnf.Axis("x", 31)
    assert at_start(chain(s=dnf.GaussInput(X, 30.5, 2.0)), "s")[0] == pytest.approx(np.exp(-1 / 32))
    assert at_start(chain(s=dnf.GaussInput(line, 30.5, 2.0)), "s")[0] < 1e-20
    bumps = at_start(chain(s=dnf.GaussInput([line, B], [4, 9], [1, 2], [3, 5], over="x")), "s")
    np.testing.assert_allclose(bumps, [3, 5] * np.exp(-0.5 * ((line.sites[:, None] - [4, 9]) / [1, 2]) ** 2), atol=1e-6)


@pytest.mark.parametrize(("position", "site"), [(4.0, 4), (4.3, 4), (4.5, 4), (30.8, 0)])
def test_an_input_of_zero_width_falls_on_one_site(position, site):
    np.testing.assert_array_equal(at_start(chain(s=dnf.GaussInput(X, position, 0.0, 2.0)), "s"), 2 * np.eye(31)[site])


def test_time_windows_and_frames():
    boost = dnf.Boost(2.0, onset=[1, 2, 6], offset=[3, 4, 7])
    frames = dnf.ArrayInput((), [1.0, 2.0, 4.0], frame_duration=1.5, onset=1)
    run = dnf.simulate(dnf.Network({"boost": boost, "frames": frames}), 7, record=["boost", "frames"])
    assert run["boost"].tolist() == [0, 2, 2, 2, 0, 0, 2, 0]
    np.testing.assert_allclose(run["frames"], [0, 1, 1.5, 2, 4, 2, 0, 0], atol=1e-6)


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("rectified", [0, 0, 2]),
        ("sigmoid", 1 / (1 + np.exp([1, 0, -2]))),
        ("competitive", np.exp([-1, 0, 2]) / (2 + np.exp([-1, 2]).sum())),
    ],
)
def test_output_functions(name, expected):
    field = dnf.Field(A, resting_level=[-1, 0, 2], beta=1.0, output_function=name)
    np.testing.assert_allclose(at_start(chain(u=field), "u/output"), expected, rtol=1e-6)


def transformed(a, b, result, operation, x, y):
    parts = {
        "x": dnf.GaussInput(a, x, 3 * a.spacing, 6.0),
        "y": dnf.GaussInput(b, y, 3 * b.spacing, 6.0),
        "t": dnf.TransformField([a, b], result=result, operation=operation, tau=2.0, resting_level=-10.0, beta=2.0),
    }
    model = dnf.Network(parts, {"first": dnf.Connection("x", "t"), "second": dnf.Connection("y", "t")})
    return dnf.simulate(
        model,
        30,
        measure={"at": dnf.PeakPosition("t/output", threshold=0.05), "mass": "sum:t/output", "firing": "sum:t/firing"},
    )


@pytest.mark.parametrize(("operation", "sign"), [("add", 1), ("subtract", -1)])
def test_transform_fields_add_and_subtract(operation, sign):
    a, b = dnf.Axis("a", 41, bounds=(0, 20)), dnf.Axis("b", 31, bounds=(-5, 10))
    result = dnf.Axis("c", 91, bounds=(-14.8, 30.2))
    for x, y in np.random.default_rng(0).uniform((4, -1), (16, 6), (5, 2)):
        run = transformed(a, b, result, operation, x, y)
        assert run["at"] == pytest.approx(x + sign * y, abs=0.05)
        assert float(run["mass"]) * 0.5 == pytest.approx(float(run["firing"]) * 0.25, rel=1e-4)


def test_a_sum_wraps_on_a_ring_and_never_on_a_line():
    a, b, c = (dnf.Axis(name, 36, True, (0, 360)) for name in "abc")
    assert transformed(a, b, c, "add", 350, 127)["at"] == pytest.approx(117, abs=0.5)
    assert transformed(a, b, c, "subtract", 20, 75)["at"] == pytest.approx(305, abs=0.5)
    assert np.isnan(transformed(*(dnf.Axis(name, 36) for name in "abc"), "add", 28, 27)["at"])


def test_a_trace_builds_under_a_peak_decays_elsewhere_and_waits_in_silence(x64):
    frames = dnf.ArrayInput(B, [[1, 0], [0, 0], [0, 1]], frame_duration=10)
    m = dnf.simulate(chain(g=frames, m=dnf.MemoryTrace(B, 20, 50)), 30, solver="tsit5", times=[10, 20, 30])["m"]
    built = 1 - np.exp(-0.5)
    np.testing.assert_allclose(m, [[built, 0], [built, 0], [built * np.exp(-0.2), built]], atol=1e-5)


@pytest.mark.parametrize("rule", ["instar", "outstar"])
def test_hebbian_weights_learn_while_the_gate_is_open_and_recall_both_ways(x64, rule):
    x, y = np.array([1.0, 0.5, 0.0]), np.array([0.25, 1.0])
    parts = {"x": dnf.ArrayInput(A, x), "y": dnf.ArrayInput(B, y), "g": dnf.Boost(onset=5, offset=15)}
    links = {port: dnf.Connection(name, f"w/{port}") for port, name in (("input", "x"), ("post", "y"), ("gate", "g"))}
    model = dnf.Network(parts | {"w": dnf.HebbianMemory(A, B, learning_rate=0.1, rule=rule)}, links)
    run = dnf.simulate(model, 30, solver="tsit5", measure=["w", "w/output", "w/reverse", "w/sites"])
    w = np.outer(x, 1 - np.exp(-y)) if rule == "instar" else np.outer(1 - np.exp(-x), y)
    for name, expected in (("w", w), ("w/output", x @ w), ("w/reverse", w @ y), ("w/sites", x[:, None] * w)):
        np.testing.assert_allclose(run[name], expected, atol=1e-5)


def test_normalised_recall_is_a_cosine_and_silence_recalls_nothing():
    memory = dnf.HebbianMemory(A, B, weights=[[30, 0], [40, 0], [0, 0]], learning_rate=None, normalise=True)
    model = chain(x=dnf.ArrayInput(A, [2, 0, 0]), w=memory)
    np.testing.assert_allclose(at_start(model, "w"), [0.6, 0], atol=1e-6)
    assert at_start(model.set({"x.amplitude": 0}), "w").tolist() == [0, 0]


def test_paths_read_and_set_whole_arrays_and_elements():
    model = chain(s=dnf.GaussInput([A, B], (1, 0), 1.0))
    changed = model.set({"s.position[1]": 5, "s.position": 2})
    assert (changed.get("s.position").tolist(), changed.get("s.position[1]")) == ([2, 5], 5)
    assert model.parameters()["s.position"].tolist() == [1, 0]
