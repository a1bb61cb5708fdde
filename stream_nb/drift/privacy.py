"""Decides whether a term may be named, from its spelling and from what stands around it.

The tokeniser cuts an address or a phone number into pieces that look harmless one by one, so a
term is refused if it overlaps anything that is private, a serial number, a date or muted.
"""

import re
import unicodedata
from collections.abc import Sequence
from functools import cache
from typing import Final

_NEARBY: Final = 40  # Characters that hold any phone number, card number or date.
_LANGUAGES: Final = "ar cs da de el en es fi fr he hi id it ja ko nl pl pt ru sv th tr uk zh"

# Anything in a run of characters without a space makes the whole run unfit.
_RUN: Final = re.compile(r"[^\s，。、；：！？]*")
_UNFIT_RUN: Final = re.compile(
    r"""
      \S[@＠]\S | :// | \bwww\.                          # an address
    | (?=[a-zA-Z_+/-]{0,15}[0-9])[a-zA-Z0-9_+/-]{21}     # a key, a token or a UUID
    | (?<!0x)(?<![0-9a-zA-Z])(?=[0-9]*[a-fA-F]+[0-9]+[a-fA-F])[0-9a-fA-F]{7}  # a hash
    | (?:[0-9]+[a-zA-Z]+){3} | (?:[a-zA-Z]+[0-9]+){3}    # letters and digits at random
    | (?:[A-Z]+[a-z]{1,2}){5}                            # cases at random
    """,
    re.VERBOSE,
)
_UNFIT_SPAN: Final = re.compile(
    r"""
      (?<![\d.])(?<!0[xX])(?!0[xX])\d(?:[ ().\u2010-\u2015/-]{0,2}\d){6,}  # phones, cards, dates
    | \b[A-Z]{2}\d\d(?:\ ?[A-Z0-9]{4}){3,}                # a bank account
    | \b\d{1,4}([./-])\d\d?\1\d{2,4}\b | \b\d\d?[/:]\d\d?  # a date or a time
    | \d\ ?[年月日号년월일] | \d(?:st|nd|rd|th|\ ?[ap]m)\b
    """,
    re.VERBOSE,
)
# In a field of its own, a number this long is as likely to be a product's.
_ORDER_NUMBER: Final = re.compile(r"(?<![\dxX])\d{6}|(?<![\w-])\d{5}|\#\ ?[\w-]*\d")


@cache
def _calendar_names() -> tuple[frozenset[str], frozenset[str]]:
    """The names of months and days in common languages: in full, and abbreviated."""
    from babel import Locale

    full: set[str] = set()
    short: set[str] = set()
    for locale in map(Locale, _LANGUAGES.split()):
        for table in (locale.months, locale.days):
            for context in ("format", "stand-alone"):
                full.update(map(_fold, table[context]["wide"].values()))
                short.update(_fold(n).rstrip(".") for n in table[context]["abbreviated"].values())
    return frozenset(full), frozenset(short)


def _fold(text: str) -> str:
    return unicodedata.normalize("NFKC", text).casefold()


def _is_date(term: str, nearby: str) -> bool:
    full, short = _calendar_names()
    words = {*re.split(r"[\d\s_-]+", _fold(term))}
    return bool(words & full or (words & short and re.search(r"\d", nearby)))


def _mute_pattern(muted: str) -> str:
    words = (re.escape(word).replace(r"\*", r"\S*") for word in _fold(muted).split())
    # Scripts without spaces have no word boundary to look for.
    edge = "[0-9a-z\u00c0-\u08ff]"
    return rf"(?<!{edge})" + r"\s+".join(words) + rf"(?!{edge})"


class Screen:
    """Refuses terms that no alert may name.

    >>> screen = Screen(mute=["beta*"])
    >>> screen.allows("my ", "FX-9000", " is dead"), screen.allows("ask ", "ada", "@example.com")
    (True, False)
    >>> screen.allows("", "Betamax", "")
    False
    """

    def __init__(self, mute: Sequence[str]) -> None:
        patterns = [_mute_pattern(muted) for muted in mute if muted.strip()]
        self._muted = re.compile("|".join(patterns)) if patterns else None

    def allows(self, before: str, term: str, after: str, is_field: bool = False) -> bool:
        left, right = _RUN.match(before[::-1]), _RUN.match(after)
        assert left and right
        if _UNFIT_RUN.search(left[0][::-1] + term + right[0]):
            return False
        before, after = before[-_NEARBY:], after[:_NEARBY]
        if _overlaps(_UNFIT_SPAN, before, term, after):
            return False
        if not is_field and _overlaps(_ORDER_NUMBER, before, term, after):
            return False
        if self._muted and _overlaps(self._muted, _fold(before), _fold(term), _fold(after)):
            return False
        return not _is_date(term, before[-4:] + term + after[:4])


def _overlaps(pattern: re.Pattern[str], before: str, term: str, after: str) -> bool:
    start, end = len(before), len(before) + len(term)
    matches = pattern.finditer(before + term + after)
    return any(match.start() < end and start < match.end() for match in matches)
