"""What a fit needs to know about one kind of response."""

import abc
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from typing import Any, ClassVar, NamedTuple, Self

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np

from dnfsim.core.axes import Categories, describe
from dnfsim.core.errors import DataError, ModelError, advice, suggestion
from dnfsim.core.model import Model
from dnfsim.engine.probes import Probe, View, as_probe
from dnfsim.engine.run import Run
from dnfsim.fitting.free import LIKELIHOOD
from dnfsim.io import numbers
from dnfsim.io.cells import Table

Observed = dict[str, Any]
TINY = 1e-30
"""The least probability. It keeps a logarithm finite in float32."""


class Responses(NamedTuple):
    """What a likelihood reads from a table.

    Attributes:
        observed: Arrays with an entry for each response.
        left_out: For each reason to leave responses out, a mask of them.
        rows: The table's row for each response, if they are not one to one.
        frequencies: How often each response was given, if not once.
        constant: A part of the negative log likelihood that no parameter changes.
    """

    observed: Observed
    left_out: Mapping[str, np.ndarray] = {}
    rows: np.ndarray | None = None
    frequencies: np.ndarray | None = None
    constant: float = 0.0


class Terms(NamedTuple):
    """What one response adds to the loss: the weighted sum of `-values`, or for least squares of their squares.

    Attributes:
        values: Log probabilities, or residuals.
        weights: The weight of each.
        expected: The weights that the model expects, where they are known. They give better standard errors.
    """

    values: Any
    weights: Any = 1.0
    expected: Any = None


class Statistic(NamedTuple):
    """One number that describes some responses, such as the median time of the answer "left"."""

    measure: str
    series: str
    at: float
    value: float


class Scoring(eqx.Module):
    """Sets a model's runs against responses: by their probability, or with `squares` by their residuals.

    For squares, each observed response has `values`, and a mask `present`, with an entry for each residual.

    Attributes:
        after_runs: The parameters that `predict` does not read. Other values of those need no other runs. A subclass
            with a `predict` of its own lists them anew.
    """

    after_runs: ClassVar[tuple[str, ...]] = ()

    def needs_runs(self, path: str) -> bool:
        """Whether predictions depend on the parameter at a path."""
        owner = next(kind for kind in type(self).__mro__ if "predict" in vars(kind))
        return path.partition("[")[0] not in (LIKELIHOOD + name for name in vars(owner).get("after_runs", ()))

    @property
    def squares(self) -> bool:
        """Whether the terms are residuals."""
        return False

    @abc.abstractmethod
    def predict(self, runs: Run) -> Any:
        """Arrays that sum up one condition's runs, which come first. They must be means over those runs."""

    def prepared(self, prediction: Any) -> Any:
        """What `terms`, `draw` and `expect` are given as the prediction. It is worked out once for a condition."""
        return prediction

    @abc.abstractmethod
    def terms(self, prediction: Any, observed: Observed) -> Terms:
        """The terms for one response."""

    def draw(self, prediction: Any, observed: Observed, key: jax.Array) -> Observed:
        """A simulated response: those entries of `observed` that it replaces."""
        raise ModelError(f"{type(self).__name__} cannot simulate responses. Give it a method draw.")

    def expect(self, prediction: Any, observed: Observed, key: jax.Array) -> Observed:
        """A response for `statistics` to describe: a simulated one, or the average where that is exact."""
        return self.draw(prediction, observed, key)

    def statistics(self, observed: Observed, frequencies: np.ndarray) -> Iterator[Statistic]:
        """What to show of some responses beside the model's."""
        raise ModelError(f"{type(self).__name__} cannot describe responses. Give it a method statistics.")

    def remarks(self, predictions: Any, observed: Observed) -> list[str]:
        """What the summary should say about the fitted predictions for all responses."""
        missing = int((~observed["present"]).sum()) if self.squares else 0
        return [f"{missing} missing value(s) are left out."] * bool(missing)

    def dispersion(self, expected: Callable[[], Observed], observed: Observed, cells: Any, frequencies: Any) -> float:
        """How many times less the responses tell than independent ones would. `expected()` has what `expect` gives."""
        return 1.0


class Likelihood(Scoring):
    """The probability of the responses in a table. Its parameters have paths like `likelihood.lapse`.

    Attributes:
        rows_are_trials: False if rows are as a rule the moments of one run.
    """

    rows_are_trials: ClassVar[bool] = True

    @abc.abstractmethod
    def read(self, table: Table, model: Model) -> tuple[Self, Responses]:
        """The responses in a table, and the likelihood with whatever it had to learn from them or from the model."""

    @abc.abstractmethod
    def request(self) -> dict[str, Any]:
        """What to keep of a run: `measure`, `record` or `times`, as for `simulate`."""

    def completed(self, observed: Observed, noisy: bool, varied: Collection[str]) -> tuple[Self, dict[str, Any]]:
        """With a value for each parameter that needs one, and by name the bounds of any that `fit` should estimate.

        `varied` names the parameters that are free or set by conditions.
        """
        return self, {}

    def columns(self) -> list[str]:
        """Columns that it will read. They tell a file's header from a title above it."""
        return []

    def duration(self, observed: Observed, model: Model) -> float:
        """How long a run must last, if the responses tell."""
        raise ModelError(
            f"{type(self).__name__} needs to know when the response is read. "
            f"Give {advice('Trials a duration', '--duration')}."
        )

    def is_cut_short(self, predictions: Any) -> bool:
        """Whether longer runs could predict anything more."""
        return True


class Options(Probe):
    """One number for each possible response. Make it with `options_of`."""

    labels: tuple[str, ...] = eqx.field(static=True)
    sites: tuple[int, ...] = eqx.field(static=True)
    probes: tuple[Probe, ...]

    def __call__(self, view: View) -> jax.Array:
        values = [probe(view) for probe in self.probes]
        if self.sites:
            return values[0].ravel()[np.array(self.sites)]
        if sum(value.size for value in values) != len(self.labels) or len({value.size for value in values}) > 1:
            raise ModelError(
                f"{', '.join(self.labels)} need one number each, but their signals have {[v.size for v in values]}. "
                "For a field, try 'max:NAME'."
            )
        return jnp.concatenate([value.ravel() for value in values])

    def numbers(self, table: Table, column: str) -> np.ndarray:
        """The number of each row's response, and -1 where it is missing. One that the model lacks is an error."""
        cells, folded = table.text(column), [label.casefold() for label in self.labels]
        found = {}
        for cell in dict.fromkeys(cells):
            plain = cell.removesuffix(".0").casefold()  # pandas makes 1.0 of 1 in a column with gaps
            if cell in self.labels or folded.count(plain) == 1:
                found[cell] = self.labels.index(cell) if cell in self.labels else folded.index(plain)
            elif not numbers.is_missing(cell):
                where = table.where(column, int(np.argmax(cells == cell)))
                raise DataError(
                    f"{where}: the model has no response {cell!r}. {suggestion(cell, self.labels)} "
                    "To match other codes, give "
                    + advice(
                        f"options={{{cell!r}: {self.labels[0]!r}, ...}}, or a signal for each code.",
                        f"a signal for each, as in --activation {cell}=NAME.",
                    )
                )
        return np.array([found.get(cell, -1) for cell in cells])


def options_of(signal: Any, labels: Sequence[str] | Mapping[Any, str] | None, model: Model) -> Options:
    """From a dict of signals by label, or from one signal with a site for each label."""
    if isinstance(signal, Options):
        return signal
    if isinstance(signal, Mapping):
        return Options(tuple(map(str, signal)), (), tuple(map(as_probe, signal.values())))
    sites = tuple(labels.values()) if isinstance(labels, Mapping) else None
    signals, labels = model.signals(), None if labels is None else tuple(map(str, labels))
    if isinstance(signal, str) and signal not in signals and ":" not in signal:
        raise ModelError(f"The model has no signal {signal!r}. {suggestion(signal, signals)}")
    axes = signals.get(signal, ()) if isinstance(signal, str) else ()
    if len(axes) == 1 and isinstance(axes[0], Categories):
        labels = labels or axes[0].labels
        return Options(labels, tuple(map(axes[0].index, sites or labels)), (as_probe(signal),))
    if labels is None:
        raise ModelError(
            f"{signal!r} is on {describe(axes)}, which does not name the responses. "
            + advice(
                "List them with options=, or give a signal for each: {'left': 'max:a', 'right': 'max:b'}.",
                "Give a signal for each, as in --activation left=max:a --activation right=max:b.",
            )
        )
    return Options(labels, (), (as_probe(signal),))


def pick(masses: jax.Array, key: jax.Array) -> jax.Array:
    """A random index into probabilities; their count, with whatever probability they leave over."""
    return jnp.searchsorted(jnp.cumsum(masses), jax.random.uniform(key), side="right")
