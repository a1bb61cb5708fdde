"""The way of an event: the ledger says what it changed, and that becomes a plan and an agenda.

`flush` runs the plan and works through the agenda. Where it is called changes no result, because
the policy changes only at reviews, and those fall due by a count of events.
"""

from collections.abc import Callable, Sequence
from itertools import takewhile
from typing import ClassVar, Final, cast

import msgspec

from stream_nb.engine.agenda import (
    Admitted,
    Arrived,
    Asked,
    Deleted,
    Item,
    Labelled,
    Ruled,
    Tested,
)
from stream_nb.engine.answering import Answering, Output, announce
from stream_nb.engine.explanations import add_similar, explanations_of
from stream_nb.engine.parts import Parts
from stream_nb.errors import BadRecord
from stream_nb.events import Event, Mode
from stream_nb.ledger.entry import EMITTED, NO_QUEUE, UNROUTED, Entry
from stream_nb.ledger.ledger import Kind
from stream_nb.results import Rejected, rejected
from stream_nb.routing.plan import ADD, PREDICT, WEIGH, Plan
from stream_nb.scorers.embedding import SEARCHED

# Tickets in a plan: enough to spread the cost of a kernel call, few enough to stay in the cache.
PLAN_SIZE: Final = 512
# Tickets and labels between two reviews. Reviews come sooner while there is little evidence.
_SHORTEST_PERIOD: Final = 8
_LONGEST_PERIOD: Final = 256
_PERIOD_IN_A_BACKFILL: Final = 1024
_CORRECTION: Final = 8  # It counts as this many: a bulk edit changes much evidence at once.
_MOST_TESTS: Final = 1024
_EVICTED_AT_ONCE: Final = 32
_STALE: Final = 0.1  # The share of new labels at which the vectors' covariance is renewed.

_ROUTE, _REHEARSE, _LEARN, _PREDICT = Mode.ROUTE, Mode.REHEARSE, Mode.LEARN, Mode.PREDICT
_NO_EVENT: Final = Event("")


def _question(record: Event | Rejected) -> bytes:
    """The content of an event that only asks for a prediction, else nothing."""
    return record.content or b"" if type(record) is Event and record.mode is _PREDICT else b""


class Schedule(msgspec.Struct, array_like=True):
    until_review: int = _SHORTEST_PERIOD
    withdrawn: int = 0
    """Outcomes that a split has made meaningless, and that are to be made up for."""
    withdrawn_before: int = 0
    """How many of those the last review knew of."""
    whitened: int = 0
    """The model's version when the vectors' covariance was renewed; 0 if that is due."""


class Pipeline:
    def __init__(self, parts: Parts) -> None:
        self._parts, self._ledger = parts, parts.ledger
        self._plan, self._agenda, self._ruled = Plan(), list[Item](), dict[int, Ruled]()
        self._arrived: set[int] = set()
        """The entries whose prediction from another worker is on the agenda."""
        self.schedule = Schedule()
        self.outputs: list[Output] = []
        self.has_changed = False
        """Whether this engine has itself changed its state since that was last taken."""
        self._taught: Entry | None = None
        """A ticket that came with its label, so that `mail` has learned both at once."""
        self.top = 3
        self.explaining = False
        self.received_at: float | None = None

    def feed(
        self, records: Sequence[Event | Rejected], behind: bool = False, spot_checks: bool = False
    ) -> None:
        """Apply events in order. While a reader is `behind`, reviews wait for the batch's end."""
        contents = [*takewhile(bool, map(_question, records))]
        if len(contents) == len(records):
            events = cast(Sequence[Event], records)
            vectors = [event.vector for event in events] if self._parts.encoding.name else ()
            self.ask([event.id for event in events], contents, spot_checks, vectors=vectors)
            return
        self._ledger.recall(records)
        latest = ""
        for record in records:
            if isinstance(record, dict):
                self._agenda.append(record)
            elif record.mode is not _PREDICT:
                try:
                    self.apply(record, behind)
                    latest = record.id
                except BadRecord as error:
                    self._agenda.append(rejected(error, record.place))
            elif record.content is not None:
                self.ask([record.id], [record.content], spot_checks, vectors=[record.vector])
        if latest and self.schedule.until_review <= 0:
            self.review(latest)

    def ask(
        self,
        ids: Sequence[str],
        contents: Sequence[bytes],
        spot_checks: bool = False,
        repeat: bool = False,
        vectors: Sequence[bytes] = (),
    ) -> None:
        contents = self._parts.mail.mark_all(contents)
        vectors = self._vectors_for(contents, vectors) if self._parts.encoding.name else ()
        for start in range(0, len(ids), PLAN_SIZE):
            some, first = slice(start, start + PLAN_SIZE), self._plan.answers
            self._agenda.append(Asked(ids[some], first, self._parts.version, spot_checks, repeat))
            self._plan.ask(contents[some], vectors[some])
            if self._parts.decider.rules:
                for answer, content in enumerate(contents[some], first):
                    self._apply_rules(answer, content)
            if len(self._plan.contents) >= PLAN_SIZE:
                self.flush()

    def apply(self, event: Event, behind: bool = False) -> None:
        """Apply one event, or raise BadRecord. While a reader is `behind`, no wait ends by time."""
        ledger = self._ledger
        ledger.entries.put_in_order()
        if not self._parts.mail.has_labels() and ledger.entries.examples:  # They are of format 1.
            examples = map(ledger.entries.peek, ledger.entries.examples)
            self._parts.mail.study([(e.content or b"", e.queue) for e in examples])
        ledger.apply(event, self.received_at)
        self.take_facts(event)
        ledger.tidy(event.created_at is not None and not behind)
        if ledger.facts:
            self.take_facts(event)
        if self.schedule.until_review <= 0 and not behind:
            self.review(event.id)

    def take_facts(self, event: Event = _NO_EVENT) -> None:
        facts, self._ledger.facts, self.has_changed = self._ledger.facts, [], True
        for fact in facts:
            if fact.rejection:
                self._agenda.append(fact.rejection)
            else:
                self._HANDLERS[fact.kind](self, fact.entry, event)
        if len(self._plan.contents) >= PLAN_SIZE:
            self.flush()

    def flush(self) -> None:
        parts, plan, agenda, ruled = self._parts, self._plan, self._agenda, self._ruled
        if not (plan.contents or agenda):
            return
        self._plan, self._agenda, self._ruled = Plan(), [], {}
        self._arrived.clear()
        self.follow_new_queues()
        explaining = self._is_explaining()
        work, names = parts.routing.run(plan, self.top, explaining), self._ledger.queues.names
        told = explanations_of(work, plan.contents, self.top, names) if explaining else []
        add_similar(told, parts.routing.meanings.similar, self._ledger.queues)
        answering = Answering(parts, work, self.top, ruled, told)
        output = answering.work_through(agenda)
        self.schedule.withdrawn += answering.withdrawn
        if output.block or output.notices:
            self.outputs.append(output)

    def review(self, ticket_id: str = "") -> None:
        """Bring the policy up to date, and keep the vocabulary within its limit."""
        parts, entries, schedule = self._parts, self._ledger.entries, self.schedule
        self.flush()
        while parts.routing.vocabulary() > parts.settings.in_force.max_vocabulary:
            for _ in range(min(_EVICTED_AT_ONCE, len(entries.examples))):
                self._ledger.evict()
            self.take_facts()
            self.flush()
        age, embedding = parts.version - schedule.whitened, parts.routing.meanings.embedding
        if parts.encoding.name and age >= _STALE * min(schedule.whitened, SEARCHED):
            embedding.whiten()
            schedule.whitened = parts.version
        if schedule.withdrawn == schedule.withdrawn_before:  # The split is over.
            for _ in range(min(schedule.withdrawn, _MOST_TESTS, len(entries.examples))):
                answer = self._plan.answers
                self._note_test(None, answer, parts.training.test(self._plan, entries).queue)
            self.flush()
            schedule.withdrawn = 0
        schedule.withdrawn_before = schedule.withdrawn
        if alerts := announce(parts, parts.decider.review(is_due=bool(ticket_id)), ticket_id):
            self.outputs.append(Output(None, [(0, 0, alert) for alert in alerts]))
        period = 0 if schedule.withdrawn else parts.decider.outcomes.recorded // _SHORTEST_PERIOD
        longest = _PERIOD_IN_A_BACKFILL if parts.decider.outcomes.is_backfill() else _LONGEST_PERIOD
        schedule.until_review = min(max(period, _SHORTEST_PERIOD), longest)
        self.has_changed = True

    def recount(self, entry: Entry, action: int) -> None:
        """Count an example in or out just as it is, for a store or a replica."""
        content = entry.content or b""
        self._plan.add_step(entry, action, self._plan.add_ticket(content, entry.shares))
        if len(self._plan.contents) >= PLAN_SIZE:
            self.flush()

    def catch_up(self, limit: int) -> None:
        """Encode some of the examples that came before the encoder."""
        parts, self.has_changed = self._parts, True
        parts.encoding.catch_up(limit)
        if not parts.encoding.awaited(len(self._ledger.entries.examples)):
            self.schedule.whitened = 0
            self.review()
            parts.training.refit(self._plan, self._ledger.entries)

    def _vectors_for(self, contents: Sequence[bytes], given: Sequence[bytes]) -> list[bytes]:
        """Encode the tickets that the counts leave in doubt, or all if they are to be explained."""
        parts, vectors = self._parts, list(given or [b""] * len(contents))
        missing = [
            at for at, vector in enumerate(vectors) if not parts.routing.meanings.counts(vector)
        ]
        self.flush()
        self.follow_new_queues()
        for start in range(0, len(missing), PLAN_SIZE):
            some, trial = missing[start : start + PLAN_SIZE], Plan()
            trial.ask([contents[at] for at in some])
            are_sure = parts.routing.run(trial, self.top, False).answers["is_sure"]
            for at, is_sure in zip(some, are_sure.tolist(), strict=True):
                if self._is_explaining() or not is_sure:
                    vectors[at] = parts.encoding.vector_of(contents[at])
        return vectors

    def _is_explaining(self) -> bool:
        return self.explaining or self._parts.settings.in_force.reasons > 0

    def follow_new_queues(self) -> None:
        if self._parts.queues_known != len(self._ledger.queues.names):
            self._parts.follow_queues()

    def _apply_rules(self, answer: int, content: bytes) -> None:
        queues, rules = self._ledger.queues, self._parts.decider.rules
        if (ruling := rules.ruling(content) if rules else None) is None:
            return
        queue = queues.find(ruling.queue) if ruling.queue else None
        is_retired = queue in queues.retired  # Then a person must choose.
        self._ruled[answer] = Ruled(
            ruling.rule, None if is_retired else queue, ruling.review or is_retired
        )
        if ruling.only:
            lists = [{q for q in map(queues.find, names) if q is not None} for names in ruling.only]
            self._plan.allowed[answer] = frozenset(set.intersection(*lists))

    def _admitted(self, entry: Entry, event: Event) -> None:
        assert entry.content
        if entry.queue == NO_QUEUE:
            entry.content = self._parts.mail.admit(entry.content)
        else:
            entry.content = self._parts.mail.learn(entry.content, entry.queue, is_new=True)
            self._taught = entry
        # A learner's ticket gets its vector from a router, or else with its label.
        if self._parts.encoding.name and (event.vector or event.mode in (_ROUTE, _REHEARSE)):
            self._parts.encoding.fill(entry, event.vector)
        plan, answer = self._plan, -1
        ticket = plan.ticket_of(entry)
        if event.mode is not _LEARN:
            answer = plan.answers
            plan.add_step(entry, PREDICT, ticket)
            if self._parts.decider.rules:
                self._apply_rules(answer, plan.contents[ticket])
        version, queues = self._parts.version, len(self._ledger.queues.names)
        time = event.created_at or self.received_at
        self._agenda.append(
            Admitted(entry, ticket, answer, event.mode, entry.queue, version, queues, time)
        )
        self.schedule.until_review -= 1

    def _resent(self, entry: Entry, event: Event) -> None:
        if event.content and event.mode in (_ROUTE, _REHEARSE):
            self.ask([event.id], [event.content], event.mode is _ROUTE, entry.routed != UNROUTED)

    def _emitted(self, entry: Entry, event: Event) -> None:
        assert event.emitted
        queues, has_content = self._ledger.queues, entry.content is not None
        self._arrived.add(entry.number)
        if entry.queue == NO_QUEUE and self._parts.routing.meanings.counts(event.vector):
            entry.vector = event.vector
        found = queues.find(event.emitted.label or "")
        queue, time = NO_QUEUE if found is None else found, entry.created_at or self.received_at
        self._agenda.append(
            Arrived(entry, event.emitted, queue, len(queues.names), has_content, time)
        )
        if entry.queue != NO_QUEUE:
            self._note_label(entry, is_first=True, is_new=True)

    def _labelled(self, entry: Entry, event: Event) -> None:
        assert entry.content
        if entry is self._taught:
            self._taught = None
        # This is the last moment to change its marks: it will be taken out as it is counted.
        elif (marked := self._parts.mail.learn(entry.content, entry.queue)) is not entry.content:
            if entry.number in self._plan.entries:
                self.flush()
            entry.content, entry.vector = marked, b""
        if self._parts.encoding.name:
            self._parts.encoding.fill(entry)
        parts, is_fair = self._parts, not entry.routed or self._is_fair(entry)
        answer, entries, queues = self._plan.answers, self._ledger.entries, self._ledger.queues
        if tested := parts.training.add(self._plan, entries, entry, len(queues.names), is_fair):
            self._note_test(entry if tested is entry else None, answer, tested.queue)
        else:
            self._note_label(entry, is_first=True, is_new=True)
        parts.version += 1
        self.schedule.until_review -= 1

    def _is_fair(self, entry: Entry) -> bool:
        """Whether a routed ticket would have got its label even if it was routed right."""
        if not self._parts.decider.stance.only_corrections:
            return True
        if entry.number in self._plan.entries or entry.number in self._arrived:
            self.flush()
        return not (entry.prediction and entry.prediction.decision == "auto")

    def _corrected(self, entry: Entry, event: Event) -> None:
        assert entry.content
        self._parts.mail.learn(entry.content, entry.queue)
        self._parts.training.correct(self._plan, self._ledger.entries, entry)
        self._note_label(entry, is_first=False, is_new=event is not _NO_EVENT)
        self._parts.version += 1
        self.schedule.until_review -= _CORRECTION

    def _moved(self, entry: Entry, event: Event) -> None:
        self._parts.training.move(self._plan, entry)
        self._parts.version += 1

    def _described(self, entry: Entry, event: Event) -> None:
        if self._parts.encoding.name:
            self._parts.encoding.fill(entry)
        self._plan.add_step(entry, WEIGH | ADD)
        self._parts.version += 1

    def _unlabelled(self, entry: Entry, event: Event) -> None:
        self._removed(entry, event)
        self._note_label(entry, is_first=False, is_new=False)

    def _removed(self, entry: Entry, event: Event) -> None:
        self._parts.training.remove(self._plan, entry)
        self._parts.version += 1

    def _deleted(self, entry: Entry, event: Event) -> None:
        self._agenda.append(Deleted(entry))
        self.schedule.whitened = 0

    def _undecided(self, entry: Entry, event: Event) -> None:
        self.flush()
        self._ledger.apply_label(event, entry, self.received_at)
        self.take_facts(event)

    def _note_label(self, entry: Entry, is_first: bool, is_new: bool) -> None:
        ticket = self._plan.ticket_of(entry) if is_new else -1
        self._agenda.append(Labelled(entry, entry.queue, entry.routed == EMITTED, is_first, ticket))

    def _note_test(self, entry: Entry | None, answer: int, label: int) -> None:
        self._agenda.append(Tested(entry, answer, label, len(self._ledger.queues.names)))

    _HANDLERS: ClassVar[dict[Kind, Callable[[Pipeline, Entry, Event], None]]] = {
        "admitted": _admitted,
        "resent": _resent,
        "emitted": _emitted,
        "labelled": _labelled,
        "corrected": _corrected,
        "reverted": _corrected,
        "moved": _moved,
        "described": _described,
        "unlabelled": _unlabelled,
        "removed": _removed,
        "deleted": _deleted,
        "undecided": _undecided,
    }
