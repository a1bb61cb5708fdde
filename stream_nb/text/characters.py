"""What the tokeniser knows of each Unicode character: its class and its folded form.

The table is filled a page at a time, as text needs it: all of Unicode would take half a second.
"""

import sys
import unicodedata
from typing import Final

import numpy as np

from stream_nb.text.flags import (
    AFTER_PUNCTUATION,
    AFTER_SPACE,
    DIGIT,
    INNER_CAPITAL,
    LETTER,
    LINE_START,
    SENTENCE_START,
    UNSPACED,
)

# A cell holds, from the top, the folded code point, the flags that the character gives to the token
# that it is in or before, and its class. Zero means not filled yet.
FOLD_SHIFT: Final = 32
FLAGS_SHIFT: Final = 8
CLASS_MASK: Final = (1 << FLAGS_SHIFT) - 1
PAGE: Final = 256

SPACE: Final = 1
NEWLINE: Final = 2
STOP: Final = 3
PUNCTUATION: Final = 4
INVISIBLE: Final = 5  # Soft hyphens, joiners, variation selectors: as if absent.
SYMBOL: Final = 6  # An emoji or a currency sign: a token by itself.
SYLLABLE: Final = 7  # A letter of a script that is written without spaces.
MARK: Final = 8
LOWER: Final = 9  # Also the letters of scripts without case.
UPPER: Final = 10
NUMERAL: Final = 11

_FLAGS: Final = {
    SPACE: AFTER_SPACE,
    NEWLINE: LINE_START | SENTENCE_START | AFTER_SPACE,
    STOP: SENTENCE_START | AFTER_PUNCTUATION,
    PUNCTUATION: AFTER_PUNCTUATION,
    SYLLABLE: UNSPACED | LETTER,
    LOWER: LETTER,
    UPPER: LETTER | INNER_CAPITAL,
    NUMERAL: DIGIT,
}

_UNSPACED = (
    *("CJK", "IDEOGRAPHIC", "HIRAGANA", "KATAKANA", "HALFWIDTH KATAKANA", "BOPOMOFO", "YI "),
    *("THAI", "LAO", "KHMER", "MYANMAR", "TAI ", "NEW TAI", "JAVANESE", "BALINESE"),
)

TABLE: Final = np.zeros(sys.maxunicode + 1, np.int64)


def _classify(char: str) -> int:
    category, name = unicodedata.category(char), unicodedata.name(char, "")
    if char in "\n\r\x85\u2028\u2029":
        return NEWLINE
    if char.isspace() or category == "Cc" or char == "\u200b":
        return SPACE
    if char in ".!?。！？।॥؟۔":
        return STOP
    if category == "Cf" or name.startswith("VARIATION SELECTOR") or name == "ARABIC TATWEEL":
        return INVISIBLE
    if category == "Nd":
        return NUMERAL
    if category[0] == "M":
        return MARK
    if category[0] == "L" or category == "Nl":
        return SYLLABLE if name.startswith(_UNSPACED) else UPPER if char.isupper() else LOWER
    return SYMBOL if category in ("So", "Sc") else PUNCTUATION


def _fold(char: str) -> str:
    """One form for all cases and widths of a character, and for all scripts' digits."""
    if char.isdecimal():
        return str(int(char))
    if char in "\u2010\u2011":
        return "-"
    plain = unicodedata.normalize("NFKC", char)
    plain = plain if len(plain) == 1 else char
    folded = plain.casefold()
    return folded if len(folded) == 1 else plain.lower()[0]


def _cell(char: str) -> int:
    kind = _classify(char)
    return ord(_fold(char)) << FOLD_SHIFT | _FLAGS.get(kind, 0) << FLAGS_SHIFT | kind


def learn_characters(text: str) -> None:
    """Fill the pages that a text needs."""
    points = np.frombuffer(text.encode("utf-32-le"), np.uint32)
    for start in set((points[TABLE[points] == 0] // PAGE * PAGE).tolist()):
        TABLE[start : start + PAGE] = [_cell(chr(at)) for at in range(start, start + PAGE)]


learn_characters("a")
