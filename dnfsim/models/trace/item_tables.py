"""Which words a table of items holds, and in which roles."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from dnfsim.core.errors import DataError, advice
from dnfsim.datasets.english import dictionary
from dnfsim.io.cells import Table

_ROLE = re.compile(r"(?:compet(?:itor|ition)?|cohort|rhyme|unrelated|distract(?:[oe]r)?|foil)s?", re.IGNORECASE)
_PART = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_NEUTRAL = re.compile(r"words?|items?|names?|labels?|onset|offset|semantic|phonological|visual|[a-h]")
_ABOUT = re.compile(
    r"types?|kind|class|category|cond(ition)?|pos(ition)?|loc(ation)?|side|quadrant|place|aoi|roi|[xy]|"
    r"images?|img|pic(ture)?s?|file(name)?|path|audio|sound|wav|id|code|is|has|present|freq(uency)?|len(gth)?|"
    r"pron(unciation)?|ipa|phonemes|transcription|gloss|translation|gender|colou?r|notes?|comments?|overlap"
)
_NO_WORDS = re.compile(rf"yes|no|true|false|[yn]|.*\.\w{{3,4}}|{_ROLE.pattern}")
_PLACEHOLDERS = {"", "na", "n/a", "#n/a", "nan", "-", "--", ".", "?"}


class Item(NamedTuple):
    """One row of the table. The target is the first of `words`, and `roles` are the columns that they came from."""

    condition: str
    words: list[str]
    roles: list[str]


def competitor_columns(table: Table, named: Sequence[str]) -> list[str]:
    """Those that were named, or else those that hold competitors, and not something about them."""
    numeric = table.numeric_columns()
    likely = (name for name in table.header if _ROLE.search(name) and name not in numeric and _has_words(table, name))
    return [table.name(name) for name in named or likely]


def _has_words(table: Table, column: str) -> bool:
    cells = [cell.casefold() for cell in table.text(column) if cell.casefold() not in _PLACEHOLDERS]
    parts = [part.lower() for part in _PART.findall(_ROLE.sub(" ", column))]
    unknown = [part for part in parts if not _NEUTRAL.fullmatch(part)]
    if any(map(_ABOUT.fullmatch, unknown)) or (len(cells) > 1 and all(map(_NO_WORDS.fullmatch, cells))):
        return False
    if unknown and (len(set(cells)) <= len(cells) / 2 or table.has(_ROLE.sub("target", column))):
        how = advice("with competitors=", "with --competitors")
        raise DataError(
            f"{table.source}: {column!r} may hold words, or describe them. Name the columns of words {how}."
        )
    return True


def read_items(table: Table, competitors: Sequence[str] = ()) -> list[Item]:
    """The rows of a table of items. See `run_items`."""
    items, columns = [], competitor_columns(table, competitors)
    for row, target in enumerate(table.labels("target")):
        words, roles = [target], ["target"]
        for column in columns:
            # Only a column for several words is split at spaces, so that "ice cream" elsewhere is one name.
            cell, marks = table.text(column)[row], r"[\s,;|]" if column.lower().endswith("s") else "[,;|]"
            listed = [word for word in map(str.strip, re.split(marks, cell)) if _is_word(word.casefold(), target)]
            words, roles = words + listed, roles + [column.lower().replace("competitors", "competitor")] * len(listed)
        items.append(Item(table.text("condition")[row] if table.has("condition") else "", words, roles))
    return items


def _is_word(cell: str, target: str) -> bool:
    """`none` is a word beside "sun", with which it rhymes, and `null` beside "nut". Elsewhere they mark a gap."""
    if cell not in ("none", "null"):
        return cell not in _PLACEHOLDERS
    own, other = (dictionary().get(word, ((),))[0] for word in (cell, target.casefold()))
    return own[:2] == other[:2] or own[-2:] == other[-2:]
