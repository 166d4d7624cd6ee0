"""Dotted paths: the one name by which a parameter is read, set, swept and fitted."""

import dataclasses
import functools
import re
from collections.abc import Collection, Iterable, Mapping
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.tree_util import GetAttrKey

from dnfsim.core.errors import ModelError, suggestion
from dnfsim.core.parameters import Tree, as_array, is_parameter, is_varying

_ELEMENT = re.compile(r"(.+)\[\s*(-?\d+(?:\s*,\s*-?\d+)*)\s*\]")


class Entry(NamedTuple):
    """A parameter of a model. `kind` is `None` for a number that was not declared with `parameter`.

    `most` is its greatest value, if it is a whole number that picks from a list.
    """

    value: Any
    kind: str | None
    leaf: int
    most: int | None


def entries(model: Any) -> dict[str, Entry]:
    """Every parameter of a model, by path. A field with `in_path=False` in its metadata adds no word."""
    leaves, found = declared(model)
    return {path: Entry(leaves[leaf], kind, leaf, most) for path, kind, leaf, most in found}


def declared(model: Any) -> tuple[list[Any], list[tuple[str, str | None, int, int | None]]]:
    """The model's leaves, and each parameter's path with the rest of its `Entry`."""
    leaves, structure = jax.tree.flatten(model)
    return leaves, _declared(
        structure, tuple([getattr(leaf, "shape", ()) if is_parameter(leaf) else None for leaf in leaves])
    )


@functools.lru_cache(maxsize=64)
def _declared(structure: Any, shapes: tuple[Any, ...]) -> list[tuple[str, str | None, int, int | None]]:
    model = jax.tree.unflatten(structure, [jax.ShapeDtypeStruct(shape or (), float) for shape in shapes])
    found = []
    for leaf, (keys, _) in enumerate(jax.tree.leaves_with_path(model)):
        if shapes[leaf] is None:
            continue
        path, _, owner, metadata = _place(model, keys)
        if is_varying(owner) and (above := _place(model, keys[:-1])).metadata:
            if above.metadata.get("counts") or above.metadata.get("kind") == "time":
                raise ModelError(f"{above.path} cannot follow a Schedule. Give it a number, or an array.")
            metadata = above.metadata if metadata.get("of_place") else metadata
        most = len(getattr(owner, metadata["counts"])) if metadata.get("counts") else None
        found.append((path, metadata.get("kind"), leaf, most))
    return found


class Place(NamedTuple):
    """A leaf of a model or a schedule in it, with the module whose field it is, and that field's metadata."""

    path: str
    node: Any
    owner: Any
    metadata: Mapping[str, Any]


def places(model: Any) -> list[Place]:
    """In the order of the leaves."""
    return [_place(model, keys) for keys, _ in jax.tree.leaves_with_path(model, is_leaf=is_varying)]


def swapped(model: Tree, nodes: Mapping[str, Any]) -> Tree:
    """A copy with anything at all in some `places`."""
    if not nodes:
        return model
    structure = jax.tree.structure(model, is_leaf=is_varying)
    return jax.tree.unflatten(structure, [nodes.get(place.path, place.node) for place in places(model)])


def _place(model: Any, keys: Any) -> Place:
    owner, node, words = None, model, []
    metadata: Mapping[str, Any] = {}
    for key in keys:
        owner, metadata = node, _metadata(node, key)
        if metadata.get("in_path", True):
            words.append(jax.tree_util.keystr((key,), simple=True))
        node = getattr(node, key.name) if isinstance(key, GetAttrKey) else node[_subscript(key)]
    return Place(".".join(words), node, owner, metadata)


def _subscript(key: Any) -> Any:
    return key.key if hasattr(key, "key") else key.idx


def _metadata(node: Any, key: Any) -> Mapping[str, Any]:
    if isinstance(key, GetAttrKey) and dataclasses.is_dataclass(node):
        return node.__dataclass_fields__[key.name].metadata
    return {}


def resolve(known: Mapping[str, Entry], path: str) -> tuple[Entry, tuple[int, ...]]:
    """The parameter that `path` names, and the index of an element such as `spot.position[1]`."""
    if path in known:
        return known[path], ()
    element = _ELEMENT.fullmatch(str(path))
    whole = element[1] if element else path
    if f"{whole}.times" in known and f"{whole}.values" in known:
        raise ModelError(f"{whole} follows a Schedule. Its parameters are {whole}.times and {whole}.values.")
    if whole.endswith(".delay") and whole not in known and f"{whole.removesuffix('.delay')}.strength" in known:
        raise ModelError(f"The model has no parameter {whole!r}. Build that connection with a delay, which may be 0.")
    if element is None or whole not in known:
        raise ModelError(f"The model has no parameter {whole!r}. {suggestion(whole, known)}")
    index = tuple(int(number) for number in element[2].split(","))
    shape = np.shape(known[whole].value)
    if len(index) > len(shape) or any(not -size <= i < size for i, size in zip(index, shape, strict=False)):
        raise ModelError(f"There is no element {path!r}: {whole} has shape {shape}, and indices start at 0.")
    return known[whole], index


def get(model: Any, path: str) -> Any:
    """The value at `path`."""
    entry, index = resolve(entries(model), path)
    return as_array(entry.value)[index]


def replace(model: Tree, values: Mapping[str, Any]) -> Tree:
    """A copy of the model with new values. Each keeps its shape, which a single number fills."""
    known = entries(model)
    leaves, structure = jax.tree.flatten(model)
    # Whole arrays go first, so that they do not overwrite their own elements.
    for path in sorted(values, key=lambda path: path not in known):
        entry, index = resolve(known, path)
        old, new = as_array(leaves[entry.leaf]), as_array(values[path])
        require_shape(path, new, old.shape[len(index) :])
        new = new.reshape(old.shape[len(index) :]) if new.size != 1 else new.reshape(())
        if isinstance(old, jax.Array) or isinstance(new, jax.Array):
            leaves[entry.leaf] = jnp.asarray(old).at[index].set(new)
        else:
            old[index] = new
            leaves[entry.leaf] = old
    return jax.tree.unflatten(structure, leaves)


def fits(given: tuple[int, ...], shape: tuple[int, ...]) -> bool:
    """Whether a value can fill a parameter: it is one number, or has its shape apart from sizes of 1."""
    return [size for size in given if size != 1] in ([], [size for size in shape if size != 1])


def require_shape(path: str, value: Any, shape: tuple[int, ...]) -> None:
    """Raise unless `value` is one number, or has the parameter's shape."""
    if value is None or not fits(np.shape(value), shape):
        wanted = f"one number or an array of shape {shape}" if shape else "one number"
        got = "None" if value is None else f"shape {np.shape(value)}"
        raise ModelError(
            f"{path} takes {wanted}, but got {got}. A shape cannot change. To try several values, use sweep."
        )


def among(path: str, wholes: Collection[str]) -> str | None:
    """Which of these parameters a path is, or is an element of, or has the scheduled values of."""
    whole = path.partition("[")[0]
    return next((each for each in (whole, whole.removesuffix(".values")) if each in wholes), None)


def below(paths: Iterable[str], name: str) -> frozenset[str]:
    """The paths that lie inside `name`, as seen from there."""
    return frozenset(path.removeprefix(f"{name}.") for path in paths if path.startswith(f"{name}."))
