"""Look at state folders from outside."""

import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

from stream_nb import Router
from stream_nb.store.folder import reading_folder

ARCHIVES = Path(__file__).with_name("released")


def read_state(settings, ledger=False):
    router = Router(settings)
    with reading_folder(settings.state, router.engine, ledger=ledger):
        return router


def files(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def unpack_release(version, folder):
    shutil.unpack_archive(ARCHIVES / f"format-{version}.zip", folder)
    return folder


def connect(folder):
    return closing(sqlite3.connect(folder / "ledger.sqlite3", isolation_level=None))


def format_of(folder):
    with connect(folder) as database:
        return database.execute("PRAGMA user_version").fetchone()[0]
