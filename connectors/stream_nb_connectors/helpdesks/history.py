"""A helpdesk's tickets into a file of JSON lines, which `train` and `evaluate` read.

Beside the file, a bookmark says how much of it is whole and where each project's listing stands.
So a pull goes on after any interruption, and a later one adds only what has changed.
"""

import logging
import os
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, Final

import msgspec

from stream_nb.errors import InputError, SettingsError
from stream_nb.settings import Settings
from stream_nb.spelling import as_text
from stream_nb_connectors.helpdesks import api
from stream_nb_connectors.helpdesks.api import Names, Position
from stream_nb_connectors.helpdesks.client import Client
from stream_nb_connectors.helpdesks.vendor import Vendor
from stream_nb_connectors.outbox.failures import RateLimited, Unavailable, backoff

log = logging.getLogger(__name__)

_ATTEMPTS: Final = 4


class _Bookmark(msgspec.Struct):
    site: str
    size: int = 0
    positions: dict[str, Position] = {}


def named_projects(settings: Settings, vendor: Vendor) -> list[str]:
    if vendor.project is None:
        return [""]
    if settings.helpdesk_project:
        return settings.helpdesk_project
    if vendor.default_project is None:
        raise SettingsError(f"give {vendor.project} with --helpdesk-project")
    return [vendor.default_project]


def pull(client: Client, projects: list[str], path: Path, since: float) -> Iterator[int]:
    """Write a page at a time, and yield its number of tickets once it is durable."""
    marker = path.with_name(path.name + ".bookmark")
    try:
        bookmark = _read_bookmark(path, marker, client.site)
        # It will hold tickets' text.
        with open(path, "ab", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
            file.truncate(bookmark.size)
            _write_bookmark(marker, bookmark)
            for project in projects:
                start = bookmark.positions.get(project, Position(since))
                for records, position in _named_pages(client, project, start):
                    lines = msgspec.json.Encoder().encode_lines(records)
                    file.write(lines)
                    file.flush()
                    os.fsync(file.fileno())
                    bookmark.size += len(lines)
                    bookmark.positions[project] = position
                    _write_bookmark(marker, bookmark)
                    yield len(records)
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from None


def _read_bookmark(path: Path, marker: Path, site: str) -> _Bookmark:
    if not (size := path.stat().st_size if path.exists() else 0):
        return _Bookmark(site)
    try:
        bookmark = msgspec.json.decode(marker.read_bytes(), type=_Bookmark)
    except FileNotFoundError, msgspec.DecodeError:
        bookmark = None
    if bookmark is None or bookmark.site != site or bookmark.size > size:
        raise InputError(f"{path} is not an earlier pull from {site}; choose another name")
    return bookmark


def _write_bookmark(marker: Path, bookmark: _Bookmark) -> None:
    draft = marker.with_suffix(".draft")
    draft.write_bytes(msgspec.json.encode(bookmark))
    draft.replace(marker)


def _named_pages(
    client: Client, project: str, position: Position
) -> Iterator[tuple[list[dict[str, Any]], Position]]:
    key, names = client.vendor.queue_key, Names()
    pages = api.changed_tickets(client, project, position)

    def next_page() -> tuple[list[dict[str, Any]], Position] | None:
        nonlocal pages
        try:
            return next(pages, None)
        except Unavailable:
            pages = api.changed_tickets(client, project, position)
            raise

    if key:
        names = _patiently(lambda: api.queue_names(client, project))
    while page := _patiently(next_page):
        records, position = page
        for record in records:
            if key and (name := names.get(as_text(record.get(key)))):
                record[key] = name
        yield page


def _patiently[Item](call: Callable[[], Item]) -> Item:
    failures = 0
    while True:
        try:
            return call()
        except RateLimited as error:
            wait, reason = error.seconds, str(error)
        except Unavailable as error:
            if (failures := failures + 1) == _ATTEMPTS:
                raise
            wait, reason = backoff(failures), str(error)
        log.warning("%s. Trying again in %.0f s.", reason, wait)
        time.sleep(wait)
