"""Runs the desk: its view of the topics is kept up on the main thread, and requests have others."""

import fcntl
import logging
import signal
import socket
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import structlog
import waitress

from stream_topcat.desk.editing import Editing
from stream_topcat.desk.live_view import LiveView
from stream_topcat.desk.web.access import Access
from stream_topcat.desk.web.app import MAX_REQUEST_BYTES, create_app
from stream_topcat.desk.web.context import Desk
from stream_topcat.errors import TopcatError
from stream_topcat.settings import Settings
from stream_topcat.stream.kafka.publisher import Publisher

THREADS = 16
SAVE_SECONDS = 10
"""A save that Kafka has not acknowledged by then is shown as failed."""


@contextmanager
def open_desk(settings: Settings) -> Iterator[Desk]:
    """The desk's parts, connected to Kafka. Nothing moves until its view runs."""
    access = Access(settings)
    folder = settings.state_dir / "desk" / settings.topics.review
    folder.mkdir(parents=True, exist_ok=True)
    with ExitStack() as stack:
        try:
            fcntl.flock(stack.enter_context((folder / "lock").open("w")), fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise TopcatError(f"another desk is using {folder}; one desk serves all editors") from None
        view = LiveView(settings, folder, stack)
        editing = Editing(
            view,
            stack.enter_context(Publisher(settings, timeout_seconds=SAVE_SECONDS)),
            settings.topics.review,
        )
        yield Desk(access, view, editing, settings.target_precision)


def serve(settings: Settings) -> None:
    """Serve until SIGTERM or Ctrl-C."""
    # A request gives up the interpreter at each row it reads, and must get it back from the main thread.
    sys.setswitchinterval(0.0002)
    logging.getLogger("waitress.queue").setLevel(logging.ERROR)
    with open_desk(settings) as desk, _listen(settings.desk_host, settings.desk_port) as listener:
        server = waitress.create_server(
            create_app(desk),
            sockets=[listener],
            threads=THREADS,
            max_request_body_size=MAX_REQUEST_BYTES,
            connection_limit=1_000,
            asyncore_use_poll=True,
            ident="",
        )
        stop = threading.Event()
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, lambda *_: stop.set())
        threading.Thread(target=server.run, daemon=True).start()
        host, port = listener.getsockname()[:2]
        structlog.get_logger().info(
            "the desk is open", url=f"http://{f'[{host}]' if ':' in host else host}:{port}"
        )
        desk.view.run(stop)
        server.task_dispatcher.shutdown()  # lets saves that are under way finish


def _listen(host: str, port: int) -> socket.socket:
    try:
        return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        reason = str(error.strerror).partition(" (")[0]
        raise TopcatError(
            f"cannot listen on {host}:{port} ({reason}); check --desk-host and --desk-port"
        ) from None
