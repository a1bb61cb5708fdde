"""Keeps the router's own account and the queues' names up to date, in the memory and the model."""

import logging
import re
import time
from typing import Final

from stream_nb.changes import QueueChange, SettingsChange
from stream_nb.errors import SettingsError
from stream_nb.spelling import queue_key
from stream_nb_connectors.helpdesks import api
from stream_nb_connectors.helpdesks.api import Names
from stream_nb_connectors.helpdesks.client import Client
from stream_nb_connectors.helpdesks.desk import Desk
from stream_nb_connectors.outbox.failures import Refused

log = logging.getLogger(__name__)

_REFRESH_EVERY: Final = 600.0
_REFRESH_ON_MISS_AFTER: Final = 5.0
_ID = re.compile(r"[0-9]+|[0-9a-f]{32}")


class Directory:
    def __init__(self, desk: Desk, client: Client) -> None:
        self._desk, self._client, self._memory = desk, client, desk.memory
        self._is_introduced = False
        self._listed_at: dict[str, float] = {}

    def introduce(self) -> None:
        """Find the router's account, and have the model ignore it. It comes before any write."""
        if self._is_introduced:
            return
        desk = self._desk
        try:
            self._memory.account.set("", api.account(self._client))
        except Refused as error:
            # An app's token has no account to ask for.
            log.warning("Cannot find the router's own account: %s. Give --ignore-actors.", error)
        ignored = desk.service.router.engine.settings.ignore_actors
        missing = [name for name in self._memory.account.get() or () if name not in ignored]
        if missing and desk.settings.write_back:
            desk.service.change(SettingsChange({"ignore_actors": [*ignored, *missing]}))
            log.info("Queues that %s sets are the router's own, and not learned.", missing[0])
        self._is_introduced = True

    def refresh(self, project: str, after: float = _REFRESH_EVERY) -> None:
        """List the project's queues, unless that was done in the last seconds."""
        scope, before = self._memory.scope(project), self._memory.names(project)
        names = before
        is_listable = bool(
            project or self._desk.vendor.project is None or self._desk.vendor.queue_key
        )
        if is_listable and time.time() - self._listed_at.get(scope, 0) > after:
            try:
                names = api.queue_names(self._client, project)
            except Refused as error:
                log.warning("Cannot list the queues: %s.", error)
            self._listed_at[scope] = time.time()
        if self._desk.vendor.queue_key:
            for queue_id, name in names.items():
                self._tie(queue_id, name, before.get(queue_id))
        self._memory.set_names(project, names)

    def find(self, project: str, queue: str) -> tuple[str, str]:
        """The id and the name that the helpdesk has for one of the model's queues."""
        if not (found := self._match(self._memory.names(project), queue)):
            self.refresh(project, _REFRESH_ON_MISS_AFTER)
            found = self._match(names := self._memory.names(project), queue)
            if not names and (_ID.fullmatch(queue) or not self._desk.vendor.queue_key):
                return queue, queue  # With no list to go by, the helpdesk is the judge.
        if not found:
            raise Refused(
                f"{self._desk.vendor.name} has no queue {queue!r}; make it, or rename the model's"
            )
        return found

    def _match(self, names: Names, queue: str) -> tuple[str, str] | None:
        engine, key = self._desk.service.router.engine, queue_key(queue)
        if self._desk.vendor.queue_key and queue in names:
            return queue, names[queue]
        found = [pair for pair in names.items() if queue_key(pair[1]) == key]
        renamed = (
            [] if found else [p for p in names.items() if engine.views.queue_named(p[1]) == queue]
        )
        return found[0] if found else renamed[0] if len(renamed) == 1 else None

    def _tie(self, queue_id: str, name: str, old_name: str | None) -> None:
        """Make a queue's id and its name lead to one queue of the model, known by the name."""
        service = self._desk.service
        by_id, by_name = map(service.router.engine.views.queue_named, (queue_id, name))
        if by_id and by_name and by_id != by_name:
            if by_id != queue_id:
                return  # A group has taken another's name. A merge could not be undone.
            change = QueueChange("merge", by_id, by_name)
        elif by_id in (queue_id, old_name) and by_id and by_id != name:
            change = QueueChange("rename", by_id, name)
        elif known := (by_id != by_name and (by_id or by_name)):
            change = QueueChange("alias", known, name if by_id else queue_id)
        else:
            return
        try:
            service.change(change)
        except SettingsError as error:
            log.debug("Queue %r keeps its name: %s", change.queue, error)
