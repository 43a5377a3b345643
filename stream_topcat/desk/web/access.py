"""Who may use the desk, and under which name."""

import hmac
import ipaddress
import re
from pathlib import Path
from urllib.parse import urlsplit

from werkzeug import Request, Response
from werkzeug.exceptions import Forbidden

from stream_topcat.desk.web.sign_ins import SIGN_IN_LASTS, SignIns
from stream_topcat.errors import Refused, TopcatError
from stream_topcat.settings.desk import DeskSettings

COOKIE = "topcat_editor"
MAX_NAME_CHARS = 100
MIN_TOKEN_CHARS = 16

HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
        "form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


class Access:
    """Raises `TopcatError` for settings that would leave the desk open to a network."""

    def __init__(self, settings: DeskSettings, sign_ins: Path) -> None:
        token = settings.desk_token.get_secret_value() if settings.desk_token else ""
        self._header, self._proxies = settings.desk_identity_header, settings.desk_trusted_proxies
        self._names = {_host_name(name) for name in settings.desk_names} - {""}
        self._own_names = {"localhost", settings.desk_host.lower()}
        self._on_loopback = _is_loopback(settings.desk_host)
        if 0 < len(token) < MIN_TOKEN_CHARS:
            raise TopcatError(f"TOPCAT_DESK_TOKEN needs at least {MIN_TOKEN_CHARS} characters")
        if not (self._on_loopback or token or self._header):
            raise TopcatError(
                f"{settings.desk_host!r} is not a loopback address, so anyone could label. "
                "Set TOPCAT_DESK_TOKEN, or put the desk behind a proxy that signs editors in "
                "and set TOPCAT_DESK_IDENTITY_HEADER and TOPCAT_DESK_TRUSTED_PROXIES."
            )
        self.sign_ins = SignIns(sign_ins, token)
        self.has_sign_in = bool(token) or not self._header
        self.made_token = self.has_sign_in and not token

    def check(self, request: Request) -> None:
        """Refuse a foreign Host (DNS rebinding) and a write from a foreign page (request forgery)."""
        host = request.headers.get("Host", "").lower()
        name = _host_name(host)
        # No other site can be served from the desk's own IP address, so only names need listing.
        own_address = _is_loopback(name) if self._on_loopback else _address(name) is not None
        if not (own_address or name in self._names or name in self._own_names):
            raise Forbidden("The desk does not know this host name. Add it to TOPCAT_DESK_NAMES.")
        if request.method not in ("GET", "HEAD") and not self._from_own_page(request, host):
            raise Forbidden("This request did not come from the desk's own pages.")

    def editor(self, request: Request) -> str | None:
        """The editor's name, or None if they have to sign in."""
        peer = _address(request.remote_addr or "")
        named = request.headers.get(self._header) if self._header else None
        if named and peer and any(peer in network for network in self._proxies):
            return _tidy_name(named.encode("latin-1").decode(errors="replace"))  # WSGI hands over bytes
        if not self.has_sign_in:
            raise Forbidden("Open the desk through its proxy, which must be in TOPCAT_DESK_TRUSTED_PROXIES.")
        return self.sign_ins.editor(request.cookies.get(COOKIE, ""))

    def sign_in(self, request: Request, response: Response) -> None:
        """Set the cookie for the form's name. Raises `Refused` for a bad name or token."""
        name = _tidy_name(request.form.get("name", ""))
        if not hmac.compare_digest(request.form.get("token", "").encode(), self.sign_ins.token.encode()):
            raise Refused("that is not the desk's token")
        secure = request.headers.get("Origin", "").startswith("https:")
        # With no path, the browser keeps the cookie to the desk's prefix, which only it may know.
        response.set_cookie(
            COOKIE,
            self.sign_ins.add(name),
            SIGN_IN_LASTS,
            path=None,
            secure=secure,
            httponly=True,
            samesite="Lax",
        )

    def sign_out(self, request: Request, response: Response) -> None:
        """Every copy of the cookie stops working."""
        self.sign_ins.remove(request.cookies.get(COOKIE, ""))
        response.delete_cookie(COOKIE, path=None)

    def _from_own_page(self, request: Request, host: str) -> bool:
        """Browsers say so themselves, except over plain HTTP to another machine."""
        if site := request.headers.get("Sec-Fetch-Site"):
            return site == "same-origin"
        origin = request.headers.get("Origin", "").lower().partition("://")[2]
        # A proxy may drop the port from Host, or put the desk's own address there.
        return host in (origin, re.sub(r":\d+$", "", origin)) or _host_name(origin) in self._names


def _tidy_name(name: str) -> str:
    name = " ".join(name.split())
    if not 0 < len(name) <= MAX_NAME_CHARS:
        raise Refused(f"an editor's name has 1 to {MAX_NAME_CHARS} characters")
    return name


def _host_name(host: str) -> str:
    try:
        return urlsplit(f"//{host}").hostname or ""
    except ValueError:
        return ""


def _address(name: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    try:
        return ipaddress.ip_address(name)
    except ValueError:
        return None


def _is_loopback(name: str) -> bool:
    address = _address(name)
    return address.is_loopback if address else name == "localhost"
