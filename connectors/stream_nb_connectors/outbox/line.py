"""One destination's deliveries, as rows of the outbox.

    NAME/waiting/KEY    a job that is still to be sent
    NAME/ended/KEY      one that was sent, skipped or given up; it stops a repeat of KEY
    NAME/paused         the pause switch
    NAME/problem/WHAT   why WHAT does not work just now

Nothing is kept in memory, so every worker of a deployment sees and steers the same line.
"""

import threading
import time
from collections import Counter
from collections.abc import Mapping
from operator import attrgetter, itemgetter
from typing import Final, Literal, get_args

import msgspec

from stream_nb.integrations import ChannelStatus, Delivery, DeliveryState
from stream_nb.ports import Outbox
from stream_nb.spelling import format_time

Rows = dict[str, bytes | None]

HOUR: Final = 3600.0
_LISTED: Final[Mapping[DeliveryState, int]] = {
    "sent": 1000,
    "skipped": 1000,
    "shadow": 1000,
    "failed": 10_000,
}


class Job(msgspec.Struct, omit_defaults=True):
    action: Literal["move", "note", "alert", "digest"]
    time: float
    """When it was made; once it has ended, when it did."""
    ticket_id: str | None = None
    queue: str | None = None
    state: DeliveryState = "waiting"
    reason: str | None = None
    attempts: int = 0
    due: float = 0
    about: list[str] = []
    """Of a message, its alerts. Of a person's move, the queues that it may replace."""
    asked_at: float | None = None
    """When a person asked for it."""
    begun_on: str | None = None
    """The ticket's version before a write whose outcome may not be known."""


class _Stamp(msgspec.Struct, gc=False):
    """As much of a job as counting and ordering need. It is read several times more quickly."""

    time: float
    state: DeliveryState = "waiting"


_decode = msgspec.json.Decoder(Job).decode
_decode_stamps = msgspec.json.Decoder(_Stamp).decode_lines


def _stamps(rows: Mapping[str, bytes]) -> list[_Stamp]:
    return _decode_stamps(b"\n".join(rows.values()))


class Line:
    """An `integrations.Channel`."""

    def __init__(self, name: str, outbox: Outbox, shadow: bool = False) -> None:
        self.name, self.outbox, self.shadow = name, outbox, shadow
        self._waiting, self._ended = f"{name}/waiting/", f"{name}/ended/"
        self._paused, self._problems = f"{name}/paused", f"{name}/problem/"
        self._saving = threading.RLock()

    def rows_for(self, key: str, job: Job) -> Rows:
        """The rows that put a job in line, or on record, in place of any other under its key."""
        here = self._waiting if job.state == "waiting" else self._ended
        return {self._waiting + key: None, self._ended + key: None} | {
            here + key: msgspec.json.encode(job)
        }

    def find(self, key: str) -> Job | None:
        row = self.outbox.get(self._waiting + key) or self.outbox.get(self._ended + key)
        return _decode(row) if row else None

    def save(self, key: str, job: Job) -> None:
        with self._saving:
            self.outbox.write(self.rows_for(key, job))

    def update(self, key: str, made_at: float, job: Job) -> bool:
        """Save a job, unless a newer one has taken its key. Returns whether it was saved."""
        with self._saving:
            current = self.find(key)
            if is_current := current is None or current.time == made_at:
                self.save(key, job)
            return is_current

    def waiting(self) -> dict[str, Job]:
        """Oldest first."""
        return self._jobs(self._waiting)

    def ended(self) -> dict[str, Job]:
        return self._jobs(self._ended)

    def wait(self, seconds: float) -> None:
        """Sleep, but wake for a new job."""
        self.outbox.wait(self._waiting, seconds)

    @property
    def is_paused(self) -> bool:
        return self.outbox.get(self._paused) is not None

    def pause(self, paused: bool) -> None:
        self.outbox.write({self._paused: b"1" if paused else None})

    def retry(self, key: str | None = None) -> int:
        rows: Rows = {}
        failed = {k: j for k, j in self.ended().items() if j.state == "failed" and key in (None, k)}
        for found, job in failed.items():
            job.state, job.reason, job.attempts, job.due, job.begun_on = "waiting", None, 0, 0, None
            rows |= self.rows_for(found, job)
        if rows:
            self.outbox.write(rows)
        return len(failed)

    def report(self, what: str, problem: str | None) -> bool:
        """Show, or stop showing, why something does not work. Returns whether that is news."""
        row = problem.encode() if problem else None
        if is_news := row != self.outbox.get(self._problems + what):
            self.outbox.write({self._problems + what: row})
        return is_news

    def status(self) -> ChannelStatus:
        counts = Counter(map(attrgetter("state"), _stamps(self.outbox.rows(self._ended))))
        counts["waiting"] = len(self.outbox.rows(self._waiting))
        problems = sorted({row.decode() for row in self.outbox.rows(self._problems).values()})
        return {
            "name": self.name,
            "shadow": self.shadow,
            "paused": self.is_paused,
            "counts": {state: counts[state] for state in get_args(DeliveryState)},
            "problem": "; ".join(problems) or None,
        }

    def deliveries(self, state: DeliveryState | None = None, limit: int = 100) -> list[Delivery]:
        found = [
            (stamp.time, key.removeprefix(prefix), row)
            for prefix in (self._ended, self._waiting)
            if (rows := self.outbox.rows(prefix))
            for (key, row), stamp in zip(rows.items(), _stamps(rows), strict=True)
            if state in (None, stamp.state)
        ]
        found.sort(key=itemgetter(0), reverse=True)
        jobs = [(key, _decode(row)) for _, key, row in found[:limit]]
        return [
            {
                "key": key,
                "action": job.action,
                "ticket_id": job.ticket_id,
                "queue": job.queue,
                "state": job.state,
                "reason": job.reason,
                "attempts": job.attempts,
                "time": format_time(job.time),
            }
            for key, job in jobs
        ]

    def prune(self, keep_sent: float = 0) -> None:
        """Keep the latest jobs in each state, and all that were sent in the last seconds."""
        seen: Counter[DeliveryState] = Counter()
        rows: Rows = {}
        recent = time.time() - max(keep_sent, HOUR)  # The limit on writes counts the last hour's.
        for key, job in reversed(self.ended().items()):
            seen[job.state] += 1
            is_kept = job.state == "sent" and job.time > recent
            if seen[job.state] > _LISTED[job.state] and not is_kept:
                rows[self._ended + key] = None
        if rows:
            self.outbox.write(rows)

    def _jobs(self, prefix: str) -> dict[str, Job]:
        jobs = [(key[len(prefix) :], _decode(row)) for key, row in self.outbox.rows(prefix).items()]
        return dict(sorted(jobs, key=lambda item: item[1].time))
