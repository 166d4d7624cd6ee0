"""`dnfsim cues`: from a table to the listener's scores."""

import dataclasses
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from dnfsim.cli.arguments import changes, output_path, pair, tables_in
from dnfsim.cli.command import Report
from dnfsim.core.errors import DataError, DnfsimError
from dnfsim.engine.backends import Choice
from dnfsim.io import results
from dnfsim.io.cells import Table, clean
from dnfsim.io.tables import read_table
from dnfsim.models.cues.baselines import cue_baselines
from dnfsim.models.cues.categorisation import Categorisation
from dnfsim.models.cues.listener import Identify, Listener, Memory
from dnfsim.models.cues.shifts import Rule
from dnfsim.models.cues.tokens import Tokens

_SCORES = {
    "accuracy": "accuracy through the fields",
    "accuracy_probabilistic": "  as a share of the output",
    "arithmetic_accuracy": "  with exact shifts instead",
    "talker_identification": "talker identified",
}
_OF_TALKERS = ("talker", "talker_heard", "talker_share")
_ERRORS = {"rmse": "RMSE to listeners", "rmse_probabilistic": "  as a share of the output"}
_COUNTS = {
    "n_missing": "missing cue values among the test tokens, which made no peak",
    "n_out_of_range": "test values beyond the fields' range, heard at its edge",
    "n_without_peak": "test values that made no peak in the normalised field",
    "n_unknown_talker": "test tokens of talkers not heard in training",
    "n_unknown_category": "test tokens of categories not heard in training, scored as wrong",
    "n_train_out_of_range": "training values beyond the fields' range, held at its edge",
    "n_shifts_out_of_range": "talker shifts beyond the fields' range, held at its edge",
}


def run_cues(
    table: str,
    category: str,
    talker: str,
    group: str | None,
    context: str | None,
    listeners: str | None,
    cues: Sequence[str],
    log: bool,
    missing: float | None,
    test_where: Sequence[str],
    compensate: str,
    uncompensated: Sequence[str],
    identify: Identify,
    block: str | None,
    rule: Rule,
    memory: Memory,
    noise: float,
    baselines: bool,
    out: Path | None,
    plot: Path | None,
    show: str | None,
    settings: Sequence[str],
    seed: int,
    backend: Choice,
) -> Report:
    """Train on some of a table's tokens and score the others."""
    out = out and output_path(out, (".csv",), table, *tables_in(settings))
    plot = plot and output_path(plot, (".png",), table)
    where, new_values = [pair("--test-where", each, "repetition=2") for each in test_where], changes(settings)
    no_cues = [*(column for column, _ in where), *filter(None, [group, block])]
    rows = read_table(table, [category, talker, *filter(None, [context, listeners]), *_names(cues), *no_cues])
    roles: dict[str, Any] = {"category": category, "talker": talker, "context": context, "listeners": listeners}
    tokens = Tokens.from_table(
        rows, **roles, cues=_names(cues) if cues else None, exclude=no_cues, log=log, missing=missing
    )
    if rows.name(category) in map(rows.name, filter(None, [group, block])):
        raise DataError(f"The column {rows.name(category)!r} has the answers, so it cannot be a group or a block.")
    is_test = _chosen(rows, where) if where else tokens.held_out_third(seed)
    if is_test.all() or not is_test.any():
        raise DataError(f"That leaves {(~is_test).sum()} training and {is_test.sum()} test tokens; both are needed.")
    if group:
        tokens = dataclasses.replace(tokens, talkers=rows.labels(group))
    train, test, tested = tokens[~is_test], tokens[is_test], rows.taking(is_test)
    shown, blocks = _shown(show, plot, test), tested.labels(block) if block else None

    listener = Listener.train(
        train,
        compensate=compensate == "talker",
        uncompensated=_names(uncompensated),
        rule=rule,
        memory=memory,
        noise=noise,
        values=new_values,
        seed=seed,
        backend=backend,
    )
    responses = listener.hear(test, identify=identify, blocks=blocks, seed=seed, backend=backend)
    data = _data(listener, train, responses)
    if baselines:
        data["baselines"] = cue_baselines(train, test, rule).to_dict("index")
    text = _text(data, responses, "group" if group else "talker")
    if out:
        found = responses.to_table()
        if group:
            found = found.rename(columns={name: name.replace("talker", "group") for name in _OF_TALKERS})
            found.insert(0, "talker", tested.labels(talker))
        results.write_csv(found.set_axis(tested.lines).reset_index(names="line"), out)
    if plot:
        from dnfsim.plot.cues import cue_histograms

        results.write_png(cue_histograms(responses, *shown), plot)
    written = {name: str(path) for name, path in (("out", out), ("plot", plot)) if path}
    return data | written, text + (f"\n\nWrote {' and '.join(written.values())}." if written else "")


def _names(lists: Sequence[str]) -> list[str]:
    return [clean(name) for name in ",".join(lists).split(",") if name.strip()]


def _shown(show: str | None, plot: Path | None, tokens: Tokens) -> tuple[str | None, list[str] | None]:
    """The cue and the categories of `--show`, checked before any work is done."""
    if show is None:
        return None, None
    if not plot:
        raise DnfsimError("--show says what --plot draws. Give --plot FILE.png too.")
    cue, _, categories = show.partition(":")
    tokens.column(cue)
    tokens.of_categories(_names([categories]))
    return clean(cue), _names([categories]) or None


def _data(listener: Listener, train: Tokens, responses: Categorisation) -> dict[str, Any]:
    by_category = responses.by_category()
    return {
        "n_train": len(train),
        "n_test": len(responses.tokens),
        **scores(responses),
        **responses.summary(),
        "by_category": by_category.astype(object).where(by_category.notna(), None).to_dict("index"),
        "cues": list(train.cues),
        "n_missing": int(responses.missing.sum()),
        "n_out_of_range": int(responses.out_of_range.sum()),
        "n_without_peak": int((np.isnan(responses.compensated) & ~responses.missing).sum()),
        "n_unknown_talker": int((responses.talker < 0).sum()),
        "n_unknown_category": int((responses.category < 0).sum()),
        "n_train_out_of_range": int(listener.out_of_range(train).sum()),
        "n_shifts_out_of_range": listener.shifts_out_of_range,
        **responses.backend.record(),
    }


def _text(data: dict[str, Any], responses: Categorisation, voice: str) -> str:
    def baseline(name: str, own: dict[str, float]) -> str:
        return f"{name:30}{own['accuracy']:.3f}" + (f"  (RMSE {own['rmse']:.3f})" if "rmse" in own else "")

    shown = _SCORES | _ERRORS
    if data["n_unknown_talker"] == data["n_test"]:
        del shown["talker_identification"]
    by_category = responses.by_category().rename(columns={"accuracy_probabilistic": "share"}).reset_index()
    lines = [
        f"{data['n_train']} training and {data['n_test']} test tokens; {len(responses.talkers)} known {voice}s, "
        f"{len(responses.categories)} categories",
        f"cues{' (log scale)' if responses.tokens.log else ''}: {', '.join(data['cues'])}",
        *(f"{words.replace('talker', voice):30}{data[key]:.3f}" for key, words in shown.items() if key in data),
        *(baseline(*each) for each in data.get("baselines", {}).items()),
        *(f"{words}: {data[key]}" for key, words in _COUNTS.items() if data[key]),
        "",
        by_category.to_string(index=False, float_format="{:.3f}".format, na_rep=""),
    ]
    return "\n".join(lines)


def scores(responses: Categorisation) -> dict[str, float]:
    """The four scores, under their names in the JSON output."""
    return {key: getattr(responses, key) for key in _SCORES}


def _chosen(table: Table, where: Sequence[tuple[str, str]]) -> np.ndarray:
    """The rows that have one of the values given for each column."""
    by_column: dict[str, Any] = {}
    for column, value in where:
        by_column[table.name(column)] = by_column.get(table.name(column), False) | table.rows_with(column, value)
    return np.all(list(by_column.values()), axis=0)
