"""After a plan has run: decide on its answers, track their outcomes, and show them to drift."""

from collections.abc import Mapping, Sequence
from itertools import repeat
from math import nan
from typing import Final, NamedTuple, cast

import numpy as np

from stream_nb.decision.outcomes import UNLABELLED, WITHDRAWN
from stream_nb.decision.policy import DECISIONS, NEVER, WHYS, is_picked
from stream_nb.decision.segments import SLOTS, segment_name
from stream_nb.drift.privacy import Screen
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
from stream_nb.engine.parts import Parts
from stream_nb.engine.predictions import Block
from stream_nb.engine.watching import Row
from stream_nb.events import Mode
from stream_nb.ledger.entry import NO_QUEUE, Entry, StoredPrediction
from stream_nb.results import WHY_BY_DECISION, Alert, Explanation, Rejected
from stream_nb.routing.execution import Work

_ROUTE, _WATCH, _REHEARSE = Mode.ROUTE, Mode.WATCH, Mode.REHEARSE
_SEGMENTS_AS_BYTES: Final = np.dtype((np.void, 2 * SLOTS))

Notice = tuple[int, int, Alert | Rejected]
"""A result that is no prediction, after how many predictions and which item of the agenda."""


class Output(NamedTuple):
    block: Block | None
    notices: list[Notice]


class Answering:
    def __init__(
        self,
        parts: Parts,
        work: Work,
        width: int,
        ruled: Mapping[int, Ruled],
        explanations: list[Explanation],
    ) -> None:
        self._parts, self._decider, self._work, self._width = parts, parts.decider, work, width
        self._names = parts.ledger.queues.names
        self._verdicts = self._decider.decide(work.batch, work.answers)
        numbers = self._verdicts["why"].tolist()
        self._whys = [WHYS[why] for why in numbers]
        self._decisions = [DECISIONS[why] for why in numbers]
        self._ruled, self._explanations = ruled, explanations
        for answer, demand in ruled.items():
            self._obey(answer, demand)
        self._ids: list[str] = []
        self._shown: list[int] = []
        self._versions: list[int] = []
        self._repeats: list[int] = []
        self._rows: list[Row] = []
        self._places: list[tuple[int, int, str]] = []
        """For each row: a notice's first two numbers, and the ticket's id."""
        self._notices: list[Notice] = []
        self._said: list[StoredPrediction] = []
        self._place = 0
        self.withdrawn = 0

    def work_through(self, agenda: Sequence[Item]) -> Output:
        for self._place, item in enumerate(agenda):
            if type(item) is Admitted:
                self._admit(item)
            elif type(item) is Labelled:
                self._judge(item)
            elif type(item) is Tested:
                self._test(item)
            elif type(item) is Arrived:
                self._take_over(item)
            elif type(item) is Asked:
                self._answer(item)
            elif type(item) is Deleted:
                self._forget(item.entry)
            else:
                self._notices.append((len(self._ids), self._place, cast(Rejected, item)))
        self._observe()
        return Output(self._block() if self._ids else None, self._notices)

    def _obey(self, answer: int, demand: Ruled) -> None:
        top, start = self._work.top, answer * self._width
        if demand.queue is not None:
            top.queues[start : start + self._width] = -1
            top.queues[start], top.chances[start] = demand.queue, 1
            is_never = self._decider.policy.thresholds[demand.queue] == NEVER
            self._whys[answer] = "never_auto" if is_never else "rule"
            self._decisions[answer] = "review" if is_never or demand.review else "auto"
        elif demand.review:
            self._whys[answer] = "rule"
            self._decisions[answer] = "review" if top.queues[start] >= 0 else "unknown"

    def _spot_check(self, answer: int, ticket_id: str) -> None:
        share = self._decider.stance.checked_share
        if self._whys[answer] == "confident" and is_picked(ticket_id, share):
            self._whys[answer], self._decisions[answer] = "spot_check", "review"

    def _answer(self, item: Asked) -> None:
        if item.spot_checks:
            for answer, ticket_id in enumerate(item.ids, item.answer):
                self._spot_check(answer, ticket_id)
        if item.repeat:
            self._repeats.append(len(self._ids))
        self._ids += item.ids
        self._shown += range(item.answer, item.answer + len(item.ids))
        self._versions += [item.version] * len(item.ids)

    def _prediction(self, answer: int, queues: int) -> StoredPrediction:
        if not self._said:  # Only plans that store predictions need these.
            self._said = self._all_said()
        if self._decider.unnamed:
            self._name_segments(answer)
        said = self._said[answer]
        said.decision, said.why, said.queues = self._decisions[answer], self._whys[answer], queues
        return said

    def _all_said(self) -> list[StoredPrediction]:
        queues, chances = (column[:: self._width].tolist() for column in self._work.top)
        segments = self._verdicts["segments"].view(_SEGMENTS_AS_BYTES).ravel().tolist()
        columns = queues, chances, self._decisions, self._whys, repeat(0), segments
        said = [*map(StoredPrediction, *columns, strict=False)]
        for answer, demand in self._ruled.items():
            said[answer].rule = demand.rule
        return said

    def _name_segments(self, answer: int) -> None:
        decider, ticket = self._decider, int(self._work.answers[answer]["ticket"])
        for slot, key in enumerate(self._verdicts[answer]["segments"].tolist()):
            if key in decider.unnamed:
                decider.unnamed.remove(key)
                decider.stance.segment_names[key] = segment_name(
                    self._work.batch, ticket, slot, key
                )

    def _admit(self, item: Admitted) -> None:
        entry, mode, answer = item.entry, item.mode, item.answer
        if mode is _ROUTE or mode is _REHEARSE:
            self._ids.append(entry.id)
            self._shown.append(answer)
            self._versions.append(item.version)
        time = nan if entry.created_at is None else entry.created_at
        if mode is not _ROUTE and mode is not _WATCH:
            self._watch(entry, (time, item.ticket, item.label, -1, 0, False, True, 0))
            return
        self._spot_check(answer, entry.id)
        own, emitted = self._prediction(answer, item.queues), entry.prediction
        if emitted:
            emitted.segments = own.segments
        else:
            entry.prediction = own
        if emitted or mode is _ROUTE:
            self._track(entry, item.time)
        nearest = self._parts.routing.meanings.nearest.get(answer, 0)
        self._watch(
            entry, (time, item.ticket, own.queue, -1, own.confidence, own.is_sure, False, nearest)
        )

    def _take_over(self, item: Arrived) -> None:
        emitted, own = item.emitted, item.entry.prediction
        item.entry.prediction = StoredPrediction(
            item.queue,
            emitted.confidence,
            emitted.decision,
            emitted.why or WHY_BY_DECISION[emitted.decision],
            item.queues,
            own.segments if own else b"",
            emitted.rule,
        )
        if item.has_content:
            self._track(item.entry, item.time)

    def _track(self, entry: Entry, time: float | None) -> None:
        said, decider = entry.prediction, self._decider
        assert said
        decider.stance.checks += said.why == "spot_check"
        if not decider.outcomes.is_silent():
            entry.outcome = decider.track(said, time)

    def _test(self, item: Tested) -> None:
        said = self._prediction(item.answer, item.queues)
        number = self._decider.track(said, None, rehearsed=item.label)
        if item.entry:
            item.entry.prediction, item.entry.outcome = said, number

    def _judge(self, item: Labelled) -> None:
        entry, said, outcomes = item.entry, item.entry.prediction, self._decider.outcomes
        if said is None:
            return
        predicted = self._parts.ledger.queues.successor(said.queue)
        label = UNLABELLED if item.label == NO_QUEUE else item.label
        if label >= said.queues and not item.is_first:
            label = WITHDRAWN
        # An automatic ticket's label means nothing without the silence of those around it.
        if item.was_emitted and item.is_first and not outcomes.holds(entry.outcome):
            if said.decision == "auto":
                outcomes.heard = outcomes.recorded
            else:
                said.queue = predicted
                entry.outcome = self._decider.track(said, entry.created_at)
        if outcomes.holds(entry.outcome):
            outcomes.set_label(entry.outcome, label)
            self.withdrawn += label == WITHDRAWN
        if item.was_emitted and item.ticket >= 0 and label >= 0:
            self._watch(
                entry, (nan, item.ticket, predicted, label, said.confidence, said.is_sure, False, 0)
            )

    def _forget(self, entry: Entry) -> None:
        self._observe()
        self._parts.watching.forget(entry.id)
        if entry.prediction:  # A field's value may be personal. Another ticket can name it again.
            names = self._decider.stance.segment_names
            for key in names.keys() & np.frombuffer(entry.prediction.segments, "<u2")[1:].tolist():
                names[key] = ""
                self._decider.unnamed.add(key)

    def _watch(self, entry: Entry, row: Row) -> None:
        self._rows.append(row)
        self._places.append((len(self._ids), self._place, entry.id))

    def _observe(self) -> None:
        if self._rows:
            places, ids = self._places, [place[2] for place in self._places]
            raised = self._parts.watching.observe(self._rows, ids, self._work.batch, self._names)
            self._notices += [(places[row][0], places[row][1], alert) for row, alert in raised]
            self._rows, self._places = [], []

    def _block(self) -> Block:
        queues, chances = self._work.top
        shown, whys, decisions, told = self._shown, self._whys, self._decisions, self._explanations
        rules = {}
        if self._ruled:
            rules = {
                at: self._ruled[one].rule for at, one in enumerate(shown) if one in self._ruled
            }
        if len(shown) < len(whys):
            queues = queues.reshape(-1, self._width)[shown].ravel()
            chances = chances.reshape(-1, self._width)[shown].ravel()
            whys, decisions = [whys[one] for one in shown], [decisions[one] for one in shown]
            told = told and [told[one] for one in shown]
        return Block(
            self._ids,
            self._names,
            queues,
            chances,
            decisions,
            whys,
            self._versions,
            rules,
            self._repeats,
            told,
            self._parts.settings.in_force.reasons,
        )


def announce(parts: Parts, segments: Sequence[int], ticket_id: str) -> list[Alert]:
    """Alert people to what is newly held back. A backfill raises no alert."""
    alerts: list[Alert] = []
    if not (segments and ticket_id) or parts.decider.outcomes.is_backfill():
        return alerts
    screen = Screen(parts.settings.in_force.mute)
    for segment in segments:
        held = parts.decider.describe(segment, parts.ledger.queues)
        if held["kind"] == "segment" and not screen.allows("", held["name"], "", is_field=True):
            held["name"] = (
                f"of one value of {held['name'].partition('=')[0]}"  # It may be personal.
            )
        message = (
            f"The {held['kind']} {held['name']} is held back: about {held['precision']:.0%} of "
            f"its confident predictions were right, against a target of "
            f"{held['target_precision']:.0%}. Its tickets go to review until it recovers, which "
            "their labels will show."
        )
        details = {
            "measure": "held_back",
            held["kind"]: held["name"],
            "precision": held["precision"],
        }
        alerts += parts.watching.announce(message, ticket_id, details)
    return alerts
