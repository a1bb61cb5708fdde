"""What a worker must have in common with the rest of its deployment: topics and settings.

The settings that a worker was given hold on it alone until the learner has stored them. From then
on it follows the stored ones, as every other worker does.
"""

import logging

from stream_nb.changes import SettingsChange
from stream_nb.errors import SettingsError
from stream_nb.settings import Settings
from stream_nb.settings.notices import tell_of_changes
from stream_nb.settings.sources import stored_values
from stream_nb_connectors.kafka import commands
from stream_nb_connectors.kafka.loops import Loop
from stream_nb_connectors.kafka.replica import Replica
from stream_nb_connectors.kafka.session import Session
from stream_nb_connectors.kafka.writer import Writer

log = logging.getLogger(__name__)


class Agreement:
    def __init__(self, settings: Settings, replica: Replica) -> None:
        self._replica, self._is_confirmed = replica, settings.confirm
        self.unshared = stored_values(settings)
        """The given settings, until the learner has stored them."""

    def require(self, names: dict[str, str]) -> None:
        """Refuse to be a worker that would do harm as the learner."""
        if self._is_confirmed:
            return
        if differences := self._differences(names):
            raise SettingsError(
                f"this worker's topics are not the deployment's ({'; '.join(differences)}). Give "
                "it the same settings as the others, or start every worker with --confirm to "
                "change them"
            )
        given = self.unshared
        for name, excess in self._replica.runner.router.engine.over_limits().items():
            if name in given:
                raise SettingsError(
                    f"`{name}` = {given[name]:,} would drop {excess:,} for good, on every worker; "
                    "leave it out, or confirm (--confirm)"
                )

    def can_share(self) -> bool:
        """A learner of version 0.1 would pass over the settings without an answer."""
        replica = self._replica
        return bool(self.unshared and replica.learned.names) and not replica.is_overdue()

    def share(self, session: Session, writer: Writer, loop: Loop) -> None:
        replica, change = self._replica, SettingsChange(self.unshared, self._is_confirmed)
        differences = replica.runner.router.engine.overrides()
        end = commands.ask(session, writer, change, loop.going)
        while not replica.has_obeyed(session, end):
            if not loop.going(0.05):
                return
        replica.runner.forget_given()
        self.unshared = {}
        tell_of_changes(differences)
        for unknown in replica.runner.router.engine.views.unknown_queues():
            log.warning(unknown)

    def _differences(self, mine: dict[str, str]) -> list[str]:
        learned = self._replica.learned
        if theirs := learned.names:
            return [
                f"{use}: {mine.get(use, 'none')} here, {theirs.get(use, 'none')} there"
                for use in theirs | mine
                if mine.get(use) != theirs.get(use)
            ]
        # Version 0.1 recorded only the topics that the learner read.
        return [
            f"{use}: {mine[use]} here, one of {', '.join(sorted(learned.topics))} there"
            for use in ("--tickets-topic", "--labels-topic", "--predictions-topic")
            if theirs is None and learned.topics and mine[use] not in learned.topics
        ]
