import numpy as np
import pytest

import dnfsim as dnf
from tests.models import at_start

A, B, C = dnf.Axis("a", 2), dnf.Axis("b", 3, bounds=(0, 1)), dnf.Axis("c", 4)
RNG = np.random.default_rng(0)
AB, GATE = RNG.random((2, 3)), RNG.random(3)
W = {shape: RNG.random(shape) for shape in [(2, 3, 4), (3, 4), (2, 3, 2, 3)]}


@pytest.mark.parametrize(
    ("target", "options", "expected"),
    [
        ([A, B], {"strength": -2}, -2 * AB),
        ([B, A], {}, AB.T),
        ([B, C, A], {}, np.repeat(AB.T[:, None], 4, 1)),
        ([B], {}, AB.sum(0)),
        ([A], {}, AB.sum(1) * 0.5),
        ([], {}, AB.sum() * 0.5),
        ([C, B], {}, np.tile(AB.sum(0), (4, 1))),
        ([C], {"sum_over": ["a", "b"]}, np.full(4, AB.sum() * 0.5)),
        ([A, B], {"sum_over": A}, np.tile(AB.sum(0), (2, 1))),
        ([B], {"kernel": dnf.FreeKernel([0, 0, 1])}, [0, *AB.sum(0)[:2]]),
        ([C], {"weights": W[2, 3, 4]}, np.einsum("ab,abc->c", AB, W[2, 3, 4])),
        ([A, B], {"weights": W[2, 3, 2, 3]}, np.einsum("ab,abcd->cd", AB, W[2, 3, 2, 3])),
        ([C, A], {"weights": dnf.Weights(W[3, 4], "b", "c")}, (AB @ W[3, 4]).T),
        ([A, C], {"weights": dnf.Weights(W[2, 3, 4], "b", "c", shared="a")}, np.einsum("ab,abc->ac", AB, W[2, 3, 4])),
        ([B, A], {"gate": "g"}, (AB * GATE).T),
        ([A], {"gate": "g"}, AB @ GATE * 0.5),
    ],
)
def test_what_a_connection_delivers(target, options, expected):
    parts = {"s": dnf.ArrayInput([A, B], AB), "g": dnf.ArrayInput(B, GATE), "u": dnf.Field(target)}
    model = dnf.Network(parts, {"link": dnf.Connection("s", "u", **options)})
    np.testing.assert_allclose(at_start(model, "u/input"), expected, rtol=1e-5)


def test_inputs_add_and_any_signal_can_be_a_source():
    parts = {"n": dnf.Node(resting_level=0.5, beta=2.0), "u": dnf.Node()}
    model = dnf.Network(parts, {"output": dnf.Connection("n", "u"), "state": dnf.Connection("n/state", "u", 10)})
    assert at_start(model, "state") == 5
    assert at_start(model, "u/input") == pytest.approx(5 + 1 / (1 + np.exp(-1)))
