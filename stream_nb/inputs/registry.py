"""Values with Schema Registry framing: Avro and JSON Schema.

A fault of the registry is a ServiceError, which pauses the stream. A fault of the value is a
BadRecord. The two are never confused, or an outage would reject good tickets.
"""

import io
import pkgutil
import struct
from typing import Any, Final

from stream_nb.errors import BadRecord, ServiceError, SettingsError
from stream_nb.settings.inputs import InputSettings

try:
    from confluent_kafka.schema_registry import (
        RuleMode,
        Schema,
        SchemaRegistryClient,
        SchemaRegistryError,
    )
    from confluent_kafka.schema_registry.avro import AvroDeserializer
    from confluent_kafka.schema_registry.rule_registry import RuleRegistry
    from confluent_kafka.schema_registry.serde import SchemaId
    from confluent_kafka.serialization import MessageField, SerializationContext, SerializationError
except ImportError:
    raise SettingsError(
        "--schema-registry needs an extra; in the project's folder: pip install '.[registry]'"
    ) from None

_TIMEOUT_SECONDS: Final = 3
_NO_SUCH_SCHEMA: Final = 40403
_READING_MODES: Final = (RuleMode.READ, RuleMode.WRITEREAD)
_RULES: Final = "confluent_kafka.schema_registry.rules"
_KEY_SERVICES: Final = (
    "encryption.awskms.aws_driver:AwsKmsDriver",
    "encryption.azurekms.azure_driver:AzureKmsDriver",
    "encryption.gcpkms.gcp_driver:GcpKmsDriver",
    "encryption.hcvault.hcvault_driver:HcVaultKmsDriver",
    "encryption.localkms.local_driver:LocalKmsDriver",
)
# What the client needs to have registered for each type of rule.
_EXECUTORS: Final = {
    "CEL": ("cel.cel_executor:CelExecutor",),
    "CEL_FIELD": ("cel.cel_field_executor:CelFieldExecutor",),
    "JSONATA": ("jsonata.jsonata_executor:JsonataExecutor",),
    "ENCRYPT": ("encryption.encrypt_executor:FieldEncryptionExecutor", *_KEY_SERVICES),
    "ENCRYPT_PAYLOAD": ("encryption.encrypt_executor:EncryptionExecutor", *_KEY_SERVICES),
}


class Registry:
    def __init__(self, settings: InputSettings) -> None:
        auth = settings.schema_registry_auth
        options = {
            "url": settings.schema_registry,
            "basic.auth.user.info": auth and auth.get_secret_value(),
            "ssl.ca.location": settings.schema_registry_ca,
            "timeout": _TIMEOUT_SECONDS,
            # The caller retries, and keeps its place in the consumer group meanwhile.
            "max.retries": 0,
        }
        try:
            self._client = SchemaRegistryClient({k: v for k, v in options.items() if v is not None})
        except ValueError, OSError:
            # The client's message may repeat a password in the URL.
            raise SettingsError(
                "bad setting schema_registry: expected an http or https URL, USER:PASSWORD in "
                "schema_registry_auth, and a readable schema_registry_ca"
            ) from None
        self._read_avro = AvroDeserializer(
            self._client, conf={"subject.name.strategy.type": "TOPIC"}
        )
        self._types: dict[bytes, str] = {}
        self._rules: dict[bytes, set[str]] = {}
        self._decoded: set[bytes] = set()
        """The frames of the schemas under which a value has been read."""

    def unframe(self, framed: bytes, topic: str) -> Any:
        """Return an Avro value decoded, or a JSON Schema value as its JSON bytes."""
        schema_id, payload = SchemaId("AVRO"), io.BytesIO(framed)
        try:
            schema_id.from_bytes(payload)
        except SerializationError, ValueError, struct.error:
            raise BadRecord("the value's Schema Registry framing is damaged") from None
        frame = framed[: payload.tell()]
        if frame not in self._types:
            schema = self._fetch(schema_id)
            self._types[frame] = schema.schema_type or "AVRO"
            self._rules[frame] = _reading_rules(schema)
        if self._types[frame] == "JSON":
            return payload.read()
        if self._types[frame] != "AVRO":
            raise BadRecord("the value is Protobuf, expected Avro, JSON Schema or plain JSON")
        return self._avro(framed, frame, topic)

    def _avro(self, framed: bytes, frame: bytes, topic: str) -> Any:
        rules = self._rules[frame]
        for rule in rules:
            _register(rule)
        # The client runs rules only with a context, but then looks schemas up by the topic's name.
        context = SerializationContext(topic, MessageField.VALUE) if rules else None
        try:
            value = self._read_avro(framed, context)
        except Exception as error:
            if isinstance(error, SchemaRegistryError) or _is_network_fault(error):
                raise _unavailable(error) from None
            if not (rules and isinstance(error, SerializationError)):
                raise BadRecord("the value does not match its Avro schema") from None
            if frame not in self._decoded and any("ENCRYPT" in rule for rule in rules):
                raise ServiceError(
                    "cannot decrypt the topic's values; check the key service and its credentials"
                ) from None
            raise BadRecord("the value fails a rule of its Avro schema") from None
        self._decoded.add(frame)
        return value

    def _fetch(self, schema_id: SchemaId) -> Schema:
        try:
            if schema_id.id is not None:
                schema = self._client.get_schema(schema_id.id)
            else:
                schema = self._client.get_schema_by_guid(str(schema_id.guid))
        except Exception as error:
            if isinstance(error, SchemaRegistryError) and error.error_code == _NO_SUCH_SCHEMA:
                raise BadRecord(
                    f"the registry has no schema {schema_id.guid or schema_id.id}; "
                    "check that --schema-registry names the producer's registry"
                ) from None
            raise _unavailable(error) from None
        return schema


def _reading_rules(schema: Schema) -> set[str]:
    """Return the types of the rules that apply when a value is read."""
    if schema.rule_set is None:
        return set()
    rules = [*(schema.rule_set.domain_rules or ()), *(schema.rule_set.encoding_rules or ())]
    return {str(r.type).upper() for r in rules if not r.disabled and r.mode in _READING_MODES}


def _register(rule: str) -> None:
    registered = RuleRegistry.get_global_instance()  # type: ignore[no-untyped-call]
    if registered.get_executor(rule) is None:
        try:
            for part in [pkgutil.resolve_name(f"{_RULES}.{n}") for n in _EXECUTORS.get(rule, ())]:
                part.register()
        except ImportError:
            raise ServiceError(
                f"the topic's schema has a {rule} rule, which needs more packages: "
                "pip install 'confluent-kafka[rules]'"
            ) from None


def _is_network_fault(error: Exception) -> bool:
    """The client fetches referenced schemas as it decodes, with one of several HTTP libraries."""
    return any(kind.__name__ == "TransportError" for kind in type(error).__mro__)


def _unavailable(error: Exception) -> ServiceError:
    if isinstance(error, SchemaRegistryError):
        return ServiceError(f"the schema registry answered with HTTP {error.http_status_code}")
    return ServiceError(f"cannot reach the schema registry ({type(error).__name__})")
