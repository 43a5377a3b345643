"""Liveness, readiness and metrics over HTTP."""

import errno
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from http import HTTPStatus
from http.server import ThreadingHTTPServer
from socket import AF_INET, AF_INET6

import structlog
from prometheus_client import MetricsHandler

from stream_topcat.errors import TopcatError
from stream_topcat.settings import Settings

log = structlog.get_logger()

DEFAULT_PORTS = range(9464, 9528)
_REMIND_SECONDS = 10


class Health:
    """The loop writes it and the server's threads read it."""

    def __init__(self, patience_seconds: float) -> None:
        self._patience_seconds = patience_seconds
        self._beat_at: float | None = None
        self._obstacle, self._said_at = "starting", time.monotonic()
        self.why_stuck: Callable[[], str] = str
        """Why the replica does not follow its topics, if it does not."""
        self._stuck_since: float | None = None

    def beat(self) -> None:
        self._beat_at = time.monotonic()

    def report(self, obstacle: str) -> None:
        """Say why the replica is not ready, or nothing if it is."""
        obstacle = self._stuck() or obstacle
        if self._obstacle and not obstacle:
            log.info("ready")
        if not obstacle:
            self._said_at = time.monotonic()
        elif time.monotonic() - self._said_at > _REMIND_SECONDS:
            self._said_at = time.monotonic()
            log.info("not ready yet", reason=obstacle)
        self._obstacle = obstacle

    def why_dead(self) -> str:
        """Nothing counts before the first beat: compiling and loading a snapshot take what they take."""
        silence = 0 if self._beat_at is None else time.monotonic() - self._beat_at
        if silence > self._patience_seconds:
            return f"the loop has stalled for {silence:.0f} s"
        stuck, since = self._stuck(), self._stuck_since
        return stuck if since and time.monotonic() - since > self._patience_seconds else ""

    def why_unready(self) -> str:
        return self.why_dead() or self._stuck() or self._obstacle

    def _stuck(self) -> str:
        reason = self.why_stuck()
        self._stuck_since = (self._stuck_since or time.monotonic()) if reason else None
        return reason


@contextmanager
def serve_health(settings: Settings, health: Health) -> Iterator[int]:
    """Answer on `/healthz`, `/readyz` and `/metrics`. Yields the port."""
    checks = {"/healthz": health.why_dead, "/readyz": health.why_unready}

    class Handler(MetricsHandler):
        timeout = 10

        def do_GET(self) -> None:
            path = self.path.partition("?")[0]
            if path == "/metrics":
                super().do_GET()
            elif path not in checks:
                self._say(HTTPStatus.NOT_FOUND, "try /healthz, /readyz or /metrics")
            elif fault := checks[path]():
                self._say(HTTPStatus.SERVICE_UNAVAILABLE, fault)
            else:
                self._say(HTTPStatus.OK, "ok")

        def _say(self, status: HTTPStatus, text: str) -> None:
            self.send_response(status)
            self.send_header("Content-Type", "text/plain; charset=utf-8")
            self.end_headers()
            self.wfile.write(f"{text}\n".encode())

    with _listen(settings, Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield server.server_port
        finally:
            server.shutdown()


def _listen(settings: Settings, handler: type[MetricsHandler]) -> ThreadingHTTPServer:
    class Server(ThreadingHTTPServer):
        address_family = AF_INET6 if ":" in settings.http_host else AF_INET

        def handle_error(self, *_: object) -> None:
            log.debug("an HTTP request failed", exc_info=True)

    for port in DEFAULT_PORTS if settings.http_port is None else [settings.http_port]:
        try:
            return Server((settings.http_host, port), handler)
        except OSError as error:
            failure = f"cannot listen on {settings.http_host}:{port}: {error.strerror}"
            if error.errno != errno.EADDRINUSE:
                break
    raise TopcatError(f"{failure}; set http_host or http_port")
