import sqlite3

import pytest

from stream_topcat.desk.cache.database import Database
from stream_topcat.errors import TopcatError


def test_an_old_sqlite_is_named_before_anything_is_stored(tmp_path, monkeypatch):
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 34, 1))
    with pytest.raises(TopcatError, match=r"needs SQLite 3\.35"):
        Database(tmp_path / "cache.sqlite")
