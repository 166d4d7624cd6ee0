"""`dnfsim fit`."""

import dataclasses
import tempfile
import zipfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import jax
import numpy as np

from dnfsim.cli.arguments import changes, classes_in, model_from, numbers, output_path, pair, pairs
from dnfsim.cli.command import Report, Unfinished
from dnfsim.core import paths
from dnfsim.core.errors import DnfsimError, suggestion
from dnfsim.engine.backends import Choice
from dnfsim.fitting.data.trials import Trials
from dnfsim.fitting.fit import fit
from dnfsim.fitting.free import LIKELIHOOD, Free
from dnfsim.fitting.likelihoods.base import Likelihood
from dnfsim.fitting.likelihoods.choices import Choices
from dnfsim.fitting.likelihoods.reaction_times import ReactionTimes
from dnfsim.fitting.likelihoods.time_courses import TimeCourses
from dnfsim.fitting.result import Fit
from dnfsim.fitting.uncertainty.intervals import profile_intervals
from dnfsim.fitting.uncertainty.simulated import predictions
from dnfsim.formats.files import read, save
from dnfsim.io import results

_REPORTED = (
    "estimates standard_errors loss search_loss log_likelihood aic bic observations spreads converged on_bound "
    "without_effect undetermined left_out notes"
)


def fit_model(
    model: str,
    classes: Sequence[str],
    table: str,
    free: Sequence[str],
    by: Sequence[str],
    pool: Sequence[str],
    prior: Sequence[str],
    settings: Sequence[str],
    condition: Sequence[str],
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
    seed: int,
    backend: Choice,
    **responses: Any,
) -> Report:
    """Fit, and report."""
    for file, suffix in ((out, ".dnf"), (plot, ".png"), (checkpoint, ".npz")):
        if file:
            output_path(file, (suffix,), model, table)
    bounds, values = _free(free, by, pool, prior), changes(settings)
    for path in bounds.keys() & values.keys():
        if isinstance(values[path], str) or np.any(
            (values[path] < bounds[path].low) | (values[path] > bounds[path].high)
        ):
            raise DnfsimError(f"--set starts {path} at {values[path]}, outside the bounds that --free gives it.")
    its = {path: values.pop(path) for path in list(values) if path.startswith(LIKELIHOOD)}
    likelihood, own = _likelihood(**responses), classes_in(classes)
    its = _fitted_before(model, own, likelihood) | its
    likelihood = paths.replace({LIKELIHOOD[:-1]: likelihood}, its)[LIKELIHOOD[:-1]]
    conditions = pairs("--condition", condition, "cue.amplitude=contrast")
    trials = Trials(
        table,
        likelihood,
        duration,
        conditions=conditions,
        count=count,
        participant=participant,
        repeats=repeats,
        keep=() if afresh else None,
        dt=dt,
        seed=seed,
    )
    start = model_from(model, own).set(values)
    if out:
        with tempfile.TemporaryDirectory() as folder:  # a model that cannot be saved shows now
            save(start, Path(folder, "start.dnf"))
    result = fit(
        start, trials, bounds, starts=starts, steps=evaluations, seed=seed, checkpoint=checkpoint, backend=backend
    )
    data, lines = {name: getattr(result, name) for name in _REPORTED.split()}, [str(result)]
    data |= {name: result.settings[name] for name in ("backend", "backend_reason")}
    data["remarks"] = {name: remark for name, remark in result.table["remark"].items() if remark}
    try:
        if out:
            save(result, out)
        if plot:
            from dnfsim.plot.fits import fit_figure

            results.write_png(fit_figure(predictions(result)), plot)
        if profile and result.converged:
            intervals = profile_intervals(result)
            data["profile_intervals"] = intervals.drop(columns="estimate").to_dict("index")
            lines.append(f"95% profile intervals:\n{intervals.to_string()}")
    except DnfsimError as error:
        raise Unfinished(error, (jax.tree.map(_plain, data), "\n".join(lines))) from None
    return jax.tree.map(_plain, data), "\n".join(lines + [f"Wrote {path}." for path in (out, plot) if path])


def _fitted_before(model: str, classes: Sequence[type], likelihood: Likelihood) -> dict[str, Any]:
    """If MODEL is a saved fit with this kind of likelihood, that one's values. The threshold is given anew."""
    if not zipfile.is_zipfile(model) or not isinstance(earlier := read(model, classes), Fit):
        return {}
    same, own = earlier.settings.get("likelihood") == type(likelihood).__name__, paths.entries(likelihood)
    values = earlier.settings["likelihood parameters"] if same else {}
    return {LIKELIHOOD + path: value for path, value in values.items() if path in own and path != "threshold"}


def _plain(value: Any) -> Any:
    """JSON has no NaN."""
    if isinstance(value, str | int):
        return value
    plain = np.array(value, dtype=object)
    plain[~np.isfinite(value)] = None
    return plain.tolist()


def _free(free: Sequence[str], by: Sequence[str], pool: Sequence[str], prior: Sequence[str]) -> dict[str, Free]:
    found = {}
    for path, text in (pair("--free", each, "u.tau=5:50") for each in free):
        ends = numbers(f"--free {path}", text, ":")
        if len(ends) != 2 or path in found:
            raise DnfsimError(f"--free {path} got {text!r}. Write LO:HI, once for each path.")
        found[path] = Free(ends[0], ends[1])
    for option, given, example in (("--by", by, "subject"), ("--pool", pool, "subject"), ("--prior", prior, "20,5")):
        for path, text in pairs(option, given, f"u.tau={example}").items():
            if path not in found:
                raise DnfsimError(f"{option} names {path}, which is not --free. {suggestion(path, found)}")
            if option == "--pool" and found[path].by not in (None, text):
                raise DnfsimError(
                    f"--by and --pool give {path} two columns, {found[path].by!r} and {text!r}, and it can follow one. "
                    "For a value for each combination, join the two in a column of its own."
                )
            more: Any = (
                {"prior": numbers(option, text, ",")}
                if option == "--prior"
                else {"by": text, "pooled": option == "--pool"}
            )
            found[path] = dataclasses.replace(found[path], **more)
    return found


def _by_label(option: str, given: Sequence[str], example: str) -> dict[str, str]:
    pairs = [each.partition("=") for each in given]
    found = {label.strip(): value.strip() for label, _, value in pairs if label.strip() and value.strip()}
    if len(found) != len(given):
        raise DnfsimError(f"{option} got {', '.join(given)}. Write it like {example}, once for each.")
    return found


def _signal(option: str, given: Sequence[str]) -> Any:
    if len(given) == 1 and "=" not in given[0]:
        return given[0]
    return _by_label(option, given, "left=max:u") or None


def _likelihood(**options: Any) -> Likelihood:
    given = {name for name, value in options.items() if value not in (None, ())}
    activation, probability = (_signal(f"--{name}", options[name]) for name in ("activation", "probability"))
    if given == {"time", "observe"}:
        return TimeCourses(options["time"], _by_label("--observe", options["observe"], "peak=max:u"))
    if given - {"rt_unit", "deadline"} == {"response", "rt", "activation", "threshold"}:
        try:
            deadline = options["deadline"] and float(options["deadline"])
        except ValueError:
            deadline = options["deadline"]
        timing = {"threshold": options["threshold"], "unit": options["rt_unit"] or "ms", "deadline": deadline}
        return ReactionTimes(options["response"], options["rt"], activation=activation, **timing)
    if len(given) == 2 and given & {"response", "counts"} and given & {"activation", "probability"}:
        response = options["response"] or _by_label("--counts", options["counts"], "left=n_left")
        return Choices(response, activation=activation, probability=probability)
    got = ", ".join(f"--{name.replace('_', '-')}" for name in sorted(given)) or "none of them"
    raise DnfsimError(
        "Say what to fit: --time and --observe; or --response or --counts, with --activation or --probability; or "
        f"--response, --rt, --activation and --threshold. Got {got}."
    )
