"""The optimiser loop: Adam to cross plateaus, then L-BFGS-B to finish."""

from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np
import optax
import scipy.optimize
from tqdm.auto import tqdm

ValueAndGradient = Callable[[np.ndarray], tuple[float, np.ndarray]]

_ADAM = optax.scale_by_adam(b2=0.95, eps=1e-20)  # a short memory gets over the huge gradient of a cliff
_adam_direction = jax.jit(_ADAM.update)


class Search:
    """Minimises a function within a box, and remembers the best point that it has seen.

    Attributes:
        best: That point.
        loss: The function's value there.
        gradient: Its gradient there.
        history: The value at every evaluation, NaN where it or its gradient was not finite.
        has_mattered: For each coordinate, whether its gradient has ever been other than 0.
    """

    def __init__(
        self, function: ValueAndGradient, start: np.ndarray, low: np.ndarray, high: np.ndarray, bar: tqdm
    ) -> None:
        self._function, self._low, self._high, self._bar = function, low, high, bar
        self.best, self.loss, self.gradient = start, np.inf, np.zeros_like(start)
        self.history: list[float] = []
        self.has_mattered = np.zeros(start.shape, bool)
        self._evaluate(start)

    def _evaluate(self, point: np.ndarray) -> tuple[float, np.ndarray]:
        loss, gradient = self._function(point)
        if np.isfinite(loss) and np.isfinite(gradient).all():
            self.has_mattered |= gradient != 0
            if loss < self.loss:
                self.best, self.loss, self.gradient = point.copy(), loss, gradient
        else:
            loss = np.nan
        self.history.append(loss)
        self._bar.set_postfix_str(f"loss {self.loss:.5g}", refresh=False)
        self._bar.update()
        return loss, gradient

    def is_blocked(self) -> bool:
        """Whether the best point is no minimum but the edge of a region where the function fails."""
        downhill = np.clip(self.best - 1e-3 * np.sign(self.gradient), self._low, self._high)
        return bool(np.isnan(self.history).any() and np.isnan(self._evaluate(downhill)[0]))

    def descend(self, steps: int, learning_rate: float) -> None:
        """Projected Adam with a decaying rate. After a failed run it goes back to the best point, slower."""
        point, gradient, state = self.best, self.gradient, _ADAM.init(self.best)
        for step in range(steps):
            direction, state = _adam_direction(gradient, state)
            rate = learning_rate * (1 + np.cos(np.pi * step / steps)) / 2
            point = np.clip(point - rate * np.asarray(direction), self._low, self._high)
            loss, gradient = self._evaluate(point)
            if np.isnan(loss):
                point, gradient, state = self.best, self.gradient, _ADAM.init(self.best)
                learning_rate /= 2

    def polish(self, evaluations: int) -> bool:
        """L-BFGS-B from the best point. Returns whether it came to rest within about that many evaluations."""
        limit, at_rest = len(self.history) + evaluations, False
        while (left := limit - len(self.history)) > 0:
            before = self.loss
            if not self._quasi_newton(left):
                return at_rest
            at_rest = True
            # Its stopping rule is relative to the loss it began with, so a much lower loss deserves another go.
            if before - self.loss <= 0.9 * abs(before):
                break
        return at_rest

    def _quasi_newton(self, evaluations: int) -> bool:
        unit = abs(self.loss) or 1.0

        def scaled(point: np.ndarray) -> tuple[float, np.ndarray]:
            loss, gradient = self._evaluate(point)
            return (2.0, np.zeros_like(point)) if np.isnan(loss) else (loss / unit, gradient / unit)

        result = scipy.optimize.minimize(
            scaled,
            self.best,
            jac=True,
            method="L-BFGS-B",
            bounds=scipy.optimize.Bounds(self._low, self._high),
            options={
                "maxfun": evaluations,
                "maxls": 10,
                "gtol": 1e-7,
                "ftol": 10 * float(np.finfo(jnp.result_type(float)).eps),
            },
        )
        return bool(result.status != 1)  # status 2 is a line search that rounding has brought to a halt
