"""The little that stream-nb asks of a Kafka client library.

No call blocks for ever. One that fails raises `Interrupted`, after which the object is only
closed, or `ServiceError` if trying again cannot help.
"""

import logging
import re
from collections.abc import Collection, Mapping, Sequence
from typing import Any, Final, Literal, NamedTuple, Protocol

from stream_nb.errors import ServiceError, SettingsError
from stream_nb.settings import Settings

TIMEOUT: Final = 15.0
"""Seconds that a call may take."""
FETCH_BYTES: Final = 1 << 18
"""Read-ahead for each partition, which keeps memory flat behind a backlog."""

# The guarantees rest on these, so they cannot be passed through.
_FIXED: Final = frozenset(
    {
        "acks",
        "auto.offset.reset",
        "enable.auto.commit",
        "enable.idempotence",
        "enable.partition.eof",
        "group.id",
        "group.instance.id",
        "group.protocol",
        "isolation.level",
        "partition.assignment.strategy",
        "transactional.id",
    }
)
_SECRET: Final = re.compile(r"password|secret|token|jaas|key.pem|bearer.config|proxy")

Partition = tuple[str, int]
Offsets = dict[Partition, int]
Headers = list[tuple[str, bytes]]
Outgoing = tuple[bytes | None, bytes | None, Headers | None]
"""Key, value and headers."""
Edge = Literal["first", "stable", "last"]
"""Of a partition: its start, the start of its oldest open transaction, and its end."""


class Interrupted(ServiceError):
    """Work broke off, and may succeed on new connections."""


class Message(Protocol):
    offset: int
    timestamp: int
    key: bytes | None
    value: bytes | None
    headers: Sequence[tuple[str, bytes | None]]


class Committed(NamedTuple):
    offset: int
    note: str


Commits = dict[Partition, Committed]


class Topic(NamedTuple):
    id: str
    """Differs between a topic and one that was made again under its name."""
    partitions: int


class Admin(Protocol):
    def brokers(self) -> int: ...

    def describe(self, topics: Collection[str]) -> dict[str, Topic]:
        """Those of the topics that exist."""

    def configuration(self, topic: str) -> dict[str, str]: ...

    def create(self, topic: str, partitions: int, replicas: int, config: dict[str, str]) -> None:
        """It is no error if another worker was quicker."""

    def offsets(self, partitions: Collection[Partition], edge: Edge) -> Offsets: ...

    def group_offsets(self, group: str, partitions: Collection[Partition]) -> Commits:
        """What a group has committed so far, without waiting for its open transactions."""

    def close(self) -> None: ...


class Consumer(Protocol):
    """Reads committed records only, commits nothing, and never picks an offset itself."""

    def subscribe(self, topic: str) -> None: ...

    def reassigned(self) -> list[Partition] | None:
        """This member's partitions, if the group has dealt them since the last call."""

    def membership(self) -> Any | None:
        """What a transaction needs to commit offsets as this member.

        None from when it loses its partitions until `reassigned` has news.
        """

    def committed(self, partitions: Collection[Partition]) -> Commits:
        """The group's offsets, once no open transaction can change them."""

    def seek(self, offsets: Offsets) -> None:
        """Read these partitions, from these offsets."""

    def poll(self, limit: int, timeout: float) -> Mapping[Partition, Sequence[Message]]: ...

    def positions(self) -> Offsets:
        """The next offsets to read. Transaction markers move them too."""

    def pause(self, partition: Partition, paused: bool) -> None: ...

    def close(self) -> None: ...


class Producer(Protocol):
    """Transactional. Making one ends the work of every earlier one with its id."""

    def begin(self) -> None: ...

    def send(self, topic: str, records: Sequence[Outgoing], partitions: int) -> None:
        """Keys pick one of the topic's `partitions` as in Kafka's Java client."""

    def flush(self) -> dict[str, int]:
        """Fail unless every record was written; return the offset after each topic's last."""

    def send_offsets(self, offsets: Mapping[Partition, Committed], membership: Any) -> None: ...

    def commit(self) -> None: ...

    def close(self) -> None: ...


class Client(Protocol):
    def admin(self) -> Admin: ...

    def consumer(self, group: str | None = None, name: str | None = None) -> Consumer:
        """A group deals its partitions to members in the order of their names."""

    def producer(self, transactional_id: str, timeout: float) -> Producer: ...


class Access(logging.Handler):
    """How to reach the cluster, and how to speak of a failure without giving a secret away.

    Client libraries log why a connection failed, many times a second, and then raise only a
    timeout. This keeps their last complaint for the one message that the user gets.
    """

    def __init__(self, settings: Settings) -> None:
        super().__init__(logging.WARNING)
        tls = settings.kafka_tls or settings.kafka_ca_file or settings.kafka_cert_file
        self.protocol = ("SASL_" if settings.kafka_sasl else "") + ("SSL" if tls else "PLAINTEXT")
        self.password = settings.kafka_password and settings.kafka_password.get_secret_value()
        if settings.kafka_password_file:
            try:
                self.password = settings.kafka_password_file.read_text("utf-8").rstrip("\r\n")
            except (OSError, UnicodeError):
                raise SettingsError("kafka_password_file cannot be read as UTF-8 text") from None
        key_password = settings.kafka_key_password
        self.key_password = key_password and key_password.get_secret_value()
        self.properties = {n.replace("_", "."): v for n, v in settings.kafka_properties.items()}
        if fixed := sorted(_FIXED & self.properties.keys()):
            raise SettingsError(f"kafka_properties cannot set {fixed[0]}: stream-nb relies on it")
        passed = (str(value) for name, value in self.properties.items() if _SECRET.search(name))
        self._secrets = [s for s in (self.password, self.key_password, *passed) if s]
        self._complaint = ""
        self.logger = logging.getLogger("kafka")
        self.logger.handlers, self.logger.propagate = [self], False

    def emit(self, record: logging.LogRecord) -> None:
        # Timeouts and waits follow from an earlier complaint, and would hide it.
        if not re.search(r"not ready|[Tt]imed? ?out|brokers are down", said := record.getMessage()):
            self._complaint = said

    def explain(self, error: object, *, connecting: bool = False) -> str:
        said = f"{error}; {self._complaint}" if connecting and self._complaint else str(error)
        for secret in self._secrets:
            said = said.replace(secret, "***")
        return " ".join(said.split())[:600]

    def refusal(self, error: object) -> ServiceError:
        return ServiceError(
            f"Kafka refuses: {self.explain(error)}. docs/kafka.md lists the ACLs and the topic "
            "settings that stream-nb needs"
        )


def known(offsets: Offsets) -> Offsets:
    """While a partition has no leader, confluent-kafka gives a negative offset and no error.

    Taken at its word, that would make any reader seem caught up.
    """
    for (topic, index), offset in offsets.items():
        if offset < 0:
            raise Interrupted(f"{topic} partition {index} has no leader")
    return offsets


def connect(settings: Settings) -> Client:
    if settings.kafka_client == "kafka-python":
        from stream_nb_connectors.kafka.python_client import PythonClient

        return PythonClient(settings)
    try:
        from stream_nb_connectors.kafka.confluent_client import ConfluentClient
    except ImportError:
        raise SettingsError(
            "--kafka-client confluent needs confluent-kafka; install the extra `confluent`"
        ) from None
    return ConfluentClient(settings)
