"""What people do about an alert: mute its terms, and find the tickets to label."""

import threading
from collections.abc import Sequence
from typing import TYPE_CHECKING, Final

from stream_nb.changes import SettingsChange
from stream_nb.errors import SettingsError

if TYPE_CHECKING:
    from stream_nb.ports import Service
    from stream_nb.router import Router

MAX_MUTED: Final = 1000
MAX_TERM: Final = 500
_muting: Final = threading.Lock()  # The list is read, changed and written back.


class UnknownAlert(SettingsError):
    pass


def tickets_of(router: Router, alert_id: str) -> list[str]:
    """The stored tickets that an alert counted, then later ones with its term and no label yet."""
    ids = router.engine.views.alert_tickets(alert_id)
    if ids is None:
        raise UnknownAlert(
            f"no alert has the id {alert_id[:40]!r}; only the latest alerts are kept, and one "
            "goes when its tickets are deleted"
        )
    return [ticket_id for ticket_id in ids if router.ticket(ticket_id)]


def with_terms(muted: Sequence[str], terms: Sequence[str], mute: bool) -> list[str]:
    """The list of muted terms, with some added or taken out. Case and spacing do not matter.

    >>> with_terms(["Beta", "spring sale"], ["BETA", "KT-410"], mute=True)
    ['Beta', 'spring sale', 'KT-410']
    >>> with_terms(["Beta", "spring sale"], ["Spring  Sale"], mute=False)
    ['Beta']
    """
    found = {" ".join(term.casefold().split()): term for term in muted}
    for term in (" ".join(term.split()) for term in terms):
        if not 0 < len(term) <= MAX_TERM:
            raise SettingsError(f"a term has {len(term)} characters, expected 1 to {MAX_TERM}")
        if mute:
            found.setdefault(term.casefold(), term)
        else:
            found.pop(term.casefold(), None)
    if mute and len(found) > MAX_MUTED:
        raise SettingsError(
            f"that would mute {len(found):,} terms, expected at most {MAX_MUTED:,}; "
            "unmute some, or cover several with *"
        )
    return list(found.values())


def mute(service: Service, terms: Sequence[str]) -> list[str]:
    """Return all the terms that are muted now."""
    return _store(service, terms, mute=True)


def unmute(service: Service, terms: Sequence[str]) -> list[str]:
    return _store(service, terms, mute=False)


def _store(service: Service, terms: Sequence[str], mute: bool) -> list[str]:
    with _muting:
        muted = with_terms(service.router.settings.mute, terms, mute)
        service.change(SettingsChange({"mute": muted}))
        return muted
