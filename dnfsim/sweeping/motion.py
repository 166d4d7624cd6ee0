"""What a field does if a run with no noise goes on: come to rest, change first, oscillate or travel.

The run goes on in short stretches until its whole state is still. If it never is, the last half of them is compared
with the quarter before. A cycle swings as far in both, and a travelling peak goes twice as far. What dies out does not.
"""

import dataclasses
import functools
from collections.abc import Callable, Sequence
from typing import Any, ClassVar, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp

from dnfsim.core.parameters import Parameter, parameter
from dnfsim.core.random import name_number, normal
from dnfsim.engine.recorders import Recorder
from dnfsim.engine.run import Run, Snapshot

STRETCHES = 32
"""The most that a run goes on for."""

# Changes, as shares of an array's largest value.
_STILL = 2e-4  # in a stretch; above what rounding and an adaptive solver's tolerance leave
_NUDGE = 3e-3
_VISIBLE = 0.01
_LARGE = 0.3

_LASTING = 0.9  # of the motion before
_TO_AND_FRO = 2.5  # times its range, which a site that goes up and comes down once covers twice
_FEWER = 0.75  # of the sites above threshold, as when one of three peaks goes


class Span(NamedTuple):
    """What a field did during some time.

    Attributes:
        low: Each site's lowest value.
        high: Each site's highest.
        path: How far the sites went up and down, in all.
        dip: The lowest that the field's maximum was.
        fewest: The fewest sites that were above threshold at once.
        most: The most.
    """

    low: jax.Array
    high: jax.Array
    path: jax.Array
    dip: jax.Array
    fewest: jax.Array
    most: jax.Array

    @classmethod
    def of(cls, values: jax.Array, threshold: Any, path: Any = 0.0) -> "Span":
        """Of one moment."""
        count = (values > threshold).astype(float).sum()
        return cls(values, values, jnp.asarray(path, float), values.max(), count, count)

    def joined(self, other: "Span") -> "Span":
        """Of both times."""
        ways = (jnp.minimum, jnp.maximum, jnp.add, jnp.minimum, jnp.minimum, jnp.maximum)
        return Span(*(way(a, b) for way, a, b in zip(ways, self, other, strict=True)))

    @property
    def swing(self) -> jax.Array:
        """The widest range of any site."""
        return (self.high - self.low).max()

    def size(self, least: Any) -> jax.Array:
        """The largest value of either sign, or `least`."""
        return jnp.maximum(jnp.maximum(self.high, -self.low).max(), least)


class Spanning(Recorder):
    """Gives a signal's last value and its `Span`."""

    threshold: Parameter = parameter()
    needs_every_step: ClassVar[bool] = False
    takes_any_times: ClassVar[bool] = True

    def start(self, value: jax.Array, time: jax.Array) -> Any:
        return value.astype(float), Span.of(value.astype(float), self.threshold)

    def update(self, memory: Any, value: jax.Array, time: jax.Array, step: jax.Array) -> Any:
        (before, span), now = memory, value.astype(float)
        return now, span.joined(Span.of(now, self.threshold, jnp.abs(now - before).sum()))


class Motion(NamedTuple):
    """What became of a run.

    Attributes:
        oscillates: It goes to and fro for good.
        travels: A peak moves on for good.
        leaves: A peak moved clear of where it was, at least for a while.
        changes: Peaks came, went or spread, or the field was far from where it is going.
        field: Its last value.
        crest: The state and the field at the end of the late stretch at which the field was highest. In a cycle,
            that is about the same phase wherever the run began.
    """

    oscillates: jax.Array
    travels: jax.Array
    leaves: jax.Array
    changes: jax.Array
    field: jax.Array
    crest: tuple[Snapshot, jax.Array]


class _Course(NamedTuple):
    """After all the stretches, `earlier` has their second quarter, `later` their second half and `latest` its end."""

    taken: jax.Array
    going: jax.Array
    ok: jax.Array
    left: jax.Array
    end: Snapshot
    field: jax.Array
    crest: tuple[Snapshot, jax.Array]
    whole: Span
    earlier: Span
    later: Span
    latest: Span


def nudged(start: Snapshot, names: Sequence[str]) -> Snapshot:
    """With these arrays a little off, so that symmetry cannot hold a run in a state that is unstable."""
    state = dict(start.state)
    for name in (name for name in names if eqx.is_inexact_array(state[name])):
        draws = normal(jax.random.key(name_number(name)), state[name].shape)
        state[name] += _NUDGE * jnp.abs(state[name]).max() * draws
    return dataclasses.replace(start, state=state)


def follow(
    stretch: Callable[[Snapshot], Run], run: Run, names: Sequence[str], threshold: Any, size: Any, wanted: Any
) -> Motion:
    """Go on from the end of a run, if that is `wanted`.

    Args:
        stretch: Runs on from a snapshot, with a `Spanning` as its `"field"`.
        run: Its `"field"` is the last value of the same signal.
        names: The arrays of the state that are still if the model is.
        threshold: What a peak exceeds.
        size: How large the field's values get. Its changes are judged against that.
        wanted: If false, nothing is found.
    """

    def onwards(old: _Course) -> _Course:
        run = stretch(old.end)
        field, span = run["field"]
        whole, begins = old.whole.joined(span), old.taken & (old.taken - 1) == 0
        earlier, later = either(begins, (old.later, span), (old.earlier, old.later.joined(span)))
        latest = either(old.taken % (STRETCHES // 4) == 0, span, old.latest.joined(span))
        crest = either(begins | (field.max() > old.crest[1].max()), (run.final, field), old.crest)
        moves = span.swing > _STILL * whole.size(size)
        for before, after in ((old.end.state[name], run.final.state[name]) for name in names):
            if eqx.is_inexact_array(after):
                moves |= jnp.abs(after - before).max() > _STILL * jnp.maximum(jnp.abs(after).max(), 1)
        going, left = moves & run.ok & (old.taken + 1 < STRETCHES), old.left | _has_left(whole, threshold)
        return _Course(old.taken + 1, going, run.ok, left, run.final, field, crest, whole, earlier, later, latest)

    field, no = run["field"], jnp.array(False)
    first = Span.of(field, threshold)
    begun = _Course(jnp.int32(0), wanted, ~no, no, run.final, field, (run.final, field), first, first, first, first)
    return _judged(jax.lax.while_loop(lambda course: course.going, onwards, begun), field, threshold, size)


def _judged(course: _Course, first: jax.Array, threshold: Any, size: Any) -> Motion:
    whole, earlier, later = course.whole, course.earlier, course.later
    visible, large = _VISIBLE * later.size(size), _LARGE * whole.size(size)
    goes_on = course.ok & (course.taken == STRETCHES) & (later.swing > visible)
    returns = later.path > _TO_AND_FRO * (later.high - later.low).sum()
    # The first test allows for a cycle that is slow, and the second for one that began late.
    lasts = (later.swing > _LASTING * earlier.swing) | (course.latest.swing > _LASTING * later.swing)
    cycles = goes_on & returns & lasts
    drifts = goes_on & ~returns & (later.path > _LASTING * 2 * earlier.path)
    # Two peaks that take turns also leave their places, but cover no ground between them.
    span, field = either(cycles | drifts, (later, course.field), (whole, first))
    roams = _roams(span, field, threshold)
    travels = roams & ((cycles & _has_left(later, threshold)) | (drifts & (later.fewest > 0)))

    top, highest = course.field.max(), later.high.max()
    nears = (highest - later.dip > visible) & ((top > threshold) == (highest - top > top - later.dip))
    crosses = (whole.fewest == 0) & (whole.most > 0)
    spreads = (whole.fewest < _FEWER * whole.most) & (whole.swing > large)
    far = (whole.high.max() - whole.dip > large) | (returns & (later.swing > large) & goes_on)
    changes = ~course.ok | course.left | crosses | spreads | far | (drifts & nears)
    return Motion(cycles & ~travels, travels, course.left & roams & ~cycles, changes, course.field, course.crest)


def _has_left(span: Span, threshold: Any) -> jax.Array:
    """There was always a peak, but no site was always in it."""
    return (span.fewest > 0) & ~(span.low > threshold).any()


def _roams(span: Span, field: jax.Array, threshold: Any) -> jax.Array:
    """Whether the ground that the field's highest peak is on was covered in turn, by two sites' width or more.

    Every axis counts as a ring, since an imported model's do not say, and nothing crosses the ends of a bounded one.
    """
    covered, field = jnp.squeeze(span.high > threshold), jnp.squeeze(field)
    if not covered.ndim:
        return jnp.array(False)

    def grow(_: Any, ground: jax.Array) -> jax.Array:
        beside = (jnp.roll(ground, way, axis) for axis in range(ground.ndim) for way in (-1, 1))
        return covered & functools.reduce(jnp.logical_or, beside, ground)

    ground = jax.lax.fori_loop(0, sum(covered.shape), grow, field == field.max())
    return ground.astype(float).sum() >= span.most + 2 * span.most ** (1 - 1 / covered.ndim)


def either(condition: jax.Array, first: Any, second: Any) -> Any:
    """One of two trees of arrays."""
    return jax.tree.map(functools.partial(jnp.where, condition), first, second)
