"""From where a search ended to the `Fit` that describes it."""

import dataclasses
from importlib.metadata import version
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from dnfsim import __version__
from dnfsim.core import paths
from dnfsim.fitting.free import LIKELIHOOD, Free
from dnfsim.fitting.result import SQUARES, Fit, paths_with
from dnfsim.fitting.search.minimise import SearchResult, Settings
from dnfsim.fitting.search.objective import Objective, losses
from dnfsim.fitting.uncertainty.standard_errors import NO_EFFECT, ON_BOUND, TOO_FEW, covariance, simulation_variance


def report(found: SearchResult, settings: Settings) -> Fit:
    """Everything that is said of a solution."""
    posterior, best, *_ = found.solution
    objective, space = posterior.objective, posterior.objective.space
    matrix, remarks, parameters = _errors(found, settings.errors)
    errors = np.sqrt(np.diag(matrix)) * space.scale
    values = space.origin + space.scale * best.place
    means = {
        s.path: v.mean(0) if s.levels else v for s, v in zip(space.slots, space.split(values).values(), strict=True)
    }
    its = {
        path.removeprefix(LIKELIHOOD): means.pop(path)
        for path in list(means)
        if objective.data and path.startswith(LIKELIHOOD)
    }
    bounds = {
        name: space.origin + space.scale * own
        for name, own in (("lower bound", space.low), ("upper bound", space.high))
    }
    recorded: dict[str, Any] = dataclasses.asdict(settings) | {
        "loss": "loss",
        "free": {path: _plain(own) for path, own in objective.free.items()},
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
    if objective.data is not None:
        likelihood = paths.replace(objective.data.design.likelihood, its)
        scores, recorded = _scores(found, likelihood), recorded | _provenance(objective, likelihood)
    spreads = {}
    for slot in (slot for slot in space.slots if slot.path in posterior.spreads):
        scale, count = space.scale[slot.first], len(values[slot.places])
        spreads[slot.path] = spread = float(posterior.spreads[slot.path] * scale)
        error = np.sqrt(spread**2 / count + matrix[slot.places, slot.places].mean() * scale**2)
        mean = f"{values[slot.places].mean():.4g}" + f" +- {error:.3g}" * bool(np.isfinite(error))
        scores["notes"].append(f"Over each {slot.by}, {slot.path} has the mean {mean} and the SD {spread:.3g}.")
    return Fit(
        model=paths.replace(objective.model, means),
        estimates=space.labelled(values),
        standard_errors=space.labelled(errors),
        parameters=parameters + objective.squares,
        spreads=spreads,
        converged=bool(found.converged),
        blocked=found.blocked,
        left_out=objective.data.left_out if objective.data else {},
        history=np.array(found.search.history),
        settings=recorded,
        columns={"parameter": space.names(), "estimate": values, "standard_error": errors, "remark": remarks} | bounds,
        solution=found.solution,
        **scores,
        **paths_with(remarks, [slot.path for slot in space.slots for _ in range(int(np.prod(slot.shape)))]),
    )


def _errors(found: SearchResult, wanted: bool) -> tuple[np.ndarray, list[str], float]:
    """The coordinates' covariance, their remarks, and the number of parameters."""
    (posterior, best, _, noisy), known = found.solution, found.information
    objective, space = posterior.objective, posterior.objective.space
    near = 1e-6 * np.isfinite(space.high - space.low)
    on_bound = (best.place <= space.low + near) | (best.place >= space.high - near)
    remarks = np.select([~found.search.has_mattered, on_bound], [NO_EFFECT, ON_BOUND], "").tolist()
    matrix, parameters = np.full((len(remarks),) * 2, np.nan), float(found.search.has_mattered.sum())
    if known is None:
        return matrix, remarks, parameters
    curvature = known.matrix + posterior.curvature(best.place)
    if posterior.is_penalised:
        parameters = float(np.trace(np.linalg.pinv(curvature, hermitian=True) @ known.matrix))
    if objective.squares and objective.count - parameters < 1:
        return matrix, [remark or TOO_FEW for remark in remarks], parameters
    if wanted and found.converged:
        noise = simulation_variance(objective, best.place, known.variance) if noisy else np.zeros_like(curvature)
        matrix, remarks = covariance(curvature, noise, remarks, space.names(), space.high - space.low)
    return matrix, remarks, parameters


def _scores(found: SearchResult, likelihood: Any) -> dict[str, Any]:
    posterior, best, _, noisy = found.solution
    objective, data = posterior.objective, posterior.objective.responses

    def loss(predictions: Any) -> float:
        total = float(data.frequencies @ losses(objective.terms(best.place, predictions), objective.squares))
        return total / objective.count if objective.squares else total + data.constant

    own = objective.predict(best.place, objective.draws)
    fresh = objective.predict(best.place, objective.other_draws("report")) if noisy else own
    searched = loss(own)
    value = loss(fresh) if noisy else searched
    notes = likelihood.remarks(jax.tree.map(lambda values: values[data.cells], fresh), data.observed)
    if noisy:
        notes.append(
            f"That loss is from {len(objective.other_draws('report')) * data.design.repeats:,} fresh runs "
            f"of each condition. On the search's own, it is {searched:.7g}."
        )
    if objective.squares and (missing := int((~data.observed["present"]).sum())):
        notes.append(f"{missing} missing value(s) are left out.")
    surprise = objective.count / 2 * (np.log(2 * np.pi * max(value, 1e-300)) + 1) if objective.squares else value
    return {
        "loss": value,
        "search_loss": searched,
        "log_likelihood": -float(surprise),
        "observations": objective.count,
        "notes": notes,
    }


def _provenance(objective: Objective, likelihood: Any) -> dict[str, Any]:
    data, design = objective.responses, objective.responses.design
    stepper = design.batch.protocol.stepper
    return {
        "loss": SQUARES if objective.squares else "negative log likelihood",
        "likelihood": type(likelihood).__name__.lstrip("_"),
        "likelihood parameters": {
            path: np.asarray(entry.value).tolist() for path, entry in paths.entries(likelihood).items()
        },
        "columns": [*getattr(likelihood, "columns", list)(), *data.columns],
        "conditions": list(design.conditions),
        "duration": sum(protocol.steps * protocol.dt for protocol in design.batch.protocols),
        "dt": design.batch.protocol.dt,
        "solver": type(getattr(stepper, "solver", stepper)).__name__,
        "repeats": design.repeats,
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
    return {"low": float(free.low), "high": float(free.high), "by": free.by, "pooled": free.pooled, "prior": prior}
