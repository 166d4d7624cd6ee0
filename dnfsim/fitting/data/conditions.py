"""From a table's columns to the values that parameters have in its rows."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from dnfsim.core import paths
from dnfsim.core.errors import DataError, ModelError, advice, suggestion
from dnfsim.core.model import Model
from dnfsim.engine.batch import condition_count, encoded
from dnfsim.io.cells import Table
from dnfsim.io.tables import as_table

_MOST_COLUMNS = 100
_MOST_REPEATS = 10_000


def _is_lookup(given: Any) -> bool:
    return isinstance(given, tuple) and len(given) == 2 and isinstance(given[1], Mapping)


def columns_in(given: Any, table: Table | None = None) -> list[str]:
    """The columns that a condition reads. Until there is a table, a list of texts may or may not be columns."""
    if isinstance(given, str) or _is_lookup(given):
        return [given if isinstance(given, str) else given[0]]
    if table is None or not isinstance(given, list | tuple) or len(given) > _MOST_COLUMNS:
        return []
    if not all(isinstance(name, str) for name in given):
        return []
    return list(given) if (all if len(given) == len(table.cells) else any)(map(table.has, given)) else []


def values_in(table: Table, used: np.ndarray, model: Model, path: str, given: Any) -> Any:
    """A parameter's value in each of the rows that are used."""
    names, table = columns_in(given, table), table.taking(used)
    if _is_lookup(given):
        labels, values = table.labels(given[0]), {str(label): value for label, value in given[1].items()}
        for row in (row for row, label in enumerate(labels) if label not in values):
            raise DataError(
                f"{table.where(given[0], row)}: {labels[row]!r} has no value for {path}. "
                f"{suggestion(labels[row], values)}"
            )
        return [values[label] for label in labels]
    if not names:
        if np.shape(given)[:1] != used.shape:
            raise ModelError(f"The condition {path} needs a column's name, or a value for each of {len(used)} rows.")
        return given if used.all() else np.asarray(given)[used]
    if table.name(names[0]) not in table.numeric_columns() and not table.gaps(names[0]).all():
        return [", ".join(row) for row in zip(table.labels(names[0]), *map(table.text, names[1:]), strict=True)]
    if isinstance(given, str):
        return table.complete_numbers(given, f"sets {path}")
    if getattr(paths.entries(model).get(path), "kind", None) == "position":  # an empty cell is an absent item
        return np.nan_to_num(np.column_stack([table.numbers(name) for name in names]), nan=np.inf)
    return np.column_stack([table.complete_numbers(name, f"sets {path}") for name in names])


def with_texts(model: Model, given: Mapping[str, Any], table: Table) -> tuple[Model, dict[str, Any]]:
    """`encoded`, with advice for labels where numbers are needed."""
    try:
        return encoded(model, given)
    except ModelError as error:
        if "takes numbers" not in str(error):
            raise
        remedy = advice("give (column, {label: value}) as its condition", "add a column with a number for each")
        raise ModelError(f"{error} For labels in {table.source}, {remedy}.") from None


def item_sets(items: Any, table: Table, model: Model) -> tuple[dict[str, Any], np.ndarray | None, list[str], int]:
    """The items by path; each row's first item and their number; the columns which say so; and the least repeats."""
    known = {path.casefold(): path for path in model.parameters()}
    if not isinstance(items, Mapping):
        listed = as_table(items, [])
        everything = np.ones(len(listed.cells), bool)
        items = {
            known.get(name.casefold(), name): listed.labels(name)
            if table.has(name)
            else values_in(listed, everything, model, name, name)
            for name in filter(None, listed.header)
        }
    count, columns = condition_count(items), [name for name in items if table.has(name)]
    columns = [name for name in columns if name.partition("[")[0] not in known.values()]
    if not columns:
        return dict(items), None, [], count
    sets: dict[tuple[str, ...], list[int]] = {}
    for item, key in enumerate(zip(*(map(str, items[name]) for name in columns), strict=True)):
        sets.setdefault(key, []).append(item)
    order, sizes = np.concatenate(list(sets.values())), [len(own) for own in sets.values()]
    places = dict(zip(sets, zip(np.cumsum([0, *sizes]), sizes, strict=False), strict=True))
    keys = list(zip(*map(table.labels, columns), strict=True))
    for row in (row for row, key in enumerate(keys) if key not in places):
        hint = suggestion(", ".join(keys[row]), map(", ".join, places))
        raise DataError(f"{table.where(columns[0], row)}: there are no items for {', '.join(keys[row])!r}. {hint}")
    if math.lcm(*sizes) > _MOST_REPEATS:
        raise DataError(f"Sets of {', '.join(map(str, sizes))} items need too many runs. Make them more alike in size.")
    lists = {path: list(values) for path, values in items.items() if path not in columns}
    own = {path: [values[item] for item in order] for path, values in lists.items()}
    return own, np.array([places[key] for key in keys]), columns, math.lcm(*sizes)
