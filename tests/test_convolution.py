"""Every way of convolving, against a sum over pairs of sites."""

import functools

import jax.numpy as jnp
import numpy as np
import pytest

import dnfsim as dnf
from dnfsim.core import convolution
from tests.models import small_field

pytestmark = pytest.mark.usefixtures("quick_xla")


def gaussian_matrix(axis, width):
    steps = np.abs(np.subtract.outer(np.arange(axis.size), np.arange(axis.size)))
    if width == 0:
        return np.eye(axis.size)
    bell = lambda sites: np.exp(-0.5 * (sites * axis.spacing / width) ** 2)  # noqa: E731
    if axis.circular:
        weights = bell(np.minimum(steps, axis.size - steps))
        return weights / weights[0].sum()
    return bell(steps) / bell(np.arange(1 - axis.size, axis.size)).sum()


def random_axes(rng):
    axes = [
        dnf.Axis(
            name, int(rng.integers(2, 8)), bool(rng.integers(2)), (0, rng.uniform(1, 9)) if rng.integers(2) else None
        )
        for name in "abc"[: rng.integers(1, 4)]
    ]
    return tuple(axes), [axes[i] for i in rng.permutation(len(axes))[: rng.integers(1, len(axes) + 1)]]


def all_methods(kernel, axes, values, monkeypatch):
    yield from (kernel.operator(axes, per_run)(jnp.asarray(values)) for per_run in (False, True))
    monkeypatch.setattr(convolution, "LONGEST_MATRIX_AXIS", 0)
    yield kernel.operator(axes, False)(jnp.asarray(values))


@pytest.mark.parametrize("seed", range(10))
def test_mexican_hat_on_random_axes(x64, seed, monkeypatch):
    rng = np.random.default_rng(seed)
    axes, over = random_axes(rng)
    near, far = rng.choice([0.0, 0.4, 1.0, 20.0], (2, len(over)))
    values = rng.normal(size=[axis.size for axis in axes])

    def applied(matrices):
        each = [matrices[over.index(axis)] if axis in over else np.eye(axis.size) for axis in axes]
        return (functools.reduce(np.kron, each) @ values.ravel()).reshape(values.shape)

    expected = (
        3 * applied(list(map(gaussian_matrix, over, near)))
        - 2 * applied(list(map(gaussian_matrix, over, far)))
        - 0.3 * applied([np.full((axis.size, axis.size), axis.spacing) for axis in over])
    )
    for result in all_methods(dnf.MexicanHat(3, near, 2, far, 0.3, over=over), axes, values, monkeypatch):
        np.testing.assert_allclose(result, expected, atol=1e-12)


@pytest.mark.parametrize("seed", range(10))
def test_free_kernel_on_random_axes(x64, seed, monkeypatch):
    rng = np.random.default_rng(seed)
    axes, over = random_axes(rng)
    weights = rng.normal(size=rng.choice([1, 3, 5, 17], len(over)))
    values = rng.normal(size=[axis.size for axis in axes])
    expected = np.zeros_like(values)
    for tap in np.ndindex(weights.shape):
        moved = values
        for axis, index, length in zip(over, tap, weights.shape, strict=True):
            offset = index - length // 2
            shift = np.roll(np.eye(axis.size), offset, 0) if axis.circular else np.eye(axis.size, k=-offset)
            moved = np.moveaxis(np.tensordot(shift, moved, (1, axes.index(axis))), 0, axes.index(axis))
        expected += weights[tap] * moved
    for result in all_methods(dnf.FreeKernel(weights, over=over), axes, values, monkeypatch):
        np.testing.assert_allclose(result, expected, atol=1e-11)


def test_global_kernel():
    result = dnf.GlobalKernel(0.5, 2.0).operator((dnf.Axis("n", 3),), False)(jnp.array([1.0, 0.0, 3.0]))
    assert result.tolist() == [0, -2, 4]


def surveyed(kernel, axes, per_run):
    operator = kernel.operator(axes, per_run)
    needs = operator.needs().tolist()
    return operator.tuned(tuple(needs)), needs


@pytest.mark.parametrize("seed", range(6))
def test_the_needed_frequencies_give_the_whole_convolution(seed, monkeypatch):
    monkeypatch.setattr(convolution, "_bands_pay", lambda *_: True)
    rng = np.random.default_rng(seed)
    axes = tuple(dnf.Axis(name, int(rng.integers(30, 60)), bool(rng.integers(2))) for name in "ab")
    over = [axes[i] for i in rng.permutation(2)[: 1 + seed % 2]]
    near, far = rng.choice([0.0, 0.7, 2.5, 4.0], (2, len(over)))
    values = rng.uniform(size=[axis.size for axis in axes])

    def applied(widths, matrix=gaussian_matrix):
        a, b = (matrix(axis, widths[over.index(axis)]) if axis in over else np.eye(axis.size) for axis in axes)
        return a @ values @ b

    expected = 3 * applied(near) - 2 * applied(far) - 0.002 * applied(far, lambda a, _: np.ones((a.size, a.size)))
    operator, _ = surveyed(dnf.MexicanHat(3, near, 2, far, 0.002, over=over), axes, True)
    np.testing.assert_allclose(operator(jnp.asarray(values)), expected, atol=5e-6)


def test_only_smooth_kernels_lose_frequencies():
    ring = (dnf.Axis("x", 101, circular=True),)
    assert [surveyed(dnf.GaussKernel(width), ring, True)[1] for width in (0.5, 3.0, 8.0, 30.0)] == [
        [51],
        [32],
        [16],
        [51],
    ]


def test_one_narrow_kernel_in_a_large_sweep_keeps_its_frequencies(monkeypatch):
    monkeypatch.setattr("dnfsim.sweeping.survey._LEAST_WORK", 0)
    model = small_field(kernel=dnf.GaussKernel(2.0, 4.0), beta=20.0)
    grid = {"u.kernel.width": [2.0, 2.1, 2.2, 2.3, 2.4, 2.5, 0.3]}
    banded = dnf.sweep(model, grid, 60, repeats=2, chunk_size=1)["u"]
    monkeypatch.setattr("dnfsim.sweeping.survey._LEAST_WORK", np.inf)
    np.testing.assert_allclose(banded, dnf.sweep(model, grid, 60, repeats=2)["u"], atol=2e-4)
