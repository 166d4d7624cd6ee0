"""Values that are rows of stacked arrays. A row is taken out only when something needs it by itself."""

import collections
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

_BETWEEN = "\0"


class Row(NamedTuple):
    """One row of an array, or with `None` all of it."""

    array: Any
    row: int | None = None

    @property
    def value(self) -> jax.Array:
        """By itself."""
        return self.array if self.row is None else jax.lax.index_in_dim(self.array, self.row, keepdims=False)

    @property
    def shape(self) -> tuple[int, ...]:
        """Of its value."""
        return jnp.shape(self.array)[self.row is not None :]

    def spread(self, shape: tuple[int, ...]) -> "Row":
        """Over a shape, for any of whose sizes it may have 1."""
        return self if self.shape == shape else Row(jnp.broadcast_to(self.value, shape))


def key_of(names: Iterable[str]) -> str:
    """The name of an array that has a row for each of several names; or for one, that name."""
    return _BETWEEN.join(names)


def names_in(key: str) -> list[str]:
    """The reverse of `key_of`."""
    return key.split(_BETWEEN)


def rows_of(arrays: Mapping[str, Any]) -> dict[str, Row]:
    """By name, for arrays that may be stacked."""
    named = ((names_in(key), array) for key, array in arrays.items())
    return {name: Row(array, row if names[1:] else None) for names, array in named for row, name in enumerate(names)}


def arranged(rows: Mapping[str, Row], keys: Iterable[str]) -> dict[str, Any]:
    """The reverse of `rows_of`, for any keys."""
    return {key: together([rows[name] for name in names_in(key)]) for key in keys}


def by_name(arrays: Mapping[str, Any], axis: int = 0) -> dict[str, Any]:
    """With any stacked ones taken apart."""
    found: dict[str, Any] = {}
    for key, array in arrays.items():
        names = names_in(key)
        found |= dict(zip(names, jnp.unstack(array, axis=axis) if names[1:] else [array], strict=True))
    return found


def stacked(arrays: Sequence[Any]) -> Any:
    """Like `jnp.stack`, but quick for many arrays of NumPy's."""
    return jnp.asarray(np.stack(arrays)) if all(isinstance(each, np.ndarray) for each in arrays) else jnp.stack(arrays)


def taken(array: Any, rows: Sequence[int]) -> Any:
    """Some rows, as a slice if they are neighbours."""
    if list(rows) == list(range(rows[0], rows[0] + len(rows))):
        return array if len(rows) == len(array) else array[rows[0] : rows[0] + len(rows)]
    return jnp.asarray(array).at[np.array(rows)].get(mode="promise_in_bounds")


def together(rows: Sequence[Row]) -> Any:
    """Values of one shape, stacked; or one value as it is."""
    return rows[0].value if len(rows) == 1 else _stack(rows)


def _stack(rows: Sequence[Row]) -> Any:
    sources = _by_source(rows)
    pieces = []
    for source, places in sources.items():
        arrays, numbers = zip(*(rows[place] for place in places), strict=True)
        pieces.append(stacked(arrays) if source is None else taken(arrays[0], numbers))
    order = np.argsort([place for own in sources.values() for place in own])
    return taken(jnp.concatenate(pieces) if pieces[1:] else pieces[0], order.tolist())


def _by_source(rows: Sequence[Row]) -> dict[int | None, list[int]]:
    """The places of those that are in the same array. All that are by themselves are under `None`."""
    found = collections.defaultdict(list)
    for place, each in enumerate(rows):
        found[None if each.row is None else id(each.array)].append(place)
    return found


def totals(terms: Sequence[Sequence[Row]], shape: tuple[int, ...]) -> jax.Array:
    """The sum of each list of terms, as `together` would give them. A term may have a size of 1 for any of `shape`."""
    if len(terms) == 1:
        (own,), total = terms, jnp.zeros(shape)
        for source, places in _by_source(own).items():
            rows = [own[place] for place in places]
            total = sum((each.value for each in rows), total) if source is None else total + _stack(rows).sum(0)
        return total
    # A layer has at most one term of each sum, and all from one array.
    layers: dict[Any, dict[int, Row]] = collections.defaultdict(dict)
    for place, own in enumerate(terms):
        seen: collections.Counter[Any] = collections.Counter()
        for each in own:
            seen[origin := (each.shape if each.row is None else id(each.array))] += 1
            layers[origin, seen[origin]][place] = each
    total = jnp.zeros((len(terms), *shape))
    for layer in sorted(layers.values(), key=len, reverse=True):
        values = _stack(list(layer.values()))
        if len(layer) == len(terms):
            total += values
        else:
            total = total.at[np.array(list(layer))].add(values, unique_indices=True, mode="promise_in_bounds")
    return total
