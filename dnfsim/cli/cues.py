"""`dnfsim cues`: from a table to the listener's scores."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from dnfsim.cli.arguments import changes, pair
from dnfsim.cli.command import Report
from dnfsim.core.errors import DataError
from dnfsim.engine.backends import Choice
from dnfsim.io.cells import Table
from dnfsim.io.tables import read_table
from dnfsim.models.cues.baselines import cue_baselines
from dnfsim.models.cues.categorisation import Categorisation
from dnfsim.models.cues.listener import Identify, Listener
from dnfsim.models.cues.tokens import Tokens

_SCORES = {
    "accuracy": "accuracy through the fields",
    "accuracy_probabilistic": "  as a share of the output",
    "arithmetic_accuracy": "  with exact shifts instead",
    "talker_identification": "talker identified",
}
_COUNTS = {
    "n_missing": "missing cue values among the test tokens, which made no peak",
    "n_out_of_range": "test values beyond the fields' range, heard at its edge",
    "n_without_peak": "test values that made no peak in the normalised field",
    "n_unknown_talker": "test tokens of talkers not heard in training, given no adjustment",
    "n_unknown_category": "test tokens of categories not heard in training, scored as wrong",
    "n_train_out_of_range": "training values beyond the fields' range, held at its edge",
    "n_shifts_out_of_range": "talker shifts beyond the fields' range, held at its edge",
}


def run_cues(
    table: str,
    category: str,
    talker: str,
    context: str | None,
    cues: Sequence[str],
    log: bool,
    missing: float | None,
    test_where: Sequence[str],
    compensate: str,
    identify: Identify,
    memory: Any,
    baselines: bool,
    settings: Sequence[str],
    seed: int,
    backend: Choice,
) -> Report:
    """Train on some of a table's tokens and score the others."""
    named = [name for name in ",".join(cues).split(",") if name.strip()] if cues else None
    where = [pair("--test-where", each, "repetition=2") for each in test_where]
    new_values = changes(settings)
    split_by = [column for column, _ in where]
    rows = read_table(table, [category, talker, *filter(None, [context]), *(named or ()), *split_by])
    tokens = Tokens.from_table(
        rows, category=category, talker=talker, context=context, cues=named, exclude=split_by, log=log, missing=missing
    )
    is_test = _chosen(rows, where) if where else tokens.held_out_third(seed)
    if is_test.all() or not is_test.any():
        raise DataError(f"That leaves {(~is_test).sum()} training and {is_test.sum()} test tokens; both are needed.")
    listener = Listener.train(
        tokens[~is_test], compensate=compensate == "talker", memory=memory, values=new_values, backend=backend
    )
    responses = listener.hear(tokens[is_test], identify=identify, seed=seed, backend=backend)

    data: dict[str, Any] = {
        "n_train": int((~is_test).sum()),
        "n_test": int(is_test.sum()),
        **scores(responses),
        "cues": list(tokens.cues),
        "n_missing": int(responses.missing.sum()),
        "n_out_of_range": int(responses.out_of_range.sum()),
        "n_without_peak": int((np.isnan(responses.compensated) & ~responses.missing).sum()),
        "n_unknown_talker": int((responses.talker < 0).sum()),
        "n_unknown_category": int((responses.category < 0).sum()),
        "n_train_out_of_range": int(listener.out_of_range(tokens[~is_test]).sum()),
        "n_shifts_out_of_range": listener.shifts_out_of_range,
        **responses.backend.record(),
    }
    if baselines:
        data["baselines"] = cue_baselines(tokens[~is_test], tokens[is_test]).to_dict("index")
    lines = [
        f"{data['n_train']} training and {data['n_test']} test tokens; {len(listener.talkers)} known talkers, "
        f"{len(listener.categories)} categories",
        f"cues{' (log scale)' if log else ''}: {', '.join(tokens.cues)}",
        *(f"{words:30}{data[key]:.3f}" for key, words in _SCORES.items()),
        *(f"{name:30}{own['accuracy']:.3f}" for name, own in data.get("baselines", {}).items()),
        *(f"{words}: {data[key]}" for key, words in _COUNTS.items() if data[key]),
    ]
    return data, "\n".join(lines)


def scores(responses: Categorisation) -> dict[str, float]:
    """The four scores, under their names in the JSON output."""
    return {key: getattr(responses, key) for key in _SCORES}


def _chosen(table: Table, where: Sequence[tuple[str, str]]) -> np.ndarray:
    """The rows that have one of the values given for each column."""
    by_column: dict[str, Any] = {}
    for column, value in where:
        by_column[table.name(column)] = by_column.get(table.name(column), False) | table.rows_with(column, value)
    return np.all(list(by_column.values()), axis=0)
