"""Probes: what to look at in a model at one moment."""

import abc
import dataclasses
import functools
import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp

from dnfsim.core.axes import Axes, Axis
from dnfsim.core.errors import ModelError, advice, blame, suggestion
from dnfsim.core.following import call, current
from dnfsim.core.model import Flow, Model, Moment, State
from dnfsim.core.repeatable import require_repeatable

_REDUCTIONS: dict[str, Callable[[jax.Array], jax.Array]] = {
    "max": jnp.max,
    "min": jnp.min,
    "mean": jnp.mean,
    "sum": jnp.sum,
}


class View:
    """A model's signals at one moment, by name: `view["u/output"]`."""

    def __init__(self, model: Model, now: Moment, signals: Mapping[str, Axes]) -> None:
        self._model, self._now, self._signals = model, now, signals

    def axes(self, name: str) -> Axes:
        """The axes of a signal."""
        if name not in self._signals:
            raise ModelError(f"The model has no signal {name!r}. {suggestion(name, self._signals)}")
        return self._signals[name]

    def axes_of(self, label: str, probe: "Probe") -> Axes:
        """The axes of a probe's value. Where it does not say, they are named after its label."""
        known = probe.axes(self)
        return tuple(Axis(f"{label}_{i}", size) for i, size in enumerate(probe(self).shape)) if known is None else known

    def __contains__(self, name: str) -> bool:
        return name in self._signals

    def __getitem__(self, name: str) -> jax.Array:
        if name not in self and (":" in name or name.startswith("-")):
            return Signal(name)(self)
        self.axes(name)
        return self._observe(name)

    def jitter(self, probe: Callable[["View"], jax.Array]) -> tuple[jax.Array, jax.Array] | None:
        """How far the next step's white noise moves a probe's value, and that step's key; `None` if there is none."""
        model, now = self._current
        if not isinstance(model, Flow) or now.step_key is None or not (draws := call("noise", model, now)):
            return None

        def value(moved: State) -> jax.Array:
            return probe(View(model, dataclasses.replace(now, state=now.state | moved), self._signals)).astype(float)

        state = {name: now.state[name] for name in draws}
        pushes = {name: jnp.zeros_like(state[name]) + math.sqrt(now.dt) * draw for name, draw in draws.items()}
        return jax.jvp(value, [state], [pushes])[1], now.key

    def _observe(self, name: str) -> jax.Array:
        return call("observe", *self._current, name)

    @functools.cached_property
    def _current(self) -> tuple[Model, Moment]:
        return current(self._model, self._now)


class Probe(eqx.Module):
    """A value worked out from a model's signals at one moment."""

    @abc.abstractmethod
    def __call__(self, view: View) -> jax.Array:
        """The value."""

    def axes(self, view: View) -> Axes | None:
        """The axes of the value, if they are known."""
        return None

    def period(self, signals: Mapping[str, Axes]) -> float | None:
        """If the value is a position on a ring, that ring's length."""
        return None


def threshold_for(signal: str, threshold: Any) -> Any:
    """A threshold, which is 0 unless given. An output is above 0 even at rest, so it has no default."""
    if threshold is None and signal.endswith("/output"):
        remedy = advice("Give a threshold, such as 0.5 for a sigmoid", f"Use {signal.removesuffix('/output')!r}")
        raise ModelError(f"{signal!r} can be above 0 at rest. {remedy}.")
    return 0.0 if threshold is None else threshold


class Signal(Probe):
    """A signal by name, or with `max:`, `min:`, `mean:` or `sum:` before it, one number for all its sites.

    A `-` before either changes its sign.
    """

    name: str = eqx.field(static=True)

    def __call__(self, view: View) -> jax.Array:
        if self.name.startswith("-") and self.name not in view:
            return -Signal(self.name[1:])(view)
        reduction, colon, signal = self.name.partition(":")
        if not colon or self.name in view:
            return view[self.name]
        if reduction not in _REDUCTIONS:
            raise ModelError(f"{self.name!r}: no reduction {reduction!r}. {suggestion(reduction, _REDUCTIONS)}")
        return _REDUCTIONS[reduction](view[signal])

    def axes(self, view: View) -> Axes:
        if self.name.startswith("-") and self.name not in view:
            return Signal(self.name[1:]).axes(view)
        return () if ":" in self.name and self.name not in view else view.axes(self.name)


class Function(Probe):
    """A user's own function of the view."""

    function: Callable[[View], Any]

    def __call__(self, view: View) -> jax.Array:
        with blame(getattr(self.function, "__name__", "of your own"), self):
            require_repeatable(lambda: jnp.asarray(self.function(view)), "Give the model a part with noise.")
            return jnp.asarray(self.function(view), dtype=float)


ProbeLike = str | Probe | Callable[[View], Any]
Signals = str | Sequence[str] | Mapping[str, Any]


def as_probe(what: ProbeLike) -> Probe:
    """A probe from a signal's name, a function of a `View`, or a probe."""
    if isinstance(what, Probe):
        return what
    if isinstance(what, str):
        return Signal(what)
    if callable(what):
        return Function(what)
    raise ModelError(
        f"A {type(what).__name__} has no value at each moment. Give a name such as 'u' or 'max:u', a "
        "read-out or a function. Things with one value for the whole run belong in measure=."
    )


def labelled(request: Any) -> dict[str, Any]:
    """One request, a list or a dict, as a dict. A signal's name is its own label."""
    if request is None or isinstance(request, Mapping):
        return dict(request or {})
    listed = request if isinstance(request, list | tuple) else [request]
    for item in listed:
        if not isinstance(item, str):
            raise ModelError(f"The {type(item).__name__} needs a label. Pass a dict: {{'label': ...}}.")
    return {name: name for name in listed}
