"""The 14-segment capitals of Rumelhart & Siple (1974), as McClelland & Rumelhart (1981) used them."""

import numpy as np

SEGMENTS = {
    "a": "left lower",
    "b": "left upper",
    "c": "top",
    "d": "right upper",
    "e": "right lower",
    "f": "bottom",
    "g": "middle left",
    "h": "centre upper",
    "i": "middle right",
    "j": "centre lower",
    "k": "diagonal upper left",
    "l": "diagonal upper right",
    "m": "diagonal lower right",
    "n": "diagonal lower left",
}
_STROKES = """
    A abcdegi    B cdefhij    C abcf       D cdefhj     E abcfg      F abcg       G abcefi
    H abdegi     I cfhj       J adef       K abglm      L abf        M abdekl     N abdekm
    O abcdef     P abcdgi     Q abcdefm    R abcdgim    S bcefgi     T chj        U abdef
    V abln       W abdemn     X klmn       Y jkl        Z cfln
"""
FONT = dict(zip(_STROKES.split()[::2], _STROKES.split()[1::2], strict=True))
"""The segments that each letter has."""

_ALL = "".join(SEGMENTS)
_PRESENT_AND_ABSENT = {letter: (own, set(_ALL) - set(own)) for letter, own in FONT.items()} | {
    "_": ("", set()),
    "#": ("abcdefklmn", set("ghij")),
    "*": ("abgm", set("efjkn")),
}
DETECTORS = {
    character: np.array([[segment in absent, segment in present] for segment in _ALL], dtype=float)
    for character, (present, absent) in _PRESENT_AND_ABSENT.items()
}
"""For each letter and segment, whether it is seen to be absent and to be present.

`_` is a blank, `#` the mask of an O over an X, and `*` a letter that could be K or R.
"""
