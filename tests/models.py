"""Small models that several tests use."""

import itertools

import jax
import jax.numpy as jnp
import pytest

import dnfsim as dnf

X = dnf.Axis("x", 31, circular=True)


def chain(**parts):
    """A network in which each part feeds the next."""
    names = list(parts)
    return dnf.Network(parts, {f"{a} to {b}": dnf.Connection(a, b) for a, b in itertools.pairwise(names)})


def small_field(**options):
    options = {"tau": 10.0, "kernel": dnf.MexicanHat(12.0, 2.0, 6.0, 5.0, 0.1)} | options
    return chain(cue=dnf.GaussInput(X, position=10.3, width=3.0, amplitude=6.0), u=dnf.Field(X, **options))


def leaky_node(**boost):
    """`u` relaxes from -5 towards -5 plus the boost, with time constant 10."""
    return chain(s=dnf.Boost(**boost), u=dnf.Node(tau=10.0, resting_level=-5.0))


def runaway():
    """Grows without limit once `u.self_excitation` is above 1."""
    return dnf.Network({"u": dnf.Node(tau=2.0, resting_level=1.0, self_excitation=0.5, output_function="rectified")})


def at_start(model, signal):
    return dnf.simulate(model, 0, measure=signal)[signal]


class Autoregression(dnf.DiscreteModel):
    gain: dnf.Parameter = dnf.parameter(0.9)
    noise: dnf.Parameter = dnf.parameter(0.0, "non-negative")

    def initial_state(self):
        return {"y": jnp.ones(3), "count": jnp.zeros((), int)}

    def step(self, now):
        y = self.gain * now.state["y"] + self.noise * jax.random.normal(now.key, (3,))
        return {"y": y, "count": now.state["count"] + 1}


def assert_gradients_match(loss, model, paths, step=1e-7):
    """In float64, the gradient for each path equals a central difference, and is not 0."""
    values = {path: jnp.asarray(model.get(path)) for path in paths}
    forward = jax.jit(lambda values: loss(model.set(values)))
    for path, slope in jax.jit(jax.grad(forward))(values).items():
        up, down = (forward(values | {path: values[path] + change}) for change in (step, -step))
        assert slope != 0, path
        assert float(slope) == pytest.approx(float(up - down) / (2 * step), rel=1e-4, abs=1e-8), path
