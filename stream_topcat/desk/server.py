"""Runs the desk: its view of the topics is kept up on the main thread, and requests have others."""

import logging
import signal
import socket
import sys
import threading
from collections.abc import Callable

import structlog
import waitress

from stream_topcat.desk.service import Desk
from stream_topcat.desk.web.app import MAX_UPLOAD_BYTES, create_app
from stream_topcat.errors import TopcatError
from stream_topcat.settings import Settings

THREADS = 16


def serve(settings: Settings, show_link: Callable[[str], None]) -> None:
    """Serve until SIGTERM or Ctrl-C. If the desk made its own token, `show_link` gets the link with it."""
    # A request gives up the interpreter at each row it reads, and must get it back from the main thread.
    sys.setswitchinterval(0.0002)
    logging.getLogger("waitress.queue").setLevel(logging.ERROR)
    with Desk(settings) as desk, _listen(settings.desk_host, settings.desk_port) as listener:
        server = waitress.create_server(
            create_app(desk),
            sockets=[listener],
            threads=THREADS,
            max_request_body_size=MAX_UPLOAD_BYTES,
            connection_limit=1_000,
            asyncore_use_poll=True,
            ident="",
            url_prefix=settings.desk_path_prefix,
        )
        stop = threading.Event()
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, lambda *_: stop.set())
        threading.Thread(target=server.run, daemon=True).start()
        host, port = listener.getsockname()[:2]
        url = f"http://{f'[{host}]' if ':' in host else host}:{port}"
        structlog.get_logger().info("the desk is open", url=url)
        if desk.access.made_token:
            show_link(f"{url}/sign-in?token={desk.access.sign_ins.token}")
        desk.run(stop)
        server.task_dispatcher.shutdown()  # lets saves that are under way finish


def _listen(host: str, port: int) -> socket.socket:
    try:
        return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        reason = str(error.strerror).partition(" (")[0]
        raise TopcatError(
            f"cannot listen on {host}:{port} ({reason}); check --desk-host and --desk-port"
        ) from None
