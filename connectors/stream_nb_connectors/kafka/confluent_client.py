"""The client interface on confluent-kafka."""

from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from functools import partial
from operator import methodcaller
from typing import Any, Final

import confluent_kafka as confluent
import msgspec
from confluent_kafka import KafkaError, KafkaException, TopicPartition
from confluent_kafka.admin import (  # type: ignore[attr-defined]
    AdminClient,
    ConfigResource,
    NewTopic,
    OffsetSpec,
)

from stream_nb.errors import ServiceError, SettingsError
from stream_nb.settings import Settings
from stream_nb_connectors.kafka.access import Access
from stream_nb_connectors.kafka.clients import (
    FETCH_BYTES,
    READ_AHEAD_BYTES,
    TIMEOUT,
    UNREADABLE_HEADERS,
    Commits,
    Committed,
    Edge,
    Message,
    Offsets,
    Partition,
    Topic,
    known,
)
from stream_nb_connectors.kafka.confluent_errors import REFUSALS, translated
from stream_nb_connectors.kafka.confluent_producer import ConfluentProducer
from stream_nb_connectors.kafka.tokens import Tokens

# Given a name that is not UTF-8, `headers` returns a broken list with an error set. A plain call
# lets that error surface anywhere later; this one raises it at once.
_headers_of: Final = methodcaller("headers")


class ConfluentClient:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._access = access = Access(settings)
        secured = {
            "sasl.mechanism": settings.kafka_sasl,
            "sasl.username": settings.kafka_username,
            "sasl.password": access.password,
            "ssl.ca.location": settings.kafka_ca_file,
            "ssl.certificate.location": settings.kafka_cert_file,
            "ssl.key.location": settings.kafka_key_file or settings.kafka_cert_file,
            "ssl.key.password": access.key_password,
        }
        self._shared: dict[str, Any] = {
            "bootstrap.servers": settings.kafka,
            "client.id": settings.application_id,
            "security.protocol": access.protocol,
            "reconnect.backoff.max.ms": 1000,
            "retry.backoff.ms": 10,
            "allow.auto.create.topics": False,
            "logger": access.logger,
        } | {name: str(value) for name, value in secured.items() if value}
        if access.tokens:
            self._shared["oauth_cb"] = partial(_token, access.tokens)

    def admin(self) -> ConfluentAdmin:
        return ConfluentAdmin(self._access, self._make)

    def consumer(self, group: str | None = None, name: str | None = None) -> ConfluentConsumer:
        session = int(self._settings.session_timeout.total_seconds() * 1000)
        options = {
            # The library wants a group even from a consumer that never joins it.
            "group.id": group or f"{self._settings.application_id}.readers",
            "enable.auto.commit": False,
            "auto.offset.reset": "error",
            "isolation.level": "read_committed",
            "enable.partition.eof": True,
            "session.timeout.ms": session,
            "heartbeat.interval.ms": session // 10,
            "max.partition.fetch.bytes": FETCH_BYTES,
            "queued.min.messages": 20_000,
            "queued.max.messages.kbytes": READ_AHEAD_BYTES >> 10,
            "fetch.queue.backoff.ms": 10,
            "fetch.wait.max.ms": 100,
        }
        named = {"client.id": name} if name else {}
        return ConfluentConsumer(self._access, self._make(confluent.Consumer, options, **named))

    def producer(self, transactional_id: str, timeout: float) -> ConfluentProducer:
        batch_bytes = self._access.batch_bytes
        options = {
            "transactional.id": transactional_id,
            "transaction.timeout.ms": int(timeout * 1000),
            "compression.type": self._settings.kafka_compression,
            "partitioner": "murmur2_random",
            "batch.size": batch_bytes,
            "linger.ms": 100,
            "message.max.bytes": 1 << 26,
            # A transaction is in memory already, and is flushed before the next one.
            "queue.buffering.max.messages": 0,
            "queue.buffering.max.kbytes": 2**31 - 1,
        }
        producer = self._make(confluent.Producer, options)
        return ConfluentProducer(self._access, producer, timeout, batch_bytes)

    def _make(self, kind: Callable[..., Any], options: dict[str, Any], **forced: Any) -> Any:
        if self._access.tokens:
            self._access.tokens.current()  # The library would report a failure as a timeout.
        try:
            return kind(self._shared | options | self._access.properties | forced)
        except (KafkaException, TypeError, ValueError) as error:
            raise SettingsError(f"bad Kafka setting: {self._access.explain(error)}") from None


def _token(tokens: Tokens, _: str | None) -> tuple[str, float, str, dict[str, str]]:
    return *tokens.current(), "stream-nb", tokens.extensions


class ConfluentAdmin:
    def __init__(self, access: Access, make: Callable[..., Any]) -> None:
        self._access, self._make = access, make
        self._admin = admin = make(AdminClient, {})
        self._onlookers: dict[str, ConfluentConsumer] = {}
        with translated(access, connecting=True):
            try:
                self._brokers = len(
                    admin.describe_cluster(request_timeout=TIMEOUT / 2).result().nodes
                )
            finally:
                admin.poll(0)  # Hands the library's complaints to the logger.

    def brokers(self) -> int:
        return self._brokers

    def describe(self, topics: Collection[str]) -> dict[str, Topic]:
        self._admin.poll(0)
        asked = confluent.TopicCollection(list(topics))
        found = {}
        for name, answer in self._admin.describe_topics(asked, request_timeout=TIMEOUT).items():
            if not _failed_with(answer, KafkaError.UNKNOWN_TOPIC_OR_PART):
                topic = self._result(answer, name)
                uuid = topic.topic_id
                halves = uuid.get_most_significant_bits(), uuid.get_least_significant_bits()
                identity = b"".join(half.to_bytes(8, signed=True) for half in halves)
                found[name] = Topic(identity.hex(), len(topic.partitions))
        return found

    def configuration(self, topic: str) -> dict[str, str]:
        asked = [ConfigResource("topic", topic)]
        (answer,) = self._admin.describe_configs(asked, request_timeout=TIMEOUT).values()
        return {name: entry.value for name, entry in self._result(answer, topic).items()}

    def create(self, topic: str, partitions: int, replicas: int, config: dict[str, str]) -> None:
        plan = NewTopic(topic, partitions, replicas, config=config)
        answer = self._admin.create_topics([plan], request_timeout=TIMEOUT)[topic]
        if answer.exception() and not _failed_with(answer, KafkaError.TOPIC_ALREADY_EXISTS):
            raise ServiceError(answer.exception().args[0].str())

    def offsets(self, partitions: Collection[Partition], edge: Edge) -> Offsets:
        spec = OffsetSpec.earliest() if edge == "first" else OffsetSpec.latest()  # type: ignore
        levels = confluent.IsolationLevel
        answers = self._admin.list_offsets(
            {TopicPartition(*partition): spec for partition in partitions},
            isolation_level=levels.READ_COMMITTED if edge == "stable" else levels.READ_UNCOMMITTED,
            request_timeout=TIMEOUT,
        )
        found = {(p.topic, p.partition): self._result(a, p.topic) for p, a in answers.items()}
        return known({partition: at.offset for partition, at in found.items()})

    def group_offsets(self, group: str, partitions: Collection[Partition]) -> Commits:
        # Through a consumer that never joins: the admin call hangs once the coordinator restarts.
        if group not in self._onlookers:
            options = {"group.id": group, "isolation.level": "read_uncommitted"}
            unused = {"enable.auto.commit": False, "session.timeout.ms": 1000}
            consumer = self._make(confluent.Consumer, options | unused)
            self._onlookers[group] = ConfluentConsumer(self._access, consumer)
        self._onlookers[group].poll(1, 0)  # Only a poll renews its OAuth token.
        return self._onlookers[group].committed(partitions)

    def close(self) -> None:
        for onlooker in self._onlookers.values():
            onlooker.close()
        del self._admin

    def _result(self, answer: Any, name: str) -> Any:
        if _failed_with(answer, *REFUSALS):
            raise self._access.refusal(f"{answer.exception().args[0].name()}: {name}")
        with translated(self._access):
            return answer.result()


def _failed_with(answer: Any, *codes: int) -> bool:
    error = answer.exception()
    return isinstance(error, KafkaException) and error.args[0].code() in codes


def _note_of(committed: Any) -> str:
    """The library reads past the end of a note that another program wrote."""
    with suppress(UnicodeDecodeError):
        return str(committed.metadata or "")
    return ""


class _Message(msgspec.Struct, gc=False):
    offset: int
    timestamp: int
    key: bytes | None
    value: bytes | None
    headers: Sequence[tuple[str, bytes | None]]


class ConfluentConsumer:
    def __init__(self, access: Access, consumer: Any) -> None:
        self._access, self._consumer = access, consumer
        self._dealt: list[Partition] | None = None
        self._is_member = False
        self._positions: Offsets = {}

    def subscribe(self, topic: str) -> None:
        def assigned(consumer: Any, partitions: list[Any]) -> None:
            self._dealt, self._is_member = [(p.topic, p.partition) for p in partitions], True
            consumer.assign([])  # Nothing is read until the caller seeks.

        def revoked(consumer: Any, partitions: list[Any]) -> None:
            self._is_member = False

        def lost(consumer: Any, partitions: list[Any]) -> None:
            self._dealt, self._is_member = [], False

        self._consumer.subscribe([topic], on_assign=assigned, on_revoke=revoked, on_lost=lost)

    def reassigned(self) -> list[Partition] | None:
        dealt, self._dealt = self._dealt, None
        return dealt

    def membership(self) -> Any | None:
        # Eviction clears the member id before a callback tells of it, and brokers fence by that id.
        member = self._consumer.consumer_group_metadata()
        return member if self._is_member and self._consumer.memberid() else None

    def committed(self, partitions: Collection[Partition]) -> Commits:
        with translated(self._access):
            found = self._consumer.committed([TopicPartition(*p) for p in partitions], TIMEOUT * 2)
            if error := next((p.error for p in found if p.error), None):
                raise KafkaException(error)
        held = (p for p in found if p.offset >= 0)
        return {(p.topic, p.partition): Committed(p.offset, _note_of(p)) for p in held}

    def seek(self, offsets: Offsets) -> None:
        self._positions = dict(offsets)
        with translated(self._access):
            self._consumer.assign([TopicPartition(*p, offset) for p, offset in offsets.items()])

    def poll(self, limit: int, timeout: float) -> Mapping[Partition, Sequence[Message]]:
        polled: dict[Partition, list[Message]] = {}
        with translated(self._access):
            # One call would wait for all `limit` records.
            if found := self._consumer.consume(1, timeout):
                found += self._consumer.consume(limit - 1, 0)
            for item in found:
                partition = item.topic(), item.partition()
                if (error := item.error()) is None:
                    offset = item.offset()
                    try:
                        headers = _headers_of(item) or ()
                    except SystemError, UnicodeDecodeError:
                        headers = UNREADABLE_HEADERS
                    message = _Message(
                        offset, item.timestamp()[1], item.key(), item.value(), headers
                    )
                    polled.setdefault(partition, []).append(message)
                    self._positions[partition] = offset + 1
                elif error.code() == KafkaError._PARTITION_EOF:
                    self._positions[partition] = item.offset()
                else:
                    raise KafkaException(error)
        return polled

    def positions(self) -> Offsets:
        return dict(self._positions)

    def pause(self, partition: Partition, paused: bool) -> None:
        with translated(self._access):
            (self._consumer.pause if paused else self._consumer.resume)(
                [TopicPartition(*partition)]
            )

    def close(self) -> None:
        with suppress(KafkaException):
            self._consumer.close()
