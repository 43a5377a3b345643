"""Who may ask."""

import contextlib
import hmac
import ipaddress
from collections.abc import Mapping
from urllib.parse import urlsplit

from starlette.exceptions import HTTPException

from stream_topcat.errors import TopcatError
from stream_topcat.settings.server import ServerSettings

MIN_TOKEN_CHARS = 16


class Access:
    """Raises `TopcatError` for settings that would leave the server open to a network."""

    def __init__(self, settings: ServerSettings) -> None:
        self._token = settings.serve_token.get_secret_value().strip() if settings.serve_token else ""
        self.has_token = bool(self._token)
        if 0 < len(self._token) < MIN_TOKEN_CHARS:
            raise TopcatError(f"TOPCAT_SERVE_TOKEN needs at least {MIN_TOKEN_CHARS} characters")
        if not (self._token or _is_loopback(settings.serve_host)):
            raise TopcatError(
                f"{settings.serve_host!r} is not a loopback address, so anyone could ask. "
                "Set TOPCAT_SERVE_TOKEN, which callers then send as a bearer token."
            )

    def check(self, headers: Mapping[str, str]) -> None:
        if self._token:
            scheme, _, given = headers.get("authorization", "").partition(" ")
            right = hmac.compare_digest(given.strip().encode("latin-1"), self._token.encode())
            if not (right and scheme.lower() == "bearer"):
                advice = "send the server's token as `Authorization: Bearer TOKEN`"
                raise HTTPException(401, advice, {"WWW-Authenticate": "Bearer"})
        elif not _is_loopback(_host_name(headers.get("host", "localhost"))):
            # Otherwise a web page could read answers, by pointing its own name at loopback.
            raise HTTPException(403, "call it as localhost or 127.0.0.1, or set TOPCAT_SERVE_TOKEN")


def _host_name(host: str) -> str:
    with contextlib.suppress(ValueError):
        return urlsplit(f"//{host}").hostname or ""
    return ""


def _is_loopback(name: str) -> bool:
    with contextlib.suppress(ValueError):
        return ipaddress.ip_address(name).is_loopback
    return name == "localhost"
