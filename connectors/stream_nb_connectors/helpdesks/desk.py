"""One helpdesk as seen from a running router: the parts that reading and writing share."""

from stream_nb.ports import Service
from stream_nb.settings import Settings
from stream_nb.spelling import queue_key
from stream_nb_connectors.helpdesks.api import Address, Snapshot, address_of
from stream_nb_connectors.helpdesks.memory import Memory
from stream_nb_connectors.helpdesks.vendor import Vendor
from stream_nb_connectors.outbox.line import Line


class Desk:
    def __init__(self, service: Service, settings: Settings, vendor: Vendor) -> None:
        self.service, self.settings, self.vendor = service, settings, vendor
        self.memory = Memory(service.outbox, vendor)
        self.line = Line("helpdesk", service.outbox, shadow=not settings.write_back)
        self._prefix = settings.id_prefix or ""
        self._intake = {queue_key(name) for name in settings.intake_queues}

    def projects(self) -> list[str]:
        """Those that are given, or else those that webhooks have named."""
        if self.vendor.project is None:
            return [""]
        usual = [self.vendor.default_project] if self.vendor.default_project else []
        return self.settings.helpdesk_project or sorted(self.memory.positions.all()) or usual

    def sole_project(self) -> str | None:
        projects = self.projects()
        return projects[0] if len(projects) == 1 else None

    def owns(self, ticket_id: str) -> bool:
        """An id without the helpdesk's prefix is another source's."""
        return ticket_id.startswith(self._prefix)

    def address(self, ticket_id: str) -> Address | None:
        if sighting := self.memory.sightings.get(ticket_id):
            return sighting.address
        if not (self.vendor.id_is_number and self.owns(ticket_id)):
            return None
        return address_of(self.sole_project() or "", ticket_id.removeprefix(self._prefix))

    def is_routed_to(self, name: str) -> bool:
        return self.service.router.engine.views.queue_named(name) is not None

    def is_intake(self, project: str, queue: str) -> bool:
        """Whether the settings name this queue, which is spelled as the API does, as an intake."""
        return not self._intake.isdisjoint(
            map(queue_key, (queue, self.memory.named(project, queue)))
        )

    def is_choice(self, project: str, ticket: Snapshot, queue: str) -> bool:
        """Whether a queue that a ticket was created with is a person's choice, not a default."""
        if self._intake:
            return not self.is_intake(project, queue)
        return ticket.chosen and self.is_routed_to(self.memory.named(project, queue))

    def queues_among(self, project: str, labels: list[str]) -> list[str]:
        """Leave out the labels that name no queue, such as `bug`."""
        if self.vendor.queue_key:
            return labels
        prefix = self.settings.label_prefix
        return [
            label
            for label in labels
            if self.is_intake(project, label)
            or (label.startswith(prefix) if prefix else self.is_routed_to(label))
            # A component is a queue even before the model has heard of it.
            or not (prefix or self.vendor.remove)
        ]
