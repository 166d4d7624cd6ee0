"""Tokens of speech: cue values with a category and a talker."""

import dataclasses
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from dnfsim.core.errors import DataError
from dnfsim.io.tables import as_table


@dataclasses.dataclass(frozen=True)
class Tokens:
    """Tokens in the order in which they are heard. `tokens[mask]` selects some.

    Attributes:
        values: By token and cue; NaN where a cue is missing.
        categories: Each token's category.
        talkers: Each token's talker.
        cues: The cues' names.
        contexts: Each token's second context, such as the vowel after a consonant, if there is one.
    """

    values: np.ndarray
    categories: np.ndarray
    talkers: np.ndarray
    cues: tuple[str, ...]
    contexts: np.ndarray | None = None

    @classmethod
    def from_table(
        cls,
        table: Any,
        *,
        category: str,
        talker: str,
        context: str | None = None,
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
            cues: The columns of cues. By default, every other numeric column that is not in `exclude`.
            exclude: Columns that are no cues.
            log: Take the logarithm of every cue.
            missing: A number that stands for "not measured", such as 0.
        """
        cues = [cues] if isinstance(cues, str) else cues
        table = as_table(table, [*filter(None, [category, talker, context]), *(() if cues is None else cues), *exclude])
        roles = [table.name(role) for role in (category, talker, context) if role is not None]
        if cues is None:
            others = {*roles, *map(table.name, exclude)}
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
        return cls(values, table.labels(category), table.labels(talker), tuple(names), contexts)

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, rows: Any) -> "Tokens":
        rows = rows if isinstance(rows, slice) else np.atleast_1d(rows)
        contexts = None if self.contexts is None else self.contexts[rows]
        return Tokens(self.values[rows], self.categories[rows], self.talkers[rows], self.cues, contexts)

    def held_out_third(self, seed: int = 0) -> np.ndarray:
        """A mask that selects a random third of each category, and as nearly a third of each talker's share of it."""
        rng = np.random.default_rng(seed)
        category, talker = pd.factorize(self.categories)[0], pd.factorize(self.talkers)[0]
        cell = pd.factorize(category * (talker.max() + 1) + talker)[0]
        order = np.lexsort((rng.permutation(len(self)), rng.permutation(cell.max() + 1)[cell], category))
        return np.isin(np.arange(len(self)), order[2::3])
