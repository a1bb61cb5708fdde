"""How kafka-python is called: within a time limit, and with its errors translated."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any, Final

from kafka import errors

from stream_nb_connectors.kafka.access import Access
from stream_nb_connectors.kafka.clients import (
    TIMEOUT,
    Interrupted,
    bounded,
)

_REFUSALS: Final = (
    errors.AuthorizationError,
    errors.InvalidSessionTimeoutError,
    errors.InvalidTransactionTimeoutError,
)
# confluent-kafka ends an offset's note with this, and reads past the end of one that lacks it.
END_OF_NOTE: Final = "\0"


class Calls:
    def __init__(self, access: Access) -> None:
        self._access = access

    @contextmanager
    def _translated(self, *, connecting: bool = False) -> Iterator[None]:
        try:
            yield
        except _REFUSALS as error:
            raise self._access.refusal(error) from None
        except (errors.KafkaError, OSError) as error:
            raise Interrupted(self._access.explain(error, connecting=connecting)) from None

    def _bounded[T](self, call: Callable[..., T], *arguments: Any) -> T:
        """Transaction and admin calls never time out."""
        with self._translated():
            return bounded(partial(call, *arguments), TIMEOUT)
