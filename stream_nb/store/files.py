"""The files of a state folder: their names, who may read them, and how they come to be.

A file is written as a draft and then renamed. So one that exists was once whole, and an empty
ledger is damage rather than a new model.
"""

import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Final

from filelock import FileLock, Timeout

from stream_nb.errors import StateError

LEDGER: Final = "ledger.sqlite3"
LOG: Final = f"{LEDGER}-wal"
LOG_INDEX: Final = f"{LEDGER}-shm"
SNAPSHOT: Final = "tables.npz"
EMITTED: Final = "emitted.jsonl"
LOCK: Final = "writer.lock"

PRIVATE: Final = 0o600


def damaged(path: Path, sign: object) -> StateError:
    return StateError(
        f"{path} is damaged ({sign}); restore the folder from a backup, or remove it and train anew"
    )


@contextmanager
def using(folder: Path) -> Iterator[None]:
    """Report the system's refusals as faults of the folder."""
    try:
        yield
    except PermissionError:
        raise StateError(
            f"cannot use {folder} as a state folder: permission denied; run the command as the "
            "folder's owner, or choose another `--state`"
        ) from None
    except OSError as error:
        raise StateError(f"cannot use {folder} as a state folder: {error.strerror}") from None


def has_ledger(folder: Path) -> bool:
    """False for a folder that never held a model. One that lost its model is damaged."""
    ledger = folder / LEDGER
    with using(folder):
        try:
            size = ledger.stat().st_size  # `exists` would take a refusal for absence.
        except FileNotFoundError, NotADirectoryError:
            if any((folder / name).exists() for name in (SNAPSHOT, LOG)):
                raise damaged(folder, f"{LEDGER} is missing") from None
            return False
        # Opening and closing it here would release the locks that SQLite holds in this process.
        if not os.access(ledger, os.R_OK):
            raise PermissionError
        if not size:
            raise damaged(ledger, "it is empty")
    return True


def require_model(folder: Path) -> None:
    if not has_ledger(folder):
        raise StateError(f"{folder} holds no model; run `stream-nb train`, or check `--state`")


@contextmanager
def lock_folder(folder: Path) -> Iterator[None]:
    """Make the folder if need be, and be its only writer."""
    lock = FileLock(folder / LOCK, mode=PRIVATE, blocking=False, thread_local=False)
    with using(folder):
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        try:
            lock.acquire()
        except Timeout:
            raise StateError(
                f"{folder} is locked by another stream-nb process; stop that one, use its HTTP "
                "API, or choose another `--state`"
            ) from None
    try:
        yield
    finally:
        lock.release()


def make_private(folder: Path) -> None:
    """Close files that everyone may read. Access that was given to a group alone is left."""
    for name in (LEDGER, LOG, LOG_INDEX, SNAPSHOT, LOCK):
        # Only a file's owner may change its mode.
        with suppress(FileNotFoundError, PermissionError):
            if (folder / name).stat().st_mode & stat.S_IRWXO:
                (folder / name).chmod(PRIVATE)


@contextmanager
def drafting(path: Path) -> Iterator[Path]:
    """Give an empty private file, which takes the path's place once it is complete."""
    draft = path.with_suffix(".draft")

    def remove_draft() -> None:
        for leftover in path.parent.glob(f"{draft.name}*"):  # SQLite's journals too.
            leftover.unlink()

    remove_draft()
    try:
        draft.touch(PRIVATE)
        yield draft
        draft.replace(path)
    finally:
        remove_draft()
