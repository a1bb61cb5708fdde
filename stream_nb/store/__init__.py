"""The state folder: the ledger in SQLite, and a snapshot of the tables beside it."""
