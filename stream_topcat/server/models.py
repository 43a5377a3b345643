"""Where the server's model comes from: a file, or the label log."""

import threading
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Protocol

from stream_topcat.categoriser import Model
from stream_topcat.errors import TopcatError


class Busy(TopcatError):
    """The model cannot answer for a while."""


class ModelSource(Protocol):
    @property
    def version(self) -> int: ...
    @property
    def lag(self) -> int: ...
    @property
    def following(self) -> bool: ...
    def held(self) -> AbstractContextManager[Model]:
        """The model, which does not change meanwhile. Raises `Busy`."""

    def why_dead(self) -> str: ...
    def why_unready(self) -> str: ...
    def keep_up(self, stop: threading.Event) -> None:
        """Returns once `stop` is set."""


class ModelFile:
    lag, following = 0, True

    def __init__(self, path: Path) -> None:
        self._model = Model.load(path)
        self.version = self._model.note.get("version", 0) if isinstance(self._model.note, dict) else 0

    def held(self) -> AbstractContextManager[Model]:
        return nullcontext(self._model)

    def why_dead(self) -> str:
        return ""

    def why_unready(self) -> str:
        return ""

    def keep_up(self, stop: threading.Event) -> None:
        stop.wait()
