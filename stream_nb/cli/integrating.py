"""Connect a running router to the helpdesk and the notifications that the settings name."""

import logging
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Final

from stream_nb.ports import Service
from stream_nb.results import Result
from stream_nb.settings import Settings
from stream_nb_connectors.outbox.background import Going, Task, idle, running
from stream_nb_connectors.outbox.line import Line, Rows

if TYPE_CHECKING:
    from stream_nb.runner import Runner
    from stream_nb_connectors.helpdesks.connection import Connection
    from stream_nb_connectors.notifications.notifier import Notifier

_log = logging.getLogger(__name__)

_START_WITHIN: Final = 5.0
_FINISH_WITHIN: Final = 60.0


def _names_helpdesk(settings: Settings) -> bool:
    return bool(settings.helpdesk_url or settings.webhook_secret or settings.write_back)


class _Integrations:
    """An `integrations.Integrations`."""

    def __init__(self, service: Service, settings: Settings) -> None:
        self.helpdesk: Connection | None = None
        self._parts: list[Connection | Notifier] = []
        if _names_helpdesk(settings):
            from stream_nb_connectors.helpdesks import connection

            self.helpdesk = connection.Connection(service, settings)
            self._parts.append(self.helpdesk)
        if settings.notify:
            from stream_nb_connectors.notifications import notifier

            self._parts.append(notifier.Notifier(service, settings, self.helpdesk))
        self.channels: list[Line] = [part.line for part in self._parts]
        self.tasks: list[Task] = [part.deliver for part in self._parts]

    def take(self, results: Sequence[Result]) -> Rows:
        return {key: row for part in self._parts for key, row in part.take(results).items()}

    def deliver(self, going: Going) -> None:
        with running(self.tasks):
            idle(going)


def integrations_of(service: Service, settings: Settings) -> _Integrations | None:
    """None if the settings name neither."""
    return (
        _Integrations(service, settings) if _names_helpdesk(settings) or settings.notify else None
    )


@contextmanager
def integrated(
    runner: Runner, settings: Settings, finish: bool = True
) -> Iterator[_Integrations | None]:
    """Deliver in the background of one process. With `finish`, send what is due at the end."""
    if (integrations := integrations_of(runner, settings)) is None:
        yield None
        return
    runner.stagers.append(integrations.take)
    with running(integrations.tasks):
        if integrations.helpdesk:
            # So that the first webhooks meet the queues' names, unless the helpdesk is slow.
            integrations.helpdesk.started.wait(_START_WITHIN)
        yield integrations
        if finish:
            idle(lambda: any(map(_is_busy, integrations.channels)), _FINISH_WITHIN)
    for line in integrations.channels:
        if waiting := len(line.waiting()):
            _log.info(f"{line.name.capitalize()}: {waiting:,} in the outbox, for the next start.")


def _is_busy(line: Line) -> bool:
    status = line.status()
    if status["shadow"] or status["paused"] or status["problem"]:
        return False
    return any(job.due <= time.time() for job in line.waiting().values())
