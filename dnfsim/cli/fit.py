"""`dnfsim fit`."""

import dataclasses
import tempfile
import zipfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import jax
import numpy as np

from dnfsim.cli.arguments import changes, classes_in, model_from, numbers, output_path, pair, pairs, tables_in
from dnfsim.cli.command import Report, Unfinished
from dnfsim.cli.responses import likelihood_from
from dnfsim.core import paths
from dnfsim.core.errors import DnfsimError, suggestion
from dnfsim.engine.backends import Choice
from dnfsim.fitting.data.trials import Trials
from dnfsim.fitting.fit import fit
from dnfsim.fitting.free import LIKELIHOOD, Free
from dnfsim.fitting.likelihoods.base import Likelihood
from dnfsim.fitting.result import Fit
from dnfsim.fitting.uncertainty.intervals import profile_intervals
from dnfsim.fitting.uncertainty.simulated import predictions
from dnfsim.formats.files import read, save
from dnfsim.io import results
from dnfsim.io.tables import read_table

_REPORTED = (
    "estimates standard_errors loss search_loss log_likelihood aic bic observations spreads converged on_bound "
    "without_effect undetermined left_out notes"
)


def fit_model(
    model: str,
    classes: Sequence[str],
    presets: Sequence[str],
    changeable_only: bool,
    table: str,
    free: Sequence[str],
    by: Sequence[str],
    pool: Sequence[str],
    within: Sequence[str],
    linear: Sequence[str],
    prior: Sequence[str],
    settings: Sequence[str],
    condition: Sequence[str],
    items: str | None,
    count: str | None,
    participant: str | None,
    afresh: bool,
    duration: float | None,
    dt: float | None,
    repeats: int | None,
    starts: int,
    evaluations: int,
    checkpoint: Path | None,
    profile: bool,
    out: Path | None,
    plot: Path | None,
    estimates: Path | None,
    predicted: Path | None,
    split: Sequence[str],
    seed: int,
    backend: Choice,
    **responses: Any,
) -> Report:
    """Fit, and report."""
    files = (out, ".dnf"), (plot, ".png"), (checkpoint, ".npz"), (estimates, ".csv"), (predicted, ".csv")
    for file, suffix in files:
        if file:
            output_path(file, (suffix,), model, table, *filter(None, [items]), *tables_in(settings))
    if estimates and predicted and estimates.resolve() == predicted.resolve():
        raise DnfsimError(f"--estimates and --predictions both name {estimates}. Give each a file.")
    bounds, values = _free(free, by, pool, within, linear, prior), changes(settings)
    for path in bounds.keys() & values.keys():
        if not isinstance(values[path], np.ndarray) or np.any(
            (values[path] < bounds[path].low) | (values[path] > bounds[path].high)
        ):
            raise DnfsimError(f"--set starts {path} at {values[path]}, outside the bounds that --free gives it.")
    its = {path: values.pop(path) for path in list(values) if path.startswith(LIKELIHOOD)}
    own = classes_in(classes)
    earlier = read(model, own) if zipfile.is_zipfile(model) else None
    likelihood = likelihood_from(responses, _fitted_before(earlier, likelihood_from(responses, its)) | its)
    for name in split:  # a column that is missing shows now
        read_table(table, [name]).name(name)
    conditions = {
        path: text if "," not in text or read_table(table, likelihood.columns()).has(text) else text.split(",")
        for path, text in pairs("--condition", condition, "cue.amplitude=contrast").items()
    }
    trials = Trials(
        table,
        likelihood,
        duration,
        conditions=conditions,
        items=items or {},
        count=count,
        participant=participant,
        repeats=repeats,
        keep=() if afresh else None,
        dt=dt,
        seed=seed,
    )
    start = model_from(model, own, presets, changeable_only).set(values)
    if out:
        with tempfile.TemporaryDirectory() as folder:  # a model that cannot be saved shows now
            save(start, Path(folder, "start.dnf"))
    result = fit(
        start, trials, bounds, starts=starts, steps=evaluations, seed=seed, checkpoint=checkpoint, backend=backend
    )
    if isinstance(earlier, Fit):
        varied = [path for path, was in earlier.settings["free"].items() if was["by"] or was.get("linear")]
        result.notes.extend(f"{path} varied in {model}. Here it has its mean." for path in varied if path not in bounds)
    data, lines = {name: getattr(result, name) for name in _REPORTED.split()}, [str(result)]
    data |= {name: result.settings[name] for name in ("backend", "backend_reason")}
    data["remarks"] = {name: remark for name, remark in result.table["remark"].items() if remark}
    try:
        if out:
            save(result, out)
        if estimates:
            results.write_csv(result.tidy, estimates)
        if plot or predicted:
            beside = predictions(result, split or None)
        if predicted:
            results.write_csv(beside, predicted)
        if plot:
            from dnfsim.plot.fits import fit_figure

            results.write_png(fit_figure(beside), plot)
        if profile and result.converged:
            intervals = profile_intervals(result)
            data["profile_intervals"] = intervals.drop(columns="estimate").to_dict("index")
            lines.append(f"95% profile intervals:\n{intervals.to_string()}")
    except DnfsimError as error:
        raise Unfinished(error, (jax.tree.map(_plain, data), "\n".join(lines))) from None
    return jax.tree.map(_plain, data), "\n".join(
        lines + [f"Wrote {path}." for path in (out, estimates, predicted, plot) if path]
    )


def _fitted_before(earlier: object, likelihood: Likelihood) -> dict[str, Any]:
    """If MODEL is a saved fit with this kind of likelihood, that one's values. The threshold is given anew."""
    if not isinstance(earlier, Fit):
        return {}
    same, own = earlier.settings.get("likelihood") == type(likelihood).__name__, paths.entries(likelihood)
    values = earlier.settings["likelihood parameters"] if same else {}
    optional = {field.name for field in dataclasses.fields(likelihood)} & {"contaminant", "sd"}
    skipped = {LIKELIHOOD + "threshold", *earlier.settings.get("estimated", ())}
    return {LIKELIHOOD + n: v for n, v in values.items() if n in {*own, *optional} and LIKELIHOOD + n not in skipped}


def _plain(value: Any) -> Any:
    """JSON has no NaN."""
    if isinstance(value, str | int):
        return value
    plain = np.array(value, dtype=object)
    plain[~np.isfinite(value)] = None
    return plain.tolist()


def _free(free: Sequence[str], *others: Sequence[str]) -> dict[str, Free]:
    """The others are --by, --pool, --within, --linear and --prior."""
    found = {}
    for path, text in (pair("--free", each, "u.tau=5:50") for each in free):
        ends = numbers(f"--free {path}", text, ":")
        if len(ends) != 2 or path in found:
            raise DnfsimError(f"--free {path} got {text!r}. Write LO:HI, once for each path.")
        found[path] = Free(ends[0], ends[1])
    examples = {"--by": "subject", "--pool": "subject", "--within": "group", "--linear": "age,dose", "--prior": "20,5"}
    for (option, example), given in zip(examples.items(), others, strict=True):
        for path, text in pairs(option, given, f"u.tau={example}").items():
            if path not in found:
                raise DnfsimError(f"{option} names {path}, which is not --free. {suggestion(path, found)}")
            if option == "--pool" and found[path].by not in (None, text):
                raise DnfsimError(
                    f"--by and --pool give {path} two columns, {found[path].by!r} and {text!r}, and it can follow one. "
                    "For participants in groups, name the groups with --within; for a condition, use --linear."
                )
            more: dict[str, Any] = {"by": text, "pooled": option == "--pool"}
            if option == "--prior":
                more = {"prior": numbers(option, text, ",")}
            elif option in ("--within", "--linear"):
                more = {"within": text} if option == "--within" else {"linear": text.split(",")}
            found[path] = dataclasses.replace(found[path], **more)
    return found
