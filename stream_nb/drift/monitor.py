"""Observations in, alerts out. The same rows give the same alerts, however they are batched."""

import struct
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cached_property
from itertools import islice
from math import ceil
from typing import Any, Final

import msgspec
import numpy as np

from stream_nb.compiling import with_fixed_types
from stream_nb.content import pack
from stream_nb.drift import format_1
from stream_nb.drift.alerts import Alerts, Finding, Kept, Kind, new_alert, word
from stream_nb.drift.bursts import Bar
from stream_nb.drift.log import PAGES, STRIDE, Log
from stream_nb.drift.moved_topics import moved_topic
from stream_nb.drift.new_terms import new_terms
from stream_nb.drift.observations import OBSERVATION, Observations
from stream_nb.drift.privacy import Screen
from stream_nb.drift.rates import RATES, shifted_rates
from stream_nb.drift.scan import scan
from stream_nb.drift.spellings import Text, spelling_key, terms_in
from stream_nb.drift.tables import NONE
from stream_nb.drift.terms import Scratch, new_scratch
from stream_nb.errors import StateError
from stream_nb.results import Alert
from stream_nb.settings.drift import DriftSettings
from stream_nb.text.features import FEATURES_VERSION
from stream_nb.text.tokens import Tokeniser

VERSION: Final = 2  # Raise it with any change to the log's layout, or to the keys of terms.
_HEAD: Final = "drift/head"

NAME_EVIDENCE: Final = 12.0
# Real streams have bursts of plain words all the time. So once a stream has had a few alerts on
# terms lately, a term that is unlike a new name needs far more evidence.
FLAW: Final = 7.0
QUIET_FLAW: Final = 2.5
LIVELY_ALERTS: Final = 3
MOST_ALERTS: Final = 150

_scan: Final = with_fixed_types(scan)


class Head(msgspec.Struct):
    version: int = VERSION
    features: int = FEATURES_VERSION
    """The tokeniser that made the log's keys."""
    since: dict[str, int] = {}
    """The rows at which the rates' baselines start."""


@contextmanager
def _reading() -> Iterator[None]:
    try:
        yield
    except ValueError, struct.error, msgspec.DecodeError:
        raise StateError("the drift state is damaged; restore the state from a backup") from None


class DriftMonitor:
    """`stored` is the sum of an earlier monitor's changes."""

    def __init__(self, settings: DriftSettings, stored: Mapping[str, bytes] = {}) -> None:
        self.configure(settings)
        self._saved_head = stored.get(_HEAD)
        self._pages = {key: value for key, value in stored.items() if key.startswith(PAGES)}
        self._outdated = list(filter(format_1.KEY.fullmatch, stored))
        with _reading():
            self._head = msgspec.msgpack.decode(self._saved_head or b"\x80", type=Head)
            if self._head.version > VERSION:
                raise StateError(
                    f"the drift state has version {self._head.version}, expected {VERSION}; "
                    "upgrade stream-nb"
                )
            self._alerts = Alerts(stored)
            for alert in format_1.alerts_in(stored):
                keys = [spelling_key(term["term"]) for term in alert["terms"]]
                self._alerts.add(Kept(alert, list(alert["examples"]), keys=keys))
        if (self._head.version, self._head.features) != (VERSION, FEATURES_VERSION):
            # With other keys every word would seem new, so the baseline starts over.
            self._outdated += self._pages
            self._pages, self._head = {}, Head()
            self._alerts.leave_log()

    @cached_property
    def _log(self) -> Log:
        """Read only when it is needed: a list of alerts does without."""
        with _reading():
            log = Log(self._pages)
        self._pages = {}
        return log

    @cached_property
    def _scratch(self) -> Scratch:
        return new_scratch()

    def configure(self, settings: DriftSettings) -> None:
        self._sensitivity = settings.sensitivity
        self._leniency: float = settings.sensitivity**0.25
        self._screen = Screen(settings.mute)

    def observe(self, observations: Observations) -> list[tuple[int, Alert]]:
        """Log a batch; return its alerts, each after the row that set it off."""
        rows, ids, tokens, names = observations
        raised: list[tuple[int, Alert]] = []
        at = 0
        while self._leniency and at < len(rows):
            log = self._log
            end = min(len(rows), at + STRIDE - log.end % STRIDE)
            log.link(ids[at:end], len(log.ids))
            while at < end:
                done, has_burst = _scan(
                    log.tables, self._scratch, rows[at:end], tokens, self._bar()
                )
                log.ids += ids[at : at + done]
                at += done
                if has_burst:
                    found = self._judge(observations, at - 1)
                    raised += [(at - 1, self._raise(finding, names)) for finding in found]
                elif at < end:
                    log.index()
            if not log.end % STRIDE:
                if not rows["baseline"][at - 1]:
                    found = shifted_rates(log, self._head.since, self._leniency, names)
                    raised += [(at - 1, self._raise(finding, names)) for finding in found]
                log.make_room()
        return raised

    def announce(
        self,
        kind: Kind,
        message: str,
        ticket_id: str,
        examples: Sequence[str] = (),
        details: dict[str, Any] | None = None,
    ) -> Alert:
        """Keep an alert that another part of the engine has raised. Examples come oldest first."""
        self._log.index()
        alert = new_alert(kind, message, ticket_id, examples, details or {}, self._log)
        self._alerts.add(Kept(alert, list(dict.fromkeys(examples))))
        return alert

    def forget(self, ticket_id: str) -> None:
        """Erase a deleted ticket's hashes, and the alerts that have no other example left."""
        self._log.forget(ticket_id)
        self._alerts.forget(ticket_id)

    def restart_rates(self) -> None:
        """Queues were merged or retired. The rates will move, and that is no news."""
        self._head.since = {rate.group: self._log.end for rate in RATES}

    def alerts(self, limit: int) -> list[Alert]:
        """The latest alerts, newest first."""
        return [
            alert | {"muted": True} if alert["terms"] and self._is_muted(alert) else alert
            for alert in (kept.alert for kept in islice(self._alerts, limit))
        ]

    def tickets_of(self, alert_id: str) -> list[str] | None:
        """The tickets that an alert counted, then later ones with its term and no label yet."""
        kept = next((kept for kept in self._alerts if kept.alert["alert_id"] == alert_id), None)
        if kept is None or not kept.keys:
            return None if kept is None else list(kept.tickets)
        log = self._log
        log.index()
        rows = log.rows_with(kept.keys[0])[::-1]
        later = rows[(rows > kept.row - log.dropped) & (log.rows["label"][rows] == NONE)]
        return kept.tickets + [log.ids[row] for row in later.tolist()]

    def take_changes(self) -> dict[str, bytes | None]:
        """The state that has changed since the last call, as values to store and keys to remove."""
        changes = dict.fromkeys(self._outdated) | self._log.take_changes()
        changes |= self._alerts.take_changes()
        head, self._outdated = msgspec.msgpack.encode(self._head), []
        if (changes or self._head.since) and head != self._saved_head:
            changes[_HEAD] = self._saved_head = head
        return changes

    def state(self) -> dict[str, bytes]:
        """The whole state. This does not affect `take_changes`."""
        head = msgspec.msgpack.encode(self._head)
        return {_HEAD: head} | self._log.state() | self._alerts.state()

    @staticmethod
    def warm_up() -> None:
        """Compile or load the kernels, on a monitor of their own."""
        rows, spare = np.zeros(STRIDE, OBSERVATION), DriftMonitor(DriftSettings())
        rows["actual"], batch = NONE, Tokeniser()([pack("", "")])
        spare.observe(Observations(rows, ["0"] * STRIDE, batch, [""]))
        spare._log.first_mentions(spare._log.places(1))
        spare.forget("0")
        terms_in(batch, 0, 0)

    def _is_muted(self, alert: Alert) -> bool:
        return self._screen.is_muted("", alert["terms"][0]["term"], "")

    def _bar(self) -> Bar:
        name, flaw, quiet = (nats / self._leniency for nats in (NAME_EVIDENCE, FLAW, QUIET_FLAW))
        counts = LIVELY_ALERTS, ceil(MOST_ALERTS * self._sensitivity)
        lively, full = (self._alerts.row_of_latest(n) - self._log.dropped for n in counts)
        return Bar(name, flaw, quiet, lively, full)

    def _judge(self, observations: Observations, row: int) -> Iterator[Finding]:
        seen = observations.rows[row]
        text = Text(observations.tokens, int(seen["ticket"]), self._screen, self._log)
        if seen["actual"] != NONE:
            first = self._scratch.terms["burst"].item(0)
            return moved_topic(self._log, self._alerts, first, text, observations.queue_names)
        return new_terms(self._log, self._alerts, self._scratch.terms, text)

    def _raise(self, finding: Finding, queue_names: Sequence[str]) -> Alert:
        kept = word(finding, self._log, queue_names)
        self._alerts.add(kept)
        return kept.alert
