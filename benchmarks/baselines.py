"""The `ring` and `sheet` fields as one writes them without dnfsim: Euler steps, and FFTs with one spectrum a run."""

import dataclasses
import functools
from collections.abc import Callable
from typing import Any

import diffrax
import jax
import jax.numpy as jnp
import numpy as np

STEPS = 500


@dataclasses.dataclass(frozen=True)
class Field:
    """A circular field with a resting level of -5, a time constant of 20, and inputs of width 5.

    Attributes:
        inputs: The amplitude at each position, which is the same along all axes.
        noise: The strength of white noise.
    """

    shape: tuple[int, ...]
    inputs: dict[int, float]
    global_inhibition: float
    noise: float = 0.0

    @property
    def dimensions(self) -> tuple[int, ...]:
        return tuple(range(-len(self.shape), 0))

    def squares(self, centre: int) -> np.ndarray:
        """Each site's squared distance from a position."""
        distances = np.abs(np.indices(self.shape) - centre)
        return (np.minimum(distances, self.shape[0] - distances) ** 2).sum(0).astype(float)

    def drive(self) -> np.ndarray:
        return np.sum([height * np.exp(-self.squares(site) / 50) for site, height in self.inputs.items()], 0) - 5

    def kernel(self, xp: Any, squares: Any, excitation: Any, width: Any) -> Any:
        """For one run, with `xp` as NumPy, JAX or PyTorch."""
        near, far = xp.exp(-0.5 * squares / width**2), xp.exp(-squares / 200)
        return excitation * near / near.sum() - 10 * far / far.sum() - self.global_inhibition


RING = Field((101,), {29: 6.0, 69: 5.5}, 0.1)
NOISY_RING = dataclasses.replace(RING, noise=1.0)
SHEET = Field((101, 101), {50: 6.0}, 0.005)


def numpy_loop(field: Field, excitation: np.ndarray, width: np.ndarray) -> np.ndarray:
    """In float64, on one core."""
    kernels = np.array([field.kernel(np, field.squares(0), *own) for own in zip(excitation, width, strict=True)])
    spectra, drive, u = np.fft.rfftn(kernels, axes=field.dimensions), field.drive(), np.full(kernels.shape, -5.0)
    rng = np.random.default_rng(0)
    for _ in range(STEPS):
        firing = np.fft.rfftn(1 / (1 + np.exp(-4 * u)), axes=field.dimensions)
        noise = field.noise * rng.standard_normal(u.shape) if field.noise else 0
        u += (drive + noise - u + np.fft.irfftn(spectra * firing, field.shape, field.dimensions)) / 20
    return u


def plain_jax(field: Field) -> Callable[[np.ndarray, np.ndarray], np.ndarray]:
    """`jit(vmap(diffeqsolve))`."""

    def final_state(excitation: jax.Array, width: jax.Array, key: jax.Array) -> jax.Array:
        spectrum, drive = jnp.fft.rfftn(field.kernel(jnp, field.squares(0), excitation, width)), field.drive()

        def rate(t: Any, u: jax.Array, args: object) -> jax.Array:
            noise = (
                field.noise * jax.random.normal(jax.random.fold_in(key, t.astype(int)), u.shape) if field.noise else 0
            )
            return (
                drive + noise - u + jnp.fft.irfftn(spectrum * jnp.fft.rfftn(jax.nn.sigmoid(4 * u)), field.shape)
            ) / 20

        term, start = diffrax.ODETerm(rate), jnp.full(field.shape, -5.0)
        return diffrax.diffeqsolve(term, diffrax.Euler(), 0, STEPS, 1, start, max_steps=STEPS).ys[0]

    compiled = jax.jit(jax.vmap(final_state))
    return lambda excitation, width: np.asarray(
        compiled(excitation, width, jax.random.split(jax.random.key(0), len(width)))
    )


def pytorch(field: Field, excitation: np.ndarray, width: np.ndarray) -> np.ndarray:
    """Eager, in float32, and on the GPU if JAX has one too."""
    import torch

    device = "cuda" if jax.default_backend() == "gpu" and torch.cuda.is_available() else "cpu"
    tensor = functools.partial(torch.as_tensor, dtype=torch.float32, device=device)
    with torch.inference_mode():
        kernel = functools.partial(field.kernel, torch, tensor(field.squares(0)))
        kernels, drive = torch.vmap(kernel)(tensor(excitation), tensor(width)), tensor(field.drive())
        spectra, u = torch.fft.rfftn(kernels, dim=field.dimensions), torch.full_like(kernels, -5.0)
        for _ in range(STEPS):
            firing = torch.fft.rfftn(torch.sigmoid(4 * u), dim=field.dimensions)
            noise = field.noise * torch.randn_like(u) if field.noise else 0
            u += (drive + noise - u + torch.fft.irfftn(spectra * firing, field.shape, field.dimensions)) / 20
        return u.cpu().numpy()
