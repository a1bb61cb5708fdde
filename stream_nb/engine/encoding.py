"""The sentence encoder's place in the engine: which model it is, and which examples await it."""

from collections.abc import Callable
from itertools import chain, islice

from stream_nb.errors import SettingsError
from stream_nb.ledger.entries import Entries
from stream_nb.ledger.entry import Entry
from stream_nb.mail.zones import counted_text
from stream_nb.routing.meanings import Meanings
from stream_nb.vectors import Encoder


class Encoding:
    def __init__(
        self, load: Callable[[str], Encoder], meanings: Meanings, entries: Entries
    ) -> None:
        self._load, self._meanings, self._entries = load, meanings, entries
        self.name = ""
        """Of the encoder in force; empty if there is none."""
        self.stored_tag = b""
        """Of the model that made the state's vectors."""
        self._searched = 0

    def follow(self, name: str, stored_tag: bytes) -> None:
        self.name, self.stored_tag = name, stored_tag
        if (tag := stored_tag if name else b"") != self._meanings.tag:
            self._meanings.tag = tag
            self.recount()

    def recount(self) -> None:
        self._meanings.recount(self._entries.all_examples())

    def check(self, name: str) -> Encoder:
        """Load an encoder, unless the state's vectors are another's."""
        encoder = self._load(name)
        if self.stored_tag not in (b"", encoder.tag):
            raise SettingsError(
                f"the state's vectors were made by another model than {name}. To change models, "
                "turn the encoder off (--encoder ''), and then on with the new one"
            )
        return encoder

    def prepare(self) -> None:
        """Load the encoder, so that a failure comes before anything has changed."""
        self._encoder = self.check(self.name)
        self.follow(self.name, self._encoder.tag)

    def vector_of(self, content: bytes) -> bytes:
        return self._encoder.encode(counted_text(content))

    def fill(self, entry: Entry, given: bytes = b"") -> None:
        """Give a ticket whose content is at hand its vector, unless it has it."""
        if self._meanings.counts(given):
            entry.vector = given
        elif not self._meanings.counts(entry.vector):
            entry.vector = self.vector_of(entry.content or b"")

    def awaited(self, examples: int) -> int:
        """How many of this many examples have no vector yet."""
        return examples - len(self._meanings.embedding.examples) if self.name else 0

    def catch_up(self, limit: int) -> None:
        """Encode some of them. The search goes on from the last one found, and comes round."""
        examples, start = self._entries.examples, self._searched
        slots = chain(range(start, len(examples)), range(min(start, len(examples))))
        counts, peek = self._meanings.counts, self._entries.peek
        waiting = (slot for slot in slots if not counts(peek(examples[slot]).vector))
        for self._searched in islice(waiting, limit):
            entry = self._entries.example(self._searched)
            self.fill(entry)
            self._meanings.add(entry)
            self._entries.changed[entry.id] = entry
