"""The model as the commands that only look see it: from a state folder, or from a cluster."""

from typing import TYPE_CHECKING

from stream_nb.settings import Settings

if TYPE_CHECKING:
    from stream_nb.router import Router


def read_router(settings: Settings, ledger: bool = False) -> "Router":
    """A router that is not to be changed. It has its examples if `ledger` is true."""
    if settings.kafka:
        from stream_nb.cli import cluster

        return cluster.read_router(settings)
    from stream_nb.runner import read_state

    return read_state(settings, ledger)
