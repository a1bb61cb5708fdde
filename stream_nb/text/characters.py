"""What the tokeniser knows of each Unicode character: its class and its folded form.

The table is filled a page at a time, as text needs it: all of Unicode would take half a second.
"""

import sys
import unicodedata
from typing import Final

import numpy as np

# A cell holds the folded code point above CLASS_BITS bits of class. Zero means not filled yet.
CLASS_BITS: Final = 8
CLASS_MASK: Final = (1 << CLASS_BITS) - 1
PAGE: Final = 256

SPACE: Final = 1
NEWLINE: Final = 2
STOP: Final = 3
PUNCTUATION: Final = 4
SYMBOL: Final = 5  # An emoji or a currency sign: a token by itself.
SYLLABLE: Final = 6  # A letter of a script that is written without spaces.
INVISIBLE: Final = 7  # Soft hyphens, joiners, variation selectors: as if absent.
MARK: Final = 8
LOWER: Final = 9  # Also the letters of scripts without case.
UPPER: Final = 10
NUMERAL: Final = 11

_UNSPACED = (
    *("CJK", "IDEOGRAPHIC", "HIRAGANA", "KATAKANA", "HALFWIDTH KATAKANA", "BOPOMOFO", "YI "),
    *("THAI", "LAO", "KHMER", "MYANMAR", "TAI ", "NEW TAI", "JAVANESE", "BALINESE"),
)

TABLE: Final = np.zeros(sys.maxunicode + 1, np.uint32)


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


def learn_characters(text: str) -> None:
    """Fill the pages that a text needs."""
    for start in {ord(char) // PAGE * PAGE for char in set(text)}:
        if not TABLE[start]:
            chars = map(chr, range(start, start + PAGE))
            TABLE[start : start + PAGE] = [
                ord(_fold(char)) << CLASS_BITS | _classify(char) for char in chars
            ]


learn_characters("a")
