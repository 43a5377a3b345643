"""The desk's parts, from their start to their end."""

import fcntl
import threading
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Self

import structlog

from stream_topcat.desk.bulk_fixes import BulkFixes
from stream_topcat.desk.editing import Editing
from stream_topcat.desk.health import Health
from stream_topcat.desk.live_view import CacheLost, LiveView
from stream_topcat.desk.mappings import Mappings
from stream_topcat.desk.rules import Rules
from stream_topcat.desk.saving import Saver
from stream_topcat.desk.stores import Stores
from stream_topcat.desk.web.access import Access
from stream_topcat.errors import TopcatError
from stream_topcat.settings import Settings


class Desk:
    """Connected to Kafka inside `with`. Nothing moves until `run`, which may replace the parts."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self._folder = settings.state_dir / "desk" / settings.topics.review
        self.access = Access(settings, self._folder / "sign-ins.json")
        self.health = Health(lambda: self.view)

    def __enter__(self) -> Self:
        self._open()
        return self

    def __exit__(self, *_: object) -> None:
        self._opened.close()

    def run(self, stop: threading.Event) -> None:
        while not stop.is_set():
            try:
                self.view.run(stop)
            except CacheLost as error:
                structlog.get_logger().warning("rebuilding the desk's cache", reason=str(error))
                self._opened.close()
                self._open()

    def _open(self) -> None:
        with ExitStack() as stack:
            _claim(self._folder, stack)
            self.access.sign_ins.save()
            view = LiveView(self.settings, self._folder, stack)
            self.saver = stack.enter_context(closing(Saver(view, self.settings, self.health.actions)))
            self.editing = Editing(view, self.saver, self.settings.topics.review)
            self.bulk_fixes, self.mappings = BulkFixes(view, self.saver), Mappings(view, self.saver)
            self.rules, self.stores = Rules(view, self.saver), Stores(view, self.saver, self.settings)
            self.view, self._opened = view, stack.pop_all()


def _claim(folder: Path, stack: ExitStack) -> None:
    """Make the folder this desk's alone. It holds the offers, editors' work and the token."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        folder.chmod(0o700)
        fcntl.flock(stack.enter_context((folder / "lock").open("w")), fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        raise TopcatError(f"another desk is using {folder}; one desk serves all editors") from None
    except OSError as error:
        raise TopcatError(f"cannot use the folder {folder} ({error.strerror}); check state_dir") from None
