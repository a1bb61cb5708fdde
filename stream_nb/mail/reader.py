"""Marks tickets' zones for the engine, and learns the desk's boilerplate as it goes."""

import threading
from collections.abc import Mapping, Sequence
from typing import Final

import numpy as np
from numpy.typing import NDArray

from stream_nb.compiling import release_gil, with_fixed_types
from stream_nb.content import END, LARGE_BATCH, MAX_SUBJECT, MAX_TEXT, PART
from stream_nb.mail import marking
from stream_nb.mail.lines import LINE, LONGEST_SINGLE_LINE, MAX_LINES, Mail
from stream_nb.mail.marking import NO_LABEL
from stream_nb.mail.phrases import phrase_tables
from stream_nb.mail.repeats import (
    BUCKETS,
    IN_RUNS,
    LABELS,
    LATEST,
    MEMORY,
    MOST_LABELS,
    RING_PAGES,
    rebuild_index,
)
from stream_nb.text.characters import TABLE, learn_characters

KEY_PREFIX: Final = "mail/"
_TOTALS: Final = KEY_PREFIX + "totals"
_MOST_BYTES: Final = 4 * (MAX_SUBJECT + MAX_TEXT + MAX_LINES) + 2  # A line has two marks at most.
_ROOM: Final = 6  # For each byte: itself, and its copy with two marks.
_MOST_STUDIED: Final = 20_000
_PART, _NEWLINE = PART + b"\n"
_mark: Final = with_fixed_types(marking.mark)


def _is_one_line(content: bytes) -> bool:
    """Many tickets are a short line without a subject. The kernel would leave them as they are."""
    return len(content) <= LONGEST_SINGLE_LINE and content[0] == _PART and _NEWLINE not in content


class _Scratch(threading.local):
    """Each thread has its own. Only the pages in use take memory."""

    def __init__(self) -> None:
        lines = np.zeros(MAX_LINES + 1, LINE)
        self.mail = Mail(np.zeros(_MOST_BYTES, np.uint8), lines, TABLE, *phrase_tables())
        self.buffer = np.empty(_ROOM * _MOST_BYTES, np.uint8)


class MailReader:
    """What it has learned depends only on the calls of `admit` and `learn`, and on their order.

    >>> from stream_nb.content import pack
    >>> from stream_nb.mail.zones import counted_text
    >>> text = "Hi,\\nMy card is lost.\\n\\nOn Monday, Support wrote:\\n> How can we help?"
    >>> counted_text(MailReader().mark(pack("Re: Card", text)))
    'Card\\nMy card is lost.'
    """

    def __init__(self) -> None:
        self._memories = np.zeros(1, MEMORY)
        self._memory = memory = self._memories[0]
        self._scratch = _Scratch()
        self._totals = memory["totals"].data  # Python reads and writes this faster than an array.
        self._ring_pages = memory["ring"].view(np.uint8).reshape(RING_PAGES, -1)
        self._row_pages = (
            memory["rows"].view(np.uint8).reshape(len(memory["changed"]) - RING_PAGES, -1)
        )
        self._saved_totals = memory["totals"].tobytes()

    def mark(self, content: bytes) -> bytes:
        """Return a content with its zones marked. Nothing is learned."""
        return content if _is_one_line(content) else self._read(content)

    def mark_all(self, contents: Sequence[bytes]) -> Sequence[bytes]:
        """As `mark`, in one kernel call. Several threads may mark at once."""
        if len(contents) == 1:
            return [self.mark(contents[0])]
        marked = self._read(joined := END.join(contents))
        return contents if marked is joined else marked.split(END)

    def admit(self, content: bytes) -> bytes:
        """As `mark`, for a new ticket, whose lines are then remembered."""
        return content if _is_one_line(content) else self._read(content, True)

    def learn(self, content: bytes, queue: int, is_new: bool = False) -> bytes:
        """Note a ticket's label, and admit the ticket if it is new.

        Return its content as it would be marked now: the same object, if that is as it was.
        """
        totals, bucket = self._totals, queue % BUCKETS
        marked = content if _is_one_line(content) else self._read(content, is_new, bucket)
        totals[bucket] += 1
        totals[LABELS] += 1
        totals[IN_RUNS] += totals[LATEST] == bucket
        totals[LATEST] = bucket
        if totals[LABELS] >= MOST_LABELS:
            self._memory["totals"][:LATEST] //= 2
            totals[LABELS] = sum(totals[:BUCKETS])
        return content if marked == content else marked

    def has_labels(self) -> bool:
        return bool(self._totals[LABELS])

    def study(self, examples: Sequence[tuple[bytes, int]]) -> None:
        """Learn from a sample of the contents and queues that an earlier version stored.

        Their counts hold forms' lines, which must go on counting.
        """
        for content, queue in examples[:: 1 + len(examples) // _MOST_STUDIED]:
            self.learn(content, queue, is_new=True)

    def _read(self, contents: bytes, is_new: bool = False, bucket: int = NO_LABEL) -> bytes:
        mail, buffer, size = self._scratch.mail, self._scratch.buffer, len(contents)
        if len(buffer) < _ROOM * size:
            buffer = np.empty(_ROOM * size, np.uint8)
        view = buffer.data
        view[:size] = contents
        if size >= LARGE_BATCH:
            release_gil()
        while (end := _mark(mail, self._memories, buffer, size, is_new, bucket)) < 0:
            learn_characters(contents.decode(errors="ignore"))
        return view[size:end].tobytes() if end else contents

    def take_changes(self) -> dict[str, bytes]:
        """The pages that changed since the last call."""
        changed = self._memory["changed"]
        pages = {f"{KEY_PREFIX}{n}": self._page(n).tobytes() for n in changed.nonzero()[0].tolist()}
        changed.fill(False)
        if (totals := self._totals.tobytes()) != self._saved_totals:
            pages[_TOTALS] = self._saved_totals = totals
        return pages

    def state(self) -> dict[str, bytes]:
        """All pages that hold anything."""
        used = np.concatenate([self._ring_pages.any(axis=1), self._row_pages.any(axis=1)])
        pages = {f"{KEY_PREFIX}{n}": self._page(n).tobytes() for n in np.flatnonzero(used).tolist()}
        return pages | {_TOTALS: self._totals.tobytes()}

    def adopt(self, values: Mapping[str, bytes | None]) -> None:
        """Take up another reader's pages among these values. A damaged one raises ValueError."""
        pages = {k: v for k, v in values.items() if v is not None and k.startswith(KEY_PREFIX)}
        for key, value in pages.items():
            if key == _TOTALS:
                page, self._saved_totals = self._memory["totals"].view(np.uint8), value
            elif 0 <= (number := int(key.removeprefix(KEY_PREFIX))) < len(self._memory["changed"]):
                page = self._page(number)
            else:
                raise ValueError(f"no page is named {key}")
            page.data[:] = value
        if pages:
            rebuild_index(self._memory)

    def _page(self, number: int) -> NDArray[np.uint8]:
        pages = self._ring_pages if number < RING_PAGES else self._row_pages
        page: NDArray[np.uint8] = pages[number if number < RING_PAGES else number - RING_PAGES]
        return page
