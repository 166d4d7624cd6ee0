"""Intervals that do not assume a quadratic loss: by profile likelihood and by the bootstrap."""

import dataclasses
from collections.abc import Sequence

import numpy as np
import pandas as pd

from dnfsim.core.errors import ModelError, advice, positive_count, suggestion
from dnfsim.engine.chunks import progress_bar
from dnfsim.fitting.result import Fit, Solution
from dnfsim.fitting.search.minimise import refit
from dnfsim.fitting.search.posterior import Posterior


def _level(level: float) -> float:
    if not 0 < level < 1:
        raise ModelError(f"level is {level}. Give a probability, such as 0.95.")
    return level


def profile_intervals(
    result: Fit, names: Sequence[str] | str | None = None, *, level: float = 0.95, progress: bool = True
) -> pd.DataFrame:
    """For each number, how far it can move before the best fit of all the others is significantly worse.

    An end that the data do not set within the bounds is that bound, and the `remark` says so. For a noisy model
    the intervals are for the noise that the search ended on, and leave out the error of simulating.

    Args:
        result: A fit to `Trials` or `Observations`.
        names: Paths, or rows of `result.table`; by default all.
        level: The intervals' coverage.
        progress: Whether to show a progress bar.
    """
    solution, table = result.live(), result.table
    space, known = solution.posterior.objective.space, list(table.index)
    solution.posterior.objective.responses  # noqa: B018
    if not result.converged:
        raise ModelError(
            f"The fit did not converge, so it has no intervals. Try more {advice('steps', '--evaluations')}."
        )
    places: list[int] = []
    for name in known if names is None else [names] if isinstance(names, str) else names:
        own = [i for i, other in enumerate(known) if other == name or other.startswith((f"{name}[", f"{name} ("))]
        if not own:
            raise ModelError(f"{name!r} was not fitted. {suggestion(name, known)}")
        places += own
    rows, critical = {}, result.critical_value(_level(level), result.columns["freedom"])
    if solution.posterior.objective.squares:  # the F test, in terms of the likelihood ratio
        critical = np.sqrt(result.observations * np.log1p(critical**2 / solution.posterior.freedom))
    with progress_bar(len(places), "profile", "parameter", progress) as bar:
        for i in places:
            z, error = critical[i], np.nan_to_num(table["standard_error"].iloc[i] / space.scale[i], nan=0.02)
            ends = [_end(solution, i, way * z * error, z) for way in (-1, 1)]
            open_ends = [side for side, (_, found) in zip(("below", "above"), ends, strict=True) if not found]
            low, high = (space.origin[i] + space.scale[i] * end for end, _ in ends)
            rows[known[i]] = (
                table["estimate"].iloc[i],
                low,
                high,
                f"not limited {' or '.join(open_ends)}" * bool(open_ends),
            )
            bar.update()
    return pd.DataFrame(rows.values(), pd.Index(list(rows), name="parameter"), ["estimate", "low", "high", "remark"])


def _end(solution: Solution, i: int, step: float, z: float) -> tuple[float, bool]:
    """Where the root of twice the rise in loss reaches `z`. That root is nearly linear, so secants find it soon."""
    posterior, best, *_ = solution
    space, place = posterior.objective.space, best.place
    bound = (space.high if step > 0 else space.low)[i]
    inside, outside = (best.place[i], 0.0), None
    for _ in range(25):
        if outside is None:
            value = np.clip(best.place[i] + step, space.low[i], space.high[i])
        else:
            share = np.clip((z - inside[1]) / (outside[1] - inside[1]), 0.05, 0.95)
            value = inside[0] + share * (outside[0] - inside[0])
        low, high = (np.where(np.arange(len(place)) == i, value, own) for own in (space.low, space.high))
        point = refit(solution, posterior, place, low, high)
        root = np.sqrt(2 * max(posterior.in_nats(point.value) - posterior.in_nats(best.value), 0))
        if abs(root - z) < (0.05 if solution.noise else 0.01):
            return value, True
        if root > z:
            outside = value, min(root, 4 * z)
        elif value == bound:
            return bound, False
        else:
            inside, place, step = (value, root), point.place, step * min(1.05 * z / max(root, 1e-3), 4)
    return (bound, False) if outside is None else (outside[0], True)


def reweighted(solution: Solution, frequencies: np.ndarray) -> Posterior:
    """The same problem, with each response counted another number of times."""
    objective = solution.posterior.objective
    data = dataclasses.replace(objective.responses, frequencies=frequencies.astype(float))
    return dataclasses.replace(solution.posterior, objective=objective.with_data(data, objective.stream))


def units_of(solution: Solution, by: str | None) -> np.ndarray:
    """For each response, the number of its label in the column `by`, or else of its row."""
    data = solution.posterior.objective.responses
    if data.table is None:
        if by is not None:
            raise ModelError(f"by={by!r} needs a table. Fit to Trials.")
        return data.cells
    return pd.factorize(data.rows if by is None else data.table.labels(by)[data.rows])[0]


def bootstrap_intervals(
    result: Fit, count: int = 200, *, by: str | None = None, level: float = 0.95, seed: int = 0, progress: bool = True
) -> pd.DataFrame:
    """Percentile intervals from refitting resampled data. The refits are in `.attrs["samples"]`.

    A noisy model's refit is one step of Fisher scoring on the slopes that the fit measured, and needs no more runs.

    Args:
        result: A fit to `Trials` or `Observations`. Each refit starts from it.
        count: How many times to resample.
        by: A column whose labels, such as participants, are resampled whole. By default single trials are.
        level: The intervals' coverage.
        seed: For the resampling.
        progress: Whether to show a progress bar.
    """
    solution, rng, tails = result.live(), np.random.default_rng(seed), [(1 - _level(level)) / 2, (1 + level) / 2]
    space, frequencies = solution.posterior.objective.space, solution.posterior.objective.responses.frequencies
    units, samples = units_of(solution, by), []
    if units.max() < 1 and (by or frequencies.sum() < 2):
        raise ModelError("There is only one thing to resample.")
    with progress_bar(count, "bootstrap", "fit", progress) as bar:
        for _ in range(positive_count("count", count)):
            if by is None:
                drawn = rng.multinomial(int(frequencies.sum()), frequencies / frequencies.sum())
            else:
                drawn = (
                    frequencies
                    * np.bincount(rng.integers(units.max() + 1, size=units.max() + 1), minlength=units.max() + 1)[units]
                )
            point = refit(solution, reweighted(solution, drawn), solution.point.place, space.low, space.high)
            samples.append(space.origin + space.scale * point.place if point.value < np.inf else point.place * np.nan)
            bar.update()
    refits, table = pd.DataFrame(np.array(samples)[:, : len(result.table)], columns=result.table.index), result.table
    # A refit leaves a parameter that the data do not fix where it started, which would pass for certainty.
    remarks = table["remark"].copy() if result.converged else pd.Series("not converged", table.index)
    for slot in (slot for slot in space.slots if slot.by and by):
        # A value that rests on one of the resampled units has no spread between them to show.
        if pd.Series(units).groupby(units_of(solution, slot.by)).nunique().min() < 2:
            remarks.iloc[slot.places] = f"belongs to one {by}: resample trials instead"
            # One who is not drawn, or is drawn twice, still counts once in the population.
            for other in (other for other in space.slots if other.path == slot.path and other.is_of_population):
                remarks.iloc[other.places] = f"use the fit's own interval, which allows for each {by}"
    for slot in (slot for slot in space.slots if slot.is_of_population and not by):
        remarks.iloc[slot.places] = "resampled trials leave out the spread of its values"
    sound = refits.loc[:, remarks.isin(["", "on a bound"])]
    low, high = (sound.quantile(tail) for tail in tails)
    intervals = table[["estimate"]].assign(standard_error=sound.std(), low=low, high=high, remark=remarks)
    intervals.attrs["samples"] = refits.to_dict("list")
    return intervals
