"""The cache's SQLite file: one writer at a time, and a connection for each thread."""

import json
import sqlite3
import threading
from collections.abc import Mapping, Sequence
from importlib.resources import files
from pathlib import Path
from typing import Any

from stream_topcat.errors import TopcatError

SCHEMA = (files(__package__) / "schema.sql").read_text("utf-8")
LOCK_SECONDS = 120
AMONG = "IN (SELECT value FROM json_each(?))"
"""Tests against a JSON list, which may be longer than SQLite's limit on parameters."""


def where_given(conditions: Mapping[str, Any]) -> tuple[str, list[Any]]:
    """A WHERE clause of the conditions whose value is not empty, and those values."""
    given = {condition: value for condition, value in conditions.items() if value}
    return " AND ".join(given) or "true", list(given.values())


class Database:
    def __init__(self, path: Path) -> None:
        if sqlite3.sqlite_version_info < (3, 35):
            raise TopcatError(
                f"the desk needs SQLite 3.35 or later, and this Python has {sqlite3.sqlite_version}"
            )
        self._path = path
        self._local = threading.local()

    @property
    def exists(self) -> bool:
        return self._path.exists()

    @property
    def connection(self) -> sqlite3.Connection:
        """This thread's connection. As a context manager, it is a transaction."""
        if not hasattr(self._local, "connection"):
            self._local.connection = sqlite3.connect(
                f"{self._path.absolute().as_uri()}?mode=rw", timeout=LOCK_SECONDS, uri=True
            )
            self._local.connection.executescript("PRAGMA synchronous = NORMAL; PRAGMA cache_size = -32000")
        return self._local.connection

    def close(self) -> None:
        """Close this thread's connection."""
        if connection := vars(self._local).pop("connection", None):
            connection.close()

    def rows(self, query: str, *values: Any) -> list[Any]:
        return self.connection.execute(query, values).fetchall()

    def column(self, query: str, *values: Any) -> list[Any]:
        return [row[0] for row in self.rows(query, *values)]

    def value(self, query: str, *values: Any) -> Any:
        return next(iter(self.column(query, *values)), None)

    def each(self, statement: str, rows: Sequence[Sequence[Any]]) -> None:
        self.connection.executemany(statement, rows)

    def note(self, name: str, default: Any = None) -> Any:
        text = self.value("SELECT value FROM notes WHERE name = ?", name)
        return default if text is None else json.loads(text)

    def set_note(self, name: str, value: Any) -> None:
        self.rows("REPLACE INTO notes VALUES (?, ?)", name, json.dumps(value))

    def is_sound(self) -> bool:
        """Whether the file is undamaged and has today's tables."""
        try:
            return bool(self.note("schema") == SCHEMA and self.value("PRAGMA quick_check(1)") == "ok")
        except sqlite3.DatabaseError, ValueError:
            return False

    def start_afresh(self) -> None:
        self.close()
        for suffix in ("", "-wal", "-shm"):
            Path(f"{self._path}{suffix}").unlink(missing_ok=True)
        self._path.touch(0o600)  # SQLite gives its other two files the same mode
        with self.connection as connection:
            connection.executescript(f"PRAGMA journal_mode = WAL; {SCHEMA}")
            self.set_note("schema", SCHEMA)
