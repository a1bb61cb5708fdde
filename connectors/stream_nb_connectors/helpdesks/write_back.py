"""Queues out: which writes are called for, and how each is made without overriding a person.

A ticket has one automatic write, ever: a move or a note. Each attempt reads the ticket first.
"""

import html
import logging
import time
from collections.abc import Sequence
from itertools import islice
from typing import Any, Final

from stream_nb.events import Event, Mode
from stream_nb.identity import is_same_ticket
from stream_nb.inputs import Decoder
from stream_nb.inputs.records import Record, content_of
from stream_nb.inputs.times import read_time
from stream_nb.results import Prediction, Result, TicketView
from stream_nb.spelling import as_text, queue_key
from stream_nb_connectors.helpdesks import api
from stream_nb_connectors.helpdesks.api import Address, Position, Snapshot
from stream_nb_connectors.helpdesks.client import Client, NotFound
from stream_nb_connectors.helpdesks.desk import Desk
from stream_nb_connectors.helpdesks.directory import Directory
from stream_nb_connectors.helpdesks.vendor import Call, evaluate
from stream_nb_connectors.outbox.failures import Declined, Needless, Refused
from stream_nb_connectors.outbox.line import Job, Rows

log = logging.getLogger(__name__)

WRITING_SINCE: Final = "writing-since"
_JUST_BEFORE: Final = 600.0  # A ticket that came during the restart into write-back is no backlog.
_PAGES_SEARCHED: Final = 40
# Brackets begin markup or a placeholder in one helpdesk or another.
_NO_MARKUP: Final = str.maketrans("<[{>]}", "((()))")


def automatic_key(ticket_id: str) -> str:
    return f"auto/{ticket_id}"


def manual_key(ticket_id: str) -> str:
    return f"click/{ticket_id}"


def is_undone(ticket: TicketView, queue: str) -> bool:
    """Whether the ticket's latest label of this queue was taken back."""
    steps = [step for step in ticket["history"] if queue_key(step["label"]) == queue_key(queue)]
    return bool(steps) and steps[-1]["undone"]


def rows_for_predictions(desk: Desk, results: Sequence[Result]) -> Rows:
    rows: Rows = {}
    predictions = [r for r in results if r["type"] == "prediction" and desk.owns(r["id"])]
    for prediction in {p["id"]: p for p in reversed(predictions)}.values():
        key = automatic_key(prediction["id"])
        if (job := _job_for(desk, prediction)) and desk.line.find(key) is None:
            try:
                _check_ledger(desk, job)
            except Needless as why:
                job.state, job.reason = "skipped", str(why)
            if job.state == "shadow" and job.action == "move":
                log.info("Would move ticket %r to %r.", job.ticket_id, job.queue)
            rows |= desk.line.rows_for(key, job)
    return rows


def _job_for(desk: Desk, prediction: Prediction) -> Job | None:
    job = Job("move", time.time(), prediction["id"], prediction["label"])
    job.state = "shadow" if desk.line.shadow else "waiting"
    if prediction["decision"] == "auto":
        return job
    if prediction["decision"] == "review" and desk.settings.suggest:
        # Names alone: a confidence would give a spot check away.
        job.action, job.queue, job.about = "note", None, [c["label"] for c in prediction["top"]]
        return job
    return None


def ask_for_move(desk: Desk, ticket_id: str, queue: str) -> None:
    """Put a person's choice in line, in place of any earlier one."""
    now, earlier = time.time(), desk.line.find(manual_key(ticket_id))
    replaced = {earlier.queue, *earlier.about} if earlier else set()
    if ticket := desk.service.router.ticket(ticket_id):
        replaced |= {ticket["label"], *(step["label"] for step in ticket["history"])}
        replaced |= {ticket["predicted"]} if ticket["decision"] == "auto" else set()
    if sighting := desk.memory.sightings.get(ticket_id):
        project = sighting.address.project
        replaced |= {desk.memory.named(project, queue) for queue in sighting.arrived_in or ()}
    job = Job("move", now, ticket_id, queue, "shadow" if desk.line.shadow else "waiting")
    job.asked_at, job.about = now, sorted({queue_key(name) for name in replaced if name})
    desk.line.save(manual_key(ticket_id), job)


def _check_ledger(desk: Desk, job: Job) -> None:
    """Raise Needless if the router itself knows better by now."""
    if (ticket := desk.service.router.ticket(job.ticket_id or "")) is None:
        return
    if job.asked_at is not None:
        is_later = (read_time(ticket["labeled_at"], "labeled_at") or 0) > job.asked_at
        queue = desk.service.router.engine.views.queue_named(job.queue or "")
        if ticket["label"] != queue and (is_later or is_undone(ticket, job.queue or "")):
            raise Needless("a person has chosen otherwise since")
        return
    if ticket["label"] is not None:
        raise Needless("a person has chosen its queue")
    if ticket["decision"] not in (None, "auto" if job.action == "move" else "review"):
        raise Needless(f"its first prediction was `{ticket['decision']}`")
    if job.action == "move" and ticket["predicted"]:
        job.queue = ticket["predicted"]
    _check_age(desk, job, read_time(ticket["created_at"], "created_at"))


def _check_age(desk: Desk, job: Job, created: float | None) -> None:
    """The age at the prediction counts, so that a long pause or a late retry loses no move."""
    if created is None:
        return
    if created < job.time - desk.settings.max_ticket_age.total_seconds():
        raise Needless("it is older than `max_ticket_age`")
    if created < (desk.memory.times.get(WRITING_SINCE) or 0) - _JUST_BEFORE:
        raise Needless("it came before write-back was turned on")


class Writer:
    def __init__(self, desk: Desk, client: Client, directory: Directory) -> None:
        self._desk, self._client, self._directory = desk, client, directory
        self._vendor, self._decoder = desk.vendor, Decoder(desk.settings)

    def send(self, key: str, job: Job) -> None:
        try:
            _check_ledger(self._desk, job)
        except Needless:
            if job.begun_on is None or job.action == "note":
                raise
            raise Needless("it may have been moved, and a person has taken over") from None
        self._directory.introduce()
        address = self._desk.address(job.ticket_id or "") or self._search(job)
        ticket = api.read_ticket(self._client, address)
        if ticket.closed:
            raise Needless("it is closed")
        self._check_identity(job, ticket)
        if job.asked_at is None:
            _check_age(self._desk, job, ticket.created)
        (self._move if job.action == "move" else self._note)(key, job, address, ticket)

    def _check_identity(self, job: Job, ticket: Snapshot) -> None:
        """Without a prefix an id proves nothing: a file or a program may count from 1 too."""
        known = self._desk.service.router.ticket(job.ticket_id or "")
        if known is None or self._desk.settings.id_prefix:
            return
        event = self._decoder.from_mapping(ticket.record, Mode.LEARN, "ticket", 0)
        theirs = event.content if isinstance(event, Event) else None
        fields: dict[str, Any] = known["fields"]
        ours = content_of(Record(subject=known["subject"], text=known["text"], fields=fields))
        created = read_time(known["created_at"], "created_at")
        if not (ours and theirs and is_same_ticket(ours, created, theirs, ticket.created)):
            raise Needless(
                f"the ticket of that id in {self._vendor.name} is another one; with several "
                "sources, give the helpdesk an `id_prefix`"
            )

    def _move(self, key: str, job: Job, address: Address, ticket: Snapshot) -> None:
        desk, project = self._desk, address.project
        chosen = desk.service.router.engine.views.queue_named(job.queue or "") or job.queue
        queue_id, name = self._directory.find(project, chosen or "")
        wanted = queue_key(queue_id if self._vendor.queue_key else name)
        is_there = wanted in map(queue_key, ticket.queues)
        others = [q for q in desk.queues_among(project, ticket.queues) if queue_key(q) != wanted]
        if is_there and not others:
            if job.begun_on is None:
                raise Needless("it is in that queue already")
            return
        for queue in others:
            if not self._may_replace(job, project, ticket, queue):
                raise Needless(
                    f"it is in {desk.memory.named(project, queue)!r}, which a person may have "
                    "chosen; if tickets arrive there, add it to --intake-queues"
                )
        if not (is_there and self._vendor.remove):
            kept = [q for q in ticket.queues if q not in others and queue_key(q) != wanted]
            values = {"queue": name, "queue_id": queue_id, "kept": kept}
            after = self._write(key, job, self._vendor.move, address, ticket, values, is_there)
            if after is not None:
                self._check_outcome(address, list(map(as_text, after)), wanted, name, others)
        for queue in others:
            self._remove(address, queue)

    def _may_replace(self, job: Job, project: str, ticket: Snapshot, queue: str) -> bool:
        desk = self._desk
        name = desk.memory.named(project, queue)
        if desk.is_intake(project, queue):
            return True
        if job.asked_at is not None:
            return queue_key(name) in job.about or (ticket.updated or 0) < job.asked_at
        sighting = desk.memory.sightings.get(job.ticket_id or "")
        if sighting and sighting.arrived_in is not None:
            # A rule may set the default just after the creation was announced.
            may_be_default = bool(self._vendor.queue_key) and not desk.is_routed_to(name)
            is_late_default = may_be_default and ticket.is_untouched and not sighting.arrived_in
            arrived_there = queue in sighting.arrived_in or is_late_default
        else:
            arrived_there = ticket.is_untouched
        return arrived_there and not desk.is_choice(project, ticket, queue)

    def _check_outcome(
        self, address: Address, after: list[str], wanted: str, name: str, before: list[str]
    ) -> None:
        if wanted not in map(queue_key, after):
            raise Refused(
                f"{self._vendor.name} took the call but did not set the queue; check that it "
                "exists, and the account's permissions"
            )
        queues = self._desk.queues_among(address.project, after)
        if any(queue not in before and queue_key(queue) != wanted for queue in queues):
            self._remove(address, name)
            raise Needless("a person chose its queue at the same moment")

    def _remove(self, address: Address, queue: str) -> None:
        if self._vendor.remove:
            queue_id, _ = self._directory.find(address.project, queue)
            try:
                self._client.call(
                    self._vendor.remove, **address._asdict(), queue=queue, queue_id=queue_id
                )
            except NotFound:
                return  # Somebody was quicker.

    def _note(self, key: str, job: Job, address: Address, ticket: Snapshot) -> None:
        call = self._vendor.note
        if call is None or not evaluate(call.possible, {"ticket": ticket.record}):
            raise Needless("a note on it would not be private")
        text = f"Suggested queues: {', '.join(job.about)}".translate(_NO_MARKUP)
        self._write(key, job, call, address, ticket, {"text": text, "html": html.escape(text)})

    def _write(
        self,
        key: str,
        job: Job,
        call: Call,
        address: Address,
        ticket: Snapshot,
        values: dict[str, Any],
        is_harmless: bool = False,
    ) -> Any:
        """Record the attempt first, so that one of unknown outcome is not made twice."""
        version, before = f"{ticket.updated}", job.begun_on
        if before not in (None, version) and not is_harmless:
            raise Refused(
                "an earlier attempt may have worked, and the ticket has changed since; "
                "look at it, and retry if need be"
            )
        job.begun_on = version
        if not self._desk.line.update(key, job.time, job):
            raise Needless("a person has chosen another queue since")
        try:
            return self._client.call(call, **address._asdict(), ticket=ticket.record, **values)
        except Declined, Refused:
            job.begun_on = before
            raise

    def _search(self, job: Job) -> Address:
        """Find a ticket that did not come by webhook or polling, where the API takes no id."""
        known = self._desk.service.router.ticket(job.ticket_id or "")
        created = read_time(known and known["created_at"], "created_at")
        oldest = time.time() - self._desk.settings.max_ticket_age.total_seconds()
        start = Position((created or oldest) - api.OVERLAP)
        for project in self._desk.projects():
            pages = api.changed_tickets(self._client, project, start)
            for record in (r for records, _ in islice(pages, _PAGES_SEARCHED) for r in records):
                event = self._decoder.from_mapping(record, Mode.LEARN, "ticket", 0)
                is_it = isinstance(event, Event) and job.ticket_id in (event.id, *event.aliases)
                number = evaluate(self._vendor.ticket.number, record)
                if is_it and (address := api.address_of(project, number)):
                    return address
        raise Refused(f"it was not found in {self._vendor.name}; check --helpdesk-project")
