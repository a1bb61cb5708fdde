"""Rules: what a desk has decided for itself, whatever the model says. They teach it nothing."""

import re
from collections import defaultdict
from collections.abc import Sequence
from typing import Final, NamedTuple

from ahocorasick_rs import AhoCorasick

from stream_nb.content import split
from stream_nb.mail.zones import counted_text
from stream_nb.settings.engine import Rule
from stream_nb.spelling import queue_key

# Scripts that are written without spaces start at Thai. Within them, a word has no edges.
_LETTER: Final = r"[^\W\u0e00-\U0010ffff]"

_Clue = str | tuple[str, str]


class Ruling(NamedTuple):
    """What the rules that match a ticket demand together."""

    rule: str
    """The name of the one that has most say."""
    queue: str | None
    only: tuple[Sequence[str], ...]
    """The queue must be in each of these lists."""
    review: bool


def _pattern(phrase: str) -> str:
    """A phrase matches whole words, with any space between them. `*` stands for more letters."""
    words = (re.escape(word).replace(r"\*", r"\w{0,40}") for word in queue_key(phrase).split())
    body = r"\s+".join(words)
    before = f"(?<!{_LETTER})" if re.match(_LETTER, phrase) else ""
    return before + body + (f"(?!{_LETTER})" if re.match(_LETTER, phrase[-1]) else "")


class _Matcher:
    def __init__(self, rule: Rule) -> None:
        self.rule = rule
        self.stems = {max(re.split(r"[\s*]+", queue_key(w)), key=len) for w in rule.words}
        self._words = re.compile("|".join(map(_pattern, rule.words)))
        self.fields = [
            {(queue_key(name), queue_key(value)) for value in values}
            for name, values in rule.fields.items()
        ]

    def matches(self, text: str, fields: set[tuple[str, str]]) -> bool:
        return not any(map(fields.isdisjoint, self.fields)) and bool(self._words.search(text))


class Rules:
    """
    >>> from stream_nb.content import pack
    >>> rules = Rules([Rule(name="legal", words=["lawyer*"], queue="legal")])
    >>> rules.ruling(pack("", "My Lawyers will call")).queue, rules.ruling(pack("", "Hello"))
    ('legal', None)
    """

    def __init__(self, rules: Sequence[Rule]) -> None:
        self._matchers = [*map(_Matcher, rules)]
        self._by_clue = defaultdict[_Clue, list[int]](list)
        """Rules are tried only on tickets that have one of their stems, or else of their values."""
        for at, matcher in enumerate(self._matchers):
            for clue in matcher.stems or matcher.fields[0]:
                self._by_clue[clue].append(at)
        self._stems = AhoCorasick(clue for clue in self._by_clue if clue and isinstance(clue, str))

    def ruling(self, content: bytes) -> Ruling | None:
        """The first rule that names a queue wins. Every limit holds, and so does any `review`."""
        words, values = counted_text(content).casefold(), split(content)[2]
        fields = {(name.casefold(), value.casefold()) for name, value in values}
        stems = self._stems.find_matches_as_strings(words, overlapping=True)
        clues = set[_Clue]((*stems, "", *fields))  # A lone `*` has the empty stem.
        tried = sorted({at for clue in clues for at in self._by_clue.get(clue, ())})
        rules = [
            self._matchers[at].rule for at in tried if self._matchers[at].matches(words, fields)
        ]
        if not rules:
            return None
        first = min(rules, key=lambda rule: (not rule.review, not rule.queue))
        queue = next((rule.queue for rule in rules if rule.queue), None)
        return Ruling(first.name, queue, tuple(r.only for r in rules if r.only), first.review)
