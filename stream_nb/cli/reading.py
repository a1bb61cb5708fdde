"""The model as the commands that only look see it: from a state folder, or from a cluster."""

import logging
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING

from stream_nb.settings import Settings
from stream_nb.settings.notices import tell_of_overrides

if TYPE_CHECKING:
    from stream_nb.router import Router


@contextmanager
def looking_at(settings: Settings, ledger: bool = True) -> Iterator[Router]:
    """A router that is not to be changed. Without `ledger` it can only predict and show queues.

    The text of waiting tickets can be read until the block ends. Keep the block short, since a
    writer cannot finish erasing deleted text meanwhile.
    """
    with ExitStack() as stack:
        if settings.kafka:
            from stream_nb.cli import cluster

            router = cluster.read_router(settings)
        else:
            from stream_nb.router import Router
            from stream_nb.store.folder import reading_folder

            router = Router(settings)
            stack.enter_context(reading_folder(settings.state, router.engine, ledger=ledger))
        tell_of_overrides(router.engine.overrides())
        if awaited := router.engine.unencoded():
            logging.getLogger(__name__).warning(
                f"The encoder is not used, since {awaited:,} examples have no vector yet. "
                "`stream-nb settings --encoder NAME` gives them one."
            )
        yield router


def read_router(settings: Settings, ledger: bool = False) -> Router:
    """As `looking_at`, for a command that needs no waiting ticket's text."""
    with looking_at(settings, ledger) as router:
        return router
