"""How a free parameter varies over the rows of a table."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from dnfsim.core.axes import as_names
from dnfsim.core.errors import DataError
from dnfsim.fitting.free import Free
from dnfsim.io.cells import Table


class Variation(NamedTuple):
    """What `by`, `within` and `linear` come to in a table.

    Attributes:
        labels: Those of the column `by`.
        levels: The number of each row's label.
        means: By name, the terms of a pooled parameter's mean, each with its weight for every label.
        slopes: By name, what each slope multiplies in every row. Each has the mean 0.
        centre: Where the parameter has its own value, in words.
    """

    labels: tuple[str, ...] = ()
    levels: np.ndarray | None = None
    means: dict[str, np.ndarray] = {}  # noqa: RUF012
    slopes: dict[str, np.ndarray] = {}  # noqa: RUF012
    centre: str = ""


def variation_in(table: Table, path: str, free: Free) -> Variation:
    """For one free parameter."""
    slopes: dict[str, np.ndarray] = {}
    centres = []
    for column in as_names(free.linear):
        if table.name(column) in table.numeric_columns():
            values = table.complete_numbers(column, f"{path} depends on it")
            own, centre = {f"{path} (per {column})": values}, f"{column} {values.mean():.4g}"
        else:
            own, centre = _differences(path, column, table.labels(column)), f"the mean over each {column}"
        if not any(map(np.ptp, own.values())):
            raise DataError(f"{column!r} is the same in every row, so {path} cannot depend on it.")
        slopes |= {name: values - values.mean() for name, values in own.items()}
        centres.append(centre)
    found = Variation(slopes=slopes, centre=" and ".join(centres))
    if free.by is None:
        return found
    levels, labels = pd.factorize(table.labels(free.by))
    means = _means(table, path, free, levels) if free.pooled else {}
    return found._replace(labels=tuple(labels), levels=levels, means=means)


def _differences(path: str, column: str, labels: np.ndarray) -> dict[str, np.ndarray]:
    first, *others = distinct = list(dict.fromkeys(labels))
    spellings: dict[str, str] = {}
    for label in distinct:
        if (other := spellings.setdefault(label.casefold(), label)) != label:
            raise DataError(f"{column!r} has both {other!r} and {label!r}. Spell them alike, or name them apart.")
    return {f"{path} ({column} {label} - {first})": (labels == label).astype(float) for label in others}


def _means(table: Table, path: str, free: Free, levels: np.ndarray) -> dict[str, np.ndarray]:
    firsts = np.unique(levels, return_index=True)[1]
    if free.within is None or free.by is None:
        return {f"{path} (mean)": np.ones(len(firsts))}
    groups = table.labels(free.within)
    for row in np.flatnonzero(groups != groups[firsts][levels])[:1]:
        raise DataError(
            f"{table.where(free.within, row)}: {free.by} {table.labels(free.by)[row]!r} is in both "
            f"{groups[firsts[levels[row]]]!r} and {groups[row]!r}. If these are two people, label them apart. "
            "For a condition that each goes through, make the parameter linear in that column."
        )
    own = {f"{path} (mean of {free.within} {groups[0]})": np.ones(len(firsts))}
    own |= _differences(path, free.within, groups[firsts])
    if len(own) == len(firsts):
        raise DataError(f"Each {free.within} has only one {free.by}, so the spread of {path} in a group is unknown.")
    return own
