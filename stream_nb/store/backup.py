"""Copying a state folder, also while another process writes to it."""

import shutil
from contextlib import closing, suppress
from pathlib import Path

from stream_nb.errors import StateError
from stream_nb.store.database import Database
from stream_nb.store.files import (
    LEDGER,
    SNAPSHOT,
    drafting,
    has_ledger,
    lock_folder,
    require_model,
    using,
)
from stream_nb.store.folder import CACHE_POSITION
from stream_nb.store.reader import reading


def require_no_model(folder: Path) -> None:
    if has_ledger(folder):
        raise StateError(f"{folder} already holds a model; name a new folder, or remove that one")


def copy_folder(source: Path, target: Path) -> None:
    """Copy the last commit, in the format that it has. The copy is whole and sound, or absent."""
    require_model(source)
    require_no_model(target)
    with lock_folder(target), using(target):
        require_no_model(target)
        with drafting(target / LEDGER) as draft:
            with reading(source / LEDGER) as reader:
                reader.check()
                reader.copy_to(draft)
            # Closing it finishes any erasing that the source had put off.
            with closing(Database(draft)) as copy:
                if CACHE_POSITION in copy.section("positions"):
                    with copy.transaction():
                        copy.write_values("positions", {CACHE_POSITION: None})
        # The tables only spare the copy a recount, and are ignored if they are of another commit.
        with suppress(OSError), drafting(target / SNAPSHOT) as draft:
            shutil.copyfile(source / SNAPSHOT, draft)
