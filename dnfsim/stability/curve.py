"""Following a curve of solutions round its turns, by pseudo-arclength steps (Keller 1977).

A place on it is a vector: the state in units of its size, and then parameters that run from 0 to 1.
"""

import contextlib
import dataclasses
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
import scipy  # its parts load on first use

Step = Callable[[np.ndarray, np.ndarray, np.ndarray], tuple[float, np.ndarray, np.ndarray]]
"""From a place, that at which the step began, and a plane's normal: the residual, Newton's move, and a tangent."""

_MOST_POINTS = 5000
_ITERATIONS = 10
_RESIDUAL, _MOVE = 1e-11, 1e-7
_ANGLE, _CORRECTION, _STATE_STEP, _PARAMETER_STEP = 0.4, 0.02, 0.125, 1 / 32
_SHORTEST, _CORNER = 1e-7, 1e-5
_FAR, _FLAT = 1e5, 1e-8


class Lost(Exception):
    """A step has left the curve, or may have passed over something."""


@dataclasses.dataclass
class Point:
    """A solution. `notes` is for whatever the caller finds out about it."""

    place: np.ndarray
    tangent: np.ndarray
    notes: dict[str, Any] = dataclasses.field(default_factory=dict)


class Arm(NamedTuple):
    """The points beyond a start, and why they end: `"range"`, `"loop"`, or words for a trouble."""

    points: list[Point]
    end: str


@dataclasses.dataclass(frozen=True)
class Curve:
    """`parameters` is their number. `between` gives any special points within a step, or raises `Lost`."""

    step: Step
    parameters: int
    between: Callable[["Curve", Point, Point, bool], list[Point]]

    def corrected(self, guess: np.ndarray, anchor: np.ndarray, normal: np.ndarray) -> Point:
        """Where the curve meets the plane through the guess."""
        place, longest = guess, np.inf
        for number in range(_ITERATIONS):
            residual, move, tangent = self.step(place, anchor, normal)
            length = np.abs(move).max()
            if residual < _RESIDUAL or length < _MOVE:
                return Point(place + move * (length < _MOVE), tangent / np.linalg.norm(tangent))
            if not length < longest:
                break
            place, longest = place + move, length if number else 2 * length
        raise Lost

    def located(self, first: Point, second: Point, test: Callable[[Point], float]) -> Point:
        """The point between two at which a test is 0."""
        chord, found = second.place - first.place, {0.0: first, 1.0: second}
        length = np.linalg.norm(chord)

        def value(share: float) -> float:
            if share not in found:
                bend = (
                    length
                    * share
                    * (1 - share)
                    * ((1 - share) * (first.tangent - chord / length) - share * (second.tangent - chord / length))
                )
                found[share] = self.corrected(first.place + share * chord + bend, first.place, chord / length)
            return test(found[share])

        share = scipy.optimize.brentq(value, 0.0, 1.0, xtol=min(1e-10 / length, 0.1))
        return dataclasses.replace(found[share], notes=found[share].notes | {"share": share})

    def whole(self, start: Point) -> tuple[list[Point], list[str]]:
        """Both ways from a start, in order, and why each end is one."""
        onward = self._arm(start)
        if onward.end == "loop":
            return [start, *onward.points], ["loop"] * 2
        back = self._arm(Point(start.place, -start.tangent, start.notes))
        turned = [dataclasses.replace(point, tangent=-point.tangent) for point in back.points[::-1]]
        return [*turned, start, *onward.points], [back.end, onward.end]

    def _arm(self, start: Point) -> Arm:
        points, marks, last, length = list[Point](), list[np.ndarray](), start, 0.02
        while len(points) < _MOST_POINTS:
            own, heading = last.place[-self.parameters :], last.tangent[-self.parameters :]
            if ((own <= 0) & (heading < 0) | (own >= 1) & (heading > 0)).any():
                return Arm(points, "range")
            if np.abs(last.place).max() > _FAR:
                return Arm(points, "the state grows without limit")
            length = min(length, self._longest(last))
            home = (start.place - last.place) @ last.tangent
            closes = (
                len(points) > 3
                and 0 < home <= length
                and np.linalg.norm(last.place + home * last.tangent - start.place) < _ANGLE * home
            )
            try:
                new, strain = self._stride(last, home if closes else length)
                special = self.between(self, last, new, False)
            except Lost:
                if (length := length / 2) > _SHORTEST:
                    continue
                if (new := next(self._round_corner(last), None)) is None:  # type: ignore[assignment]
                    return Arm(points, "it breaks off, as it does where an output jumps")
                special = self.between(self, last, new, True)
                length, strain = 10 * _CORNER, 0.0
            if any(np.abs(own.place - each).max() < _MOVE for own in special for each in marks):
                return Arm(points, "it runs into itself, where two branches cross")
            points, marks = [*points, *special, new], [*marks, *(own.place for own in special)]
            if closes and np.linalg.norm(new.place - start.place) < _CORNER:
                return Arm(points, "loop")
            last, length = new, length * min(0.8 / max(strain, 1e-9), 2)
        return Arm(points, f"it has {_MOST_POINTS:,} points already")

    def _longest(self, point: Point) -> float:
        size, heading = max(np.abs(point.place[: -self.parameters]).max(), 1), np.abs(point.tangent)
        return 1 / max(
            heading[: -self.parameters].max() / (_STATE_STEP * size),
            heading[-self.parameters :].max() / _PARAMETER_STEP,
        )

    def _stride(self, last: Point, length: float) -> tuple[Point, float]:
        """The next point, and how near the step came to being too long."""
        guess, normal = last.place + length * last.tangent, last.tangent
        for index in range(-self.parameters, 0):
            if not 0 <= guess[index] <= 1:  # land on the end of the range
                end = float(guess[index] > 1)
                guess = last.place + (end - last.place[index]) / last.tangent[index] * last.tangent
                guess[index], normal = end, np.sign(last.tangent[index]) * np.eye(1, len(guess), len(guess) + index)[0]
        new = self.corrected(guess, last.place, normal)
        own, chord = new.place[-self.parameters :], new.place - last.place
        inside = np.clip(np.round(own, 14), 0, 1)
        angle = np.arccos(min(new.tangent @ last.tangent, 1))
        strain = max(angle / _ANGLE, np.sqrt(np.abs(new.place - guess).max() / _CORRECTION))
        dips = length > 10 * _CORNER and _may_turn_twice(
            last.tangent[-1], chord[-1] / np.linalg.norm(chord), new.tangent[-1]
        )
        if strain > 1 or dips or np.abs(own - inside).max() > 1e-12:
            raise Lost
        new.place[-self.parameters :] = inside
        return new, strain

    def _round_corner(self, last: Point) -> Iterator[Point]:
        """A rectifier or a bound gives a curve corners, beyond which it may go on in any direction."""
        for length in (1e-4, 1e-3, 1e-2):  # rounding can also hide the way through a point where two branches cross
            with contextlib.suppress(Lost):
                yield self._stride(last, length)[0]
        beyond = last.place + _CORNER / 10 * last.tangent
        tangent = self.step(beyond, last.place, last.tangent)[2]
        for heading in (sign * tangent / np.linalg.norm(tangent) for sign in (1, -1)):
            try:
                new = self.corrected(last.place + _CORNER * heading, last.place, heading)
            except Lost:
                continue
            if (
                new.tangent @ heading > 0.999
                and new.tangent @ last.tangent > -0.999999
                and np.linalg.norm(new.place - last.place) < 3 * _CORNER
            ):
                yield new


def _may_turn_twice(first: float, mean: float, last: float) -> bool:
    """Whether the parameter's slope in a step, with these ends and this mean, is too bent to tell or dips towards 0."""
    share, bend = np.linspace(0, 1, 17), 6 * mean - 3 * (first + last)
    slopes = first + (last - first) * share + bend * share * (1 - share)
    dips = first * last > 0 and (slopes / min(first, last, key=abs)).min() < 0.5
    return bool(abs(bend) > _FLAT and (dips or abs(bend) > 0.5 * max(abs(first), abs(last))))
