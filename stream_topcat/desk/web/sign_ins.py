"""Who is signed in, and the token that the desk makes for itself. Both outlast a restart."""

import hmac
import secrets
import threading
import time
from contextlib import suppress
from datetime import timedelta
from pathlib import Path

from pydantic import BaseModel, Field, ValidationError

SIGN_IN_LASTS = timedelta(days=30)


class _Stored(BaseModel):
    own_token: str = Field(default_factory=lambda: secrets.token_urlsafe(24))
    editors: dict[str, tuple[str, float]] = {}
    """By a digest of the cookie: the name, and when the sign-in ends."""


class SignIns:
    """Thread-safe. A cookie counts only under the token that it was given for."""

    def __init__(self, path: Path, token: str = "") -> None:
        self._path, self._lock, self._stored = path, threading.Lock(), _Stored()
        with suppress(FileNotFoundError, ValidationError):
            self._stored = _Stored.model_validate_json(path.read_bytes())
        self.token = token or self._stored.own_token

    def add(self, editor: str) -> str:
        """Returns the cookie's value."""
        cookie, now = secrets.token_urlsafe(24), time.time()
        with self._lock:
            editors = {digest: entry for digest, entry in self._stored.editors.items() if entry[1] > now}
            self._stored.editors = editors | {
                self._digest(cookie): (editor, now + SIGN_IN_LASTS.total_seconds())
            }
        self.save()
        return cookie

    def editor(self, cookie: str) -> str | None:
        editor, ends = self._stored.editors.get(self._digest(cookie), (None, 0.0))
        return editor if ends > time.time() else None

    def remove(self, cookie: str) -> None:
        with self._lock:
            self._stored.editors.pop(self._digest(cookie), None)
        self.save()

    def save(self) -> None:
        draft = self._path.with_suffix(".new")
        with (
            self._lock,
            suppress(FileNotFoundError),
        ):  # a deleted folder is made again, and this is then saved
            draft.touch(0o600)
            draft.write_text(self._stored.model_dump_json(), "utf-8")
            draft.replace(self._path)

    def _digest(self, cookie: str) -> str:
        return hmac.new(self.token.encode(), cookie.encode(), "sha256").hexdigest()
