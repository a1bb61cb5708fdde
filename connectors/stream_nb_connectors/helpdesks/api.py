"""A helpdesk's API in the product's terms: its account, queues and tickets, page by page."""

import hashlib
import re
import time
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any, Final, NamedTuple

import msgspec

from stream_nb.inputs.times import read_time
from stream_nb.settings.helpdesk import PROJECT
from stream_nb.spelling import as_text, format_time, queue_key
from stream_nb_connectors.helpdesks.client import Client, NotFound
from stream_nb_connectors.helpdesks.vendor import Listing, Vendor, evaluate
from stream_nb_connectors.outbox.failures import Refused

OVERLAP: Final = 300.0
"""Seconds that are read again, since search indexes lag."""
_AS_CREATED: Final = 2.0  # Rules that run as a ticket arrives take up to so many seconds.
_EARLIEST: Final = 365 * 86_400  # An API may take the very start of 1970 for no time at all.
_NUMBER = re.compile(r"[\w-]{1,100}", re.ASCII)

Names = dict[str, str]
"""Queues' names by their ids."""


class Address(NamedTuple):
    """Where the API has a ticket. The project is empty if the helpdesk has none."""

    project: str
    number: str


def address_of(project: Any, number: Any) -> Address | None:
    """None unless both are safe to put in a path.

    >>> address_of("a/b", 7), address_of("a/..", 7), address_of("", "7?x")
    (Address(project='a/b', number='7'), None, None)
    """
    if not isinstance(project, str) or not isinstance(number, str | int):
        return None
    is_safe = _NUMBER.fullmatch(str(number)) and (not project or re.fullmatch(PROJECT, project))
    return Address(project, str(number)) if is_safe else None


def queues_of(record: Any, vendor: Vendor) -> list[str]:
    """As the record spells them: ids, or all of its labels."""
    return [
        name for queue in evaluate(vendor.ticket.queues, record) or () if (name := as_text(queue))
    ]


class Snapshot(NamedTuple):
    """A ticket as the API gave it."""

    record: dict[str, Any]
    queues: list[str]
    created: float | None
    updated: float | None
    closed: bool
    chosen: bool

    @classmethod
    def of(cls, record: dict[str, Any], vendor: Vendor) -> Snapshot:
        paths = vendor.ticket
        return cls(
            record,
            queues_of(record, vendor),
            read_time(evaluate(paths.created, record), "created_at"),
            read_time(evaluate(paths.updated, record), "updated_at"),
            bool(evaluate(paths.closed, record)),
            bool(evaluate(paths.chosen, record)),
        )

    @property
    def is_untouched(self) -> bool:
        """Whether it has not been changed since it arrived."""
        return bool(self.created and self.updated and self.updated - self.created <= _AS_CREATED)


class Position(msgspec.Struct, omit_defaults=True, frozen=True):
    """How far a listing has got."""

    since: float = 0
    began: float | None = None
    page: int = 1
    offset: int = 0
    cursor: str = ""

    def values(self) -> dict[str, Any]:
        seconds = max(int(self.since), _EARLIEST)
        moment = format_time(seconds)
        return {
            "page": self.page,
            "offset": self.offset,
            "cursor": self.cursor,
            "since_seconds": seconds,
            "since_milliseconds": seconds * 1000,
            "since_iso": moment,
            "since_plain": moment.replace("T", " ").removesuffix("Z"),
        }


def account(client: Client) -> list[str]:
    found = client.call(client.vendor.account)
    if not (names := [name for item in found or () if (name := as_text(item))]):
        raise Refused(f"{client.vendor.name} does not say whose account this is; check the login")
    return names


def queue_names(client: Client, project: str) -> Names:
    """Where two queues have one name, each gets its id after it."""
    names: Names = {}
    values = {"project": project, "owner": project.partition("/")[0]}
    for optional, listing in enumerate(client.vendor.queues):
        with suppress(*[Refused] if optional else []):
            for pairs, _ in _pages(client, listing, Position(), values):
                names |= {as_text(id_): as_text(name) for id_, name in pairs if id_ and name}
    if client.vendor.queue_key is None:
        return names
    uses = Counter(map(queue_key, names.values()))
    return {i: f"{name} ({i})" if uses[queue_key(name)] > 1 else name for i, name in names.items()}


def read_ticket(client: Client, address: Address) -> Snapshot:
    record = client.call(client.vendor.read, **address._asdict())
    if not isinstance(record, dict):
        raise NotFound(f"{client.vendor.name} answered with no ticket; check --helpdesk-url")
    return Snapshot.of(record, client.vendor)


def digest_of(item: Any) -> bytes:
    return hashlib.blake2b(msgspec.json.encode(item), digest_size=12).digest()


def changed_tickets(
    client: Client, project: str, start: Position
) -> Iterator[tuple[list[dict[str, Any]], Position]]:
    """Pages of records, each with the position to go on from. The last one starts a new sweep."""
    began = start.began or time.time()
    try:
        start = msgspec.structs.replace(start, began=began)
        yield from _pages(client, client.vendor.tickets, start, {"project": project})
    except Refused:
        if not start.cursor:
            raise
        yield from changed_tickets(client, project, Position(start.since, began))  # It expired.
    else:
        yield [], Position(max(began - client.clock_lead - OVERLAP, 0))


def _pages(
    client: Client, listing: Listing, at: Position, values: Mapping[str, str]
) -> Iterator[tuple[list[Any], Position]]:
    given: set[bytes] = set()
    before: list[bytes] = []
    while True:
        query = listing.later_query if at.cursor and listing.later_query else listing.query
        answer = client.answer(listing, query, {**values, **at.values()})
        if not isinstance(items := evaluate(listing.result, answer), list):
            raise Refused(f"{client.vendor.name} answered with no list; check --helpdesk-url")
        digests = list(map(digest_of, items))
        if at.page > 1 and items and digests == before:
            return  # The server takes no notice of paging.
        cursor = as_text(evaluate(listing.cursor, answer) or "")
        is_last = not cursor if listing.cursor else not (items and query)
        last = listing.by_update and items and Snapshot.of(items[-1], client.vendor).updated
        # A ticket that is updated meanwhile goes to the end of the list, and moves another from the
        # next page to this one. Asking again from the last time seen cannot miss that one.
        if last and int(last) > at.since:
            at = Position(int(last), at.began)
        else:
            at = Position(at.since, at.began, at.page + 1, at.offset + len(items), cursor)
        yield [item for item, seen in zip(items, digests, strict=True) if seen not in given], at
        if is_last:
            return
        given.update(before := digests)
