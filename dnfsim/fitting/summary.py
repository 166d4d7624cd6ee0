"""From where a search ended to the `Fit` that describes it."""

import dataclasses
from importlib.metadata import version
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from dnfsim import __version__
from dnfsim.core import paths
from dnfsim.core.axes import as_names
from dnfsim.fitting.free import LIKELIHOOD, Free
from dnfsim.fitting.notes import about_parameters, about_runs
from dnfsim.fitting.result import SQUARES, Fit, Solution, paths_with
from dnfsim.fitting.search.arrow import Inverse
from dnfsim.fitting.search.implied import implied
from dnfsim.fitting.search.minimise import SearchResult, Settings
from dnfsim.fitting.search.slopes import scatter, totals
from dnfsim.fitting.uncertainty.standard_errors import (
    NO_EFFECT,
    ON_BOUND,
    TOO_FEW,
    Errors,
    standard_errors,
)


def report(found: SearchResult, settings: Settings) -> Fit:
    """Everything that is said of a solution."""
    posterior, best, *_ = found.solution
    objective, space, data = posterior.objective, posterior.objective.space, posterior.objective.data
    errors, parameters = _errors(found, settings.errors)
    values, hidden = space.origin + space.scale * best.place, data.implied if data else {}
    by_name = space.split(values)
    means = {s.path: by_name[s.name].mean(0) if s.levels else by_name[s.name] for s in space.slots if s.role == "value"}
    its = {p.removeprefix(LIKELIHOOD): means.pop(p) for p in list(means) if data and p.startswith(LIKELIHOOD)}
    recorded: dict[str, Any] = dataclasses.asdict(settings) | {
        "loss": "loss",
        "free": {path: _plain(own) for path, own in objective.free.items() if path not in hidden},
        **objective.backend_used.record(),
        "precision": str(jnp.result_type(float)),
        "versions": {"dnfsim": __version__}
        | {name: version(name) for name in ("jax", "diffrax", "equinox", "numpy", "scipy")},
    }
    scores: dict[str, Any] = {
        "loss": best.value,
        "search_loss": best.value,
        "log_likelihood": np.nan,
        "observations": np.nan,
        "notes": [],
    }
    spreads = {s.path: float(posterior.spreads[s.path] * space.scale[s.first]) for s in space.slots if s.role == "mean"}
    if data is not None:
        likelihood = paths.replace(data.design.likelihood, its)
        scores, recorded = _scores(found, likelihood), recorded | _provenance(found.solution, likelihood)
        recorded["estimated"] = list(hidden)
        scores["notes"] += [*about_runs(found, errors), *about_parameters(objective, by_name, errors, spreads)]

    slots = [slot for slot in space.each() if slot.path not in hidden]  # those come last
    populations = {path: np.subtract(*own.weights.shape) for path, own in posterior.populations.items()}
    columns = {
        "parameter": space.names(),
        "path": [slot.path for slot in slots],
        "by": [slot.by or "" for slot in slots],
        "label": space.labels(),
        "estimate": values,
        "standard_error": errors.values * space.scale,
        "remark": errors.remarks,
        "lower bound": space.origin + space.scale * space.low,
        "upper bound": space.origin + space.scale * space.high,
        # An estimated spread is uncertain, as in a t test.
        "freedom": np.array(
            [
                populations[s.path] if s.is_of_population and s.path in posterior.estimated_spreads else np.inf
                for s in slots
            ]
        ),
    }
    estimates, sizes = (
        {name: own for name, own in space.labelled(vector).items() if name not in hidden}
        for vector in (values, errors.values * space.scale)
    )
    return Fit(
        model=paths.replace(objective.model, means),
        estimates=estimates,
        standard_errors=sizes,
        parameters=parameters + objective.squares,
        spreads=spreads,
        converged=bool(found.converged),
        blocked=bool(found.blocked),
        left_out=data.left_out if data else {},
        history=np.array(found.history),
        settings=recorded,
        columns={name: own[: len(slots)] for name, own in columns.items()},
        solution=found.solution,
        **scores,
        **paths_with(errors.remarks[: len(slots)], [slot.name for slot in slots]),
    )


def _errors(found: SearchResult, wanted: bool) -> tuple[Errors, float]:
    """Also gives the number of parameters."""
    posterior, best, local, _ = found.solution
    objective, space = posterior.objective, posterior.objective.space
    near = 1e-6 * np.isfinite(space.high - space.low)
    on_bound = (best.place <= space.low + near) | (best.place >= space.high - near)
    remarks = np.select([~found.has_mattered, on_bound], [NO_EFFECT, ON_BOUND], "").tolist()
    counted = found.has_mattered & ~(on_bound & implied(objective))
    none, parameters = Errors(np.full(len(remarks), np.nan), remarks), float(counted.sum())
    if local is None or found.blocked:
        return none, parameters
    if posterior.is_penalised:
        inverse = Inverse(local.information + posterior.curvature(best.place), counted, least=1e-12)
        parameters = inverse.entries().trace_with(local.information)
    if objective.squares and objective.count - parameters < 1:
        return none._replace(remarks=[remark or TOO_FEW for remark in remarks]), parameters
    if not (wanted and found.converged):
        return none, parameters
    data = objective.responses
    errors = standard_errors(posterior, local, remarks)

    def expected() -> Any:
        predicted = objective.predict(best.place, found.solution.fresh_noise)
        return {name: own[0] for name, own in objective.simulated("expect", best.place, predicted).items()}

    dispersion = data.design.likelihood.dispersion(expected, data.observed, data.cells, data.frequencies)
    # The spread of pooled values has taken up whatever makes them scatter.
    absorbed = [slot.is_of_population and slot.path in posterior.estimated_spreads for slot in space.each()]
    widened = errors.values * np.where(absorbed, 1, np.sqrt(dispersion))
    return errors._replace(values=widened, dispersion=dispersion), parameters


def _scores(found: SearchResult, likelihood: Any) -> dict[str, Any]:
    posterior, best, _, noise = found.solution
    objective, data = posterior.objective, posterior.objective.responses

    def loss(total: Any) -> Any:
        return total / objective.count if objective.squares else total + data.constant

    (groups,) = objective.predictions(best.place[None], found.solution.fresh_noise)
    values = loss(totals(objective, objective.terms(best.place, groups)))
    value, predictions = (
        float(values[0]),
        jax.tree.map(lambda own: own.mean(0).astype(np.float32)[data.cells // data.design.sharing], groups),
    )
    searched, notes = (
        value if found.total is None else float(loss(found.total)),
        likelihood.remarks(predictions, data.observed),
    )
    if noise and np.isfinite(value):
        notes.append(
            f"That loss is from {objective.runs(noise):,} fresh runs of each condition, to within "
            f"{np.linalg.norm(scatter(values)):.2g}. On the search's own, it is {searched:.7g}."
        )
    surprise = objective.count / 2 * (np.log(2 * np.pi * max(value, 1e-300)) + 1) if objective.squares else value
    return {
        "loss": value,
        "search_loss": searched,
        "log_likelihood": -float(surprise),
        "observations": objective.count,
        "notes": notes,
    }


def _provenance(solution: Solution, likelihood: Any) -> dict[str, Any]:
    objective = solution.posterior.objective
    data, design = objective.responses, objective.responses.design
    stepper = design.batch.protocol.stepper
    return {
        "loss": SQUARES if objective.squares else "negative log likelihood",
        "likelihood": type(likelihood).__name__.lstrip("_"),
        "likelihood parameters": {
            path: np.asarray(entry.value).tolist() for path, entry in paths.entries(likelihood).items()
        },
        "columns": [*getattr(likelihood, "columns", list)(), *data.columns],
        "conditions": list(design.cells.conditions),
        "duration": sum(protocol.steps * protocol.dt for protocol in design.batch.protocols),
        "dt": design.batch.protocol.dt,
        "solver": type(getattr(stepper, "solver", stepper)).__name__,
        "repeats": objective.runs(solution.fresh_noise),
        "noise key": jax.random.key_data(design.batch.key).tolist(),
        "data": None if data.table is None else data.table.source,
        "data sha256": data.digest,
    }


def _plain(free: Free) -> dict[str, Any]:
    prior = (
        getattr(free.prior, "__name__", "a function")
        if callable(free.prior)
        else free.prior and list(map(float, free.prior))
    )
    bounds = {"low": float(free.low), "high": float(free.high), "linear": list(as_names(free.linear))}
    return bounds | {"by": free.by, "pooled": free.pooled, "within": free.within, "prior": prior}
