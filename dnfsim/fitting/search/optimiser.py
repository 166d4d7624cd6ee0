"""The optimiser: Adam from many starts to cross plateaus, then L-BFGS-B to finish."""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
import scipy
from tqdm.auto import tqdm

from dnfsim.fitting.search.arrow import Arrow, Inverse
from dnfsim.fitting.space import Space

ValuesAndGradients = Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]

_ADAM = optax.scale_by_adam(b2=0.95, eps=1e-20)  # a short memory gets over the huge gradient of a cliff
_adam_direction = jax.jit(_ADAM.update)
_CANDIDATES = 4  # for each start
_MOST_DAMPING = 100  # a step that short gains something, except at a kink
_CORNERS = 8  # how often a step may meet new bounds
_STEEPEST = 5.0  # times the gradient before


class Point(NamedTuple):
    """A place, with the function's value and gradient there. The value is infinite where the function fails."""

    place: np.ndarray
    value: float
    gradient: np.ndarray


class Search:
    """Minimises a function within a box.

    Attributes:
        history: The value at every evaluation, NaN where it or its gradient was not finite.
        has_mattered: For each coordinate, whether its gradient has ever been other than 0.
    """

    def __init__(
        self, function: ValuesAndGradients, low: np.ndarray, high: np.ndarray, bar: tqdm | None = None
    ) -> None:
        self.function, self.low, self.high, self._bar = function, low, high, bar
        self.history: list[float] = []
        self.has_mattered = np.zeros(low.shape, bool)
        self._least = np.inf

    def evaluate(self, places: np.ndarray) -> list[Point]:
        """The function at some places, in one batch."""
        values, gradients = self.function(places)
        sound = np.isfinite(values) & np.isfinite(gradients).all(1)
        values, gradients = np.where(sound, values, np.inf), np.where(sound[:, None], gradients, 0.0)
        self.has_mattered |= (gradients != 0).any(0)
        self.history += np.where(sound, values, np.nan).tolist()
        self._least = min(self._least, values.min())
        if self._bar is not None:
            self._bar.set_postfix_str(f"loss {self._least:.6g}", refresh=False)
            self._bar.update()
        return [Point(*each) for each in zip(places.copy(), values.tolist(), gradients, strict=True)]

    def at(self, place: np.ndarray) -> Point:
        """The function at the nearest place within the box."""
        return self.evaluate(np.clip(place, self.low, self.high)[None])[0]

    def starts(self, space: Space, count: int, seed: int) -> list[Point]:
        """Its start, and the best of some places spread over it. Any at which the function fails are left out."""
        own, *others = self.evaluate(np.vstack([space.start, space.scattered(_CANDIDATES * (count - 1), seed)]))
        return [point for point in [own, *sorted(others, key=_value)] if point.value < np.inf][:count]

    def descend(self, starts: list[Point], steps: int, learning_rate: float) -> list[Point]:
        """Projected Adam from all starts at once. Returns the best point that each has seen, the lowest first.

        The worse half are stopped after a third of the steps, and again after two thirds. A start whose run
        fails goes back to its best point, and on more slowly.
        """
        best, now, going = list(starts), list(starts), np.arange(len(starts))
        rates, limits = np.full(len(starts), learning_rate), np.full(len(starts), np.inf)
        state = _ADAM.init(np.array([point.place for point in now]))
        for step in range(steps):
            if step in (steps // 3, 2 * steps // 3):
                going = np.array(sorted(going, key=lambda start: best[start].value)[: max(len(going) // 2, 2)])
            places, gradients = np.array([p.place for p in now]), np.array([p.gradient for p in now])
            norms = np.linalg.norm(gradients, axis=1) + 1e-300
            clipped = np.minimum(norms, limits)
            directions, state = _adam_direction(gradients * (clipped / norms)[:, None], state)
            limits = np.where(norms > 1e-300, _STEEPEST * clipped, np.inf)
            moves = (rates * (1 + np.cos(np.pi * step / steps)) / 2)[:, None] * np.asarray(directions)
            for start, point in zip(
                going, self.evaluate(np.clip(places - moves, self.low, self.high)[going]), strict=True
            ):
                best[start] = min(best[start], point, key=_value)
                now[start] = point if point.value < np.inf else best[start]
                rates[start] /= 1 if point.value < np.inf else 2
        return sorted(best, key=_value)

    def polish(self, best: Point, evaluations: int) -> tuple[Point, bool]:
        """L-BFGS-B. Returns the best point, and whether it came to rest within about that many evaluations."""
        limit, at_rest = len(self.history) + evaluations, False
        while (left := limit - len(self.history)) > 0:
            before = best.value
            best, stopped = self._quasi_newton(best, left)
            if not stopped:
                break
            at_rest = True
            # Its stopping rule is relative to the loss it began with, so a much lower loss deserves another go.
            if before - best.value <= 0.9 * abs(before):
                break
        return best, at_rest

    def _quasi_newton(self, start: Point, evaluations: int) -> tuple[Point, bool]:
        unit, seen = abs(start.value) or 1.0, [start]

        def scaled(place: np.ndarray) -> tuple[float, np.ndarray]:
            seen.append(start if np.array_equal(place, start.place) else self.at(place))
            return seen[-1].value / unit if seen[-1].value < np.inf else 2.0, seen[-1].gradient / unit

        result = scipy.optimize.minimize(
            scaled,
            start.place,
            jac=True,
            method="L-BFGS-B",
            bounds=scipy.optimize.Bounds(self.low, self.high),
            options={
                "maxfun": evaluations,
                "maxcor": 40,
                "maxls": 10,
                "gtol": 1e-7,
                "ftol": float(np.finfo(jnp.result_type(float)).eps),
            },
        )
        return min(seen, key=_value), bool(result.status != 1)  # status 2 is a line search halted by rounding

    def is_blocked(self, best: Point) -> bool:
        """Whether a point is no minimum but the edge of a region where the function fails."""
        return bool(
            np.isnan(self.history).any() and self.at(best.place - 1e-3 * np.sign(best.gradient)).value == np.inf
        )

    def _step(self, point: Point, curvature: Arrow, damping: float) -> np.ndarray:
        return newton_step(point.place, point.gradient, curvature, self.low, self.high, damping)[0]

    def predicted_gain(self, point: Point, curvature: Arrow) -> float:
        """How much is left to gain, if the function is quadratic with this curvature."""
        step = self._step(point, curvature, 0.0)
        return abs(float(step @ (point.gradient + curvature @ step / 2)))

    def newton(self, best: Point, curvature: Arrow, enough: float, evaluations: int = 40) -> Point:
        """Levenberg-Marquardt steps, which follow a bending valley, until less than `enough` is left to gain."""
        damping = 0.0
        for _ in range(evaluations):
            if self.predicted_gain(best, curvature) < enough or damping > _MOST_DAMPING:
                break
            tried = self.at(best.place + self._step(best, curvature, damping))
            if tried.value >= best.value:
                # The valley has bent away. One more step, across it, may find it again lower down.
                across = self._step(tried, curvature, max(10 * damping, 0.05))
                tried = self.at(tried.place + across) if tried.value < np.inf else tried
            damping = damping / 4 if tried.value < best.value else max(12 * damping, 1e-4)
            best = min(best, tried, key=_value)
        return best


def newton_step(
    place: np.ndarray, gradient: np.ndarray, curvature: Arrow, low: np.ndarray, high: np.ndarray, damping: float = 0.0
) -> tuple[np.ndarray, Inverse]:
    """Towards the minimum of a quadratic within a box; and the inverse over the coordinates that no bound holds."""
    if damping:
        curvature += Arrow.with_diagonal(curvature.layout, damping * np.abs(curvature.diagonal()))
    step, lowest, highest = np.zeros_like(place), low - place, high - place
    for _ in range(_CORNERS):
        slope = gradient + curvature @ step
        held = (low == high) | ((step <= lowest) & (slope >= 0)) | ((step >= highest) & (slope <= 0))
        while True:
            inverse = Inverse(curvature, ~held)
            more = -(inverse @ slope)
            if not (outward := ((step <= lowest) & (more < 0)) | ((step >= highest) & (more > 0))).any():
                break
            held |= outward
        beyond = (step + more < lowest) | (step + more > highest)
        if not beyond.any():
            step = step + more
            if not (held & (low < high) & (np.where(step <= lowest, -1, 1) * (gradient + curvature @ step) > 0)).any():
                break
            continue  # a wall that held it no longer does
        # Go some of the way, along the walls that it meets, and plan again from there.
        shares = (np.where(more > 0, highest, lowest) - step)[beyond] / more[beyond]
        tries = [np.clip(step + share * more, lowest, highest) for share in (1, 0.5, shares.min() + 1e-9)]
        step = min([step, *tries], key=lambda own: own @ (gradient + curvature @ own / 2))
    return step, inverse


def _value(point: Point) -> float:
    return point.value
