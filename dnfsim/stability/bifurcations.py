"""Finding the special points that lie within one step along a curve."""

from collections.abc import Callable

import numpy as np

from dnfsim.stability.curve import Curve, Lost, Point

_ZERO = 1e-5  # of the eigenvalue's change in a step


class OnBranch:
    """Folds, Hopf points, and points at which other branches meet this one. It notes them as `kind`."""

    def __init__(self, spectrum: Callable[[np.ndarray], np.ndarray]) -> None:
        self._spectrum = spectrum

    def eigenvalues(self, point: Point) -> np.ndarray:
        """Worked out once."""
        if "eigenvalues" not in point.notes:
            point.notes["eigenvalues"] = self._spectrum(point.place)
        return point.notes["eigenvalues"]

    def __call__(self, curve: Curve, first: Point, second: Point, is_corner: bool) -> list[Point]:
        turns = first.tangent[-1] * second.tangent[-1] < 0
        fewer, more = sorted(int((self.eigenvalues(point).real > 0).sum()) for point in (first, second))
        if is_corner:
            if turns:
                _as("fold" if (more - fewer) % 2 else "branch", first)
            elif fewer < more:
                _as("hopf" if self.eigenvalues(second)[fewer].imag else "branch", first)
            return []
        found = [_as("fold", curve.located(first, second, lambda point: point.tangent[-1]))] if turns else []
        if turns and more - fewer == 1:
            at_fold = self.eigenvalues(found[0])
            if (np.delete(at_fold, np.abs(at_fold).argmin()).real > 0).sum() != fewer:  # a Hopf point is beside it
                raise Lost
            return found
        if turns and fewer == more < len(self.eigenvalues(first)):  # a fold always has an eigenvalue that crosses 0
            raise Lost
        for rank in range(fewer, more):
            change = abs(self._growth(first, rank) - self._growth(second, rank))
            if any(abs(self._growth(point, rank)) < _ZERO * change for point in found):
                continue
            point = curve.located(first, second, lambda point: self._growth(point, rank))  # noqa: B023
            if abs(self._growth(point, rank)) > _ZERO * change:  # it has jumped, from one branch to another
                raise Lost
            crossing = self.eigenvalues(point)[rank]
            point.notes["crossing"] = crossing
            found.append(_as("hopf" if abs(crossing.imag) > 10 * _ZERO * change else "branch", point))
        return sorted(found, key=lambda point: point.notes["share"])

    def _growth(self, point: Point, rank: int) -> float:
        if rank >= len(self.eigenvalues(point)):
            raise Lost
        return self.eigenvalues(point)[rank].real


def on_folds(curve: Curve, first: Point, second: Point, is_corner: bool) -> list[Point]:
    """Cusps, at which both parameters turn back."""
    heading = first.tangent[-2:]
    if is_corner or second.tangent[-2:] @ heading >= 0:
        return []
    return [_as("cusp", curve.located(first, second, lambda point: point.tangent[-2:] @ heading))]


def _as(kind: str, point: Point) -> Point:
    point.notes["kind"] = kind
    return point
