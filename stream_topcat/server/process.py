"""Runs the server: the main thread keeps the model up to date, and another has the event loop."""

import gc
import signal
import socket
import sys
import threading
from pathlib import Path

import structlog
import uvicorn

from stream_topcat.errors import TopcatError
from stream_topcat.records import Offer
from stream_topcat.server.access import Access
from stream_topcat.server.app import create_app
from stream_topcat.server.models import ModelFile, ModelSource
from stream_topcat.settings import Settings

_GRACE_SECONDS = 10
_KEEP_ALIVE_SECONDS = 75
"""Longer than most proxies keep an idle connection, so that they never write to one that is closing."""


def run(settings: Settings, model_path: Path | None) -> None:
    """Until SIGTERM or Ctrl-C. Requests that are under way then get their answers."""
    access = Access(settings)
    with _bound(settings.serve_host, settings.serve_port) as listener:
        source = _source(settings, model_path)
        with source.held() as model:
            model.explain(Offer("a title"))  # loads the kernels
        gc.freeze()  # or every full collection would walk the compiler's objects, while a request waits
        sys.setswitchinterval(0.0005)
        config = uvicorn.Config(
            create_app(source, access),
            http="httptools",
            ws="none",
            lifespan="off",
            log_config=None,
            log_level="error",
            access_log=False,
            proxy_headers=False,
            server_header=False,
            timeout_keep_alive=_KEEP_ALIVE_SECONDS,
            timeout_graceful_shutdown=_GRACE_SECONDS,
        )
        _serve(uvicorn.Server(config), listener, source)


def _source(settings: Settings, model_path: Path | None) -> ModelSource:
    if model_path:
        return ModelFile(model_path)
    from stream_topcat.server.follower import Follower  # a file needs no Kafka client

    return Follower(settings)


def _serve(server: uvicorn.Server, listener: socket.socket, source: ModelSource) -> None:
    stopped = threading.Event()

    def answer() -> None:
        try:
            server.run([listener])
        finally:
            stopped.set()

    def stop(*_: object) -> None:
        server.should_exit = True

    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, stop)
    listener.listen()
    host, port = listener.getsockname()[:2]
    (thread := threading.Thread(target=answer)).start()
    structlog.get_logger().info("serving", url=f"http://{f'[{host}]' if ':' in host else host}:{port}")
    try:
        source.keep_up(stopped)
    finally:
        stop()
        thread.join()


def _bound(host: str, port: int) -> socket.socket:
    """Not listening yet. A port that is taken is reported before the slow start."""
    # asyncio switches Nagle's delay off only if the protocol is named.
    listener = socket.socket(socket.AF_INET6 if ":" in host else socket.AF_INET, proto=socket.IPPROTO_TCP)
    listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    try:
        listener.bind((host, port))
    except OSError as error:
        listener.close()
        raise TopcatError(
            f"cannot listen on {host}:{port} ({error.strerror}); check --host and --port"
        ) from None
    return listener
