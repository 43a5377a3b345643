"""The Flask application: guards before every request, and faults turned into answers."""

import sqlite3
from typing import Any

from flask import Blueprint, Flask, Response, g, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue
from jinja2 import StrictUndefined
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from werkzeug.exceptions import HTTPException, Unauthorized, UnsupportedMediaType

from stream_topcat.categoriser.rules.review import marks
from stream_topcat.desk.rules import MAX_FILE_BYTES
from stream_topcat.desk.saving import NotStored, Stale
from stream_topcat.desk.service import Desk
from stream_topcat.desk.web import formats
from stream_topcat.desk.web.access import HEADERS
from stream_topcat.desk.web.api import api
from stream_topcat.desk.web.context import desk
from stream_topcat.desk.web.pages import pages
from stream_topcat.errors import Refused, TopcatError

MAX_REQUEST_BYTES = 256 * 1024
MAX_UPLOAD_BYTES = 2 * MAX_FILE_BYTES
"""A file of rules in base64, and the ids of the rules that it lacks."""
UPLOADS = ("api.preview_rule_file", "api.apply_rule_file")
STATUSES = {Stale: 410, Refused: 400, NotStored: 422, TopcatError: 503}
"""Below 500, a page knows that nothing was stored. From 500 on, it sends the action again."""

probes = Blueprint("probes", __name__)
"""They come with any Host and no sign-in, and learn only counts."""


class _App(Flask):
    def url_for(self, /, endpoint: str, **values: Any) -> str:
        """Relative, so that a proxy may put any prefix before the desk's paths."""
        path = super().url_for(endpoint, **values).removeprefix(f"{request.script_root}/")
        return ("../" * (request.path.count("/") - 1) or "./") + path


def create_app(parts: Desk) -> Flask:
    app = _App(__name__)
    app.extensions["desk"] = parts
    app.jinja_options = {"trim_blocks": True, "lstrip_blocks": True, "undefined": StrictUndefined}
    app.jinja_env.filters |= formats.FILTERS
    app.jinja_env.globals |= {"desk": parts, "this_page": formats.this_page, "STATES": formats.STATES}
    app.jinja_env.globals["marks"] = marks
    app.context_processor(lambda: {"tree": parts.view.tree})
    for blueprint in (pages, api, probes):
        app.register_blueprint(blueprint)
    app.before_request(_guard)
    app.after_request(_add_headers)
    app.register_error_handler(HTTPException, lambda error: _fault(error.description, error.code))
    for kind, status in STATUSES.items():
        app.register_error_handler(kind, lambda error, status=status: _fault(str(error), status))
    app.register_error_handler(sqlite3.DatabaseError, _cache_fault)
    return app


@probes.get("/healthz")
def healthz() -> Response:
    return _checked(desk().health.why_dead())


@probes.get("/readyz")
def readyz() -> Response:
    return _checked(desk().health.why_unready())


@probes.get("/metrics")
def metrics() -> Response:
    return Response(generate_latest(desk().health), content_type=CONTENT_TYPE_LATEST)


def _checked(fault: str) -> Response:
    return Response(f"{fault or 'ok'}\n", 503 if fault else 200, mimetype="text/plain")


def _guard() -> ResponseReturnValue | None:
    if request.blueprint == probes.name:
        return None
    request.max_content_length = MAX_UPLOAD_BYTES if request.endpoint in UPLOADS else MAX_REQUEST_BYTES
    access = desk().access
    access.check(request)
    if request.endpoint in ("static", "pages.sign_in"):
        return None
    g.editor = access.editor(request)
    if request.blueprint == api.name:
        if request.method == "POST" and not request.is_json:  # no other origin may send JSON unasked
            raise UnsupportedMediaType("Send JSON.")
        if g.editor is None:
            raise Unauthorized("You are signed out. Reload the page to sign in.")
    if g.editor is None:
        return redirect(url_for("pages.sign_in"))
    return None if desk().view.ready or request.endpoint == "pages.sign_out" else _catching_up()


def _catching_up() -> ResponseReturnValue:
    if request.blueprint == api.name:
        return _fault("the desk is still reading the topics", 503)
    return render_template("catching_up.html"), 503, {"Refresh": "1"}


def _cache_fault(error: sqlite3.DatabaseError) -> ResponseReturnValue:
    """The cache may have been deleted while this request was under way."""
    if desk().view.ready:
        raise error
    return _catching_up()


def _add_headers(response: Response) -> Response:
    response.headers.update(HEADERS)
    response.headers.setdefault("Cache-Control", "no-store")
    return response


def _fault(message: str, status: int) -> ResponseReturnValue:
    if request.path.startswith("/api/"):
        return {"error": message}, status
    return render_template("fault.html", message=message, status=status), status
