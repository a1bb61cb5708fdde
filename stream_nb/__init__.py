"""Route support tickets live with incremental naive Bayes."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from stream_nb.estimators import CategoricalNB, ComplementNB
    from stream_nb.router import Router
    from stream_nb.settings import Settings

__all__ = ["CategoricalNB", "ComplementNB", "Router", "Settings"]

# Imported on first use, so that `stream-nb --help` loads neither numba nor river.
_HOMES = {
    "CategoricalNB": "estimators",
    "ComplementNB": "estimators",
    "Router": "router",
    "Settings": "settings",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
