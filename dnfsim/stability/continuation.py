"""Following steady states as a parameter changes."""

import contextlib
import dataclasses
import itertools
import re
import warnings
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import xarray as xr

from dnfsim.core import paths
from dnfsim.core.checks import check_values
from dnfsim.core.errors import DnfsimWarning, ModelError, advice
from dnfsim.core.following import jump_times
from dnfsim.core.model import Flow, Model
from dnfsim.core.schedule import schedules_in
from dnfsim.engine.backends import is_traced
from dnfsim.engine.equations import Equations
from dnfsim.engine.probes import Signals, as_probe, labelled
from dnfsim.engine.recorders import Recorder
from dnfsim.engine.run import Snapshot
from dnfsim.engine.tracing import compiled
from dnfsim.io.labelled import axis_coordinates, require_distinct
from dnfsim.stability.bifurcations import OnBranch, on_folds
from dnfsim.stability.branch_spectra import spectrum_of
from dnfsim.stability.curve import Curve, Lost, Point
from dnfsim.stability.family import Family, fold_step, measured, steady_step
from dnfsim.stability.linearised import can_slide, degrees_for, sliding_axes
from dnfsim.stability.search import Search, on_the_host, require_found, residuals

_PIN, _DRIFT = 10.0, 1e-6
_SAME_FOLD = 1e-3
_MOST_STRETCHES = 64


def continuation(
    model: Model,
    path: str,
    bounds: Sequence[float],
    *,
    measure: Signals | None = None,
    across: Mapping[str, Sequence[float]] | None = None,
    start: Snapshot | None = None,
    time: float | None = None,
    hold: Iterable[str] | str = (),
) -> xr.Dataset:
    """Follow the model's `steady_state` along a parameter, and round its folds. `plot.bifurcations` draws it.

    The result lies along `point`, and has the parameter, the measures, and:

    - `stable`: whether every disturbance dies away, apart from the shift of a bump. False at a bifurcation.
    - `bifurcation`: `"fold"`, `"hopf"` or `""`. Each has a point of its own, exactly where it is.
    - `branch_point`: true where another branch meets this one, as when one of two like peaks begins to win.
    - `growth_rate`: the real part of the leading eigenvalue.
    - `period`: that of its oscillation, or at a Hopf point, of the one that begins there. Otherwise NaN.

    Args:
        model: Any model in continuous time. The branch begins at its own value, or at the nearer bound.
        path: The parameter.
        bounds: `(low, high)`. The branch ends where it reaches either.
        measure: Signals, read-outs or functions, as in `simulate`. By default, the state.
        across: A second parameter with its bounds. The result is then the curves along which the branch's folds move in
            the two. It has both, the measures, the number of each `curve`, and `bifurcation`: `"fold"` or `"cusp"`.
        start: As in `steady_state`, like the arguments after it.
        time: When the inputs are held. By default, the last time at which the parameter matters; `attrs` has it.
        hold: Parts that keep their starting state.
    """
    if is_traced():
        raise ModelError("continuation cannot run under jit, vmap or grad. Use steady_state there.")
    search = Search.checked(model, start, time, hold)
    ranges, point = _ranges(model, path, bounds, across or {}), re.fullmatch(r"(.+)\.values\[\s*(-?\d+).*", path)
    if time is None and point and point[1] in schedules_in(model):
        search = dataclasses.replace(search, time=(time := model.get(f"{point[1]}.times[{point[2]}]")))
    if any(isinstance(own, Recorder) for own in labelled(measure).values()):
        raise ModelError("A steady state has no times or running measures. Give signals, read-outs or functions.")
    probes = {name: as_probe(own) for name, own in labelled(model.main_state() if measure is None else measure).items()}
    with on_the_host():
        family, place = _beginning(model, ranges, search)
        line, points, eigenvalues = _branch(family, place)
        for earlier in _earlier_times(family) if time is None and not search.start.time else ():
            if not _is_idle(line, points, eigenvalues):
                break
            family, place = _beginning(model, ranges, dataclasses.replace(search, time=earlier))
            line, points, eigenvalues = _branch(family, place)
        if _is_idle(line, points, eigenvalues):
            raise ModelError(
                f"{path} changes no steady state. If it belongs to an input that is off, give "
                f"{advice('time=', '--time')} for a moment when that is on."
            )
        if across:
            family = dataclasses.replace(family, pinned=line.pinned)
            curves = _folds(family, [point for point in points if point.notes.get("kind") == "fold"], place[-2])
            points = [point for own in curves for point in own]
            columns = {"bifurcation": [point.notes.get("kind", "fold") for point in points]}
            numbers = {"curve": np.repeat(np.arange(len(curves)), list(map(len, curves)))}
        else:
            columns, numbers = _stability(points, eigenvalues), {}
        places = np.array([point.place for point in points])
        values, (measures, axes) = family.values(places), measured(family, probes, places)
    held = [name for name, own in family.frame.arrays(family.frame.held).items() if own.any()]
    coordinates = axis_coordinates(axis for own in axes.values() for axis in own)
    require_distinct(["point", *ranges, *numbers, *coordinates, *probes, *columns])
    variables = {name: (["point", *(axis.name for axis in axes[name])], own) for name, own in measures.items()}
    along = {name: ("point", own) for name, own in (dict(zip(ranges, values.T, strict=True)) | numbers).items()}
    return xr.Dataset(
        variables | {name: ("point", own) for name, own in columns.items()},
        along | coordinates,
        {"time": float(family.frame.time), "held": ", ".join(held)},
    )


def _ranges(model: Model, path: str, bounds: Any, across: Mapping[str, Any]) -> dict[str, tuple[float, float]]:
    if not isinstance(across, Mapping) or len(across) > 1 or path in across:
        raise ModelError(f"across takes one other parameter than {path}, as {{PATH: (low, high)}}.")
    ranges = {}
    for name, own in {path: bounds, **across}.items():
        if np.ptp(model.get(name)):
            raise ModelError(f"{name} has several values. Follow one of them, such as {name}[0].")
        if np.shape(own) != (2,) or np.asarray(own).dtype.kind not in "iuf" or not -np.inf < own[0] < own[1] < np.inf:
            raise ModelError(f"The bounds of {name} are {own!r}. Give two finite numbers, the lower first.")
        ranges[str(name)] = float(own[0]), float(own[1])
    check_values(model, ranges)
    return ranges


def _beginning(model: Any, ranges: dict[str, tuple[float, float]], search: Search) -> tuple[Family, np.ndarray]:
    """The family, and the place of its first steady state."""
    ends = np.array(list(ranges.values()))
    own = np.clip([np.ravel(model.get(path))[0] for path in ranges], *ends.T)
    model = model.set(dict(zip(ranges, own, strict=True)))
    frame, vector, outcome, slides = jax.device_get(_first(model, search, dict(zip(ranges, ends, strict=True))))
    require_found(*outcome)
    shifts = tuple(axis for axis, can in slides.items() if can)
    family = Family(model, frame, ends, np.float64(_PIN), tuple(ranges), degrees_for(model, ranges), shifts)
    return family, np.concatenate([vector / frame.size, ((own - ends[:, 0]) / np.ptp(ends, 1))[::-1]])


@compiled
def _first(model: Flow, search: Search, ranges: dict[str, jax.Array]) -> Any:
    root = search.root(model)

    def slides(values: dict[str, jax.Array]) -> dict[str, jax.Array]:
        equations = Equations(paths.replace(model, values), root.equations.frame, frozenset(values))
        return can_slide(equations, root.vector, sliding_axes(equations))

    always = jax.tree.map(jnp.all, jax.vmap(slides)(ranges))
    return root.equations.frame, root.vector, (root.found, root.settled, residuals(root)), always


def _branch(family: Family, place: np.ndarray) -> tuple[Family, list[Point], list[np.ndarray]]:
    """Along the first parameter."""
    family = dataclasses.replace(family, paths=family.paths[:1], ranges=family.ranges[:1])
    special, place = OnBranch(spectrum_of(family)), np.r_[place[: len(family.frame.held)], place[-1]]
    curve = Curve(family.compiled(steady_step), 1, special)
    points = _followed(curve, family, place, -1)
    if family.shifts and family.pinned:
        free = dataclasses.replace(family, pinned=np.float64(0))
        step = free.compiled(steady_step)
        if any(step(point.place, point.place, point.tangent)[0] > _DRIFT for point in points):
            return _branch(free, place)
    points = points[::-1] if points[0].place[-1] > points[-1].place[-1] else points
    return family, points, list(map(special.eigenvalues, points))


def _is_idle(family: Family, points: list[Point], eigenvalues: list[np.ndarray]) -> bool:
    """Whether the parameter has changed nothing, though it is of a kind that could have moved the state."""
    model, (path,) = family.model, family.paths
    if paths.among(path, model.delays()) or paths.resolve(paths.entries(model), path)[0].kind == "time constant":
        return False
    growth = np.real([own[0] if len(own) else 0 for own in eigenvalues]) / family.frame.speeds.max()
    return max(np.ptp([point.place[:-1] for point in points], 0).max(), np.ptp(growth)) < 1e-12


def _earlier_times(family: Family) -> list[float]:
    """The last moment of each stretch between the inputs' changes, the latest first."""
    times = np.unique(np.append(jump_times(family.model), family.model.clock()[0]))
    times = times[np.isfinite(times)]
    return (times[1:] - 1e-6 * np.diff(times))[::-1][:_MOST_STRETCHES].tolist()


def _followed(curve: Curve, family: Family, place: np.ndarray, index: int) -> list[Point]:
    """From a place that is on the curve already, at first along the parameter at `index`."""
    normal = np.zeros(len(place))
    normal[index] = 1
    try:
        start = curve.corrected(place, place, normal)
    except Lost:
        raise ModelError(
            "The Jacobian is singular where the branch begins. Begin at another value, or see hold=."
        ) from None
    points, ends = curve.whole(start)
    for end, point in zip(ends, (points[0], points[-1]), strict=True):
        if end not in ("range", "loop"):
            where = ", ".join(f"{p} = {v:g}" for p, v in zip(family.paths, family.values(point.place), strict=True))
            warnings.warn(f"The curve ends at {where}: {end}.", DnfsimWarning, stacklevel=4)
    return points


def _folds(family: Family, folds: list[Point], share: float) -> list[list[Point]]:
    """A curve through each fold that no earlier curve has passed. `share` is that of the second parameter at them."""
    if not folds:
        raise ModelError(f"The branch has no fold to follow. Set {family.paths[1]} to a value at which it has one.")
    curve, curves, passed = Curve(family.compiled(fold_step), 2, on_folds), [], list[np.ndarray]()
    for fold in folds:
        if any(np.abs(fold.place - own).max() < _SAME_FOLD for own in passed):
            continue
        mode = fold.tangent[:-1] / np.linalg.norm(fold.tangent[:-1])
        curves.append(points := _followed(curve, family, np.r_[fold.place[:-1], mode, share, fold.place[-1]], -2))
        for first, second in itertools.pairwise(points):
            if (first.place[-2] - share) * (second.place[-2] - share) <= 0:
                with contextlib.suppress(Lost):  # at worst, a curve is followed twice
                    place = curve.located(first, second, lambda point: point.place[-2] - share).place
                    passed.append(np.r_[place[: len(mode)], place[-1]])
    return curves


def _stability(points: list[Point], eigenvalues: list[np.ndarray]) -> dict[str, Any]:
    kinds = np.array([point.notes.get("kind", "") for point in points])
    first = np.array([own[0] if len(own) else np.nan for own in eigenvalues], complex)
    turning = np.abs(np.imag([point.notes.get("crossing", own) for point, own in zip(points, first, strict=True)]))
    return {
        "stable": ~(first.real >= 0) & (kinds == ""),
        "bifurcation": np.where(kinds == "branch", "", kinds),
        "branch_point": kinds == "branch",
        "growth_rate": first.real,
        "period": 2 * np.pi / np.where(turning > 1e-6 * np.abs(first), turning, np.nan),
    }
