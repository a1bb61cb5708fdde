"""The count tables, saved so that a start need not recount the ledger.

The snapshot is only a cache. It holds hashes and counts, no text. One that is missing, damaged
or not of the ledger's present state is ignored.
"""

import zipfile
from pathlib import Path

import numpy as np

from stream_nb.models.model import Arrays


def write_snapshot(path: Path, mark: str, arrays: Arrays) -> None:
    draft = path.with_suffix(".draft")
    try:
        with draft.open("wb") as file:
            np.savez(file, allow_pickle=False, mark=np.array(mark), **arrays)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def read_snapshot(path: Path, mark: str) -> Arrays | None:
    """The arrays, if they carry this mark and their checksums hold."""
    try:
        with path.open("rb") as file, np.load(file, allow_pickle=False) as stored:
            return dict(stored) if stored["mark"] == mark else None
    except (OSError, ValueError, KeyError, EOFError, NotImplementedError, zipfile.BadZipFile):
        return None
