"""`dnfsim sweep`."""

import math
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from dnfsim.cli.arguments import classes_in, model_from, numbers, output_path, pair, require_cells, tables_in
from dnfsim.cli.command import Report
from dnfsim.core.errors import DnfsimError
from dnfsim.io import results
from dnfsim.sweeping.designs import Paired, latin_hypercube, sobol
from dnfsim.sweeping.grid import sweep
from dnfsim.sweeping.regimes import regime_map

_SAMPLERS = {"sobol": sobol, "latin": latin_hypercube}
_PIECE = 2**16


def sweep_model(
    model: str,
    classes: Sequence[str],
    presets: Sequence[str],
    changeable_only: bool,
    steps: int,
    settings: Sequence[str],
    vary: Sequence[str],
    design: str,
    points: int | None,
    measure: Sequence[str],
    sensitivity: Sequence[str],
    regime: str | None,
    inputs: Sequence[str],
    hysteresis: str | None,
    out: Path,
    plot: Path | None,
    seed: int,
    **options: Any,
) -> Report:
    """Sweep, and write the measures."""
    suffix = output_path(out, (".csv", ".nc", ".zarr"), model, *tables_in(settings)).suffix.lower()
    if bool(measure) == bool(regime) or (regime and (sensitivity or hysteresis)) or (inputs and not regime):
        raise DnfsimError("Give --measure, such as max:u, or else --regime with any --input.")
    grid = _design(vary, design, points, seed)
    loaded = model_from(model, classes_in(classes), presets, changeable_only, settings)
    if plot and output_path(plot, (".png",), model) and (len(grid) + bool(hysteresis) != 2 or isinstance(grid, Paired)):
        raise DnfsimError("--plot draws a map of a grid with two --vary, or the curves of one with --hysteresis.")
    if suffix == ".csv":
        require_cells(loaded, measure)
    if plot and measure and loaded.signals().get(measure[0].removeprefix("-")):
        raise DnfsimError(f"--plot draws the first measure, which must be one number. Put 'max:{measure[0]}' first.")

    duration = steps * (loaded.clock()[1] if options["dt"] is None else options["dt"])
    options |= {"seed": seed, "store": out if suffix == ".zarr" else None}
    if regime:
        data = regime_map(loaded, grid, duration, regime, inputs=inputs or None, **options)
    else:
        data = sweep(
            loaded, grid, duration, measure=list(measure), sensitivities=sensitivity, hysteresis=hysteresis, **options
        )
    data = data[[*dict.fromkeys([*(measure or ["regime"]), *(n for n in data.data_vars if n != "status")]), "status"]]
    if suffix == ".csv":
        results.write_csv((_table(piece, list(grid)) for piece in _pieces(data)), out)
    elif suffix == ".nc":
        results.write_netcdf(data, out)
    if plot:
        from dnfsim.plot.overview import sweep_figure

        results.write_png(sweep_figure(data[measure[0] if measure else "regime"]), plot)
    runs, failed = data["status"].size, sum(int((piece["status"] != "ok").sum()) for piece in _pieces(data))
    report = {"out": str(out), "runs": runs, "failed": failed, **data.attrs}
    return report, f"{runs} runs, of which {failed} failed. Wrote {out}."


def _design(vary: Sequence[str], design: str, points: int | None, seed: int) -> Mapping[str, Any]:
    texts = [pair("--vary", each, "u.tau=5:20:4") for each in vary]
    for path in (path for path, _ in texts if [p for p, _ in texts].count(path) > 1):
        raise DnfsimError(f"--vary names {path} twice. Name it once.")
    if (design in _SAMPLERS) != (points is not None):
        raise DnfsimError("--points goes with --design sobol or latin. Give both or neither.")
    if points is not None:
        bounds: Any = {path: numbers(f"--vary {path}", text, ":") for path, text in texts}
        for path in (path for path, own in bounds.items() if len(own) != 2):
            raise DnfsimError(f"--design {design} takes only bounds. Write --vary {path}=LO:HI, with no COUNT.")
        return _SAMPLERS[design](bounds, points, seed)
    lists = {path: _values(path, text) for path, text in texts}
    return Paired(lists) if design == "paired" else lists


def _values(path: str, text: str) -> np.ndarray:
    if ":" not in text:
        return np.array(numbers(f"--vary {path}", text, ","))
    parts = numbers(f"--vary {path}", text, ":")
    if len(parts) != 3 or not all(map(math.isfinite, parts)) or not (parts[2].is_integer() and 0 < parts[2] <= 1e8):
        raise DnfsimError(f"--vary {path} got {text!r}. Write LO:HI:COUNT, with a whole COUNT from 1 to 1e8.")
    return np.linspace(parts[0], parts[1], int(parts[2]))


def _pieces(data: xr.Dataset, depth: int = 0) -> Iterator[xr.Dataset]:
    """The runs in order, few enough at a time for memory not to grow with their number."""
    status = data["status"]
    if status.size <= _PIECE:
        yield data
        return
    step = max(_PIECE * status.shape[depth] // status.size, 1)
    for first in range(0, status.shape[depth], step):
        yield from _pieces(data.isel({status.dims[depth]: slice(first, first + step)}), depth + 1)


def _table(data: xr.Dataset, paths: Sequence[str]) -> pd.DataFrame:
    table = data.to_dataframe(list(data["status"].dims)).reset_index()
    return table[[*paths, *(name for name in ("direction", "repeat") if name in data.dims), *data.data_vars]]
