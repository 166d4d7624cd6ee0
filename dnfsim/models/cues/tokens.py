"""Tokens of speech: cue values with a category and a talker."""

import dataclasses
import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from dnfsim.core.errors import DataError, DnfsimWarning, suggestion
from dnfsim.io.cells import Table, column_key
from dnfsim.io.tables import as_table

_WILD = 5  # times the range of the middle 96% of a cue's values: 20 standard deviations, if they are normal


@dataclasses.dataclass(frozen=True)
class Tokens:
    """Tokens in the order in which they are heard. `tokens[mask]` selects some.

    Attributes:
        values: By token and cue; NaN where a cue is missing.
        categories: Each token's category.
        talkers: Each token's talker.
        cues: The cues' names.
        contexts: Each token's second context, such as the vowel after a consonant, if there is one.
        listeners: The share of listeners who heard each token as its category, if that is known.
        log: Whether the values are logarithms.
    """

    values: np.ndarray
    categories: np.ndarray
    talkers: np.ndarray
    cues: tuple[str, ...]
    contexts: np.ndarray | None = None
    listeners: np.ndarray | None = None
    log: bool = False

    @classmethod
    def from_table(
        cls,
        table: Any,
        *,
        category: str,
        talker: str,
        context: str | None = None,
        listeners: str | None = None,
        cues: Sequence[str] | None = None,
        exclude: Sequence[str] = (),
        log: bool = False,
        missing: float | None = None,
    ) -> "Tokens":
        """Tokens from a table with a row for each.

        Args:
            table: A file, a pandas table, or one from `read_table`.
            category: The column of categories.
            talker: The column of talkers.
            context: The column of a second context to compensate for.
            listeners: The column of listeners' accuracy on each token, as a proportion or in percent. By default, if
                every category has a column of its own name, those hold how many listeners gave that response.
            cues: The columns of cues. By default, every other numeric column that is not in `exclude`.
            exclude: Columns that are no cues.
            log: Take the logarithm of every cue.
            missing: A number that stands for "not measured", such as 0.
        """
        cues = [cues] if isinstance(cues, str) else cues
        roles = [role for role in (category, talker, context, listeners) if role is not None]
        table = as_table(table, [*roles, *(() if cues is None else cues), *exclude])
        roles, categories = list(map(table.name, roles)), table.labels(category)
        responses = _response_columns(table, categories, [*roles, *map(table.name, () if cues is None else cues)])
        if cues is None:
            others = {*roles, *map(table.name, exclude), *responses.values()}
            cues = [name for name in table.numeric_columns() if name not in others]
        names = [table.name(cue) for cue in cues]
        if not names:
            raise DataError(f"{table.source} has no column of numbers to use as a cue.")
        if twice := [name for name in roles + names if (roles + names).count(name) > 1]:
            raise DataError(f"The column {twice[0]!r} is used twice. Each has one role.")
        values = np.stack([table.numbers(name) for name in names], axis=1)
        if missing is not None:
            values[values == missing] = np.nan
        if log:
            for row, cue in np.argwhere(values <= 0)[:1]:
                raise DataError(
                    f"{table.where(names[cue], row)}: {values[row, cue]:g} has no logarithm. Leave that cue "
                    f"out, use no log scale, or declare it a missing value (--missing {values[row, cue]:g})."
                )
            values = np.log(values)
        contexts = None if context is None else table.labels(context)
        right = _counted(table, responses, categories) if listeners is None else _share_right(table, listeners)
        return cls(values, categories, table.labels(talker), tuple(names), contexts, right, log)

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, rows: Any) -> "Tokens":
        rows = rows if isinstance(rows, slice) else np.atleast_1d(rows)
        contexts, listeners = (None if own is None else own[rows] for own in (self.contexts, self.listeners))
        labels = self.categories[rows], self.talkers[rows]
        return Tokens(self.values[rows], *labels, self.cues, contexts, listeners, self.log)

    def column(self, cue: str) -> int:
        """A cue's place in `values`, by its name in any letter case."""
        found = [i for i, name in enumerate(self.cues) if column_key(name) == column_key(cue)]
        if not found:
            raise DataError(f"There is no cue {cue!r}. {suggestion(cue, self.cues)}")
        return self.cues.index(cue) if cue in self.cues else found[0]

    def of_categories(self, names: Sequence[Any]) -> list[np.ndarray]:
        """A mask of the tokens of each of some categories, which must have tokens."""
        masks = [self.categories == name for name in names]
        for name in (name for name, mask in zip(names, masks, strict=True) if not mask.any()):
            hint = suggestion(str(name), map(str, pd.unique(self.categories)))
            raise DataError(f"None of the tokens that were heard is of the category {name!r}. {hint}")
        return masks

    def centre_and_scale(self) -> tuple[np.ndarray, np.ndarray]:
        """Each cue's mean and standard deviation, which is 1 for one that never varies. Wild values are left out."""
        for cue in np.flatnonzero(np.isnan(self.values).all(0))[:1]:
            raise DataError(f"The cue {self.cues[cue]!r} has no value in any training token. Leave it out.")
        low = np.nanquantile(self.values, 0.02, axis=0, method="higher")
        high = np.nanquantile(self.values, 0.98, axis=0, method="lower")
        is_wild = (abs(self.values - (low + high) / 2) > _WILD * (high - low)) & (high > low)
        values = np.where(is_wild, np.nan, self.values)
        return np.nanmean(values, 0), np.where(np.nanmax(values, 0) > np.nanmin(values, 0), np.nanstd(values, 0), 1.0)

    def held_out_third(self, seed: int = 0) -> np.ndarray:
        """A mask that selects a random third of each category, and as nearly a third of each talker's share of it."""
        rng = np.random.default_rng(seed)
        category, talker = pd.factorize(self.categories)[0], pd.factorize(self.talkers)[0]
        cell = pd.factorize(category * (talker.max() + 1) + talker)[0]
        order = np.lexsort((rng.permutation(len(self)), rng.permutation(cell.max() + 1)[cell], category))
        return np.isin(np.arange(len(self)), order[2::3])


def _response_columns(table: Table, categories: np.ndarray, taken: Sequence[str]) -> dict[str, str]:
    """The numeric columns that are named after categories, by category, if most categories have one."""
    names = pd.unique(categories)
    columns = {table.name(name): name for name in names if table.has(name)}
    free = {*table.numeric_columns()} - {*taken} if columns else set()
    found = {name: column for column, name in columns.items() if column in free}
    return found if len(found) > len(names) / 2 else {}


def _counted(table: Table, columns: Mapping[str, str], categories: np.ndarray) -> np.ndarray | None:
    """The share of the counts that is each token's own category's. Without all the columns it is not known."""
    if not columns:
        return None
    if lacking := [name for name in pd.unique(categories) if name not in columns]:
        cause = f"No column counts the response {lacking[0]!r}, as others do theirs"
        warnings.warn(f"{cause}, so listeners' accuracy is not known.", DnfsimWarning, stacklevel=3)
        return None
    counts = np.nan_to_num(np.stack([table.numbers(name) for name in columns.values()], axis=1))
    totals, own = counts.sum(1), pd.Index(list(columns)).get_indexer(pd.Index(categories))
    return counts[np.arange(len(counts)), own] / np.where(totals > 0, totals, np.nan)


def _share_right(table: Table, column: str) -> np.ndarray:
    values = table.numbers(column)
    whole = 100 if (values > 50).any() else 1
    for row in np.flatnonzero((values < 0) | (values > whole))[:1]:
        raise DataError(
            f"{table.where(column, row)}: {values[row]:g} is no accuracy from 0 to {whole}. If the column counts "
            "listeners, divide it by their number."
        )
    return values / whole
