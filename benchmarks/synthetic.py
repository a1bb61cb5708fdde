"""Synthetic tickets in any number, with an open vocabulary that follows Zipf's law."""

from collections.abc import Iterator
from functools import lru_cache
from itertools import product
from typing import Any, Final

import numpy as np

Ticket = dict[str, Any]

SHORT: Final = 12
LONG: Final = 130
_ZIPF_EXPONENT: Final = 1.25
# A ticket has about this many words that are typical of its queue, from a list of this size.
_TOPIC_WORDS: Final = 3.5
_TOPIC_SIZE: Final = 25
_FIRST_TOPIC_WORD: Final = 100
_AT_ONCE: Final = 1000
_SYLLABLES: Final = ["".join(pair) for pair in product("bdfghklmnprstvwz", "aeiou")]


@lru_cache(maxsize=2**16)
def _word(number: int) -> str:
    rest, syllable = divmod(number, len(_SYLLABLES))
    return _SYLLABLES[syllable] + (_word(rest) if rest else "n")


def tickets(count: int, words: int = SHORT, queues: int = 50, seed: int = 0) -> Iterator[Ticket]:
    """Yield labelled tickets of `words` words on average. Another seed gives the same topics."""
    pool = _FIRST_TOPIC_WORD + queues * _TOPIC_SIZE
    topics = np.random.default_rng(0).integers(_FIRST_TOPIC_WORD, pool, (queues, _TOPIC_SIZE))
    chance = np.random.default_rng(seed + 1)
    for start in range(0, count, _AT_ONCE):
        size = min(_AT_ONCE, count - start)
        labels = chance.integers(queues, size=size)
        shape = (size, 2 * words)
        numbers = np.where(
            chance.random(shape) < (_TOPIC_WORDS + words / 20) / words,
            topics[labels[:, None], chance.integers(_TOPIC_SIZE, size=shape)],
            chance.zipf(_ZIPF_EXPONENT, shape) % 10**7,
        )
        lengths = chance.integers(words // 2, 3 * words // 2, size, endpoint=True)
        # Random ids, as most helpdesks have, are the hard case for an index.
        ids = chance.integers(2**62, size=size)
        columns = ids.tolist(), labels.tolist(), numbers.tolist(), lengths.tolist()
        for number, label, row, length in zip(*columns, strict=True):
            yield {
                "id": f"{number:016x}",
                "text": " ".join(map(_word, row[:length])).capitalize() + ".",
                "label": f"queue-{label}",
            }
