"""Templates that people keep moving out of a queue.

Counts have no sense of time: after 500 tickets of one template went to a queue, a few corrections
cannot outweigh them at once. So confident mistakes are remembered by a sketch of their words. A
second mistake on a similar ticket puts a veto on routing such tickets there automatically, which
lasts until as many labels have confirmed that queue again.
"""

from typing import Final, NamedTuple

import numpy as np
from numpy.typing import NDArray

from stream_nb.compiling import inlined, step, vectorised
from stream_nb.scorers.interface import Ticket
from stream_nb.tables.arithmetic import Reals, next_highest
from stream_nb.text.features import WORD
from stream_nb.text.flags import DIGIT

_SKETCH: Final = 32
DISPUTE: Final = np.dtype([("queue", "<i2"), ("strikes", "<i2"), ("sketch", np.uint8, _SKETCH)])

# Places in `Disputes.records`: two rings.
_VETOES: Final = 256
_SUSPECTS: Final = 2048

_SIMILAR: Final = 0.6  # The share of words that two tickets of a template have in common.
_MOST_STRIKES: Final = 5
_SURE: Final = 0.5  # The confidence from which a mistake counts.
_TEMPTED: Final = 0.1  # The first correction may have swayed the model, so less does for a second.


class Disputes(NamedTuple):
    records: NDArray[np.void]
    written: NDArray[np.int64]
    """How many vetoes, and how many suspects, there have been."""


class Search(NamedTuple):
    """Scratch space."""

    sketch: NDArray[np.uint8]
    places: NDArray[np.uint16]


def new_disputes() -> Disputes:
    return Disputes(np.zeros(_VETOES + _SUSPECTS, DISPUTE), np.zeros(2, np.int64))


def new_search() -> Search:
    return Search(np.zeros(_SKETCH, np.uint8), np.zeros(_SUSPECTS, np.uint16))


@step
def _sketch(ticket: Ticket, sketch: NDArray[np.uint8]) -> None:
    """Keep the highest hash of the words that fall in each cell. Numbers vary, and are left out."""
    for cell in range(_SKETCH):
        sketch[cell] = 0
    for word in ticket.features:
        if word.kind != WORD:
            break
        cell, value = word.key % np.uint64(_SKETCH), np.uint8(word.key >> np.uint64(56)) | 1
        is_number = ticket.tokens[np.uint64(word.token)].flags & DIGIT
        sketch[cell] = max(sketch[cell], 0 if is_number else value)


@vectorised
def _is_similar(one: NDArray[np.uint8], other: NDArray[np.uint8]) -> bool:
    shared = either = np.uint8(0)
    for cell in range(len(one)):
        shared = np.uint8(shared + ((one[cell] == other[cell]) & (one[cell] != 0)))
        either = np.uint8(either + ((one[cell] | other[cell]) != 0))
    return bool(shared > 0 and shared >= _SIMILAR * either)


@vectorised
def _list_places(records: NDArray[np.void], queue: int, places: NDArray[np.uint16]) -> int:
    """Of the records that dispute a queue. No branch is taken, since none could be foreseen."""
    found = 0
    for at in range(len(records)):
        places[np.uint64(found)] = at
        found += (records[at].queue == queue) & (records[at].strikes != 0)
    return found


@step
def _find(records: NDArray[np.void], search: Search, queue: int, ticket: Ticket) -> int:
    """A record that disputes this queue for such a ticket, or -1."""
    found = _list_places(records, queue, search.places)
    if found:
        _sketch(ticket, search.sketch)
    for at in search.places[:found]:
        if _is_similar(search.sketch, records[at].sketch):
            return int(np.int64(at))
    return -1


@inlined
def find_veto(disputes: Disputes, search: Search, queue: int, ticket: Ticket) -> int:
    return _find(disputes.records[: min(disputes.written[0], _VETOES)], search, queue, ticket)


@step
def note_label(
    disputes: Disputes, search: Search, label: int, belief: Reals, ticket: Ticket
) -> None:
    """Take in a label, given the model's probabilities before it."""
    records, written = disputes
    confirmed = find_veto(disputes, search, label, ticket)
    if confirmed >= 0:
        records[confirmed].strikes -= 1
    believed = next_highest(belief, -1)
    believed = next_highest(belief, label) if believed == label else believed
    if belief[believed] < _TEMPTED:
        return
    is_mistake = belief[believed] >= _SURE
    veto = find_veto(disputes, search, believed, ticket)
    if veto >= 0:
        records[veto].strikes = min(records[veto].strikes + is_mistake, _MOST_STRIKES)
        return
    suspects = records[_VETOES : _VETOES + written[1]]
    suspect = _find(suspects, search, believed, ticket)
    if suspect >= 0:
        suspects[suspect].strikes = 0
        record, strikes = records[written[0] % _VETOES], 2
    elif is_mistake:
        record, strikes = records[_VETOES + written[1] % _SUSPECTS], 1
    else:
        return
    written[int(suspect < 0)] += 1
    record.queue, record.strikes = believed, strikes
    _sketch(ticket, record.sketch)
