"""The tables of the SQLite file in each released format. `database` migrates between them.

Values keep the encoding that they were written in; the engine upgrades them as it reads them.
"""

import sqlite3
import zlib
from typing import Final

FORMAT: Final = 3
APPLICATION_ID: Final = 0x534E4221
BUCKETS: Final = 32
ENTRY_TABLES: Final = tuple(f"entry_{bucket}" for bucket in range(BUCKETS))
# Since format 3, waiting tickets are not among the entries: see `shelf`.
WAITING_TABLES: Final = tuple(f"waiting_{bucket}" for bucket in range(BUCKETS))
CATALOGUE: Final = "catalogue"


def value_checksum(section: bytes, key: bytes, data: bytes) -> int:
    return zlib.crc32(data, zlib.crc32(b"%b/%b" % (section, key)))


entry_checksum: Final = zlib.crc32
"""Of a row's data and its number."""


def create_tables(sql: sqlite3.Connection) -> None:
    sql.execute("PRAGMA page_size=16384")
    sql.execute("BEGIN")
    sql.execute(f"PRAGMA application_id={APPLICATION_ID}")
    sql.execute(f"PRAGMA user_version={FORMAT}")
    sql.execute(
        "CREATE TABLE value (section TEXT, key TEXT, data BLOB NOT NULL, checksum INTEGER, "
        "PRIMARY KEY (section, key))"
    )
    create_row_tables(sql, *ENTRY_TABLES, *WAITING_TABLES, CATALOGUE)
    sql.execute("COMMIT")


def create_row_tables(sql: sqlite3.Connection, *tables: str) -> None:
    for table in tables:
        sql.execute(
            f"CREATE TABLE {table} (number INTEGER PRIMARY KEY, data BLOB, checksum INTEGER)"
        )


def migrate_from_1(sql: sqlite3.Connection) -> None:
    """Give every row a checksum, within the caller's transaction."""
    sql.create_function("value_checksum", 3, value_checksum)
    sql.create_function("entry_checksum", 2, entry_checksum)
    checksums = dict.fromkeys(ENTRY_TABLES, "entry_checksum(data, number)")
    checksums["value"] = "value_checksum(CAST(section AS BLOB), CAST(key AS BLOB), data)"
    for table, checksum in checksums.items():
        sql.execute(f"ALTER TABLE {table} ADD COLUMN checksum INTEGER")
        sql.execute(f"UPDATE {table} SET checksum = {checksum}")
