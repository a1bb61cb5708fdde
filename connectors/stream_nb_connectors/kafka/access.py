"""What both client libraries need to reach a cluster, and how they speak of a failure."""

import logging
import re
from typing import Final

from stream_nb.errors import ServiceError, SettingsError
from stream_nb.settings import Settings
from stream_nb_connectors.kafka.clients import TooLarge
from stream_nb_connectors.kafka.tokens import Tokens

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
_LARGEST_BATCH: Final = 1 << 18
_SMALLEST_BATCH: Final = 1 << 9
_SHRINK_BY: Final = 8


class Access(logging.Handler):
    """No message that it makes gives a secret away.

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
            except OSError, UnicodeError:
                raise SettingsError("kafka_password_file cannot be read as UTF-8 text") from None
        uses_tokens = settings.kafka_sasl == "OAUTHBEARER"
        self.tokens = Tokens(settings, self.password or "") if uses_tokens else None
        key_password = settings.kafka_key_password
        self.key_password = key_password and key_password.get_secret_value()
        self.properties = {n.replace("_", "."): v for n, v in settings.kafka_properties.items()}
        if fixed := sorted(_FIXED & self.properties.keys()):
            raise SettingsError(f"kafka_properties cannot set {fixed[0]}: stream-nb relies on it")
        passed = (str(value) for name, value in self.properties.items() if _SECRET.search(name))
        self._secrets = [s for s in (self.password, self.key_password, *passed) if s]
        self.batch_bytes = _LARGEST_BATCH
        """For the next producer."""
        self._complaint = ""
        self.logger = logging.getLogger("kafka")
        self.logger.handlers, self.logger.propagate = [self], False

    def emit(self, record: logging.LogRecord) -> None:
        # Timeouts and waits follow from an earlier complaint, and would hide it.
        if not re.search(r"not ready|[Tt]imed? ?out|brokers are down", said := record.getMessage()):
            self._complaint = said

    def explain(self, error: object, *, connecting: bool = False) -> str:
        said = f"{error}; {self._complaint}" if connecting and self._complaint else str(error)
        for secret in filter(None, (*self._secrets, self.tokens.latest if self.tokens else "")):
            said = said.replace(secret, "***")
        return " ".join(said.split())[:600]

    def refusal(self, error: object) -> ServiceError:
        return ServiceError(
            f"Kafka refuses: {self.explain(error)}. docs/kafka.md lists the ACLs and the topic "
            "settings that stream-nb needs"
        )

    def too_large(self, topics: list[str], batch_bytes: int) -> ServiceError:
        """A topic's `max.message.bytes` limits a whole batch, so batches shrink until they fit.

        Reading the limit instead would need a permission that workers do not otherwise have.
        """
        limit = f"max.message.bytes of the topic {' or '.join(topics)}"
        if batch_bytes <= _SMALLEST_BATCH:
            self.batch_bytes = _LARGEST_BATCH
            return ServiceError(f"a record is larger than the {limit}; raise that limit")
        self.batch_bytes = min(self.batch_bytes, batch_bytes // _SHRINK_BY)
        return TooLarge(f"a batch was over the {limit}; they now have {self.batch_bytes} bytes")
