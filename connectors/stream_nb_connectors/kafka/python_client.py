"""The client interface on kafka-python, with a guard for each of that library's traps."""

import uuid
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from operator import attrgetter
from typing import Any, Final

import kafka
from kafka import TopicPartition, errors
from kafka.admin import ConfigResource, OffsetSpec
from kafka.net.sasl.oauth import AbstractTokenProvider
from pydantic import TypeAdapter

from stream_nb.errors import ServiceError, SettingsError
from stream_nb.settings import Settings
from stream_nb_connectors.kafka.access import Access
from stream_nb_connectors.kafka.clients import (
    FETCH_BYTES,
    READ_AHEAD_BYTES,
    TIMEOUT,
    Commits,
    Committed,
    Edge,
    Interrupted,
    Message,
    Offsets,
    Partition,
    Topic,
    known,
)
from stream_nb_connectors.kafka.header_names import read_past_bad_header_names
from stream_nb_connectors.kafka.python_calls import END_OF_NOTE, Calls
from stream_nb_connectors.kafka.python_producer import PythonProducer
from stream_nb_connectors.kafka.tokens import Tokens

_KINDS: Final = (kafka.KafkaAdminClient, kafka.KafkaConsumer, kafka.KafkaProducer)
_NEXT_FETCH_WITHIN: Final = 0.02
_size_of: Final = attrgetter("serialized_value_size")


class _TokenProvider(AbstractTokenProvider):  # type: ignore[misc]
    def __init__(self, tokens: Tokens) -> None:
        self._tokens = tokens

    def token(self) -> str:
        return self._tokens.current()[0]

    def extensions(self) -> dict[str, str]:
        return self._tokens.extensions


class PythonClient(Calls):
    def __init__(self, settings: Settings) -> None:
        super().__init__(access := Access(settings))
        read_past_bad_header_names()
        self._settings = settings
        self._shared = {
            "bootstrap_servers": (settings.kafka or "").split(","),
            "client_id": settings.application_id,
            "security_protocol": access.protocol,
            "sasl_mechanism": settings.kafka_sasl,
            "sasl_plain_username": settings.kafka_username,
            "sasl_plain_password": access.password,
            "sasl_oauth_token_provider": access.tokens and _TokenProvider(access.tokens),
            "ssl_cafile": settings.kafka_ca_file,
            "ssl_certfile": settings.kafka_cert_file,
            "ssl_keyfile": settings.kafka_key_file,
            # Without a password OpenSSL would ask the terminal for one.
            "ssl_password": access.key_password or "",
            "bootstrap_timeout_ms": int(TIMEOUT * 500),
            "request_timeout_ms": int(TIMEOUT * 2000),
            "reconnect_backoff_max_ms": 1000,
            # Each transaction that follows another at once sleeps for this long.
            "retry_backoff_ms": 10,
            "allow_auto_create_topics": False,
            "metrics_enabled": False,
        }
        self._passed = dict(_typed(name, value) for name, value in access.properties.items())

    def admin(self) -> PythonAdmin:
        return PythonAdmin(self._access, self._make(kafka.KafkaAdminClient, {}))

    def consumer(self, group: str | None = None, name: str | None = None) -> PythonConsumer:
        session = int(self._settings.session_timeout.total_seconds() * 1000)
        options = {
            "group_id": group,
            "enable_auto_commit": False,
            "auto_offset_reset": "none",
            "isolation_level": "read_committed",
            "session_timeout_ms": session,
            "heartbeat_interval_ms": session // 10,
            "max_partition_fetch_bytes": FETCH_BYTES,
            "fetch_max_wait_ms": 100,
        }
        named = {"client_id": name} if name else {}
        consumer = self._make(kafka.KafkaConsumer, options, **named)
        return PythonConsumer(self._access, consumer)

    def producer(self, transactional_id: str, timeout: float) -> PythonProducer:
        codec, batch_bytes = self._settings.kafka_compression, self._access.batch_bytes
        options = {
            "transactional_id": transactional_id,
            "transaction_timeout_ms": int(timeout * 1000),
            "compression_type": None if codec == "none" else codec,
            "batch_size": batch_bytes,
            # A flush follows every batch of sends, so this delays nothing.
            "linger_ms": 100,
            "max_request_size": 1 << 26,
            "max_block_ms": int(TIMEOUT * 1000),
        }
        producer = self._make(kafka.KafkaProducer, options)
        return PythonProducer(self._access, producer, timeout, batch_bytes)

    def _make(self, kind: Any, options: dict[str, Any], **forced: Any) -> Any:
        if self._access.tokens:
            self._access.tokens.current()  # The library would report a failure as a timeout.
        config = self._shared | options | self._passed | forced
        its_own = {name: value for name, value in config.items() if name in kind.DEFAULT_CONFIG}
        with self._translated(connecting=True):
            try:
                return kind(**its_own)
            except (errors.KafkaConfigurationError, TypeError, ValueError) as error:
                raise SettingsError(f"bad Kafka setting: {self._access.explain(error)}") from None


def _typed(name: str, value: object) -> tuple[str, object]:
    """Spell a property as kafka-python does, with the type of its default."""
    name = name.replace(".", "_")
    defaults = [kind.DEFAULT_CONFIG[name] for kind in _KINDS if name in kind.DEFAULT_CONFIG]
    if not defaults:
        raise SettingsError(f"kafka_properties: kafka-python has no property {name}")
    wanted = type(defaults[0])
    if wanted not in (bool, int, float):
        return name, int(value) if isinstance(value, str) and name.endswith("_bytes") else value
    try:
        return name, TypeAdapter(wanted).validate_python(value)
    except ValueError:
        raise SettingsError(f"kafka_properties: {name} expects {wanted.__name__}") from None


def _committed(at: Any) -> Committed:
    return Committed(at.offset, (at.metadata or "").removesuffix(END_OF_NOTE))


class PythonAdmin(Calls):
    def __init__(self, access: Access, admin: Any) -> None:
        super().__init__(access)
        self._admin = admin

    def brokers(self) -> int:
        return len(self._bounded(self._admin.describe_cluster)["brokers"])

    def describe(self, topics: Collection[str]) -> dict[str, Topic]:
        found = {}
        for topic in self._bounded(self._admin.describe_topics, list(topics)):
            name, error = topic["name"], errors.for_code(topic["error_code"])
            if error is errors.NoError:
                identity = uuid.UUID(str(topic.get("topic_id") or uuid.UUID(int=0)))
                found[name] = Topic(identity.hex, len(topic["partitions"]))
            elif error is not errors.UnknownTopicOrPartitionError:
                with self._translated():
                    raise error(name)
        return found

    def configuration(self, topic: str) -> dict[str, str]:
        resources = [ConfigResource("topic", topic)]
        described = self._bounded(lambda: self._admin.describe_configs(resources, False, "all"))
        return {name: entry["value"] for name, entry in described["topic"][topic].items()}

    def create(self, topic: str, partitions: int, replicas: int, config: dict[str, str]) -> None:
        plan = {"num_partitions": partitions, "replication_factor": replicas, "configs": config}
        answer = self._bounded(lambda: self._admin.create_topics({topic: plan}, raise_errors=False))
        (outcome,) = answer["topics"]
        error = errors.for_code(outcome["error_code"])
        if error not in (errors.NoError, errors.TopicAlreadyExistsError):
            raise ServiceError(outcome["error_message"] or error.__name__)

    def offsets(self, partitions: Collection[Partition], edge: Edge) -> Offsets:
        spec = OffsetSpec.EARLIEST if edge == "first" else OffsetSpec.LATEST
        level = "read_committed" if edge == "stable" else "read_uncommitted"
        wanted = {TopicPartition(*partition): spec for partition in partitions}
        found = self._bounded(self._admin.list_partition_offsets, wanted, level)
        return known({partition: found[partition].offset for partition in partitions})

    def group_offsets(self, group: str, partitions: Collection[Partition]) -> Commits:
        asked = {group: [TopicPartition(*partition) for partition in partitions]}
        found = self._bounded(self._admin.list_group_offsets, asked)[group]
        return {partition: _committed(at) for partition, at in found.items() if at.offset >= 0}

    def close(self) -> None:
        with suppress(ServiceError):
            self._bounded(self._admin.close)


class _Deals(kafka.ConsumerRebalanceListener):  # type: ignore[misc]
    """Runs on the client's own thread, where calls to the consumer raise: it only takes note."""

    def __init__(self) -> None:
        self.unheard: list[list[Partition]] = []
        self.holds = False

    def on_partitions_revoked(self, revoked: Collection[Partition]) -> None:
        self.holds = False

    def on_partitions_lost(self, lost: Collection[Partition]) -> None:
        self.holds = False
        self.unheard.append([])

    def on_partitions_assigned(self, assigned: Collection[Partition]) -> None:
        self.unheard.append(list(assigned))
        self.holds = True


class PythonConsumer(Calls):
    def __init__(self, access: Access, consumer: Any) -> None:
        super().__init__(access)
        self._consumer = consumer
        self._deals = _Deals()
        self._reading: list[Any] = []

    def subscribe(self, topic: str) -> None:
        # Otherwise the topic's metadata causes a second join, and if a poll times out during that
        # one the member is evicted and never returns.
        self._bounded(self._consumer.partitions_for_topic, topic)
        self._consumer.subscribe([topic], listener=self._deals)

    def reassigned(self) -> list[Partition] | None:
        latest = None
        while self._deals.unheard:
            latest = self._deals.unheard.pop(0)
        return latest

    def membership(self) -> Any | None:
        # An evicted consumer gives generation -1 and no member id, which brokers do not fence.
        member = self._consumer.group_metadata()
        is_member = self._deals.holds and member.generation_id >= 0 and member.member_id
        return member if is_member else None

    def committed(self, partitions: Collection[Partition]) -> Commits:
        found = {}
        for partition in partitions:
            with self._translated():
                at = self._consumer.committed(TopicPartition(*partition), True, TIMEOUT * 2000)
            if at is not None:
                found[partition] = _committed(at)
        return found

    def seek(self, offsets: Offsets) -> None:
        self._reading = [TopicPartition(*partition) for partition in offsets]
        with self._translated():
            if self._consumer.subscription() is None:
                self._consumer.assign(self._reading)
            self._require_assigned()
            for partition in self._reading:
                self._consumer.seek(partition, offsets[partition])

    def poll(self, limit: int, timeout: float) -> Mapping[Partition, Sequence[Message]]:
        """The library reads only one fetch ahead, and a backlog is worth larger batches."""
        found, room = dict[Partition, list[Message]](), READ_AHEAD_BYTES
        while limit and room > 0:
            size = 0
            for partition, messages in self._fetched(limit, timeout).items():
                found.setdefault(partition, []).extend(messages)
                limit -= len(messages)
                size += sum(map(_size_of, messages))
            if size < FETCH_BYTES // 2:
                break
            room, timeout = room - size, _NEXT_FETCH_WITHIN
        return found

    def _fetched(self, limit: int, timeout: float) -> dict[Partition, list[Message]]:
        with self._translated():
            try:
                polled: dict[Partition, list[Message]] = self._consumer.poll(timeout * 1000, limit)
            except errors.NoOffsetForPartitionError:
                return {}  # A newly dealt partition has no offset until the caller seeks.
            except errors.OffsetOutOfRangeError:
                if not self._deals.unheard:
                    raise
                return {}  # Or it has the group's, which may have expired.
            return polled

    def positions(self) -> Offsets:
        self._require_assigned()
        with self._translated():
            found = {p: self._consumer.position(p, TIMEOUT * 1000) for p in self._reading}
        if None in found.values():
            raise Interrupted("a partition has no position")
        return found

    def pause(self, partition: Partition, paused: bool) -> None:
        (self._consumer.pause if paused else self._consumer.resume)(TopicPartition(*partition))

    def close(self) -> None:
        with suppress(ServiceError):
            self._bounded(self._consumer.close, False, 2000)

    def _require_assigned(self) -> None:
        if not self._consumer.assignment().issuperset(self._reading):
            raise Interrupted("the group took a partition away")
