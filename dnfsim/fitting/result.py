"""What a fit returns, and its summary."""

import dataclasses
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import scipy.special

from dnfsim.core.errors import ModelError
from dnfsim.fitting.search.objective import Noise
from dnfsim.fitting.search.optimiser import Point
from dnfsim.fitting.search.posterior import Posterior
from dnfsim.fitting.search.slopes import Local
from dnfsim.fitting.uncertainty.standard_errors import NO_EFFECT, ON_BOUND, TOO_FEW_RUNS

SQUARES = "mean squared error"
_MOST_LINES, _MOST_LABELS = 40, 5
_SHOWN = ["estimate", "standard_error", "low", "high", "remark"]


class Solution(NamedTuple):
    """Where a search ended, for the functions that go on from a fit.

    Attributes:
        local: The loss near there, if the model is noisy or standard errors were worked out.
        noise: That of the last round, if the loss depends on it.
    """

    posterior: Posterior
    point: Point
    local: Local | None
    noise: Noise | None

    @property
    def fresh_noise(self) -> Noise:
        """As many runs, on noise that the search has not seen."""
        return self.noise._replace(stream=1) if self.noise else Noise()


@dataclasses.dataclass(frozen=True, repr=False)
class Fit:
    """The result of `fit`. Print it for a summary; `table` has a row for each number that was fitted.

    Attributes:
        model: The model with the estimates in place. A path with several values has their mean.
        estimates: By path; a dict by label where a path has several values. Slopes, and the means and differences
            of groups, are under their names in `table`.
        standard_errors: Likewise. NaN stands where there is none, and `table` says why.
        loss: The negative log likelihood; for least squares the mean squared error; or the user's own loss. It
            leaves out any priors. For a noisy model it is from fresh noise.
        search_loss: The same on the noise that the search ended on.
        log_likelihood: NaN for a loss of the user's own.
        observations: How many there are.
        parameters: How many were fitted. With priors or pooling it is the effective number, which is less.
        spreads: For each pooled path, the standard deviation of its values in the population.
        converged: Whether the search came to rest at a minimum, which may be local.
        blocked: Whether it stopped because runs fail just beyond the estimates, as when one outlasts `duration`.
        on_bound: The paths with an estimate on a bound.
        without_effect: The paths whose gradient was 0 throughout, so that they were not fitted at all.
        undetermined: The paths that the data leave open, or cannot tell apart from others.
        left_out: The file's lines that were not used, by reason. A pandas table's rows count from 1.
        notes: What else the summary says.
        history: What was minimised at each evaluation, the model's own values first; NaN where a run failed.
        settings: How the fit was made: its options and seeds, the versions, and the hash of the data.
        columns: The contents of `table`.
        solution: What intervals, predictions and cross-validation go on from. It is not saved.
    """

    model: Any
    estimates: dict[str, Any]
    standard_errors: dict[str, Any]
    loss: float
    search_loss: float
    log_likelihood: float
    observations: float
    parameters: float
    spreads: dict[str, float]
    converged: bool
    blocked: bool
    on_bound: tuple[str, ...]
    without_effect: tuple[str, ...]
    undetermined: tuple[str, ...]
    left_out: dict[str, list[int]]
    notes: list[str]
    history: np.ndarray
    settings: dict[str, Any]
    columns: dict[str, Any]
    solution: Solution | None = None

    @property
    def aic(self) -> float:
        """Akaike's information criterion."""
        return 2 * self.parameters - 2 * self.log_likelihood

    @property
    def bic(self) -> float:
        """The Bayesian information criterion."""
        return float(self.parameters * np.log(self.observations) - 2 * self.log_likelihood)

    def critical_value(self, level: float = 0.95, freedom: Any = np.inf) -> Any:
        """How many standard errors an interval reaches to either side. For least squares it is Student's t."""
        if self.settings["loss"] == SQUARES:
            freedom = np.minimum(freedom, max(self.observations - self.parameters + 1, 1))
        return scipy.special.stdtrit(freedom, (1 + level) / 2)

    @property
    def tidy(self) -> pd.DataFrame:
        """`table` for a CSV file: with the `parameter` as a column, and each number's `path`, `by` and `label`."""
        given = pd.DataFrame(self.columns)
        reach = self.critical_value(freedom=given.get("freedom", np.inf)) * given["standard_error"]
        bounds = given["lower bound"], given["upper bound"]
        ends = {end: (given["estimate"] + way * reach).clip(*bounds) for end, way in (("low", -1), ("high", 1))}
        return given.assign(**ends).filter(["parameter", "path", "by", "label", *_SHOWN])

    @property
    def table(self) -> pd.DataFrame:
        """Each number's `estimate`, `standard_error`, 95% interval from `low` to `high`, and `remark`."""
        return self.tidy.set_index("parameter")[_SHOWN]

    def live(self) -> Solution:
        """The solution, which a fit that was loaded from a file lacks."""
        if self.solution is None:
            raise ModelError("A saved fit holds no data. To go on from it, run the fit again.")
        return self.solution

    def __repr__(self) -> str:
        ending = (
            "converged"
            if self.converged
            else "NOT converged, so there are no standard errors: try more steps (--evaluations)"
        )
        if self.blocked:
            ending = "NOT converged: further on, runs diverge or a read-out is NaN. Try a longer duration"
        ending = f"after {len(self.history)} evaluations, {ending}" if self.estimates else "with nothing free"
        lines = [f"{self.settings['loss']} {self.loss:.7g} {ending}"]
        if np.isfinite(self.log_likelihood):
            counts = f"{self.observations:,.0f} observations, {round(self.parameters, 1):g} parameters"
            lines.append(f"{counts}; AIC {self.aic:.1f}, BIC {self.bic:.1f}")
        table = self.table
        # Of a long list, each path shows its first few, and the first few with each remark.
        kinds = table.index.astype(str).str.replace(r"\[.*?]|\(.*", "", regex=True)
        places = table.groupby([kinds, table["remark"], self.columns.get("by", kinds)]).cumcount()
        shown = table[places < (_MOST_LINES if len(table) <= _MOST_LINES else _MOST_LABELS)]
        width = max(map(len, shown.index), default=0)
        for name, estimate, error, low, high, remark in shown.itertuples():
            interval = f"+- {error:<9.3g} 95%: {low:.4g} to {high:.4g}" if np.isfinite(error) else ""
            lines.append(f"  {name:{width}}  {estimate:<10.5g} {f'({remark})' if remark else interval}".rstrip())
        lines += [f"  and {len(table) - len(shown)} more, in .table"] * (len(shown) < len(table))
        for reason, where in self.left_out.items():
            listed = ", ".join(map(str, where[:5])) + ", ..." * (len(where) > 5)
            lines.append(f"Left out {len(where)} row(s) with {reason}: line {listed}")
        return "\n".join(lines + self.notes)


def paths_with(remarks: list[str], paths: list[str]) -> dict[str, Any]:
    """The fields of a `Fit` that list paths, from each coordinate's remark and path."""
    fields = {ON_BOUND: "on_bound", NO_EFFECT: "without_effect", TOO_FEW_RUNS: "", "": ""}
    kinds = [fields.get(remark, "undetermined") for remark in remarks]
    found = list(dict.fromkeys(zip(kinds, paths, strict=True)))
    return {
        name: tuple(path for kind, path in found if kind == name)
        for name in ("on_bound", "without_effect", "undetermined")
    }
