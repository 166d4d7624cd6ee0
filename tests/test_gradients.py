"""Every parameter of every part, against central differences."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import dnfsim as dnf
from tests.models import chain

pytestmark = pytest.mark.usefixtures("quick_xla")

RNG = np.random.default_rng(0)
A, B, RING = dnf.Axis("a", 7, bounds=(0, 3)), dnf.Axis("b", 5, bounds=(-1, 1)), dnf.Axis("r", 8, circular=True)
SOFT = {"tau": 3.0, "resting_level": -0.5, "beta": 1.5}
TIMED = {"onset": 0.7, "offset": 6.4}


def bump(axes, position=1.2):
    return dnf.GaussInput(axes, position=position, width=0.8, amplitude=2.0, **TIMED)


def pattern(axes):
    return dnf.ArrayInput(axes, RNG.uniform(0.1, 0.9, [axis.size for axis in axes]), **TIMED)


def hebbian(**options):
    memory = dnf.HebbianMemory(A, B, weights=RNG.random((7, 5)), learning_rate=0.2, **options)
    links = {
        port: dnf.Connection(source, f"u/{port}") for port, source in (("input", "x"), ("post", "y"), ("gate", "g"))
    }
    links |= {"recall": dnf.Connection("u", "v"), "reverse": dnf.Connection("u/reverse", "w")}
    parts = {"x": pattern([A]), "y": pattern([B]), "g": dnf.Boost(0.8, **TIMED), "u": memory}
    return dnf.Network(parts | {"v": dnf.Field(B, **SOFT), "w": dnf.Field(A, **SOFT)}, links)


MODELS = {
    "node": lambda: chain(s=dnf.Boost(2.0, **TIMED), u=dnf.Node(self_excitation=1.0, noise=dnf.Noise(0.3), **SOFT)),
    "mexican hat": lambda: chain(s=bump(RING), u=dnf.Field(RING, kernel=dnf.MexicanHat(3, 1, 2, 2.5, 0.1), **SOFT)),
    "gaussian in 2-D": lambda: chain(
        s=bump([A, RING], (1.2, 7.3)), u=dnf.Field([A, RING], kernel=dnf.GaussKernel((0.5, 1.5), 2.0, 0.1), **SOFT)
    ),
    "global and competitive": lambda: chain(
        s=bump(A), u=dnf.Field(A, kernel=dnf.GlobalKernel(0.3, 1.0), output_function="competitive", **SOFT)
    ),
    "free-form and rectified": lambda: chain(
        s=bump(A), u=dnf.Field(A, kernel=dnf.FreeKernel(RNG.normal(size=5) / 4), output_function="rectified", **SOFT)
    ),
    "correlated noise": lambda: chain(u=dnf.Field(A, noise=dnf.Noise(0.5, width=0.6), **SOFT)),
    "frames": lambda: chain(
        s=dnf.ArrayInput(B, RNG.random((4, 5)), frame_duration=1.61, **TIMED), u=dnf.Field(B, **SOFT)
    ),
    "connections": lambda: dnf.Network(
        {"s": bump(A), "g": dnf.Node(**SOFT), "u": dnf.Field([A, B], **SOFT), "v": dnf.Field(RING, **SOFT)},
        {
            "ridge": dnf.Connection("s", "u", 0.7, kernel=dnf.GaussKernel(0.4, 1.0, 0.1), gate="g"),
            "matrix": dnf.Connection("u", "v", weights=RNG.normal(size=(7, 5, 8))),
            "total": dnf.Connection("v", "g", 0.1),
        },
    ),
    "transform and rate": lambda: chain(
        s=bump([A, B], (1.2, 0.3)),
        u=dnf.TransformField([A, B], result=(c := dnf.Axis("c", 11, bounds=(-1, 4))), operation="subtract", **SOFT),
        rate=dnf.PlaceToRate(c, least_output=1.0),
        n=dnf.Node(**SOFT),
    ),
    "trace": lambda: chain(s=bump(A), u=dnf.Field(A, **SOFT), m=dnf.MemoryTrace(A, 4.0, 9.0)),
    "instar": lambda: hebbian(normalise=True),
    "outstar": lambda: hebbian(rule="outstar"),
}


@pytest.fixture(autouse=True)
def same_numbers_in_any_order():
    RNG.bit_generator.state = np.random.default_rng(0).bit_generator.state


def compare(model, loss, rtol=1e-5, step=1e-6, skip=()):
    rng, loss = np.random.default_rng(1), jax.jit(loss)
    gradient, moved = jax.jit(jax.grad(loss))(model), 0
    for path, value in model.parameters().items():
        if path in skip:
            continue
        direction = rng.normal(size=np.shape(value))
        up, down = (loss(model.set({path: value + sign * step * direction})) for sign in (1, -1))
        expected = float(up - down) / (2 * step)
        assert float((gradient.get(path) * direction).sum()) == pytest.approx(expected, rel=rtol, abs=1e-7), path
        moved += abs(expected) > 1e-6
    assert moved > len(model.parameters()) / 2


def whole_state(**options):
    return lambda model: sum(jnp.sin(values).sum() for values in dnf.simulate(model, 11, **options).values.values())


@pytest.mark.parametrize("name", MODELS)
def test_parts(x64, name):
    compare(MODELS[name](), whole_state(), step=1e-5)


@pytest.mark.parametrize(
    "options",
    [
        {"solver": "heun"},
        {"solver": dnf.Adaptive(rtol=1e-11, atol=1e-11), "times": [3.3, 11]},
        {"varied": ["u.kernel.excitation"]},
    ],
)
def test_solvers_and_per_run_kernels(x64, options):
    jumps = ["s.onset", "s.offset"] if isinstance(options.get("solver"), dnf.Adaptive) else []
    compare(MODELS["mexican hat"](), whole_state(**options), rtol=1e-4, step=1e-4, skip=jumps)


@pytest.mark.parametrize(
    "measure", [dnf.PeakPosition("u", threshold=-0.3), dnf.ThresholdTime("max:u", 0.5), dnf.RunningMax("max:u")]
)
def test_read_outs(x64, measure):
    compare(MODELS["mexican hat"](), lambda model: dnf.simulate(model, 8, measure={"m": measure})["m"])


def test_gradients_are_finite_at_zero_width_high_gain_and_an_endless_input():
    kernel = dnf.MexicanHat(3, 0.0, 2, 2.5)
    model = chain(
        s=dnf.GaussInput(RING, 2.0, 0.0, 9.0), u=dnf.Field(RING, beta=1000.0, kernel=kernel, noise=dnf.Noise(0.1, 0.0))
    )
    assert all(np.isfinite(leaf).all() for leaf in jax.tree.leaves(jax.grad(whole_state())(model)))
